"""`Agent57` beside Acme's own tools, in this process."""

import gc
import threading
import time

import numpy as np
import psutil
import pytest
from helpers import assert_trees_close, debug_config, largest_difference

import agent57_acme as a57

pytestmark = pytest.mark.slow

acme = pytest.importorskip("acme")


def make(overrides=None, **arguments):
    config = debug_config(overrides=overrides)
    environment = a57.make_environment("random_coin", config)
    return environment, a57.Agent57(acme.make_environment_spec(environment), config, **arguments)


def train(environment, agent, steps, **arguments):
    arguments.setdefault("logger", acme.utils.loggers.NoOpLogger())
    acme.EnvironmentLoop(environment, agent, **arguments).run(num_steps=steps)


def test_it_works_with_acmes_counter_logger_observers_and_variable_client():
    from acme.jax import variable_utils
    from acme.utils import counting, loggers, observers

    counter, learner_log, loop_log = counting.Counter(), *(loggers.InMemoryLogger() for _ in "ab")
    environment, agent = make(counter=counter, logger=learner_log)
    with agent:
        client = variable_utils.VariableClient(agent, "policy", device="cpu")
        before = client.params
        watching = [observers.ActionNormObserver()]
        train(environment, agent, 300, counter=counter, logger=loop_log, observers=watching)
        client.update_and_wait()
        assert largest_difference(client.params.q, before.q) > 0
        assert 10 < agent.save().updates == counter.get_counts()["learner_steps"]
    assert np.isfinite(learner_log.data[-1]["loss"])
    assert 0 <= loop_log.data[-1]["action_norm_avg"] <= 3


def test_acmes_checkpointer_restores_it(tmp_path):
    from acme.jax import savers

    environment, agent = make()
    with agent:
        train(environment, agent, 200)
        savers.Checkpointer(agent, str(tmp_path), add_uid=False).save(force=True)
    with make(seed=1)[1] as restored:
        savers.Checkpointer(restored, str(tmp_path), add_uid=False)
        assert restored.save().updates > 0
        assert_trees_close(restored.save(), agent.save(), rtol=0, atol=0)


def test_it_takes_the_wrappers_that_acmes_r2d2_is_given():
    from acme import wrappers

    config = debug_config()
    environment = wrappers.SinglePrecisionWrapper(a57.make_environment("gym:FrozenLake-v1"))
    environment = wrappers.ObservationActionRewardWrapper(environment)
    with a57.Agent57(acme.make_environment_spec(environment), config) as agent:
        train(environment, agent, 150)
        assert agent.save().updates > 0


@pytest.mark.parametrize(
    ("replay", "updates"),
    [
        ({"samples_per_insert": 1e-9}, range(1, 2)),
        ({"samples_per_insert": 60.0, "min_sequences": 1, "capacity": 4}, range(250, 450)),
    ],
    ids=["hardly any samples", "many samples of one sequence"],
)
def test_it_never_blocks_on_its_rate_limiter(replay, updates):
    environment, agent = make({"replay": replay})
    with agent:
        train(environment, agent, 80)
        assert agent.save().updates in updates


def test_twenty_agents_leave_no_thread_port_or_server():
    def resources():
        gc.collect()
        process = psutil.Process()
        ports = [c for c in process.net_connections() if c.status == psutil.CONN_LISTEN]
        return np.array(
            [threading.active_count(), len(ports), process.num_threads(), process.num_fds()]
        )

    def use_one(steps):
        environment, agent = make()
        with agent:
            train(environment, agent, steps)
        return agent

    closed = [use_one(100)]  # JAX and gRPC start their own threads once.
    before = resources()
    closed += [use_one(100 * (number % 2) + 10) for number in range(20)]
    deadline = time.monotonic() + 30
    slack = [0, 0, 4, 4]  # gRPC grows and shrinks its pools.
    while (resources() > before + slack).any() and time.monotonic() < deadline:
        time.sleep(0.2)
    assert (resources() <= before + slack).all(), (before, resources())
