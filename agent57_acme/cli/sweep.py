"""Train every environment, variant and seed in a file, here or on SLURM."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a TOML file such as launch/atari57.toml")
    parser.add_argument(
        "--dry-run", action="store_true", help="check and list the runs; write and start nothing"
    )
    parser.add_argument(
        "--allow-changed-code",
        action="store_true",
        help="keep the runs that began before a plug-in was edited",
    )


def run(arguments: argparse.Namespace) -> int:
    from agent57_acme.sweep.file import load_sweep

    sweep = load_sweep(arguments.file)

    from agent57_acme.sweep import checks, grid, local, slurm  # Imports JAX.

    pending = checks.select_pending(
        grid.expand(sweep), arguments.dry_run, arguments.allow_changed_code
    )
    if not pending:
        return 0
    if not sweep.slurm:
        return 0 if arguments.dry_run else local.train_all(pending, sweep.parallel or 1)
    arrays = slurm.Arrays(sweep.slurm, grid.root(sweep), sweep.parallel)
    if arguments.dry_run:
        arrays.show(pending)
    else:
        arrays.submit(pending)
    return 0
