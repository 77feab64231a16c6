"""The learner node, which also saves the run: its own state first, and then replay."""

import time

import reverb

from agent57_acme.errors import RunFailure
from agent57_acme.replay.reverb_files import write_reverb_replay
from agent57_acme.replay.reverb_table import is_starved
from agent57_acme.system.threads import BackgroundThread
from agent57_acme.training.launchpad.heartbeat import beat
from agent57_acme.training.launchpad.job import Job
from agent57_acme.training.launchpad.link import POLL_SECONDS, NodeLink, Phase
from agent57_acme.training.launchpad.weights import WeightPublisher
from agent57_acme.training.schedule import Schedule

_FINAL_COUNTS_SECONDS = 5.0


class LearnerNode:
    def __init__(self, job: Job, client: reverb.Client) -> None:
        plan, config = job.plan, job.plan.config
        device, cpu_devices = ("gpu", 1) if plan.learner_on_gpu else ("cpu", config.learner.devices)
        builder, networks = job.start_node(device, job.learner_threads, cpu_devices)
        self._client, self._config = client, config
        self._checkpoints = job.directory.checkpoints
        self._saved_replay = job.directory.saved_replay(config)
        self._replay_saver = BackgroundThread("save_replay", lambda: None)  # A save that has ended.
        saved = self._checkpoints.load_learner(networks)
        batches = builder.make_dataset_iterator(client)
        self._learner = builder.start_learner(networks, batches, saved, client)
        self._publisher = WeightPublisher(client, networks)
        self._publisher.offer(self._learner.weights)
        self._link = NodeLink(client, "learner", follow_bandits=True)
        self._last_fed = time.monotonic()
        BackgroundThread("watch_replay", self._watch_replay)

    def run(self) -> None:
        try:
            self._train()
        except RunFailure:
            raise
        except RuntimeError:  # Reverb is failing, but the weights are sound.
            self._save_checkpoint()
            raise
        report = self._learner.take_report()
        self._link.wait_for(Phase.SAVE, _FINAL_COUNTS_SECONDS)
        self._save_checkpoint()
        # If only the learner was told to stop, a node has failed, and replay may be gone.
        if self._link.run_is_stopping():
            self._wait_for_replay_saver()
            self._start_saving_replay()
            self._wait_for_replay_saver()
        self._link.finish(report)

    def _train(self) -> None:
        schedule = Schedule(self._config.run, self._report, self._save_while_training)
        while not self._link.stopping():
            if self._learner.learn():
                beat()
                self._last_fed = time.monotonic()
                self._publisher.offer(self._learner.weights)
            schedule.run_due()

    def _report(self) -> None:
        self._link.report(self._learner.take_report())
        self._replay_saver.check()

    def _save_while_training(self) -> None:
        self._save_checkpoint()
        self._start_saving_replay()
        self._learner.stopwatch.lap("checkpoint")

    def _watch_replay(self) -> None:
        """Beats while replay has no batch to give, so that waiting is not taken for a stall."""
        while not self._link.stopping():
            idle = time.monotonic() - self._last_fed > POLL_SECONDS
            if idle and is_starved(self._client, self._config.learner.batch_size):
                beat()
            time.sleep(1)

    def _save_checkpoint(self) -> None:
        progress, bandits = self._link.orders.progress, self._link.bandits()
        keep = self._config.run.checkpoints_kept
        self._checkpoints.save(self._learner.save(), progress, bandits, keep)

    def _start_saving_replay(self) -> None:
        """Saves replay in the background, unless an earlier save is still under way."""

        def save() -> None:
            with self._saved_replay.replace() as folder:
                write_reverb_replay(self._client, folder)

        if self._config.run.save_replay and self._replay_saver.join(0):
            self._replay_saver.check()
            self._replay_saver = BackgroundThread("save_replay", save)

    def _wait_for_replay_saver(self) -> None:
        self._replay_saver.join(None)
        self._replay_saver.check()
