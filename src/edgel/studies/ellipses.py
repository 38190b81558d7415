"""The smooth test shape of the edgel studies."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr

from edgel.edgels import Edgels
from edgel.shape.sobel import PhotoEdgels


def ellipse(x: NDArray, y: NDArray, half_width: ArrayLike, half_height: ArrayLike) -> NDArray:
    """Brightness at offsets from the centre: 1 inside and 0 outside, with an edge blurred by 1 px."""
    u, v = x / half_width, y / half_height
    level = np.hypot(u, v)
    slope = np.hypot(u / half_width, v / half_height)
    return ndtr((1 - level) * (level + 1e-9) / (slope + 1e-12))


def strong_edgels(images: NDArray) -> tuple[Edgels, NDArray[np.intp]]:
    """The edgels of (N, H, W) pictures of :func:`ellipse`, and the picture that each came from."""
    _, height, width = images.shape
    found = PhotoEdgels(images.reshape(-1, width)).edgels()
    # Three quarters of the edge's own gradient: the paper takes the contrast to be constant.
    found = found[found.weight > 0.25]
    picture, y = np.divmod(found.y, height)
    return Edgels(found.x, y, found.angle, found.sigma, found.weight), picture.astype(np.intp)


def facing(edgels: Edgels, angle: float, spread: float = 0.1) -> NDArray:
    """(N,) Gaussian weights that pick out the edgels of one orientation, in radians."""
    return np.exp(-0.5 * (np.angle(np.exp(1j * (edgels.angle - angle))) / spread) ** 2)
