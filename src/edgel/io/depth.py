"""Depth files of one frame."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from edgel.atomic import PathLike
from edgel.depth.camera import Camera
from edgel.depth.image import SATURATED, DepthImage
from edgel.errors import EdgelError
from edgel.io.cameras import CameraLike, read_calibration
from edgel.io.formats import arrays, exr, netpbm, pcd, raster, sintel
from edgel.io.formats.stored import Stored
from edgel.io.frames import depth_image
from edgel.io.guard import reading, writing
from edgel.io.photos import IMAGE_SUFFIXES
from edgel.io.recordings import is_recording, read_recording


def _read_tiff(path: Path) -> Stored:
    from edgel.io.formats import tiff

    return tiff.read(path)


def _write_tiff(stream: BinaryIO, array: NDArray) -> None:
    from edgel.io.formats import tiff

    tiff.write(stream, array)


_FORMATS: dict[str, tuple[Callable[[Path], Stored], Callable[[BinaryIO, NDArray], None]]] = {
    ".png": (raster.read, raster.write_png),
    ".pgm": (netpbm.read, netpbm.write),
    ".tif": (_read_tiff, _write_tiff),
    ".tiff": (_read_tiff, _write_tiff),
    ".npy": (arrays.read_npy, arrays.write_npy),
    ".npz": (arrays.read_npz, arrays.write_npz),
    ".pfm": (netpbm.read, netpbm.write),
    ".exr": (exr.read, exr.write),
    ".dpt": (sintel.read, sintel.write),
    ".pcd": (pcd.read, pcd.write),
}
DEPTH_SUFFIXES = tuple(_FORMATS)
_WHOLE_NUMBERS_ONLY = (".png", ".pgm")
_MILLIMETRE = 0.001


def read_depth(
    path: PathLike,
    unit: float | str | None = None,
    camera: CameraLike | None = None,
    kind: str | None = None,
) -> DepthImage:
    """Read a depth file, or the first frame of a recording.

    Args:
        unit: Metres per stored value, or ``"m"``, ``"cm"``, ``"mm"`` or a fraction such as ``"1/5000"``.
            By default the unit that the file or the camera's file defines, if any. It is never guessed.
        camera: A :class:`Camera`, or anything that :func:`read_camera` takes. By default the file's, if any.
        kind: ``depth``, ``range``, ``disparity`` or ``relative``. By default ``depth``, unless the file is
            known to hold another kind, as Middlebury's disparity maps and a spinning LiDAR's clouds are.
    """
    if is_recording(path):
        with closing(read_recording(path, None, unit, camera, kind)) as frames:
            for frame in frames:
                return frame
        raise EdgelError(f"{path}: the recording has no frames")
    with reading(path, "a depth file") as file:
        stored = _load(file)
        height, width = stored.values.shape
        calibration = None if camera is None else read_calibration(camera, str(file), (width, height))
        if kind is None and calibration is not None and _is_stereo_map(file, calibration.camera):
            kind = "disparity"
        return depth_image(stored, unit, calibration, kind)


def write_depth(path: PathLike, depth: DepthImage, like: PathLike | None = None) -> None:
    """Save a frame in the format of the suffix.

    Float formats hold ``depth.z`` as it is. PNG and PGM hold whole multiples of the frame's unit, or
    millimetres if that unit is the metre.

    Args:
        like: The file that the frame was read from, before readings were removed from it. The output is
            then a copy of that file in which only those pixels differ, provided that it has the same suffix.
    """
    suffix = Path(path).suffix.lower()
    original = None
    if like is not None and not is_recording(like):
        with reading(like, "a depth file") as file:
            original = _load(file)
    with writing(path) as stream:
        if not isinstance(depth, DepthImage):
            raise EdgelError(f"depth must be an edgel.DepthImage, not {type(depth).__name__}")
        if suffix not in _FORMATS:
            raise EdgelError(f"depth is saved as {', '.join(DEPTH_SUFFIXES)}")
        if like is not None and original is not None and original.rewrite is not None:
            removed = _removed(original.values, depth, like)
            if {Path(like).suffix.lower(), suffix} in ({suffix}, {".tif", ".tiff"}):
                original.rewrite(stream, removed, _no_reading(original.values, depth.kind, suffix))
                return
        _FORMATS[suffix][1](stream, _values_for(suffix, depth))


def _is_stereo_map(path: Path, camera: Camera) -> bool:
    """Middlebury's calib.txt describes disparity maps. A baseline alone may be that of a depth camera."""
    return camera.baseline is not None and (camera.disparity_offset != 0 or path.suffix.lower() == ".pfm")


