"""The builder under Acme's `LocalLayout`: python local_layout.py [PRESETS [STEPS]]"""

import sys

import acme
from acme.jax.layouts.local_layout import LocalLayout
from acme.utils import counting, loggers

import agent57_acme as a57

presets = sys.argv[1] if len(sys.argv) > 1 else "small"
steps = int(sys.argv[2]) if len(sys.argv) > 2 else 30_000

config, counter = a57.load_config(presets), counting.Counter()
environment = a57.make_environment("bsuite:catch/0", config)
spec = acme.make_environment_spec(environment)
networks = a57.make_networks(spec, config)
agent = LocalLayout(
    seed=0,
    environment_spec=spec,
    builder=a57.Agent57Builder(config),
    networks=networks,
    policy_network=networks,
    batch_size=config.learner.batch_size,
    # The layout counts steps where the settings count sequences.
    min_replay_size=config.replay.min_sequences * config.replay.block_length,
    samples_per_insert=config.replay.samples_per_insert / config.replay.block_length,
    counter=counter,
    workdir="runs/local_layout",  # Acme's checkpointer saves here, and restores from here.
)
logger = loggers.TerminalLogger("train", print, time_delta=5)
acme.EnvironmentLoop(environment, agent, logger=logger).run(num_steps=steps)
agent.save()
print(f"Made {counter.get_counts()['steps']} updates")
