"""A simulator that allows one instance in a process: --env lone_simulator:make"""

import gymnasium

_running = False


def make(seed):
    global _running
    if _running:
        raise RuntimeError("the simulator is already running in this process")
    _running = True
    return gymnasium.make("CartPole-v1")
