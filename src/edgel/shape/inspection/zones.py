"""Which places in a model's box are the part, which are holes in it, and which are the ground round it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgel.shape.inspection.distances import Edges, Flags, Points, Values, nearest
from edgel.shape.inspection.reference import IGNORED, MARGIN, MASKED

# Left out by the user; round the part; on it; and enclosed by it with the ground's tone.
BLIND, GROUND, MATERIAL, HOLE = range(4)
# A closed outline is the part if it holds this share of the edges and is this share of the box long, or if
# it holds nearly all of them. Otherwise the box is a piece of a pattern, such as a circuit board or a label.
MOST_EDGES, LONG, ALL_EDGES = 0.6, 0.5, 0.97
# A mask is the part's silhouette if this share of its border lies on edges. Otherwise it is a rough box.
TRACED = 0.5
# The sides of an edge are read this many cells from it.
SIDE = 2.5
# A pattern's ground is the side of its edges that has most of about this many places.
GROUND_SAMPLES = 1000


@dataclass(frozen=True, eq=False)
class Zones:
    """A map of the model's box.

    Attributes:
        cells: (h, w) the zone of each cell. The middle is the centre of the box.
        step: A cell's side, in the model's pixels.
        pattern: Whether all of the box is inspected, since it shows no one part on a ground.
    """

    cells: NDArray[np.uint8]
    step: int
    pattern: bool

    @property
    def area(self) -> int:
        """The cells within the part's rim. A pattern has none."""
        return 0 if self.pattern else int(np.sum(self.cells >= MATERIAL))

    def at(self, places: Points) -> NDArray[np.uint8]:
        """The zone at each x + iy from the centre of the box."""
        return self.cells[_cells(places, self.cells.shape, self.step)]


def map_zones(
    edges: Edges, walls: Points, marks: NDArray[np.uint8], step: int
) -> tuple[Zones, Values, Flags]:
    """The zones that a good part's edges enclose. ``walls`` has their places, and any that close their gaps.

    Returns:
        The zones; for each edge point 1 if its normal points out of the material, else -1; and whether it is
        on the part's outer rim.
    """
    from scipy import ndimage

    square, boxed = np.ones((3, 3), bool), np.pad(np.ones(marks.shape, bool), MARGIN + 3)
    marks = np.pad(marks, MARGIN + 3, constant_values=IGNORED + 1)
    at, lines = _cells(edges.place, marks.shape, step), np.zeros(marks.shape, bool)
    lines[_cells(walls, marks.shape, step)] = True
    regions, count = ndimage.label(~ndimage.binary_dilation(lines, square))
    masked, ignored = marks == MASKED, marks == IGNORED
    # A hole in the mask that follows no edge is none of the part's: it leaves out something like a stamp.
    cuts, _ = ndimage.label(ndimage.binary_fill_holes(masked) & ~masked)
    sides = ndimage.maximum_filter(cuts, 3)[masked]
    ignored |= (np.bincount(sides, (regions[masked] == 0) - TRACED, 1) < 0)[cuts] & (cuts > 0)
    masked |= ignored & (cuts > 0)
    border = masked & ~ndimage.binary_erosion(masked)
    if masked.any() and np.mean(regions[border] == 0) >= TRACED:
        body: Flags | None = masked
    else:
        boxed = masked if masked.any() else boxed
        body = _body(regions != regions[0, 0], at, boxed)
    blind = ndimage.binary_dilation(ignored, square, 2)
    if body is None:
        cells = np.where(ndimage.binary_erosion(boxed, square, 2) & ~blind, MATERIAL, BLIND).astype(np.uint8)
        return (
            Zones(cells, step, True),
            np.full(len(edges), _ground_side(edges, marks.shape, step)),
            np.zeros(len(edges), bool),
        )

    ahead, behind = (_cells(edges.place + k * SIDE * step * edges.normal, marks.shape, step) for k in (1, -1))
    whole = ndimage.binary_fill_holes(body)
    rim = whole[ahead] != whole[behind]
    outward = np.where(whole[behind], 1.0, -1.0)
    usual = 1.0 if outward[rim].sum() >= 0 else -1.0
    outward[~rim] = usual
    # A region is a hole if its edges are lighter or darker on its side as the rim's are on the ground's.
    votes = np.bincount(regions[ahead], outward, count + 1) - np.bincount(regions[behind], outward, count + 1)
    votes[0] = votes[regions[0, 0]] = 0
    votes[np.where(outward > 0, regions[behind], regions[ahead])[rim]] = 0
    holes = ndimage.binary_dilation((votes > 0)[regions], square, 2) | ~body
    # The rim's own cells count as ground, since the ground's edges run up to it.
    cells = np.where(ndimage.binary_erosion(whole, square), np.where(holes, HOLE, MATERIAL), GROUND)
    return Zones(np.where(blind, BLIND, cells).astype(np.uint8), step, False), outward, rim


def _body(enclosed: Flags, at: tuple[NDArray, NDArray], boxed: Flags) -> Flags | None:
    """The part's silhouette, from what its thickened edges enclose. None for a pattern."""
    from scipy import ndimage

    square = np.ones((3, 3), bool)
    # Thinning by two cells and thickening by one leaves out the lines that enclose nothing.
    bodies, count = ndimage.label(
        ndimage.binary_dilation(ndimage.binary_erosion(enclosed, square, 2), square)
    )
    held = np.bincount(ndimage.maximum_filter(bodies, 3)[at], boxed[at], count + 1)
    if not held[1:].any():
        return None
    body, share = bodies == 1 + held[1:].argmax(), held[1:].max() / held.sum()
    length = max(body.any(axis=axis).sum() / boxed.any(axis=axis).sum() for axis in (0, 1))
    return body if share >= (MOST_EDGES if length >= LONG else ALL_EDGES) else None


def _ground_side(edges: Edges, shape: tuple[int, ...], step: int) -> float:
    """1 if most of the box lies on the lighter side of its nearest edge, else -1."""
    count = np.arange(GROUND_SAMPLES)
    x, y = count / GROUND_SAMPLES - 0.5, count * (5**0.5 - 1) / 2 % 1 - 0.5
    places = step * (shape[1] * x + 1j * shape[0] * y)
    rows = nearest(places, edges.place)[1]
    sides = ((places - edges.place[rows]) * edges.normal[rows].conj()).real > 0
    return 1.0 if sides.mean() >= 0.5 else -1.0


def _cells(places: Points, shape: tuple[int, ...], step: int) -> tuple[NDArray, NDArray]:
    rows, columns = (
        np.rint(along / step + (side - 1) / 2).clip(0, side - 1).astype(np.intp)
        for along, side in zip((places.imag, places.real), shape, strict=True)
    )
    return rows, columns
