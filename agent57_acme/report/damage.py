"""Finds the damaged files of a run, by checking its summary and its metrics against each other."""

import math

from agent57_acme.report.rows import MetricsFile, Row, number
from agent57_acme.runs.record import SUMMARY

TRAINING, EVALUATIONS = "metrics/training.jsonl", "metrics/evaluation.jsonl"


def damaged_logs(summary: Row, training: MetricsFile, evaluations: MetricsFile) -> dict[str, str]:
    """Returns what is wrong, by file."""
    damage, status, steps = {}, summary.get("status"), number(summary.get("env_steps"))
    if not status:
        damage[SUMMARY] = "the run's status and totals are unknown"
    for name, file in {TRAINING: training, EVALUATIONS: evaluations}.items():
        # Only the last line can lack its line break, and a live run may still be writing that.
        if any(line.endswith(b"\n") or status != "running" for line in file.torn):
            damage[name] = "lines that cannot be read are skipped"
    # A run logs a last row as it stops. Without it, a file cut at a line's end would look whole.
    if training.end < 0.99 * steps and (status in ("finished", "interrupted") or not training.end):
        damage[TRAINING] = f"it covers only {training.end:,.0f} of the run's {steps:,.0f} steps"
    if lost_final_evaluation(summary, evaluations):
        damage[EVALUATIONS] = "its end is missing, so the final evaluation comes from summary.json"
    return damage


def lost_final_evaluation(summary: Row, evaluations: MetricsFile) -> Row | None:
    """Returns the summary's final evaluation, if the file of evaluations ends before it."""
    final, steps = summary.get("evaluation"), number(summary.get("env_steps"))
    if not isinstance(final, dict) or math.isnan(number(final.get("mean"))):
        return None
    last = evaluations.rows[-1] if evaluations.rows else {}
    replaced = last.get("env_steps") == steps and last["mean"] != final["mean"]
    lost = evaluations.end < steps or replaced
    return final | {"env_steps": steps, "seconds": summary.get("seconds")} if lost else None
