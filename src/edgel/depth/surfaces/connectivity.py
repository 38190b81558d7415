"""Which pixels are joined: how far one can walk from each without meeting a jump or a wide hole."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.depth.surfaces.frame import CutFrame, Floats, Mask

Runs = NDArray[np.uint8]

# The order of the directions in ``Connectivity.runs``.
RIGHT, DOWN, LEFT, UP = range(4)
# Holes up to this wide, with no jump across them, are dropouts in one surface.
WIDEST_DROPOUT = 12
# Its two rims may differ by this tangent over its width, and this many σ. More may be a shadow's jump.
_STEEPEST_DROPOUT, _DROPOUT_SIGMAS = 2.0, 3.0
# A filled pixel may differ from a neighbour by this tangent.
_STEEPEST_BESIDE = 6.0
_LONGEST_RUN = 254


@dataclass(frozen=True, eq=False)
class Connectivity:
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
    def of(cls, frame: CutFrame) -> "Connectivity":
        """Cut a frame along its jumps, and mend its dropouts."""
        (w, sigma), cuts = without_dropouts(frame), (frame.cut_right, frame.cut_down)
        runs = np.zeros((4, *w.shape), np.uint8)
        _count_runs(w, *cuts, runs)
        return cls(w, sigma, cuts, runs)

    def without(self, removed: Mask) -> "Connectivity":
        """The same with a hole at some pixels."""
        w, runs = np.where(removed, np.float32(np.nan), self.w), np.zeros_like(self.runs)
        _count_runs(w, *self.cuts, runs)
        return Connectivity(w, self.sigma, self.cuts, runs)


def without_dropouts(frame: CutFrame) -> tuple[Floats, Floats]:
    """``w`` and ``sigma``, with each narrow hole bridged along its row or column unless a jump crosses it."""
    w, sigma, cuts = frame.inverse.copy(), frame.sigma.copy(), (frame.cut_right, frame.cut_down)
    np.copyto(w, np.nan, where=frame.flying)
    seen, missing, width = frame.inverse.ravel(), np.isnan(frame.inverse), w.shape[1]
    parted, filled = [], []
    for lines, cut, stride, pitch in ((missing.T, cuts[1], width, 1), (missing, cuts[0], 1, width)):
        line, start, span = _gaps(lines)
        first = line * pitch + start * stride
        last = first + span * stride
        allowed = _STEEPEST_DROPOUT * span * seen[first] / abs(
            frame.camera.fx
        ) + _DROPOUT_SIGMAS * sigma.take(first)
        broken = np.abs(seen[last] - seen[first]) > allowed
        broken |= (
            cut.take(first) | cut.take(last - stride) | frame.flying.take(first) | frame.flying.take(last)
        )
        gap, step = np.nonzero(np.arange(1, WIDEST_DROPOUT + 1) < span[:, None])
        at, share = first[gap] + (step + 1) * stride, (step + 1) / span[gap]
        w.put(at, (1 - share) * seen[first[gap]] + share * seen[last[gap]])
        sigma.put(at, sigma.take(first[gap]))
        parted.append(at[broken[gap]])
        filled.append(at)
    w.put(np.concatenate(parted), np.nan)
    # A hole that runs across a jump has no cut in it, and is bridged on both sides of that.
    at = np.concatenate(filled)
    here, beside = w.take(at), w.take(at + np.array([[1], [-1], [width], [-width]]), mode="clip")
    allowed = _STEEPEST_BESIDE * here / abs(frame.camera.fx) + 2 * _DROPOUT_SIGMAS * sigma.take(at)
    w.put(at[(np.abs(beside - here) > allowed).any(axis=0)], np.nan)
    return w, sigma


def _gaps(missing: Mask) -> tuple[NDArray, NDArray, NDArray]:
    """Each narrow hole's row, the column of the reading before it, and the distance to the one after."""
    row, column = np.divmod(np.flatnonzero(missing[:, 1:] != missing[:, :-1]), max(missing.shape[1] - 1, 1))
    row, column, span, same_row = row[:-1], column[:-1], np.diff(column) + 1, np.diff(row) == 0
    narrow = same_row & ~missing[row, column] & (span <= WIDEST_DROPOUT + 1)
    return row[narrow], column[narrow], span[narrow]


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
