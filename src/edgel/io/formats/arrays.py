"""NumPy's .npy and .npz files. Pickles are never loaded."""

import math
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, BinaryIO

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from edgel.depth.camera import Camera
from edgel.errors import EdgelError
from edgel.io.formats import intrinsics
from edgel.io.formats.stored import Stored, from_array
from edgel.io.guard import check_length
from edgel.io.notices import notice
from edgel.io.tables import plain_key
from edgel.limits import MAX_PIXELS, check_pixels

_DEPTH_KEYS = {
    **dict.fromkeys(("depth", "depthmap", "depthimage", "z")),
    "disparity": "disparity",
    **dict.fromkeys(("xyz", "points")),
}
_MOST_CHANNELS = 4
# Bytes: a header and a few dozen numbers.
_LARGEST_TERM = 512


def load(path: Path) -> NDArray:
    """The array in a .npy file."""
    with path.open("rb") as stream:
        return _load(stream, path.stat().st_size)


def read_npy(path: Path) -> Stored:
    """The frame in a .npy file."""
    return from_array(load(path), write_npy)


def write_npy(stream: IO[bytes], array: NDArray) -> None:
    """Write any array of numbers."""
    npy.write_array(stream, array, allow_pickle=False)


def read_npz(path: Path) -> Stored:
    """The array named as depth, or else the only image; and the camera, if there is a matrix for it."""
    with zipfile.ZipFile(path) as archive:
        members = {
            plain_key(Path(m.filename).stem): m for m in archive.infolist() if m.filename.endswith(".npy")
        }
        key = _depth_key(archive, members)
        array = _member(archive, members[key])
        camera = _camera(archive)

    def write(stream: BinaryIO, changed: NDArray) -> None:
        with zipfile.ZipFile(path) as source, zipfile.ZipFile(stream, "w") as target:
            for member in source.infolist():
                with source.open(member) as old, target.open(member, "w", force_zip64=True) as new:
                    if member.filename == members[key].filename:
                        write_npy(new, changed)
                    else:
                        shutil.copyfileobj(old, new)

    stored = from_array(array, write)
    return replace(stored, camera=stored.camera or camera, kind=stored.kind or _DEPTH_KEYS.get(key))


def small_arrays(path: Path) -> dict[str, Any]:
    """The arrays of a .npz file that may be terms of a camera, as lists."""
    with zipfile.ZipFile(path) as archive:
        return _small_arrays(archive)


def write_npz(stream: BinaryIO, array: NDArray) -> None:
    """Write one array, named ``depth``."""
    np.savez_compressed(stream, depth=array)


def _depth_key(archive: zipfile.ZipFile, members: dict[str, zipfile.ZipInfo]) -> str:
    for key in _DEPTH_KEYS:
        if key in members:
            return key
    if len(members) == 1:
        return next(iter(members))
    images = []
    for key, member in members.items():
        with archive.open(member) as stream:
            shape, dtype = _header(stream)
        if sum(length > _MOST_CHANNELS for length in shape) == 2 and 3 not in shape and dtype.kind in "uif":
            images.append(key)
    if len(images) != 1:
        names = ", ".join(Path(member.filename).stem for member in members.values()) or "no arrays"
        raise EdgelError(f"cannot tell which array is the depth: name it 'depth' (the file has {names})")
    return images[0]


def _small_arrays(archive: zipfile.ZipFile) -> dict[str, Any]:
    found = {}
    for member in archive.infolist():
        if member.filename.endswith(".npy") and member.file_size <= _LARGEST_TERM:
            with archive.open(member) as stream:
                kind = _header(stream)[1].kind
                stream.seek(0)
                if kind in "buifU":
                    found[Path(member.filename).stem] = npy.read_array(stream, allow_pickle=False).tolist()
    return found


def _camera(archive: zipfile.ZipFile) -> Camera | None:
    """The depth has edges without a camera, so one that cannot be used is no reason to refuse the file."""
    try:
        return intrinsics.find(_small_arrays(archive)).camera
    except intrinsics.NoIntrinsics:
        return None
    except EdgelError as error:
        notice(f"An NPZ file is read without its camera: {error}.")
        return None


def _member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> NDArray:
    with archive.open(member) as stream:
        return _load(stream, member.file_size)


def _header(stream: IO[bytes]) -> tuple[tuple[int, ...], np.dtype]:
    read = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read(stream)
    return shape, dtype


def _load(stream: IO[bytes], length: int) -> NDArray:
    shape, dtype = _header(stream)
    if dtype.kind not in "buif":
        raise EdgelError(f"the array holds {'pickled objects' if dtype.hasobject else dtype}, not numbers")
    if len(shape) >= 2:
        check_pixels(*sorted(shape)[-2:])
    if math.prod(shape) > _MOST_CHANNELS * MAX_PIXELS:
        raise EdgelError(f"an array of shape {shape} is over the limit of one image")
    check_length(math.prod(shape) * dtype.itemsize, length - stream.tell())
    stream.seek(0)
    return npy.read_array(stream, allow_pickle=False)
