"""Draws charts. It avoids pyplot, so that any thread may call it and no display is needed."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

import matplotlib
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from agent57_acme.report.document import Chart, Series

INK, FAINT = "#1f2933", "#5f6b76"
# Okabe and Ito's set, which readers with colour blindness can tell apart; yellow comes last.
_DISTINCT = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333", "#c9bb1e")
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # Dollar signs in labels are not mathematics.
    "text.usetex": False,
    "savefig.bbox": "standard",
    "svg.fonttype": "none",
    "svg.hashsalt": "agent57",
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": FAINT,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e6e9ed",
    "lines.linewidth": 1.4,
    "lines.markersize": 3.5,
}
_MOST_MARKERS = 15
_STYLE_LOCK = threading.Lock()  # Matplotlib's settings belong to the whole process.


@contextlib.contextmanager
def report_style(changes: dict[Any, Any] | None = None) -> Iterator[None]:
    with _STYLE_LOCK, matplotlib.rc_context(_STYLE | (changes or {})):
        yield


def distinct_colours(count: int) -> list[str]:
    return list(_DISTINCT[:count]) if count <= len(_DISTINCT) else colour_scale(count, "turbo")


def colour_scale(count: int, name: str = "viridis") -> list[str]:
    return [to_hex(colour) for colour in matplotlib.colormaps[name](np.linspace(0, 0.95, count))]


def chart_figure(chart: Chart) -> Figure:
    """Returns one chart of a report. At 72 dots to the inch, its coordinates are points."""
    figure = Figure(figsize=(4.4, 2.75), dpi=72)
    draw(figure.add_axes((0.165, 0.16, 0.72 if chart.levels else 0.8, 0.81)), chart)
    return figure


def draw(axes: Axes, chart: Chart) -> None:
    """Draws all but the title and the key, which each format places for itself."""
    if chart.style == "shares":
        _draw_shares(axes, chart)
    else:
        for series in reversed(chart.series):  # The first lies on top.
            _draw_series(axes, series, joined=chart.style != "points")
    _draw_levels(axes, chart)
    values = np.concatenate([series.curve.y for series in chart.series])
    if chart.style == "logarithmic" and values.min() > 0 and values.max() > 30 * values.min():
        axes.set_yscale("log")
        axes.minorticks_off()
    elif chart.style == "points":  # Arms are whole numbers.
        axes.locator_params("y", integer=True, min_n_ticks=1)
    axes.locator_params("x", nbins=np.clip(axes.xaxis.get_tick_space(), 2, 6))
    for axis, label in ((axes.xaxis, chart.x_label), (axes.yaxis, chart.y_label)):
        axis.set_major_formatter(ticker.FuncFormatter(lambda value, _: _short_number(value)))
        axis.set_label_text(label)
    axes.set_xlim(0, 1.03 * max(series.curve.x.max() for series in chart.series) or 1)


def _short_number(value: float) -> str:
    units = [(1e9, "B"), (1e6, "M"), (1e3, "k")]
    size, suffix = next(((s, unit) for s, unit in units if abs(value) >= s), (1, ""))
    return f"{round(value / size, 12) + 0:g}{suffix}"


def _draw_series(axes: Axes, series: Series, joined: bool) -> None:
    x, y, band = series.curve
    marker = "o" if len(x) <= _MOST_MARKERS or not joined else ""
    axes.plot(x, y, color=series.colour, marker=marker, linestyle="-" if joined else "")
    if band and np.ptp(x) > 0.02 * x.max():
        axes.fill_between(x, *band, color=series.colour, alpha=0.18, linewidth=0)
    elif band:  # Too narrow to fill, as with final evaluations alone.
        axes.vlines(x, *band, color=series.colour, alpha=0.4)


def _draw_shares(axes: Axes, chart: Chart) -> None:
    """Stacks the series. Each value is drawn as a step that reaches halfway to the next."""
    x = chart.series[0].curve.x
    edges = np.concatenate([[0], (x[1:] + x[:-1]) / 2, x[-1:]])
    shares = [np.append(series.curve.y, series.curve.y[-1]) for series in chart.series]
    colours = [series.colour for series in chart.series]
    axes.stackplot(edges, shares, colors=colours, step="post", linewidth=0)
    axes.set_ylim(0, 100)


def _draw_levels(axes: Axes, chart: Chart) -> None:
    """Names each level in the right margin, unless that would overlap the previous name."""
    for _, level in chart.levels:
        axes.axhline(level, color=FAINT, linewidth=0.9, linestyle="--")
    low, high = axes.get_ylim()
    last = np.inf
    for label, level in chart.levels:
        if abs(level - last) > 0.08 * (high - low):
            place = axes.get_yaxis_transform()
            axes.text(1.01, level, label, transform=place, va="center", color=FAINT, size=8)
            last = level