def _load(path: Path) -> Stored:
    suffix = path.suffix.lower()
    if suffix in _FORMATS:
        return _FORMATS[suffix][0](path)
    if suffix in IMAGE_SUFFIXES:
        return netpbm.read(path) if suffix in (".ppm", ".pnm") else raster.read(path)
    if suffix in (".ply", ".obj", ".stl", ".xyz", ".las", ".laz"):
        raise EdgelError(
            "this is a mesh or an unorganised cloud, with no rows and columns: give the depth image"
        )
    raise EdgelError(f"not a depth file: expected {', '.join(DEPTH_SUFFIXES)} or a recording")


def _removed(values: NDArray, depth: DepthImage, like: PathLike) -> NDArray[np.bool_]:
    """The pixels that have a reading in the file and none in the frame."""
    before = DepthImage(values, None, depth.unit, depth.kind).z
    kept = ~np.isnan(depth.z)
    if before.shape != kept.shape or not np.allclose(before[kept], depth.z[kept], rtol=1e-6, atol=0):
        raise EdgelError(f"the frame is not {like} with readings removed: its size or its values differ")
    return ~np.isnan(before) & ~kept


def _no_reading(values: NDArray, kind: str, suffix: str) -> float:
    """The mark that the file already uses most, or else the format's usual one."""
    if values.dtype.kind != "f":
        return 0
    marks = [np.inf, np.nan] if suffix == ".pfm" else [np.nan, np.inf]
    marks += [] if kind == "relative" else [0.0]
    return max(
        marks, key=lambda mark: np.count_nonzero(np.isnan(values) if np.isnan(mark) else values == mark)
    )


def _values_for(suffix: str, depth: DepthImage) -> NDArray:
    if suffix == ".pcd":
        return _points(depth)
    if suffix in _WHOLE_NUMBERS_ONLY:
        return _whole_numbers(depth)
    if suffix == ".dpt" and depth.unit is None:
        raise EdgelError("a .dpt file is in metres, and this frame's unit is not known")
    return np.where(np.isnan(depth.z), np.float32(np.inf), depth.z) if suffix == ".pfm" else depth.z


def _whole_numbers(depth: DepthImage) -> NDArray[np.uint16]:
    metric = depth.unit == 1 and depth.kind in ("depth", "range")
    steps = depth.z / np.float32(_MILLIMETRE if metric else depth.unit or 1)
    whole, valid = np.rint(steps), ~np.isnan(steps)
    if not metric and depth.unit in (None, 1) and (whole != steps)[valid].any():
        raise EdgelError(
            "16 bits cannot hold fractions of an unknown unit: give the unit, or use .tiff or .npy"
        )
    if ((whole < 1) | (whole >= SATURATED)).any():
        span = f"{np.nanmin(steps):g} to {np.nanmax(steps):g}"
        raise EdgelError(f"16 bits hold readings from 1 to {SATURATED - 1}, not {span}: use .tiff or .npy")
    return np.where(valid, whole, 0).astype(np.uint16)


def _points(depth: DepthImage) -> NDArray[np.float32]:
    if depth.camera is None or depth.unit is None or depth.kind not in ("depth", "range"):
        raise EdgelError("a cloud needs depth or range with a known unit and camera")
    return depth.points()
