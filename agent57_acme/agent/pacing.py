"""The replay ratio, where one thread takes turns at acting and learning."""

from agent57_acme.config import Config


class Pacer:
    """Spreads updates evenly over steps, although sequences enter replay a block at a time."""

    def __init__(self, config: Config) -> None:
        replay = config.replay
        sequences_per_step = replay.samples_per_insert / replay.block_length
        self._updates_per_step = sequences_per_step / config.learner.batch_size
        self._owed = 1.0  # The first update comes as soon as replay is ready.

    def updates_due(self, steps: int) -> int:
        """Returns the updates that `steps` more steps pay for. Call it once replay is ready."""
        due, self._owed = divmod(self._owed + steps * self._updates_per_step, 1)
        return int(due)
