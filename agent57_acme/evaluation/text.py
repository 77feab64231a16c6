"""An evaluation's result in words."""

import json
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from agent57_acme.evaluation.scores import CONFIDENCE

Result = Mapping[str, Any]
_LABEL_WIDTH, _LINE_WIDTH = 18, 100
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
    lines = [
        textwrap.fill(
            text,
            _LINE_WIDTH,
            initial_indent=label.ljust(_LABEL_WIDTH),
            subsequent_indent=" " * _LABEL_WIDTH,
            break_long_words=False,
            break_on_hyphens=False,
        )
        for label, text in facts
    ]
    if compared:
        lines += ["", *_arm_table(compared, result["arm"])]
    return "\n".join(lines)


def _setting_facts(result: Result) -> Iterator[tuple[str, str]]:
    checkpoint, protocol = result["checkpoint"], result["protocol"]
    used = {key: value for key, value in protocol.items() if not key.startswith(_DIFFERS)}
    yield "Environment", used.pop("env")
    yield "Checkpoint", f"{checkpoint['which']}, after {checkpoint['env_steps']:,} steps"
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


def _arm_table(arms: Sequence[Result], evaluation_arm: int) -> list[str]:
    cells = [_arm_cells(scores, scores["arm"] == evaluation_arm) for scores in arms]
    rows = [list(cells[0]), *(list(row.values()) for row in cells)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.rjust, row, widths)) for row in rows]
    return [*lines, "* The run's evaluation arm."]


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
