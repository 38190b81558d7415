"""A frame in square blocks, each with its least-squares plane, and the planar regions that they grow into.

On a plane, inverse depth is linear in the ray: ``w = p·r``. A block keeps the sums that the fit needs, so a
region's fit is the sum of its blocks', as in CAPE (Proença and Gao, 2018).
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import i64, kernel
from edgel.depth.surfaces.frame import CutFrame, Floats, Mask, terrace

Doubles = NDArray[np.float64]

# A frame has about this many blocks each way, of at least this many pixels each way.
_BLOCKS, _SMALLEST = 56, 4
# A block is fitted if this share of it has readings.
_FILLED = 0.6
# In standard deviations: what a plane's blocks may differ by, and its pixels.
GATE = 3.0
# A sensor bends a plane slowly, by up to about this share of its depth.
WARP = 0.015
# Float32 rounding, as a share of the depth. A perfect sensor has this much noise.
ROUNDING = 2e-6
# A frame with no plane in it would give its relief as noise. Real correlated noise stays under this many σ.
_MOST_GAIN = 4.0
FEWEST_BLOCKS = 6
# The median size of a second difference of noise, in its σ.
_MEDIAN_BEND = 0.6745 * math.sqrt(6)
# A step of this many σ is nearly all of the noise.
_TERRACED = 2.8
# So many of the largest regions are compared in pairs. Two on one plane have normals within this cosine.
_MOST_JOINED, _SAME_NORMAL = 64, 0.995


@dataclass(frozen=True, eq=False)
class Blocks:
    """The N blocks of a frame, row by row.

    Attributes:
        size, angle: Their side in pixels, and in radians.
        shape: How many rows and columns of them there are.
        moments: (N, 4, 4) mean of ``q qᵀ`` over each, with ``q`` the ray and then the inverse depth.
        table: (7, N) the properties below, in their order.
    """

    size: int
    angle: float
    shape: tuple[int, int]
    moments: Doubles
    table: Doubles

    @classmethod
    def of(cls, frame: CutFrame) -> "Blocks":
        """Fit every block."""
        height, width = frame.inverse.shape
        size = max(_SMALLEST, round(math.sqrt(height * width) / _BLOCKS))
        shape = -(-height // size), -(-width // size)
        sums = np.zeros((shape[0] * shape[1], 17))
        _sum_blocks(
            frame.rays, frame.inverse, frame.sigma, frame.flying, frame.cut_right, frame.cut_down, size, sums
        )
        count = len(sums)
        moments, table, planes = np.empty((count, 4, 4)), np.empty((7, count)), np.zeros((count, 3))
        _fit_each(sums, _FILLED * size * size, moments, planes, table)
        sigma, roughness = table[4], table[6]
        # Rounding with little noise under it leaves terraces, which no averaging evens out.
        least = step / 2 if (step := terrace(frame.noise)) > _TERRACED else 0.0
        gain = max(_gain(roughness), 0.5, least)
        roughness /= gain
        bends = np.empty(2 * count)
        bends = bends[: _bends(table, planes, shape[1], bends)]
        table[5] = sigma * max(_gain(bends), 2 / size, least)
        sigma *= gain
        return cls(size, size / abs(frame.camera.fx), shape, moments, table)

    @property
    def ray(self) -> Doubles:
        """(N, 3) each block's mean ray."""
        return self.table[:3].T

    @property
    def w(self) -> Doubles:
        """(N,) its mean inverse depth; NaN if it has too few readings."""
        return self.table[3]

    @property
    def scatter(self) -> Doubles:
        """(N,) the standard deviation of a pixel about its block's plane, if the block is planar."""
        return self.table[4]

    @property
    def error(self) -> Doubles:
        """(N,) that of a block's mean. Both are measured, because real noise is correlated."""
        return self.table[5]

    @property
    def roughness(self) -> Doubles:
        """(N,) the block's own RMS over ``scatter``; inf if it holds a jump or has too few readings."""
        return self.table[6]

    def regions(self) -> NDArray[np.int32]:
        """(N,) labels from 1 of the planar regions, the largest first; 0 for a block in none.

        Each is grown from its flattest block. Regions that continue each other across a gap are one.
        """
        labels, queue = np.zeros(len(self.w), np.int32), np.empty(len(self.w), np.int32)
        seeds = np.flatnonzero(self.roughness < GATE / 1.5)
        seeds = seeds[np.argsort(self.roughness[seeds])]
        planes = np.zeros((len(labels) // FEWEST_BLOCKS + 2, 3))
        count = _grow(self.moments, self.table, seeds, self.shape[1], labels, queue, np.empty((4, 4)), planes)
        sizes = np.bincount(labels, minlength=count + 1) * (np.arange(count + 1) > 0)
        order = np.argsort(-sizes, kind="stable")[: min(count, _MOST_JOINED)]
        means = np.array([np.bincount(labels, column)[order] for column in self.table[:6]]) / sizes[order]
        # Row i, column j: how far region j lies from the plane of region i, in its blocks' σ.
        off = np.abs(means[3] - planes[order] @ means[:3]) / means[5]
        normals = planes[order] / np.linalg.norm(planes[order], axis=1, keepdims=True)
        coplanar = np.triu((off < GATE) & (normals @ normals.T > _SAME_NORMAL), 1)
        owner = np.arange(count + 1)
        for larger, smaller in zip(*np.nonzero(coplanar), strict=True):
            if owner[order[larger]] == order[larger] and owner[order[smaller]] == order[smaller]:
                owner[order[smaller]] = order[larger]
        sizes = np.bincount(owner, sizes, count + 1)
        rank = np.empty(count + 1, np.int32)
        rank[np.argsort(-sizes, kind="stable")] = np.arange(1, count + 2)
        return (rank * (sizes > 0))[owner][labels]

    def fit(self, members: NDArray) -> Doubles:
        """The weighted least-squares ``p`` of some blocks."""
        plane = np.empty(3)
        _fit_some(self.moments, self.scatter, members, np.zeros((4, 4)), plane)
        return plane

    def mean_squares(self, p: Doubles) -> Doubles:
        """(N,) mean square of each block's residuals from a plane."""
        q = np.append(p, -1)
        return self.moments.reshape(-1, 16) @ np.outer(q, q).ravel()

    def middles(self, values: NDArray) -> NDArray:
        """The value at each block's middle pixel, from (..., H, W) values."""
        rows, columns = (
            np.minimum(np.arange(count) * self.size + self.size // 2, length - 1)
            for count, length in zip(self.shape, values.shape[-2:], strict=True)
        )
        return values.take(rows, -2).take(columns, -1)

    def spread(self, values: NDArray, shape: tuple[int, ...]) -> NDArray:
        """A value for each block as one for each pixel."""
        return values.reshape(self.shape).repeat(self.size, 1)[:, : shape[1]].repeat(self.size, 0)[: shape[0]]


def _gain(ratios: NDArray) -> float:
    """The median of measured errors over σ."""
    ratios = ratios[np.isfinite(ratios)]
    return (
        min(float(np.partition(ratios, len(ratios) // 2)[len(ratios) // 2]), _MOST_GAIN)
        if len(ratios)
        else 1.0
    )


@kernel
def _sum_blocks(
    rays: Floats,
    w: Floats,
    sigma: Floats,
    flying: Mask,
    cut_right: Mask,
    cut_down: Mask,
    size: int,
    sums: Doubles,
) -> None:
    """For each block: ten products, the ray, ``w``, σ, and the counts of readings and of cuts inside."""
    height, width = w.shape
    columns = (width + size - 1) // size
    for y in range(height):
        inner = (y + 1) % size != 0
        for column in range(columns):
            at, stop = (y // size) * columns + column, min((column + 1) * size, width)
            aa = ab = ac = ad = bb = bc = bd = cc = cd = dd = sa = sb = sc = sd = noise = 0.0
            count = cuts = 0
            for x in range(np.uint64(column * size), np.uint64(stop)):
                cuts += (cut_right[y, x] & (x + 1 < stop)) | (cut_down[y, x] & inner)
                if w[y, x] > 0 and not flying[y, x]:
                    a, b, c = np.float64(rays[0, y, x]), np.float64(rays[1, y, x]), np.float64(rays[2, y, x])
                    d = np.float64(w[y, x])
                    aa, ab, ac, ad, bb = aa + a * a, ab + a * b, ac + a * c, ad + a * d, bb + b * b
                    bc, bd, cc, cd, dd = bc + b * c, bd + b * d, cc + c * c, cd + c * d, dd + d * d
                    sa, sb, sc, sd, noise = sa + a, sb + b, sc + c, sd + d, noise + sigma[y, x]
                    count += 1
            row = (aa, ab, ac, ad, bb, bc, bd, cc, cd, dd, sa, sb, sc, sd, noise, float(count), float(cuts))
            for term in range(17):
                sums[at, term] += row[term]


@kernel
def _solve(moments: Doubles, plane: Doubles) -> None:
    """The normal equations, by Gaussian elimination. They are symmetric and positive, so need no pivot."""
    m = moments
    first, second = m[0, 1] / m[0, 0], m[0, 2] / m[0, 0]
    b, c, rest = m[1, 1] - first * m[0, 1], m[1, 2] - first * m[0, 2], m[1, 3] - first * m[0, 3]
    plane[2] = (m[2, 3] - second * m[0, 3] - c / b * rest) / (m[2, 2] - second * m[0, 2] - c * c / b)
    plane[1] = (rest - c * plane[2]) / b
    plane[0] = m[0, 3] / m[0, 0] - first * plane[1] - second * plane[2]


@kernel
def _mean_square(moments: Doubles, block: int, plane: Doubles) -> float:
    """Of a block's residuals from a plane."""
    total = moments[block, 3, 3]
    for i in range(3):
        total -= 2 * plane[i] * moments[block, i, 3]
        for j in range(3):
            total += plane[i] * plane[j] * moments[block, i, j]
    return total


@kernel
def _fit_each(sums: Doubles, fewest: float, moments: Doubles, planes: Doubles, table: Doubles) -> None:
    """Fill in the moments, each block's plane, and the table, with the sensor's σ for the scatter."""
    for at in range(len(sums)):
        count, term = max(sums[at, 15], 1.0), 0
        for i in range(4):
            table[i, at] = sums[at, 10 + i] / count
            for j in range(i, 4):
                moments[at, i, j] = moments[at, j, i] = sums[at, term] / count
                term += 1
        if count < fewest:
            table[3, at] = np.nan
        table[4, at], table[6, at] = math.hypot(sums[at, 14] / count, ROUNDING * table[3, at]), np.inf
        if count >= fewest and sums[at, 16] == 0:
            _solve(moments[at], planes[at])
            roughness = math.sqrt(abs(_mean_square(moments, at, planes[at]))) / table[4, at]
            table[6, at] = roughness if roughness >= 0 else np.inf


@kernel
def _bends(table: Doubles, planes: Doubles, columns: int, out: Doubles) -> int:
    """Write the second differences of three smooth blocks in a line, in the sensor's σ, and count them."""
    count, size = 0, len(planes)
    for at in range(size):
        for stride in (i64(1), columns):
            before, after = at - stride, at + stride
            inside = before >= 0 and after < size and (stride > 1 or 0 < at % columns < columns - 1)
            if inside and max(table[6, before], table[6, at], table[6, after]) < GATE:
                bend = _residual(table, before, planes[at]) + _residual(table, after, planes[at])
                out[count] = abs(bend) / (table[4, at] * _MEDIAN_BEND)
                count += 1
    return count


@kernel
def _fit_some(moments: Doubles, scatter: Doubles, members: Mask, total: Doubles, plane: Doubles) -> None:
    for at in range(len(members)):
        if members[at]:
            weight = 1 / scatter[at] ** 2
            for i in range(4):
                for j in range(4):
                    total[i, j] += weight * moments[at, i, j]
    _solve(total, plane)


@kernel
def _residual(table: Doubles, at: int, plane: Doubles) -> float:
    return table[3, at] - plane[0] * table[0, at] - plane[1] * table[1, at] - plane[2] * table[2, at]


@kernel
def _grow(
    moments: Doubles,
    table: Doubles,
    seeds: NDArray,
    columns: int,
    labels: NDArray,
    queue: NDArray,
    total: Doubles,
    planes: Doubles,
) -> int:
    """Region growing. A block joins if it has the slope, continues its neighbour, and is within the warp.

    Each region's plane is written to its row of ``planes``, and the number of regions is returned.
    """
    label = 0
    for seed in seeds:
        if labels[seed]:
            continue
        label += 1
        plane = planes[label]
        labels[seed], queue[0], head, count = label, seed, 0, 1
        while head < count:
            here = i64(queue[head])
            for i in range(4):
                for j in range(4):
                    total[i, j] = (total[i, j] if head else 0.0) + moments[here, i, j] / table[4, here] ** 2
            _solve(total, plane)
            head += 1
            # The slope of a plane through few blocks is itself uncertain.
            doubt = 1 + 6 / head
            for side in range(4):
                other = here + (2 * (side % 2) - 1) * (columns if side > 1 else 1)
                if not 0 <= other < len(labels) or (side < 2 and other // columns != here // columns):
                    continue
                if labels[other] or not table[6, other] < GATE:
                    continue
                off, warp = _residual(table, other, plane), WARP * table[3, other]
                noise = GATE * GATE * doubt * table[5, other] ** 2
                # Over one block the warp changes by a small part of its size.
                drift = (warp / 20) ** 2
                tilt = _mean_square(moments, other, plane) - off * off
                if (
                    off * off < noise + warp * warp
                    and (off - _residual(table, here, plane)) ** 2 < 2 * noise + drift
                    and tilt < (GATE * table[4, other] / 1.5) ** 2 + drift / 6
                ):
                    labels[other], queue[count] = label, other
                    count += 1
        if count < FEWEST_BLOCKS:
            for index in range(count):
                labels[queue[index]] = 0
            label -= 1
    return label
