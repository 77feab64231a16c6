import struct

import pytest
from helpers import debug_networks
from tensorboardX.proto.event_pb2 import Event

from agent57_acme.agent.reports import Episode, NodeReport
from agent57_acme.config.loading import replace
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.training.monitoring.interval import bottleneck
from agent57_acme.training.monitoring.monitor import Monitor


def scalars(folder):
    """Each record is a length, a checksum, an event and another checksum."""
    (path,) = folder.iterdir()
    data, found = path.read_bytes(), {}
    while data:
        (length,) = struct.unpack("Q", data[:8])
        event, data = Event.FromString(data[12 : 12 + length]), data[16 + length :]
        found |= {value.tag: (event.step, value.simple_value) for value in event.summary.value}
    return found


def test_tensorboard_has_each_row_as_soon_as_it_is_logged(tmp_path, capsys):
    networks, directory = debug_networks(), RunDirectory(tmp_path)
    directory.claim(networks.config, networks.spec)
    monitor = Monitor(directory, networks.config)
    episodes = [Episode(0, 2, 1.0, 5, {"rooms": 1}), Episode(1, 2, 4.0, 5, {"rooms": 2})]
    monitor.receive(NodeReport("actor", env_steps=10, episodes=episodes))
    monitor.receive(NodeReport("evaluator", evaluation={"env_steps": 4, "arm": 0, "mean": 0.25}))
    found = scalars(tmp_path / "tensorboard")
    assert found["training/episode_return"] == found["arm_returns/02"] == (10, 2.5)
    assert (found["info/rooms"], found["evaluation/mean"]) == ((10, 1.5), (4, 0.25))
    assert "return 2.500" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("shares", "part"),
    [
        ({"actor_time/replay": 0.6, "learner_time/replay": 0.02}, "learner"),
        ({"actor_time/replay": 0.02, "learner_time/replay": 0.6}, "actors"),
        ({"actor_time/replay": 0.7, "learner_time/replay": 0.6}, "replay"),
        ({"learner_time/replay": 0.0}, "learner"),
        (
            {
                "process_time/update": 0.4,
                "process_time/inference": 0.3,
                "process_time/environment": 0.3,
            },
            "actors",
        ),
    ],
)
def test_the_bottleneck_is_the_part_that_others_wait_for(shares, part):
    assert bottleneck(shares) == part


def evaluated(monitor, mean, env_steps=0):
    evaluation = {"env_steps": env_steps, "arm": 0, "mean": mean}
    monitor.receive(NodeReport("evaluator", evaluation=evaluation))


@pytest.mark.parametrize(("means", "reason"), [([1, 1, 1, 0], "target"), ([1, 1, 0, 1], None)])
def test_a_target_that_was_met_stays_met(tmp_path, means, reason):
    networks, directory = debug_networks(), RunDirectory(tmp_path)
    config = replace(networks.config, {"run.target_return": 1})
    directory.claim(config, networks.spec)
    monitor = Monitor(directory, config)
    for mean in means:
        evaluated(monitor, mean)
    assert monitor.stop_reason() == reason


def test_tensorboard_steps_rise_whatever_the_order_of_evaluations(tmp_path):
    """TensorBoard drops a point when a later one does not have a higher step."""
    networks, directory = debug_networks(), RunDirectory(tmp_path)
    directory.claim(networks.config, networks.spec)
    monitor, steps = Monitor(directory, networks.config), []
    for env_steps in (0, 0, 50, 40, 50, 90):
        evaluated(monitor, 0.5, env_steps)
        steps.append(scalars(tmp_path / "tensorboard")["evaluation/mean"][0])
    assert steps == [0, 1, 50, 51, 52, 90]
