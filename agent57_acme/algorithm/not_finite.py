"""Stops a run that has met a number that is not finite, and names the plug-in behind it."""

from collections.abc import Mapping

import jax
import numpy as np

from agent57_acme.algorithm.agent_networks import Networks, Weights
from agent57_acme.algorithm.novelty.checked_reward import CheckedReward
from agent57_acme.environments.steps import Tree
from agent57_acme.networks.plug_in import OWN_METRICS, PLUG_IN_LOSS
from agent57_acme.networks.torso import torso_code


def check_acting(
    networks: Networks,
    weights: Weights,
    intrinsic_reward: np.ndarray,  # [B]
    q: np.ndarray,  # [B, ...]
) -> None:
    """Checks one step of an actor that has a plug-in, whether it trains or evaluates."""
    reward, config = networks.intrinsic, networks.config
    if isinstance(reward, CheckedReward) and not np.isfinite(intrinsic_reward).all():
        if not _is_finite((weights.intrinsic_params, weights.intrinsic_statistics)):
            raise FloatingPointError(_blame_loss(reward) + _suspect_torso(networks))
        others = ["action_penalty", "renew", *["revise"] * config.intrinsic.recompute_lifelong]
        suspects = [reward.code[name] for name in ("step", *filter(reward.overrides, others))]
        raise FloatingPointError(
            f"{suspects[0].owner}: {' or '.join(map(str, suspects))} gave a number that is not "
            "finite. There must be a finite reward for each environment, at every step but an "
            f"episode's first.{_suspect_torso(networks)}"
        )
    if config.network.torso and not np.isfinite(q).all():
        raise FloatingPointError(f"An actor's values are not finite.{_suspect_torso(networks)}")


def check_learning(networks: Networks, metrics: Mapping[str, float], updates: int) -> None:
    """Checks the learner's metrics, which show any loss or weight that is not finite."""
    reward = networks.intrinsic
    broken = [name for name, value in metrics.items() if not np.isfinite(value)]
    if not broken:
        return
    name = next(filter(OWN_METRICS.fullmatch, broken), broken[0])
    message = f"The learner's {name} is {metrics[name]} at update {updates}."
    if isinstance(reward, CheckedReward):
        code = reward.code["sequence_loss"]
        if PLUG_IN_LOSS in broken:
            message = f"{_blame_loss(reward)} This was seen at update {updates}."
        elif not OWN_METRICS.fullmatch(name) and name not in networks.torso_metrics:
            message += f" That is a metric of {code} in {code.owner}, and must be finite."
    raise FloatingPointError(message + _suspect_torso(networks))


def _blame_loss(reward: CheckedReward) -> str:
    code = reward.code["sequence_loss" if reward.overrides("sequence_loss") else "init"]
    return (
        f"{code.owner}: {code} gave a loss, a gradient or a statistic that is not finite. A common "
        "cause is a square root or a norm at 0, where its gradient is infinite."
    )


def _suspect_torso(networks: Networks) -> str:
    if not networks.config.network.torso:
        return ""
    code = torso_code(networks.config)
    return f" Check that {code} of {code.owner} gives finite features, gradients and metrics."


def _is_finite(tree: Tree) -> bool:
    return all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(tree))
