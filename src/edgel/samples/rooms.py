"""Ray-cast rooms whose jumps are known exactly.

The world has y up and the floor at y = 0. A ray's direction has z = 1 in the camera's frame, so the distance
along it is the depth.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgel.depth.camera import Camera
from edgel.limits import check_pixels
from edgel.samples.solids import Ball, Box, Pole, Solid, cast, true_steps, turn

# Of a 640 px image: the Kinect's.
FOCAL_LENGTH = 525.0
# In metres. A smaller discontinuity counts neither as a jump nor as none.
SMALLEST_JUMP = 0.01
# Towards the lamp.
LIGHT = np.array([0.36, 0.8, -0.48])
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
        solids: Those of ``objects``, in their order, placed relative to the eye.
        view: (3, 3) the camera's axes in the world, as columns.
    """

    z: NDArray[np.float32]
    camera: Camera
    picture: NDArray[np.uint8]
    objects: NDArray[np.int32]
    surfaces: NDArray[np.int32]
    normals: NDArray[np.float32]
    steps: NDArray[np.float32]
    solids: tuple[Solid, ...]
    view: NDArray[np.float64]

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
    random = np.random.default_rng(seed)
    view = turn(1, random.uniform(-0.3, 0.3)) @ turn(0, random.uniform(0.15, 0.45))
    view = view @ turn(2, random.uniform(-0.08, 0.08)) @ np.diag([-1.0, -1.0, 1.0])
    eye = np.array([0, random.uniform(1.2, 1.6), 0])
    solids = _furnish(random, eye)
    return render(solids, random.uniform(110, 255, (len(solids), 3)), view, size)


def render(solids: list[Solid], colors: NDArray, view: NDArray, size: tuple[int, int]) -> Room:
    """Solids of (N, 3) colours, as seen by a camera whose axes in the world are the columns of ``view``."""
    width, height = size
    check_pixels(width, height)
    focal = FOCAL_LENGTH * max(size) / 640
    camera = Camera(focal, focal, (width - 1) / 2, (height - 1) / 2, size)
    rays = camera.rays(width, height).reshape(-1, 3) @ view.T
    z, owner = cast(solids, rays)
    normals, faces = np.empty_like(rays), np.empty(len(z), np.int32)
    for index, solid in enumerate(solids):
        mine = np.flatnonzero(owner == index)
        normals[mine], faces[mine] = solid.surface(rays[mine] * z[mine, None])
    light = 0.35 + 0.65 * np.abs(normals @ LIGHT)
    picture = colors[owner] * light[:, None]

    shape = (height, width)
    return Room(
        z.reshape(shape).astype(np.float32),
        camera,
        picture.reshape(*shape, 3).astype(np.uint8),
        owner.reshape(shape) + 1,
        (owner * _FACES + faces + 1).reshape(shape),
        (normals @ view).reshape(*shape, 3).astype(np.float32),
        true_steps(solids, rays.reshape(*shape, 3), owner.reshape(shape)),
        tuple(solids),
        view,
    )


def _furnish(random: np.random.Generator, eye: NDArray) -> list[Solid]:
    uniform = random.uniform
    length, half_width = uniform(4.5, 6.5), uniform(2.0, 3.0)

    def box(foot: NDArray, half: NDArray, angle: float) -> Box:
        return Box(foot + half * (0, 1, 0) - eye, half, turn(1, angle))

    def on_floor() -> NDArray:
        ahead = uniform(1.8, length - 0.5)
        return np.array([uniform(-1, 1) * min(0.6 * ahead, half_width - 0.4), 0, ahead])

    shell = np.array([half_width, 1.4, (length + 1) / 2])
    solids: list[Solid] = [Box(shell * (0, 1, 1) - (0, 0, 1) - eye, shell, np.eye(3), hollow=True)]
    solids += [box(on_floor(), uniform(0.12, (0.4, 0.6, 0.4)), uniform(0, np.pi)) for _ in range(5)]
    solids += [Ball(on_floor() + np.array([0, radius, 0]) - eye, radius) for radius in uniform(0.1, 0.35, 3)]
    solids += [Pole(on_floor() - eye, radius) for radius in uniform(0.012, 0.04, 2)]

    table, angle = np.array([uniform(-0.5, 0.5), 0, uniform(1.5, 2.2)]), uniform(-0.5, 0.5)

    def on_table(x: float, height: float, z: float) -> NDArray:
        return table + turn(1, angle) @ (x, height, z)

    solids.append(box(on_table(0, 0.68, 0), np.array([0.55, 0.02, 0.35]), angle))
    leg = np.array([0.025, 0.34, 0.025])
    solids += [box(on_table(x, 0, z), leg, angle) for x in (-0.48, 0.48) for z in (-0.28, 0.28)]
    book, carton = ((0.07, 0.008, 0.1), (0.1, 0.025, 0.13)), ((0.04, 0.04, 0.04), (0.09, 0.12, 0.09))
    for x, sizes in zip(random.permutation([-0.36, 0, 0.36]), (book, book, carton), strict=True):
        solids.append(box(on_table(x, 0.72, uniform(-0.15, 0.15)), uniform(*sizes), uniform(0, np.pi)))
    return solids
