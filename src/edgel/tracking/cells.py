"""A frame round one object, as channels on a grid of cells that moves, turns and grows with it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.edgels import Edgels, EdgelSource, Floats
from edgel.shape.sobel import PhotoEdgels
from edgel.shape.sources import as_source
from edgel.tracking.kalman import ANGLE, ZOOM, Pose, X, Y

# Orientations, without polarity: a moving object passes backgrounds both lighter and darker than itself.
BINS = 6
# An edgel of this share of the window's typical contrast counts half as much as the strongest.
HALF_CONTRAST = 0.5


@dataclass(frozen=True, eq=False)
class Frame:
    """One image: its edgels, and its (H, W, 1 or 3) pixels if it is a photograph."""

    source: EdgelSource
    pixels: NDArray | None

    @classmethod
    def of(cls, image: Any, threads: int) -> "Frame":
        """The frame of anything that ``find`` accepts."""
        source = as_source(image, threads)
        if source is image or not isinstance(source, PhotoEdgels):
            return cls(source, None)
        pixels = np.atleast_3d(image)
        return cls(source, pixels[..., : 3 if pixels.shape[2] >= 3 else 1])


@dataclass(frozen=True)
class Grid:
    """An even number of rows and columns of square cells. The object's centre is at cell (rows/2, columns/2).

    Attributes:
        cell: A cell's side at scale 1, in pixels.
    """

    rows: int
    columns: int
    cell: float

    def step(self, pose: Pose) -> complex:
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

    def edgels(self, source: EdgelSource, pose: Pose) -> Edgels:
        """The edgels on the grid, about two to a cell. A weight is the length of edge that one stands for.

        Contrast saturates, so that a faint outline counts beside a bright window frame.
        """
        step = self.step(pose)
        level = max(round(math.log2(abs(step) / 2)), 0)
        wide, tall = np.abs([[step.real, step.imag], [step.imag, step.real]]) @ (self.columns, self.rows) / 2
        found = source.edgels(level, (pose[X] - wide, pose[Y] - tall, pose[X] + wide, pose[Y] + tall))
        contrast = found.weight.astype(float)
        typical = contrast @ contrast / (contrast.sum() or 1)
        length = 2**level * contrast / (contrast + HALF_CONTRAST * (typical or 1))
        return Edgels(found.x, found.y, found.angle, found.sigma, length.astype(np.float32))

    def orientations(self, edgels: Edgels, pose: Pose) -> Floats:
        """(BINS, rows, columns) length of edge of each orientation in each cell, in cells."""
        channels = np.zeros((BINS, self.rows, self.columns), np.float32)
        centre = complex(pose[X], pose[Y])
        _splat(edgels.x, edgels.y, edgels.angle, edgels.weight, centre, 1 / self.step(pose), channels)
        return channels


@kernel
def _splat(
    x: Floats, y: Floats, angle: Floats, length: Floats, centre: complex, inverse: complex, channels: Floats
) -> None:
    """Share each edgel among the two bins and the four cells nearest to it."""
    bins, rows, columns = channels.shape
    turn, shrink = math.atan2(inverse.imag, inverse.real), abs(inverse)
    for i in range(len(x)):
        at = (complex(x[i], y[i]) - centre) * inverse
        u, v = at.real + columns // 2, at.imag + rows // 2
        phase = (angle[i] + turn + 4 * np.pi) * (bins / np.pi)
        if not (0 <= u < columns - 1 and 0 <= v < rows - 1 and 0 <= phase < 8 * bins):
            continue
        column, row, first = int(u), int(v), int(phase)
        right, down = u - column, v - row
        for side in range(2):
            share = shrink * length[i] * (phase - first if side else 1 - phase + first)
            channel = channels[(first + side) % bins]
            channel[row, column] += share * (1 - down) * (1 - right)
            channel[row, column + 1] += share * (1 - down) * right
            channel[row + 1, column] += share * down * (1 - right)
            channel[row + 1, column + 1] += share * down * right
