"""Colours that tell series apart."""

import matplotlib
import numpy as np
from matplotlib.colors import to_hex

# Okabe and Ito's set, which readers with colour blindness can tell apart; yellow comes last.
_DISTINCT = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333", "#c9bb1e")


def distinct_colours(count: int) -> list[str]:
    return list(_DISTINCT[:count]) if count <= len(_DISTINCT) else _along("turbo", count)


def ordered_colours(count: int) -> list[str]:
    return _along("viridis", count)


def _along(name: str, count: int) -> list[str]:
    return [to_hex(colour) for colour in matplotlib.colormaps[name](np.linspace(0, 0.95, count))]
