"""Wilson's run-length and variable-length code for depth, as compressedDepth messages use it."""

import struct

import numpy as np
from numpy.typing import NDArray

from edgel.errors import EdgelError
from edgel.limits import check_pixels

_SIZE = struct.Struct("<II")
# Enough groups of three bits for any 32-bit number.
_LONGEST_NUMBER = 11


def decode(data: bytes) -> NDArray[np.uint16]:
    """The (H, W) image. A run is a count of zeros, a count of readings, and the readings' differences."""
    width, height = _SIZE.unpack_from(data)
    check_pixels(width, height)
    numbers = _numbers(data[_SIZE.size :])
    is_reading = np.zeros(len(numbers), bool)
    runs: list[int] = []
    at = done = 0
    while done < width * height and at + 2 <= len(numbers):
        zeros, readings = numbers[at : at + 2].tolist()
        is_reading[at + 2 : at + 2 + readings] = True
        runs += zeros, readings
        at += 2 + readings
        done += zeros + readings
    if done != width * height or at > len(numbers):
        raise EdgelError(f"truncated or damaged: the RVL data does not fill {width}x{height}")
    zigzag = numbers[is_reading]
    image = np.zeros(width * height, np.uint16)
    image[np.repeat(np.arange(len(runs)) % 2 == 1, runs)] = np.cumsum(zigzag >> 1 ^ -(zigzag & 1))
    return image.reshape(height, width)


def _numbers(data: bytes) -> NDArray[np.int64]:
    """Words hold nibbles from the top down. A nibble has three bits of a number, and a flag for "more"."""
    octets = np.frombuffer(data, "<u4", len(data) // 4).astype(">u4").view(np.uint8)
    nibbles = np.stack([octets >> 4, octets & 15], axis=1).ravel()
    lengths = np.diff(np.flatnonzero(nibbles < 8), prepend=-1)
    if not 0 < lengths.max(initial=0) <= _LONGEST_NUMBER:
        raise EdgelError("damaged: this is not RVL data")
    starts = np.cumsum(lengths) - lengths
    place = np.arange(lengths.sum()) - np.repeat(starts, lengths)
    return np.add.reduceat((nibbles[: len(place)] & 7).astype(np.int64) << 3 * place, starts)
