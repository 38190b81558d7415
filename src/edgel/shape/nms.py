"""Non-maximum suppression (NMS): one fit for each object.

Fits are taken best first, and each is compared with the better ones that were kept near it. A kind of object
has no exact edges, so its fits are compared by area. Rigid parts may touch, nest and cross, so theirs share
out the edges that they saw. A spatial hash of the kept fits makes the time linear in their number.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgel.compiled import kernel

Table = NDArray[np.float64]
Indices = NDArray[np.int64]

# A fit that has this share of its edges from one better fit, facing the same way, is the same object. Parts
# that touch share an edge too, but face it from opposite sides.
SAME_EDGES = 0.45
# One with this share from any better fits is made of their pieces, unless it scores nearly as well as they.
BORROWED, AS_GOOD = 0.5, 0.9
# The ground between packed parts may have their shape, with the other sign. So if the product of the two
# polarities is under the first of these, the fit must also see the second share of what they do.
REVERSED, AS_WHOLE = -0.7, 0.95
# What a borrowed edge takes from the score of a doubtful fit.
BORROWED_COST = 0.5
# A doubtful fit with this share of its edges on a better part has found that part's own markings.
UNDER = 0.5
# Fits with this intersection over union (IoU) are the inner and the outer edge of one object, if their
# centres are within this many reaches: for a sure fit, and for a doubtful one.
CONCENTRIC, SURE_APART, DOUBTFUL_APART = 0.5, 3.0, 8.0
# The cosine of the largest angle between two edges that are one: 30°.
PARALLEL = 0.866
# So many of a fit's edge points tell a share to within a few hundredths.
SAMPLES = 96

_COMPASS = np.array([np.cos(np.arange(16) * np.pi / 8 + 0.1), np.sin(np.arange(16) * np.pi / 8 + 0.1)])
_CORNERS = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])
# The columns of a fit's row. The spacing is that of its edge points.
_LEFT, _TOP, _RIGHT, _BOTTOM, _AREA, _SCORE, _REACH, _SPACING, _POLARITY = range(9)


@dataclass(frozen=True, eq=False)
class Survivors:
    """The fits that were kept.

    Attributes:
        kept: (K,) their indices, in the order given.
        covered: (K,) the share of each one's area that lies in better ones, at most 1.
    """

    kept: Indices
    covered: Table


def convex_outline(points: ArrayLike) -> Table:
    """(..., 16, 2) the outermost of (..., P, 2) points in 16 directions: their convex hull, nearly."""
    points = np.asarray(points, float)
    return np.take_along_axis(points, (points @ _COMPASS).argmax(axis=-2)[..., None], axis=-2)


def box_corners(centres: Table, linear: Table, size: Sequence[float]) -> Table:
    """(N, 4, 2) a box of this width and height, under (N, 2, 2) linear maps and about (N, 2) centres."""
    return (_CORNERS * size) @ linear.transpose(0, 2, 1) + centres[:, None]


def suppress_by_area(hulls: Table, same: float) -> Survivors:
    """Drop each fit that overlaps a better one too much.

    Args:
        hulls: (N, K, 2) a convex polygon for each fit, best first.
        same: Two fits are one object above this IoU.
    """
    nothing = np.zeros(len(hulls))
    rules = same, 0.0, 0.0
    return _survivors(hulls, (nothing,) * 4, np.empty((0, 4)), nothing, rules)


def suppress_by_edges(
    hulls: Table,
    edges: Sequence[NDArray],
    score: ArrayLike,
    reach: ArrayLike,
    min_score: float,
    sure: float,
    polarity: ArrayLike = 1.0,
) -> Survivors:
    """Drop each fit of a rigid part whose edges better ones explain.

    Args:
        hulls: (N, K, 2) the part's convex outline in each pose, best first.
        edges: For each fit, (M, 4) the x, y and unit normal of the part's points that were seen, in order
            along its curves. The normals are the part's own, placed, and not the image's.
        score: (N,).
        reach: How far apart two edges may lie and be one, in pixels: for all fits, or for each.
        min_score: What a doubtful fit must score on the edges that are its own.
        sure: A fit that scores less is doubtful.
        polarity: The mean sign of each fit's edges in the image.
    """
    counts = np.array([len(each) for each in edges], np.int64)
    points = np.concatenate([*edges, np.empty((0, 4))])
    steps = np.hypot(*np.diff(points[:, :2], axis=0, prepend=points[:1, :2]).T)
    # A geometric mean, in which the leaps from one curve to the next count little.
    logs = np.bincount(np.repeat(np.arange(len(counts)), counts), np.log(steps + 0.1), len(counts))
    spacing = np.exp(logs / np.maximum(counts, 1))
    rules = math.inf, min_score, sure
    return _survivors(hulls, (score, reach, spacing, polarity), points, counts, rules)


def shared_areas(first: Table, second: Table) -> tuple[Table, Table, Table]:
    """The (N,) areas of two (N, K, 2) sets of convex polygons, and of what each pair has in common."""
    (first, own), (second, other) = _wound(first), _wound(second)
    shared = np.empty(len(first))
    _share_all(first, second, _room(max(first.shape[1], second.shape[1])), shared)
    return own, other, shared


def _wound(hulls: Table) -> tuple[Table, Table]:
    """Polygons that all run from x towards y, as a mirror image's does not, and their areas."""
    hulls = np.asarray(hulls, float)
    x, y = hulls[..., 0], hulls[..., 1]
    area = np.sum(x * np.roll(y, -1, axis=1) - y * np.roll(x, -1, axis=1), axis=1) / 2
    return np.ascontiguousarray(np.where(area[:, None, None] < 0, hulls[:, ::-1], hulls)), np.abs(area)


