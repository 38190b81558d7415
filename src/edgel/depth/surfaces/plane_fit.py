"""One plane, fitted against the frame's own noise, with a sensor's slow warp allowed for."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.depth.surfaces.blocks import FEWEST_BLOCKS, GATE, Blocks, Doubles
from edgel.depth.surfaces.frame import CutFrame, Floats, Mask
from edgel.depth.surfaces.masks import dilated

# In blocks: the Gaussians over which the warp is measured, and the noise about it.
_WARP_WIDTH, _NOISE_WIDTH = 2.0, 8.0
# A block that stands this many σ above the warp may be a low object, and does not shape it.
_RAISED = 2.0
_ROUNDS = 2
# A plane with a smaller share of the blocks has no room for a warp.
_WIDE = 0.02
# The weight of a plane's mean, against 1 for a place that its blocks surround.
_PRIOR = np.float32(0.01)


@dataclass(frozen=True, eq=False)
class Plane:
    """The points ``x`` with ``normal @ x + offset == 0``.

    Lengths are metres if the unit is known, and otherwise in the readings' own unit.

    Attributes:
        normal: (3,) unit vector, towards the camera's side.
        offset: The camera's distance from the plane. ``normal @ x + offset`` is a point's height above it.
        mask: (H, W) its pixels.
        rms: Their root mean square distance from it, the sensor's warp included.
    """

    normal: NDArray[np.float64]
    offset: float
    mask: Mask
    rms: float

    def __repr__(self) -> str:
        normal = ", ".join(f"{value:.3f}" for value in self.normal)
        return f"Plane(normal=({normal}), offset={self.offset:.4g}, pixels={self.mask.sum()})"


@dataclass(frozen=True, eq=False)
class PlaneFit:
    """A plane as the sensor reads it: ``w = p·r + warp``.

    Attributes:
        p: (3,) its coefficients.
        members: (N,) which blocks lie on it.
        warp, scatter: For each block, in its rows and columns: the warp, and a pixel's noise about it.
    """

    blocks: Blocks
    p: Doubles
    members: Mask
    warp: Floats
    scatter: Floats

    @classmethod
    # Blocks off the plane may hold any absurd reading.
    @np.errstate(over="ignore", invalid="ignore")
    def of(cls, blocks: Blocks, seed: Mask, free: Mask) -> "PlaneFit":
        """Fit a planar region, and take in the ``free`` blocks that continue it, touching it or not."""
        members, flat = seed, free & (blocks.roughness < GATE)
        wide = np.count_nonzero(seed) > _WIDE * len(seed)
        if not wide:
            flat &= dilated(seed.reshape(blocks.shape), 2).ravel()
        p = blocks.fit(seed)
        off = (blocks.w - p @ blocks.table[:3]).astype(np.float32)
        error, scatter = blocks.error.astype(np.float32), blocks.scatter.astype(np.float32)
        tilt = np.maximum(blocks.mean_squares(p) - off.astype(float) ** 2, 0).astype(np.float32) / scatter**2
        for _ in range(_ROUNDS if wide else 1):
            near, far = (_Among(members, blocks.shape, width) for width in (_WARP_WIDTH, _NOISE_WIDTH))
            warp = near.mean(off * wide)
            # A blur falls short at a border. Blurring what it left makes up most of that (Tukey's twicing).
            warp += near.mean((off - warp) * wide)
            rest = off - warp
            spread = np.maximum(far.mean((rest / error) ** 2), 1)
            # Far from its blocks the warp is not known, but it is likely to be as large as it is near them.
            unknown = near.doubt**2 * np.mean(warp[members] ** 2)
            score = rest / np.sqrt(spread * error**2 + unknown)
            found = (score < _RAISED) & (score > -GATE) & (seed | (flat & (tilt < GATE * spread)))
            if np.count_nonzero(found) >= FEWEST_BLOCKS:
                members = found
        gain = np.maximum(far.mean(tilt + (rest / scatter) ** 2), 0.5)
        # Where the plane is hidden, a block's own noise is that of the thing in front.
        scatter = np.sqrt(gain * near.mean(scatter) ** 2 + unknown / 4)
        return cls(blocks, p, members, warp.reshape(blocks.shape), scatter.reshape(blocks.shape))

    def elevation(self, frame: CutFrame) -> Floats:
        """(H, W) how far each reading lies in front of the plane, in standard deviations."""
        out = np.empty_like(frame.inverse)
        along = interpolation(
            out.shape[1], self.warp.shape[1], self.blocks.size, (self.blocks.size - 1) / 2
        ).T
        warp, gain = self.warp @ along, np.reciprocal(self.scatter) @ along
        _elevation(frame.rays, frame.inverse, self.p, warp, gain, self.blocks.size, out)
        return out

    @property
    def wide(self) -> bool:
        """Whether it has room for a warp, and for things to lie on it."""
        return bool(self.warp.any())

    def plane(self, frame: CutFrame, mask: Mask) -> Plane:
        """The result for users, with these pixels."""
        p = self.blocks.fit(self.members)
        length = float(np.linalg.norm(p))
        squares = np.abs(self.blocks.mean_squares(p) / self.blocks.w**2).compress(self.members)
        offset = frame.scale / length
        return Plane(-p / length, offset, mask, offset * float(np.sqrt(squares.mean())))


def wide_planes(blocks: Blocks) -> Iterator[PlaneFit]:
    """The planes that are wide enough for things to lie on them, the largest first."""
    regions = blocks.regions()
    sizes, free = np.bincount(regions), np.ones(len(regions), bool)
    for label in 1 + np.flatnonzero(sizes[1:] > _WIDE * len(regions)):
        seed = (regions == label) & free
        if np.count_nonzero(seed) > sizes[label] / 2:
            fit = PlaneFit.of(blocks, seed, free)
            free &= ~(seed | fit.members)
            yield fit


def smoothed(values: Floats, width: float) -> Floats:
    """A Gaussian blur of the last two axes, which are short enough for it to be two matrix products."""
    return _gaussian(values.shape[-2], width) @ values @ _gaussian(values.shape[-1], width)


class _Among:
    """Normalised convolution over some blocks. Where none is near, it fades to their mean."""

    def __init__(self, members: Mask, shape: tuple[int, int], width: float) -> None:
        self._at, self._shape, self._width = np.flatnonzero(members), shape, width
        self._weight = smoothed(members.reshape(shape).astype(np.float32), width).ravel() + _PRIOR
        self.doubt = _PRIOR / self._weight

    def mean(self, values: Floats) -> Floats:
        own, spread = values.take(self._at), np.zeros_like(values)
        spread[self._at] = own
        total = smoothed(spread.reshape(self._shape), self._width).ravel()
        return (total + _PRIOR * own.sum() / len(own)) / self._weight


@lru_cache(maxsize=16)
def _gaussian(length: int, width: float) -> Floats:
    apart = np.subtract.outer(np.arange(length), np.arange(length)) / width
    return (np.exp(-0.5 * np.minimum(apart**2, 25)) * (apart**2 < 25) / (width * np.sqrt(2 * np.pi))).astype(
        np.float32
    )


@lru_cache(maxsize=16)
def interpolation(pixels: int, blocks: int, size: int, first: float) -> Floats:
    """The matrix from a value at every ``size`` pixels from ``first`` to one for each pixel, linearly."""
    at = np.clip((np.arange(pixels) - first) / size, 0, blocks - 1)
    return np.maximum(1 - np.abs(at[:, None] - np.arange(blocks)), 0).astype(np.float32)


@kernel
def _elevation(
    rays: Floats, w: Floats, p: Doubles, warp: Floats, gain: Floats, size: int, out: Floats
) -> None:
    """``warp`` and ``gain`` have a row for each row of blocks, and a column for each pixel."""
    a, b, c = np.float32(p[0]), np.float32(p[1]), np.float32(p[2])
    for y in range(len(w)):
        at = min(max((y + 0.5) / size - 0.5, 0.0), len(warp) - 1.0)
        above, below, share = int(at), min(int(at) + 1, len(warp) - 1), np.float32(at - int(at))
        for x in range(w.shape[1]):
            expected = a * rays[0, y, x] + b * rays[1, y, x] + c * rays[2, y, x]
            expected += warp[above, x] + share * (warp[below, x] - warp[above, x])
            out[y, x] = (w[y, x] - expected) * (gain[above, x] + share * (gain[below, x] - gain[above, x]))
