"""The report on one run."""

from collections.abc import Iterable

import numpy as np

from agent57_acme.config import Config
from agent57_acme.report import curves
from agent57_acme.report.arms import arms_section
from agent57_acme.report.curves import Axis, Curve, Metric, column, metric_curve
from agent57_acme.report.diagnosis import diagnose
from agent57_acme.report.document import Chart, Document, Section, Series, format_number
from agent57_acme.report.drawing import distinct_colours
from agent57_acme.report.grouping import collect
from agent57_acme.report.loading import RunLog
from agent57_acme.report.rows import number
from agent57_acme.report.scoring import Result
from agent57_acme.report.tables import environment_tables, seed_table, settings_tables

_DRAWN_ELSEWHERE = {"env_steps", "learner_updates", "episodes", "seconds", "episode_return"}
_SHARE_BINS = 60


def describe_run(result: Result) -> Document:
    run = result.run
    axis, names = curves.experience_axis(run), curves.metric_names([run])
    shares = [name for name in names if name.partition("/")[0].endswith("_time") and "/" in name]
    known = {name for metric in curves.KNOWN for name in metric.names_in(names)}
    others = [
        Metric(name, "Value", name)
        for name in sorted(set(names) - {*known, *shares, *_DRAWN_ELSEWHERE})
        if not name.startswith(("info/", "evaluation/"))
    ]

    def chart(metric: Metric, labels: dict[str, str]) -> Chart:
        series = _series({label: metric_curve(run, name, axis) for name, label in labels.items()})
        return Chart(metric.title, axis.label, metric.unit, series, style=metric.style)

    def charts(metrics: Iterable[Metric]) -> list[Chart]:
        return [chart(metric, metric.names_in(names)) for metric in metrics]

    info = [
        chart(
            Metric(name, "Mean per episode", name),
            {f"evaluation/info/{name}": "evaluation", f"info/{name}": "training"},
        )
        for name in curves.info_names(names)
    ]
    published = environment_tables([result]) if run.game else []
    configs = {"This run": run.config, "Default": Config()}
    settings = settings_tables("Settings that differ from the paper's Agent57", configs)
    sections = [
        Section(
            "Score",
            "The band spans an evaluation's episodes. Training returns include exploration.",
            [*_score_charts(run, axis), *charts([curves.EPISODE_LENGTH]), *info],
        ),
        arms_section(run),
        Section("Novelty", charts=charts(curves.NOVELTY)),
        Section("Losses", charts=charts(curves.LEARNING)),
        Section(
            "Throughput",
            "Waiting for the replay ratio counts as replay, so the role with little of it is the "
            "bottleneck.",
            [*charts(curves.THROUGHPUT), *_time_charts(run, axis, shares)],
        ),
        Section("Other metrics", charts=charts(others)),
        Section("Result", tables=[seed_table([result]), *published, *settings]),
    ]
    subtitle = f"{result.group}, seed {run.config.run.seed}. {result.rule}"
    warnings = [f"Flags: {'; '.join(result.flags.values())}."] if result.flags else []
    if not run.training:
        warnings.append("There are no training metrics to draw.")
    return Document(result.environment, subtitle, _facts(result), warnings, sections, diagnose(run))


def _facts(result: Result) -> dict[str, str]:
    run, summary = result.run, result.run.summary
    seconds = number(summary.get("seconds"))
    unit, size = _time_unit(seconds)
    facts = {"Status": run.status, "Score": format_number(result.score)}
    if run.game:
        facts["Human-normalised (%)"] = format_number(100 * result.normalised, 1)
    if run.rom:
        facts["Frames"] = format_number(run.env_steps * run.config.env.action_repeat, 0)
    return facts | {
        "Environment steps": format_number(run.env_steps, 0),
        "Learner updates": format_number(number(summary.get("learner_updates")), 0),
        "Episodes": format_number(number(summary.get("episodes")), 0),
        f"Time ({unit})": format_number(seconds / size, 1),
    }


def _score_charts(run: RunLog, experience: Axis) -> list[Chart]:
    rows = run.evaluations
    returns = [row["returns"] or [row["mean"]] for row in rows]
    band = list(map(min, returns)), list(map(max, returns))
    unit, size = _time_unit(np.nanmax([0, *column(run.training[-1:] + rows[-1:], "seconds")]))
    time, charts = Axis(f"Training time ({unit})", "seconds", 1 / size), []
    for name, axis in {experience.label.lower(): experience, "time": time}.items():
        evaluation = curves.curve(axis.of(rows), column(rows, "mean"), band)
        training = metric_curve(run, "episode_return", axis)
        series = _series({"evaluation": evaluation, "training": training})
        title = f"Score against {name}"
        charts.append(Chart(title, axis.label, "Episode return", series, run.score_levels))
    return charts


def _time_charts(run: RunLog, axis: Axis, keys: list[str]) -> list[Chart]:
    activities = sorted({key.partition("/")[2] for key in keys})
    colours = dict(zip(activities, distinct_colours(len(activities)), strict=True))
    charts = []
    for role, own in collect(keys, lambda key: key.partition("_time/")[0]).items():
        rows = [row for row in run.training if any(key in row for key in own)]
        x = axis.of(rows)
        columns = np.nan_to_num([x, *(100 * column(rows, key) for key in own)])
        x, *shares = curves.binned(x, columns.T, _SHARE_BINS).T
        names = [key.partition("/")[2] for key in own]
        series = [Series(n, colours[n], Curve(x, y)) for n, y in zip(names, shares, strict=True)]
        title = f"Where {role} time goes"
        charts.append(Chart(title, axis.label, "Share of time (%)", series, style="shares"))
    return charts


def _time_unit(seconds: float) -> tuple[str, int]:
    units = [("days", 86_400), ("hours", 3600), ("minutes", 60)]
    return next(((unit, size) for unit, size in units if seconds >= 3 * size), ("seconds", 1))


def _series(labelled: dict[str, Curve]) -> list[Series]:
    return list(map(Series, labelled, distinct_colours(len(labelled)), labelled.values()))
