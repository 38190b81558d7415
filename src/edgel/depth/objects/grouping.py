"""The pieces of one thing are joined, and things that only touch are not."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from edgel.depth.objects.background import BACKGROUND
from edgel.depth.objects.hulls import outside, widths
from edgel.depth.objects.pieces import Crossings, Indices, Pieces
from edgel.depth.surfaces.blocks import GATE, Doubles
from edgel.depth.surfaces.frame import Mask
from edgel.depth.surfaces.masks import joined

# Two surfaces continue each other if they miss by less than their noise and the first of these shares of the
# gap, and if the mean step between them is under the second.
_BEND, _FLUSH = 0.15, 0.05
# Behind something nearer, they must do so at this share of the rows and columns, and at more than so many.
_AGREEING, _FEWEST = 0.6, 4
# Across a hole under this many cells wide, slopes are not asked to agree.
_NARROW = 6
# A gap is bridged up to this many times the longer piece's length. A surface crosses a hole at up to this
# slope.
_LONGEST_GAP, _STEEPEST = 1.5, 1.5
# A vessel's inside sags by this share of its length. With its outside, it is at most this much longer.
_HOLLOW, _COMPACT = 0.02, 1.35
# In metres: a vessel's wall is thinner than this, seen from above.
_WALL = 0.015
# A thing in a vessel stands out in front of it along this share of their border.
_AHEAD = 0.2
# In cells: a strip is narrower than this.
_STRIP = 3
# A part has under this share of its body's cells. A handle is under this share of the body's length thick.
_MINOR, _THIN = 0.35, 0.4
# In metres: how far out its middle lies. Its roots may be hidden behind the body.
_GRIP = 0.03
# A low piece is under this many times as high as its lengths are uncertain.
_LOW = 3.0
# Two tops are level if they differ by under their uncertainty and this share of their height.
_LEVEL = 0.05


class _Pairs:
    """The pairs of pieces that meet, each as the ``small`` and the ``large`` one, with their crossings."""

    def __init__(self, pieces: Pieces, crossings: Crossings, floor: Doubles) -> None:
        self.pieces, self.crossings, self.floor = pieces, crossings, floor
        first, second, count = crossings.first, crossings.second, len(floor)
        self.swapped = pieces.area[first] * count + first > pieces.area[second] * count + second
        keys = np.where(self.swapped, second * count + first, first * count + second)
        keys, self.pair = np.unique(keys, return_inverse=True)
        self.small, self.large = small, large = np.divmod(keys, count)
        self.slack = np.maximum(pieces.slack[small], pieces.slack[large])
        self.direct = self.count(~crossings.hidden)
        self.touch = self.count(~crossings.hidden & (crossings.apart < 2 * self.slack[self.pair]))
        self.smooth = self.count(~crossings.hidden & ~crossings.parted) > 0.7 * self.direct
        step = np.abs(pieces.top[small] - pieces.top[large])
        self.level = step < self.slack + _LEVEL * (pieces.top - floor)[large]
        self.bulges = pieces.hollow < -_HOLLOW * pieces.length - pieces.noise
        self.hollow = pieces.hollow > _HOLLOW * pieces.length + pieces.noise / 2
        # From a low view, a lid this wide falls between two rows of cells. The camera is at a height of 0.
        unseen = pieces.pitch * np.linalg.norm(pieces.centre, axis=1) / np.maximum(-pieces.top, 1e-9)
        self.thin = pieces.lid < (_WALL - unseen) * pieces.length

    def count(self, where: NDArray) -> NDArray:
        return np.bincount(self.pair, where, len(self.small))

    @cached_property
    def _carried_on(self) -> tuple[Mask, Mask, Doubles]:
        """At each crossing: whether the surfaces agree, whether the gap is short, and its width."""
        pieces, found, pair = self.pieces, self.crossings, self.pair
        width = (found.gap + 1) * pieces.pitch[self.large][pair]
        lengths = _LONGEST_GAP * pieces.length[[self.small, self.large]]
        short = width < lengths.max(axis=0)[pair]
        # The noise in a slope grows along the line that it is carried on.
        noise = pieces.noise[self.large][pair] * (GATE + found.gap / 4)
        # A scrap is allowed little bend, or one would be found by chance beyond any wide gap.
        bend = _BEND * np.minimum(width, lengths.min(axis=0)[pair])
        fits = np.abs(found.offset) + np.abs(found.bend) < noise + bend
        # Over a whole border the noise evens out, and a small step shows.
        step = self.count(np.where(fits, np.where(self.swapped, -found.offset, found.offset), 0))
        allowed = self.count(fits * noise) / np.sqrt(np.maximum(self.count(fits), 1))
        return fits & (np.abs(step) < allowed + _FLUSH * self.count(fits * width))[pair], short, width

    def behind(self) -> Indices:
        """The pairs that are one surface, seen on both sides of something nearer."""
        (fits, short, width), found, hidden = self._carried_on, self.crossings, self.crossings.hidden
        # A box's edge may be hidden too.
        fits = fits | ((found.bend > np.abs(found.offset)) & (found.bend < width) & self.level[self.pair])
        told = self.count(hidden & np.isfinite(found.bend))
        agreeing = self.count(hidden & fits & short)
        most = (agreeing > np.maximum(_AGREEING * told, _FEWEST)) & (self.direct < self.count(hidden))
        # What is no higher than its noise would continue anything that slopes down to the support.
        most &= (self.pieces.top - self.floor)[self.small] > self.slack
        return _best(self.small * most, agreeing)

    def bridged(self) -> Mask:
        """One surface, seen on both sides of a hole."""
        (fits, short, width), found = self._carried_on, self.crossings
        near = np.abs(found.step) < self.slack[self.pair] + _STEEPEST * width
        near &= np.isnan(found.bend) | (found.gap < _NARROW)
        return (
            self.count(~found.hidden & found.blank & (found.gap > 1) & short & (fits | near))
            > self.direct / 2
        )

    def vessel(self) -> Mask:
        """A bowl's or a mug's near wall and, behind it, the hollow inside of its far wall: one rim."""
        pieces, small, large = self.pieces, self.small, self.large
        farther = np.where(self.swapped, -1, 1) * np.sign(self.crossings.step) * ~self.crossings.hidden
        inside, wall = np.where(self.count(farther) > 0, (large, small), (small, large))
        together = widths(np.maximum(pieces.reach[small], pieces.reach[large])).max(axis=1)
        compact = together < _COMPACT * np.maximum(pieces.length[small], pieces.length[large]) + self.slack
        lidless = self.hollow[wall] | (pieces.lid[wall] < _WALL * pieces.length[wall])
        return self.level & self.hollow[inside] & lidless & compact & (self.direct > 2)

    def walls(self) -> Mask:
        """Thin walls that meet at one rim, as an open box's do. Solids of one height would show lids."""
        small, large = self.small, self.large
        inside = ~self.bulges[small] | ~self.bulges[large]
        return self.level & self.thin[small] & self.thin[large] & inside & (self.touch > 0)

    def shallow(self) -> Mask:
        """Low pieces of one height with no jump between them. At that height, noise makes the crease."""
        top = self.pieces.top - self.floor
        flat = ~self.bulges[self.small] | ~self.bulges[self.large]
        return self.smooth & self.level & flat & (top[self.large] < _LOW * self.slack)


