"""Where a match puts its model in the image, and lengths between the two."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from edgel.errors import EdgelError
from edgel.shape.examples import Box
from edgel.shape.inspection.distances import Edges, Points, Values

# In the model's pixels: outside any model.
FAR_AWAY = 1e6


@dataclass(frozen=True)
class Placement:
    """Any smooth map from the model to the image: a pose, a homography, or that through a lens.

    Attributes:
        to_image: From x + iy in the model's pixels, about the centre of its box, to x + iy in the image.
    """

    to_image: Callable[[Points], Points]

    @classmethod
    def about(cls, box: Box, to_pixels: Callable[[NDArray], NDArray]) -> "Placement":
        """From a map of (N, 2) points in the model's own pixels, where it has this box."""
        centre = np.array(box[:2]) + (np.array(box[2:]) - 1) / 2
        return cls(lambda places: to_pixels(np.column_stack([places.real, places.imag]) + centre) @ (1, 1j))

    @property
    def scale(self) -> float:
        """The image's pixels to one of the model's, at its centre and where there are most."""
        middle, *beside = self.to_image(np.array([0, 1, 1j]))
        scale = float(np.abs(beside - middle).max())
        if not 0 < scale < math.inf:
            raise EdgelError("this match does not place the model in the picture: is it of another model?")
        return scale

    def to_model(self, pixels: Points) -> Points:
        """The inverse, by Newton's method. What lies near a slanted part's horizon is far away."""
        places = np.zeros_like(pixels)
        for _ in range(6):
            middle = self.to_image(places)
            error = pixels - middle
            if not np.any(np.abs(error) > 0.01):
                break
            right, down = self.to_image(places + 1) - middle, self.to_image(places + 1j) - middle
            step = (error.conj() * down).imag + 1j * (right.conj() * error).imag
            with np.errstate(all="ignore"):
                places = places + step / (right.conj() * down).imag
            places[~(np.abs(places) < FAR_AWAY)] = np.nan
        return np.nan_to_num(places, nan=FAR_AWAY)

    def edges(self, edges: Edges) -> tuple[Edges, Values]:
        """Edges in the image, and the image's pixels to one of the model's across each."""
        middle = self.to_image(edges.place)
        along, across = (self.to_image(edges.place + way * edges.normal) - middle for way in (1j, 1))
        if not np.isfinite(along + across).all():
            raise EdgelError("this match is at such a slant that some of the model lies beyond the horizon")
        normal = -1j * along / np.abs(along)
        scale = (across * normal.conj()).real
        return replace(edges, place=middle, normal=normal * np.sign(scale)), np.abs(scale)


@dataclass(frozen=True)
class GivenTolerance:
    """A distance in the image's pixels, or in the model's."""

    value: float
    of_model: bool

    @classmethod
    def parse(cls, given: float | str, unit: str, pixels_per_mm: float | None) -> "GivenTolerance":
        """From text such as ``0.2mm`` or ``2px``, or a bare number in a default unit."""
        number, suffix = re.split(r"(?=mm$|px$|$)", str(given).strip().lower(), maxsplit=1)
        try:
            value = float(number)
        except ValueError:
            value = math.nan
        if not 0 < value < math.inf:
            raise EdgelError(f"a tolerance is a positive length, such as 2px or 0.3mm, not {given!r}")
        if (suffix or unit) == "px":
            return cls(value, False)
        if pixels_per_mm is None:
            raise EdgelError("a tolerance in mm needs a model that was learned on a plane or from a drawing")
        return cls(value * pixels_per_mm, True)

    def in_pixels(self, scale: Values) -> Values:
        """In the image, where it has this many pixels to one of the model's."""
        return self.value * (scale if self.of_model else np.ones_like(scale))
