"""Where the time of a jitted function goes, by XLA operation."""

import collections
import gzip
import json
import re
import tempfile
from collections.abc import Callable
from pathlib import Path

import jax


def profile_operations(call: Callable[[], object], repeats: int) -> dict[str, float]:
    """Returns milliseconds per call for each operation, slowest first. `call` must wait."""
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder, create_perfetto_trace=True):
            for _ in range(repeats):
                call()
        trace = json.loads(gzip.decompress(next(Path(folder).rglob("perfetto*")).read_bytes()))
    totals: collections.Counter[str] = collections.Counter()
    for event in trace["traceEvents"]:
        if "hlo_op" in event.get("args", {}) and not re.match("while|call", event["name"]):
            totals[event["name"]] += event["dur"] / 1e3 / repeats
    return dict(totals.most_common())
