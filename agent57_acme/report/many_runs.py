"""The report that compares runs."""

import functools
from collections.abc import Callable, Sequence

from agent57_acme.report import metrics, tables
from agent57_acme.report.colours import distinct_colours
from agent57_acme.report.curves import Curve, across_seeds
from agent57_acme.report.document import Chart, Document, Section, Series, counted
from agent57_acme.report.grouping import collect
from agent57_acme.report.loading import Run
from agent57_acme.report.scoring import MARKS, Result

_BANDS = "A line is the mean of the seeds that have come that far, and its band is their range."


def compare_runs(results: Sequence[Result], rule: str) -> Document:
    groups = list(tables.by_group(results))
    key = dict(zip(groups, distinct_colours(len(groups)), strict=True))
    environments = collect(results, lambda result: result.environment)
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
        Section("Summary", tables=tables.aggregate_tables(results, rule)),
        Section("Evaluation score", _BANDS, scores(metrics.evaluation_curve), key=key),
        Section("Scores", tables=tables.environment_tables(results, rule)),
        Section("Training return", _BANDS, scores(training_return), key=key),
        Section("Episode information", _BANDS, info, key=key),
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
        for group, seeds in tables.by_group(results).items()
    ]
    return Chart(title, metrics.experience_axis(results[0].run).label, unit, series)
