"""Films an episode: the game, and beside it what the agent has earned and finds novel."""

import collections
import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from agent57_acme.agent.actor import Actor
from agent57_acme.algorithm import arms
from agent57_acme.config import Config
from agent57_acme.environments.atari.games import is_atari
from agent57_acme.evaluation.text import number
from agent57_acme.evaluation.video.cameras import FilmedBatch
from agent57_acme.evaluation.video.encoding import AddFrame

CHART_STEPS = 150
_HEIGHT, _MAX_GAME_WIDTH, _PANEL_WIDTH, _MARGIN = 420, 640, 272, 16
_CHART_TOP, _CHART_BOTTOM = 268, 350
_BACKGROUND, _CHART, _FAINT, _TEXT, _ACCENT = "#14171c", "#22272f", "#a0a8b4", "#ffffff", "#ffc24b"
_INFO_LABELS = {"rooms": "rooms visited", "score_wraps": "score wraps"}


class Moment(NamedTuple):
    step: int
    score: float
    arm: int
    info: dict[str, float]
    intrinsic_rewards: Sequence[float]  # Of the last `CHART_STEPS` steps at most, newest last.
    ending: str = ""  # How the episode ended, once it has.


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


def draw_frame(picture: np.ndarray, moment: Moment, config: Config) -> Image.Image:
    game = ImageOps.contain(
        Image.fromarray(picture),
        (_MAX_GAME_WIDTH, _HEIGHT),
        Image.Resampling.NEAREST if len(picture) <= _HEIGHT / 1.5 else Image.Resampling.BILINEAR,
    )
    width = game.width + game.width % 2  # Video codecs need even sides.
    frame = Image.new("RGB", (width + _PANEL_WIDTH, _HEIGHT), _BACKGROUND)
    frame.paste(game, (0, (_HEIGHT - game.height) // 2))
    frame.paste(_draw_panel(moment, config), (width, 0))
    return frame


def _draw_panel(moment: Moment, config: Config) -> Image.Image:
    panel = Image.new("RGB", (_PANEL_WIDTH, _HEIGHT), _BACKGROUND)
    beta, gamma = (curve(config.arms)[moment.arm] for curve in (arms.betas, arms.gammas))
    counts = [
        f"{label}: {moment.info[n]:g}" for n, label in _INFO_LABELS.items() if moment.info.get(n)
    ]
    conditions = f"epsilon {config.evaluation.epsilon:g}"
    if is_atari(config.env.name):
        conditions += f", sticky actions {config.env.sticky_actions:g}"
    peak = max(map(abs, moment.intrinsic_rewards))
    for top, size, colour, text in (
        (12, 18, _TEXT, config.env.name),
        (36, 14, _FAINT, f"step {moment.step:,}" + (moment.ending and f", {moment.ending}")),
        (68, 14, _FAINT, "Score"),
        (84, 32, _TEXT, number(moment.score)),
        (122, 14, _TEXT, ", ".join(counts)),
        (148, 14, _FAINT, "Arm"),
        (164, 22, _TEXT, f"{moment.arm}"),
        (190, 14, _FAINT, f"beta {beta:.3g}, gamma {gamma:.4g}"),
        (220, 14, _FAINT, "Intrinsic reward"),
        (236, 22, _ACCENT, f"{moment.intrinsic_rewards[-1]:.3g}"),
        (354, 13, _FAINT, f"last {CHART_STEPS} steps, peak {peak:.3g}"),
        (392, 13, _FAINT, conditions),
    ):
        panel.paste(colour, (_MARGIN, top), _lettering(text, size))
    _draw_chart(ImageDraw.Draw(panel), moment.intrinsic_rewards)
    return panel


def _draw_chart(draw: ImageDraw.ImageDraw, values: Sequence[float]) -> None:
    left, right = _MARGIN, _PANEL_WIDTH - _MARGIN
    draw.rectangle((left, _CHART_TOP, right, _CHART_BOTTOM), _CHART)
    low, high = min(0, *values), max(0, *values)
    heights = (np.array(values) - low) / (high - low or 1)
    xs = np.linspace(left, right, CHART_STEPS)[-len(values) :]
    ys = _CHART_BOTTOM - 2 - heights * (_CHART_BOTTOM - _CHART_TOP - 4)
    draw.line(np.column_stack([xs, ys]).ravel().tolist(), _ACCENT, width=2)


@functools.lru_cache(maxsize=64)  # Most lines are those of the frame before.
def _lettering(text: str, size: int) -> Image.Image:
    mask = Image.new("L", (_PANEL_WIDTH - _MARGIN, 2 * size))
    ImageDraw.Draw(mask).text((0, 0), text, 255, _font(size))
    return mask


_font = functools.cache(ImageFont.load_default)
