"""Bins, found by their rims: thin, level rectangles. A rim shows from any side, where a wall may not."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import i64, kernel
from edgel.depth.surfaces.blocks import GATE, Doubles
from edgel.depth.surfaces.frame import CutFrame, Floats, Mask

# In metres: a wall is no thicker than this, and its rim is level to within it.
RIM = 0.025
# In metres: so far across a rim, the surface has fallen away.
_ACROSS = 1.4 * RIM
# In metres: the least width and length of a bin, the length from which it may be empty, and the greatest.
_NARROWEST, _SHORTEST, _EMPTY, _LONGEST = 0.15, 0.25, 0.45, 1.4
# In metres: the side of the squares in which rims are tallied.
_STEP = 0.01
# A rim is seen along this share of its length, as a side may be hidden or cut low. At the second it is whole.
_SEEN, _WHOLE = 0.65, 0.9
# At its height, other crests within it number under this share of its own. In a heap there are more.
_STRAY = 0.5
# So many heights are tried, and at each so many lines either way.
_LEVELS, _LINES = 3, 8
# What a bin holds fills at least so many blocks, and is this many metres high.
_FEWEST, _FLATTEST = 4, 0.005
# In squares: how far either side of a line its crests scatter.
_SCATTER = 2
# In cells: how far from a jump a blurred rim may have its crest.
_CREST = 3
_ANGLES = np.radians(np.arange(0, 180, 2))
_NORMALS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)


@dataclass(frozen=True, eq=False)
class Bin:
    """A rectangle in the upright axes.

    Attributes:
        axes: (2, 2) the directions of its sides, as rows.
        middle, half: (2,) its middle, and half of its size, along those.
        rim: Its height.
    """

    axes: Doubles
    middle: Doubles
    half: Doubles
    rim: float

    @property
    def length(self) -> float:
        """Its longer side."""
        return 2 * float(self.half.max())

    def inset(self, points: NDArray) -> Doubles:
        """(N,) how far within it points lie. It is negative outside."""
        return (self.half[:, None] - np.abs(self.axes @ points[:, :2].T - self.middle[:, None])).min(axis=0)

    def contains(self, points: NDArray) -> bool:
        """Whether points all lie within it."""
        return bool(self.inset(points).min() > -RIM)

    def corners(self) -> Doubles:
        """(4, 2) those of its inside."""
        return (self.middle + (self.half - RIM) * np.array([(1, 1), (1, -1), (-1, -1), (-1, 1)])) @ self.axes


def find_bins(
    frame: CutFrame, axes: Doubles, points: Doubles, doubt: Doubles, walls: list[Mask]
) -> list[Bin]:
    """The bins of a frame.

    Args:
        points, doubt: Each block's place in the upright ``axes``, and how far off that may be.
        walls: The blocks of each steep plane that runs out of the frame. They stand in for a hidden rim.
    """
    panels = [np.column_stack([points[wall], np.full(np.count_nonzero(wall), _STEP / 4)]) for wall in walls]
    crests, bins = _crests(frame, axes), list[Bin]()
    crests = crests[np.argsort(crests[:, 2])]
    for _ in range(_LEVELS):
        lengths, ends = np.append(0, crests[:, 3].cumsum()), crests[:, 2].searchsorted(crests[:, 2] + RIM)
        lengths = lengths[ends] - lengths[:-1]
        if lengths.max(initial=0) < (_NARROWEST if panels else _SEEN * 2 * (_NARROWEST + _SHORTEST)):
            break
        start = lengths.argmax()
        level, crests = crests[start : ends[start]], np.vstack([crests[:start], crests[ends[start] :]])
        rim = level[len(level) // 2]
        under = [panel for panel in panels if panel[:, 2].max() < rim[2] + RIM]
        for one in _rectangles(np.vstack([level, *under]), rim):
            inset, middle = one.inset(level), (one.middle @ one.axes)[None]
            clear = np.count_nonzero(inset > RIM) < _STRAY * np.count_nonzero(np.abs(inset) < RIM)
            if clear and all(other.inset(middle)[0] < 0 for other in bins) and _is_bin(one, points, doubt):
                bins.append(one)
    return bins


def _is_bin(one: Bin, points: Doubles, doubt: Doubles) -> bool:
    """Whether a rim has a hollow within it, which holds something or is too large to be picked up."""
    inside = one.inset(points) > RIM
    bottom = points[inside, 2].min(initial=np.inf)
    held = np.count_nonzero(inside & (points[:, 2] - doubt > bottom + _FLATTEST))
    return bool(bottom < one.rim - RIM and (one.length > _EMPTY or held >= _FEWEST))


def _rectangles(crests: Doubles, centre: Doubles) -> list[Bin]:
    """Those that run along crests, near one of them and at its height. No two overlap."""
    tally = np.zeros((len(_NORMALS), round(2 * _LONGEST / _STEP)))
    _tally_lines(np.ascontiguousarray(crests), centre.copy(), _NORMALS, tally)
    turn = np.einsum("ij,ij->i", tally, tally).reshape(2, -1).sum(axis=0).argmax()
    axes, tally = _NORMALS[turn :: len(tally) // 2], tally[turn :: len(tally) // 2]
    # Most frames end here, with no two long lines at right angles.
    if (tally[:, 1:] + tally[:, :-1]).max(axis=1).min() < _NARROWEST:
        return []

    local = crests[np.abs(crests[:, :2] - centre[:2]).max(axis=1) < _LONGEST, :2] @ axes.T
    origin = local.min(axis=0) - 2 * _STEP
    squares = np.rint((local - origin) / _STEP).astype(np.intp)
    taken = np.zeros(squares.max(axis=0) + 3, bool)
    taken[tuple(squares.T)] = True
    u, v = _pairs_of_lines(squares[:, 0]), _pairs_of_lines(squares[:, 1])
    u, v = np.repeat(u, len(v), axis=0).T, np.tile(v, (len(u), 1)).T
    along_u, along_v, size = (
        _widened(taken, 1).cumsum(0),
        _widened(taken, 0).cumsum(1),
        np.ptp([u, v], axis=1),
    )
    seen = np.vstack(
        [(along_u[u[1], v] - along_u[u[0], v]) / size[0], (along_v[u, v[1]] - along_v[u, v[0]]) / size[1]]
    )
    length, run = size.max(axis=0) * _STEP, (seen * size.repeat(2, axis=0)).sum(axis=0)
    # A bowl's rim runs near the sides of a square, but not through its corners. No bowl is as large as an
    # empty bin, whose corners may be out of the frame.
    corners = _widened(_widened(taken, 0), 1)[u[:, None], v].sum(axis=(0, 1))
    fits = (run > _SEEN * 2 * size.sum(axis=0)) & ((corners >= 2) | (length > _EMPTY))
    good = np.flatnonzero(fits & (length > _SHORTEST) & (length < _LONGEST))
    # Of whole ones the shortest comes first, since two bins side by side have a third rectangle round them.
    whole = seen.min(axis=0) > _WHOLE
    middle, found = origin + _STEP * np.column_stack([u.mean(axis=0), v.mean(axis=0)]), list[Bin]()
    for at in good[np.lexsort((np.where(whole, run, -run)[good], ~whole[good]))]:
        half = _STEP * size[:, at] / 2
        if all((np.abs(middle[at] - one.middle) > half + one.half - 2 * RIM).any() for one in found):
            found.append(Bin(axes, middle[at], half, float(centre[2])))
    return found


def _widened(taken: Mask, axis: int) -> Mask:
    return taken | np.roll(taken, 1, axis) | np.roll(taken, -1, axis)


def _pairs_of_lines(places: NDArray[np.intp]) -> NDArray[np.intp]:
    """(N, 2) pairs of the commonest places and the outermost, which are a bin's width apart or more."""
    tally, lines = np.convolve(np.bincount(places), (1, 2, 1))[1:], list[int]()
    while len(lines) < _LINES and tally.any():
        lines.append(at := int(tally.argmax()))
        tally[max(at - _SCATTER, 0) : at + _SCATTER + 1] = 0
    lines += [end for end in (places.min(), places.max()) if tally[end]]
    pairs = [pair for pair in combinations(sorted(lines), 2) if (pair[1] - pair[0]) * _STEP > _NARROWEST]
    return np.array(pairs, np.intp).reshape(-1, 2)


