"""An intrinsic reward with a parameter, a statistic, state, an option and metrics."""

import jax.numpy as jnp

import agent57_acme as a57


class StepBonus(a57.IntrinsicReward):
    def __init__(self, spec, config, goal):
        self._goal = goal

    def init(self, key):
        return {"bonus": jnp.zeros(())}, {"updates": jnp.zeros(())}

    def initial_state(self, batch, carried):
        return jnp.zeros(batch)

    def reward(self, params, statistics, state, observation, first):
        state = jnp.where(first, 0, state + 1)
        return params["bonus"] + jnp.zeros_like(state), state, {"episode_step": state}

    def loss(self, params, statistics, transitions):
        gap = self._goal - params["bonus"]
        return gap**2, ({"updates": statistics["updates"] + 1}, {"gap": gap})
