"""Divides the step budget among the actors, so that it is met even if some are slow or lost."""

import math

_LEASE_SECONDS = 20.0
_MIN_LEASE_STEPS = 50_000
_LOST_SECONDS = 30.0


class Budget:
    """Each actor steps until it has `taken` what it is `allowed`. Times count from the start."""

    def __init__(self, steps: float, actors: int) -> None:
        self._steps = steps
        self.taken = [0] * actors
        self.allowed: list[float] = [0 if steps < math.inf else steps] * actors
        self._heard = [0.0] * actors

    def record(self, actor: int, steps: int, now: float) -> None:
        self.taken[actor] += steps
        self._heard[actor] = now

    def deal(self, now: float) -> None:
        """Takes back what silent actors have not used, and tops up the others from what is left."""
        if self._steps == math.inf:
            return
        present = [a for a, heard in enumerate(self._heard) if now - heard < _LOST_SECONDS]
        for actor, taken in enumerate(self.taken):
            self.allowed[actor] = max(self.allowed[actor], taken) if actor in present else taken
        left = max(self._steps - sum(self.allowed), 0)
        share = math.ceil(left / max(len(present), 1))
        for actor in present:
            lease = max(_LEASE_SECONDS * self.taken[actor] // max(now, 1), _MIN_LEASE_STEPS)
            grant = max(min(self.taken[actor] + lease - self.allowed[actor], share, left), 0)
            self.allowed[actor] += grant
            left -= grant
