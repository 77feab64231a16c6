"""One figure for a paper: a metric's mean over seeds and its 95% interval, for each environment."""

import io
import itertools
import math
import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text

from agent57_acme.errors import InputError, nearest
from agent57_acme.evaluation.scores import mean_interval
from agent57_acme.report import curves
from agent57_acme.report.curves import SCORE, Curve
from agent57_acme.report.document import Chart, Series, counted, printable
from agent57_acme.report.drawing import distinct_colours, draw, report_style
from agent57_acme.report.grouping import collect
from agent57_acme.report.many_runs import seed_curves
from agent57_acme.report.rows import Row
from agent57_acme.report.scoring import Result

# Lengths are in inches.
_COLUMN_WIDTH, _PAGE_WIDTH, _MOST_PANELS_IN_A_COLUMN = 3.25, 6.75, 8
_ROOMY_PANEL, _NARROW_PANEL = 1.6, 1.1
_STYLE = {
    "font.size": 7,
    "axes.titlesize": 7,
    "axes.titlepad": 3,
    "axes.linewidth": 0.6,
    "figure.labelsize": 7.5,
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.1,
    "lines.markersize": 2,
    "svg.fonttype": "path",  # It then looks the same where the font is not installed.
} | {f"{axis}tick.major.{key}": value for axis in "xy" for key, value in (("size", 2), ("pad", 2))}
_NO_DATE = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
_UNITS = {SCORE: "Evaluation return", "episode_return": "Training return"}


class Line(NamedTuple):
    """One group's seeds on one environment."""

    environment: str
    group: str
    axis: curves.Axis
    x: np.ndarray  # [N]
    seeds: np.ndarray  # [seeds, N]; NaN where a seed has no data.

    @property
    def curve(self) -> Curve:
        return Curve(self.x, np.nanmean(self.seeds, 0), mean_interval(self.seeds))


def figure_lines(results: Sequence[Result], metric: str) -> list[Line]:
    name, lines = _full_name(metric), []
    for environment, own in collect(results, lambda result: result.environment).items():
        axis, labels = curves.experience_axis(own[0].run), _variant_labels(own)
        for group, seeds in seed_curves(own, name).items():
            x, y = curves.align_seeds(seeds)
            start = np.isfinite(y).sum(0).argmax()  # Before it, some seeds have logged nothing yet.
            lines.append(Line(environment, labels[group], axis, x[start:], y[:, start:]))
    if not lines:
        found = curves.metric_names([result.run for result in results])
        names = ["score" if name == SCORE else name for name in found]
        if not names:
            raise InputError("These runs have logged no metrics yet, so there is nothing to draw.")
        problem = f"No run has logged '{metric}'. {nearest(metric, names)}".rstrip()
        raise InputError(f"{problem} --metric takes {', '.join(names)}.")
    return lines


def curve_rows(lines: Sequence[Line], metric: str) -> list[Row]:
    """Returns a CSV row for each point that the figure shows."""
    return [
        {
            "environment": line.environment,
            "group": line.group,
            "metric": metric,
            "env_steps": x / line.axis.scale,
            "frames": x if line.axis.label == "Frames" else None,
            "mean": mean,
            "low": low,
            "high": high,
            "seeds": count,
        }
        for line in lines
        for x, mean, low, high, count in zip(
            *(part.tolist() for part in (*line.curve[:2], *mean_interval(line.seeds))),
            np.isfinite(line.seeds).sum(0).tolist(),
            strict=True,
        )
    ]


def caveats(results: Sequence[Result], lines: Sequence[Line], metric: str) -> list[str]:
    """Returns what a reader of the figure could not tell from it."""
    notes = []
    if absent := len(results) - sum(len(line.seeds) for line in lines):
        notes.append(f"The figure leaves out {counted(absent, 'run')} without '{metric}'.")
    if alone := sum(len(line.seeds) == 1 for line in lines):
        notes.append(f"One seed gives no interval ({counted(alone, 'curve')}).")
    return notes


