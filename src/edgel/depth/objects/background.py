"""Which pieces stand on a support, and which are furniture, walls or the room behind."""

import numpy as np

from edgel.depth.objects.bins import RIM
from edgel.depth.objects.hulls import DIRECTIONS, SIDES, outside, widths
from edgel.depth.objects.pieces import Crossings, Indices, Pieces
from edgel.depth.objects.supports import FLOOR, FURNITURE, Furniture, Support
from edgel.depth.surfaces.blocks import WARP, Doubles
from edgel.depth.surfaces.frame import Mask

NO_SUPPORT, BACKGROUND = -1, -2

# In metres: the largest object, and the largest that runs out of the frame.
_LARGEST, _LARGEST_CROPPED = 2.0, 0.7
# A piece that runs beside a support for this share of its length is a wall. So is one with this share of its
# cells where a bin's walls are.
_WALL = 0.6
# A thing this long and this high, in metres, is in front along this share of its outline. A back wall is not.
_PANEL, _OWNED = (0.3, 0.1), 0.06
# In metres: a piece this long, this thin and this far over a support is a shelf, if it meets the background.
_BOARD = 0.5, 0.04, 0.2
# A table's leg is no wider than this, and this many times as high.
_LEG, _SLENDER = 0.1, 2.5
# A piece is part of the background if this share of its border runs smoothly into that. If it does not touch
# a support, each contact counts this many times, smooth or not.
_ATTACHED, _HANGING = 0.2, 3


class _Borders:
    """The crossings without a third piece between, from the side of each piece."""

    def __init__(self, pieces: Pieces, crossings: Crossings) -> None:
        direct, self.count = crossings.only(~crossings.hidden), len(pieces.area)
        own, other = np.append(direct.first, direct.second), np.append(direct.second, direct.first)
        ours = own < self.count
        self.length = np.bincount(own[ours], minlength=self.count)
        ahead = np.append(direct.step, -direct.step)[ours] > pieces.slack[own[ours]]
        self.owned = np.bincount(own[ours], ahead, self.count)
        touching = np.flatnonzero(ours)[np.tile(direct.apart, 2)[ours] < 2 * pieces.slack[own[ours]]]
        self.own, self.other, self.smooth = (
            own[touching],
            other[touching],
            np.tile(~direct.parted, 2)[touching],
        )

    def touch(self, support: int) -> Mask:
        return np.bincount(self.own[self.other == self.count + support], minlength=self.count) > 0


