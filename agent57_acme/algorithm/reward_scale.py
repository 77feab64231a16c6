"""Finds the scale of both rewards, so that one set of settings suits every task.

Replay stores rewards as they came. They are scaled whenever they are used, with running averages
that the learner keeps and ships with its weights.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from agent57_acme.config import Config
from agent57_acme.environments.steps import Step

_EXTRINSIC_MEMORY = 1e4  # Rewards. Older ones are gradually forgotten.
_INTRINSIC_MEMORY = 5e4
_MAX_SCALED_REWARD = 1e6


class Average(NamedTuple):
    value: jax.Array
    seen: jax.Array  # How many numbers were averaged, up to the length of the memory.


class RewardScale(NamedTuple):
    gain: Average  # Of the squares of positive extrinsic rewards.
    cost: Average  # Of the squares of negative ones.
    intrinsic_mean: Average
    intrinsic_variance: Average


def initial_reward_scale() -> RewardScale:
    return RewardScale(*(Average(jnp.zeros(()), jnp.zeros(())) for _ in RewardScale._fields))


def update_reward_scale(scale: RewardScale, steps: Step) -> RewardScale:
    extrinsic, intrinsic, counted = steps.extrinsic_reward, steps.intrinsic_reward, ~steps.first
    mean = _include(scale.intrinsic_mean, intrinsic, counted, _INTRINSIC_MEMORY)
    spread = (intrinsic - mean.value) ** 2
    return RewardScale(
        gain=_include(scale.gain, extrinsic**2, extrinsic > 0, _EXTRINSIC_MEMORY),
        cost=_include(scale.cost, extrinsic**2, extrinsic < 0, _EXTRINSIC_MEMORY),
        intrinsic_mean=mean,
        intrinsic_variance=_include(scale.intrinsic_variance, spread, counted, _INTRINSIC_MEMORY),
    )


def extrinsic_unit(scale: RewardScale, gamma: float) -> jax.Array:
    """Returns the size of reward that counts as 1, or 0 if no reward has been seen.

    That is the root mean square of the positive rewards. While there are only costs, it is the
    return of paying one at every step, so that small costs do not put the agent off exploring.
    """
    endless_cost = jnp.sqrt(scale.cost.value) / (1 - gamma)
    return jnp.where(scale.gain.seen > 0, jnp.sqrt(scale.gain.value), endless_cost)


def scale_rewards(scale: RewardScale | None, steps: Step, config: Config) -> Step:
    """Returns `steps` with r_e / unit and `intrinsic.scale` × (r_i - mean) / std.

    Centring makes an ordinary step worth nothing, so that reaching a goal forfeits nothing. A
    failure still forfeits the mean reward of all later steps, or an explorer would not mind dying.
    """
    if scale is None:
        return steps
    unit, reward = extrinsic_unit(scale, config.arms.gamma_max), steps.extrinsic_reward
    extrinsic = jnp.where(unit > 0, reward / unit, jnp.sign(reward))
    mean, deviation = scale.intrinsic_mean.value, jnp.sqrt(scale.intrinsic_variance.value)
    varies = deviation > 1e-4 * jnp.abs(mean)  # Anything less is rounding error.
    gamma = config.arms.intrinsic_gamma or config.arms.gamma_min
    forfeit = _is_failure(scale, steps) * mean * gamma / (1 - gamma)
    centred = steps.intrinsic_reward - mean - forfeit
    intrinsic = jnp.where(varies & ~steps.first, centred / deviation, 0)
    return steps._replace(
        extrinsic_reward=jnp.clip(extrinsic, -_MAX_SCALED_REWARD, _MAX_SCALED_REWARD),
        intrinsic_reward=config.intrinsic.scale * intrinsic,
    )


def _is_failure(scale: RewardScale, steps: Step) -> jax.Array:
    """Whether an episode terminates with no reward. While there are only costs, ending is good."""
    has_only_costs = (scale.cost.seen > 0) & (scale.gain.seen == 0)
    return (steps.discount == 0) & (steps.extrinsic_reward <= 0) & ~has_only_costs


def _include(average: Average, numbers: jax.Array, counted: jax.Array, memory: float) -> Average:
    count = jnp.minimum(average.seen, memory) + counted.sum()
    excess = jnp.where(counted, numbers - average.value, 0).sum()
    return Average(average.value + excess / jnp.maximum(count, 1), count)
