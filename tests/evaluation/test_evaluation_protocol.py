import pytest

from agent57_acme.config import load_config
from agent57_acme.errors import InputError
from agent57_acme.evaluation.protocol import describe_protocol, evaluation_config

UNLIKE_THE_PAPER = {
    "env.name": "pong",
    "env.sticky_actions": 0.25,
    "env.max_noops": 0,
    "env.max_frames": 1000,
    "env.action_repeat": 3,
    "env.frame_stack": 2,
    "evaluation.epsilon": 0.05,
    "evaluation.max_steps": 50,
}
ROOM = {"env.name": "random_coin", "env.options": {"side": 3}}


def protocol(training, overrides=None):
    trained = load_config("debug", training)
    return describe_protocol(evaluation_config(trained, overrides or {}, seed=0), trained)


def test_atari_gets_the_papers_protocol_but_for_what_the_network_depends_on():
    assert protocol(UNLIKE_THE_PAPER) == {
        "env": "pong",
        "sticky_actions": 0,
        "max_noops": 30,
        "max_frames": 108_000,
        "action_repeat": 3,
        "full_action_set": True,
        "frame_stack": 2,
        "epsilon": 0.01,
        "max_steps": 36_000,  # 108,000 frames at 3 a step.
        "differs_from_paper": {"action_repeat": 4},
        "differs_from_training": {
            "sticky_actions": 0.25,
            "max_noops": 0,
            "max_frames": 1000,
            "epsilon": 0.05,
            "max_steps": 50,
        },
    }


def test_the_step_limit_follows_a_chosen_frame_limit_unless_it_is_chosen_too():
    longer = protocol({"env.name": "pong"}, {"env.max_frames": 400_002})
    assert (longer["max_steps"], longer["differs_from_paper"]) == (100_001, {"max_frames": 108_000})
    shorter = protocol({"env.name": "pong"}, {"evaluation.max_steps": 9})
    assert (shorter["max_steps"], shorter["differs_from_paper"]) == (9, {"max_steps": 27_000})


def test_other_environments_keep_the_runs_settings():
    used = protocol(ROOM, {"env.options.max_steps": 9})
    assert (used["options"], used["max_steps"]) == ({"side": 3, "max_steps": 9}, 50)
    assert used["differs_from_training"] == {"options": {"side": 3}}
    assert "differs_from_paper" not in used


def test_another_environment_is_respelt_and_does_not_inherit_options():
    assert protocol(ROOM, {"env.name": "gym:CartPole-v1"})["options"] == {}
    assert protocol({"env.name": "pong"}, {"env.name": "ALE/MsPacman-v5"})["env"] == "ms_pacman"


@pytest.mark.parametrize("name", ["env.sticky_actions", "arms.beta_max", "evaluation.share"])
def test_a_setting_with_no_bearing_on_the_evaluation_is_refused(name):
    with pytest.raises(InputError, match=f"{name} does not apply"):
        protocol(ROOM, {name: 0.5})
