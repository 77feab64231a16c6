"""The family of policies: an exploration weight β and a discount γ for each arm."""

import numpy as np

from agent57_acme.config.schema import ArmsConfig

_PAPER_ARMS = 32


def betas(config: ArmsConfig) -> np.ndarray:  # [N]
    """From exactly 0 to exactly `beta_max`: the paper's logistic curve, or equal ratios."""
    if config.count == 1:
        return np.array([config.beta_max])
    if config.beta_ratio:
        powers = np.arange(2 - config.count, 1)
        return np.concatenate([[0], config.beta_max * config.beta_ratio**powers])
    inner = _logistic(10 * (2 * np.arange(1, _PAPER_ARMS - 1) - 30) / 30)
    return config.beta_max * _resample(np.concatenate([[0], inner, [1]]), config.count)


def gammas(config: ArmsConfig) -> np.ndarray:  # [N]
    """The chosen curve, stretched in log(1 - γ) to run from `gamma_max` to `gamma_min`."""
    curve = np.log(1 - _agent57_gammas()) if config.gamma_curve == "agent57" else np.arange(2)
    position = _resample((curve - curve[0]) / (curve[-1] - curve[0]), config.count)
    return 1 - (1 - config.gamma_max) ** (1 - position) * (1 - config.gamma_min) ** position


def _agent57_gammas() -> np.ndarray:  # [32]
    shoulder = 0.9999 + (0.997 - 0.9999) * _logistic(10 * (2 * np.arange(1, 7) - 6) / 6)
    tail = 1 - np.geomspace(1 - 0.997, 1 - 0.99, 24)
    return np.concatenate([[0.9999], shoulder, [0.997], tail])


def _resample(curve: np.ndarray, count: int) -> np.ndarray:
    return np.interp(np.linspace(0, 1, count), np.linspace(0, 1, len(curve)), curve)


def _logistic(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-x))
