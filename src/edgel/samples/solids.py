"""Solids, and the rays that are cast at them from an eye at the origin. The y axis points up."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

# The path between two pixels is searched in this many parts, then the worst part again, to 1/512 px.
_PARTS, _ROUNDS = 8, 3
# What is left of a continuous surface's slope after that search, in metres.
_ROUNDING = 1e-3


class Solid(Protocol):
    """A body, placed relative to the eye."""

    @property
    def centre(self) -> NDArray: ...

    @property
    def reach(self) -> float:
        """The radius of a ball that holds it."""

    def hit(self, rays: NDArray) -> NDArray:
        """How far along each of (N, 3) rays it lies, or inf."""

    def surface(self, points: NDArray) -> tuple[NDArray, NDArray]:
        """The normal and the face's number at each of (N, 3) points on it."""


@dataclass(frozen=True, eq=False)
class Box:
    """A cuboid with ``half`` its sides along the columns of ``axes``. A hollow one is seen from inside."""

    centre: NDArray
    half: NDArray
    axes: NDArray
    hollow: bool = False

    @property
    def reach(self) -> float:
        return float(np.linalg.norm(self.half))

    def hit(self, rays: NDArray) -> NDArray:
        with np.errstate(divide="ignore", invalid="ignore"):
            pace = 1 / (self.axes.T @ rays.T)
            middle, spread = (self.centre @ self.axes)[:, None] * pace, self.half[:, None] * np.abs(pace)
            enter, leave = np.fmax.reduce(middle - spread), np.fmin.reduce(middle + spread)
        return leave if self.hollow else np.where((enter < leave) & (enter > 0), enter, np.inf)

    def surface(self, points: NDArray) -> tuple[NDArray, NDArray]:
        local = (points - self.centre) @ self.axes / self.half
        axis = np.abs(local).argmax(axis=1)
        side = np.sign(local[np.arange(len(axis)), axis])
        return self.axes.T[axis] * side[:, None] * (-1 if self.hollow else 1), 2 * axis + (side > 0)


@dataclass(frozen=True, eq=False)
class Ball:
    """A sphere."""

    centre: NDArray
    reach: float

    def hit(self, rays: NDArray) -> NDArray:
        return _round_hit(rays, self.centre, self.reach)

    def surface(self, points: NDArray) -> tuple[NDArray, NDArray]:
        return (points - self.centre) / self.reach, np.zeros(len(points), int)


@dataclass(frozen=True, eq=False)
class Pole:
    """An upright cylinder from floor to ceiling."""

    centre: NDArray
    radius: float
    reach: float = np.inf

    def hit(self, rays: NDArray) -> NDArray:
        return _round_hit(rays[:, ::2], self.centre[::2], self.radius)

    def surface(self, points: NDArray) -> tuple[NDArray, NDArray]:
        return (points - self.centre) * (1, 0, 1) / self.radius, np.zeros(len(points), int)


