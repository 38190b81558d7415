"""What rises from a plane. A book has no jump and no crease, but lies many σ off a plane fitted round it."""

import numpy as np

from edgel.compiled import kernel
from edgel.depth.surfaces.frame import CutFrame, Floats, Mask
from edgel.depth.surfaces.plane_fit import PlaneFit, smoothed

# A pixel is raised if it alone stands this many σ high; or if the mean of its 3x3 does, and it is not low.
_PLAIN, _FAINT, _NOT_LOW = 4.5, 2.5, 0.5
# In that mean a pixel counts for this many σ at most, so that a tall thing does not raise its neighbours.
_CLIP = 4.0
# A pixel this many σ behind a plane is no noise of it. Up to twice that, it is counted in measuring the
# noise.
SUNK = 6.0
# In blocks: the Gaussian over which that noise is pooled.
_POOLING = 4.0
_SIGMA_OVER_MEAN = 1.2533


def relief(frame: CutFrame, fit: PlaneFit, over: Mask, most: float = np.inf) -> tuple[Floats, Mask]:
    """(H, W) elevation above a plane in σ, and the pixels that are raised; of the blocks ``over`` it only.

    Nothing stands behind a support, so the readings that fall behind it measure its noise, whatever stands on
    it. They are measured alone and in threes, place by place, as real noise is correlated and uneven.
    Alone, it is taken to be at ``most`` so many times the fit's own.
    """
    blocks, elevation = fit.blocks, fit.elevation(frame)
    over = over.reshape(blocks.shape)
    mean, sums = np.empty_like(elevation), np.zeros((4, *blocks.shape), np.float32)
    lines = np.zeros((8, elevation.shape[1] + 2), np.float32)
    _pool(elevation, over.repeat(blocks.size, 1), blocks.size, lines, mean, sums)
    pooled = smoothed(sums, _POOLING) + np.float32(1e-3)
    bounds = np.array([(1, 1 / 3), (most, np.inf)], np.float32)[..., None, None]
    gains = 1 / np.clip(_SIGMA_OVER_MEAN * pooled[::2] / pooled[1::2], *bounds)
    gains = np.where(over, gains, np.float32(np.nan)).repeat(blocks.size, 2)
    raised = np.empty(elevation.shape, bool)
    _judge(elevation, mean, gains, blocks.size, raised)
    return elevation, raised


@kernel
def _pool(elevation: Floats, over: Mask, size: int, lines: Floats, mean: Floats, sums: Floats) -> None:
    """The clipped 3x3 mean; and for each block the sum and count of what is negative, alone and in the mean.

    ``lines`` holds three clipped rows, their sum, and those four sums for each column.
    """
    height, width = elevation.shape
    zero, clip, deepest = np.float32(0), np.float32(_CLIP), np.float32(-2 * SUNK)
    column = lines[3]
    for y in range(-1, height):
        ahead = min(y + 1, height - 1)
        line, row, wanted = lines[(y + 1) % 3], elevation[ahead], over[ahead // size]
        for x in range(width):
            line[x + 1] = min(row[x], clip) if wanted[x] & (row[x] > deepest) else zero
        if y < 0:
            continue
        for x in range(width + 2):
            column[x] = lines[0, x] + lines[1, x] + lines[2, x]
        line, out = lines[y % 3], mean[y]
        for x in range(width):
            out[x] = (column[x] + column[x + 1] + column[x + 2]) / np.float32(9)
        for term in range(2):
            values, total, count = out if term else line[1:], lines[4 + 2 * term], lines[5 + 2 * term]
            for x in range(width):
                total[x] -= min(values[x], zero)
                count[x] += np.float32(values[x] < 0)
        if (y + 1) % size == 0 or y == height - 1:
            for term in range(4):
                for block in range(sums.shape[2]):
                    for x in range(block * size, min((block + 1) * size, width)):
                        sums[term, y // size, block] += lines[4 + term, x]
                        lines[4 + term, x] = 0


@kernel
def _judge(elevation: Floats, mean: Floats, gains: Floats, size: int, raised: Mask) -> None:
    for y in range(len(mean)):
        row, means, alone, pooled, out = (
            elevation[y],
            mean[y],
            gains[0, y // size],
            gains[1, y // size],
            raised[y],
        )
        for x in range(len(row)):
            row[x] *= alone[x]
            faint = (means[x] * pooled[x] > np.float32(_FAINT)) & (row[x] > np.float32(_NOT_LOW))
            out[x] = faint | (row[x] > np.float32(_PLAIN))
