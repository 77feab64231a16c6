"""The 57 Atari games, with the scores in Badia et al. 2020 (arXiv 2003.13350)."""

import csv
import functools
import re
from importlib import resources
from typing import NamedTuple


class Scores(NamedTuple):
    random: float
    human: float
    agent57: float
    r2d2_bandit: float


@functools.cache
def published_scores() -> dict[str, Scores]:
    table = resources.files(__package__).joinpath("atari57_scores.csv").read_text()
    _, *rows = csv.reader(table.splitlines())
    return {game: Scores(*map(float, scores)) for game, *scores in rows}


def has_published_scores(name: str) -> bool:
    return name in published_scores()


def is_atari(name: str) -> bool:
    """Takes an environment's canonical name, as a run's settings hold it."""
    return name in published_scores()


def find_game(name: str) -> str | None:
    """Returns the ROM name for spellings such as `MsPacman`, `ms_pacman` and `ALE/MsPacman-v5`."""
    letters = re.sub(r"^ale/|(noframeskip)?-v\d$|[^a-z0-9]", "", name.lower())
    return next((game for game in published_scores() if game.replace("_", "") == letters), None)


def human_normalised(game: str, score: float) -> float:
    """Returns 0 for the random score and 1 for the human one."""
    scores = published_scores()[game]
    return (score - scores.random) / (scores.human - scores.random)
