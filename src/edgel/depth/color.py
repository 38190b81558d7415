"""The picture that goes with a depth frame."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from edgel.errors import EdgelError
from edgel.limits import check_pixels

# Sizes are rounded to whole pixels, and 848x480 is sold as 16:9. Aspects may differ by this share.
_ASPECT = 0.015


def aligned_picture(color: ArrayLike, shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """A picture of a frame's view as (H, W, 3) bytes, at the frame's ``shape``.

    It may be grey or in colour, with or without alpha. Floats run from 0 to 1, or else to 255.
    """
    picture = _channels(color)
    (height, width), (rows, columns) = shape, picture.shape[:2]
    check_pixels(columns, rows)
    rounding = 1 / max(min(height, width, rows, columns), 1)
    if not picture.size or abs(columns * height - rows * width) > max(_ASPECT, rounding) * rows * width:
        raise EdgelError(
            f"color is {columns}x{rows} but the depth is {width}x{height}: give a picture that is aligned "
            "with the depth, of the same aspect"
        )
    picture = _bytes(np.broadcast_to(picture, (rows, columns, 3)))
    if (rows, columns) == shape or not height * width:
        return picture
    return np.array(Image.fromarray(picture).resize((width, height), Image.Resampling.BILINEAR))


def _channels(color: ArrayLike) -> NDArray:
    try:
        picture = np.asarray(color)
    except ValueError as error:
        raise EdgelError("color must be a picture, not rows of different lengths") from error
    given = picture.shape
    while picture.ndim > 3 and len(picture) == 1:
        picture = picture[0]
    if picture.ndim == 2:
        picture = picture[..., None]
    if picture.ndim != 3 or picture.shape[2] not in (1, 2, 3, 4) or picture.dtype.kind not in "buif":
        raise EdgelError(
            f"color must be numbers of shape (H, W) or (H, W, 3), such as read_image gives, not "
            f"{picture.dtype} of shape {given}"
        )
    return picture[..., : 3 if picture.shape[2] > 2 else 1]


def _bytes(picture: NDArray) -> NDArray[np.uint8]:
    if picture.dtype == np.uint8:
        return np.array(picture, order="C")
    values = np.nan_to_num(picture.astype(np.float32), nan=0, posinf=0, neginf=0)
    brightest = float(values.max())
    # Deeper pictures hold 10 to 16 bits, and seldom say which. Sharpening overshoots 1 a little.
    white = 1.0 if brightest < 2 else max(2.0 ** np.ceil(np.log2(brightest + 1)) - 1, 255.0)
    return np.ascontiguousarray(np.clip(values * (255 / white) + 0.5, 0, 255), np.uint8)
