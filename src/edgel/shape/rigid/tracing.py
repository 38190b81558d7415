"""Which of an example's edgels are the part, at each level, in order along its curves."""

import math
from dataclasses import astuple, dataclass, replace

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import Edgels
from edgel.errors import EdgelError
from edgel.shape.examples import Example
from edgel.shape.rigid.chains import link
from edgel.shape.rigid.part import (
    CELLS_IN_RADIUS,
    FEWEST_POINTS,
    MOST_LEVELS,
    MOST_POINTS,
    level_of,
    vote_cell,
)
from edgel.shape.sobel import WEAKEST

# An edge under this share of the example's strong edges is texture or shading, which does not repeat.
FAINTEST = 0.25
# But a mark is kept down to this share, if it is so many edgels long and stands so many times above the
# grain.
FAINTEST_MARK, SHORTEST_MARK, ABOVE_GRAIN = 0.06, 8, 2.5
# Noise and texture make an edgel at over this share of their pixels. A part's own curves seldom do.
GRAINY = 0.12
# A fine level of a soft picture holds only noise, so its strong is at least this share of the next levels'.
SHARPNESS = 0.6
# A curve whose angles are less certain than this, in radians, may be noise.
NOISIEST = 0.25
# Shorter curves, in edgels, are specks.
SHORTEST = 4
# A level with under this share of the next one's length of curve does not show the part.
SPARSE = 0.4
# A level with fewer points than this says too little about the part to vote with.
FEWEST_TO_VOTE = 28
# An edge whose gradient falls below this share at the level below is soft, and gets this sigma, which widens
# its tolerance.
STEEP, SOFT = 0.75, 0.4
# How far outside a box or a mask its own rim may lie, in pixels.
RIM = 1.5
# A mask that holds this share of the picture's border has no rim: it only cuts holes.
CUT_OUT = 0.75
# The rim of a tight crop is blurred pair by pair, so it is thinned to this many points first.
MOST_RIM_POINTS = 1200


@dataclass(frozen=True, eq=False)
class Traced:
    """An example's contours, and the share of its strong contrast down to which they hold its edges."""

    contours: list[Edgels]
    faintest: float


def trace(example: Example) -> Traced:
    """The part's contour at each level up to the one that votes.

    Points are offsets from the centre of the box, and their weights run from 0 to 1.
    """
    count = min(max(level_of(math.hypot(*example.box[2:]) / 2 / CELLS_IN_RADIUS), 0) + 1, MOST_LEVELS)
    levels = [_wanted(example, level) for level in range(count)]
    strong = [_strong(edgels.weight) for edgels in levels]
    strong = [max(strong[level], SHARPNESS * max(strong[level : level + 4])) for level in range(count)]
    # A mark must stand out on the finest level, since the coarser ones smooth the grain away.
    grain = _grain(example, levels[0])
    faintest = [min(max(ABOVE_GRAIN * grain, FAINTEST_MARK * top), FAINTEST * top) for top in strong]
    contours = [_curves(levels[0], 1, strong[0], faintest[0])]
    for level in range(1, count):
        contour = _softened(
            _curves(levels[level], 2**level, strong[level], faintest[level]), levels[level - 1], 2**level
        )
        contour = _with_rim(contour, contours[-1], 2**level, example.source.size)
        contours.append(contour[contour.weight > 0.6 * faintest[level]])
    contours = [
        replace(each, weight=each.weight / each.weight.clip(min=top))
        for each, top in zip(contours, strong, strict=True)
    ]
    for level in reversed(range(count - 1)):
        if len(contours[level]) < SPARSE * 2 * len(contours[level + 1]):
            contours[level] = replace(contours[level + 1], sigma=np.maximum(contours[level + 1].sigma, SOFT))
    if len(contours[0]) < FEWEST_POINTS:
        raise EdgelError(
            "the example has no edges to learn: it needs contrast, and background round the part"
        )
    top = level_of(vote_cell(thinned(contours[0])))
    count = next((n for n in range(1, count) if n > top or len(contours[n]) < FEWEST_TO_VOTE), count)
    x, y = example.centre
    contours = [thinned(replace(each, x=each.x - x, y=each.y - y)) for each in contours[:count]]
    return Traced(contours, faintest[0] / strong[0])


def thinned(contour: Edgels, most: int = MOST_POINTS) -> Edgels:
    """At most so many of a contour's points, evenly spread along it."""
    return contour[np.linspace(0, len(contour) - 1, min(most, len(contour))).round().astype(int)]


def _wanted(example: Example, level: int) -> Edgels:
    """The edgels that the box and the masks allow, and that stand out of the noise."""
    x, y, width, height = example.box
    rim = RIM * max(2**level / 2, 1)
    window = x - 0.5 - rim, y - 0.5 - rim, x + width - 0.5 + rim, y + height - 0.5 + rim
    edgels, mask, ignore = example.source.edgels(level, window), example.mask, example.ignore
    edgels = edgels[(edgels.weight > 0) & (edgels.sigma < 1.5 * NOISIEST)]
    if mask is not None and np.r_[mask[0], mask[-1], mask[:, 0], mask[:, -1]].mean() >= CUT_OUT:
        ignore = ~mask if ignore is None else ignore | ~mask
        mask = None
    if mask is not None:
        edgels = edgels[_touches(mask, edgels, rim)]
    # An edgel is made from the pixels up to a step and a half across it.
    return edgels if ignore is None else edgels[~_touches(ignore, edgels, 1.5 * 2**level)]


