"""All the networks of one agent, and their weights."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from agent57_acme.algorithm.intrinsic import IntrinsicReward
from agent57_acme.algorithm.loss import LossOutput, q_loss
from agent57_acme.algorithm.novelty.checked_reward import CheckedReward
from agent57_acme.algorithm.novelty.e3b import E3B
from agent57_acme.algorithm.novelty.frontier import Frontier
from agent57_acme.algorithm.novelty.icm import ICM
from agent57_acme.algorithm.novelty.ngu import NeverGiveUp
from agent57_acme.algorithm.novelty.noveld import NovelD
from agent57_acme.algorithm.novelty.rnd import RandomDistillation
from agent57_acme.algorithm.reward_scale import RewardScale, initial_reward_scale
from agent57_acme.config import Config
from agent57_acme.environments.spec import Spec, is_atari_stack
from agent57_acme.environments.steps import Step, Tree
from agent57_acme.errors import InputError, nearest
from agent57_acme.networks.inputs import (
    InputStatistics,
    initial_statistics,
    standardise,
    subtract_background,
)
from agent57_acme.networks.q_network import QNetworks, QParams
from agent57_acme.networks.torso import try_out_torso
from agent57_acme.system.importing import import_function

Loss = Callable[..., tuple[jax.Array, LossOutput]]  # With the arguments of `Networks.loss`.
_BUILT_IN_REWARDS = {
    "none": lambda spec, config: IntrinsicReward(),
    "rnd": RandomDistillation,
    "ngu": NeverGiveUp,
    "frontier": Frontier,
}
_SHIPPED_PLUG_INS = {"e3b": E3B, "noveld": NovelD, "icm": ICM}


class Weights(NamedTuple):
    """Everything that the learner makes and an actor needs."""

    q: QParams
    intrinsic_params: Tree
    intrinsic_statistics: Tree
    background: InputStatistics
    reward_scale: RewardScale | None = None  # Kept under `learner.normalise_rewards`.


class Networks:
    """Tries out its plug-ins when it is made, and raises `InputError` if they do not fit.

    Equal instances share compiled code. Users' code cannot be compared, so it makes one unique.
    """

    builder: object = None  # The user's builder that has customised these networks, if any.
    _own_loss: Loss | None = None

    def __init__(self, spec: Spec, config: Config) -> None:
        self.spec, self.config = spec, config
        self.q = QNetworks(spec, config)
        self.torso_metrics = (
            try_out_torso(spec, config, self._first_plain_view) if config.network.torso else []
        )
        self.intrinsic = _make_intrinsic_reward(spec, config, self.torso_metrics)
        if isinstance(self.intrinsic, CheckedReward):
            self.intrinsic.try_out(lambda x: self.views(self._first_background(), x)[1])
        self.has_plug_in = bool(config.network.torso) or isinstance(self.intrinsic, CheckedReward)
        parts, structure = jax.tree.flatten(spec)
        settings = [repr(section) for name, section in config if name != "run"]
        self._identity: object = (*settings, structure, *((type(p), repr(p)) for p in parts))
        if config.network.torso or ":" in config.intrinsic.reward:
            self._identity = object()
        self._hash = hash(self._identity)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Networks) and self._identity == other._identity

    def customised(self, builder: object, loss: Loss) -> "Networks":
        """Returns a copy that `loss` trains, and that shares compiled code with no other."""
        networks = copy.copy(self)
        networks.builder, networks._own_loss, networks._identity = builder, loss, object()
        return networks

    def loss(
        self, online: jax.Array, target: jax.Array, steps: Step, probability: jax.Array, legal: Any
    ) -> tuple[jax.Array, LossOutput]:
        """Returns `q_loss`, unless a builder has replaced it."""
        if self._own_loss:
            return self._own_loss(online, target, steps, probability, legal)
        return q_loss(online, target, steps, probability, self.config, legal)

    def init(self, key: jax.Array) -> Weights:
        q_key, intrinsic_key = jax.random.split(key)
        params, statistics = self.intrinsic.init(intrinsic_key)
        scale = initial_reward_scale() if self.config.learner.normalise_rewards else None
        return Weights(self.q.init(q_key), params, statistics, self._first_background(), scale)

    def views(self, background: InputStatistics, observation: Tree) -> tuple[Tree, Tree]:
        """Returns `observation` as the Q networks see it, and as the intrinsic reward does."""
        plain = subtract_background(background, observation)
        standardised = standardise(self.spec, background, plain)
        if self.intrinsic.raw_observations:
            return standardised, observation
        if isinstance(self.intrinsic, CheckedReward):
            return standardised, plain
        if self.config.intrinsic.newest_frame and is_atari_stack(self.spec, self.config.env):
            return standardised, _newest_frame(standardised)
        return standardised, standardised

    def weight_shapes(self) -> Weights:
        return jax.eval_shape(self.init, jax.ShapeDtypeStruct((2,), jnp.uint32))

    def _first_background(self) -> InputStatistics:
        return initial_statistics(self.spec, self.config.network)

    def _first_plain_view(self, observation: Tree) -> Tree:
        return subtract_background(self._first_background(), observation)


def _newest_frame(stack: jax.Array) -> jax.Array:  # [..., H, W, frames], and the same back.
    """Repeats the newest frame.

    Stacked frames show the last move, from which an embedding could predict the action without
    learning where the agent is.
    """
    return jnp.broadcast_to(stack[..., -1:], stack.shape)


def _make_intrinsic_reward(spec: Spec, config: Config, torso_metrics: list[str]) -> IntrinsicReward:
    name = config.intrinsic.reward
    if not config.intrinsic.is_plug_in:
        if config.intrinsic.options:
            raise InputError(f"intrinsic.reward '{name}' takes no intrinsic.options.")
        return _BUILT_IN_REWARDS[name](spec, config)
    if ":" not in name and name not in _SHIPPED_PLUG_INS:
        hint = nearest(name, [*_BUILT_IN_REWARDS, *_SHIPPED_PLUG_INS])
        raise InputError(f"Unknown intrinsic.reward '{name}'. {hint}")
    factory = _SHIPPED_PLUG_INS.get(name) or import_function(name)
    return CheckedReward(factory, spec, config, torso_metrics)
