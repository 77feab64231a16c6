"""Trains under stock `lp.launch`. Copy it, and put your own environment in `make_environment`.

    python launch/stock_launchpad.py --run_dir runs/stock --config small --steps 200000

Stock Launchpad does not notice a dead node, leaves nodes running if this process is killed, and
gives a slow learner only 10 seconds to save after Ctrl-C. `agent57 train` runs the same program
under a launcher that handles all three.
"""

from collections.abc import Sequence

import dm_env
import launchpad as lp
from absl import app, flags

import agent57_acme as a57
from agent57_acme.environments.random_coin import RandomCoin

RUN_DIR = flags.DEFINE_string("run_dir", "runs/stock", "A new directory, or a run to continue.")
CONFIG = flags.DEFINE_string("config", "small", "Presets and TOML files, separated by commas.")
STEPS = flags.DEFINE_integer("steps", 200_000, "Environment steps in all.")


def make_environment(seed: int) -> dm_env.Environment:
    return RandomCoin(seed)


def main(argv: Sequence[str]) -> None:
    config = a57.load_config(CONFIG.value, {"run.steps": STEPS.value})
    program = a57.make_program(make_environment, config, RUN_DIR.value)
    lp.launch(program, terminal="current_terminal")


if __name__ == "__main__":
    flags.FLAGS.set_default("lp_launch_type", "local_mp")  # Or local_mt, for threads.
    app.run(main)
