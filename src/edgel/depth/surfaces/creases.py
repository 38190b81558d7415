"""Lines along which the surface turns sharply without breaking."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.depth.surfaces.connectivity import LEFT, RIGHT, Connectivity, Runs
from edgel.depth.surfaces.curvature import Curvature, crease_probability, find_curvature
from edgel.depth.surfaces.frame import CutFrame, Floats, Mask, skirt

# A line is followed while it turns by this many τ, and is kept if it is probable on the whole.
_FAINTEST = 2.7
# Noise and the rims of jumps make ridges about as long as the smoothing. A crease is this many reaches long.
_SHORTEST = 1.5
# Two reaches away a crease has faded to less than this share. A ball or a pipe turns on and on.
_FADED = 0.45


@dataclass(frozen=True, eq=False)
class Creases:
    """A frame's creases, as lines one pixel thick. Each array is (H, W).

    Attributes:
        convex: Ridges, such as the edges of a box.
        concave: Valleys, such as the line where it meets the table.
        probability: float32, of a crease of either kind at the pixels of those lines, and 0 elsewhere.
    """

    convex: Mask
    concave: Mask
    probability: Floats

    @property
    def mask(self) -> Mask:
        """Both kinds together."""
        return self.convex | self.concave


def find_creases(frame: CutFrame) -> Creases:
    """The convex and concave creases of the surfaces between a frame's jumps."""
    grid = Connectivity.of(frame)
    curvature = find_curvature(grid, frame.camera, frame.noise)
    peaks = np.zeros(grid.w.shape, np.float32)
    # A blurred jump rounds off the pixels beside it, which is no crease.
    _peaks(
        curvature.ridge,
        curvature.significance,
        curvature.reach,
        grid.runs,
        2 + skirt(frame.noise.blur),
        peaks,
    )
    at = _lines(peaks, curvature)
    at = at[frame.inverse.take(at) > 0]
    creases = Creases(np.zeros(peaks.shape, bool), np.zeros(peaks.shape, bool), np.zeros_like(peaks))
    turn = peaks.take(at)
    creases.convex.put(at, turn < 0)
    creases.concave.put(at, turn > 0)
    creases.probability.put(at, crease_probability(turn))
    return creases


def _lines(peaks: Floats, curvature: Curvature) -> NDArray[np.intp]:
    """Flat indices of the connected peaks that are long enough, and more probable than not on average."""
    from scipy import ndimage

    candidates = peaks != 0
    at = np.flatnonzero(candidates)
    line = ndimage.label(candidates, np.ones((3, 3)))[0].take(at)
    length, probability, reach = (
        np.bincount(line, values)
        for values in (None, crease_probability(peaks.take(at)), curvature.reach.take(at))
    )
    return at[((probability > 0.5 * length) & (length**2 >= _SHORTEST * reach))[line]]


@kernel
def _peaks(
    ridge: Floats, significance: Floats, reach: NDArray, runs: Runs, margin: int, peaks: Floats
) -> None:
    """Write the signed turn where the ridge is highest along the axis that crosses it more squarely."""
    height, width = peaks.shape
    for y in range(height):
        first, second = significance[0, y], significance[1, y]
        for x in range(width):
            if first[x] ** 2 + second[x] ** 2 < _FAINTEST**2:
                continue
            down = int(abs(ridge[1, y, x]) > abs(ridge[0, y, x]))
            right, top = 1 - down, ridge[down, y, x]
            back, forth = np.int64(runs[LEFT + down, y, x]), np.int64(runs[RIGHT + down, y, x])
            if min(back, forth) < margin:
                continue
            if not ridge[down, y - down, x - right] / top < 1 >= ridge[down, y + down, x + right] / top:
                continue
            back, forth = min(back, 2 * reach[y, x]), min(forth, 2 * reach[y, x])
            before = ridge[down, y - down * back, x - right * back] / top
            after = ridge[down, y + down * forth, x + right * forth] / top
            sign = 1.0 if top > 0 else -1.0
            turn = np.sqrt(max(sign * first[x], 0.0) ** 2 + max(sign * second[x], 0.0) ** 2)
            if max(before, after) < _FADED and turn >= _FAINTEST:
                peaks[y, x] = sign * turn
