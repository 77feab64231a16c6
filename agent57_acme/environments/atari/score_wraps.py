"""Atari score counters that roll over.

ALE's reward is the change in the digits that it reads from RAM, so a counter that rolls over gives
the true reward minus its modulus. The moduli follow from ALE's `src/ale/games/supported/*.cpp`.
"""

import numpy as np

_SIX_DIGITS = """
    alien amidar assault asterix bank_heist battle_zone beam_rider berzerk chopper_command defender
    demon_attack frostbite gopher gravitar hero jamesbond kangaroo krull kung_fu_master
    montezuma_revenge ms_pacman name_this_game phoenix pitfall private_eye qbert riverraid
    road_runner seaquest star_gunner time_pilot up_n_down venture video_pinball yars_revenge zaxxon
"""

# ALE itself mends Asteroids and Space Invaders, and gives 0 in Centipede and Crazy Climber. In the
# other games that are absent, the score is bounded by the rules or is no decimal counter.
SCORE_MODULUS = dict.fromkeys(_SIX_DIGITS.split(), 1_000_000) | {
    "tutankham": 10_000,
    "wizard_of_wor": 200_000,  # The game rolls over after 199,900, short of what ALE could read.
    "solaris": 10_000_000,
    "atlantis": 100_000_000,
}


def unwrap(reward: np.ndarray, modulus: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the true rewards, and where the counter wrapped.

    A wrap is a fall of at least nine tenths of the counter's range. No penalty comes near that.
    """
    wrapped = reward + modulus <= modulus // 10
    return np.where(wrapped, reward + modulus, reward), wrapped