def render_figure(lines: Sequence[Line], metric: str, kind: str, width: float | None) -> bytes:
    """`kind` is png, svg or pdf."""
    panels = collect(lines, lambda line: line.environment)
    width = width or (_COLUMN_WIDTH if len(panels) <= _MOST_PANELS_IN_A_COLUMN else _PAGE_WIDTH)
    rows, columns = _grid(len(panels), width)
    groups = sorted({line.group for line in lines})
    colours = dict(zip(groups, distinct_colours(len(groups)), strict=True))
    y_label, style = _describe(_full_name(metric))
    x_labels = {line.axis.label for line in lines}
    content = io.BytesIO()
    with report_style(_STYLE):
        figure = Figure(figsize=(width, 1), dpi=300, layout="constrained")
        FigureCanvasAgg(figure)  # It measures text.
        for place, (environment, own) in enumerate(panels.items(), 1):
            axes = figure.add_subplot(rows, columns, place)
            series = [Series(line.group, colours[line.group], line.curve) for line in own]
            x_label = own[0].axis.label if len(x_labels) > 1 or len(panels) == 1 else ""
            draw(axes, Chart("", x_label, "", series, style=style))
            _limit_to_seeds(axes, own)
            _wrap(
                axes.set_title(printable(environment.removeprefix("gym:"))), width / columns - 0.4
            )
        if len(x_labels) == 1 and len(panels) > 1:
            figure.supxlabel(*x_labels)
        figure.supylabel(printable(y_label))
        key_height = _add_key(figure, colours) if len(groups) > 1 else 0
        figure.set_figheight(rows * (0.5 * width / columns + 0.4) + 0.2 + key_height)
        figure.savefig(content, format=kind, dpi=300, metadata=_NO_DATE[kind])
    return content.getvalue()


def _full_name(metric: str) -> str:
    return SCORE if metric == "score" else metric


def _variant_labels(results: Sequence[Result]) -> dict[str, str]:
    """Labels one environment's groups by their sweep variant alone, where that tells them apart.

    A variant then has one colour in all panels, even if each environment has settings of its own.
    """
    variants = {r.group: r.run.names.get("variant") or r.group for r in results}
    names = list(variants.values())
    return {group: name if names.count(name) == 1 else group for group, name in variants.items()}


def _describe(name: str) -> tuple[str, Any]:
    """Returns the label and the style of a metric's axis."""
    for metric in curves.KNOWN:
        for network in metric.names_in([name]).values():
            title = metric.unit if metric in curves.THROUGHPUT else metric.title
            return f"{title}, {network}" if network else title, metric.style
    return _UNITS.get(name, name), "lines"


def _grid(panels: int, width: float) -> tuple[int, int]:
    """Returns rows and columns. Panels get narrower only to keep the figure from growing tall."""
    most = max(1, width // _ROOMY_PANEL, min(math.isqrt(panels), width // _NARROW_PANEL))
    rows = math.ceil(panels / most)
    return rows, math.ceil(panels / rows)


def _limit_to_seeds(axes: Any, lines: Sequence[Line]) -> None:
    """The interval of two or three seeds can be so wide that it would flatten every curve."""
    values = np.concatenate([line.seeds.ravel() for line in lines])
    low, high = np.nanmin(values), np.nanmax(values)
    if axes.get_yscale() == "log":
        axes.set_ylim(max(low, min(line.curve.y.min() for line in lines) / 10) / 2, high * 2)
    elif high > low:
        bottom, top = axes.get_ylim()
        margin = 0.1 * (high - low)
        axes.set_ylim(max(bottom, low - margin), min(top, high + margin))


def _add_key(figure: Figure, colours: dict[str, str]) -> float:
    """Puts the key on top, in as many columns as fit. Returns its height."""
    handles = [Line2D([], [], color=colour, linewidth=2) for colour in colours.values()]
    options = {"frameon": False, "handlelength": 1.2, "columnspacing": 1.2, "borderpad": 0}
    labels = list(map(printable, colours))
    for columns in range(min(len(labels), 8), 0, -1):
        figure.legends.clear()
        key = figure.legend(handles, labels, loc="outside upper center", ncols=columns, **options)
        for text in key.get_texts():
            _wrap(text, figure.get_figwidth() - 0.4)
        if key.get_window_extent().width < 0.97 * figure.bbox.width:
            break
    return key.get_window_extent().height / figure.dpi + 0.05


def _wrap(text: Text, width: float) -> None:
    """Breaks a text into lines, until it measures no more than `width`."""
    words, dpi = text.get_text(), text.figure.dpi
    for break_words, length in itertools.product((False, True), range(len(words), 0, -1)):
        text.set_text(textwrap.fill(words, length, break_long_words=break_words))
        if text.get_window_extent().width <= width * dpi:
            break
