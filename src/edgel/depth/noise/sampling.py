"""The grid of a frame's true readings, where it has more pixels than readings."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from edgel.depth.camera import Camera

Floats = NDArray[np.float32]
Indices = NDArray[np.intp]

# A reading goes with a neighbouring cell if that is nearer to it in depth by this share.
_CLOSER = 0.02


@dataclass(frozen=True, eq=False)
class Sampling:
    """An (h, w) grid of cells over an (H, W) image, with about one reading to a cell.

    Attributes:
        rows, columns: The first row or column of each band of cells, and then H or W.
        sources: (h, w) flat index of the pixel that each cell's reading comes from.
        scattered: For a sparse image, its inverse depth and the grid's. None if cells are blocks of repeats.
    """

    rows: Indices
    columns: Indices
    sources: Indices
    scattered: tuple[Floats, Floats] | None = None

    @property
    def size(self) -> tuple[int, int]:
        """The image's (H, W)."""
        return int(self.rows[-1]), int(self.columns[-1])

    def camera(self, camera: Camera) -> Camera:
        """The image's camera, as the grid's."""
        y, x = np.divide(self.sources.shape, self.size)
        rays = None if camera.directions is None else self.reduced(camera.directions)
        cx, cy = (camera.cx + 0.5) * x - 0.5, (camera.cy + 0.5) * y - 0.5
        # Disparities keep the image's pixels as their unit, so the product with fx must hold.
        baseline = camera.baseline and camera.baseline / x
        return replace(
            camera, fx=camera.fx * x, fy=camera.fy * y, cx=cx, cy=cy, size=None, baseline=baseline,
            directions=rays,
        )  # fmt: skip

    def reduced(self, plane: NDArray) -> NDArray:
        """An (H, W, ...) map of the image, at each cell's reading."""
        return plane.reshape(-1, *plane.shape[2:])[self.sources]

    def enlarged(self, plane: NDArray) -> NDArray:
        """An (h, w, ...) map of the grid, over the whole image."""
        return plane.reshape(-1, *plane.shape[2:])[self._owners]

    @property
    def cells(self) -> Indices:
        """(H, W) flat index of the cell that each pixel lies in."""
        y, x = (np.arange(len(starts) - 1).repeat(np.diff(starts)) for starts in (self.rows, self.columns))
        return y[:, None] * self.sources.shape[1] + x

    @cached_property
    def _owners(self) -> Indices:
        """The same, but a cell that a jump crosses passes the readings on its other side to a neighbour."""
        owners, (height, width) = self.cells, self.sources.shape
        if self.scattered is None:
            return owners
        image, grid = self.scattered
        at = np.flatnonzero(np.abs(image - grid.take(owners)) > _CLOSER * image)
        down, right = np.array([(0, -1, 1, 0, 0, -1, -1, 1, 1), (0, 0, 0, -1, 1, -1, 1, -1, 1)])[..., None]
        row, column = np.divmod(owners.take(at), width)
        cells = (row + down).clip(0, height - 1) * width + (column + right).clip(0, width - 1)
        misfit = np.abs(grid.take(cells) / image.take(at) - 1) + _CLOSER * np.hypot(down, right)
        owners.put(at, cells[np.nan_to_num(misfit, nan=np.inf).argmin(axis=0), np.arange(len(at))])
        return owners
