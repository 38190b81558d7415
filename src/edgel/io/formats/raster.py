"""PNG, JPEG and the other formats that Pillow decodes, at their full bit depth."""

import struct
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, PngImagePlugin, UnidentifiedImageError

from edgel.errors import EdgelError
from edgel.io.formats.stored import Stored, from_array
from edgel.limits import MAX_PIXELS, check_pixels

# Pillow's other plugins read rare formats, and one of them starts Ghostscript.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "JPEG2000")
_PLAIN_MODES = ("1", "L", "LA", "RGB", "RGBA", "I", "F", "I;16", "I;16B", "I;16L")
_PNG_COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}
_OTHER_BYTE = {";16B": ";16L", ";16L": ";16B", ";16N": ";16B" if np.little_endian else ";16L"}
# The filter that stores each row as its difference from the row above.
_PNG_UP = 2


def open_image(source: Path | BinaryIO) -> Image.Image:
    """An image of which only the header has been read and checked."""
    try:
        image = Image.open(source, formats=_FORMATS)
    except UnidentifiedImageError:
        raise EdgelError("truncated, damaged or not an image in a known format") from None
    except Image.DecompressionBombError:
        raise EdgelError(f"the image is over the limit of {MAX_PIXELS // 10**6} megapixels") from None
    try:
        check_pixels(*image.size)
    except EdgelError:
        image.close()
        raise
    return image


def orientation(image: Image.Image) -> int:
    """The EXIF orientation that is still to be applied, 1 to 8. Pillow turns a TIFF as it loads it."""
    # PNG's own getexif would decode the pixels first.
    value = 1 if image.format == "TIFF" else Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    return value if isinstance(value, int) and 1 <= value <= 8 else 1


def decode(path: Path) -> tuple[NDArray, int]:
    """The (H, W) or (H, W, C) samples and their orientation. Palettes become colours."""
    with open_image(path) as image:
        packing, turn = _packing(image), orientation(image)
        array: NDArray
        if packing == "LA;16B":
            array = _unpacked(path, "RGBA").view(">u2").astype(np.uint16)
        elif packing[:3] == "RGB" and packing[-4:] in _OTHER_BYTE:
            # Pillow keeps the high byte of 16-bit colour. Told the other byte order, it keeps the low one.
            low = _unpacked(path, packing[:-4] + _OTHER_BYTE[packing[-4:]])
            array = np.asarray(image) * np.uint16(256) + low
        elif image.mode in _PLAIN_MODES and "transparency" not in image.info:
            array = np.asarray(image)
        elif image.mode.startswith("I"):
            array = np.asarray(image)  # Converting 16-bit grey for its transparent value would clip it.
        else:
            array = np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))
        return array, turn


def read(path: Path) -> Stored:
    """A depth image. It is not turned by EXIF: intrinsics refer to the rows as stored."""

    def write(stream: BinaryIO, changed: NDArray) -> None:
        with open_image(path) as image:
            if image.format != "PNG":
                raise EdgelError(f"depth cannot be saved as {image.format}: use .png")
            notes = PngImagePlugin.PngInfo()
            for key, text in getattr(image, "text", {}).items():
                notes.add_text(key, text)
            if exif := image.info.get("exif"):
                notes.add(b"eXIf", exif.removeprefix(b"Exif\0\0"))
            write_png(stream, changed, [chunk[:2] for chunk in notes.chunks])

    return from_array(decode(path)[0], write)


def write_png(stream: BinaryIO, array: NDArray, chunks: Sequence[tuple[bytes, bytes]] = ()) -> None:
    """Write uint8 or uint16 of shape (H, W) or (H, W, C), with further ``(name, body)`` chunks.

    Not through Pillow, which cannot write 16-bit colour and holds the GIL while it compresses.
    """
    height, width, channels = np.atleast_3d(array).shape
    plain = array.astype(f">u{array.itemsize}", order="C").reshape(height, -1).view(np.uint8)
    rows = np.empty((height, 1 + plain.shape[1]), np.uint8)
    rows[:, 0], rows[0, 1:] = _PNG_UP, plain[0]
    np.subtract(plain[1:], plain[:-1], out=rows[1:, 1:])
    # Filtered rows hold little but runs, and searching for more takes several times as long.
    packer = zlib.compressobj(strategy=zlib.Z_RLE)
    pixels = packer.compress(rows.data) + packer.flush()
    header = struct.pack(">IIBB3x", width, height, 8 * array.itemsize, _PNG_COLOUR_TYPES[channels])
    stream.write(b"\x89PNG\r\n\x1a\n")
    for name, body in ((b"IHDR", header), *chunks, (b"IDAT", pixels), (b"IEND", b"")):
        PngImagePlugin.putchunk(stream, name, body)


def _packing(image: Image.Image) -> str:
    """Pillow's name for how the file packs its samples, such as ``RGB;16B``."""
    tiles = getattr(image, "tile", None)
    if image.format not in ("PNG", "TIFF") or not tiles:
        return image.mode
    return str(tiles[0].args if isinstance(tiles[0].args, str) else tiles[0].args[0])


def _unpacked(path: Path, packing: str) -> NDArray[np.uint8]:
    with Image.open(path, formats=_FORMATS) as image:
        image.tile = [
            tile._replace(args=(packing, *tile.args[1:]) if isinstance(tile.args, tuple) else packing)
            for tile in image.tile
        ]
        return np.asarray(image)
