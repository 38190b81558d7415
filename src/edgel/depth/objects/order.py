"""What hides what, what lies on what, and so what to pick first."""

import heapq
from collections import defaultdict
from dataclasses import replace

import numpy as np

from edgel.depth.objects.measure import Bodies
from edgel.depth.objects.pieces import Crossings, Indices
from edgel.depth.surfaces.blocks import GATE
from edgel.depth.surfaces.frame import CutFrame, Mask
from edgel.depth.surfaces.masks import Labels

# One object hides another if it is in front at so many places. A step of this many metres needs no jump.
_FEWEST, _PLAIN_STEP = 3, 0.03
# It must be in front at this share of the places where it is behind, or those are cells that strayed.
_OUTVOTED = 0.25
# With more cells of readings than this between two things, something else shows there.
_GAP = 1
# In metres: how far below the top of what it lies on an object may seem to reach, beyond its noise.
_SINK = 0.006


def neighbours(labels: Labels, core: Mask, frame: CutFrame, bodies: Bodies) -> tuple[Indices, Indices]:
    """(2, N) rows of bodies: the pairs ``(nearer, farther)`` that meet at a jump; and all that meet."""
    other = int(max(labels.max(initial=0), bodies.label.max(initial=0))) + 1
    seen = (frame.inverse > 0) & ~frame.flying & (core | (labels == 0))
    found = Crossings.of(frame, (labels + np.int32(other) * (labels == 0)) * seen, hidden=False)
    rows = np.full(other + 1, -1)
    rows[bodies.label] = np.arange(len(bodies.label))
    found = found.only((rows[found.first] >= 0) & (rows[found.second] >= 0))
    first, second, step = rows[found.first], rows[found.second], found.step
    across = np.sqrt(np.maximum(found.apart**2 - step**2, 0))
    jump = found.parted | (np.abs(step) > _PLAIN_STEP + 2 * across)
    jump &= (found.gap <= _GAP) | found.blank
    keys, pair = np.unique(
        np.where(step > 0, first * other + second, second * other + first), return_inverse=True
    )
    pairs = np.array(np.divmod(keys, other))
    counts, opposite = np.bincount(pair, jump), pairs[1] * other + pairs[0]
    at = np.searchsorted(keys, opposite) % max(len(keys), 1)
    least = np.maximum(_FEWEST, _OUTVOTED * counts[at] * (keys[at] == opposite))
    return pairs[:, counts >= least], np.hstack([pairs, pairs[::-1]])


def stacked(bodies: Bodies, meeting: Indices) -> tuple[Bodies, Indices]:
    """The bodies, each box resting on the highest that it lies on; and (2, N) pairs ``(upper, lower)``."""
    upper, lower = meeting
    place = np.einsum("nij,nj->ni", bodies.axes[lower, :2], bodies.middle[upper])
    over = np.all((place > bodies.ends[lower, :2, 0]) & (place < bodies.ends[lower, :2, 1]), axis=1)
    top, slack = bodies.ends[:, 2, 1], GATE * bodies.noise[upper] + _SINK
    lies = over & (bodies.support[upper] == bodies.support[lower])
    lies &= top[lower] < np.minimum(bodies.lowest[upper] + slack, top[upper] - slack / 2)
    ends = bodies.ends.copy()
    ends[upper[lies], 2, 0] = -np.inf
    np.maximum.at(ends[:, 2, 0], upper[lies], top[lower[lies]])
    return replace(bodies, ends=ends), meeting[:, lies]


def picking_order(bodies: Bodies, wanted: Mask, hiding: Indices, lying: Indices) -> list[int]:
    """The wanted rows: the highest first, but none before what hides it or lies on it (a topological sort).

    Where things block each other in a ring, the one with the fewest in its way goes first.
    """
    above = set(zip(*lying.tolist(), strict=True))
    # What lies on a thing goes before it, even where a rim of that thing hides it.
    before = above | {(a, b) for a, b in zip(*hiding.tolist(), strict=True) if (b, a) not in above}
    waits = dict.fromkeys(np.flatnonzero(wanted).tolist(), 0)
    blocked, depths = defaultdict(list), (-bodies.ends[:, 2, 1]).tolist()
    for first, second in before:
        if first in waits and second in waits:
            blocked[first].append(second)
            waits[second] += 1
    heap, order = sorted((count, depths[row], row) for row, count in waits.items()), []
    while heap:
        row = heapq.heappop(heap)[2]
        if waits.pop(row, None) is not None:
            order.append(row)
            for other in filter(waits.__contains__, blocked[row]):
                waits[other] -= 1
                heapq.heappush(heap, (waits[other], depths[other], other))
    return order
