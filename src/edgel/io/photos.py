"""Photographs, masks and label images."""

import io
import json
from base64 import b64decode
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import ExifTags, Image

from edgel import masks
from edgel.atomic import PathLike
from edgel.errors import EdgelError
from edgel.io.formats import arrays, netpbm, raster
from edgel.io.formats.orientation import upright
from edgel.io.guard import reading, writing
from edgel.limits import check_pixels

IMAGE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".tif", ".tiff", ".webp", ".gif", ".jp2"),
    *(".pgm", ".ppm", ".pbm", ".pnm"),
)
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_JPEG_START = b"\xff\xd8"
_NPY_START = b"\x93NUM"
_EIGHT_BIT_FORMATS = {".jpg": "JPEG", ".jpeg": "JPEG", ".bmp": "BMP", ".webp": "WEBP", ".ppm": "PPM"}
_JPEG_QUALITY = 95
# The grounds that a cut-out may be put on, as shares of white, and the least step that makes a clear edge.
_GROUNDS = (0.0, 1.0, 0.5)
_CLEAR_STEP = 0.2
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def read_image(path: PathLike) -> NDArray:
    """A photograph, upright by its EXIF orientation: (H, W) or (H, W, 3) RGB; uint8, uint16 or float32.

    Transparent pixels become black, white or grey, whichever differs most from the rim of what is opaque.
    """
    with reading(path, "an image") as file:
        array = upright(*_decode(file))
        if array.dtype.kind == "b":
            array = array * np.uint8(255)
        kept = array.dtype.kind == "u" and array.dtype.itemsize <= 2
        array = array.astype(array.dtype.newbyteorder("=") if kept else np.float32, copy=False)
        if array.ndim == 3 and array.shape[2] in (2, 4):
            array = _on_ground(array[..., :-1], array[..., -1])
        if array.ndim == 3 and array.shape[2] == 1:
            array = array[..., 0]
        return np.require(array, requirements=("C", "W"))


def read_mask(path: PathLike) -> NDArray[np.bool_]:
    """(H, W) bool, upright: true where the file is opaque if any of it is not, else on its objects."""
    return read_instances(path) > 0


def read_instances(path: PathLike) -> NDArray[np.int32]:
    """(H, W), upright: 0 for a mask's background, and from 1 up for each number or colour in it."""
    with reading(path, "a mask") as file:
        return masks.instances(upright(*_decode(file)), is_lossy=_start(file).startswith(_JPEG_START))


def stored_layout(path: PathLike) -> tuple[tuple[int, int], int]:
    """The stored ``(width, height)`` and the EXIF orientation, from the header where that is enough."""
    with reading(path, "an image") as file:
        start = _start(file)
        if start in (*_TIFF_STARTS, _NPY_START) or netpbm.is_netpbm(start) or _is_labelme(file):
            array, orientation = _decode(file)
            return (array.shape[1], array.shape[0]), orientation
        with raster.open_image(file) as image:
            return image.size, raster.orientation(image)


