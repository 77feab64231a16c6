"""How a run ends even though an environment hangs, under every launch type."""

from collections.abc import Callable

from agent57_acme.algorithm.agent_networks import Networks
from agent57_acme.environments.batch import BatchFactory
from agent57_acme.report import write_run_report
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.system.terminal import say
from agent57_acme.training.final_evaluation import finish_run
from agent57_acme.training.monitoring.monitor import Monitor, StopReason
from agent57_acme.training.stalls import Stall


def announce(directory: RunDirectory, line: str) -> None:
    """Shows a line now, and keeps it with the run's notices."""
    say(line)
    directory.add_notice(line)


def finish_despite_stalls(
    monitor: Monitor,
    reason: StopReason,
    networks: Networks,
    make_batch: BatchFactory,
    threads: int,
    signalled: Callable[[], bool],
) -> None:
    """`finish_run` for a run that has saved. A stall fails it, unless a signal has stopped it."""
    try:
        finish_run(monitor, reason, networks, make_batch, threads, signalled)
    except Stall as stall:
        if not signalled():
            raise Stall(f"{stall} The run is saved, but has no final evaluation.") from None
        announce(monitor.directory, f"Warning: {stall}")
        finish_run(monitor, reason, networks, make_batch, threads, signalled)  # It plays nothing.


def record_stall(monitor: Monitor, stall: Stall, stop_signal: int) -> int:
    """Ends the record of a saved run whose process is about to exit. Returns the exit status."""
    monitor.close_display()
    monitor.directory.add_notice(str(stall))
    if stop_signal:
        monitor.finish("signal", None)
    else:
        monitor.directory.update_summary(status="failed", error=str(stall))
    write_run_report(monitor.directory.path)
    return 128 + stop_signal if stop_signal else 1
