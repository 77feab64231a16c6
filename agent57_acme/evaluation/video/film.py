"""Films the episode of a batch's first environment while it is played."""

import collections
import math

from agent57_acme.agent.actor import Actor
from agent57_acme.evaluation.video.cameras import FilmedBatch
from agent57_acme.evaluation.video.encoding import AddFrame
from agent57_acme.evaluation.video.frames import CHART_STEPS, Moment, draw_frame


class Film:
    """One frame for each step. The last stays for a second, so that the score can be read."""

    def __init__(self, environments: FilmedBatch, add_frame: AddFrame) -> None:
        self._environments, self._add_frame = environments, add_frame
        self._intrinsic_rewards: collections.deque[float] = collections.deque(maxlen=CHART_STEPS)
        self._ending = ""

    def shoot(self, actor: Actor) -> None:
        """Adds the step that `actor` has just acted on, unless the episode is already over."""
        if self._ending:
            return
        config, step, episode = actor.networks.config, actor.latest_step(), actor.episode_so_far(0)
        if step.last[0]:
            self._ending = "time limit" if step.discount[0] else "episode over"
        elif episode.length == config.evaluation.max_steps:
            self._ending = "cut short"
        self._intrinsic_rewards.append(float(step.intrinsic_reward[0]))
        moment = Moment(
            episode.length,
            episode.total_reward,
            episode.arm,
            self._environments.info(0),
            self._intrinsic_rewards,
            self._ending,
        )
        frame = draw_frame(self._environments.picture(), moment, config)
        for _ in range(math.ceil(self._environments.steps_per_second) if self._ending else 1):
            self._add_frame(frame)