class _Parts:
    """The same pairs, each piece standing for the body that it has joined so far.

    Each test gives the body that would be a part of the other, or 0.
    """

    def __init__(self, pairs: _Pairs, owner: Indices) -> None:
        self.pairs, self.owner, self.bodies = pairs, owner, pairs.pieces.merged(owner)
        self.sides = owner[pairs.small], owner[pairs.large]
        self.bulges = self._sum(pairs.bulges) > 0
        self.small, self.large = small, large = self._by(self.bodies.area)
        self.out = outside(self.bodies.reach[large], self.bodies.centre[small])
        # Nothing floats, so a small thing that does not reach the support may be a larger one's.
        self.aloft = self.bodies.bottom[small] > pairs.floor[small] + pairs.slack
        self.aloft &= self.bodies.area[small] < _MINOR * self.bodies.area[large]

    def _sum(self, values: NDArray) -> NDArray:
        return np.bincount(self.owner, values, len(self.owner))

    def _by(self, size: Doubles) -> Indices:
        return np.where(size[self.sides[0]] < size[self.sides[1]], self.sides, self.sides[::-1])

    def _flat_at(self, rows: Indices, height: Doubles, slack: Doubles) -> Mask:
        return (self.bodies.bottom[rows] > height - slack) & (self.bodies.top[rows] < height + slack)

    def bottom(self) -> Indices:
        """It lies low within another's rim, and neither bulges nor stands out as a thing in a bowl would."""
        bodies, pairs, found = self.bodies, self.pairs, self.pairs.crossings
        inner, outer = self._by(bodies.length)
        within = outside(bodies.reach[outer], bodies.centre[inner]) < 0
        low = bodies.top[inner] < bodies.top[outer] + pairs.slack / 2
        vessel = (self._sum(pairs.hollow) > 0)[outer] | (pairs.smooth & ~self.bulges[outer])
        # A rod or a panel is thin too, so thin walls take only what lies flat at their foot.
        walled = self._sum(pairs.thin * pairs.pieces.area) > bodies.area / 2
        vessel |= walled[outer] & self._flat_at(inner, bodies.bottom[outer], 2 * pairs.slack)
        nearer = self.owner[np.where(found.step > 0, found.first, found.second)] == inner[pairs.pair]
        ahead = pairs.count(nearer & ~found.hidden & (np.abs(found.step) > pairs.slack[pairs.pair]))
        thing = self.bulges[inner] | (ahead > _AHEAD * pairs.direct)
        return inner * (within & low & vessel & ~thing & (pairs.touch > 0))

    def handle(self) -> Indices:
        """It is thin, and hangs at another's side, between that one's foot and its top."""
        bodies, small, large, slack = self.bodies, self.small, self.large, self.pairs.slack
        top = bodies.top[small]
        between = (top > bodies.bottom[large] + slack) & (top < bodies.top[large] + slack)
        between &= bodies.bottom[small] < bodies.top[large] - slack
        aside = (self.out > -2 * slack) & (self.out < _GRIP + slack) & (self.pairs.direct > 0)
        thin = widths(bodies.reach[small]).min(axis=1) < _THIN * bodies.length[large]
        return small * (self.aloft & between & aside & thin & (bodies.length[small] < 2 * _GRIP))

    def lid(self) -> Indices:
        """It is flat and level with another's top: a strip seen edge on, or a corner that juts out."""
        bodies, small, large, pairs = self.bodies, self.small, self.large, self.pairs
        level = self._flat_at(small, bodies.top[large], pairs.slack)
        strip = bodies.area[small] < _STRIP * pairs.direct
        corner = pairs.count(pairs.crossings.hidden) > pairs.direct
        return small * (self.aloft & level & (strip | corner) & (self.out < bodies.length[large] / 2))


