"""Recordings of depth: ROS 1 bags, ROS 2 bags, MCAP, and the Azure Kinect's Matroska files."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Self

from edgel.atomic import PathLike
from edgel.depth.image import DepthImage, parse_unit
from edgel.errors import EdgelError
from edgel.io.cameras import CameraLike, read_calibration
from edgel.io.formats import bags, matroska
from edgel.io.formats.intrinsics import Calibration
from edgel.io.formats.stored import Decoder
from edgel.io.frames import depth_image
from edgel.io.guard import naming, reading

RECORDING_SUFFIXES = (".bag", ".db3", ".mcap", ".mkv")


def is_recording(path: PathLike) -> bool:
    """Whether this is a ROS 2 bag's folder, or is named as a recording. A .mkv may also be a plain video."""
    if os.path.isdir(path):  # noqa: PTH112 (Path's raises on a name that is too long)
        return os.path.isfile(Path(path, "metadata.yaml")) and any(  # noqa: PTH113
            set(map(str.lower, file.suffixes)) & {".db3", ".mcap"} for file in Path(path).iterdir()
        )
    return Path(path).suffix.lower() in RECORDING_SUFFIXES


class Recording:
    """An iterator of one topic's frames, which holds one frame at a time.

    A frame that cannot be decoded raises an error, after which iteration may go on.

    Attributes:
        topic: The topic, or the Matroska track, that is read.
        count: The number of frames, from a bag's index or a Matroska file's duration.
    """

    def __init__(
        self,
        path: PathLike,
        topic: str | None = None,
        unit: float | str | None = None,
        camera: CameraLike | None = None,
        kind: str | None = None,
    ) -> None:
        self._path, self._done = path, 0
        source = matroska if Path(path).suffix.lower() == ".mkv" else bags
        with self._reading():
            if not is_recording(path):
                raise EdgelError(f"not a recording: expected {', '.join(RECORDING_SUFFIXES)} or a ROS 2 bag")
            self.topic, self.count = source.survey(Path(path), topic)
        calibration = None if camera is None else read_calibration(camera, self.topic)
        self._settings = parse_unit(unit), calibration, kind
        self._decoders = source.decoders(Path(path), self.topic, wants_camera=camera is None)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> DepthImage:
        return next(self.deferred())()

    def deferred(self) -> Iterator[Callable[[], DepthImage]]:
        """The frames that are left, undecoded: each can be skipped, or called on any thread or machine."""
        while True:
            with self._reading():
                decoder = next(self._decoders, None)
            if decoder is None:
                return
            self._done += 1
            yield partial(_frame, f"{self._path}: frame {self._done - 1}", decoder, *self._settings)

    def close(self) -> None:
        """Close the file before the last frame."""
        self._decoders.close()

    def _reading(self) -> AbstractContextManager[object]:
        if is_recording(self._path) and Path(self._path).is_dir():
            return naming(self._path, "truncated or damaged")
        return reading(self._path, "a recording")


def read_recording(
    path: PathLike,
    topic: str | None = None,
    unit: float | str | None = None,
    camera: CameraLike | None = None,
    kind: str | None = None,
) -> Recording:
    """The depth frames of a recording, in order and in constant memory.

    ``topic`` is needed only if there are several depth topics. The rest is as for :func:`read_depth`.
    """
    return Recording(path, topic, unit, camera, kind)


def _frame(
    name: str, decoder: Decoder, unit: float | None, calibration: Calibration | None, kind: str | None
) -> DepthImage:
    with naming(name):
        return depth_image(decoder(), unit, calibration, kind)
