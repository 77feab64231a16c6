"""How well episodic novelty tells a new place from a visited one, in Montezuma's Revenge.

The novelty networks train on random play. The player's true position, from RAM, is the judge.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.stats import mannwhitneyu

from agent57_acme.algorithm.agent_networks import Networks, Weights
from agent57_acme.algorithm.intrinsic import Replayed, Transitions
from agent57_acme.algorithm.learning import LearnerState, initial_learner_state, update_intrinsic
from agent57_acme.config import load_config
from agent57_acme.environments.atari.mirrored import MirroredAtariBatch
from agent57_acme.environments.atari.vector import AtariBatch
from agent57_acme.environments.steps import Array
from agent57_acme.system import machine
from benchmarks.common import Results

_GAME = "montezuma_revenge"
_ROOM_X_Y = [3, 42, 43]  # Bytes of RAM.
_CELL = 6  # Pixels.
_CHANGE_OF_ACTION = 0.4


class Play(NamedTuple):
    frames: Array  # [T, B, 84, 84, stack]
    action: Array  # [T, B]
    first: Array  # [T, B]


def separation(
    presets: str, variants: dict[str, dict[str, Any]], steps: int, updates: int, seeds: int
) -> Results:
    """`auc` is the chance that a move into a new cell earns more than one back to an old spot.

    The change in the picture, which knows nothing of earlier places, is scored for comparison.
    """
    env, cores = load_config(presets).env, machine.available_cores()
    emulators = AtariBatch(_GAME, env, 64, 0, cores)
    training, _ = _play(emulators, steps // 64)
    held_out, places = _play(MirroredAtariBatch(_GAME, env, 8, 1000, cores), 1200)
    new, visited = _new_and_visited(places, np.array(held_out.first))

    def auc(score: np.ndarray) -> float:
        return mannwhitneyu(score[new], score[visited]).statistic / new.sum() / visited.sum()

    newest = np.array(held_out.frames[..., -1], np.int16)
    change = np.abs(newest - np.roll(newest, 1, axis=0)).sum(axis=(2, 3))
    results: Results = {"change_in_picture": {"auc": float(auc(change))}}
    for name, settings in variants.items():
        networks = Networks(emulators.spec, load_config(presets, settings))
        rows = []
        for seed in range(seeds):
            weights, action_loss = _train(networks, training, jax.random.PRNGKey(seed), updates)
            novelty = np.array(_episodic_novelty(networks, weights, held_out))
            rows.append((auc(novelty), novelty[new].mean(), novelty[visited].mean(), action_loss))
        figures = np.array(rows, float).T.tolist()
        results[name] = dict(zip(("auc", "new", "visited", "action_loss"), figures, strict=True))
    return results


def _play(emulators: AtariBatch, steps: int) -> tuple[Play, np.ndarray]:
    """Holds each random action for a few steps. Mirrored emulators give places [T, B, 3] too."""
    rng, size = np.random.default_rng(0), emulators.size
    timestep, action = emulators.reset(), np.zeros(size, np.int32)
    rows, places = [], []
    for _ in range(steps):
        other = rng.integers(emulators.spec.action_count, size=size, dtype=np.int32)
        action = np.where(rng.random(size) < _CHANGE_OF_ACTION, other, action)
        rows.append((timestep.observation, action, timestep.step_type == 0))
        places.append([m.ale.getRAM()[_ROOM_X_Y] for m in getattr(emulators, "mirrors", [])])
        emulators.send(action)
        timestep = emulators.receive()
    return Play(*(jnp.array(np.stack(x)) for x in zip(*rows, strict=True))), np.array(places)


def _new_and_visited(places: np.ndarray, first: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Marks moves [T, B] into a cell that is new in the episode, and back to an exact old spot."""
    new, visited = np.zeros((2, *first.shape), bool)
    for game, time in np.ndindex(first.T.shape):
        if first[time, game]:
            cells, spots = set(), set()
        room, x, y = spot = tuple(places[time, game])
        cell = room, x // _CELL, y // _CELL
        new[time, game], visited[time, game] = bool(cells) and cell not in cells, spot in spots
        cells.add(cell)
        spots.add(spot)
    return new, visited & (places != np.roll(places, 1, axis=0)).any(axis=-1)


@functools.partial(jax.jit, static_argnums=(0, 3))
def _train(networks: Networks, play: Play, key: jax.Array, updates: int) -> tuple[Weights, Array]:
    config, (steps, games) = networks.config, play.first.shape
    count = config.learner.batch_size * config.intrinsic.transitions
    state = initial_learner_state(networks, key)
    mean_frame = play.frames[:: max(steps // 50, 1)].mean(axis=(0, 1))
    background = dict.fromkeys(state.weights.background, mean_frame)

    def learn(state: LearnerState, key: jax.Array) -> tuple[LearnerState, jax.Array]:
        time, game = jnp.divmod(jax.random.randint(key, (count,), 0, (steps - 1) * games), games)
        before, after = (
            networks.views(background, play.frames[t, game])[1] for t in (time, time + 1)
        )
        pairs = Transitions(before, play.action[time, game], after, ~play.first[time + 1, game])
        batch = Replayed(None, None, jnp.ones(config.learner.batch_size), key, pairs)
        state, metrics = update_intrinsic(networks, state, batch)
        return state, metrics["action_loss"]

    state, losses = jax.lax.scan(learn, state, jax.random.split(state.key, updates))
    return state.weights._replace(background=background), losses[-200:].mean()


@functools.partial(jax.jit, static_argnums=0)
def _episodic_novelty(networks: Networks, weights: Weights, play: Play) -> jax.Array:  # [T, B]
    def look(memory: Any, step: Play) -> tuple[Any, jax.Array]:
        _, frames = networks.views(weights.background, step.frames)
        _, memory, metrics = networks.intrinsic.reward(
            weights.intrinsic_params, weights.intrinsic_statistics, memory, frames, step.first
        )
        return memory, metrics["episodic_novelty"]

    return jax.lax.scan(look, networks.intrinsic.initial_state(play.first.shape[1], {}), play)[1]
