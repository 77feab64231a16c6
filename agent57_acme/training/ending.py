"""How a run that has saved ends, under every launch type: its final evaluation and summary."""

import contextlib
from collections.abc import Callable

from agent57_acme.agent.actor import Actor
from agent57_acme.agent.builder import Builder
from agent57_acme.agent.reports import NodeReport
from agent57_acme.agent.seeds import node_seeds
from agent57_acme.algorithm.agent_networks import Networks
from agent57_acme.environments.batch import BatchFactory
from agent57_acme.evaluation.arm_choice import compare_arms
from agent57_acme.runs.checkpoints import Checkpoints
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.runs.policy import SavedAgent
from agent57_acme.system.terminal import say
from agent57_acme.training.monitoring.monitor import Monitor, StopReason
from agent57_acme.training.stalls import Stall


class _Skipped(Exception):
    """A stop signal has come during the final evaluation."""


def announce(directory: RunDirectory, line: str) -> None:
    """Shows a line now, and keeps it with the run's notices."""
    say(line)
    directory.add_notice(line)


def finish_run(
    monitor: Monitor,
    reason: StopReason,
    builder: Builder,
    networks: Networks,
    make_batch: BatchFactory,
    threads: int,
    signalled: Callable[[], bool],
) -> None:
    """A signal skips the evaluation or cuts it off. Without one, a stall in it fails the run."""
    directory, final = monitor.directory, None
    if (episodes := networks.config.evaluation.final_episodes) and not signalled():
        say(f"Saved. Evaluating the last weights over {episodes} episodes; Ctrl-C skips this.")
        agent = SavedAgent(builder, networks, *directory.checkpoints.load_policy(networks))
        try:
            with contextlib.suppress(_Skipped):
                final = _evaluate(agent, directory.checkpoints, make_batch, threads, signalled)
        except Stall as stall:
            if not signalled():
                raise Stall(f"{stall} The run is saved, but has no final evaluation.") from None
            announce(directory, f"Warning: {stall}")
    monitor.finish("signal" if signalled() else reason, final)
    directory.on_end(directory.path)


def record_stall(monitor: Monitor, stall: Stall, stop_signal: int) -> int:
    """Ends the record of a saved run whose process is about to exit. Returns the exit status."""
    monitor.close_display()
    monitor.directory.add_notice(str(stall))
    if stop_signal:
        monitor.finish("signal", None)
    else:
        monitor.directory.update_summary(status="failed", error=str(stall))
    monitor.directory.on_end(monitor.directory.path)
    return 128 + stop_signal if stop_signal else 1


def _evaluate(
    agent: SavedAgent,
    checkpoints: Checkpoints,
    make_batch: BatchFactory,
    threads: int,
    signalled: Callable[[], bool],
) -> NodeReport:
    """Compares the arms on the newest checkpoint if need be, and then scores it on the best."""

    def skip_if_signalled(actor: Actor) -> None:
        if signalled():
            raise _Skipped

    config, progress = agent.networks.config, agent.progress
    arm, episodes = progress.evaluation_arm, config.evaluation.final_episodes
    if progress.arm_is_provisional:
        arm, played = compare_arms(agent, make_batch, threads, skip_if_signalled)
        checkpoints.save_arm(arm)
        say(f"Chose arm {arm} from {played} other episodes of these weights.")
    rng, seed = node_seeds(config, "final_evaluation", 0, episodes, progress.env_steps)
    evaluator = agent.make_evaluator(make_batch(episodes, seed, threads), rng)
    with contextlib.closing(evaluator):
        evaluation = evaluator.play_round([arm] * episodes, skip_if_signalled)
    return NodeReport("evaluator", evaluation=evaluation, weights=agent.weights)
