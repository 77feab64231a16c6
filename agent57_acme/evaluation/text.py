"""An evaluation's result in words."""

import io
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table

from agent57_acme.evaluation.scores import CONFIDENCE

Result = Mapping[str, Any]
_LABEL_WIDTH, _LINE_WIDTH = 16, 100
_INTERVAL = f"{CONFIDENCE:.0%} interval"
_DIFFERS = "differs_from_"


def number(value: float) -> str:
    """Keeps four significant digits, and every digit before the point."""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def to_text(result: Result) -> str:
    """Returns labelled lines and, if several arms were played, a table of them."""
    compared = result.get("arms")
    facts = list(_setting_facts(result))
    if not compared:
        facts += _score_facts(result)
    facts += _caveats(compared or [result])
    labelled = Table(box=None, show_header=False, pad_edge=False)
    labelled.add_column(min_width=_LABEL_WIDTH, no_wrap=True)
    # A path is never broken across lines, so that it can be copied.
    longest = max(cell_len(word) for _, text in facts for word in text.split())
    for fact in facts:
        labelled.add_row(*fact)
    output, width = io.StringIO(), max(_LINE_WIDTH, _LABEL_WIDTH + 2 + longest)
    plain: dict[str, Any] = {
        "markup": False,
        "emoji": False,
        "color_system": None,
        "force_jupyter": False,
    }
    console = Console(file=output, width=width, force_terminal=False, **plain)
    console.print(labelled)
    if compared:
        console.print("", _arm_table(compared, result["arm"]), "* The run's evaluation arm.")
    return "\n".join(line.rstrip() for line in output.getvalue().splitlines())


def _setting_facts(result: Result) -> Iterator[tuple[str, str]]:
    checkpoint, protocol = result["checkpoint"], result["protocol"]
    used = {key: value for key, value in protocol.items() if not key.startswith(_DIFFERS)}
    yield "Environment", used.pop("env")
    yield "Checkpoint", f"{checkpoint['which']}, after {checkpoint['env_steps']:,} steps"
    if comparison := result.get("arm_comparison"):
        yield "Arm chosen by", f"{comparison['episodes']:,} other episodes with these weights"
    from_paper = protocol.get(f"{_DIFFERS}paper")
    settings = _settings({key: value for key, value in used.items() if value not in ({}, ())})
    yield "Protocol", f"the paper's: {settings}" if from_paper == {} else settings
    if from_paper:
        yield "The paper has", _settings(from_paper)
    if from_training := protocol[f"{_DIFFERS}training"]:
        yield "Training had", _settings(from_training)
    each = " on each arm" if "arms" in result else ""
    yield "Episodes", f"{len(result['returns']):,}{each}, with seed {result['seed']}"
    if result["video"]:
        yield "Video", f"{result['video']} shows the first episode{each}"


def _score_facts(scores: Result) -> Iterator[tuple[str, str]]:
    yield "Arm", f"{scores['arm']} (beta {scores['beta']:.3g}, gamma {scores['gamma']:.4g})"
    yield "Returns", " ".join(map(number, scores["returns"]))
    if rooms := scores["info"].get("rooms"):
        yield "Rooms visited", " ".join("-" if count is None else number(count) for count in rooms)
    yield "Mean", _estimate(scores["mean"], scores["interval"], number)
    if "human_normalised" in scores:
        estimate = scores["human_normalised"], scores["human_normalised_interval"]
        yield "Human-normalised", _estimate(*estimate, _percent)


def _caveats(arms: Sequence[Result]) -> Iterator[tuple[str, str]]:
    episodes = sum(len(scores["returns"]) for scores in arms)
    if cut := sum(scores["cut_short"] for scores in arms):
        effect = "and count with their return so far"
        yield "Cut short", f"{cut} of {episodes} episodes reached evaluation.max_steps, {effect}."
    if wrapped := sum(bool(n) for scores in arms for n in scores["info"].get("score_wraps", [])):
        effect = "Their returns count all points won, so they exceed the score on the screen"
        yield "Score wrapped", f"in {wrapped} of {episodes} episodes. {effect}."


def _arm_table(arms: Sequence[Result], evaluation_arm: int) -> Table:
    rows = [_arm_cells(scores, scores["arm"] == evaluation_arm) for scores in arms]
    table = Table(*(Column(name, justify="right") for name in rows[0]), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*row.values())
    return table


def _arm_cells(scores: Result, marked: bool) -> dict[str, str]:
    cells = {
        "arm": f"*{scores['arm']}" if marked else str(scores["arm"]),
        "beta": f"{scores['beta']:.3g}",
        "gamma": f"{scores['gamma']:.4g}",
        "mean": number(scores["mean"]),
        _INTERVAL: " to ".join(map(number, scores["interval"] or [])) or "-",
    }
    if "human_normalised" in scores:
        cells["human-normalised"] = _percent(scores["human_normalised"])
        if rooms := scores["info"].get("rooms"):
            cells["mean rooms"] = number(sum(rooms) / len(rooms))
    return cells


def _estimate(value: float, interval: list[float] | None, show: Callable[[float], str]) -> str:
    if interval is None:
        return show(value)
    return f"{show(value)} ({_INTERVAL} {' to '.join(map(show, interval))})"


def _percent(fraction: float) -> str:
    return f"{fraction:,.1%}"


def _settings(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={json.dumps(value, default=str)}" for key, value in values.items())
