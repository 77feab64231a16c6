"""A run as a plain Launchpad program, for those who call `lp.launch` themselves."""

import atexit
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from agent57_acme.agent.builder import Builder, load_builder, naming_builder
from agent57_acme.config import Config
from agent57_acme.config.loading import replace
from agent57_acme.environments.registry import batch_factory, for_new_run
from agent57_acme.report import write_run_report
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.system import sockets
from agent57_acme.training.checks import check_run
from agent57_acme.training.launchpad.job import Job
from agent57_acme.training.launchpad.program import build_program
from agent57_acme.training.plan import make_plan
from agent57_acme.training.request import Request, check_budget, continued_settings

if TYPE_CHECKING:  # `training.launchpad` must prepare this process before it is imported.
    import launchpad as lp


def make_program(
    make_environment: Callable[[int], Any] | None,
    config: Config,
    run_dir: str | os.PathLike[str],
    builder: Builder | type[Builder] | None = None,
) -> "lp.Program":
    """Checks the run, claims its directory and returns a program for `lp.launch`.

    Args:
        make_environment: takes a seed. None stands for the environment that `env.name` names.
        config: the settings.
        run_dir: a new directory, or a run to continue.
        builder: every node gets its parts from this one. By default `builder.name` names it.
    """
    with naming_builder(builder, config) as named:
        request = Request(overrides={**named, "run.launch": "local_mp"}).with_config(config)
        directory = RunDirectory(run_dir, on_end=write_run_report)
        return build_program(_start_job(make_environment, config, request, directory))


def _start_job(
    make_environment: Callable[[int], Any] | None,
    config: Config,
    request: Request,
    directory: RunDirectory,
) -> Job:
    if directory.checkpoints.exists():
        config, origin, _ = continued_settings(request, directory)
    else:
        config = replace(config, request.overrides)
        config = for_new_run(config, request.chosen, own_function=bool(make_environment))
        origin = request.origin()
    label = config.env.name or getattr(make_environment, "__name__", "make_environment")
    make_batch = batch_factory(replace(config, {"env.name": label}).env, make_environment)
    directory.check(config)
    check_budget(request, directory, config)
    plan, spec, lines = check_run(make_plan(config), directory, make_batch)
    spec = directory.claim(plan.config, spec, origin)
    if directory.checkpoints.exists():
        lines.append(f"Resuming at {directory.checkpoints.load_progress().env_steps:,} steps.")
    print(*lines, sep="\n", flush=True)
    folder = sockets.private_folder()
    atexit.register(folder.cleanup)  # Launchpad's own exit handler first waits for the nodes.
    address = sockets.address_in(folder.name)
    return Job(plan, spec, make_batch, directory, address, builder=load_builder(plan.config))