def standing(pieces: Pieces, crossings: Crossings, furniture: Furniture, walled: Doubles) -> Indices:
    """For each piece the index of the support that it stands on, ``NO_SUPPORT`` or ``BACKGROUND``.

    In ``crossings`` the supports' labels follow the pieces'. ``walled`` counts each piece's cells
    on a bin's walls.
    """
    size, slack = np.maximum(pieces.length, pieces.top - pieces.bottom), pieces.slack
    fixed = (size > np.where(pieces.cropped, _LARGEST_CROPPED, _LARGEST)) | (pieces.area == 0)
    fixed |= walled > _WALL * pieces.area
    if not furniture.supports:
        return np.where(fixed | (pieces.cropped & (size > FURNITURE)), BACKGROUND, NO_SUPPORT)

    borders = _Borders(pieces, crossings)
    tall = (pieces.length > _PANEL[0]) & (pieces.top - pieces.bottom > _PANEL[1])
    fixed |= tall & (borders.owned < _OWNED * borders.length)
    levels = np.array([one.under(pieces.centre) for one in furniture.supports])
    support, under = np.full(len(size), BACKGROUND), np.full(len(size), -np.inf)
    overhead = np.full(len(size), -np.inf)
    # From above, a thing hides its own sides. Only the gap under it that would show says that it floats.
    aslant = np.sin(np.arctan2(np.hypot(*pieces.centre[:, :2].T), -pieces.centre[:, 2]))
    landed, inside = np.zeros((2, len(size)), bool)
    for index, (one, level) in enumerate(zip(furniture.supports, levels, strict=True)):
        out, contact, near = (
            outside(one.reach, pieces.centre),
            borders.touch(index),
            not furniture.distant[index],
        )
        beside = out > -slack - RIM
        # Two walls that meet in a corner have their middle over the support, and are longer than it.
        wall = (beside | (pieces.length > widths(one.reach).max())) & _runs_along(pieces, one)
        fixed |= _frame_of_support(pieces, level, out, contact)
        fixed |= wall & contact & near & (pieces.bottom > level - FLOOR / 2)
        over = (out < slack) | (contact & (out < pieces.length + slack))
        # In a pile, the support may be the tops of the lowest things, and the others go on below it.
        piled = ~beside & (pieces.centre[:, 2] > level + slack + RIM)
        rests = piled | (pieces.bottom > level - 2 * slack - RIM)
        rests &= (pieces.bottom - level) * (aslant if near else 1) < np.maximum(3 * size, FURNITURE / 2)
        chosen = over & rests & ~wall & (near | ~pieces.cropped) & (level > under)
        support[chosen], under[chosen] = index, level[chosen]
        landed |= contact
        overhead = np.where((out < slack + 2 * _LEG) & (pieces.top < level + slack), level, overhead)
        inside |= chosen & near & (~beside | (contact & (out < -slack)))
    thickness = np.maximum(pieces.length - slack, pieces.pitch)
    leg = (thickness < _LEG) & (pieces.top - pieces.bottom > _SLENDER * thickness)
    fixed |= leg & (overhead > np.where(support >= 0, under, levels.min(axis=0)) + FLOOR)
    fixed |= (support == BACKGROUND) & pieces.cropped & (size > FURNITURE / 2)

    among = borders.other < len(size)
    own, other = borders.own[among], borders.other[among]
    # A shelf that is seen edge on has no blocks to fit, and things stand on it all the same.
    board = (pieces.length > _BOARD[0]) & (pieces.top - pieces.bottom < _BOARD[1] + slack)
    board &= pieces.bottom > under + _BOARD[2]
    board &= np.bincount(own, fixed[other], len(size)) > 0
    fixed |= board
    upon = board[other] & (pieces.bottom[own] > pieces.bottom[other]) & (support[own] >= 0)
    inside[own[upon]] = True
    weight = np.where(landed[own], borders.smooth[among], _HANGING)
    while (
        more := ~fixed
        & ~inside
        & (np.bincount(own, fixed[other] * weight, len(size)) > _ATTACHED * borders.length)
    ).any():
        fixed |= more
    support[fixed] = BACKGROUND
    # A pile may overhang what is seen of its support.
    while True:
        joins = (support[own] == BACKGROUND) & (support[other] >= 0) & ~fixed[own]
        joins &= pieces.bottom[own] > levels[np.maximum(support[other], 0), own] - 2 * slack[own]
        if not joins.any():
            return support
        support[own[joins]] = support[other[joins]]


def _runs_along(pieces: Pieces, support: Support) -> Mask:
    """Whether each piece is nearly as long as the side of a support that it is nearest to."""
    outward = np.argmax(pieces.centre[:, :2] @ DIRECTIONS - support.reach, axis=1)
    along = (outward + SIDES // 4) % (SIDES // 2)
    span = widths(pieces.reach)[np.arange(len(along)), along]
    return span > np.maximum(_WALL * widths(support.reach)[along], FURNITURE / 2)


def _frame_of_support(pieces: Pieces, level: Doubles, out: Doubles, contact: Mask) -> Mask:
    """A support's own edge, and its border where the sensor's warp is least known."""
    slack, height = pieces.slack, pieces.centre[:, 2] - level
    under = pieces.top < level + slack
    edge = (
        (contact | ((np.abs(out) < slack + RIM) & (pieces.top > level - slack - RIM))) & under & (height < 0)
    )
    warp = (out > -slack - RIM) & (np.abs(height) < WARP * np.abs(level)) & (pieces.top < level + RIM + slack)
    return edge | warp
