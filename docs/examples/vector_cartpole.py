"""A Gymnasium vector environment: --env vector_cartpole:make --set env.options.mode=SameStep"""

import gymnasium


def make(seed, mode="NextStep"):
    options = {"autoreset_mode": mode}
    return gymnasium.make_vec("CartPole-v1", 4, vectorization_mode="sync", vector_kwargs=options)