def _crests(frame: CutFrame, axes: Doubles) -> Doubles:
    """(N, 4) points on the outlines of thin things, in the upright axes, each with the width of its cell."""
    w, rays, width = frame.inverse.ravel(), frame.rays.reshape(3, -1), frame.inverse.shape[1]
    solid, found = (w > 0) & ~frame.flying.ravel(), np.zeros(len(w), bool)
    up, pitch = frame.scale * axes[2], frame.scale / abs(frame.camera.fx)
    for cuts, stride in ((frame.cut_right.ravel(), 1), (frame.cut_down.ravel(), width)):
        first, second = solid[:-stride], solid[stride:]
        edges = np.flatnonzero((first != second) | (cuts[:-stride] & first))
        _mark(rays, w, frame.sigma.ravel(), solid, edges, stride, width, up, _ACROSS / pitch, found)
    at = np.flatnonzero(found)
    return (np.vstack([frame.scale * axes @ rays.take(at, 1), np.full(len(at), pitch)]) / w[at]).T


@kernel
def _mark(
    rays: Floats,
    w: Floats,
    sigma: Floats,
    solid: Mask,
    edges: NDArray[np.intp],
    stride: int,
    width: int,
    up: Doubles,
    across: float,
    found: Mask,
) -> None:
    """Mark the highest cell on the near side of each edge, if the surface falls ``across * w`` cells on.

    It does not at the edges of tables and cartons.
    """
    for edge in edges:
        ahead = solid[edge + stride] and not (solid[edge] and w[edge] > w[edge + stride])
        start, step = (edge + stride, stride) if ahead else (edge, -stride)
        first, length = (start - start % width, width) if stride == 1 else (0, len(w))
        crest, top, inner = start, -np.inf, -np.inf
        for count in range(_CREST + 1):
            at = start + step * (count if count < _CREST else count + i64(min(across * w[start], width)))
            if not first <= at < first + length:
                inner = np.inf
            elif solid[at]:
                height = (up[0] * rays[0, at] + up[1] * rays[1, at] + up[2] * rays[2, at]) / w[at]
                if count == _CREST:
                    inner = height
                elif height > top:
                    crest, top = at, height
        found[crest] |= top - inner > RIM / 2 + GATE * abs(top) * sigma[start] / w[start]


@kernel
def _tally_lines(crests: Doubles, centre: Doubles, normals: Doubles, tally: Doubles) -> None:
    """The length of crest on each line (a Hough transform). The middle column's pass through ``centre``."""
    for angle in range(len(normals)):
        for at in range(len(crests)):
            x, y = crests[at, 0] - centre[0], crests[at, 1] - centre[1]
            line = (normals[angle, 0] * x + normals[angle, 1] * y) / _STEP + tally.shape[1] / 2
            if 0 <= line < tally.shape[1]:
                tally[angle, i64(line)] += crests[at, 3]
