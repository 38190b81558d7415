"""Flat machine parts, and scenes of them whose poses are exact."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgel.depth.camera import Camera
from edgel.depth.image import DepthImage
from edgel.shape.matches import Matches
from edgel.shape.silhouette import silhouette

Ring = NDArray[np.float64]
Picture = NDArray[np.uint8]
Size = tuple[int, int]

DARK, MID_GREY, LIGHT = 35.0, 128.0, 220.0
# Parts are drawn for a picture this wide, and are about 100 px across in it.
SIDE = 128
VGA = (640, 480)


@dataclass(frozen=True)
class Pose:
    """Where the centre of a part's picture lies, as a match reports it."""

    x: float
    y: float
    angle: float = 0.0
    scale: float = 1.0
    mirrored: bool = False

    def apply(self, points: Ring) -> Ring:
        """(N, 2) offsets from the part's centre as image points."""
        turn = self.scale * np.exp(-1j * np.radians(self.angle))
        placed = turn * ((-1 if self.mirrored else 1) * points[:, 0] + 1j * points[:, 1])
        return np.stack([placed.real + self.x, placed.imag + self.y], axis=1)

    def errors(self, matches: Matches) -> NDArray[np.float64]:
        """(N, 4) how far each match is from this pose, in x, y, angle and scale."""
        angle = (matches.angle - self.angle + 180) % 360 - 180
        return np.stack([matches.x - self.x, matches.y - self.y, angle, matches.scale - self.scale], axis=1)


@dataclass(frozen=True, eq=False)
class Part:
    """An outline and its holes, as (N, 2) offsets from the centre of a picture ``side`` pixels wide."""

    rings: tuple[Ring, ...]
    side: int = SIDE

    def resized(self, side: int) -> "Part":
        """The same part for a picture of another size."""
        return Part(tuple(ring * side / self.side for ring in self.rings), side)

    def cover(self, pose: Pose, size: Size) -> NDArray[np.float32]:
        """(H, W) share of each pixel that the part covers."""
        return silhouette([pose.apply(ring) for ring in self.rings], size)

    def picture(self, tone: float = LIGHT, background: float = DARK) -> Picture:
        """The (side, side) picture to learn from."""
        middle = (self.side - 1) / 2
        cover = self.cover(Pose(middle, middle), (self.side, self.side))
        return np.rint(background + (tone - background) * cover).astype(np.uint8)

    def points(self) -> Ring:
        """(N, 2) offsets of the pixels that the part fills."""
        return np.argwhere(self.picture(1, 0))[:, ::-1].astype(float) - (self.side - 1) / 2


@dataclass(frozen=True, eq=False)
class Scene:
    """An (H, W) picture, and the pose of each part in it."""

    image: Picture
    poses: tuple[Pose, ...]


def _arc(x: float, y: float, radius: float, start: float = 0, stop: float = 354) -> Ring:
    turns = np.radians(np.linspace(start, stop, 60))
    return np.stack([x + radius * np.cos(turns), y + radius * np.sin(turns)], axis=1)


def _ring(*pieces: ArrayLike) -> Ring:
    return np.vstack(pieces).astype(float)


def gear(teeth: int, keyway: bool = True) -> Part:
    """A gear wheel. Only the keyway in its bore tells one tooth from the next."""
    turns = 2 * np.pi * (np.arange(teeth)[:, None] + (0, 0.15, 0.45, 0.6)).ravel() / teeth
    rim = np.tile((40, 51, 51, 40), teeth)[:, None] * np.stack([np.cos(turns), np.sin(turns)], axis=1)
    bore = _ring(_arc(0, 0, 17, 21, 339), (25, -6.1), (25, 6.1)) if keyway else _arc(0, 0, 17)
    return Part((rim, bore))


def _cam() -> Ring:
    turns = np.linspace(0, 2 * np.pi, 240, endpoint=False)
    radius = 41 + 8 * np.cos(2 * turns) + 7 * np.sin(3 * turns + 0.5) + 3 * np.cos(5 * turns)
    return radius[:, None] * np.stack([np.cos(turns), np.sin(turns)], axis=1)


