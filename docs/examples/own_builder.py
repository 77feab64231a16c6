"""A builder that changes the loss: python own_builder.py train|launchpad|acme [PRESETS [STEPS]]

On the command line it is: agent57 train --env ENV --set builder.name=own_builder:SmallValues
"""

import sys

import jax.numpy as jnp

import agent57_acme as a57


class SmallValues(a57.Builder):
    """Adds a penalty on large Q values to the loss, and logs it."""

    def loss(self, online, target, steps, probability, legal):
        loss, output = super().loss(online, target, steps, probability, legal)
        penalty = jnp.mean(online**2)
        metrics = {**output.metrics, "value_penalty": penalty}
        return loss + 0.1 * penalty, output._replace(metrics=metrics)


def main(driver="train", presets="fast,small", steps=30_000):
    config = a57.load_config(presets, {"env.name": "random_coin", "run.steps": int(steps)})
    builder = SmallValues(config)
    if driver == "train":
        a57.train(run_dir="runs/own_builder", builder=builder)
    elif driver == "launchpad":
        program = a57.make_program(None, config, "runs/own_builder", builder=builder)

        import launchpad as lp

        lp.launch(program, lp.LaunchType.LOCAL_MULTI_PROCESSING, terminal="current_terminal")
    else:
        import acme
        from acme.utils import loggers

        environment = a57.make_environment("random_coin", config)
        spec = acme.make_environment_spec(environment)
        logger = loggers.TerminalLogger("learner", print)
        with a57.Agent57(spec, config, logger=logger, builder=builder) as agent:
            loop = acme.EnvironmentLoop(environment, agent, logger=loggers.NoOpLogger())
            loop.run(num_steps=int(steps))


if __name__ == "__main__":
    main(*sys.argv[1:])
