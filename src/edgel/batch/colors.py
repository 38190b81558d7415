"""Which picture of a folder was taken with a depth frame."""

import re
from bisect import bisect_left
from collections.abc import Collection
from pathlib import Path

from edgel.errors import EdgelError
from edgel.io.folders import folded, listed
from edgel.io.photos import IMAGE_SUFFIXES

# Words that name the stream and not the frame, as in frame-000012.depth.png and frame-000012.color.png.
_STREAM_WORDS = {"depth", "disparity", "disp", "color", "colour", "rgb", "image", "img", "frame", "aligned"}
# Seconds since 1970 with a fraction, as TUM RGB-D names its files.
_TIME_STAMP = re.compile(r"\d{9,10}\.\d+")
# A little over half the time between frames at 30 Hz, so that a dropped frame is not taken from a neighbour.
_LONGEST_GAP = 0.02


class ColorFolder:
    """Pictures under their frames' names, or their time stamps.

    Args:
        frames: The real paths of the depth frames, which may lie in the same folder.
    """

    def __init__(self, folder: Path, frames: Collection[Path]) -> None:
        self._folder = folder
        found = listed(folder, (*IMAGE_SUFFIXES, ".npy")) if folder.is_dir() else []
        self.files = [file for file in found if file.resolve() not in frames]
        self._named: dict[object, list[Path]] = {}
        for file in self.files:
            for key in (file.stem, _frame_words(file.stem)):
                self._named.setdefault(key, []).append(file)
        stamps = ((_TIME_STAMP.search(file.stem), file) for file in self.files)
        self._timed = sorted((float(stamp[0]), file) for stamp, file in stamps if stamp)

    def of(self, stem: str) -> Path:
        """The picture for the frame of this name."""
        files = self._named.get(stem) or self._named.get(_frame_words(stem), [])
        if not files and (stamp := _TIME_STAMP.search(stem)):
            return self._nearest(float(stamp[0]))
        if len(files) != 1:
            raise EdgelError(f"{self._folder}: expected one picture named {stem}, and found {len(files)}")
        return files[0]

    def _nearest(self, time: float) -> Path:
        after = bisect_left(self._timed, time, key=lambda entry: entry[0])
        gaps = [(abs(stamp - time), file) for stamp, file in self._timed[max(after - 1, 0) : after + 1]]
        if not gaps or min(gaps)[0] > _LONGEST_GAP:
            raise EdgelError(f"{self._folder}: no picture was taken within {1000 * _LONGEST_GAP:g} ms of it")
        return min(gaps)[1]


def _frame_words(stem: str) -> tuple[str, ...]:
    """A name's words and numbers, without leading zeros and the words for a stream."""
    words = re.findall(r"\d{9,10}\.\d+|\d+|[^\W\d_]+", folded(stem))
    return tuple(word.lstrip("0") or "0" for word in words if word not in _STREAM_WORDS)
