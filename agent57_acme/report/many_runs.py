"""The report that compares runs."""

import dataclasses
import functools
import operator
from collections.abc import Callable, Sequence

import numpy as np

from agent57_acme.report import metrics, tables
from agent57_acme.report.aggregate_tables import aggregate_tables
from agent57_acme.report.colours import distinct_colours
from agent57_acme.report.curves import POINTS, Curve, across_seeds
from agent57_acme.report.document import Chart, Document, Section, Series, counted
from agent57_acme.report.grouping import collect
from agent57_acme.report.loading import Run
from agent57_acme.report.rows import Row
from agent57_acme.report.scoring import AT_TARGET, MARKS, Result, by_group

_BANDS = "A line is the mean of the seeds that have come that far, and its band is their range."
_HELD = "A seed that stopped at its target keeps its last value from there on."


def compare_runs(results: Sequence[Result], rule: str) -> Document:
    groups = list(by_group(results))
    key = dict(zip(groups, distinct_colours(len(groups)), strict=True))
    environments = {
        name: _held_at_target(own)
        for name, own in collect(results, lambda result: result.environment).items()
    }
    note = f"{_BANDS} {_HELD}" if any(AT_TARGET in r.flags for r in results) else _BANDS
    training_return = functools.partial(metrics.training_curve, key="episode_return")

    def scores(read: Callable[[Run], Curve]) -> list[Chart]:
        return [
            _chart(name, "Episode return", own, read, key)._replace(
                levels=metrics.score_levels(own[0].run)
            )
            for name, own in environments.items()
        ]

    info = [chart for own in environments.values() for chart in _info_charts(own, key)]
    diagnostics = _diagnostic_charts(results, key) if len(environments) == 1 else []
    sections = [
        Section("Summary", tables=aggregate_tables(results, rule)),
        Section("Evaluation score", note, scores(metrics.evaluation_curve), key=key),
        Section("Scores", tables=tables.environment_tables(results, rule)),
        Section("Training return", note, scores(training_return), key=key),
        Section("Episode information", note, info, key=key),
        Section("Diagnostics", _BANDS, diagnostics, key=key),
        Section(
            "Runs", tables=[*tables.settings_tables(results), tables.seed_table(results, rule)]
        ),
    ]
    title = (
        f"{counted(len(results), 'run')}: {counted(len(groups), 'group')} "
        f"on {counted(len(environments), 'environment')}"
    )
    flagged = {text: sum(mark in r.flags for r in results) for mark, text in MARKS.items()}
    warnings = [f"{text.capitalize()} ({counted(n, 'run')})." for text, n in flagged.items() if n]
    return Document(title, rule, {}, warnings, sections)


def _held_at_target(results: Sequence[Result]) -> list[Result]:
    """Extends the runs that stopped at their target as far as any run goes.

    They are the ones that did best, so a mean without them would fall with every success. The
    others are extended as far as they trained, or it would rise where their rows end first.
    """
    if not any(AT_TARGET in result.flags for result in results):
        return list(results)
    runs = [result.run for result in results]
    lasts = [row for run in runs for row in run.training[-1:] + run.evaluations[-1:]]
    places = np.linspace(0, max((row["env_steps"] for row in lasts), default=0), POINTS)

    def extended(rows: list[Row], end: float) -> list[Row]:
        latest: Row = functools.reduce(operator.ior, rows, {})
        later = places[(places > latest.get("env_steps", np.inf)) & (places <= end)]
        return rows + [latest | {"env_steps": steps} for steps in later]

    def held(result: Result) -> Result:
        run = result.run
        end = np.inf if AT_TARGET in result.flags else run.env_steps
        training, evaluations = extended(run.training, end), extended(run.evaluations, end)
        run = dataclasses.replace(run, training=training, evaluations=evaluations)
        return dataclasses.replace(result, run=run)

    return list(map(held, results))


def _info_charts(results: Sequence[Result], key: dict[str, str]) -> list[Chart]:
    return [
        _chart(f"{results[0].environment}: {name}", f"Mean per {kind} episode", results, read, key)
        for name in metrics.info_names([result.run for result in results])
        for kind, read in {
            "evaluation": functools.partial(metrics.evaluation_info_curve, name=name),
            "training": functools.partial(metrics.training_curve, key=f"info/{name}"),
        }.items()
    ]


def _diagnostic_charts(results: Sequence[Result], key: dict[str, str]) -> list[Chart]:
    present = metrics.training_keys(result.run for result in results)
    return [
        _chart(
            metric.title + ("" if name == metric.pattern else f", {name.rpartition('_')[0]}"),
            metric.unit,
            results,
            functools.partial(metrics.training_curve, key=name),
            key,
        )._replace(style=metric.style)
        for metric in metrics.KNOWN
        for name in metric.keys_in(present)
    ]


def _chart(
    title: str,
    unit: str,
    results: Sequence[Result],
    read: Callable[[Run], Curve],
    key: dict[str, str],
) -> Chart:
    series = [
        Series(group, key[group], across_seeds([read(result.run) for result in seeds]))
        for group, seeds in by_group(results).items()
    ]
    return Chart(title, metrics.experience_axis(results[0].run).label, unit, series)
