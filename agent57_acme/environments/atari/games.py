"""ALE's games, and the scores on 57 of them in Badia et al. 2020 (arXiv 2003.13350)."""

import csv
import functools
import re
from importlib import resources
from typing import NamedTuple

from ale_py import roms

from agent57_acme.config.schema import EnvConfig

_TWO_PLAYER_GAMES = {"combat", "joust", "maze_craze", "warlords"}  # ALE cannot play them alone.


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


@functools.cache
def all_games() -> tuple[str, ...]:
    return tuple(game for game in roms.get_all_rom_ids() if game not in _TWO_PLAYER_GAMES)


def is_atari(name: str) -> bool:
    """Takes an environment's canonical name, as a run's settings hold it."""
    return name in all_games()


def find_game(name: str) -> str | None:
    """Returns the ROM name for spellings such as `MsPacman`, `ms_pacman` and `ALE/MsPacman-v5`."""
    letters = _letters(name)
    return next((game for game in all_games() if game.replace("_", "") == letters), None)


def needs_two_players(name: str) -> bool:
    return _letters(name) in map(_letters, _TWO_PLAYER_GAMES)


def ram_game(name: str) -> str | None:
    """Returns the game of a spelling that asks for RAM, such as `Pong-ramNoFrameskip-v4`."""
    without_ram, count = re.subn(r"[-_ ]ram(?=$|-v|noframeskip|deterministic)", "", name.lower())
    return find_game(without_ram) if count else None


def is_variation(config: EnvConfig) -> bool:
    return config.mode >= 0 or config.difficulty >= 0


def has_human_score(config: EnvConfig) -> bool:
    """The published scores are for each game's default mode and difficulty."""
    return config.name in published_scores() and not is_variation(config)


def human_normalised(game: str, score: float) -> float:
    """Returns 0 for the random score and 1 for the human one."""
    scores = published_scores()[game]
    return (score - scores.random) / (scores.human - scores.random)


def _letters(name: str) -> str:
    return re.sub(r"^ale/|(noframeskip|deterministic)?-v\d$|[^a-z0-9]", "", name.lower())
