"""The one search interface: what is asked, what voting proposes and what refinement returns."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import EdgelSource, Window
from edgel.shape.mixture import Mixture
from edgel.shape.perspective.plane import WorldPlane

Range = tuple[float, float]
Column = NDArray[np.float64]

# Which way round an edge may be: as in the example, or else all reversed, or each edge either way.
POLARITIES = ("keep", "reverse", "ignore")


@dataclass(frozen=True)
class Search:
    """One search, with every default filled in and checked.

    Attributes:
        scales, angles: Closed ranges. Angles are degrees, ``low <= high <= low + 360``.
        region: Where the centre of the box may lie, or None for wherever the shape can be seen.
        polarity: One of ``POLARITIES``.
        min_score: Lower scores are not wanted. 0 asks for the ranked candidates.
        limit: How many of the best are wanted, or None for all.
        exact: The part is never covered, and nothing on it may differ.
        open_scales: The scales are only a default, so a fit may end a little outside them.
        plane: The plane that the shape lies on. Matchers never see one: they get the rectified picture.
        tilt: The largest slant at which a flat part is seen, in degrees.
    """

    scales: Range
    angles: Range
    region: Window | None
    polarity: str
    min_score: float
    limit: int | None
    threads: int
    exact: bool = False
    open_scales: bool = False
    plane: WorldPlane | None = None
    tilt: float = 0.0

    def wanted(self, fits: "Fits") -> "Fits":
        """The fits that score enough and lie in the region."""
        kept = (fits.score >= self.min_score) & self.holds(fits.x, fits.y)
        return fits if kept.all() else fits[kept]

    def holds(self, x: Column, y: Column) -> NDArray[np.bool_]:
        """Whether each point lies in the region."""
        left, top, right, bottom = self.region or (-np.inf, -np.inf, np.inf, np.inf)
        return (x >= left) & (x <= right) & (y >= top) & (y <= bottom)


@dataclass(frozen=True, eq=False)
class Poses:
    """Placements of a shape, as parallel arrays of length N.

    A model point goes into the image by mirroring x, stretching by the aspect, scaling, turning by ``angle``
    degrees counter-clockwise on screen, and moving the centre of the box to ``(x, y)``.
    """

    x: Column
    y: Column
    angle: Column
    scale: Column
    mirrored: NDArray[np.bool_]
    prototype: NDArray[np.int64]
    score: Column

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, index: Any) -> Self:
        """The rows that a mask, slice or array of indices selects."""
        return type(self)(*(getattr(self, field.name)[index] for field in fields(self)))


@dataclass(frozen=True, eq=False)
class Fits(Poses):
    """Poses refined on the image's edgels. :class:`edgel.Match` describes the fields.

    ``outline`` is (N, P, 2) in model pixels from the centre, before the pose is applied.
    """

    aspect: Column
    covariance: NDArray[np.float64]
    coverage: Column
    error: Column
    latent: NDArray[np.float64]
    outline: NDArray[np.floating]


class Matcher(Protocol):
    """What turns a model's mixtures into matches: the scoring weights, and the kernels that use them."""

    def check(self, mixtures: Sequence[Mixture]) -> None:
        """Refuse mixtures that these weights do not belong to."""

    def default_scales(self, size: tuple[int, int]) -> Range:
        """The scales to search in an image of this width and height."""

    def vote(self, mixtures: Sequence[Mixture], source: EdgelSource, search: Search) -> Poses:
        """The peaks of the vote."""

    def refine(self, mixtures: Sequence[Mixture], source: EdgelSource, peaks: Poses, search: Search) -> Fits:
        """Fit and score each peak, and keep one fit for each object."""


def linear_maps(angle: Column, scale: Column, mirrored: NDArray[np.bool_], aspect: Column) -> NDArray:
    """(N, 2, 2) linear part of each pose. The aspect widens and flattens alike, so the area stays."""
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    wide, tall = np.where(mirrored, -scale, scale) * np.sqrt(aspect), scale / np.sqrt(aspect)
    return np.stack([cos * wide, sin * tall, -sin * wide, cos * tall], axis=-1).reshape(-1, 2, 2)
