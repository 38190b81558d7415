"""Recordings of depth frames."""

from pathlib import Path

from edgel.atomic import PathLike

RECORDING_SUFFIXES = (".bag", ".db3", ".mcap", ".mkv")


def is_recording(path: PathLike) -> bool:
    """Whether the name is that of a recording, or of the folder of a ROS 2 bag."""
    return Path(path).suffix.lower() in RECORDING_SUFFIXES


def read_recording(*args):
    raise NotImplementedError
