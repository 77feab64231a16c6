"""How every launch type ends a run that has saved: final evaluation, summary and report."""

from collections.abc import Callable

from agent57_acme.agent.evaluator import Evaluator
from agent57_acme.agent.reports import NodeReport
from agent57_acme.agent.seeds import node_seeds
from agent57_acme.algorithm.agent_networks import Networks
from agent57_acme.environments.batch import BatchFactory
from agent57_acme.evaluation.arm_choice import compare_arms
from agent57_acme.report import write_run_report
from agent57_acme.runs.checkpoints import Checkpoints
from agent57_acme.system.terminal import say
from agent57_acme.training.monitoring.monitor import Monitor, StopReason


def finish_run(
    monitor: Monitor,
    reason: StopReason,
    networks: Networks,
    make_batch: BatchFactory,
    threads: int,
    signalled: Callable[[], bool],
) -> None:
    """A signal skips the evaluation, or cuts it off, and leaves the run interrupted."""
    final = _evaluate(monitor.directory.checkpoints, networks, make_batch, threads, signalled)
    monitor.finish("signal" if signalled() else reason, final)
    write_run_report(monitor.directory.path)


def _evaluate(
    checkpoints: Checkpoints,
    networks: Networks,
    make_batch: BatchFactory,
    threads: int,
    signalled: Callable[[], bool],
) -> NodeReport | None:
    """Compares the arms on the newest checkpoint if need be, and then scores it on the best."""
    episodes = networks.config.evaluation.final_episodes
    if not episodes or signalled():
        return None
    say(f"Saved. Evaluating the last weights over {episodes} episodes; Ctrl-C skips this.")
    weights, progress = checkpoints.load_policy(networks)
    arm = progress.evaluation_arm
    if progress.arm_is_provisional:
        choice = compare_arms(networks, weights, progress, make_batch, threads, signalled)
        if not choice:
            return None
        arm, played = choice
        checkpoints.save_arm(arm)
        say(f"Chose arm {arm} from {played} other episodes of these weights.")
    rng, seed = node_seeds(networks.config, "final_evaluation", 0, episodes, progress.env_steps)
    environments = make_batch(episodes, seed, threads)
    evaluator = Evaluator(networks, environments, lambda: weights, rng, progress.carried, arm=arm)
    return evaluator.play_round(interrupted=signalled)