def _room(corners: int) -> Table:
    """Space for clipping. Each side adds a corner at most, but rounding may add more."""
    return np.empty((2, 4 * corners, 2))


def _survivors(
    hulls: Table,
    traits: tuple[ArrayLike, ...],
    points: Table,
    counts: NDArray,
    rules: tuple[float, float, float],
) -> Survivors:
    count = len(hulls)
    kept, covered = np.arange(count), np.zeros(count)
    if count < 2:
        return Survivors(kept, covered[kept])
    hulls, area = _wound(hulls)
    fits = np.empty((count, _POLARITY + 1))
    for column, values in enumerate((area, *traits), _AREA):
        fits[:, column] = values
    margin = 2 * fits[:, _REACH, None]
    fits[:, :_RIGHT], fits[:, _RIGHT:_AREA] = hulls.min(axis=1) - margin, hulls.max(axis=1) + margin
    # With cells of the fits' RMS size, a fit lies in at most nine on average, whatever the sizes are.
    cell = max(math.sqrt(np.mean((fits[:, _RIGHT:_AREA] - fits[:, :_RIGHT]).max(axis=1) ** 2)), 1.0)
    cells = np.floor(fits[:, :_AREA] / cell).astype(np.int64)
    entries = int(np.prod(cells[:, 2:] - cells[:, :2] + 1, axis=1).sum())
    heads, links = np.full(2 * entries + 1, -1), np.empty((entries, 2), np.int64)
    starts = np.append(0, np.cumsum(counts)).astype(np.int64)
    scratch = np.full((2, count), -1), np.empty(SAMPLES, np.bool_), _room(hulls.shape[1])
    points, limits = np.ascontiguousarray(points, float), np.array(rules, float)
    kept = kept[: _greedy(fits, hulls, points, starts, limits, cells, heads, links, *scratch, kept, covered)]
    return Survivors(kept, np.minimum(covered[kept], 1))


@kernel
def _greedy(
    fits: Table,
    hulls: Table,
    points: Table,
    starts: Indices,
    rules: Table,
    cells: Indices,
    heads: Indices,
    links: Indices,
    lists: Indices,
    taken: NDArray[np.bool_],
    room: Table,
    kept: Indices,
    covered: Table,
) -> int:
    """Write the indices that are kept, and count them. ``heads`` and ``links`` chain each bucket's fits."""
    count = entries = 0
    near, asked_by = lists[0], lists[1]
    for own in range(len(fits)):
        neighbours = 0
        for row in range(cells[own, _TOP], cells[own, _BOTTOM] + 1):
            for column in range(cells[own, _LEFT], cells[own, _RIGHT] + 1):
                entry = heads[(row * 40503 + column) % len(heads)]
                while entry >= 0:
                    other, entry = links[entry, 0], links[entry, 1]
                    across = fits[own, _LEFT] < fits[other, _RIGHT] and fits[other, _LEFT] < fits[own, _RIGHT]
                    down = fits[own, _TOP] < fits[other, _BOTTOM] and fits[other, _TOP] < fits[own, _BOTTOM]
                    if across and down and asked_by[other] != own:
                        asked_by[other], near[neighbours] = own, other
                        neighbours += 1
        if _explained(own, near[:neighbours], fits, hulls, points, starts, rules, taken, room, covered):
            continue
        kept[count] = own
        count += 1
        for row in range(cells[own, _TOP], cells[own, _BOTTOM] + 1):
            for column in range(cells[own, _LEFT], cells[own, _RIGHT] + 1):
                bucket = (row * 40503 + column) % len(heads)
                links[entries, 0], links[entries, 1], heads[bucket] = own, heads[bucket], entries
                entries += 1
    return count


