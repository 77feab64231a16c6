"""All the networks of one agent, and their weights."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from agent57_acme.algorithm.frontier import Frontier
from agent57_acme.algorithm.inputs import (
    InputStatistics,
    initial_statistics,
    standardise,
    subtract_background,
)
from agent57_acme.algorithm.intrinsic import IntrinsicReward
from agent57_acme.algorithm.ngu import NeverGiveUp
from agent57_acme.algorithm.q_network import QNetworks, QParams
from agent57_acme.algorithm.reward_scale import RewardScale, initial_reward_scale
from agent57_acme.algorithm.rnd import RandomDistillation
from agent57_acme.algorithm.spec import Spec, is_atari_stack, make_spec
from agent57_acme.algorithm.steps import Tree
from agent57_acme.config import Config
from agent57_acme.errors import InputError, nearest
from agent57_acme.importing import import_function

_BUILT_IN_REWARDS = {
    "none": lambda spec, config: IntrinsicReward(),
    "rnd": RandomDistillation,
    "ngu": NeverGiveUp,
    "frontier": Frontier,
}


class Weights(NamedTuple):
    """Everything that the learner makes and an actor needs."""

    q: QParams
    intrinsic_params: Tree
    intrinsic_statistics: Tree
    background: InputStatistics
    reward_scale: RewardScale | None = None  # Kept under `learner.normalise_rewards`.


class Networks:
    """Equal ones share compiled code. One with a plug-in equals no other, since code may differ."""

    def __init__(self, spec: Spec, config: Config) -> None:
        self.spec, self.config = spec, config
        self.q = QNetworks(spec, config)
        self.intrinsic = _make_intrinsic_reward(spec, config)
        parts, structure = jax.tree.flatten(spec)
        settings = [repr(section) for name, section in config if name != "run"]
        self._identity: object = (*settings, structure, *((type(p), repr(p)) for p in parts))
        if config.network.torso or config.intrinsic.reward not in _BUILT_IN_REWARDS:
            self._identity = object()
        self._hash = hash(self._identity)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Networks) and self._identity == other._identity

    def init(self, key: jax.Array) -> Weights:
        q_key, intrinsic_key = jax.random.split(key)
        params, statistics = self.intrinsic.init(intrinsic_key)
        background = initial_statistics(self.spec, self.config.network)
        scale = initial_reward_scale() if self.config.learner.normalise_rewards else None
        return Weights(self.q.init(q_key), params, statistics, background, scale)

    def views(self, background: InputStatistics, observation: Tree) -> tuple[Tree, Tree]:
        """Returns `observation` as the Q networks see it, and as the intrinsic reward does."""
        plain = subtract_background(background, observation)
        standardised = standardise(self.spec, background, plain)
        if self.intrinsic.raw_observations:
            return standardised, observation
        if self.config.intrinsic.reward not in _BUILT_IN_REWARDS:
            return standardised, plain
        if self.config.intrinsic.newest_frame and is_atari_stack(self.spec, self.config.env):
            return standardised, _newest_frame(standardised)
        return standardised, standardised

    def weight_shapes(self) -> Weights:
        return jax.eval_shape(self.init, jax.ShapeDtypeStruct((2,), jnp.uint32))


def make_networks(spec: Any, config: Config) -> Networks:
    """Returns the networks for an Acme `EnvironmentSpec`, or anything with its first two fields."""
    return Networks(make_spec(spec.observations, spec.actions, config.env), config)


def _newest_frame(stack: jax.Array) -> jax.Array:  # [..., H, W, frames], and the same back.
    """A stack shows the last move, so an embedding could name the action and ignore the place."""
    return jnp.broadcast_to(stack[..., -1:], stack.shape)


def _make_intrinsic_reward(spec: Spec, config: Config) -> IntrinsicReward:
    name, options = config.intrinsic.reward, config.intrinsic.options
    if ":" not in name and name not in _BUILT_IN_REWARDS:
        raise InputError(f"Unknown intrinsic.reward '{name}'. {nearest(name, _BUILT_IN_REWARDS)}")
    factory: Any = import_function(name) if ":" in name else _BUILT_IN_REWARDS[name]
    try:
        reward = factory(spec, config, **options)
    except Exception as error:
        problem = f"{type(error).__name__}: {error}"
        raise InputError(f"Cannot make intrinsic.reward '{name}': {problem}") from error
    if not isinstance(reward, IntrinsicReward):
        raise InputError(f"intrinsic.reward '{name}' gave {reward!r}, not an IntrinsicReward.")
    return reward
