"""The policy of a batch of environments."""

from collections.abc import Callable

import dm_env
import jax
import numpy as np

from agent57_acme.agent.behaviour import Behaviour
from agent57_acme.agent.inference import Inference
from agent57_acme.agent.recorder import Recorder
from agent57_acme.agent.reports import Episode, NodeReport
from agent57_acme.agent.rows import INPUTS, Inputs, RowLayout
from agent57_acme.algorithm.agent_networks import Networks, Weights
from agent57_acme.algorithm.not_finite import check_acting
from agent57_acme.environments.steps import Step, columns
from agent57_acme.replay.protocols import BlockWriter
from agent57_acme.system.stopwatch import Stopwatch

WeightSource = Callable[[], Weights]  # Returns the same object for as long as none is newer.
InfoSource = Callable[[int], dict[str, float]]
_FIRST, _MID, _LAST = map(int, dm_env.StepType)
_ACTION = Step._fields.index("action")


class Actor:
    """Chooses actions for B environments and, given a writer, records their steps.

    `observe` starts the computation and `actions` waits for it, so that a caller can do other
    work in between. An actor that `trains` refreshes its weights by itself. `actor_statistics`
    are the intrinsic reward's running numbers, as an earlier actor reported them.
    """

    def __init__(
        self,
        networks: Networks,
        environments: int,
        weight_source: WeightSource,
        behaviour: Behaviour,
        rng: np.random.Generator,
        *,
        trains: bool = False,
        writer: BlockWriter | None = None,
        actor_statistics: dict[str, float] | None = None,
    ) -> None:
        self.networks, self.trains, self.stopwatch = networks, trains, Stopwatch()
        self._weight_source, self.behaviour, self._rng = weight_source, behaviour, rng
        self._recorder = None if writer is None else Recorder(networks, writer)
        self._inference = Inference(
            networks, environments, writer is not None, actor_statistics or {}
        )
        self._fetched: Weights | None = None  # As the source gave them, to tell when they change.
        self._renewed_for: Weights | None = None  # Those that last embedded the episodic memory.
        self._input_rows = np.zeros((environments, INPUTS.width), np.float32)
        self._inputs: Inputs = INPUTS.split(self._input_rows)
        self._step = columns(self._inputs.packed_step)
        self._returns, self._lengths = np.zeros(environments), [0] * environments
        # The part of each return that the bandit has credited to earlier arms of the episode.
        self._credited = np.zeros(environments)
        self._calls = self._reported_calls = self._env_steps = 0
        self._episodes: list[Episode] = []
        self._row_sums: np.ndarray | float = 0.0  # Since the last report.

    def refresh_weights(self) -> None:
        fetched = self._weight_source()
        if fetched is not self._fetched:
            self._fetched, self.weights = fetched, jax.device_put(fetched)
        self.stopwatch.lap("weights")

    def observe(self, timestep: dm_env.TimeStep, info: InfoSource = lambda index: {}) -> None:
        """Takes the next step [B] of every environment, last steps included."""
        self._keep_up_with_weights()
        if self._recorder and self._recorder.is_full:
            block = self._inference.take_block()
            self._recorder.write(block.observation, block.core_state, self._inference.layout)
            self.stopwatch.lap("replay")
        self._track_episodes(timestep, info)
        self._inputs.uniform[:] = self._rng.random(len(self._lengths))
        self._inference.start(self.weights, timestep.observation, self._input_rows.copy())
        self._calls += 1
        self.stopwatch.lap("inference")

    def actions(self) -> np.ndarray:  # [B]
        """Returns the actions for the step just observed. Call it once after each `observe`."""
        self._rows = self._inference.finish()
        if self.networks.has_plug_in:
            q = self._inference.layout.split(self._rows).estimates.q
            check_acting(self.networks, self.weights, self.latest_step().intrinsic_reward, q)
        if self._recorder:
            self._recorder.add(self._rows)
        self._row_sums = self._row_sums + self._rows
        self._step.previous_action[:] = self._rows[:, _ACTION]  # A row begins with its step.
        self.stopwatch.lap("inference")
        return self._step.previous_action.astype(np.int32)

    def latest_step(self) -> Step:
        """Returns the step [B] that `actions` last completed, with its intrinsic reward."""
        return columns(self._rows)

    def latest_values(self) -> np.ndarray:  # [B, A]
        """Returns h(Q_e) + β h(Q_i) at that step, for the arms played; -inf if illegal."""
        return self._inference.layout.split(self._rows).estimates.mixed.copy()

    def latest_outputs(self) -> tuple[np.ndarray, RowLayout]:  # [B, width]
        """Returns all that was computed for that step, as a `Recorder` takes it."""
        return self._rows, self._inference.layout

    def core_state(self) -> np.ndarray:  # [B, ...]
        """Returns a copy of the recurrent state with which the next step begins."""
        return self._inference.core_state()

    def replace_actions(self, actions: np.ndarray) -> None:
        """Tells the network that the environments took `actions` [B], and not the chosen ones."""
        self._step.previous_action[:] = actions

    def take_episodes(self) -> list[Episode]:
        """Returns the episodes that have ended since the last call."""
        episodes, self._episodes = self._episodes, []
        return episodes

    def take_report(self) -> NodeReport:
        report = NodeReport(
            "actor",
            env_steps=self._env_steps,
            episodes=self.take_episodes(),
            seconds=self.stopwatch.take(),
            actor_statistics=self._inference.actor_statistics(),
        )
        if calls := self._calls - self._reported_calls:
            sums = self._inference.layout.split(self._row_sums).metrics
            report.metrics = {name: float(total.mean()) / calls for name, total in sums.items()}
        self._reported_calls, self._env_steps, self._row_sums = self._calls, 0, 0.0
        return report

    def _keep_up_with_weights(self) -> None:
        config, training = self.networks.config, self.trains
        if self._fetched is None or (training and self._calls % config.actor.weight_period == 0):
            self.refresh_weights()
        may_renew = not training or self._calls % config.intrinsic.renewal_period == 0
        if may_renew and self._renewed_for is not self._fetched:
            self._inference.renew(self.weights)
            self._renewed_for = self._fetched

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
                step.arm[index], self._inputs.epsilon[index] = self.behaviour.begin_episode(index)
                self._credited[index] = self._returns[index]

    def episode_so_far(self, environment: int) -> Episode:
        arm, length = int(self._step.arm[environment]), self._lengths[environment]
        return Episode(environment, arm, float(self._returns[environment]), length)