def _best(parts: Indices, merits: NDArray) -> Indices:
    """For each part from 1, its pair of most merit. Joined to that alone, it cannot link two things."""
    at = np.flatnonzero(parts)
    at = at[np.argsort(-merits[at], kind="stable")]
    return at[np.unique(parts[at], return_index=True)[1]]


def group(pieces: Pieces, crossings: Crossings, support: Indices, floor: Doubles) -> Indices:
    """The least label of the thing that each piece belongs to, or 0 for the background.

    ``floor`` is the height of each piece's support.
    """
    count, kept = len(support), support != BACKGROUND
    first, second = (np.where(side < count, side, 0) for side in (crossings.first, crossings.second))
    pairs = _Pairs(pieces, crossings.only((first > 0) & (second > 0) & (kept[first] | kept[second])), floor)
    alike = support[pairs.small] == support[pairs.large]
    shallow = pairs.shallow() & (support[pairs.large] >= 0)
    one = alike & (pairs.bridged() | pairs.vessel() | pairs.walls() | shallow)
    one[pairs.behind()] = True
    parts = _Parts(pairs, joined(count, pairs.small[one], pairs.large[one]))
    part = np.maximum.reduce([parts.bottom(), parts.handle(), parts.lid()])
    one[_best(part * (alike & (parts.small != parts.large)), pairs.touch)] = True
    owner = joined(count, pairs.small[one], pairs.large[one])
    # A wall goes on behind a shelf. What is one with the background is background, if that is most of it.
    return owner * (np.bincount(owner, pieces.area * np.where(kept, 1, -1), count) > 0)[owner]
