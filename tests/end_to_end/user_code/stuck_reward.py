"""An intrinsic reward whose tenth loss never returns."""

import itertools
import time

import jax

import agent57_acme as a57


class StuckReward(a57.IntrinsicReward):
    def __init__(self, spec, config):
        self._calls = itertools.count()

    def loss(self, params, statistics, transitions):
        jax.debug.callback(lambda: time.sleep(3600 * (next(self._calls) == 10)))
        return super().loss(params, statistics, transitions)
