"""Which of an example's edgels are the part, at each level, in order along its curves."""

import math
from dataclasses import astuple, replace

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

# An edge under this share of the example's strong edges is texture or shading, which does not repeat.
FAINTEST = 0.25
# A fine level of a soft picture holds only noise, so strong is at least this share of the next levels' strong.
SHARPNESS = 0.6
# A curve whose angles are less certain than this, in radians, may be noise.
NOISIEST = 0.25
# Shorter curves, in edgels, are specks.
SHORTEST = 4
# A level with under this share of the next one's length of curve does not show the part.
SPARSE = 0.4
# A level with fewer points than this says too little about the part to vote with.
FEWEST_TO_VOTE = 28
# The sigma of an edge too soft to show at the level below. It widens the tolerance there.
SOFT = 0.4
# How far outside a box or a mask its own rim may lie, in pixels.
RIM = 1.5
# A mask that holds this share of the picture's border has no rim: it only cuts holes.
CUT_OUT = 0.75


def trace(example: Example) -> list[Edgels]:
    """The part's contour at each level up to the one that votes.

    Points are offsets from the centre of the box, and their weights run from 0 to 1.
    """
    count = min(max(level_of(math.hypot(*example.box[2:]) / 2 / CELLS_IN_RADIUS), 0) + 1, MOST_LEVELS)
    levels = [_wanted(example, level) for level in range(count)]
    strong = [_strong(edgels.weight) for edgels in levels]
    contours: list[Edgels] = []
    for level, edgels in enumerate(levels):
        reference = max(strong[level], SHARPNESS * max(strong[level : level + 4]))
        contour = _curves(edgels, 2**level, reference)
        if level:
            contour = _softened(contour, levels[level - 1], 2**level)
        contour = replace(contour, weight=np.minimum(contour.weight / reference, 1))
        if level:
            contour = _with_rim(contour, contours[-1], 2**level, example.source.size)
        contours.append(contour)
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
    return [thinned(replace(each, x=each.x - x, y=each.y - y)) for each in contours[:count]]


def thinned(contour: Edgels) -> Edgels:
    """At most ``MOST_POINTS`` of a contour's points, evenly spread along it."""
    return contour[np.linspace(0, len(contour) - 1, min(MOST_POINTS, len(contour))).round().astype(int)]


def _wanted(example: Example, level: int) -> Edgels:
    """The edgels that the box and the masks allow, and that stand out of the noise."""
    x, y, width, height = example.box
    rim = RIM * max(2**level / 2, 1)
    window = x - 0.5 - rim, y - 0.5 - rim, x + width - 0.5 + rim, y + height - 0.5 + rim
    edgels, mask, ignore = example.source.edgels(level, window), example.mask, example.ignore
    edgels = edgels[(edgels.weight > 0) & (edgels.sigma < 1.5 * NOISIEST)]
    if mask is not None and np.r_[mask[0], mask[-1], mask[:, 0], mask[:, -1]].mean() >= CUT_OUT:
        mask, ignore = None, ~mask if ignore is None else ignore | ~mask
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


def _curves(edgels: Edgels, step: int, strong: float) -> Edgels:
    """The strong, long curves among some edgels."""
    edgels = edgels[edgels.weight >= 0.6 * FAINTEST * strong]
    if not len(edgels):
        return edgels
    order, curve = link(edgels, step)
    edgels, length = edgels[order], np.bincount(curve)
    weight, sigma = (np.bincount(curve, values) / length for values in (edgels.weight, edgels.sigma))
    kept = (length >= SHORTEST) & (weight >= FAINTEST * strong) & (sigma <= NOISIEST)
    return replace(edgels, angle=_smoothed(edgels.angle, curve))[kept[curve]]


def _smoothed(angle: NDArray, curve: NDArray) -> NDArray:
    """Each angle averaged with its neighbours', which takes the staircase out of a binary silhouette."""
    normal = np.exp(1j * angle)
    total = 2 * normal
    total[1:-1] += (curve[2:] == curve[:-2]) * (normal[2:] + normal[:-2])
    return np.angle(total)


def _softened(contour: Edgels, finer: Edgels, step: int) -> Edgels:
    """Mark the soft edges. A step has the same gradient at the level below, and a ramp has half."""
    if not len(contour):
        return contour
    columns, rows = (np.concatenate(pair) / step for pair in ((contour.x, finer.x), (contour.y, finer.y)))
    columns, rows = ((values - values.min()).astype(int) + 1 for values in (columns, rows))
    strongest, count = np.zeros((rows.max() + 2, columns.max() + 2), np.float32), len(contour)
    np.maximum.at(strongest, (rows[count:], columns[count:]), finer.weight)
    down, across = np.mgrid[-1:2, -1:2].reshape(2, -1, 1)
    below = strongest[rows[:count] + down, columns[:count] + across].max(axis=0)
    return replace(contour, sigma=np.where(below < 0.75 * contour.weight, SOFT, contour.sigma))


def _with_rim(contour: Edgels, finer: Edgels, step: int, size: tuple[int, int]) -> Edgels:
    """A coarse level has no room for the edges of a tight crop, so those come from the level below."""
    inner, rim = contour[_clearance(contour, size) >= 1.5 * step], finer[_clearance(finer, size) < 1.5 * step]
    rim = replace(rim, sigma=np.full(len(rim), SOFT))[::2]
    return Edgels(*np.hstack([astuple(inner), astuple(rim)]))


def _clearance(edgels: Edgels, size: tuple[int, int]) -> NDArray:
    """How far each edgel is from the border of the picture that it runs along."""
    across = np.abs(np.cos(edgels.angle)) > np.abs(np.sin(edgels.angle))
    position, length = np.where(across, edgels.x, edgels.y), np.where(across, *size)
    return np.minimum(position, length - 1 - position) + 0.5
