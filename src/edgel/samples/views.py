"""A table seen at a slant through a distorting lens, with exact truth: a chessboard, and drawn parts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from edgel.depth.camera import Camera
from edgel.samples.parts import DARK, LIGHT, PARTS, VGA, Picture, Ring, Size, scene
from edgel.shape.perspective.calibration import Projection
from edgel.shape.perspective.homography import affine, rotation
from edgel.shape.perspective.plane import WorldPlane
from edgel.shape.silhouette import silhouette

# x and y in millimetres, and degrees from the table's x axis towards its y axis.
WorldPose = tuple[float, float, float]

# The chessboard's inner corners along x and y, and the side of its squares in millimetres.
CORNERS, SQUARE = (9, 6), 15.0
# The sample parts are about 40 mm across.
MM_PER_UNIT = 0.4
# Straight sides are cut into pieces of this many millimetres, since the lens bends them.
PIECE = 1.0


@dataclass(frozen=True)
class View:
    """A camera that looks at the middle of the chessboard.

    Unless the camera is rolled, the table's x runs right and its y up, from the lower left inner corner.

    Attributes:
        tilt: Degrees between the camera's axis and the table's normal.
        towards: The direction on the table in which the camera leans, in degrees from the x axis.
        roll: Degrees by which the picture is turned, counter-clockwise.
        pixels_per_mm: In the middle of the picture, across the direction of the tilt.
        barrel: OpenCV's ``k1``. The lens takes in 56° across the picture's longer side.
    """

    tilt: float = 25.0
    towards: float = 80.0
    roll: float = 0.0
    pixels_per_mm: float = 3.0
    barrel: float = -0.2
    size: Size = VGA

    @cached_property
    def camera(self) -> Camera:
        """Its intrinsics."""
        (width, height), focal = self.size, max(self.size) * 15 / 16
        return Camera(
            focal, focal, (width - 1) / 2, (height - 1) / 2, self.size, (self.barrel, self.barrel**2)
        )

    def to_pixels(self, points: Ring) -> Ring:
        """Where (..., 2) points of the table are seen."""
        return self._projection.to_pixels(np.asarray(points, float)).astype(float)

    def to_world(self, pixels: Ring) -> Ring:
        """What (..., 2) pixels show of the table."""
        return self._projection.to_world(np.asarray(pixels, float)).astype(float)

    def plane(self) -> WorldPlane:
        """The table, calibrated exactly."""
        return WorldPlane.from_points(self.to_pixels(corners()), corners(), self.camera)

    def chessboard(self, seed: int = 0, noise: float = 2.0) -> Picture:
        """A picture of the chessboard."""
        square = SQUARE * np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
        dark = [
            square + SQUARE * (np.array(at) - 1) for at in np.ndindex(*np.add(CORNERS, 1)) if sum(at) % 2 == 0
        ]
        return self._exposed(
            np.full(self.size[::-1], LIGHT), [[ring] for ring in dark], DARK, seed, 0.7, noise
        )

    def parts(
        self,
        name: str,
        poses: Sequence[WorldPose],
        seed: int = 0,
        *,
        ground: float | None = None,
        distractors: int = 12,
        blur: float = 0.7,
        noise: float = 3.0,
    ) -> Picture:
        """A picture of one of ``PARTS`` with its drawing's origin at each pose.

        The table is mottled, with other shapes on it, unless ``ground`` gives it one grey value.
        """
        if ground is None:
            table = scene([], seed, size=self.size, distractors=distractors, noise=0).image
        else:
            table = np.full(self.size[::-1], ground, np.uint8)
        shapes = [[placed(ring, pose) for ring in outline(name)] for pose in poses]
        return self._exposed(table, shapes, LIGHT, seed, blur, noise)

    @cached_property
    def _projection(self) -> Projection:
        camera, lean, tilt = self.camera, rotation(self.towards), np.radians(self.tilt)
        centred = affine(np.diag([1.0, -1.0]), corners().mean(axis=0) * (-1, 1))
        slant = np.array([(np.cos(tilt), 0, 0), (0, 1, 0), (np.sin(tilt), 0, camera.fx / self.pixels_per_mm)])
        lens = affine(camera.fx * rotation(self.roll) @ lean, np.array([camera.cx, camera.cy]))
        return Projection(lens @ slant @ affine(lean.T, np.zeros(2)) @ centred, camera)

    def _exposed(
        self,
        ground: NDArray,
        shapes: Sequence[Sequence[Ring]],
        tone: float,
        seed: int,
        blur: float,
        noise: float,
    ) -> Picture:
        from scipy.ndimage import gaussian_filter

        rings = [self.to_pixels(_cut(ring)) for rings in shapes for ring in rings]
        image = ground + silhouette(rings, self.size) * (tone - ground) if rings else ground.astype(float)
        image = gaussian_filter(image, blur) + noise * np.random.default_rng(seed).standard_normal(
            image.shape
        )
        return np.rint(image).clip(0, 255).astype(np.uint8)


def corners() -> Ring:
    """(54, 2) the chessboard's inner corners on the table, row by row."""
    return SQUARE * np.indices(CORNERS[::-1])[::-1].reshape(2, -1).T


def outline(name: str) -> list[Ring]:
    """One of ``PARTS`` as it is drawn: in millimetres, with y up, from the centre of its bounds."""
    return [drawn(name, ring + (PARTS[name].side - 1) / 2) for ring in PARTS[name].rings]


def drawn(name: str, pixels: Ring) -> Ring:
    """(N, 2) pixels of a part's ``picture()`` as points of its drawing."""
    rim = PARTS[name].rings[0] + (PARTS[name].side - 1) / 2
    return MM_PER_UNIT * (pixels - (rim.min(axis=0) + rim.max(axis=0)) / 2) * (1, -1)


def placed(points: Ring, pose: WorldPose) -> Ring:
    """(N, 2) points of a drawing on the table."""
    return points @ rotation(pose[2]) + pose[:2]


def dxf(name: str) -> str:
    """The text of a DXF drawing of one of ``PARTS``, in millimetres."""
    tags: list[object] = [0, "SECTION", 2, "HEADER", 9, "$ACADVER", 1, "AC1009", 9, "$INSUNITS", 70, 4]
    tags += [0, "ENDSEC", 0, "SECTION", 2, "ENTITIES"]
    for ring in outline(name):
        tags += [0, "POLYLINE", 8, "0", 66, 1, 70, 1]
        for x, y in ring:
            tags += [0, "VERTEX", 8, "0", 10, f"{x:.6f}", 20, f"{y:.6f}"]
        tags += [0, "SEQEND"]
    return "".join(f"{tag}\n" for tag in [*tags, 0, "ENDSEC", 0, "EOF"])


def _cut(ring: Ring) -> Ring:
    closed = np.vstack([ring, ring[:1]])
    along = np.r_[0, np.hypot(*np.diff(closed, axis=0).T).cumsum()]
    stops = np.union1d(along[:-1], np.arange(0, along[-1], PIECE))
    return np.stack([np.interp(stops, along, axis) for axis in closed.T], axis=1)
