"""`Agent57`, and Acme's own R2D2 at the same sizes and replay ratio, under `EnvironmentLoop`."""

import time
from collections.abc import Callable
from typing import Any

import acme
import dm_env
from acme import wrappers
from acme.agents.jax import r2d2
from acme.jax.layouts.local_layout import LocalLayout
from acme.utils import loggers

import agent57_acme as a57
from agent57_acme.config import Config
from agent57_acme.environments.random_coin import RandomCoin
from benchmarks import acme_r2d2
from benchmarks.common import Results, measure


def ours(name: str, presets: str, settings: dict[str, Any], seconds: float) -> Results:
    config = _config(presets, settings)
    environment = _environment(name, config)
    with a57.Agent57(acme.make_environment_spec(environment), config) as agent:
        return _time(environment, agent, lambda: int(agent.save().updates), seconds)


def acmes(name: str, presets: str, settings: dict[str, Any], seconds: float) -> Results:
    """`r2d2.R2D2` fixes the ratio at 1, so this builds its layout as that class does."""
    config = _config(presets, settings)
    environment = wrappers.SinglePrecisionWrapper(_environment(name, config))
    environment = wrappers.ObservationActionRewardWrapper(environment)
    spec, replay = acme.make_environment_spec(environment), config.replay
    networks = acme_r2d2.make_networks(config, spec)
    their_config = acme_r2d2.settings_like(config)
    their_config.samples_per_insert = 0  # The layout keeps the ratio; a limiter could block it.
    their_config.min_replay_size = 1
    agent = LocalLayout(
        seed=0,
        environment_spec=spec,
        builder=r2d2.R2D2Builder(networks, their_config),
        networks=networks,
        policy_network=r2d2.make_behavior_policy(networks, their_config),
        min_replay_size=replay.min_sequences * replay.block_length,
        samples_per_insert=replay.samples_per_insert / replay.block_length,
        batch_size=config.learner.batch_size,
        checkpoint=False,
    )
    return _time(environment, agent, lambda: int(agent._learner.save().steps), seconds)


def _environment(name: str, config: Config) -> dm_env.Environment:
    return RandomCoin(0) if name == "random_coin" else a57.make_environment(name, config)


def _config(presets: str, settings: dict[str, Any]) -> Config:
    return a57.load_config(presets, {"replay.min_sequences": 32, **settings})


def _time(
    environment: dm_env.Environment, agent: acme.Actor, updates: Callable[[], int], seconds: float
) -> Results:
    """`updates` waits for those under way."""
    loop = acme.EnvironmentLoop(environment, agent, logger=loggers.NoOpLogger())
    while updates() < 3:
        loop.run_episode()
    episodes, before, began = [], updates(), time.perf_counter()
    measure(lambda: episodes.append(loop.run_episode()), seconds)
    made, span = updates() - before, time.perf_counter() - began
    steps = sum(episode["episode_length"] for episode in episodes)
    return {"steps_per_second": steps / span, "updates_per_second": made / span}
