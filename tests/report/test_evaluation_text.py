from agent57_acme.evaluation.text import to_text


def test_names_stay_text_and_whole_and_a_small_beta_is_not_zero():
    video = f"/[bold]{'long' * 40}/:smile:.mp4"
    scores = {"arm": 1, "beta": 8.84e-07, "gamma": 0.99, "returns": [1.0], "mean": 1.0}
    scores |= {"interval": None, "cut_short": 0, "info": {}}
    result = scores | {"seed": 0, "video": video, "checkpoint": {"which": "7", "env_steps": 5}}
    result["protocol"] = {"env": "[/]room", "epsilon": 0.01, "differs_from_training": {}}
    lines = to_text(result).splitlines()
    assert lines[0] == "Environment       [/]room"
    assert "Arm               1 (beta 8.84e-07, gamma 0.99)" in lines
    assert any(video in line for line in lines)
    assert to_text(result | {"arms": [scores]}).splitlines()[-4:] == [
        "",
        "arm      beta  gamma  mean  95% interval",
        " *1  8.84e-07   0.99     1             -",
        "* The run's evaluation arm.",
    ]