@dataclass(frozen=True, eq=False)
class Cone:
    """An upright cone, cut off at two ``radii`` below and above: a can, or with no ``lid`` a bowl."""

    centre: NDArray
    half_height: float
    radii: tuple[float, float]
    lid: bool = True

    @property
    def reach(self) -> float:
        return float(np.hypot(self.half_height, max(self.radii)))

    def hit(self, rays: NDArray) -> NDArray:
        x, y, z = self.centre
        # The radius at the height of the eye, and its growth along each ray.
        radius, growth = np.mean(self.radii) - self._flare * y, self._flare * rays[:, 1]
        square = rays[:, 0] ** 2 + rays[:, 2] ** 2 - growth**2
        along = rays[:, 0] * x + rays[:, 2] * z + radius * growth
        with np.errstate(divide="ignore", invalid="ignore"):
            root = np.sqrt(along**2 - square * (x * x + z * z - radius**2))
            walls = (along + np.array([[-1], [1]]) * root) / square
            hits = list(np.where(np.abs(walls * rays[:, 1] - y) <= self.half_height, walls, np.inf))
            for side, end in list(zip((-1, 1), self.radii, strict=True))[: 1 + self.lid]:
                depth = (y + side * self.half_height) / rays[:, 1]
                within = np.hypot(depth * rays[:, 0] - x, depth * rays[:, 2] - z) <= end
                hits.append(np.where(within, depth, np.inf))
        return np.where(np.array(hits) > 0, hits, np.inf).min(axis=0)

    def surface(self, points: NDArray) -> tuple[NDArray, NDArray]:
        local = points - self.centre
        flat = np.abs(local[:, 1]) > self.half_height - 1e-6
        normals = local / np.maximum(np.hypot(local[:, 0], local[:, 2]), 1e-9)[:, None]
        normals[:, 1] = -self._flare
        normals = np.where(flat[:, None], (0, 1, 0), normals / np.hypot(1, self._flare))
        return normals * -np.sign(np.einsum("ij,ij->i", normals, points))[:, None], flat.astype(int)

    @property
    def _flare(self) -> float:
        return (self.radii[1] - self.radii[0]) / (2 * self.half_height)


def _round_hit(rays: NDArray, centre: NDArray, radius: float) -> NDArray:
    """Where rays first meet a sphere, or a circle."""
    square, along = np.einsum("ij,ij->i", rays, rays), rays @ centre
    slack = along**2 - square * (centre @ centre - radius**2)
    return np.where((slack > 0) & (along > 0), (along - np.sqrt(np.abs(slack))) / square, np.inf)


def turn(axis: int, angle: float) -> NDArray:
    """The rotation about one axis, by an angle in radians."""
    first, second = (axis + 1) % 3, (axis + 2) % 3
    matrix = np.eye(3)
    matrix[first, first] = matrix[second, second] = np.cos(angle)
    matrix[second, first], matrix[first, second] = np.sin(angle), -np.sin(angle)
    return matrix


def cast(solids: list[Solid], rays: NDArray) -> tuple[NDArray, NDArray[np.int32]]:
    """The depth along each of (N, 3) rays, and the solid that it meets."""
    z, owner = np.full(len(rays), np.inf), np.zeros(len(rays), np.int32)
    lengths = np.sqrt(np.einsum("ij,ij->i", rays, rays))
    for index, solid in enumerate(solids):
        clearance = solid.centre @ solid.centre - solid.reach**2
        if clearance > 0:
            tried = np.flatnonzero(rays @ solid.centre > lengths * np.sqrt(clearance))
            depth = solid.hit(rays[tried])
        else:
            tried, depth = np.arange(len(rays)), solid.hit(rays)
        nearer = depth < z[tried]
        z[tried[nearer]], owner[tried[nearer]] = depth[nearer], index
    return z, owner


def true_steps(solids: list[Solid], rays: NDArray, owner: NDArray) -> NDArray[np.float32]:
    """The discontinuities between solids, as in ``Room.steps``. A bowl's own rim is not found."""
    steps = np.zeros((2, *owner.shape), np.float32)
    shares = np.linspace(0, 1, _PARTS + 1)[None, :, None]
    for index, (down, right) in enumerate(((0, 1), (1, 0))):
        y, x = np.nonzero(np.diff(owner, axis=1 - index))
        start, stop, paths = rays[y, x], rays[y + down, x + right], np.arange(len(y))
        for _ in range(_ROUNDS):
            path = start[:, None] + shares * (stop - start)[:, None]
            z, solid = (part.reshape(-1, _PARTS + 1) for part in cast(solids, path.reshape(-1, 3)))
            rises = np.diff(z) * (np.diff(solid) != 0)
            worst = np.abs(rises).argmax(axis=1)
            start, stop, rise = path[paths, worst], path[paths, worst + 1], rises[paths, worst]
        steps[index, y, x] = np.where(np.abs(rise) > _ROUNDING, rise, 0)
    return steps
