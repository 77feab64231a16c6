"""The builder under Acme's `DistributedLayout`: python distributed_layout.py [--steps N]"""

import launchpad as lp
from absl import app, flags
from acme.jax.layouts import distributed_layout as layouts

import agent57_acme as a57

CONFIG = flags.DEFINE_string("config", "small", "Presets and TOML files.")
STEPS = flags.DEFINE_integer("steps", 30_000, "Environment steps in all.")


def make_layout(config, steps, builder, **options):
    def make_environment(seed):
        return a57.make_environment("bsuite:catch/0", config, seed)

    def make_networks(spec):
        return a57.make_networks(spec, config)

    def make_policy(networks):  # An actor that is given no adder evaluates.
        return networks

    evaluator = layouts.default_evaluator_factory(make_environment, make_networks, make_policy)
    return layouts.DistributedLayout(
        seed=0,
        environment_factory=make_environment,
        network_factory=make_networks,
        builder=builder,
        policy_network=make_policy,
        num_actors=2,
        max_number_of_steps=steps,
        checkpointing_config=layouts.CheckpointingConfig(directory="runs/distributed_layout"),
        **{"evaluator_factories": [evaluator], **options},
    )


def main(argv):
    config = a57.load_config(CONFIG.value)
    program = make_layout(config, STEPS.value, a57.Agent57Builder(config)).build()
    lp.launch(program, lp.LaunchType.LOCAL_MULTI_PROCESSING, terminal="current_terminal")


if __name__ == "__main__":
    app.run(main)