@kernel
def _explained(
    own: int,
    near: Indices,
    fits: Table,
    hulls: Table,
    points: Table,
    starts: Indices,
    rules: Table,
    taken: NDArray[np.bool_],
    room: Table,
    covered: Table,
) -> bool:
    """Whether the better fits near one leave it no object of its own."""
    fit, seen = fits[own], starts[own + 1] - starts[own]
    samples, doubtful = min(seen, SAMPLES), fit[_SCORE] < rules[2]
    for sample in range(samples):
        taken[sample] = False
    borrowed, most_lent, lesser = 0, 0, False
    for index in range(len(near)):
        other = near[index]
        better, shared = fits[other], _shared(hulls[own], hulls[other], room)
        union = fit[_AREA] + better[_AREA] - shared
        if shared > rules[0] * union:
            return True
        covered[own] += shared / max(fit[_AREA], 1e-9)
        dx = (fit[_LEFT] + fit[_RIGHT] - better[_LEFT] - better[_RIGHT]) / 2
        dy = (fit[_TOP] + fit[_BOTTOM] - better[_TOP] - better[_BOTTOM]) / 2
        apart = fit[_REACH] * (DOUBTFUL_APART if doubtful else SURE_APART)
        if shared > CONCENTRIC * union and dx * dx + dy * dy < apart * apart:
            return True
        same = lent = under = 0
        theirs, along = points[starts[other] : starts[other + 1]], max(fit[_REACH], better[_SPACING])
        for sample in range(samples):
            point = points[starts[own] + sample * seen // samples]
            if better[_LEFT] < point[0] < better[_RIGHT] and better[_TOP] < point[1] < better[_BOTTOM]:
                facing = _facing(point, theirs, fit[_REACH], along)
                same, lent = same + (facing > 0), lent + (facing != 0)
                borrowed += facing != 0 and not taken[sample]
                taken[sample] |= facing != 0
                under += doubtful and facing >= 0 and _holds(hulls[other], point, 2 * fit[_REACH])
        if same > SAME_EDGES * samples or under > UNDER * samples:
            return True
        if lent > most_lent:
            ground = fit[_POLARITY] * better[_POLARITY] < REVERSED and seen < AS_WHOLE * len(theirs)
            most_lent, lesser = lent, ground or fit[_SCORE] < AS_GOOD * better[_SCORE]
    if borrowed > BORROWED * samples and lesser:
        return True
    return doubtful and borrowed > 0 and fit[_SCORE] * (1 - BORROWED_COST * borrowed / samples) < rules[1]


@kernel
def _facing(point: Table, others: Table, across: float, along: float) -> int:
    """1 or -1 as the nearest parallel edge faces the same way as a point or the other; 0 if there is none."""
    facing = 0
    for index in range(len(others)):
        dx, dy = others[index, 0] - point[0], others[index, 1] - point[1]
        gap = abs(dx * point[2] + dy * point[3])
        if gap <= across and abs(dy * point[2] - dx * point[3]) <= along:
            cos = others[index, 2] * point[2] + others[index, 3] * point[3]
            if abs(cos) > PARALLEL:
                facing, across = 1 if cos > 0 else -1, gap
    return facing


@kernel
def _holds(hull: Table, point: Table, margin: float) -> bool:
    """Whether a point is in a convex polygon whose sides are moved out by a margin."""
    for corner in range(len(hull)):
        dx, dy = hull[corner, 0] - hull[corner - 1, 0], hull[corner, 1] - hull[corner - 1, 1]
        inside = dx * (point[1] - hull[corner, 1]) - dy * (point[0] - hull[corner, 0])
        if inside < -margin * math.sqrt(dx * dx + dy * dy):
            return False
    return True


@kernel
def _shared(first: Table, second: Table, room: Table) -> float:
    """The area common to two convex polygons, by Sutherland and Hodgman's clipping."""
    count = len(first)
    for corner in range(count):
        room[0, corner, 0], room[0, corner, 1] = first[corner, 0], first[corner, 1]
    for side in range(len(second)):
        old, new, written = room[side % 2], room[1 - side % 2], 0
        x, y = second[side, 0], second[side, 1]
        dx, dy = x - second[side - 1, 0], y - second[side - 1, 1]
        for corner in range(count):
            last = corner - 1 if corner else count - 1
            before = dx * (old[last, 1] - y) - dy * (old[last, 0] - x)
            now = dx * (old[corner, 1] - y) - dy * (old[corner, 0] - x)
            if (before < 0) != (now < 0) and written < len(new):
                share = before / (before - now)
                new[written, 0] = old[last, 0] + share * (old[corner, 0] - old[last, 0])
                new[written, 1] = old[last, 1] + share * (old[corner, 1] - old[last, 1])
                written += 1
            if now >= 0 and written < len(new):
                new[written, 0], new[written, 1] = old[corner, 0], old[corner, 1]
                written += 1
        count = written
    area, old = 0.0, room[len(second) % 2]
    for corner in range(count):
        last = corner - 1 if corner else count - 1
        area += old[last, 0] * old[corner, 1] - old[last, 1] * old[corner, 0]
    return max(area / 2, 0.0)


@kernel
def _share_all(first: Table, second: Table, room: Table, shared: Table) -> None:
    for index in range(len(first)):
        shared[index] = _shared(first[index], second[index], room)
