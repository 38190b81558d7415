"""A chessboard's inner corners in a picture. OpenCV finds them, and is imported for nothing else."""

from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgel.errors import EdgelError
from edgel.shape.pyramid import Pyramid

Corners = NDArray[np.float64]

# OpenCV needs 3 corners each way.
FEWEST_CORNERS, MOST_CORNERS = 3, 100
# The board is sought in a copy with no longer side than this, and then in larger ones.
FIRST_SIDE, LAST_SIDE = 1280, 4096
# A corner is refined in a window that reaches this share of the way to the next.
WINDOW = 0.25


def find_chessboard(image: Any, corners: tuple[int, int], square: float) -> tuple[Corners, Corners]:
    """(N, 2) pixels and (N, 2) millimetres of a chessboard's inner corners, for ``WorldPlane.from_points``.

    Seen from the camera, y runs counter-clockwise from x, as in a drawing. The origin is a corner whose
    square, between the two axes, is dark. On a board with one odd and one even count there is only one such
    corner, so the axes turn with the board. On others, x runs as nearly to the right as it can.

    Args:
        corners: How many inner corners, where four squares meet, lie along x and along y.
        square: The side of a square, in millimetres.
    """
    if not all(FEWEST_CORNERS <= count <= MOST_CORNERS for count in corners):
        raise EdgelError(f"a chessboard has from {FEWEST_CORNERS} to {MOST_CORNERS} inner corners each way")
    if not 0 < square < np.inf:
        raise EdgelError(f"a square's side must be a positive number of millimetres, not {square:g}")
    cv2, pyramid = _opencv(), Pyramid(image)
    grey = _grey(pyramid, 0)
    rough = _rough_corners(cv2, pyramid, corners)
    spacing = min(np.linalg.norm(np.diff(rough, axis=axis), axis=-1).min() for axis in (0, 1))
    reach = max(int(WINDOW * spacing), 2)
    stop = (cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_MAX_ITER, 40, 1e-3)
    exact = cv2.cornerSubPix(grey, rough.reshape(-1, 1, 2).astype(np.float32), (reach, reach), (-1, -1), stop)
    pixels = _oriented(exact.reshape(rough.shape).astype(float), grey)
    return pixels.reshape(-1, 2), square * np.indices(corners[::-1], float)[::-1].reshape(2, -1).T


def _opencv() -> ModuleType:
    try:
        return import_module("cv2")
    except ImportError as error:
        raise EdgelError(
            f"finding a chessboard needs OpenCV: run pip install opencv-python-headless ({error})"
        ) from error


def _grey(pyramid: Pyramid, level: int) -> NDArray[np.float32]:
    return np.nan_to_num(pyramid.planes(level, (0, 0, *pyramid.size(level)))[:3].mean(axis=0))


def _rough_corners(cv2: ModuleType, pyramid: Pyramid, corners: tuple[int, int]) -> Corners:
    """(rows, columns, 2), from whichever of OpenCV's two detectors sees the board."""
    first, last = (
        max(int(np.ceil(np.log2(max(pyramid.size(0)) / side))), 0) for side in (FIRST_SIDE, LAST_SIDE)
    )
    for level in range(first, last - 1, -1):
        grey = _grey(pyramid, level)
        low, high = np.quantile(grey, (0.001, 0.999))
        picture = (255 * np.clip((grey - low) / (high - low or 1), 0, 1)).astype(np.uint8)
        for detect in (cv2.findChessboardCorners, cv2.findChessboardCornersSB):
            # Each fails on a picture too small for its own windows.
            found, pixels = detect(picture, corners) if min(picture.shape) >= 32 else (False, None)
            if found and pixels is not None:
                return (pixels.reshape(*corners[::-1], 2) + 0.5) * 2**level - 0.5
    across, down = corners
    raise EdgelError(
        f"no chessboard of {across}x{down} inner corners ({across + 1}x{down + 1} squares) was found: "
        "count where four squares meet, and keep all of the board in view"
    )


def _oriented(grid: Corners, grey: NDArray[np.float32]) -> Corners:
    """The corners in the order that ``find_chessboard`` promises. OpenCV's own may start at any of them."""
    (a, b), (c, d) = grid[0, 1] - grid[0, 0], grid[1, 0] - grid[0, 0]
    grid = grid[::-1] if a * d - b * c > 0 else grid
    turns = [np.rot90(grid, count) for count in range(4) if np.rot90(grid, count).shape == grid.shape]

    def merit(turned: Corners) -> tuple[bool, float]:
        x, y = np.rint((turned[:-1, :-1] + turned[1:, 1:]) / 2).astype(int).transpose(2, 0, 1)
        tone, like_first = grey[y, x], np.indices(x.shape).sum(axis=0) % 2 == 0
        along = turned[0, -1] - turned[0, 0]
        return bool(tone[like_first].mean() < tone[~like_first].mean()), along[0] / np.hypot(*along)

    return max(turns, key=merit)