PARTS = {
    "bracket": Part(
        (
            _ring((-46, -48), (-12, -48), (-12, 6), (2, 16), (50, 16), (50, 46), (-46, 46)),
            _arc(-29, -30, 8),
            _arc(32, 31, 6),
        )
    ),
    "gear": gear(11),
    "lever": Part(
        (
            _ring(_arc(-28, 10, 26, 75, 285), (8, -12), (14, -38), (28, -36), _arc(42, 8, 13, -80, 80)),
            _arc(-28, 10, 12),
            _arc(42, 8, 5),
        )
    ),
    "clip": Part(
        (
            _ring(
                _arc(0, 0, 50, 125, 415),
                (14, 22),
                _arc(0, 0, 35, 25, -75),
                (0, -18),
                _arc(0, 0, 35, 255, 140),
            ),
        )
    ),
    "cam": Part((_cam(), _arc(10, -4, 10))),
    "latch": Part(
        (_ring((-50, -30), (10, -42), (48, -8), (22, -2), (36, 40), (4, 44), (-6, 8), (-24, 34), (-44, 22)),)
    ),
}


def scene(
    parts: Part | Sequence[Part],
    seed: int = 0,
    *,
    poses: Sequence[Pose] | None = None,
    background: ArrayLike | None = None,
    size: Size = VGA,
    tone: float = LIGHT,
    distractors: int = 12,
    covered: float = 0.0,
    outside: float = 0.0,
    blur: float = 0.0,
    noise: float = 3.0,
) -> Scene:
    """Parts among distractor shapes.

    Args:
        parts: One part, or any number of them.
        seed: The same seed gives the same scene.
        poses: By default apart from each other, at any angle and at scales from 0.8 to 1.25.
        background: (H, W) grey values from 0 to 255, which then set the size. By default generated.
        size: Width and height.
        tone: The parts' grey value. The background is kept darker than a light part and lighter than a dark
            one. Round ``MID_GREY`` it is lighter here and darker there.
        distractors: How many other shapes lie under the parts, in a 640x480 picture.
        covered: The share of each part's area that something lies on.
        outside: The share of each part's area that is over the image's border.
        blur, noise: Standard deviations, in pixels and in grey values.
    """
    from scipy.ndimage import gaussian_filter

    rng = np.random.default_rng(seed)
    parts = [parts] if isinstance(parts, Part) else parts
    image = _mottled(size, rng) if background is None else np.array(background, np.float32)
    size = image.shape[1], image.shape[0]
    for _ in range(round(distractors * image.size / (VGA[0] * VGA[1]))):
        _paint(image, silhouette(_distractor(size, rng), size), rng.uniform(0, 255))
    low, high = (0, tone - 40) if tone > 170 else (tone + 40, 255) if tone < 85 else (0, 255)
    image = low + image * np.float32((high - low) / 255)
    if poses is None:
        poses = scatter(parts, size, rng)
        if outside:
            poses = [_pushed_out(*each, outside, size, rng) for each in zip(parts, poses, strict=True)]
    for part, pose in zip(parts, poses, strict=True):
        _paint(image, part.cover(pose, size), tone)
        if covered:
            _paint(image, silhouette(_lid(part, pose, covered, rng), size), rng.uniform(low, high))
    image = gaussian_filter(image, blur) + noise * rng.standard_normal(image.shape, np.float32)
    return Scene(np.rint(image).clip(0, 255).astype(np.uint8), tuple(poses))


