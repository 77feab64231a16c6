"""Decides which runs are seeds of one experiment, and what to call it."""

import collections
import functools
import itertools
import json
import statistics
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from agent57_acme.config import Config, load_config
from agent57_acme.config.fields import Kind
from agent57_acme.config.loading import SIZES
from agent57_acme.config.schema import settings_of
from agent57_acme.report.loading import RunLog

Settings = dict[str, str]  # Values as text, by `section.key`.
Item = TypeVar("Item")

_SCALE, _TASK = settings_of(Kind.SCALE), settings_of(Kind.TASK)
_NAMED_FIRST = ("intrinsic.reward", "arms.count", "bandit.enabled", "network.split")
_MOST_KEYS = 2
_ALGORITHMS, _SIZES = ("agent57", "ngu", "rnd", "r2d2", "fast"), ("", *SIZES)


def agent_settings(config: Config) -> Settings:
    """Returns the settings in which the runs of a group agree."""
    ignored = (*_SCALE, *_TASK, "env.name")
    return {key: _text(value) for key, value in config.flat().items() if key not in ignored}


def group_labels(runs: Sequence[RunLog]) -> list[str]:
    """Returns a label for each run. Runs share one only if their agent's settings agree."""
    settings = [agent_settings(run.config) for run in runs]
    names = [run.names.get("variant", "") for run in runs]
    presets = [name or _preset_name(own) for name, own in zip(names, settings, strict=True)]
    return _labels(presets if all(presets) else names, settings, "custom")


def environment_labels(runs: Sequence[RunLog]) -> list[str]:
    """Returns a label for each run. Runs share one only if their task is the same."""
    tasks = [
        {"env.name": run.rom or run.config.env.name}
        | {
            name: _text(value)
            for key in _TASK
            for name, value in _entries(key, run.config.flat()[key]).items()
        }
        for run in runs
    ]
    names = [
        run.names.get("environment") or task["env.name"]
        for run, task in zip(runs, tasks, strict=True)
    ]
    return _labels(names, tasks, "environment")


def differing(settings: Sequence[Settings]) -> list[str]:
    """Returns the keys on which the settings disagree."""
    keys = dict.fromkeys(itertools.chain(*settings))
    return [key for key in keys if len({own.get(key) for own in settings}) > 1]


def collect(items: Iterable[Item], key: Callable[[Item], Any]) -> dict[Any, list[Item]]:
    """Returns the items by key, in order of first appearance."""
    collected = collections.defaultdict(list)
    for item in items:
        collected[key(item)].append(item)
    return dict(collected)


def _labels(names: Sequence[str], settings: Sequence[Settings], unnamed: str) -> list[str]:
    """Adds to each name just enough settings to tell apart those that share it."""
    identities = [(n, tuple(sorted(s.items()))) for n, s in zip(names, settings, strict=True)]
    labels: dict[Any, str] = {}
    for name, namesakes in collect(dict.fromkeys(identities), lambda pair: pair[0]).items():
        details = _details([dict(own) for _, own in namesakes])
        for identity, detail in zip(namesakes, details, strict=True):
            label = f"{name} ({detail})" if name and detail else name or detail or unnamed
            while label in labels.values():
                label += "'"
            labels[identity] = label
    return [labels[identity] for identity in identities]


def _details(settings: Sequence[Settings]) -> list[str]:
    """Describes each. If that takes many keys, each names only those where it is unusual."""
    keys = _fewest_keys(settings)
    if len(keys) <= _MOST_KEYS:
        return [_describe(own, keys) for own in settings]
    usual = {key: statistics.mode(own.get(key) for own in settings) for key in keys}
    departures = [[key for key in keys if own.get(key) != usual[key]] for own in settings]
    return [
        _describe(own, found) or "base" for own, found in zip(settings, departures, strict=True)
    ]


def _fewest_keys(settings: Sequence[Settings]) -> list[str]:
    """Greedily takes the key that separates most, until all the settings are told apart."""

    def kinds(keys: list[str]) -> int:
        return len({tuple(map(own.get, keys)) for own in settings})

    candidates = sorted(differing(settings), key=lambda key: key not in _NAMED_FIRST)
    chosen: list[str] = []
    while kinds(chosen) < len(settings):
        chosen.append(max(candidates, key=lambda key: kinds([*chosen, key])))
    return chosen


def _describe(settings: Settings, keys: Sequence[str]) -> str:
    """Lists `key=value`. A key loses its section if the rest is unique and clear by itself."""
    endings = collections.Counter(key.rpartition(".")[2] for key in settings)

    def shortened(key: str) -> str:
        ending = key.rpartition(".")[2]
        clear = endings[ending] <= 1 and ("_" in ending or key.startswith("env.options."))
        return ending if clear else key

    return ", ".join(f"{shortened(key)}={settings.get(key, 'default')}" for key in keys)


def _preset_name(settings: Settings) -> str:
    """Returns the presets that give exactly these settings outside `env`, or nothing."""
    own = {key: value for key, value in settings.items() if not key.startswith("env.")}
    names = (f"{algorithm},{size}".rstrip(",") for size in _SIZES for algorithm in _ALGORITHMS)
    return next((name for name in names if own.items() <= _preset(name).items()), "")


@functools.cache
def _preset(name: str) -> Settings:
    return agent_settings(load_config(name))


def _entries(key: str, value: Any) -> dict[str, Any]:
    return {f"{key}.{k}": v for k, v in value.items()} if isinstance(value, dict) else {key: value}


def _text(value: Any) -> str:
    if isinstance(value, str) and value:
        return value
    return json.dumps(value, sort_keys=True, ensure_ascii=False, default=str)
