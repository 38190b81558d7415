"""The detector's result: a short list of places where a surface may end."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgel.depth.noise.sampling import Sampling

Indices = NDArray[np.integer]
Mask = NDArray[np.bool_]


class Placed(NamedTuple):
    """Pairs of the image's pixels that cuts part, each one's cut, and the indices of the sure pairs."""

    near: Indices
    far: Indices
    cut: Indices | slice
    sure: Indices


@dataclass(frozen=True, eq=False)
class Cuts:
    """Possible jumps along one axis of the grid, as parallel (N,) arrays. Pixels are flat indices.

    Attributes:
        near, far: The valid pixels on each side.
        start, end: The ends of the transition that holds them.
        odds: That it is a jump.
    """

    near: Indices
    far: Indices
    start: Indices
    end: Indices
    odds: NDArray[np.float32]

    @cached_property
    def sure(self) -> NDArray[np.intp]:
        """The indices of those that are more likely jumps than not."""
        return np.flatnonzero(self.odds > 1)

    def placed(self, sampling: Sampling | None, axis: int) -> Placed:
        """The cuts in the image. Between blocks of repeated pixels, each runs along their whole border."""
        if sampling is None:
            return Placed(self.near, self.far, np.s_[:], self.sure)
        if sampling.scattered is not None:
            return Placed(
                sampling.sources.take(self.near), sampling.sources.take(self.far), np.s_[:], self.sure
            )
        lines, places = (sampling.columns, sampling.rows) if axis else (sampling.rows, sampling.columns)
        near, far = (np.divmod(pixel, sampling.sources.shape[1]) for pixel in (self.near, self.far))
        counts, width = np.diff(lines)[near[axis]], sampling.size[1]
        cut = np.repeat(np.arange(len(counts)), counts)
        line = lines[near[axis]][cut] + np.arange(len(cut)) - (np.cumsum(counts) - counts)[cut]

        def facing(own: NDArray, other: NDArray) -> Indices:
            place = np.where(own < other, places[own + 1] - 1, places[own])[cut]
            return place * width + line if axis else line * width + place

        nearer, farther = facing(near[1 - axis], far[1 - axis]), facing(far[1 - axis], near[1 - axis])
        return Placed(nearer, farther, cut, np.flatnonzero(self.odds[cut] > 1))


def marked(shape: tuple[int, ...], *pixels: Indices) -> Mask:
    """An (H, W) map that is set at some flat indices."""
    marks = np.zeros(shape, bool)
    for some in pixels:
        marks.put(some, True)
    return marks


def sides(cuts: tuple[Cuts, ...], shape: tuple[int, ...]) -> tuple[Mask, Mask]:
    """Maps of the grid's pixels on the nearer side of a jump, and on the farther."""
    return (
        marked(shape, *(some.near[some.sure] for some in cuts)),
        marked(shape, *(some.far[some.sure] for some in cuts)),
    )


def parted(cuts: tuple[Cuts, ...], shape: tuple[int, ...]) -> tuple[Mask, Mask]:
    """Whether a jump lies to the right of each pixel, and below. At a hole, the nearer rim has it."""
    strides = (1, shape[1])
    cracks = [
        (some.near - stride * (some.far < some.near))[some.sure]
        for some, stride in zip(cuts, strides, strict=True)
    ]
    right, down = (marked(shape, some) for some in cracks)
    # A steep line is cut along the rows only. Where it shifts by a pixel, the tread of that stair is cut too.
    treads = []
    for some, own, (along, across) in zip(cracks, (right, down), (strides, strides[::-1]), strict=True):
        some = some[(some + across + along < own.size) & (some % shape[1] < shape[1] - 1)]
        onwards, back = (own.take(some + across + way * along, mode="clip") for way in (1, -1))
        treads.append(np.concatenate([some[onwards] + along, some[back]]))
    down.put(treads[0], True)
    right.put(treads[1], True)
    right[:, -1:] = down[-1:] = False
    return right, down
