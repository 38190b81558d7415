"""A frame round one object, as channels on a grid of cells that moves, turns and grows with it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.edgels import Edgels, EdgelSource, Floats
from edgel.shape.sobel import PhotoEdgels
from edgel.tracking.kalman import ANGLE, ZOOM, State, X, Y

# Orientations, without polarity: a moving object passes backgrounds both lighter and darker than itself.
BINS = 6
# An edgel of this share of the window's typical contrast counts half as much as the strongest.
HALF_CONTRAST = 0.5


@dataclass(frozen=True, eq=False)
class Crop:
    """What a frame has under a grid.

    Attributes:
        edgels: About two to a cell. A weight is the length of edge that one stands for.
        planes: (1 or 3, h, w) its pixels, if it is a photograph.
        corner: Of those in the frame, as x + iy.
    """

    edgels: Edgels
    planes: Floats | None
    corner: complex


@dataclass(frozen=True)
class ObjectGrid:
    """An even number of rows and columns of square cells. The object's centre is at cell (rows/2, columns/2).

    Attributes:
        cell: A cell's side at scale 1, in pixels.
    """

    rows: int
    columns: int
    cell: float

    def step(self, pose: State) -> complex:
        """From one cell to the next on its right, as x + iy in the image."""
        return self.cell * complex(np.exp(pose[ZOOM] - 1j * math.radians(pose[ANGLE])))

    @cached_property
    def centres(self) -> NDArray[np.complex128]:
        """(rows, columns) each cell's offset from the object's centre, as x + iy in cells."""
        return (
            np.arange(self.columns)
            - self.columns // 2
            + 1j * (np.arange(self.rows) - self.rows // 2)[:, None]
        )

    @cached_property
    def quarters(self) -> NDArray[np.complex128]:
        """(2 rows, 2 columns) the same for the quarters of each cell."""
        x, y = (np.arange(2 * n) / 2 - 0.25 - n // 2 for n in (self.columns, self.rows))
        return x + 1j * y[:, None]

    def crop(self, frame: EdgelSource, pose: State) -> Crop:
        """A frame under the grid. Contrast saturates, so a faint outline counts beside a bright window."""
        step = self.step(pose)
        level = max(round(math.log2(abs(step) / 2)), 0)
        half = (
            np.abs([[step.real, step.imag], [step.imag, step.real]]) @ (self.columns + 1, self.rows + 1) / 2
        )
        found = frame.edgels(level, (*(pose[:2] - half), *(pose[:2] + half)))
        contrast = found.weight.astype(float)
        typical = contrast @ contrast / (contrast.sum() or 1)
        length = 2**level * contrast / (contrast + HALF_CONTRAST * (typical or 1))
        edgels = replace(found, weight=length.astype(np.float32))
        if not isinstance(frame, PhotoEdgels):
            return Crop(edgels, None, 0)
        left, top = np.clip(pose[:2] - half, 0, np.subtract(frame.size, 1)).astype(int).tolist()
        right, bottom = np.clip(pose[:2] + half + 1, (left + 1, top + 1), frame.size).astype(int).tolist()
        planes = frame.pyramid.planes(0, (left, top, right, bottom))
        return Crop(edgels, planes[: 3 if len(planes) >= 3 else 1], complex(left, top))

    def orientations(self, edgels: Edgels, pose: State) -> Floats:
        """(BINS, rows, columns) length of edge of each orientation in each cell, in cells."""
        channels = np.zeros((BINS, self.rows, self.columns), np.float32)
        step = self.step(pose)
        _splat(
            edgels.x,
            edgels.y,
            edgels.angle,
            edgels.weight,
            pose[X],
            pose[Y],
            abs(step),
            math.radians(pose[ANGLE]) % math.tau,
            channels,
        )
        return channels


@kernel
def _splat(
    x: Floats,
    y: Floats,
    angle: Floats,
    length: Floats,
    x0: float,
    y0: float,
    cell: float,
    turn: float,
    channels: Floats,
) -> None:
    """Share each edgel among the two bins and the four cells nearest to it."""
    bins, rows, columns = channels.shape
    cos, sin = math.cos(turn) / cell, math.sin(turn) / cell
    for i in range(len(x)):
        dx, dy = x[i] - x0, y[i] - y0
        u, v = cos * dx - sin * dy + columns // 2, sin * dx + cos * dy + rows // 2
        phase = (angle[i] + turn + 4 * np.pi) * (bins / np.pi)
        if not (0 <= u < columns - 1 and 0 <= v < rows - 1 and 0 <= phase < 8 * bins):
            continue
        column, row, first = int(u), int(v), int(phase)
        right, down = u - column, v - row
        for side in range(2):
            share = length[i] / cell * (phase - first if side else 1 - phase + first)
            channel = channels[(first + side) % bins]
            channel[row, column] += share * (1 - down) * (1 - right)
            channel[row, column + 1] += share * (1 - down) * right
            channel[row + 1, column] += share * down * (1 - right)
            channel[row + 1, column + 1] += share * down * right
