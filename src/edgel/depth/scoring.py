"""How well an edge map matches the truth: boundary precision, recall and F.

The map is thinned to lines one pixel wide before it is scored, so a thick line earns no more than a thin
one. A pixel of those lines is a hit if a true pixel lies within the tolerance, and a true pixel is recalled
if a line does.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgel.compiled import kernel
from edgel.errors import EdgelError

Mask = NDArray[np.bool_]

# Pixels, Euclidean.
TOLERANCE = 2.0
# The values of an outcome map, and the supplement's colours for them (its figures 2 to 4).
NOTHING, HIT, FALSE, MISS = range(4)
OUTCOME_COLORS = np.array([(255, 255, 255), (0, 0, 0), (230, 0, 0), (0, 170, 0)], np.uint8)
# Slices of an (H, W) array: each pixel and the one to its right, and each pixel and the one below.
NEIGHBOURS: tuple[tuple[Any, Any], ...] = ((np.s_[:, :-1], np.s_[:, 1:]), (np.s_[:-1], np.s_[1:]))
PROBABILITY_THRESHOLDS = tuple(step / 20 for step in range(1, 20))


@dataclass(frozen=True)
class Score:
    """Pixel counts. Scores add, so ``sum(scores, Score())`` pools several frames.

    Attributes:
        hits, false: Pixels of the thinned map that have a true pixel near them, and that have none.
        recalled, missed: True pixels that have a pixel of the thinned map near them, and that have none.
        marked: Pixels of the map, before thinning, that have a true pixel near them.
    """

    hits: int = 0
    false: int = 0
    recalled: int = 0
    missed: int = 0
    marked: int = 0

    def __add__(self, other: "Score") -> "Score":
        return Score(*(ours + theirs for ours, theirs in zip(astuple(self), astuple(other), strict=True)))

    @property
    def precision(self) -> float:
        """The share of the drawn lines that is right; 1 if nothing is drawn."""
        return self.hits / (self.hits + self.false) if self.hits + self.false else 1.0

    @property
    def recall(self) -> float:
        """The share of the true lines that is drawn; 1 if there are none."""
        return self.recalled / (self.recalled + self.missed) if self.recalled + self.missed else 1.0

    @property
    def f(self) -> float:
        """The harmonic mean of precision and recall."""
        total = self.precision + self.recall
        return 2 * self.precision * self.recall / total if total else 0.0

    @property
    def thickness(self) -> float:
        """Marked pixels for each true pixel that they recall: 1 for a line as thin as the truth."""
        return self.marked / self.recalled if self.recalled else 0.0


@dataclass(frozen=True)
class Sweep:
    """``scores[frame][index]`` is a frame's score at ``thresholds[index]``."""

    thresholds: tuple[float, ...]
    scores: tuple[tuple[Score, ...], ...]

    @property
    def curve(self) -> list[Score]:
        """All frames pooled, at each threshold."""
        return [sum(column, Score()) for column in zip(*self.scores, strict=True)]

    @property
    def best_threshold(self) -> float:
        """The one threshold that serves all frames best."""
        return self.thresholds[int(np.argmax([score.f for score in self.curve]))]

    @property
    def ods(self) -> Score:
        """Optimal data set scale: all frames pooled at :attr:`best_threshold`."""
        return max(self.curve, key=lambda score: score.f)

    @property
    def ois(self) -> Score:
        """Optimal image scale: all frames pooled, each at its own best threshold."""
        return sum((max(row, key=lambda score: score.f) for row in self.scores), Score())


class Truth:
    """One frame's true edges, ready to score any number of maps.

    Args:
        edges: (H, W), non-zero on the true lines.
        ignore: (H, W), non-zero where an edge counts neither way: true pixels there need not be found, and
            pixels drawn within the tolerance of it are not false.
        tolerance: In pixels.
    """

    def __init__(self, edges: ArrayLike, ignore: ArrayLike | None = None, tolerance: float = TOLERANCE):
        if not 0 <= tolerance < math.inf:
            raise EdgelError(f"tolerance must be a number of pixels from 0 up, not {tolerance}")
        lines = _plane(edges, "the truth") != 0
        self.ignore = np.zeros_like(lines) if ignore is None else _plane(ignore, "ignore", lines.shape) != 0
        self.edges = lines & ~self.ignore
        self.tolerance = tolerance
        self._right = near(self.edges, tolerance)
        self._wrong = ~(self._right | near(self.ignore, tolerance))

    @classmethod
    def from_labels(
        cls, labels: ArrayLike, valid: ArrayLike | None = None, tolerance: float = TOLERANCE
    ) -> "Truth":
        """The borders of an (H, W) label image, but for those within the tolerance of an invalid pixel."""
        edges = label_borders(labels)
        if valid is None:
            return cls(edges, None, tolerance)
        invalid = _plane(valid, "valid", edges.shape) == 0
        return cls(edges, invalid | (edges & near(invalid, tolerance)), tolerance)

    def score(self, found: ArrayLike) -> Score:
        """The score of an (H, W) map that is non-zero on its edges."""
        marked = _plane(found, "the edge map", self.edges.shape) != 0
        lines = thin(marked)
        recalled = self.edges & near(lines, self.tolerance)
        masks = (lines & self._right, lines & self._wrong, recalled, self.edges & ~recalled)
        return Score(*(int(np.count_nonzero(mask)) for mask in (*masks, marked & self._right)))

    def outcomes(self, found: ArrayLike) -> NDArray[np.uint8]:
        """(H, W) map of NOTHING, HIT, FALSE and MISS. ``OUTCOME_COLORS[outcomes]`` is its picture."""
        lines = thin(_plane(found, "the edge map", self.edges.shape))
        outcomes = np.full(lines.shape, NOTHING, np.uint8)
        outcomes[lines & self._right] = HIT
        outcomes[lines & self._wrong] = FALSE
        outcomes[self.edges & ~near(lines, self.tolerance)] = MISS
        return outcomes


