"""TIFF, through tifffile, which decompresses with imagecodecs."""

from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import tifffile
from numpy.typing import NDArray

from edgel.errors import EdgelError
from edgel.io.formats import raster
from edgel.io.formats.stored import Stored, from_array
from edgel.io.guard import check_length
from edgel.limits import check_pixels

_COLOURS = tifffile.PHOTOMETRIC
_PLAIN = (_COLOURS.MINISBLACK, _COLOURS.MINISWHITE, _COLOURS.RGB, _COLOURS.PALETTE, _COLOURS.SEPARATED)
_MOST_CHANNELS = 4


def decode(path: Path) -> tuple[NDArray, int]:
    """The (H, W) or (H, W, C) samples of the first page, and their orientation."""
    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        check_pixels(page.imagewidth, page.imagelength)
        if page.is_tiled:
            check_pixels(page.tilewidth * page.tiledepth, page.tilelength)
        if page.samplesperpixel > _MOST_CHANNELS or page.imagedepth > 1:
            raise EdgelError(f"an image has 1 to 4 channels, and this has the shape {page.shape}")
        end = max(start + length for start, length in zip(page.dataoffsets, page.databytecounts, strict=True))
        check_length(end, path.stat().st_size)
        # The JPEG decoder turns YCbCr into RGB. Pillow converts the rarer colour spaces.
        is_jpeg = page.photometric == _COLOURS.YCBCR and page.compression == tifffile.COMPRESSION.JPEG
        if page.photometric not in _PLAIN and not is_jpeg:
            return raster.decode(path)
        array = page.asarray(maxworkers=1, squeeze=False).reshape(page.shaped)
        planes = np.moveaxis(array[:, 0], 0, -1).reshape(page.imagelength, page.imagewidth, -1)
        planes = _colours(page, planes)
        return planes[..., 0] if planes.shape[2] == 1 else planes, int(page.tags.valueof("Orientation", 1))


def software(path: Path) -> str:
    """The Software tag."""
    with tifffile.TiffFile(path) as file:
        return str(file.pages.first.software)


def read(path: Path) -> Stored:
    """A depth image of one page."""
    with tifffile.TiffFile(path) as file:
        shape, page = file.series[0].shape, file.pages.first
        if np.prod(shape) > page.size:
            raise EdgelError(
                f"this is a stack of shape {shape}, not one frame: save each frame in its own file"
            )
        kept: dict[str, Any] = {"description": page.description or None, "resolution": page.resolution}
        kept |= {"resolutionunit": page.resolutionunit, "byteorder": file.byteorder}
        kept["compression"] = None if page.compression == tifffile.COMPRESSION.NONE else "zlib"
    return from_array(decode(path)[0], lambda stream, changed: write(stream, changed, **kept))


def write(stream: BinaryIO, array: NDArray, compression: str | None = "zlib", **metadata: Any) -> None:
    """Write numbers of any type and of shape (H, W) or (H, W, C)."""
    colours = "rgb" if array.ndim == 3 and array.shape[2] > 2 else "minisblack"
    layout = "contig" if array.ndim == 3 else None
    tifffile.imwrite(
        stream,
        array,
        photometric=colours,
        planarconfig=layout,
        compression=compression,
        metadata=None,
        maxworkers=1,
        **metadata,
    )


def _colours(page: tifffile.TiffPage, planes: NDArray) -> NDArray:
    """Grey or RGB. Grey of over 8 bits may be depth, whose values must stay as they are."""
    if page.photometric == _COLOURS.PALETTE:
        colours = np.asarray(page.colormap).T
        return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)[planes[..., 0].astype(int)]
    if page.photometric == _COLOURS.SEPARATED:
        white = np.iinfo(planes.dtype).max
        return np.rint((white - planes[..., :3]) * (1 - planes[..., 3:4] / white)).astype(planes.dtype)
    if 1 < page.bitspersample < 8:
        planes = planes * np.uint8(255 // (2**page.bitspersample - 1))
    if page.photometric == _COLOURS.MINISWHITE and page.bitspersample <= 8:
        planes[..., 0] = ~planes[..., 0]
    return planes
