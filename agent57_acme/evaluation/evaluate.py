"""Checks a request to evaluate a run, and then carries it out."""

import contextlib
import dataclasses
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from agent57_acme.config import Config
from agent57_acme.environments.spec import Spec, field_name, parts_by_path, unusable
from agent57_acme.errors import InputError
from agent57_acme.evaluation.arm_choice import compare_arms
from agent57_acme.evaluation.episodes import play_episodes
from agent57_acme.evaluation.protocol import describe_protocol, evaluation_config
from agent57_acme.evaluation.scores import score_arm
from agent57_acme.evaluation.video.cameras import evaluation_batches, filmed_batch
from agent57_acme.evaluation.video.encoding import check_video_path, open_video
from agent57_acme.runs.arrays import fill_tree
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.runs.policy import SavedAgent, builder_to_play
from agent57_acme.runs.spec_file import continued_spec
from agent57_acme.runs.user_code import require_trust
from agent57_acme.system.terminal import forget_warnings

MAX_EPISODES = 1_000_000


@dataclasses.dataclass(frozen=True)
class EvaluationRequest:
    run_dir: Path
    episodes: int
    arm: str | None = None  # A number, "best" or "all"; by default the run's evaluation arm.
    checkpoint: str = "newest"
    seed: int = 0
    overrides: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # By `section.key`.
    video: Path | None = None
    trust_code: bool = False


def evaluate(
    request: EvaluationRequest,
    threads: int = 1,
    tell_progress: Callable[[str], None] = lambda text: None,
) -> dict[str, Any]:
    """Returns what `agent57 eval --json` prints. Bad input is refused before any episode."""
    if not 1 <= request.episodes <= MAX_EPISODES:
        raise InputError(f"--episodes takes 1 to {MAX_EPISODES:,}, not {request.episodes}.")
    forget_warnings()
    directory = RunDirectory(request.run_dir)
    trained = directory.load_config_to_play()
    if not request.trust_code:
        require_trust(directory.path, trained, exempt={"env.name"} & request.overrides.keys())
    config = evaluation_config(trained, request.overrides, request.seed)
    asked_arms = _parse_arms(request.arm, config.arms.count)
    if request.video:
        check_video_path(request.video)
    arrays, progress, which = directory.checkpoints.load_weights(request.checkpoint)
    spec, steps_per_second = _try_environment(config, filmed=bool(request.video))
    builder = builder_to_play(config)
    networks = builder.make_networks(
        _matching_spec(directory.load_spec(otherwise=spec), spec, config)
    )
    agent = SavedAgent(builder, networks, fill_tree(networks.weight_shapes(), arrays), progress)

    own_arm, comparison = progress.evaluation_arm, {}
    if request.arm == "best" or (request.arm is None and progress.arm_is_provisional):
        tell_progress("Comparing the arms")
        own_arm, played = compare_arms(agent, evaluation_batches(config.env), threads)
        comparison = {"arm_comparison": {"episodes": played}}
    video = request.video and open_video(request.video, steps_per_second)
    with video or contextlib.nullcontext() as add_frame:
        rows = [
            play_episodes(agent, arm, request.episodes, threads, tell_progress, add_frame)
            for arm in asked_arms or [own_arm]
        ]
    arms = [score_arm(batches, config) for batches in rows]
    # The run's own arm gives the headline, since the best of many noisy means would be too high.
    scores = {**arms[own_arm], "arms": arms} if request.arm == "all" else arms[0]
    return {
        "run": str(directory.path),
        "checkpoint": {"which": which, "env_steps": progress.env_steps},
        "seed": request.seed,
        "protocol": describe_protocol(config, trained),
        "video": request.video and str(request.video),
        **comparison,
        **scores,
    }


def _parse_arms(text: str | None, count: int) -> list[int]:
    if text is None or text == "best":
        return []
    if text == "all":
        return list(range(count))
    if text not in map(str, range(count)):
        valid = "0" if count == 1 else f"0 to {count - 1}"
        raise InputError(f"For this run --arm takes {valid}, 'best' or 'all', not '{text}'.")
    return [int(text)]


def _try_environment(config: Config, filmed: bool) -> tuple[Spec, float]:
    """Returns the environment's spec and, if it is to be `filmed`, its steps per second."""
    if not filmed:
        with contextlib.closing(evaluation_batches(config.env)(1, 0, 1)) as plain:
            return plain.spec, 0.0
    with contextlib.closing(filmed_batch(config, 1, 0, 1)) as batch:
        batch.reset()
        batch.picture()
        return batch.spec, batch.steps_per_second


def _matching_spec(trained: Spec, present: Spec, config: Config) -> Spec:
    """Returns the spec with which saved weights play an environment whose spec is `present`."""
    spec = continued_spec(trained, present)
    if spec is None:
        problem = f"it has {_outline(present)}, but the run trained on {_outline(trained)}"
        raise unusable(config.env, problem)
    return spec


def _outline(spec: Spec) -> str:
    parts = parts_by_path(spec.observations).items()
    arrays = ", ".join(f"{field_name(path)} {p.dtype}{list(p.shape)}" for path, p in parts)
    return f"{arrays} and actions {spec.actions.minimum} to {spec.actions.maximum}"
