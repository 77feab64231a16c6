"""Runs the builder under Acme's layouts, and notes in files what their parts were given."""

import json
import os
import sys
from pathlib import Path

import acme
import launchpad as lp
from absl import app
from acme.jax.layouts.local_layout import LocalLayout
from acme.utils import loggers

import agent57_acme as a57


class Client:
    """Notes when a priority that the learner sent can be read back from the table."""

    def __init__(self, client, folder):
        self._client, self._proof, self._sent = client, folder / "priority_updated", {}
        self.server_info = client.server_info

    def mutate_priorities(self, table, updates):
        self._client.mutate_priorities(table, updates)
        self._sent |= updates
        limits = self._client.server_info()[table].rate_limiter_info
        with self._proof.with_name("limiter.jsonl").open("a") as file:
            counts = limits.insert_stats.completed, limits.sample_stats.completed
            print(json.dumps(counts), file=file)
        if not self._proof.exists():
            for sample in self._client.sample(table, 4, emit_timesteps=False):
                if self._sent.get(sample.info.key) == sample.info.priority:
                    self._proof.touch()


class Builder(a57.Agent57Builder):
    folder = Path.cwd()

    def make_learner(self, random_key, networks, dataset, replay_client, counter):
        client = Client(replay_client, self.folder)
        return super().make_learner(random_key, networks, dataset, client, counter)

    def make_actor(self, random_key, policy_network, adder=None, variable_source=None):
        actor = super().make_actor(random_key, policy_network, adder, variable_source)
        behaviour, path = actor.batched.behaviour, self.folder / f"actor-{os.getpid()}.jsonl"
        begin = behaviour.begin_episode

        def noting(environment):
            arm, epsilon = begin(environment)
            with path.open("a") as file:
                print(json.dumps([arm, epsilon, behaviour.bandits[0].episodes]), file=file)
            return arm, epsilon

        if adder:
            behaviour.begin_episode = noting
        return actor


def main(argv):
    config = a57.load_config("debug")
    if argv[1] == "distributed":
        from distributed_layout import make_layout

        layout = make_layout(config, 10**9, Builder(config), prefetch_size=2)
        lp.launch(layout.build(), lp.LaunchType.LOCAL_MULTI_PROCESSING, terminal="current_terminal")
        return
    environment = a57.make_environment("bsuite:catch/0")
    spec = acme.make_environment_spec(environment)
    networks = a57.make_networks(spec, config)
    sizes = {"min_replay_size": 0, "samples_per_insert": 1, "batch_size": 4, "prefetch_size": 2}
    agent = LocalLayout(0, spec, Builder(config), networks, networks, None, **sizes)
    acme.EnvironmentLoop(environment, agent, logger=loggers.NoOpLogger()).run(num_steps=400)
    sys.stdout.flush()


if __name__ == "__main__":
    app.run(main)
