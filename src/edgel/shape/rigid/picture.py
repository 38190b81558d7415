"""The example's picture, as a model keeps it."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import Floats
from edgel.errors import EdgelError
from edgel.limits import MAX_SIDE
from edgel.shape.checks import LARGEST, check_array, check_number
from edgel.shape.examples import Example
from edgel.shape.sobel import PhotoEdgels

# A picture is kept at the finest level at which its box is no longer than this, with this many pixels round
# it.
LONGEST, BORDER = 384, 6
MOST_SIDE = 4 * LONGEST
# What a pixel is: to be ignored, outside the mask, or neither.
IGNORED, GROUND, PART = range(3)


@dataclass(frozen=True, eq=False)
class Picture:
    """The example's box and a little round it.

    Attributes:
        pixels: (h, w, C) grey or colour.
        learned: (h, w) ``IGNORED``, ``GROUND`` or ``PART``.
        corner: The middle of pixel (0, 0), in example pixels from the centre of the box.
        step: Example pixels to one of these.
        tones: The example's own values that 0 and 255 stand for.
        extent: The range of values in the whole of the example's image.
    """

    pixels: NDArray[np.uint8]
    learned: NDArray[np.uint8]
    corner: tuple[float, float]
    step: float
    tones: tuple[float, float]
    extent: float

    def __post_init__(self) -> None:
        check_array(self, "pixels", np.uint8, (None, None, None), 0, 255)
        check_array(self, "learned", np.uint8, self.pixels.shape[:2], IGNORED, PART)
        if not 1 <= min(self.pixels.shape) <= max(self.pixels.shape) <= MOST_SIDE or self.pixels.shape[2] > 4:
            raise EdgelError(f"the example's picture cannot have the shape {self.pixels.shape}")
        check_number("the step of the example's picture", self.step, 0.5, MAX_SIDE)
        for value in self.corner:
            check_number("the corner of the example's picture", value, -MAX_SIDE, MAX_SIDE)
        check_number("the range of the example's image", self.extent, 1 / LARGEST, LARGEST)
        for value in self.tones:
            check_number("a tone of the example's picture", value, -LARGEST, LARGEST)

    @classmethod
    def of(cls, example: Example) -> "Picture | None":
        """The picture of an example, unless it is an outline or a depth frame."""
        if not isinstance(source := example.source, PhotoEdgels) or not source.pyramid.toned:
            return None
        x, y, width, height = example.box
        level = max(math.ceil(math.log2(max(width, height) / LONGEST)), 0)
        step, size = 2**level, source.pyramid.size(level)
        left, top = (max(math.floor(start / step) - BORDER, 0) for start in (x, y))
        right, bottom = np.minimum(np.ceil(np.array([x + width, y + height]) / step) + BORDER, size).astype(
            int
        )
        planes = source.pyramid.planes(level, (left, top, right, bottom))
        learned = np.full(planes.shape[1:], PART, np.uint8)
        rows = np.minimum(np.arange(top, bottom) * step + step // 2, source.size[1] - 1)
        columns = np.minimum(np.arange(left, right) * step + step // 2, source.size[0] - 1)
        if example.mask is not None:
            learned[~example.mask[np.ix_(rows, columns)]] = GROUND
        if example.ignore is not None:
            learned[example.ignore[np.ix_(rows, columns)]] = IGNORED
        corner = (np.array([left, top]) + 0.5) * step - 0.5 - example.centre
        return cls.from_planes(
            planes, learned, (float(corner[0]), float(corner[1])), step, source.pyramid.extent
        )

    @classmethod
    def from_planes(
        cls,
        planes: Floats,
        learned: NDArray[np.uint8],
        corner: tuple[float, float],
        step: float,
        extent: float,
    ) -> "Picture | None":
        """(C, h, w) values as bytes. NaN is not learned."""
        known = np.isfinite(planes).all(axis=0)
        if not np.any(learned * known):
            return None
        low, high = float(planes[:, known].min()), float(planes[:, known].max())
        pixels = np.rint(np.where(known, planes - low, 0) * (255 / (high - low or 1.0))).transpose(1, 2, 0)
        return cls(pixels.clip(0, 255), learned * known, corner, float(step), (low, high), extent)

    @property
    def values(self) -> Floats:
        """(h, w, C) in the example's own values."""
        low, high = self.tones
        return np.float32(low) + self.pixels * np.float32((high - low) / 255)