def _touches(mask: NDArray[np.bool_], edgels: Edgels, reach: float) -> NDArray[np.bool_]:
    """Whether each edgel's normal meets the mask within a distance."""
    along = np.linspace(-reach, reach, 7)[:, None]
    columns = np.rint(edgels.x + along * np.cos(edgels.angle)).astype(int).clip(0, mask.shape[1] - 1)
    rows = np.rint(edgels.y + along * np.sin(edgels.angle)).astype(int).clip(0, mask.shape[0] - 1)
    return mask[rows, columns].any(axis=0)


def _strong(weight: NDArray) -> float:
    """The contrast above which edgels hold half of the gradient's energy."""
    ranked = np.sort(np.append(weight, 0.0))
    energy = np.cumsum(ranked**2)
    return float(ranked[np.searchsorted(energy, energy[-1] / 2)])


def _grain(example: Example, edgels: Edgels) -> float:
    """The contrast that an example's noise and texture reach."""
    if not len(edgels):
        return 0.0
    area = example.box[2] * example.box[3]
    count = int(GRAINY * (area if example.mask is None else min(area, example.mask.sum())))
    noise = WEAKEST * float(np.median(edgels.weight * edgels.sigma))
    return max(float(np.sort(edgels.weight)[-1 - count]) if count < len(edgels) else 0.0, noise)


def _curves(edgels: Edgels, step: int, strong: float, faintest: float) -> Edgels:
    """The curves among some edgels that are strong, or else long and at least so faint."""
    edgels = edgels[edgels.weight >= 0.6 * faintest]
    if not len(edgels):
        return edgels
    order, curve = link(edgels, step)
    edgels, length = edgels[order], np.bincount(curve)
    weight, sigma = (np.bincount(curve, values) / length for values in (edgels.weight, edgels.sigma))
    kept = (length >= SHORTEST) & (weight >= FAINTEST * strong) & (sigma <= NOISIEST)
    kept |= (
        (length * step >= SHORTEST_MARK) & (length >= SHORTEST) & (weight >= faintest) & (sigma <= NOISIEST)
    )
    return replace(edgels, angle=_smoothed(edgels.angle, curve))[kept[curve]]


def _smoothed(angle: NDArray, curve: NDArray) -> NDArray:
    """Each angle averaged with its neighbours', which takes the staircase out of a binary silhouette."""
    normal = np.exp(1j * angle)
    total = 2 * normal
    total[1:-1] += (curve[2:] == curve[:-2]) * (normal[2:] + normal[:-2])
    return np.angle(total)


def _softened(contour: Edgels, finer: Edgels, step: int) -> Edgels:
    """Mark the soft edges. A step has the same gradient at the level below, and a ramp has half."""
    if not len(contour) or not len(finer):
        return contour
    cells = np.rint((finer.x + 1j * finer.y) * 2 / step)
    order = np.argsort(cells, kind="stable")
    around = (np.arange(-1, 2)[:, None] + 1j * np.arange(-1, 2)).reshape(-1, 1)
    wanted = np.rint((contour.x + 1j * contour.y) * 2 / step) + around
    nearby = order[np.searchsorted(cells[order], wanted).clip(max=len(order) - 1)]
    below = (cells[nearby] == wanted) * finer.weight[nearby] * np.cos(finer.angle[nearby] - contour.angle)
    return replace(contour, sigma=np.where(below.max(axis=0) < STEEP * contour.weight, SOFT, contour.sigma))


def _with_rim(contour: Edgels, finer: Edgels, step: int, size: tuple[int, int]) -> Edgels:
    """A coarse level has no room for the edges of a tight crop, so those come from the level below."""
    inner = contour[_clearance(contour, size) >= 1.5 * step]
    near = thinned(finer[_clearance(finer, size) < 1.5 * step], MOST_RIM_POINTS)
    rim, (x, y) = near[::2], (near.x - near.x[::2, None], near.y - near.y[::2, None])
    # The level's blur is applied by hand: it lets the two sides of a thin line cancel.
    pooled = np.exp(-0.5 * (x * x + y * y) / (0.8 * step) ** 2) * np.cos(near.angle - rim.angle[:, None])
    kept = pooled @ near.weight / (np.maximum(pooled, 0) @ near.weight)
    rim = replace(rim, sigma=np.full(len(rim), SOFT), weight=rim.weight * kept)
    return Edgels(*np.hstack([astuple(inner), astuple(rim)]))


def _clearance(edgels: Edgels, size: tuple[int, int]) -> NDArray:
    """How far each edgel is from the border of the picture that it runs along."""
    across = np.abs(np.cos(edgels.angle)) > np.abs(np.sin(edgels.angle))
    position, length = np.where(across, edgels.x, edgels.y), np.where(across, *size)
    return np.minimum(position, length - 1 - position) + 0.5
