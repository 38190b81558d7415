"""Which of an example's edgels are the part, in order along its curves."""

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.edgels import Edgels
from edgel.shape.examples import Example

# An edge under this share of the example's strong edges is texture or shading, which does not repeat.
FAINTEST = 0.25
# The strong edges are those above this quantile, each edgel counting for its contrast.
STRONG_QUANTILE = 0.6
# A curve whose angles are less certain than this, in radians, may be noise.
NOISIEST = 0.25
# Shorter curves, in edgels, are specks.
SHORTEST = 4
# More points than this add time and no accuracy.
MOST_POINTS = 1200
# Neighbours on a curve lie within this many pixels, and turn by less than a right angle.
LINK = 2.3
# How far outside a box or a mask its own rim may lie, in pixels.
RIM = 1.5
# A mask that holds this share of the picture's border has no rim: it only cuts holes.
CUT_OUT = 0.75


def trace(example: Example, level: int, finer: Edgels | None) -> Edgels:
    """One level's contour, as offsets from the centre of the box, with weights from 0 to 1.

    ``finer`` is the contour of the level below. It stands in beside the picture's border, where a coarse level
    has no room for the edges of a tight crop.
    """
    step = 2**level
    x, y, width, height = example.box
    slack = 0.5 + RIM * max(step / 2, 1)
    edgels = example.source.edgels(
        level, (x - slack, y - slack, x + width - 1 + slack, y + height - 1 + slack)
    )
    edgels = edgels[_wanted(example, edgels, step)]
    edgels = _curves(_moved(edgels, *np.negative(example.centre)), step)
    if finer is None or not len(finer):
        return edgels
    inner, outer = (_clearance(example, each) >= 1.5 * step for each in (edgels, finer))
    rim = finer[~outer][::2]
    columns = zip(_columns(edgels[inner]), _columns(rim), strict=True)
    return Edgels(*(np.concatenate(pair) for pair in columns))


def thinned(contour: Edgels, most: int = MOST_POINTS) -> Edgels:
    """At most this many of a contour's points, evenly spread along it."""
    return contour[np.linspace(0, len(contour) - 1, min(most, len(contour))).astype(int)]


def _columns(edgels: Edgels) -> tuple[NDArray, ...]:
    return edgels.x, edgels.y, edgels.angle, edgels.sigma, edgels.weight


def _moved(edgels: Edgels, x: float, y: float) -> Edgels:
    return Edgels(edgels.x + x, edgels.y + y, edgels.angle, edgels.sigma, edgels.weight)


def _clearance(example: Example, contour: Edgels) -> NDArray:
    """How far each point is from the border of the picture that its edge runs along."""
    (width, height), placed = example.source.size, _moved(contour, *example.centre)
    across = np.abs(np.cos(contour.angle)) > np.abs(np.sin(contour.angle))
    position, length = np.where(across, placed.x, placed.y), np.where(across, width, height)
    return np.minimum(position, length - 1 - position) + 0.5


def _wanted(example: Example, edgels: Edgels, step: int) -> NDArray[np.bool_]:
    mask, ignore = example.mask, example.ignore
    if mask is not None and np.r_[mask[0], mask[-1], mask[:, 0], mask[:, -1]].mean() >= CUT_OUT:
        mask, ignore = None, ~mask if ignore is None else ignore | ~mask
    wanted = np.ones(len(edgels), bool)
    if mask is not None:
        wanted &= _touches(mask, edgels, RIM * max(step / 2, 1))
    if ignore is not None:
        # An edgel is made from the pixels up to this far across it.
        wanted &= ~_touches(ignore, edgels, 1.5 * step)
    return wanted


def _touches(mask: NDArray[np.bool_], edgels: Edgels, reach: float) -> NDArray[np.bool_]:
    """Whether each edgel's normal meets the mask within a distance."""
    along = np.linspace(-reach, reach, 7)[:, None]
    columns = np.rint(edgels.x + along * np.cos(edgels.angle)).astype(int).clip(0, mask.shape[1] - 1)
    rows = np.rint(edgels.y + along * np.sin(edgels.angle)).astype(int).clip(0, mask.shape[0] - 1)
    return mask[rows, columns].any(axis=0)


