"""Lines along which the surface turns sharply without breaking."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from edgel.compiled import kernel
from edgel.depth.bends import Bends, crease_probability, find_bends
from edgel.depth.sheet import LEFT, RIGHT, Mask, Runs, Sheet
from edgel.edgels import Floats

if TYPE_CHECKING:
    from edgel.depth.jumps import Jumps

# A line is followed while it turns by this many τ, and is kept if it is probable on the whole.
_FAINTEST = 2.7
# Noise and the rims of jumps make ridges about as long as the smoothing. A crease is this many reaches long.
_SHORTEST = 3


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


def find_creases(jumps: "Jumps") -> Creases:
    """The convex and concave creases of the surfaces between a frame's jumps."""
    sheet = Sheet.of(jumps)
    bends = find_bends(sheet, jumps.camera, jumps.noise)
    peaks = np.zeros(sheet.w.shape, np.float32)
    # A blurred jump rounds off the pixels beside it, which is no crease.
    _peaks(bends.ridge, bends.sureness, sheet.runs, 2 + round(2 * jumps.noise.blur), peaks)
    seen = jumps.inverse > 0
    convex, concave = (_lines(side, peaks, bends) & seen for side in (peaks < 0, peaks > 0))
    probability, at = np.zeros_like(peaks), np.flatnonzero(convex | concave)
    probability.put(at, crease_probability(peaks.take(at)))
    return Creases(convex, concave, probability)


def _lines(candidates: Mask, peaks: Floats, bends: Bends) -> Mask:
    """The connected candidates that are long enough, and more probable than not on average."""
    from scipy import ndimage

    labels, count = ndimage.label(candidates, np.ones((3, 3)))
    at = np.flatnonzero(candidates)
    line = labels.take(at)
    length, probability, reach = (
        np.bincount(line, values, count + 1)
        for values in (None, crease_probability(peaks.take(at)), bends.reach.take(at))
    )
    kept = (probability > 0.5 * length) & (length**2 >= _SHORTEST * reach)
    lines = np.zeros_like(candidates)
    lines.put(at, kept[line])
    return lines


@kernel
def _peaks(ridge: Floats, sureness: Floats, runs: Runs, margin: int, peaks: Floats) -> None:
    """Write the signed turn where the ridge is highest along the axis that crosses it more squarely."""
    height, width = peaks.shape
    for y in range(height):
        first, second = sureness[0, y], sureness[1, y]
        for x in range(width):
            if first[x] ** 2 + second[x] ** 2 < _FAINTEST**2:
                continue
            down = int(abs(ridge[1, y, x]) > abs(ridge[0, y, x]))
            if min(runs[RIGHT + down, y, x], runs[LEFT + down, y, x]) < margin:
                continue
            sign = 1.0 if ridge[down, y, x] > 0 else -1.0
            before, after = ridge[down, y - down, x - 1 + down], ridge[down, y + down, x + 1 - down]
            turn = np.sqrt(max(sign * first[x], 0.0) ** 2 + max(sign * second[x], 0.0) ** 2)
            if sign * before < sign * ridge[down, y, x] >= sign * after and turn >= _FAINTEST:
                peaks[y, x] = sign * turn
