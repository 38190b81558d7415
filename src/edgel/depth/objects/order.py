"""What hides what, what lies on what, and so what to pick first."""

import heapq

import numpy as np

from edgel.depth.objects.measure import Body
from edgel.depth.objects.pieces import Crossings
from edgel.depth.surfaces.frame import CutFrame
from edgel.depth.surfaces.masks import Labels

Pairs = set[tuple[int, int]]

# One object hides another if it is in front at so many places. A step of this many metres needs no jump.
_FEWEST, _PLAIN_STEP = 2, 0.03


def neighbours(labels: Labels, frame: CutFrame) -> tuple[Pairs, Pairs]:
    """The pairs of labels ``(nearer, farther)`` that meet at a jump; and all that meet, both ways round."""
    other = int(labels.max(initial=0)) + 1
    seen = (frame.inverse > 0) & ~frame.flying
    found = Crossings.of(frame, np.where(labels > 0, labels, np.int32(other)) * seen, hidden=False)
    meet = (found.first != other) & (found.second != other)
    first, second, step = found.first[meet], found.second[meet], found.step[meet]
    across = np.sqrt(np.maximum(found.apart[meet] ** 2 - step**2, 0))
    jump = found.parted[meet] | (np.abs(step) > _PLAIN_STEP + 2 * across)
    keys = np.where(step > 0, first * other + second, second * other + first)
    hiding, counts = np.unique(keys[jump], return_counts=True)
    met = {divmod(key, other) for key in np.unique(keys).tolist()}
    return {divmod(key, other) for key in hiding[counts >= _FEWEST].tolist()}, met | {(b, a) for a, b in met}


def stacked(bodies: list[Body], meeting: Pairs) -> tuple[list[Body], Pairs]:
    """The bodies, each box resting on the highest that holds it; and the pairs ``(upper, lower)``."""
    known = {body.label: body for body in bodies}
    pairs = {(a, b) for a, b in meeting if a in known and b in known and known[b].holds(known[a])}
    levels: dict[int, float] = {}
    for upper, lower in pairs:
        levels[upper] = max(levels.get(upper, -np.inf), known[lower].ends[2, 1])
    return [body.standing_at(levels[body.label]) if body.label in levels else body for body in bodies], pairs


def picking_order(bodies: list[Body], before: Pairs) -> list[Body]:
    """The highest first, but none ahead of one that must go ``before`` it (a topological sort).

    Where things block each other in a ring, the one with the fewest in its way goes first.
    """
    known = {body.label: body for body in bodies}
    blocked: dict[int, list[int]] = {label: [] for label in known}
    waits = dict.fromkeys(known, 0)
    for first, second in before:
        if first in known and second in known:
            blocked[first].append(second)
            waits[second] += 1

    def entry(label: int) -> tuple[int, float, int]:
        return waits[label], -known[label].ends[2, 1], label

    heap, order = sorted(map(entry, known)), []
    while heap:
        label = heapq.heappop(heap)[2]
        if label in known:
            order.append(known.pop(label))
            for other in blocked[label]:
                waits[other] -= 1
                if other in known:
                    heapq.heappush(heap, entry(other))
    return order
