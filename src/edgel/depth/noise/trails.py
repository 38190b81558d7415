"""Frames that were resized with their zeros taken for readings.

Interpolation blends each hole's zeros into the readings round it, which then trail towards the camera. The
trails are peeled off before anything is measured, or every hole would be ringed by a jump.
"""

import numpy as np
from numpy.typing import NDArray

from edgel.depth.noise.dilation import dilated

Floats = NDArray[np.float32]
Mask = NDArray[np.bool_]

# In pixels: enough for a fourfold bicubic enlargement.
_WIDEST = 10
# A rim is peeled while it differs from the next pixel inwards by this share, and by this many times the
# median difference. It may differ half as much again from the pixel after that.
_LEAST_SHARE, _MEDIANS, _SECOND = 0.015, 5.0, 1.5
# A hole too small to stay empty leaves a pit: a reading under this share of all on a ring round it.
_PIT, _RING = 0.8, 3
# Splines ripple on inside a hole, at under this share of the median reading.
_RIPPLE = 0.05
# So does JPEG, across its block and up to this many levels. Then this share of the rims are such ripples.
_BLOCK, _RIPPLE_LEVELS, _RIPPLING = 8, 24, 0.5


def rippling_holes(z: Floats, level: float) -> Mask | None:
    """The readings of an 8-bit frame that JPEG made up inside its holes, if it did. ``level`` is one step."""
    holes, low = np.isnan(z), z <= _RIPPLE_LEVELS * level
    rims = dilated(holes, 1) & ~holes
    if np.count_nonzero(rims & low) <= _RIPPLING * np.count_nonzero(rims):
        return None
    return low & dilated(holes, _BLOCK - 1)


@np.errstate(all="ignore")
def without_trails(z: Floats, median: float) -> tuple[Floats, Mask]:
    """An (H, W) frame of stored values as it was before zeros were blended in, and where they were.

    A reading that is mostly zeros becomes a hole. The rest take a neighbour's value, so rims stay in place.
    """
    height, width = z.shape
    padded, pitch = np.pad(z, _RING, mode="edge"), width + 2 * _RING
    inner = np.s_[_RING:-_RING, _RING:-_RING]
    ring = np.full_like(z, np.inf)
    for y, x in ((y, x) for y in (0, _RING, 2 * _RING) for x in (0, _RING, 2 * _RING) if not y == x == _RING):
        np.minimum(ring, padded[y : y + height, x : x + width], out=ring)
    changes = np.abs(z[::7, 1:] / z[::7, :-1] - 1)
    changes = changes[changes == changes]
    bar = max(_LEAST_SHARE, _MEDIANS * float(np.median(changes))) if len(changes) else _LEAST_SHARE

    empty, inside = np.zeros((2, *padded.shape), bool)
    empty[inner], inside[inner] = ~(z > _RIPPLE * median) | (z < _PIT * ring), True
    padded[empty] = np.nan
    values, ways = padded.reshape(-1), (1, -1, pitch, -pitch)
    front, layers = np.flatnonzero(empty), []
    for _ in range(_WIDEST):
        peeled = []
        for way in ways:
            rim = front + way
            rim = rim[inside.take(rim) & (values[rim] > 0)]
            first, second = (np.abs(values[rim + step * way] / values[rim] - 1) for step in (1, 2))
            peeled.append(rim[~(first <= bar) | (second > _SECOND * bar)])
        front = np.unique(np.concatenate(peeled))
        layers.append((front, values[front]))
        values[front] = np.nan
    trails = np.isnan(padded[inner]) & (z == z)
    for front, blended in reversed(layers):
        around = np.stack([values[front + way] for way in ways])
        nearest = around[
            np.nan_to_num(np.abs(around - blended), nan=np.inf).argmin(axis=0), range(len(front))
        ]
        values[front] = np.where(blended > nearest / 2, nearest, np.nan)
    return padded[inner], trails
