"""Ray-cast rooms whose jumps are known exactly.

The world has y up and the floor at y = 0. A ray's direction has z = 1 in the camera's frame, so the distance
along it is the depth.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from edgel.depth.camera import Camera
from edgel.limits import check_pixels

# Of a 640 px image: the Kinect's.
FOCAL_LENGTH = 525.0
# In metres. A smaller discontinuity counts neither as a jump nor as none.
SMALLEST_JUMP = 0.01
# The path between two pixels is searched in this many parts, then the worst part again, to 1/512 px.
_PARTS, _ROUNDS = 8, 3
# What is left of a continuous surface's slope after that search, in metres.
_ROUNDING = 1e-3
_FACES = 6


@dataclass(frozen=True, eq=False)
class Room:
    """A scene and all that is true of it.

    Attributes:
        z: (H, W) float32 noiseless depth in metres.
        camera: The intrinsics.
        picture: (H, W, 3) uint8 shaded view.
        objects: (H, W) int32 label of each solid, from 1. The walls, floor and ceiling together are 1.
        surfaces: (H, W) int32 label of each smooth face, from 1.
        normals: (H, W, 3) float32 unit normals in the camera's frame, facing it.
        steps: (2, H, W) float32 discontinuity in metres on the way to the pixel on the right (0) and below
            (1): positive when that pixel's side is the farther, 0 where the surface is continuous.
    """

    z: NDArray[np.float32]
    camera: Camera
    picture: NDArray[np.uint8]
    objects: NDArray[np.int32]
    surfaces: NDArray[np.int32]
    normals: NDArray[np.float32]
    steps: NDArray[np.float32]

    @property
    def jumps(self) -> NDArray[np.bool_]:
        """(H, W) pixels on the nearer side of a discontinuity of 1 cm or more."""
        return nearer_steps(self.steps) >= SMALLEST_JUMP


def nearer_steps(steps: NDArray[np.float32]) -> NDArray[np.float32]:
    """(H, W) largest of the (2, H, W) signed steps of which each pixel is the nearer side."""
    largest = np.maximum(steps.max(axis=0), 0)
    largest[:, 1:] = np.maximum(largest[:, 1:], -steps[0, :, :-1])
    largest[1:] = np.maximum(largest[1:], -steps[1, :-1])
    return largest


def room(seed: int = 0, size: tuple[int, int] = (640, 480)) -> Room:
    """A room with walls up to 7 m away, a table, boxes, balls, books and poles. The seed fixes it."""
    width, height = size
    check_pixels(width, height)
    focal = FOCAL_LENGTH * max(size) / 640
    camera = Camera(focal, focal, (width - 1) / 2, (height - 1) / 2, size)
    random = np.random.default_rng(seed)
    view = _turn(1, random.uniform(-0.3, 0.3)) @ _turn(0, random.uniform(0.15, 0.45))
    view = view @ _turn(2, random.uniform(-0.08, 0.08)) @ np.diag([-1.0, -1.0, 1.0])
    eye = np.array([0, random.uniform(1.2, 1.6), 0])
    solids = _furnish(random, eye)

    rays = camera.rays(width, height).reshape(-1, 3) @ view.T
    z, owner = _cast(solids, rays)
    normals, faces = np.empty_like(rays), np.empty(len(z), np.int32)
    for index, solid in enumerate(solids):
        mine = np.flatnonzero(owner == index)
        normals[mine], faces[mine] = solid.surface(rays[mine] * z[mine, None])
    light = 0.35 + 0.65 * np.abs(normals @ np.array([0.36, 0.8, -0.48]))
    picture = random.uniform(110, 255, (len(solids), 3))[owner] * light[:, None]

    shape = (height, width)
    return Room(
        z.reshape(shape).astype(np.float32),
        camera,
        picture.reshape(*shape, 3).astype(np.uint8),
        owner.reshape(shape) + 1,
        (owner * _FACES + faces + 1).reshape(shape),
        (normals @ view).reshape(*shape, 3).astype(np.float32),
        _steps(solids, rays.reshape(*shape, 3), owner.reshape(shape)),
    )


class _Solid(Protocol):
    """A convex body, placed relative to the eye."""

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
class _Box:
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
class _Ball:
    centre: NDArray
    reach: float

    def hit(self, rays: NDArray) -> NDArray:
        return _round_hit(rays, self.centre, self.reach)

    def surface(self, points: NDArray) -> tuple[NDArray, NDArray]:
        return (points - self.centre) / self.reach, np.zeros(len(points), int)


@dataclass(frozen=True, eq=False)
class _Pole:
    """An upright cylinder from floor to ceiling."""

    centre: NDArray
    radius: float
    reach: float = np.inf

    def hit(self, rays: NDArray) -> NDArray:
        return _round_hit(rays[:, ::2], self.centre[::2], self.radius)

    def surface(self, points: NDArray) -> tuple[NDArray, NDArray]:
        return (points - self.centre) * (1, 0, 1) / self.radius, np.zeros(len(points), int)


def _round_hit(rays: NDArray, centre: NDArray, radius: float) -> NDArray:
    """Where rays first meet a sphere, or a circle."""
    square, along = np.einsum("ij,ij->i", rays, rays), rays @ centre
    slack = along**2 - square * (centre @ centre - radius**2)
    return np.where((slack > 0) & (along > 0), (along - np.sqrt(np.abs(slack))) / square, np.inf)


def _turn(axis: int, angle: float) -> NDArray:
    first, second = (axis + 1) % 3, (axis + 2) % 3
    matrix = np.eye(3)
    matrix[first, first] = matrix[second, second] = np.cos(angle)
    matrix[second, first], matrix[first, second] = np.sin(angle), -np.sin(angle)
    return matrix


def _furnish(random: np.random.Generator, eye: NDArray) -> list[_Solid]:
    uniform = random.uniform
    length, half_width = uniform(4.5, 6.5), uniform(2.0, 3.0)

    def box(foot: NDArray, half: NDArray, angle: float) -> _Box:
        return _Box(foot + half * (0, 1, 0) - eye, half, _turn(1, angle))

    def on_floor() -> NDArray:
        ahead = uniform(1.8, length - 0.5)
        return np.array([uniform(-1, 1) * min(0.6 * ahead, half_width - 0.4), 0, ahead])

    shell = np.array([half_width, 1.4, (length + 1) / 2])
    solids: list[_Solid] = [_Box(shell * (0, 1, 1) - (0, 0, 1) - eye, shell, np.eye(3), hollow=True)]
    solids += [box(on_floor(), uniform(0.12, (0.4, 0.6, 0.4)), uniform(0, np.pi)) for _ in range(5)]
    solids += [_Ball(on_floor() + np.array([0, radius, 0]) - eye, radius) for radius in uniform(0.1, 0.35, 3)]
    solids += [_Pole(on_floor() - eye, radius) for radius in uniform(0.012, 0.04, 2)]

    table, angle = np.array([uniform(-0.5, 0.5), 0, uniform(1.5, 2.2)]), uniform(-0.5, 0.5)

    def on_table(x: float, height: float, z: float) -> NDArray:
        return table + _turn(1, angle) @ (x, height, z)

    solids.append(box(on_table(0, 0.68, 0), np.array([0.55, 0.02, 0.35]), angle))
    leg = np.array([0.025, 0.34, 0.025])
    solids += [box(on_table(x, 0, z), leg, angle) for x in (-0.48, 0.48) for z in (-0.28, 0.28)]
    book, carton = ((0.07, 0.008, 0.1), (0.1, 0.025, 0.13)), ((0.04, 0.04, 0.04), (0.09, 0.12, 0.09))
    for x, sizes in zip(random.permutation([-0.36, 0, 0.36]), (book, book, carton), strict=True):
        solids.append(box(on_table(x, 0.72, uniform(-0.15, 0.15)), uniform(*sizes), uniform(0, np.pi)))
    return solids


def _cast(solids: list[_Solid], rays: NDArray) -> tuple[NDArray, NDArray[np.int32]]:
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


def _steps(solids: list[_Solid], rays: NDArray, owner: NDArray) -> NDArray[np.float32]:
    """Convex solids do not hide themselves, so only the paths from one solid to another are searched."""
    steps = np.zeros((2, *owner.shape), np.float32)
    shares = np.linspace(0, 1, _PARTS + 1)[None, :, None]
    for index, (down, right) in enumerate(((0, 1), (1, 0))):
        y, x = np.nonzero(np.diff(owner, axis=1 - index))
        start, stop, paths = rays[y, x], rays[y + down, x + right], np.arange(len(y))
        for _ in range(_ROUNDS):
            path = start[:, None] + shares * (stop - start)[:, None]
            z, solid = (part.reshape(-1, _PARTS + 1) for part in _cast(solids, path.reshape(-1, 3)))
            rises = np.diff(z) * (np.diff(solid) != 0)
            worst = np.abs(rises).argmax(axis=1)
            start, stop, rise = path[paths, worst], path[paths, worst + 1], rises[paths, worst]
        steps[index, y, x] = np.where(np.abs(rise) > _ROUNDING, rise, 0)
    return steps
