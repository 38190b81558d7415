"""A frame's surfaces as a sheet that is cut at every jump: how far one can walk on it from each pixel."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.depth.scoring import near
from edgel.depth.seals import Mask, sealed_cuts
from edgel.edgels import Floats

if TYPE_CHECKING:
    from edgel.depth.jumps import Jumps

Runs = NDArray[np.uint8]

# The order of the directions in ``Sheet.runs``.
RIGHT, DOWN, LEFT, UP = range(4)
# Holes up to this wide, with no jump across them, are dropouts in one surface.
WIDEST_DROPOUT = 4
_LONGEST_RUN = 254


@dataclass(frozen=True, eq=False)
class Sheet:
    """A frame cut along its jumps.

    Attributes:
        w: (H, W) inverse depth with dropouts filled; NaN in wider holes and at flying pixels.
        sigma: (H, W) its noise.
        cuts: (H, W) whether a jump lies to the right of each pixel, and below it.
        runs: (4, H, W) the steps that can be taken from a pixel, right, down, left and up, on its surface.
    """

    w: Floats
    sigma: Floats
    cuts: tuple[Mask, Mask]
    runs: Runs

    @classmethod
    def of(cls, jumps: "Jumps") -> "Sheet":
        """Cut a frame along its jumps, and mend its dropouts."""
        w, sigma = jumps.inverse.copy(), jumps.inverse_sigma.copy()
        np.copyto(w, np.nan, where=jumps.flying)
        cuts = sealed_cuts(jumps)
        missing = np.isnan(jumps.inverse)
        holes = np.flatnonzero(missing & near(~missing, WIDEST_DROPOUT / 2))
        _fill_dropouts(jumps.inverse, jumps.flying, *cuts, holes, w, sigma)
        runs = np.zeros((4, *w.shape), np.uint8)
        _count_runs(w, *cuts, runs)
        return cls(w, sigma, cuts, runs)


@kernel
def _fill_dropouts(
    seen: Floats, flying: Mask, cut_right: Mask, cut_down: Mask, holes: NDArray, w: Floats, sigma: Floats
) -> None:
    height, width = seen.shape
    for hole in holes:
        y, x = hole // width, hole % width
        narrowest = WIDEST_DROPOUT + 2
        for down in range(2):
            right, cut = 1 - down, cut_down if down else cut_right
            room_before, room_after = (y, height - 1 - y) if down else (x, width - 1 - x)
            before = after = 1
            while before <= min(room_before, WIDEST_DROPOUT) and np.isnan(
                seen[y - before * down, x - before * right]
            ):
                before += 1
            if before > min(room_before, WIDEST_DROPOUT):
                continue
            while after <= min(room_after, WIDEST_DROPOUT) and np.isnan(
                seen[y + after * down, x + after * right]
            ):
                after += 1
            if after > room_after or before + after > WIDEST_DROPOUT + 1:
                continue
            first, last = (y - before * down, x - before * right), (y + after * down, x + after * right)
            if cut[first] or cut[last[0] - down, last[1] - right] or flying[first] or flying[last]:
                w[y, x] = np.nan
                break
            if before + after < narrowest:
                narrowest = before + after
                w[y, x] = (after * seen[first] + before * seen[last]) / narrowest
                sigma[y, x] = sigma[first]


@kernel
def _count_runs(w: Floats, cut_right: Mask, cut_down: Mask, runs: Runs) -> None:
    height, width = w.shape
    for y in range(height):
        row, cut, right, left = w[y], cut_right[y], runs[RIGHT, y], runs[LEFT, y]
        for x in range(width - 1):
            right[x] = (row[x] > 0) & (row[x + 1] > 0) & ~cut[x]
        run = 0
        for x in range(width - 1):
            run = (run + 1) * right[x]
            left[x + 1] = min(run, _LONGEST_RUN)
        run = 0
        for x in range(width - 1, -1, -1):
            run = (run + 1) * right[x]
            right[x] = min(run, _LONGEST_RUN)
    for y in range(1, height):
        above, row, cut, before, up = w[y - 1], w[y], cut_down[y - 1], runs[UP, y - 1], runs[UP, y]
        for x in range(width):
            up[x] = min(before[x] + 1, _LONGEST_RUN) * ((above[x] > 0) & (row[x] > 0) & ~cut[x])
    for y in range(height - 2, -1, -1):
        up, after, down = runs[UP, y + 1], runs[DOWN, y + 1], runs[DOWN, y]
        for x in range(width):
            down[x] = min(after[x] + 1, _LONGEST_RUN) * (up[x] > 0)
