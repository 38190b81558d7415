"""Video of parts that move among swaying leaves, under a moving camera, with exact poses."""

from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from edgel.samples.parts import LIGHT, VGA, Part, Picture, Pose, Size, scene
from edgel.shape.silhouette import silhouette

Canvas = NDArray[np.float32]
# A part's pose in each frame, by the frame's number.
Path = Callable[[int], Pose]

# How far the camera pans each way, and how much it shakes, in pixels.
PAN, SHAKE = 70, 1.5
# Leaves in a 640x480 picture, and the share of them that hang in front of the parts.
LEAVES, IN_FRONT = 260, 0.08
# A ball's colour and that of its patches.
BALL_COLOURS = (
    ((250, 250, 250), (30, 30, 30)),
    ((240, 60, 40), (250, 240, 230)),
    ((250, 220, 40), (30, 60, 200)),
)
# A swaying leaf is drawn from this many ready pictures of it.
_SWAYS, _LEAF_SHAPES, _LEAF_SIDE = 9, 24, 48


@dataclass(frozen=True, eq=False)
class Actor:
    """A part, its path, and the numbers of the frames in which a bush hides it or it is not there at all."""

    part: Part
    path: Path
    hidden: Container[int] = ()
    tone: float = LIGHT
    absent: Container[int] = ()


@dataclass(frozen=True, eq=False)
class VideoFrame:
    """An (H, W) picture, each actor's pose, and the share of each actor that can be seen."""

    image: Picture
    poses: tuple[Pose, ...]
    visible: tuple[float, ...]


def wander(seed: int = 0, size: Size = VGA, margin: float = 90.0, speed: float = 5.0) -> Path:
    """An endless smooth path that keeps ``margin`` from the border, at up to about ``speed`` px a frame."""
    rng = np.random.default_rng(seed)
    middle = (np.array(size) - 1) / 2
    reach = np.maximum(middle - margin, 1)
    rate, phase = speed * rng.uniform(0.6, 1, 2) / reach, rng.uniform(0, 2 * np.pi, 4)
    spin = rng.uniform(-2.5, 2.5)

    def path(number: int) -> Pose:
        x, y = (middle + reach * np.sin(rate * number + phase[:2])).tolist()
        angle = (np.degrees(phase[2]) + spin * number + 180) % 360 - 180
        return Pose(x, y, float(angle), float(np.exp(0.17 * np.sin(0.03 * number + phase[3]))))

    return path


def leaping(path: Path, number: int, distance: float, size: Size = VGA) -> Path:
    """A path that leaps so many pixels in one frame, towards the middle of the picture, and then goes on."""
    way = np.subtract(size, 1) / 2 - (path(number).x, path(number).y)
    right, down = (distance * way / np.hypot(*way)).tolist()
    return lambda n: path(n) if n < number else replace(path(n), x=path(n).x + right, y=path(n).y + down)


def ball(ground: NDArray, path: Path, number: int, radius: float, seed: int = 0) -> Picture:
    """An (H, W, 3) picture with a patched ball on it, which spins as it moves and is blurred by its speed."""
    rng = np.random.default_rng(seed)
    patches = rng.normal(size=(3, 12))
    patches /= np.linalg.norm(patches, axis=0)
    now, before = path(number), path(number - 1)
    # A third of a frame's travel, but a leap is between exposures.
    blur = np.clip([now.x - before.x, now.y - before.y], -3 * radius, 3 * radius) / 3
    rows, columns = np.mgrid[: len(ground), : ground.shape[1]]
    near = np.hypot(columns - now.x, rows - now.y) < 3 * radius
    total, shares = np.zeros((near.sum(), 3)), np.linspace(-0.5, 0.5, 7)
    for share in shares:
        x, y = (
            (at[near] - middle - share * way) / radius
            for at, middle, way in ((columns, now.x, blur[0]), (rows, now.y, blur[1]))
        )
        z = np.sqrt(np.maximum(1 - x * x - y * y, 0))
        spun = (x + 1j * z) * np.exp(1j * (now.x + now.y + share * blur.sum()) / radius / 2)
        patched = (np.column_stack([spun.real, y, spun.imag]) @ patches).max(axis=1) > 0.95
        paint = np.where(patched[:, None], BALL_COLOURS[seed % 3][1], BALL_COLOURS[seed % 3][0])
        cover = np.clip(radius * (1 - np.hypot(x, y)) + 0.5, 0, 1)[:, None]
        total += cover * paint * (0.75 + 0.2 * z - 0.1 * y)[:, None] + (1 - cover) * ground[near]
    image = ground + np.random.default_rng([seed, number]).normal(0, 2, ground.shape)
    image[near] += total / len(shares) - ground[near]
    return np.rint(image).clip(0, 255).astype(np.uint8)


