"""Text as an array of categories, with no vocabulary to learn, save or share between processes."""

import functools
import re
import warnings
import zlib

import numpy as np

from agent57_acme.environments.spec import Text

# A token's id is a hash, written as three hexadecimal digits. One-hot encoded, these take 48
# inputs where the id itself would take 4,096. The id 0 pads a short text.
_DIGITS, _BASE = 3, 16


def text_spec(length: int) -> Text:
    return Text((length, _DIGITS), np.uint8, 0, _BASE - 1)


@functools.lru_cache(maxsize=4096)  # A mission is repeated on every step of its episode.
def encode_text(text: str, length: int) -> np.ndarray:  # [length, digits]
    """A token is a word, a number or any other sign but a space."""
    tokens = re.findall(r"\w+|\S", text)
    if len(tokens) > length:
        warnings.warn(f"Text is cut after {length} tokens. Raise env.text_tokens.", stacklevel=1)
    ids = np.zeros((length, 1), int)
    for position, token in enumerate(tokens[:length]):
        ids[position] = 1 + zlib.crc32(token.encode(errors="replace")) % (_BASE**_DIGITS - 1)
    return (ids // _BASE ** np.arange(_DIGITS) % _BASE).astype(np.uint8)