def sweep(
    frames: Iterable[tuple[ArrayLike, Truth]], thresholds: Sequence[float] = PROBABILITY_THRESHOLDS
) -> Sweep:
    """Score each frame's (H, W) edge strength, as ``strength > threshold``, at every threshold."""
    scores = tuple(
        tuple(truth.score(np.asarray(strength) > threshold) for threshold in thresholds)
        for strength, truth in frames
    )
    if not scores or not scores[0]:
        raise EdgelError("a sweep needs at least one frame and one threshold")
    return Sweep(tuple(map(float, thresholds)), scores)


def label_borders(labels: ArrayLike) -> Mask:
    """(H, W) lines one pixel thick: the pixels whose label differs from the one to the right or below."""
    plane = _plane(labels, "labels")
    borders = np.zeros(plane.shape, bool)
    for first, second in NEIGHBOURS:
        borders[first] |= plane[first] != plane[second]
    return borders


def near(mask: Mask, radius: float) -> Mask:
    """The pixels within a Euclidean distance of an (H, W) mask."""
    height, width = mask.shape
    grown, widened, reach = np.zeros_like(mask), mask.copy(), 0
    for rise in range(min(int(radius), height - 1), -1, -1):
        while reach + 1 < width and math.hypot(reach + 1, rise) <= radius:
            reach += 1
            widened[:, reach:] |= mask[:, :-reach]
            widened[:, :-reach] |= mask[:, reach:]
        grown[rise:] |= widened[: height - rise]
        grown[: height - rise] |= widened[rise:]
    return grown


def thin(mask: ArrayLike) -> Mask:
    """An (H, W) mask worn down to 8-connected lines one pixel wide (Guo and Hall's parallel thinning)."""
    padded = np.pad(_plane(mask, "mask") != 0, 1)
    _wear_down(padded.reshape(-1), np.flatnonzero(padded), padded.shape[1], _REMOVABLE)
    return padded[1:-1, 1:-1].copy()


def _removable(ring: int, second_pass: bool) -> bool:
    """Whether a pixel may go. The bits of ``ring`` are its neighbours, counter-clockwise from the right."""
    bit = [bool(ring >> (index + 4 * second_pass) % 8 & 1) for index in range(9)]
    sides = range(0, 8, 2)
    crossings = sum(not bit[i] and (bit[i + 1] or bit[i + 2]) for i in sides)
    pairs = min(sum(bit[i] or bit[i + 1] for i in sides), sum(bit[i + 1] or bit[i + 2] for i in sides))
    return crossings == 1 and 2 <= pairs <= 3 and not (bit[0] and (bit[1] or bit[2] or not bit[7]))


_REMOVABLE = np.array([[_removable(ring, second) for ring in range(256)] for second in (False, True)])


@kernel
def _wear_down(flat: Mask, alive: NDArray[np.intp], stride: int, removable: Mask) -> None:
    around = (1, 1 - stride, -stride, -1 - stride, -1, stride - 1, stride, stride + 1)
    doomed = np.empty_like(alive)
    count, side, idle = len(alive), 0, 0
    while idle < 2:
        kept = lost = 0
        for index in range(count):
            at, ring = alive[index], 0
            for bit in range(8):
                ring |= int(flat[at + around[bit]]) << bit
            if removable[side, ring]:
                doomed[lost] = at
                lost += 1
            else:
                alive[kept] = at
                kept += 1
        for index in range(lost):
            flat[doomed[index]] = False
        count, side, idle = kept, 1 - side, 0 if lost else idle + 1


def _plane(values: ArrayLike, name: str, shape: tuple[int, ...] | None = None) -> NDArray:
    plane = np.asarray(values)
    if plane.ndim != 2 or plane.size == 0 or plane.dtype.kind not in "buif":
        raise EdgelError(f"{name} must be numbers of shape (H, W), not {plane.dtype} of shape {plane.shape}")
    if shape is not None and plane.shape != shape:
        raise EdgelError(
            f"{name} is {plane.shape[1]}x{plane.shape[0]} but the truth is {shape[1]}x{shape[0]}"
        )
    return np.ascontiguousarray(plane)
