"""What a search returns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgel.errors import EdgelError
from edgel.shape.perspective.homography import affine, transform
from edgel.shape.perspective.plane import WorldPlane, as_points
from edgel.shape.search import Column, Fits, linear_maps

NO_TRACK = -1


@dataclass(frozen=True, eq=False)
class Match:
    """One object in an image.

    Attributes:
        x, y: Where the model's origin lies: the centre of the example's box, unless it was set.
        angle: Degrees, counter-clockwise on screen, from -180 to 180.
        scale: 1 is the examples' typical size. For a model in millimetres with no plane, pixels per mm.
        score: 0 to 1, comparable between images and scales.
        box: (4,) COCO ``x, y, w, h``: the upright bounds of the example's box as placed.
        matrix: (2, 3) from example pixels to image pixels. At a slant, it is right at the origin only.
        homography: (3, 3) likewise, at a slant too. Through a distorting lens, it is the nearest one.
        covariance: (4, 4) over x, y, angle and scale.
        coverage: The share of the shape's edges that were seen.
        error: Root mean square distance of those edges from the fitted shape, in pixels.
        outline: (P, 2) points on the shape's edges, in order along each curve.
        mirrored: Whether the shape is flipped left to right.
        aspect: Width over height, relative to the examples'.
        prototype: Which of the model's mixtures fitted.
        latent: (D,) the density network's latent variable; empty without one.
        model: Which model was found, in :func:`edgel.find_all`.
        track_id: The identity that a :class:`edgel.Tracker` gave it, or else -1.
        placement: (3, 3) from example pixels to the plane's millimetres or, with no plane, to image pixels.
        plane: The :class:`edgel.WorldPlane` that it was found on, or None, as the next two then are.
        world: (3,) the origin's x and y in millimetres, and the angle from the plane's x axis towards its y.
        world_covariance: (3, 3) over those, with the doubt in the plane's own calibration.
    """

    x: float
    y: float
    angle: float
    scale: float
    score: float
    box: NDArray[np.float64]
    matrix: NDArray[np.float64]
    covariance: NDArray[np.float64]
    coverage: float
    error: float
    outline: NDArray[np.float64]
    mirrored: bool
    aspect: float
    prototype: int
    latent: NDArray[np.float64]
    model: int
    track_id: int
    homography: NDArray[np.float64]
    placement: NDArray[np.float64]
    plane: WorldPlane | None = None
    world: NDArray[np.float64] | None = None
    world_covariance: NDArray[np.float64] | None = None

    def to_pixels(self, points: ArrayLike) -> NDArray[np.float64]:
        """Where (..., 2) points of the example, or of the drawing, lie in the image: through the lens too."""
        placed = transform(self.placement, as_points("points", points))
        return placed if self.plane is None else self.plane.to_pixels(placed)

    def to_world(self, points: ArrayLike) -> NDArray[np.float64]:
        """Where (..., 2) points of the example, or of the drawing, lie on the plane, in millimetres."""
        if self.plane is None:
            raise EdgelError("this match has no millimetres: find it with plane=")
        return transform(self.placement, as_points("points", points))

    def __repr__(self) -> str:
        shown = ("x", "y", "angle", "scale", "score")
        return f"Match({', '.join(f'{name}={getattr(self, name):.3f}' for name in shown)})"


@dataclass(frozen=True, eq=False)
class Matches:
    """Matches, best first: each field of :class:`Match` as an array with one row per match.

    They share one ``plane``. With none, ``world`` and ``world_covariance`` are None.

    An integer index gives a :class:`Match`; a mask, slice or list gives fewer matches.
    """

    x: Column
    y: Column
    angle: Column
    scale: Column
    score: Column
    box: NDArray[np.float64]
    matrix: NDArray[np.float64]
    covariance: NDArray[np.float64]
    coverage: Column
    error: Column
    outline: NDArray[np.float64]
    mirrored: NDArray[np.bool_]
    aspect: Column
    prototype: NDArray[np.int64]
    latent: NDArray[np.float64]
    model: NDArray[np.int64]
    track_id: NDArray[np.int64]
    homography: NDArray[np.float64]
    placement: NDArray[np.float64]
    plane: WorldPlane | None = None
    world: NDArray[np.float64] | None = None
    world_covariance: NDArray[np.float64] | None = None

    def __len__(self) -> int:
        return len(self.x)

    def __iter__(self) -> Iterator[Match]:
        return (self[index] for index in range(len(self)))

    @overload
    def __getitem__(self, index: int) -> Match: ...
    @overload
    def __getitem__(self, index: slice | list[int] | NDArray) -> "Matches": ...
    def __getitem__(self, index: Any) -> "Match | Matches":
        values = {name: column[index] for name, column in self._columns().items()}
        if isinstance(index, Integral):
            values = {name: value if value.ndim else value.item() for name, value in values.items()}
            return Match(**values, plane=self.plane)
        return Matches(**values, plane=self.plane)

    def __repr__(self) -> str:
        return f"Matches({list(self)})"

    def best(self, limit: int | None = None) -> "Matches":
        """The highest-scoring matches, in order."""
        return self[np.argsort(-self.score, kind="stable")[:limit]]

    @staticmethod
    def join(parts: Sequence["Matches"]) -> "Matches":
        """The rows of several results, in the order given."""
        if any(part.plane is not parts[0].plane for part in parts):
            raise EdgelError("matches that were found on different planes cannot be joined")
        columns = {name: [getattr(part, name) for part in parts] for name in parts[0]._columns()}
        # Models differ in these lengths. Repeating an outline's last point leaves its shape alone.
        columns["outline"] = _same_length(columns["outline"], "edge")
        columns["latent"] = _same_length(columns["latent"], "constant")
        joined = {name: np.concatenate(arrays) for name, arrays in columns.items()}
        return Matches(**joined, plane=parts[0].plane)

    def _columns(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}


def _same_length(arrays: list[NDArray], mode: Any) -> list[NDArray]:
    longest = max(array.shape[1] for array in arrays)
    return [
        np.pad(a, [(0, 0), (0, longest - a.shape[1]), (0, 0)][: a.ndim], mode if a.size else "constant")
        for a in arrays
    ]


def place(fits: Fits, box: Sequence[float], origin: Sequence[float]) -> Matches:
    """Fits as matches, for a model whose box and origin are given in example pixels."""
    size = np.array(box[2:], float)
    centre = np.array(box[:2]) + (size - 1) / 2
    linear = linear_maps(fits.angle, fits.scale, fits.mirrored, fits.aspect)
    position = np.stack([fits.x, fits.y], axis=-1).astype(float)
    extent = np.abs(linear) @ size
    arm = linear @ (origin - centre)
    # An origin away from the centre swings with the angle and the scale, and takes on their uncertainty.
    jacobian = np.tile(np.eye(4), (len(fits), 1, 1))
    jacobian[:, :2, 2] = np.radians(arm[:, ::-1] * (1, -1))
    jacobian[:, :2, 3] = arm / fits.scale[:, None]
    homography = affine(linear, position - linear @ centre)
    return Matches(
        x=position[:, 0] + arm[:, 0],
        y=position[:, 1] + arm[:, 1],
        angle=180 - (180 - fits.angle) % 360,
        scale=fits.scale,
        score=fits.score,
        box=np.hstack([position + (1 - extent) / 2, extent]),
        matrix=homography[:, :2].copy(),
        covariance=jacobian @ fits.covariance @ jacobian.transpose(0, 2, 1),
        coverage=fits.coverage,
        error=fits.error,
        outline=fits.outline @ linear.transpose(0, 2, 1) + position[:, None],
        mirrored=fits.mirrored,
        aspect=fits.aspect,
        prototype=fits.prototype,
        latent=fits.latent,
        model=np.zeros(len(fits), np.int64),
        track_id=np.full(len(fits), NO_TRACK),
        homography=homography,
        placement=homography,
    )
