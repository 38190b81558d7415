"""PNG, JPEG and the other formats that Pillow decodes."""

import struct
import threading
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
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
_PNG_START = b"\x89PNG\r\n\x1a\n"
# Where a PNG has its bits a sample, and then its colour type, of which 0 is plain grey.
_PNG_BITS = 24
_header_lock = threading.Lock()
# The filter that stores each row as its difference from the row above.
_PNG_UP = 2


@contextmanager
def _reading_header() -> Iterator[None]:
    """Pillow warns of flaws in metadata, and of sizes that are within our limit.

    ``catch_warnings`` is not safe among threads, so they take turns, for the moment that a header takes.
    """
    with _header_lock, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"PIL\.")
        yield


def open_image(source: Path | BinaryIO) -> Image.Image:
    """An image of which only the header has been read and checked."""
    try:
        with _reading_header():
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
    value = 1 if image.format == "TIFF" else exif_tag(image, ExifTags.Base.Orientation)
    return value if isinstance(value, int) and 1 <= value <= 8 else 1


def exif_tag(image: Image.Image, tag: int) -> object:
    """A tag of the EXIF data that comes before the pixels, or None."""
    with _reading_header():
        # PNG's own getexif would decode the pixels first.
        return Image.Image.getexif(image).get(tag)


def decode(source: Path | BinaryIO) -> tuple[NDArray, int]:
    """The (H, W) or (H, W, C) samples and their orientation. Palettes become colours."""
    with source.open("rb") if isinstance(source, Path) else source as stream:
        start = stream.read(_PNG_BITS + 2)
        with open_image(stream) as image:
            turn = orientation(image)
            if start.startswith(_PNG_START) and start[_PNG_BITS] == 16 and start[_PNG_BITS + 1] != 0:
                from imagecodecs import png_decode  # Pillow keeps only 8 bits of colour.

                stream.seek(0)
                return png_decode(stream.read()), turn
            # Converting 16-bit grey for its transparent value would clip it.
            if image.mode.startswith("I") or (
                image.mode in _PLAIN_MODES and "transparency" not in image.info
            ):
                return np.asarray(image), turn
            return np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB")), turn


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
    stream.write(_PNG_START)
    for name, body in ((b"IHDR", header), *chunks, (b"IDAT", pixels), (b"IEND", b"")):
        PngImagePlugin.putchunk(stream, name, body)