def _curves(edgels: Edgels, step: int) -> Edgels:
    """The strong, long curves among some edgels."""
    edgels = edgels[(edgels.weight > 0) & (edgels.sigma < 1.5 * NOISIEST)]
    if not len(edgels):
        return edgels
    strong = _strong(edgels.weight)
    edgels = edgels[edgels.weight >= 0.6 * FAINTEST * strong]
    order, curve = _link(edgels, step)
    edgels, length = edgels[order], np.bincount(curve)
    weight, sigma = (np.bincount(curve, values) / length for values in (edgels.weight, edgels.sigma))
    kept = ((length >= SHORTEST) & (weight >= FAINTEST * strong) & (sigma <= NOISIEST))[curve]
    return Edgels(
        edgels.x,
        edgels.y,
        _smoothed(edgels.angle, curve),
        edgels.sigma,
        np.minimum(edgels.weight / strong, 1),
    )[kept]


def _strong(weight: NDArray) -> float:
    ranked = np.sort(weight).astype(float)
    total = np.cumsum(ranked)
    return float(ranked[np.searchsorted(total, STRONG_QUANTILE * total[-1])])


def _smoothed(angle: NDArray, curve: NDArray) -> NDArray:
    """Each angle averaged with its neighbours', which takes the staircase out of a binary silhouette."""
    normal = np.exp(1j * angle)
    total, inside = 2 * normal, curve[2:] == curve[:-2]
    total[1:-1] += inside * (normal[2:] + normal[:-2])
    return np.angle(total)


def _link(edgels: Edgels, step: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """An order that runs along each curve in turn, and the number of the curve at each place in it."""
    x, y = ((values - values.min()) / step + 3 for values in (edgels.x.astype(float), edgels.y.astype(float)))
    cells = np.full((int(y.max()) + 4, int(x.max()) + 4), -1, np.int32)
    # The source has one edgel to a pixel, but these cells are not its pixels: list all that share one.
    order, curve = np.empty((2, len(edgels)), np.int64)
    angle = edgels.angle.astype(float)
    _follow(
        x, y, np.cos(angle), np.sin(angle), np.argsort(-edgels.weight, kind="stable"), cells, order, curve
    )
    return order, curve


@kernel
def _follow(
    x: NDArray,
    y: NDArray,
    nx: NDArray,
    ny: NDArray,
    seeds: NDArray,
    cells: NDArray,
    order: NDArray,
    curve: NDArray,
) -> None:
    """From each seed that is still free, walk to the nearest free edgel ahead; then the same behind."""
    sharing, free = np.empty(len(x), np.int64), np.empty(len(x), np.bool_)
    for index in range(len(x)):
        sharing[index], free[index] = cells[int(y[index]), int(x[index])], True
        cells[int(y[index]), int(x[index])] = index
    count = curves = 0
    for seed in seeds:
        if not free[seed]:
            continue
        start = count
        order[count], curve[count], free[seed] = seed, curves, False
        count += 1
        for way in (-1.0, 1.0):
            here = seed
            while True:
                best, least = -1, LINK
                for row in range(int(y[here]) - 2, int(y[here]) + 3):
                    for column in range(int(x[here]) - 2, int(x[here]) + 3):
                        other = cells[row, column]
                        while other >= 0:
                            dx, dy = x[other] - x[here], y[other] - y[here]
                            ahead = way * (dy * (nx[here] + nx[other]) - dx * (ny[here] + ny[other]))
                            distance = np.sqrt(dx * dx + dy * dy)
                            alike = nx[here] * nx[other] + ny[here] * ny[other] > 0
                            if free[other] and alike and ahead >= distance and distance < least:
                                best, least = other, distance
                            other = sharing[other]
                if best < 0:
                    break
                order[count], curve[count], free[best], here = best, curves, False, best
                count += 1
            if way < 0:
                for index in range((count - start) // 2):
                    order[start + index], order[count - 1 - index] = (
                        order[count - 1 - index],
                        order[start + index],
                    )
        curves += 1