def write_image(path: PathLike, array: ArrayLike, *, software: str | None = None) -> None:
    """Save (H, W) or (H, W, C) in the format of the suffix, which must be able to hold the values.

    Bool becomes 0 and 255. Signed integers are labels, and are saved exactly. Floats need .npy or .tiff.
    ``software`` is recorded as the program that made it, in PNG, JPEG, WebP and TIFF.
    """
    values, suffix = np.asarray(array), Path(path).suffix.lower()
    with writing(path) as stream:
        _check_image(values)
        if suffix == ".npy":
            arrays.write_npy(stream, values)
            return
        exact = values.dtype != np.uint8
        values = _narrowed(values)
        if suffix in (".tif", ".tiff"):
            from edgel.io.formats import tiff

            tiff.write(stream, values, software=software or False)
        elif values.dtype not in (np.uint8, np.uint16):
            raise EdgelError(
                f"{suffix or 'this name'} cannot hold these {values.dtype} values: use .tiff or .npy"
            )
        elif suffix == ".png":
            raster.write_png(
                stream, values, [(b"tEXt", f"Software\0{software}".encode())] if software else []
            )
        elif suffix == ".pgm" and values.ndim == 2:
            netpbm.write(stream, values)
        elif suffix not in _EIGHT_BIT_FORMATS:
            raise EdgelError("cannot save this image under that suffix: use .png, .tiff, .npy or .jpg")
        elif (
            values.dtype != np.uint8 or values.shape[2:] not in ((), (3,)) or (exact and suffix[:3] == ".jp")
        ):
            raise EdgelError(
                f"{suffix} would change the values of a mask, labels, alpha or 16 bits: use .png"
            )
        else:
            # Through memory: given a file, Pillow does not notice a write that a full disk cut short.
            encoded, exif = io.BytesIO(), Image.Exif()
            exif[ExifTags.Base.Software] = software
            options = {
                "quality": _JPEG_QUALITY,
                "lossless": True,
                "exif": exif.tobytes() if software else b"",
            }
            Image.fromarray(values).save(encoded, _EIGHT_BIT_FORMATS[suffix], **options)
            stream.write(encoded.getvalue())


def _is_labelme(path: Path) -> bool:
    """LabelMe embeds the picture in its file of labels."""
    return path.suffix.lower() == ".json"


def _start(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(4)


def _decode(path: Path) -> tuple[NDArray, int]:
    """The samples as they are stored, and their EXIF orientation."""
    start = _start(path)
    if _is_labelme(path):
        array, orientation = raster.decode(io.BytesIO(b64decode(json.loads(path.read_bytes())["imageData"])))
    elif start in _TIFF_STARTS:
        from edgel.io.formats import tiff

        array, orientation = tiff.decode(path)
    elif netpbm.is_netpbm(start):
        array, orientation = netpbm.decode(path.read_bytes())[1], 1
    elif start == _NPY_START:
        array, orientation = arrays.load(path), 1
    else:
        array, orientation = raster.decode(path)
    _check_image(array)
    return array, orientation


def _check_image(array: NDArray) -> None:
    if (
        array.ndim < 2
        or array.shape[2:] not in ((), (1,), (2,), (3,), (4,))
        or array.dtype.kind not in "buif"
    ):
        raise EdgelError(f"an image is numbers of shape (H, W) or (H, W, C), not {array.dtype} {array.shape}")
    check_pixels(array.shape[1], array.shape[0])


def _on_ground(colour: NDArray, alpha: NDArray) -> NDArray:
    """Composite on the ground against which the most of the outline shows."""
    is_float = colour.dtype.kind == "f"
    white = 1.0 if is_float else float(np.iinfo(colour.dtype).max)
    # Alpha that is the same everywhere, even 0, is padding.
    if alpha.min() == alpha.max():
        return colour
    solid = alpha > alpha.max() / 2
    around = np.pad(solid, 1, mode="edge")
    rim = solid & ~(around[:-2, 1:-1] & around[2:, 1:-1] & around[1:-1, :-2] & around[1:-1, 2:])
    shades = (colour[rim] @ _LUMA if colour.shape[2] == 3 else colour[rim][:, 0]) / white
    steps = {ground: np.abs(shades - ground) for ground in _GROUNDS}
    ground = max(steps, key=lambda g: (np.minimum(steps[g], _CLEAR_STEP).sum(), steps[g].sum()))
    cover = (alpha.astype(np.float32) / white)[..., None]
    mixed = colour * cover + ground * white * (1 - cover)
    return (mixed if is_float else np.rint(mixed)).astype(colour.dtype)


def _narrowed(values: NDArray) -> NDArray:
    """The same values in a type that more formats hold."""
    if values.shape[2:] == (1,):
        values = values[..., 0]
    if values.dtype.kind == "b":
        return values * np.uint8(255)
    if values.dtype.kind == "f" or values.dtype == np.uint8:
        return values
    for dtype in (np.uint16, np.int32):
        if np.iinfo(dtype).min <= values.min() and values.max() <= np.iinfo(dtype).max:
            return values.astype(dtype)
    return values
