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
# A handle has under this share of its body's cells, and is under this share of its length thick.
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

    def count(self, where: NDArray) -> NDArray:
        return np.bincount(self.pair, where, len(self.small))

    @cached_property
    def _carried_on(self) -> tuple[Mask, Mask, Doubles]:
        """At each crossing: whether the surfaces agree, whether the gap is short, and its width."""
        pieces, found, pair = self.pieces, self.crossings, self.pair
        width = (found.gap + 1) * pieces.pitch[self.large][pair]
        short = width < _LONGEST_GAP * np.maximum(pieces.length[self.small], pieces.length[self.large])[pair]
        # The noise in a slope grows along the line that it is carried on.
        noise = pieces.noise[self.large][pair] * (GATE + found.gap / 4)
        fits = np.abs(found.offset) + np.abs(found.bend) < noise + _BEND * width
        # Over a whole border the noise evens out, and a small step shows.
        step = self.count(np.where(fits, np.where(self.swapped, -found.offset, found.offset), 0))
        allowed = self.count(fits * noise) / np.sqrt(np.maximum(self.count(fits), 1))
        return fits & (np.abs(step) < allowed + _FLUSH * self.count(fits * width))[pair], short, width

    def behind(self) -> Mask:
        """One surface, seen on both sides of something nearer."""
        (fits, short, width), found, hidden = self._carried_on, self.crossings, self.crossings.hidden
        # A box's edge may be hidden too.
        fits = fits | ((found.bend > np.abs(found.offset)) & (found.bend < width) & self.level[self.pair])
        told = self.count(hidden & np.isfinite(found.bend))
        most = self.count(hidden & fits & short) > np.maximum(_AGREEING * told, _FEWEST)
        return most & (self.direct < self.count(hidden))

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
        inside = np.where(self.count(farther) > 0, large, small)
        together = widths(np.maximum(pieces.reach[small], pieces.reach[large])).max(axis=1)
        compact = together < _COMPACT * np.maximum(pieces.length[small], pieces.length[large]) + self.slack
        return self.level & self.hollow[inside] & compact & (self.direct > 2)

    def bottom(self) -> Mask:
        """A piece that lies low within another's rim and does not bulge, as a thing in a bowl would."""
        pieces, small, large = self.pieces, self.small, self.large
        inner, outer = np.where(pieces.length[small] < pieces.length[large], (small, large), (large, small))
        within = outside(pieces.reach[outer], pieces.centre[inner]) < 0
        low = pieces.top[inner] < pieces.top[outer] + self.slack / 2
        return within & low & (self.hollow[outer] | self.smooth) & ~self.bulges[inner]

    def shallow(self) -> Mask:
        """Low pieces of one height with no jump between them. At that height, noise makes the crease."""
        top = self.pieces.top - self.floor
        flat = ~self.bulges[self.small] | ~self.bulges[self.large]
        return self.smooth & self.level & flat & (top[self.large] < _LOW * self.slack)

    def handle(self) -> Mask:
        """A thin piece at another's side, which reaches neither down to the support nor above the other."""
        pieces, small, large, slack = self.pieces, self.small, self.large, self.slack
        aloft = (pieces.bottom[small] > self.floor[small] + slack) & (
            pieces.top[small] < pieces.top[large] + slack
        )
        out = outside(pieces.reach[large], pieces.centre[small])
        aside = (
            (out > -2 * slack) & (out < _GRIP + slack) & (pieces.bottom[small] < pieces.top[large] - slack)
        )
        thin = widths(pieces.reach[small]).min(axis=1) < _THIN * pieces.length[large]
        thin &= pieces.length[small] < 2 * _GRIP
        return aloft & aside & thin & (pieces.area[small] < _MINOR * pieces.area[large])


def group(pieces: Pieces, crossings: Crossings, support: Indices, floor: Doubles) -> Indices:
    """The least label of the thing that each piece belongs to, or 0 for the background.

    ``floor`` is the height of each piece's support.
    """
    count, kept = len(support), support != BACKGROUND
    first, second = (np.where(side < count, side, 0) for side in (crossings.first, crossings.second))
    pairs = _Pairs(pieces, crossings.only((first > 0) & (second > 0) & (kept[first] | kept[second])), floor)
    alike = support[pairs.small] == support[pairs.large]
    one = alike & (pairs.bridged() | pairs.vessel() | (pairs.shallow() & (support[pairs.large] >= 0)))
    # A part goes with the one neighbour that it touches most, so that it cannot link two things.
    parts = np.flatnonzero(
        alike & ((pairs.bottom() & (pairs.touch > 0)) | (pairs.handle() & (pairs.direct > 0)))
    )
    parts = parts[np.argsort(-pairs.touch[parts], kind="stable")]
    one[parts[np.unique(pairs.small[parts], return_index=True)[1]]] = True
    one |= pairs.behind()
    owner = joined(count, pairs.small[one], pairs.large[one])
    # A wall goes on behind a shelf. What is one with the background is background, if that is most of it.
    return owner * (np.bincount(owner, pieces.area * np.where(kept, 1, -1), count) > 0)[owner]
