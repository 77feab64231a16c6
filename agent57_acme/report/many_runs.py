"""The report that compares runs."""

from collections.abc import Sequence

from agent57_acme.report import curves, tables
from agent57_acme.report.aggregates import aggregate_tables
from agent57_acme.report.curves import SCORE, Curve
from agent57_acme.report.document import Chart, Document, Section, Series, counted
from agent57_acme.report.drawing import distinct_colours
from agent57_acme.report.grouping import collect
from agent57_acme.report.scoring import AT_TARGET, MARKS, Result, by_group

_BANDS = "A line is the mean of the seeds that have come that far, and its band is their range."
_HELD = "A seed that stopped at its target keeps its last value from there on."


def compare_runs(results: Sequence[Result]) -> Document:
    groups = by_group(results)
    key = dict(zip(groups, distinct_colours(len(groups)), strict=True))
    environments = collect(results, lambda result: result.environment)
    note = f"{_BANDS} {_HELD}" if any(AT_TARGET in r.flags for r in results) else _BANDS

    def chart(title: str, unit: str, own: Sequence[Result], name: str) -> Chart:
        seeds = seed_curves(own, name).items()
        series = [Series(group, key[group], curves.across_seeds(each)) for group, each in seeds]
        levels = own[0].run.score_levels if name in (SCORE, "episode_return") else []
        return Chart(title, curves.experience_axis(own[0].run).label, unit, series, levels)

    def returns(name: str) -> list[Chart]:
        return [chart(title, "Episode return", own, name) for title, own in environments.items()]

    names = curves.metric_names([result.run for result in results])
    info = [
        chart(f"{environment}: {name}", f"Mean per {kind} episode", own, f"{prefix}info/{name}")
        for environment, own in environments.items()
        for name in curves.info_names(names)
        for kind, prefix in {"evaluation": "evaluation/", "training": ""}.items()
    ]
    diagnostics = [
        chart(f"{metric.title}, {network}".rstrip(", "), metric.unit, results, name)._replace(
            style=metric.style
        )
        for metric in (curves.KNOWN if len(environments) == 1 else ())
        for name, network in metric.names_in(names).items()
    ]
    configs = {group: own[0].run.config for group, own in groups.items()}
    settings = tables.settings_tables("Settings that differ", configs)
    sections = [
        Section("Summary", tables=aggregate_tables(results)),
        Section("Evaluation score", note, returns(SCORE), key=key),
        Section("Scores", tables=tables.environment_tables(results)),
        Section("Training return", note, returns("episode_return"), key=key),
        Section("Episode information", note, info, key=key),
        Section("Diagnostics", _BANDS, diagnostics, key=key),
        Section("Runs", tables=[*settings, tables.seed_table(results)]),
    ]
    title = (
        f"{counted(len(results), 'run')}: {counted(len(groups), 'group')} "
        f"on {counted(len(environments), 'environment')}"
    )
    return Document(title, results[0].rule, {}, flag_counts(results), sections)


def flag_counts(results: Sequence[Result]) -> list[str]:
    flagged = {text: sum(mark in r.flags for r in results) for mark, text in MARKS.items()}
    return [f"{text.capitalize()} ({counted(n, 'run')})." for text, n in flagged.items() if n]


def seed_curves(results: Sequence[Result], name: str) -> dict[str, list[Curve]]:
    """Returns one environment's curves of a metric by group, without the seeds that lack it.

    A seed that stopped at its target keeps its last score as far as any run goes. Otherwise the
    mean would fall with every success. The other seeds then keep theirs as far as they trained,
    or the mean would rise wherever their rows end first.
    """
    is_outcome = name.startswith(("evaluation/", "info/", "episode_return"))
    holding = is_outcome and any(AT_TARGET in result.flags for result in results)
    lasts = [row for r in results for row in r.run.training[-1:] + r.run.evaluations[-1:]]
    end = max((row["env_steps"] for row in lasts), default=0) if holding else 0
    found: dict[str, list[Curve]] = {}
    for result in results:
        axis = curves.experience_axis(result.run)
        until = end if AT_TARGET in result.flags else min(end, result.run.env_steps)
        curve = curves.metric_curve(result.run, name, axis, until * axis.scale)
        if len(curve.x):
            found.setdefault(result.group, []).append(curve)
    return found