def table(
    parts: Sequence[Part], seed: int = 0, *, size: Size = VGA, distance: float = 1.0, height: float = 0.02
) -> tuple[DepthImage, tuple[Pose, ...]]:
    """A noiseless depth frame of parts ``height`` metres thick on a table, seen from above, and their poses.

    Each ray stops at the first of eight slices through a part, so the sides show too.
    """
    camera = Camera.usual(*size)
    poses = scatter(parts, size, np.random.default_rng(seed))
    z = np.full(size[::-1], distance, np.float32)
    for depth in np.linspace(distance, distance - height, 9)[1:]:
        shrink = (distance - height) / depth
        for part, pose in zip(parts, poses, strict=True):
            x, y = camera.cx + shrink * (pose.x - camera.cx), camera.cy + shrink * (pose.y - camera.cy)
            z[part.cover(Pose(x, y, pose.angle, pose.scale * shrink), size) > 0.5] = depth
    return DepthImage(z, camera, 1.0), tuple(poses)


def scatter(parts: Sequence[Part], size: Size, rng: np.random.Generator) -> list[Pose]:
    """A random pose for each part, inside the picture and, where there is room, clear of the others."""
    poses: list[Pose] = []
    for part in parts:
        scale = float(np.exp(rng.uniform(np.log(0.8), np.log(1.25))))
        reach = min(scale * np.hypot(*part.rings[0].T).max() + 4, min(size) / 2)
        places = rng.uniform(reach, np.subtract(size, reach), (100, 2))
        room = np.full(len(places), 1.3 * part.side)
        for other in poses:
            room = np.minimum(room, np.hypot(*(places - (other.x, other.y)).T))
        x, y = places[room.argmax()].tolist()
        poses.append(Pose(x, y, rng.uniform(-180, 180), scale))
    return poses


def _paint(image: NDArray[np.float32], cover: NDArray[np.float32], tone: float) -> None:
    image += cover * (np.float32(tone) - image)


def _mottled(size: Size, rng: np.random.Generator) -> NDArray[np.float32]:
    """A texture with the falling spectrum of a photograph."""
    frequency = np.hypot(np.fft.fftfreq(size[1])[:, None], np.fft.rfftfreq(size[0]))
    spectrum = np.fft.rfft2(rng.standard_normal(size[::-1])) / (frequency + 0.004) ** 1.6
    texture = np.fft.irfft2(spectrum, size[::-1])
    return (128 + 45 * (texture - texture.mean()) / (texture.std() or 1)).clip(0, 255).astype(np.float32)


def _distractor(size: Size, rng: np.random.Generator) -> Ring:
    """An ellipse, a rectangle or a polygon, about as large as a part."""
    turns = np.sort(rng.uniform(0, 2 * np.pi, rng.integers(4, 9)))
    polygon = rng.uniform(0.6, 1.3, (len(turns), 1)) * np.stack([np.cos(turns), np.sin(turns)], axis=1)
    outline = (_arc(0, 0, 1), _ring((-1, -1), (1, -1), (1, 1), (-1, 1)), polygon)[rng.integers(3)]
    pose = Pose(rng.uniform(0, size[0]), rng.uniform(0, size[1]), rng.uniform(0, 360))
    return pose.apply(outline * rng.uniform(15, 55, 2))


def _lid(part: Part, pose: Pose, share: float, rng: np.random.Generator) -> Ring:
    """A rectangle that lies on this share of a part, from a random side."""
    turn = rng.uniform(0, 2 * np.pi)
    axes = np.array([(np.cos(turn), np.sin(turn)), (-np.sin(turn), np.cos(turn))])
    points = part.points() @ axes.T
    near, (far, top), bottom = np.quantile(points[:, 0], 1 - share), points.max(0) + 8, points[:, 1].min() - 8
    return pose.apply(_ring((near, bottom), (far, bottom), (far, top), (near, top)) @ axes)


def _pushed_out(part: Part, pose: Pose, share: float, size: Size, rng: np.random.Generator) -> Pose:
    axis, last = rng.integers(2, size=2)
    along = pose.apply(part.points())[:, axis]
    shift = float(last * size[axis] - 0.5 - np.quantile(along, 1 - share if last else share))
    return replace(pose, y=pose.y + shift) if axis else replace(pose, x=pose.x + shift)
