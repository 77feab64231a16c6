import math

import pypdf
import pytest
from fake_runs import Page, document_of, evaluation, report, write_run

HEADING = "Why this run may not be learning"


def write(path, evaluations=(), count=20, **changes):
    """A run with nothing wrong but a flat score. A change is a value or a function of the row."""
    usual = {
        "learner_updates": lambda i: 500 * i,
        "extrinsic_reward": 0.01,
        "episode_return": lambda i: 1 + i % 2,
        "episodic_novelty": 12,
        "extrinsic_value": 0.5,
        "intrinsic_reward": 0.4,
        "intrinsic_value": 4,
    }
    training = [
        {"env_steps": 1000 * i}
        | {k: v(i) if callable(v) else v for k, v in (usual | changes).items()}
        for i in range(1, count + 1)
    ]
    settings = {"arms.gamma_max": 0.99, "arms.gamma_min": 0.95, "learner.target_period": 25}
    return write_run(
        path, "key_door", training=training, evaluations=evaluations, settings=settings
    )


@pytest.mark.parametrize(
    ("changes", "phrase"),
    [
        ({"extrinsic_reward": 0.0, "episode_return": 0.0}, "No reward has been seen yet in 20,000"),
        ({"extrinsic_reward": 0.0, "episode_return": None}, "No reward has been seen yet"),
        (
            {"extrinsic_reward": -1.0, "episode_return": -200.0},
            "every training episode returned -200",
        ),
        ({"learner_updates": 0}, "has made none"),
        ({"learner_updates": lambda i: 3 * i}, "Too few updates: the learner has made 60,"),
        ({"episodic_novelty": 30}, "everything new: episodic_novelty"),
        ({"episodic_novelty": None, "new_share": 0.98}, "everything new: new_share"),
        ({"extrinsic_value": lambda i: 1.5**i}, "values diverge: extrinsic_value"),
        ({"intrinsic_value": lambda i: -(2.0**i)}, "values diverge: intrinsic_value"),
        ({"mixed_value": lambda i: math.nan if i == 20 else 1}, "no longer a finite number"),
    ],
)
def test_each_cause_is_named_and_no_other(tmp_path, changes, phrase):
    (text,) = document_of(write(tmp_path, **changes)).diagnoses
    assert phrase in text


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"extrinsic_reward": 0.0, "episode_return": lambda i: float(i == 7)},
        {"extrinsic_reward": lambda i: 1e-05 * (i == 7), "episode_return": None},
        {"extrinsic_reward": 1.0, "episode_return": 500.0, "extrinsic_value": 9},  # h(100)
        {"episode_return": lambda i: 1e5 + i % 2, "extrinsic_value": 400},  # h(100,000) is 415.
        {"episodic_novelty": lambda i: 45 if i < 10 else 15},
        {"new_share": 0.4},
        {"extrinsic_value": lambda i: 1e4 if i == 5 else 1},
        # A run whose score rises is learning, however soon and whatever its embedding does.
        {"episode_return": lambda i: i, "learner_updates": 200, "new_share": 1.0},
    ],
)
def test_a_healthy_run_gets_no_diagnosis(tmp_path, changes):
    assert document_of(write(tmp_path, **changes)).diagnoses == []


def test_evaluations_show_learning_only_beyond_the_luck_of_their_episodes(tmp_path):
    for last, diagnoses in ((5, 1), (50, 0)):  # Each has two episodes, so an interval of ±12.7.
        rows = [evaluation(1000, 0), evaluation(20_000, last)]
        run = write(tmp_path / str(last), rows, learner_updates=200)
        assert len(document_of(run).diagnoses) == diagnoses


def test_one_reward_in_a_long_log_is_not_missed(tmp_path, monkeypatch):
    monkeypatch.setattr("agent57_acme.report.writing._MOST_ROWS", 3)
    write(tmp_path, count=500, episode_return=0.0, extrinsic_reward=lambda i: 0.5 * (i == 77))
    assert document_of(tmp_path).diagnoses == []


def test_the_page_and_the_pdf_open_with_the_diagnosis(tmp_path):
    write_run(tmp_path, training=[{"env_steps": 9, "learner_updates": 0}])
    report(tmp_path)
    report(tmp_path, "--out", tmp_path / "report.pdf")
    page = " ".join(Page(tmp_path / "report.html").text)
    for text in (page, pypdf.PdfReader(tmp_path / "report.pdf").pages[0].extract_text()):
        assert text.index(HEADING) < text.index("Too few updates") < text.index("Status")
