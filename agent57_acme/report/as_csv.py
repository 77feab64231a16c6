"""A CSV row for each seed, at full precision."""

import csv
import io
import math
from collections.abc import Sequence
from typing import Any

from agent57_acme.report.document import printable
from agent57_acme.report.scoring import AT_TARGET, CUT_SHORT, UNFINISHED, WRAPPED, Result


def to_csv(results: Sequence[Result], rule: str) -> bytes:
    rows, text = [_row(result, rule) for result in results], io.StringIO()
    writer = csv.writer(text)
    writer.writerow(rows[0])
    writer.writerows(map(_cell, row.values()) for row in rows)
    return text.getvalue().encode()


def _row(result: Result, rule: str) -> dict[str, Any]:
    run, steps = result.run, result.evaluation.get("env_steps", math.nan)
    return {
        "group": result.group,
        "environment": result.environment,
        "seed": run.config.run.seed,
        "score": result.score,
        "human_normalised": result.normalised,
        "episodes": len(result.returns),
        "arm": result.evaluation.get("arm"),
        "scored_at_steps": steps,
        "scored_at_frames": steps * run.config.env.action_repeat if run.game else None,
        "env_steps": run.env_steps,
        "status": run.status,
        "unfinished": UNFINISHED in result.flags,
        "stopped_at_target": AT_TARGET in result.flags,
        "cut_short": CUT_SHORT in result.flags,
        "score_wrapped": WRAPPED in result.flags,
        "flags": "; ".join(result.flags.values()),
        "scoring_rule": rule,
        "run_dir": str(run.path),
    }


def _cell(value: Any) -> Any:
    """An apostrophe goes before text that a spreadsheet would run as a formula."""
    if isinstance(value, str):
        text = printable(value)
        return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
    return None if isinstance(value, float) and math.isnan(value) else value
