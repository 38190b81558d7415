"""What a search returns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from edgel.shape.search import Column, Fits, linear_maps

NO_TRACK = -1


@dataclass(frozen=True, eq=False)
class Match:
    """One object in an image.

    Attributes:
        x, y: Where the model's origin lies: the centre of the example's box, unless it was set.
        angle: Degrees, counter-clockwise on screen, from -180 to 180.
        scale: 1 is the examples' typical size.
        score: 0 to 1, comparable between images and scales.
        box: (4,) COCO ``x, y, w, h``: the upright bounds of the example's box as placed.
        matrix: (2, 3) from example pixels to image pixels.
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

    def __repr__(self) -> str:
        shown = ("x", "y", "angle", "scale", "score")
        return f"Match({', '.join(f'{name}={getattr(self, name):.3f}' for name in shown)})"


@dataclass(frozen=True, eq=False)
class Matches:
    """Matches, best first: each field of :class:`Match` as an array with one row per match.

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

    def __len__(self) -> int:
        return len(self.x)

    def __iter__(self) -> Iterator[Match]:
        return (self[index] for index in range(len(self)))

    @overload
    def __getitem__(self, index: int) -> Match: ...
    @overload
    def __getitem__(self, index: slice | list[int] | NDArray) -> "Matches": ...
    def __getitem__(self, index: Any) -> "Match | Matches":
        values = {field.name: getattr(self, field.name)[index] for field in fields(self)}
        if isinstance(index, Integral):
            return Match(**{name: value if value.ndim else value.item() for name, value in values.items()})
        return Matches(**values)

    def __repr__(self) -> str:
        return f"Matches({list(self)})"

    def best(self, limit: int | None = None) -> "Matches":
        """The highest-scoring matches, in order."""
        return self[np.argsort(-self.score, kind="stable")[:limit]]

    @staticmethod
    def join(parts: Sequence["Matches"]) -> "Matches":
        """The rows of several results, in the order given."""
        columns = {field.name: [getattr(part, field.name) for part in parts] for field in fields(Matches)}
        # Models differ in these lengths. Repeating an outline's last point leaves its shape alone.
        columns["outline"] = _same_length(columns["outline"], "edge")
        columns["latent"] = _same_length(columns["latent"], "constant")
        return Matches(**{name: np.concatenate(arrays) for name, arrays in columns.items()})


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
    return Matches(
        x=position[:, 0] + arm[:, 0],
        y=position[:, 1] + arm[:, 1],
        angle=180 - (180 - fits.angle) % 360,
        scale=fits.scale,
        score=fits.score,
        box=np.hstack([position + (1 - extent) / 2, extent]),
        matrix=np.concatenate([linear, (position - linear @ centre)[..., None]], axis=2),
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
    )
