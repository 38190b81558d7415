"""What a command may write under a name that the user gave.

The usual slip is ``-o *.png``, where the name was left out and the shell supplies one of the inputs. So an
existing file is judged by what it holds, and is replaced only by its like.
"""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgel.atomic import check_writable, remove_abandoned
from edgel.batch.inputs import DEPTH_ONLY_SUFFIXES, FRAME_SUFFIXES
from edgel.errors import EdgelError
from edgel.io.depth import read_depth
from edgel.io.photos import IMAGE_SUFFIXES, read_image, write_image
from edgel.io.software import read_software
from edgel.signature import SOFTWARE

# ``edges`` is a mask or a probability map. A ``drawing`` is an overlay or a plot. The last four are text.
Kind = Literal[
    "edges", "labels", "depth", "drawing", "video", "mesh", "model", "results", "instances", "plane", "noise"
]

_PICTURE_SUFFIXES = (*IMAGE_SUFFIXES, ".npy")
_DOCUMENT_SUFFIXES = (".json", ".yaml", ".yml", ".xml", ".dxf", ".svg", ".ini", ".conf")
_TABLE_SUFFIXES = (".txt", ".csv", ".tsv", ".jsonl")
_MASK_LEVELS = (0, 1, 128, 255)
# How each kind of edgel's own text begins. Results are JSON Lines, a list of COCO's, or MOTChallenge rows.
_BEGINNINGS: dict[Kind, bytes] = {
    "plane": rb'{\s*"format": "edgel plane"',
    "noise": rb'{\s*"format": "edgel-noise"',
    "instances": rb'{"format": "edgel COCO instances"',
    "results": rb'({"(frame|image)"|\[\n{"image_id"|\[\s*]|\d+,\d+,(-?\d+\.\d\d,){4}\d\.\d{4},)',
}
_TEXT_NAMES = {"plane": "a plane", "noise": "a noise model", "instances": "labels", "results": "results"}
_HEAD = 2048


@dataclass(frozen=True)
class Output:
    """A file that a command writes, or in a batch a folder of such files.

    Attributes:
        path: None if the user did not ask for it.
        suffix: The usual one, which files in a folder take. None stands for the input's own.
    """

    path: Path | None
    kind: Kind
    suffix: str | None = ".png"


def save_picture(path: Path, values: ArrayLike) -> None:
    """Save a picture marked as edgel's work, which tells it from a photograph when it is to be replaced."""
    write_image(path, values, software=SOFTWARE)


def check_outputs(outputs: Sequence[Output], inputs: Iterable[Path | str | None], overwrite: bool) -> None:
    """Refuse outputs that would lose a file, and clear away what killed runs left beside them.

    An input or a write-protected file is never replaced, and a file of another kind only with ``overwrite``.
    """
    files = {output.path: output for output in outputs if output.path is not None}
    read = [Path(path) for path in inputs if path is not None]
    check_distinct([output.path for output in outputs], read)
    for path, output in files.items():
        if output.kind in (*_BEGINNINGS, "model") and path.suffix.lower() in FRAME_SUFFIXES - {".npz"}:
            raise EdgelError(f"{path}: this output is not a picture: end its name in {output.suffix}")
        check_writable(path)
        if not overwrite and (lost := _loss(path, output.kind, read)):
            raise EdgelError(
                f"{path}: this output would replace {lost}: choose another name, or give --overwrite"
            )
    for folder in {path.resolve().parent for path in files}:
        remove_abandoned(folder)


def check_distinct(outputs: Iterable[Path | None], inputs: Iterable[Path | str | None]) -> None:
    """Refuse outputs that are inputs, under any name or link, that are each other, or that are no files."""
    read = {_identity(Path(path)) for path in inputs if path is not None}
    written: set[object] = set()
    for path in filter(None, outputs):
        if str(path) == "-":
            raise EdgelError("-: an output is a file, and cannot be stdout")
        if os.path.isdir(path):  # noqa: PTH112 (Path's raises on a name that is too long)
            raise EdgelError(f"{path}: this is a folder, and the output is one file: give its name")
        identity = _identity(path)
        if identity in read:
            raise EdgelError(f"{path}: this output would overwrite an input: choose another name")
        if identity in written:
            raise EdgelError(f"{path}: two outputs have this name: choose another for one of them")
        written.add(identity)


