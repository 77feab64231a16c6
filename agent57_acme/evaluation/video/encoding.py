"""Encodes frames into a file as they come, so that a long episode takes no more memory."""

import contextlib
import os
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from PIL import Image

from agent57_acme.errors import InputError, RunFailure

AddFrame = Callable[[Image.Image], None]


class _Encoding(NamedTuple):
    codec: str
    pixels: str
    options: dict[str, str]


_H264 = _Encoding("libx264", "yuv420p", {"preset": "veryfast", "crf": "20"})
_VP9 = _Encoding("libvpx-vp9", "yuv420p", {"deadline": "realtime", "crf": "24", "b": "0"})
_ENCODINGS = {".mp4": _H264, ".mkv": _H264, ".webm": _VP9, ".gif": _Encoding("gif", "pal8", {})}


def check_video_path(path: Path) -> None:
    """Raises unless a video can be written to `path`, which it leaves as it is."""
    if path.suffix.lower() not in _ENCODINGS:
        raise InputError(f"--video takes a name that ends in {', '.join(_ENCODINGS)}: not {path}.")
    existed = os.path.lexists(path)
    try:
        path.open("ab").close()
    except OSError as error:
        raise InputError(f"Cannot write the video {path}: {error.strerror}.") from error
    if not existed:
        path.unlink()


@contextlib.contextmanager
def open_video(path: Path, frames_per_second: float) -> Iterator[AddFrame]:
    """Yields a function that adds a frame. The first frame sets the video's size."""
    encoding = _ENCODINGS[path.suffix.lower()]
    rate = Fraction(frames_per_second).limit_denominator(1000)
    try:
        with av.open(str(path.absolute()), "w") as container:  # Else `a:b.mp4` would be a URL.
            stream: Any = container.add_stream(encoding.codec, rate, encoding.options)
            stream.pix_fmt = encoding.pixels

            def add_frame(image: Image.Image) -> None:
                if not stream.codec_context.is_open:
                    stream.width, stream.height = image.size
                container.mux(stream.encode(_to_frame(image, encoding.pixels)))

            yield add_frame
            container.mux(stream.encode())
    except av.FFmpegError as error:
        raise RunFailure(f"Cannot write the video {path}: {error.strerror}.") from error


def _to_frame(image: Image.Image, pixels: str) -> av.VideoFrame:
    if pixels != "pal8":
        return av.VideoFrame.from_image(image)
    # FFmpeg keeps one colour for transparency.
    indexed = image.quantize(255, Image.Quantize.FASTOCTREE)
    colours = np.reshape(indexed.getpalette() or [], (-1, 3))
    palette = np.zeros((256, 4), np.uint8)  # Alpha, then red, green and blue.
    palette[: len(colours), 0], palette[: len(colours), 1:] = 255, colours
    planes: Any = np.asarray(indexed), palette
    return av.VideoFrame.from_ndarray(planes, "pal8")