def video(
    actors: Sequence[Actor], frames: int, seed: int = 0, *, size: Size = VGA, noise: float = 3.0
) -> Iterator[VideoFrame]:
    """Frames one at a time, in constant memory.

    Args:
        actors: Later ones lie on earlier ones. Paths are in the image, and may leave it.
        frames: How many.
        seed: The same seed gives the same video.
        size: Width and height.
        noise: Standard deviation in grey values.

    Example:
        >>> from edgel.samples.parts import PARTS
        >>> clip = video([Actor(PARTS["cam"], wander(), hidden={1})], 2)
        >>> [frame.visible[0] > 0 for frame in clip]
        [True, False]
    """
    rng = np.random.default_rng(seed)
    world = (size[0] + 2 * PAN, size[1] + 2 * PAN)
    ground = scene([], seed, size=world, noise=0).image.astype(np.float32)
    foliage = _Foliage(world, rng)
    phase = rng.uniform(0, 2 * np.pi, 2)
    for number in range(frames):
        pan = 0.9 * np.sin(number * np.array([0.06, 0.043]) + phase)
        left, top = np.rint(PAN * (1 + pan) + rng.normal(0, SHAKE, 2)).clip(0, 2 * PAN).astype(int)
        image = ground[top : top + size[1], left : left + size[0]].copy()
        poses = tuple(actor.path(number) for actor in actors)
        foliage.draw(image, number, (left, top), front=False)
        covers = [
            actor.part.cover(pose, size) * (number not in actor.absent)
            for actor, pose in zip(actors, poses, strict=True)
        ]
        for actor, cover in zip(actors, covers, strict=True):
            image += cover * (np.float32(actor.tone) - image)
        veil = foliage.draw(image, number, (left, top), front=True)
        for actor, pose in zip(actors, poses, strict=True):
            if number in actor.hidden:
                veil = np.maximum(veil, _bush(image, ground, actor.part, pose))
        image += noise * rng.standard_normal(image.shape, np.float32)
        visible = _visible(actors, poses, covers, veil)
        yield VideoFrame(np.rint(image).clip(0, 255).astype(np.uint8), poses, visible)


class _Foliage:
    """Leaves that each swing and flutter at their own pace."""

    def __init__(self, world: Size, rng: np.random.Generator) -> None:
        count = round(LEAVES * world[0] * world[1] / (VGA[0] * VGA[1]))
        self._pictures = [_leaf(rng) for _ in range(_LEAF_SHAPES)]
        self._places = rng.uniform(0, world, (count, 2)) - _LEAF_SIDE / 2
        self._swings = rng.normal(0, 5, (count, 2))
        self._rates, self._phases = rng.uniform(0.15, 0.6, count), rng.uniform(0, 2 * np.pi, count)
        self._tones = rng.uniform(10, 175, count).astype(np.float32)
        self._front = rng.random(count) < IN_FRONT

    def draw(self, image: Canvas, number: int, camera: tuple[int, int], front: bool) -> Canvas:
        """Paint the front or the back leaves, and return the share of each pixel that they cover."""
        sway = np.sin(self._rates * number + self._phases)
        corners = np.rint(self._places + sway[:, None] * self._swings - camera).astype(int)
        inside = np.all((corners > -_LEAF_SIDE) & (corners < image.shape[::-1]), axis=1)
        veil = np.zeros_like(image)
        for leaf in np.flatnonzero(inside & (self._front == front)):
            x, y = corners[leaf].tolist()
            patch = np.s_[max(y, 0) : y + _LEAF_SIDE, max(x, 0) : x + _LEAF_SIDE]
            height, width = image[patch].shape
            picture = self._pictures[leaf % _LEAF_SHAPES][round((sway[leaf] + 1) / 2 * (_SWAYS - 1))]
            cover = picture[max(-y, 0) :, max(-x, 0) :][:height, :width]
            image[patch] += cover * (self._tones[leaf] - image[patch])
            np.maximum(veil[patch], cover, out=veil[patch])
        return veil


def _leaf(rng: np.random.Generator) -> list[Canvas]:
    """One pointed leaf at each angle of its sway."""
    turns = np.linspace(0, 2 * np.pi, 20, endpoint=False)
    outline = np.stack(
        [np.cos(turns), rng.uniform(0.3, 0.55) * np.sin(turns) * np.abs(np.sin(turns))], axis=1
    )
    middle, length = (_LEAF_SIDE - 1) / 2, rng.uniform(9, 22)
    angles = rng.uniform(0, 180) + np.linspace(-25, 25, _SWAYS)
    return [silhouette(Pose(middle, middle, a, length).apply(outline), (_LEAF_SIDE,) * 2) for a in angles]


def _bush(image: Canvas, ground: Canvas, part: Part, pose: Pose) -> Canvas:
    """Paint a ragged, textured patch over all of a part, and return its cover."""
    turns = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    radius = np.hypot(*part.rings[0].T).max() * (1.3 + 0.12 * np.sin(7 * turns) + 0.1 * np.sin(17 * turns))
    outline = radius[:, None] * np.stack([np.cos(turns), np.sin(turns)], axis=1)
    height, width = image.shape
    cover = silhouette(Pose(pose.x, pose.y, 0, pose.scale).apply(outline), (width, height))
    image += cover * (ground[::-1, ::-1][:height, :width] - image)
    return cover


def _visible(
    actors: Sequence[Actor], poses: Sequence[Pose], covers: Sequence[Canvas], veil: Canvas
) -> tuple[float, ...]:
    shares = []
    for actor, pose, cover in reversed(list(zip(actors, poses, covers, strict=True))):
        areas = [
            abs(np.sum(x * np.roll(y, 1) - y * np.roll(x, 1))) / 2 for x, y in (r.T for r in actor.part.rings)
        ]
        whole = (areas[0] - sum(areas[1:])) * pose.scale**2
        shares.append(round(float(np.vdot(cover, 1 - veil) / whole), 3))
        veil = np.maximum(veil, cover)
    return tuple(reversed(shares))
