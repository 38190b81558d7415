"""The coarse grid of poses that are voted for."""

import math
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

from edgel.edgels import Window
from edgel.errors import EdgelError
from edgel.shape.rigid.part import Part
from edgel.shape.rigid.poses import ANY_ANGLE, SIGNS, Table
from edgel.shape.search import Range, Search

# From one angle or scale to the next, the part's rim moves by this many cells.
STRIDE = 1.8
# Scales within this ratio share one set of channels.
SCALE_GROUP = 1.7
# How far outside the image the pivot may lie, as a share of the radius.
OVERHANG = 0.3
# A part with a smaller radius than this, in pixels, has no shape.
SMALLEST_RADIUS = 3.0
# Positions times poses: about a minute's work.
MOST_HYPOTHESES = 3e10


@dataclass(frozen=True, eq=False)
class Lattice:
    """The poses of one group of scales.

    Attributes:
        level: Of the edgels that vote.
        cell: The distance between positions, in pixels.
        reach: The most cells from the pivot to a point of the part.
        window: Where the pivot may lie.
        angles, scales: The values tried.
        variants: (V, 2) each flip and sign.
    """

    level: int
    cell: float
    reach: int
    window: Window
    angles: Table
    scales: Table
    variants: Table

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns of positions."""
        left, top, right, bottom = self.window
        if right < left or bottom < top:
            return 0, 0
        return math.ceil((bottom - top) / self.cell) + 1, math.ceil((right - left) / self.cell) + 1

    def __len__(self) -> int:
        return math.prod(self.shape) * len(self.angles) * len(self.scales) * len(self.variants)


def lattices(part: Part, size: tuple[int, int], search: Search, angles: Range, mirror: bool) -> list[Lattice]:
    """The lattices that cover a search, unless it is absurdly large."""
    variants = np.array(list(product((1, -1)[: 1 + mirror], SIGNS[search.polarity])))
    angles = (-math.pi, math.pi) if angles == ANY_ANGLE else angles
    groups = scale_groups(part, size, search.scales)
    found = [_lattice(part, size, search.region, angles, scales, variants) for scales in groups]
    if (count := sum(map(len, found))) > MOST_HYPOTHESES:
        raise EdgelError(
            f"the search has {count:.0e} poses, over the limit of {MOST_HYPOTHESES:.0e}: "
            "narrow its scales, angles or region"
        )
    return [each for each in found if len(each)]


def scale_groups(part: Part, size: tuple[int, int], scales: Range) -> list[Range]:
    """The scales at which a part can be seen, cut into runs that are each searched at one resolution."""
    low = max(scales[0], SMALLEST_RADIUS / part.radius)
    high = min(scales[1], math.hypot(*size) / part.radius)
    if low > high:
        return []
    count = max(math.ceil(math.log(high / low) / math.log(SCALE_GROUP)), 1)
    return list(pairwise([low * (high / low) ** (step / count) for step in range(count + 1)]))


def _lattice(
    part: Part, size: tuple[int, int], region: Window | None, angles: Range, scales: Range, variants: Table
) -> Lattice:
    middle = math.sqrt(scales[0] * scales[1])
    cell, radius = max(part.cell * middle, 1.0), part.radius * middle
    low, high = np.full(2, -OVERHANG * radius), np.add(size, OVERHANG * radius - 1)
    if region is not None:
        # The region holds the centre of the box, and the pivot swings round that.
        pivots = part.pivot.real * variants[:, :1, None] + 1j * part.pivot.imag
        arms = (
            (pivots * np.exp(-1j * np.linspace(*angles, 64)) * np.array(scales)[:, None])
            .reshape(-1, 1)
            .view(float)
        )
        low = np.maximum(low, region[:2] + arms.min(axis=0) - cell)
        high = np.minimum(high, region[2:] + arms.max(axis=0) + cell)
    # Positions lie on the image's own grid, so that a region changes no vote.
    low = np.floor(low / cell) * cell if np.all(low <= high) else low
    window = float(low[0]), float(low[1]), float(high[0]), float(high[1])
    stride, reach = STRIDE * cell / radius, math.ceil(part.radius * scales[1] / cell) + 1
    steps = _steps(*angles, stride), np.exp(_steps(math.log(scales[0]), math.log(scales[1]), stride))
    return Lattice(part.levels(middle).coarse, cell, reach, window, *steps, variants)


def _steps(low: float, high: float, stride: float) -> Table:
    """The middles of equal runs, none longer than the stride."""
    count = max(math.ceil((high - low) / stride), 1)
    return low + (np.arange(count) + 0.5) * (high - low) / count
