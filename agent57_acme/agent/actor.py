"""The policy of a batch of environments."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import dm_env
import jax
import jax.numpy as jnp
import numpy as np

from agent57_acme.agent.behaviour import Behaviour
from agent57_acme.agent.protocols import BlockWriter, Episode, Report
from agent57_acme.agent.recorder import Recorder
from agent57_acme.agent.stopwatch import Stopwatch
from agent57_acme.algorithm.acting import ActingState, act, initial_acting_state
from agent57_acme.algorithm.networks import Networks, Weights
from agent57_acme.algorithm.steps import STEP_WIDTH, Step, Tree, columns, pack, unpack

WeightSource = Callable[[], Weights]  # Returns the same object for as long as none is newer.
InfoSource = Callable[[int], dict[str, float]]
_FIRST, _MID, _LAST = map(int, dm_env.StepType)
_ACTION = Step._fields.index("action")
_EPSILON, _UNIFORM = STEP_WIDTH, STEP_WIDTH + 1  # Columns of the inputs, after the packed step.


class Actor:
    """Chooses actions for B environments and, given a writer, records their steps.

    `observe` starts the computation and `actions` waits for it, so that a caller can do other
    work in between. An actor with a writer refreshes its weights by itself.
    """

    def __init__(
        self,
        networks: Networks,
        environments: int,
        weight_source: WeightSource,
        behaviour: Behaviour,
        rng: np.random.Generator,
        writer: BlockWriter | None = None,
        carried: dict[str, float] | None = None,
    ) -> None:
        self.networks, self.stopwatch = networks, Stopwatch()
        self._weight_source, self.behaviour, self._rng = weight_source, behaviour, rng
        self._recorder = None if writer is None else Recorder(networks, environments, writer)
        self._state = initial_acting_state(networks, environments, carried or {})
        self._fetched: Weights | None = None
        self._inputs = np.zeros((environments, _UNIFORM + 1), np.float32)
        self._step = columns(self._inputs)
        self._returns, self._lengths = np.zeros(environments), [0] * environments
        self._credited = np.zeros(environments)  # The part of each return paid to earlier arms.
        self._calls = self._reported_calls = self._env_steps = 0
        self._episodes: list[Episode] = []
        self._on_accelerator = jax.default_backend() != "cpu"
        self._metric_names: tuple[str, ...] = ()
        self._metric_sums: np.ndarray | float = 0.0

    @property
    def records(self) -> bool:
        return self._recorder is not None

    def refresh_weights(self) -> None:
        fetched = self._weight_source()
        if fetched is not self._fetched:
            self._fetched, self.weights = fetched, jax.device_put(fetched)
        self.stopwatch.lap("weights")

    def observe(self, timestep: dm_env.TimeStep, info: InfoSource = lambda index: {}) -> None:
        """Takes the next step [B] of every environment, last steps included."""
        due = self._calls % self.networks.config.actor.weight_period == 0
        if self._fetched is None or (due and self._recorder):
            self.refresh_weights()
        if self._recorder:
            self._recorder.add_observation(timestep.observation, self._state.core)
            self.stopwatch.lap("replay")
        self._track_episodes(timestep, info)
        self._inputs[:, _UNIFORM] = self._rng.random(len(self._lengths))
        self._state, self._outputs = _act_packed(
            self.networks, self.weights, self._state, timestep.observation, self._inputs.copy()
        )
        if self._on_accelerator:
            self._outputs.rows.copy_to_host_async()
        self._calls += 1
        self.stopwatch.lap("inference")

    def actions(self) -> np.ndarray:  # [B]
        """Returns the actions for the step just observed. Call it once after each `observe`."""
        self._rows = np.asarray(self._outputs.rows)
        if self._recorder:
            self._recorder.set_outcome(self._rows)
        self._metric_names = tuple(self._outputs.metric_names)
        self._metric_sums = self._metric_sums + self._rows[:, -len(self._metric_names) :]
        self._step.previous_action[:] = self._rows[:, _ACTION]
        self.stopwatch.lap("inference")
        return self._step.previous_action.astype(np.int32)

    def latest_step(self) -> Step:
        """Returns the step [B] that `actions` last completed, with its intrinsic reward."""
        return columns(self._rows)

    def replace_actions(self, actions: np.ndarray) -> None:
        """Records that the environments took `actions` [B] and not the chosen ones.

        Their probability is unknown; 1 keeps Retrace's trace at or below its true value.
        """
        rows = self._rows.copy()
        step = columns(rows)
        step.behaviour_prob[step.action != actions] = 1
        step.action[:] = self._step.previous_action[:] = actions
        if self._recorder:
            self._recorder.set_outcome(rows)

    def take_episodes(self) -> list[Episode]:
        """Returns the episodes that have ended since the last call."""
        episodes, self._episodes = self._episodes, []
        return episodes

    def take_report(self) -> Report:
        report = Report(
            "actor",
            env_steps=self._env_steps,
            episodes=self.take_episodes(),
            seconds=self.stopwatch.take(),
            carried=self.networks.intrinsic.carry(self._state.intrinsic),
        )
        if calls := self._calls - self._reported_calls:
            means = np.mean(self._metric_sums, axis=0) / calls
            report.metrics = dict(zip(self._metric_names, means.tolist(), strict=True))
        self._reported_calls, self._env_steps, self._metric_sums = self._calls, 0, 0.0
        return report

    def _track_episodes(self, timestep: dm_env.TimeStep, info: InfoSource) -> None:
        """Fills in the step, and chooses an arm at each first step and each `arm_period`."""
        step, period = self._step, self.networks.config.actor.arm_period
        step.first.fill(0)
        step.last.fill(0)
        step.discount[:], step.extrinsic_reward[:] = timestep.discount, timestep.reward
        self._returns += timestep.reward
        self._env_steps += len(self._lengths)
        for index, kind in enumerate(timestep.step_type.tolist()):
            self._lengths[index] += 1
            if kind == _MID and self._lengths[index] % period:
                continue
            step.first[index], step.last[index] = kind == _FIRST, kind == _LAST
            if kind == _FIRST:
                step.previous_action[index], step.extrinsic_reward[index] = -1, 0
                self._returns[index] = self._lengths[index] = 0
                self._env_steps -= 1
            else:
                earned = float(self._returns[index] - self._credited[index])
                self.behaviour.end_episode(self.episode_so_far(index)._replace(total_reward=earned))
            if kind == _LAST:
                self._episodes.append(self.episode_so_far(index)._replace(info=info(index)))
            else:
                step.arm[index], epsilon = self.behaviour.begin_episode(index)
                self._inputs[index, _EPSILON] = epsilon
                self._credited[index] = self._returns[index]

    def episode_so_far(self, environment: int) -> Episode:
        arm, length = int(self._step.arm[environment]), self._lengths[environment]
        return Episode(environment, arm, float(self._returns[environment]), length)


class _Outputs(NamedTuple):
    rows: jax.Array  # [B, ...]: the packed step, its `Estimates`, then metrics.
    metric_names: dict[str, None]  # Keys pass through `jit` for free, in sorted order.


@functools.partial(jax.jit, static_argnums=0, donate_argnums=2)
def _act_packed(
    networks: Networks, weights: Weights, state: ActingState, observation: Tree, inputs: jax.Array
) -> tuple[ActingState, _Outputs]:
    """`act` with one small array in and one out, since each transfer costs more than its bytes."""
    step = unpack(inputs[:, :STEP_WIDTH])
    epsilon, uniform = inputs[:, _EPSILON], inputs[:, _UNIFORM]
    state, step, estimates, metrics = act(
        networks, weights, state, observation, step, epsilon, uniform
    )
    names = sorted(metrics)
    parts = [pack(step), *estimates, *(metrics[name] for name in names)]
    rows = jnp.concatenate([part.reshape(len(inputs), -1) for part in parts], axis=1)
    return state, _Outputs(rows, dict.fromkeys(names))
