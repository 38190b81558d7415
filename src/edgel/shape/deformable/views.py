"""The examples as learning reads them: their surroundings, less what their masks leave out."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import Edgels, Floats, Window
from edgel.shape.deformable.channels import CellGrid, read
from edgel.shape.deformable.placements import BENDS, SCALE, Placements
from edgel.shape.deformable.scene import SceneEdgels
from edgel.shape.deformable.warp import Warp
from edgel.shape.examples import Example

# This many times the square root of a box's area is read on each side of it.
SURROUNDINGS = 1.5
# A mask is widened by this share of that root, since the edges on its rim belong to the object.
RIM = 0.05
# Edgels this near to an ignored pixel, in pixels of their level, may be made by it.
_IGNORE_REACH = 1.5
# A cell that few examples show counts as if this share of them did, which shrinks its mean towards 0.
_LEAST_SHOWN = 0.6


class ExampleView(SceneEdgels):
    """One example. As a scene it has only the edgels that may be learned; ``whole`` has them all."""

    def __init__(self, example: Example) -> None:
        x, y, width, height = example.box
        side = math.sqrt(width * height)
        reach = SURROUNDINGS * side
        window = x - reach, y - reach, x + width + reach, y + height + reach
        super().__init__(example.source, window, private=True)
        self.example, self._rim = example, max(RIM * side, 1.5)
        self._mask, self._ignore = (
            None if mask is None else _Counts(mask, self.window) for mask in (example.mask, example.ignore)
        )
        self.whole = (
            self if self._mask is None and self._ignore is None else SceneEdgels(self.source, self.window)
        )

    def edgels(self, level: int) -> Edgels:
        """The edgels on the mask, and off the ignore mask."""
        edgels = super().edgels(level)
        return (
            edgels
            if self.whole is self
            else edgels[self._usable(edgels.x, edgels.y, _IGNORE_REACH * 2**level)]
        )

    def read(self, grid: CellGrid, at: Placements, bends: Floats | None = None) -> tuple[Floats, Floats]:
        """:func:`channels.read`, with masked cells unknown."""
        if self.whole is self:
            return read(self, grid, at, bends)
        centres = (
            np.einsum("nij,rcj->inrc", at.linear, grid.centres()) + at.state[:, :SCALE].T[..., None, None]
        )
        return read(self, grid, at, bends, self._usable(centres[0], centres[1], 0).astype(np.float32))

    def _usable(self, x: NDArray, y: NDArray, reach: float) -> NDArray[np.bool_]:
        usable = np.ones(x.shape, bool) if self._mask is None else self._mask.near(x, y, self._rim)
        return usable if self._ignore is None else usable & ~self._ignore.near(x, y, reach)


def boxed(views: Sequence[ExampleView]) -> tuple[tuple[float, float], Placements]:
    """The examples' typical width and height, and the placements that put such a box on each of theirs."""
    sides = np.log([view.example.box[2:] for view in views])
    wider, taller = (sides - sides.mean(axis=0)).T
    state = np.zeros((len(views), BENDS))
    state[:, :4] = np.column_stack(
        [[view.example.centre for view in views], (wider + taller) / 2, wider - taller]
    )
    width, height = np.exp(sides.mean(axis=0)).round(6).tolist()
    return (width, height), Placements(state, np.zeros(len(views), bool))


def read_all(
    views: Sequence[ExampleView], grid: CellGrid, at: Placements, warp: Warp | None = None
) -> tuple[Floats, Floats]:
    """Each example's channels under its own placement, and how much of each cell is known."""
    bends = None if warp is None else warp.fields(at)
    readings = [
        view.read(grid, at[i : i + 1], None if bends is None else bends[i : i + 1])
        for i, view in enumerate(views)
    ]
    return np.concatenate([each[0] for each in readings]), np.concatenate([each[1] for each in readings])


def mean_reading(channels: Floats, known: Floats, shares: NDArray[np.floating]) -> Floats:
    """(..., CHANNELS, rows, columns) means of N readings, for (..., N) weights of the examples."""
    shown = np.maximum(
        np.tensordot(shares, known, 1), _LEAST_SHOWN * shares.sum(axis=-1)[..., None, None] + 1e-9
    )
    return (np.tensordot(shares, channels, 1) / shown[..., None, :, :]).astype(np.float32)


class _Counts:
    """A summed-area table of the part of a mask that lies in a window."""

    def __init__(self, mask: NDArray[np.bool_], window: Window) -> None:
        self._left, self._top = max(int(window[0]), 0), max(int(window[1]), 0)
        part = mask[self._top : int(window[3]) + 1, self._left : int(window[2]) + 1]
        self._sums = np.pad(part, (1, 0)).cumsum(axis=0, dtype=np.int32).cumsum(axis=1, dtype=np.int32)

    def near(self, x: NDArray, y: NDArray, reach: float) -> NDArray[np.bool_]:
        """Whether a square round each point holds any of the mask."""
        (top, bottom), (left, right) = (
            [np.clip(np.rint(values + shift), 0, count - 1).astype(np.int64) for shift in (-reach, reach + 1)]
            for values, count in zip((y - self._top, x - self._left), self._sums.shape, strict=True)
        )
        return (
            self._sums[bottom, right]
            - self._sums[top, right]
            - self._sums[bottom, left]
            + self._sums[top, left]
            > 0
        )
