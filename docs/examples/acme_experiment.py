"""On Acme's main branch: python acme_experiment.py [--actors N] [--config PRESETS] [--steps N]"""

import launchpad as lp
from absl import app, flags
from acme.jax import experiments
from acme.utils import loggers

import agent57_acme as a57

ACTORS = flags.DEFINE_integer("actors", 0, "Actor processes; 0 runs everything in this one.")
CONFIG = flags.DEFINE_string("config", "small", "Presets and TOML files.")
STEPS = flags.DEFINE_integer("steps", 30_000, "Environment steps in all.")


def make_logger(label, steps_key=None, instance=0):
    return loggers.TerminalLogger(label, print, time_delta=0 if label == "evaluator" else 5)


def main(argv):
    config = a57.load_config(CONFIG.value)
    builder = a57.ExperimentBuilder(a57.Builder(config))  # Or a subclass of your own.
    experiment = experiments.ExperimentConfig(
        builder=builder,
        network_factory=builder.make_networks,
        environment_factory=lambda seed: a57.make_environment("bsuite:catch/0", config, seed),
        max_num_actor_steps=STEPS.value,
        seed=0,
        logger_factory=make_logger,
        checkpointing=experiments.CheckpointingConfig(directory="runs/acme_experiment"),
    )
    if ACTORS.value:
        program = experiments.make_distributed_experiment(experiment, ACTORS.value)
        lp.launch(program, lp.LaunchType.LOCAL_MULTI_PROCESSING, terminal="current_terminal")
    else:
        experiments.run_experiment(experiment, eval_every=2000, num_eval_episodes=50)


if __name__ == "__main__":
    app.run(main)