def is_damaged(path: Path) -> bool:
    """Whether a file holds nothing to lose: it is empty, or named as a picture and is none."""
    if path.stat().st_size and path.suffix.lower() not in _PICTURE_SUFFIXES:
        return False
    try:
        read_image(path)
    except EdgelError:
        return True
    return False


def _identity(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino


def _loss(path: Path, kind: Kind, inputs: list[Path]) -> str | None:
    """What would be lost if an output of this kind took the file's place."""
    if not os.path.isfile(path) or not path.stat().st_size:  # noqa: PTH113 (as above)
        return None
    suffix = path.suffix.lower()
    if suffix in FRAME_SUFFIXES and read_software(path).startswith("edgel"):
        return None
    if suffix in _PICTURE_SUFFIXES:
        return _picture_loss(path, kind, inputs)
    if suffix in DEPTH_ONLY_SUFFIXES and not (kind == "model" and _is_model(path)):
        return _depth_loss(path, kind, inputs)
    if suffix in FRAME_SUFFIXES - {".npz"}:
        return "a video or a recording"
    if _is_model(path):
        return None if kind == "model" else "a model"
    return _text_loss(path, kind)


def _text_loss(path: Path, kind: Kind) -> str | None:
    with path.open("rb") as stream:
        head, suffix = stream.read(_HEAD), path.suffix.lower()
    for own, beginning in _BEGINNINGS.items():
        if re.match(beginning, head):
            return None if own == kind else _TEXT_NAMES[own]
    if suffix in _DOCUMENT_SUFFIXES and not (suffix == ".svg" and b"<dc:title>edgel " in head):
        return "labels, a calibration or a drawing"
    return "a table" if suffix in _TABLE_SUFFIXES else None


def _picture_loss(path: Path, kind: Kind, inputs: list[Path]) -> str | None:
    """Some formats have no place for a mark, so edges and labels are known by their values too."""
    try:
        values = read_image(path)
    except EdgelError:
        # These may hold a whole stack of frames.
        return "a file of arrays" if path.suffix.lower() in (".npy", ".tif", ".tiff") else None
    if values.ndim == 3:
        return _depth_loss(path, kind, inputs) if values.dtype != np.uint8 else "a photograph"
    levels, eight_bit = np.unique(values), values.dtype == np.uint8
    if np.isin(levels, _MASK_LEVELS).all() or ((eight_bit or levels[-1] <= 1) and _is_lines(values != 0)):
        return None if kind == "edges" else "a mask"
    if kind == "labels" and np.array_equal(levels[levels != 0], np.arange(np.count_nonzero(levels)) + 1):
        return None
    if eight_bit and not (kind == "depth" and any(_is_cleaned_copy(path, file) for file in inputs)):
        return "a photograph"
    return _depth_loss(path, kind, inputs)


def _is_lines(marked: NDArray[np.bool_]) -> bool:
    """Whether few of the marked pixels lie inside an area."""
    inner = marked[1:-1, 1:-1] & marked[:-2, 1:-1] & marked[2:, 1:-1] & marked[1:-1, :-2] & marked[1:-1, 2:]
    return bool(4 * np.count_nonzero(inner) < np.count_nonzero(marked))


def _depth_loss(path: Path, kind: Kind, inputs: list[Path]) -> str | None:
    """A cleaned frame bears no mark. It may replace depth, but not another frame of its input's series."""
    if kind != "depth":
        return "a depth frame or a photograph"
    place = path.resolve().parent, path.suffix.lower()
    beside = [file for file in inputs if (file.resolve().parent, file.suffix.lower()) == place]
    if beside and not any(_is_cleaned_copy(path, file) for file in beside):
        return "another depth frame"
    return None


def _is_cleaned_copy(first: Path, second: Path) -> bool:
    """Whether the first frame is the second with readings removed."""
    try:
        one, other = (read_depth(path, kind="depth").z for path in (first, second))
    except EdgelError:
        return False
    return one.shape == other.shape and bool(((one == other) | np.isnan(one)).all())


def _is_model(path: Path) -> bool:
    from zipfile import BadZipFile, ZipFile

    try:
        with ZipFile(path) as archive:
            return "model.json" in archive.namelist()
    except BadZipFile:
        return False
