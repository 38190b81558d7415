"""Matches and tracks as COCO results, MOTChallenge CSV and JSON Lines. Boxes are COCO's ``(x, y, w, h)``."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import numpy as np

from edgel.atomic import PathLike, check_writable
from edgel.errors import EdgelError
from edgel.io.guard import writing


def json_line(record: Mapping[str, Any]) -> str:
    """One line of strict JSON. NumPy values become plain ones, and NaN and infinity become null."""
    return json.dumps(_plain(record), allow_nan=False)


def mot_line(
    frame: int, track_id: int, box: Sequence[float], score: float, world: Sequence[float] | None = None
) -> str:
    """One MOTChallenge row. ``frame`` counts from 0 here; the format counts frames and pixels from 1.

    ``world`` starts with x and y on a plane, which go in the last three columns with a z of 0.
    """
    place = "-1,-1,-1" if world is None else f"{world[0]:.3f},{world[1]:.3f},0"
    x, y, width, height = box
    return f"{frame + 1},{track_id},{x + 1:.2f},{y + 1:.2f},{width:.2f},{height:.2f},{score:.4f},{place}"


def write_coco_results(path: PathLike, results: Iterable[Mapping[str, Any]]) -> None:
    """Save records that each have ``image_id``, ``category_id``, ``bbox`` and ``score``."""
    rows = ",\n".join(map(json_line, results))
    with writing(path) as stream:
        stream.write(f"[\n{rows}\n]\n".encode())


class _RowWriter:
    """Writes each frame's rows at once and unbuffered, so that a run that stops keeps whole frames."""

    def __init__(self, path: PathLike) -> None:
        self._path = path
        self._length = 0
        if Path(path).is_file():  # Rows may also go to a pipe.
            check_writable(path)
        try:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            self._stream = Path(path).open("wb", buffering=0)  # noqa: SIM115
        except OSError as error:
            raise EdgelError(f"{path}: cannot write: {error.strerror}") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stream.close()

    def _append(self, lines: Iterable[str]) -> None:
        data = "".join(f"{line}\n" for line in lines).encode()
        written = 0
        try:
            while written < len(data):
                written += self._stream.write(data[written:])
        except OSError as error:
            with suppress(OSError):
                self._stream.truncate(self._length)
            raise EdgelError(f"{self._path}: cannot write: {error.strerror}") from error
        self._length += written


class MotWriter(_RowWriter):
    """A context manager that streams tracks as MOTChallenge CSV."""

    def write(self, frame: int, tracks: Iterable[tuple[Any, ...]]) -> None:
        """Add the ``(track_id, box, score)`` rows of one frame, counted from 0. ``world`` may follow."""
        self._append(mot_line(frame, *track) for track in tracks)


class JsonLinesWriter(_RowWriter):
    """A context manager that streams one JSON object a line."""

    def write(self, records: Iterable[Mapping[str, Any]]) -> None:
        """Add the records of one frame."""
        self._append(map(json_line, records))


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(inner) for inner in value]
    if isinstance(value, Path):
        return str(value)
    return None if isinstance(value, float) and not math.isfinite(value) else value
