"""What a model keeps of its examples for inspection: all their edges, at full resolution."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import Edgels
from edgel.limits import MAX_SIDE
from edgel.shape.checks import check_array, check_number
from edgel.shape.examples import Aligned, Box, Example
from edgel.shape.records import BYTES, WHOLE, Record, Several
from edgel.shape.rigid.schema import EDGELS

# What the user said of each place in the box: leave it out, nothing, or this is the part.
IGNORED, UNMARKED, MASKED = range(3)
# Edges are kept this many pixels beyond the box, where the rim of a tightly boxed part may lie.
MARGIN = 6
# An edgel is noise if its angle's standard deviation is above this, in radians: 3.3 times the noise.
NOISY = 0.3
# A coarser level is read while the strong edges' angles are less certain than this.
CLEAR, COARSEST = 0.15, 4
# Edges under this share of the strong ones are never taken for defects, and need no explanation.
FAINTEST = 0.1
# Of one example, and of all. Examples past the second limit teach the spread nothing that matters.
MOST_EDGELS, MOST_IN_ALL = 1_500_000, 4_000_000


@dataclass(frozen=True, eq=False)
class Reference:
    """The edges of good parts, in the model's pixels from the centre of its box.

    Attributes:
        views: Each example's edgels. A weight of 1 is the contrast of its strong edges.
        blurred: The first example's, from the next level of its pyramid.
        level: The level of ``views``: 0, unless the examples are soft and noisy.
        marks: (h, w) ``IGNORED``, ``UNMARKED`` or ``MASKED``, for cells of that level round the box's centre.
    """

    views: tuple[Edgels, ...]
    blurred: Edgels
    level: int
    marks: NDArray[np.uint8]

    def __post_init__(self) -> None:
        check_number("the number of reference views", len(self.views), 1, MOST_IN_ALL)
        check_number("the reference's level", self.level, 0, 16)
        check_array(self, "marks", np.uint8, (None, None), IGNORED, MASKED)
        check_number("a side of the reference's marks", min(self.marks.shape), 1, MAX_SIDE)
        for view in (*self.views, self.blurred):
            for name in ("x", "y", "angle"):
                check_array(view, name, np.float32, (None,), -2 * MAX_SIDE, 2 * MAX_SIDE)
            check_array(view, "sigma", np.float32, (None,), 0, 7)
            check_array(view, "weight", np.float32, (None,), 1e-6)


REFERENCE = Record(
    Reference,
    {
        # Each example's edgels, aligned, with 1 as the contrast of its strong edges.
        "views": Several(EDGELS),
        # The first example's at the next level of its pyramid, which show how blur moves each edge.
        "blurred": EDGELS,
        # The pyramid's level of the views. A cell of the marks is 2 to this power pixels wide.
        "level": WHOLE,
        # (h, w) cells, centred on the box: 0 is not inspected, 1 is unmarked, 2 is in the example's mask.
        "marks": BYTES,
    },
)


def learn_reference(examples: Sequence[Example], aligned: Sequence[Aligned], box: Box) -> Reference:
    """The reference for a part whose box lies in each example as ``aligned`` says."""
    pairs = list(zip(examples, aligned, strict=True))
    pairs = [pair for pair in pairs if not pair[1].poor] or pairs
    level, first = 0, _view(*pairs[0], box, 0)
    while len(first) > MOST_EDGELS or (level < COARSEST and not is_clear(first)):
        level += 1
        first = _view(*pairs[0], box, level)
    pairs = pairs[: MOST_IN_ALL // max(len(first), 1)]
    views = first, *(_view(*pair, box, level) for pair in pairs[1:])
    return Reference(views, _view(*pairs[0], box, level + 1), level, _marks(pairs, box, 2**level))


def strong_contrast(weight: NDArray) -> float:
    """The contrast above which edgels hold half of the gradient's energy."""
    ranked = np.sort(np.append(weight, 1e-30))
    energy = np.cumsum(ranked**2)
    return float(ranked[np.searchsorted(energy, energy[-1] / 2)])


def is_clear(edgels: Edgels) -> bool:
    """Whether the strong edges stand well out of the noise."""
    strong = edgels.sigma[edgels.weight >= strong_contrast(edgels.weight)]
    return bool(len(strong) and np.median(strong) <= CLEAR)


def _turn(pose: Aligned) -> complex:
    return complex(pose.scale * np.exp(-1j * np.radians(pose.angle)))


def _view(example: Example, pose: Aligned, box: Box, level: int) -> Edgels:
    """An example's edgels in and just round the box, in the model's frame."""
    turn, flip, half = _turn(pose), -1 if pose.mirrored else 1, np.array(box[2:]) / 2 + MARGIN * 2**level
    wide, tall = np.abs([[turn.real, turn.imag], [turn.imag, turn.real]]) @ half
    found = example.source.edgels(level, (pose.x - wide, pose.y - tall, pose.x + wide, pose.y + tall))
    found = found[(found.sigma < NOISY) & (found.weight > 0)]
    places = (found.x + 1j * found.y - np.complex128(complex(pose.x, pose.y))) / turn
    normals = np.exp(1j * found.angle) / turn
    angle = np.arctan2(normals.imag, flip * normals.real)
    table = np.array([flip * places.real, places.imag, angle, *astuple(found)[3:]])
    table = table[:, (np.abs(table[0]) <= half[0]) & (np.abs(table[1]) <= half[1])]
    inside = (np.abs(table[0]) <= box[2] / 2 + 1) & (np.abs(table[1]) <= box[3] / 2 + 1)
    if example.mask is not None:
        inside &= _sampled(example.mask, pose, table[0] + 1j * table[1])
    table[4] /= strong_contrast(table[4, inside] if inside.any() else table[4])
    return Edgels(*table[:, table[4] >= FAINTEST])


def _marks(pairs: Sequence[tuple[Example, Aligned]], box: Box, step: int) -> NDArray[np.uint8]:
    """What the first example's mask says of each cell, unless an example ignores it or ends before it."""
    columns, rows = (np.arange(max(round(side / step), 1), dtype=np.float32) for side in box[2:])
    places = step * (columns - columns[-1] / 2 + 1j * (rows - rows[-1] / 2)[:, None])
    first, pose = pairs[0]
    marks = np.full(places.shape, UNMARKED, np.uint8)
    if first.mask is not None:
        marks[_sampled(first.mask, pose, places)] = MASKED
    marks[~_sampled(np.broadcast_to(True, first.source.size[::-1]), pose, places)] = IGNORED
    for example, pose in pairs:
        if example.ignore is not None:
            marks[_sampled(example.ignore, pose, places)] = IGNORED
    return marks


def _sampled(mask: NDArray[np.bool_], pose: Aligned, places: NDArray) -> NDArray[np.bool_]:
    """An example's mask at x + iy from the model's centre. False off the picture."""
    pixels = (-places.conj() if pose.mirrored else places) * _turn(pose) + complex(pose.x, pose.y)
    x, y = np.rint(pixels.real).astype(np.int32), np.rint(pixels.imag).astype(np.int32)
    inside = (x >= 0) & (x < mask.shape[1]) & (y >= 0) & (y < mask.shape[0])
    return inside & mask[y * inside, x * inside]
