"""Kinds of object with exact boxes: a creature that is never the same twice, and a logo."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgel.samples.parts import Part, Picture, Pose, Ring, Size
from edgel.shape.deformable.clutter import dead_leaves

# The least difference in grey level between a shape and the mean of what is behind it.
LEAST_CONTRAST = 50.0
_NOISE = 2.0


@dataclass(frozen=True, eq=False)
class Sighting:
    """An (H, W) picture, and the (N, 4) COCO box and the pose of each shape in it."""

    image: Picture
    boxes: NDArray[np.float64]
    poses: tuple[Pose, ...]


def creature(seed: int, variation: float = 1.0) -> Part:
    """A long-necked bird that faces left, about 100 px across, with its own build and posture."""
    head, neck = [(-50, -34), (-36, -46), (-24, -46), (-17, -34)], [(-20, -16), (-14, -2)]
    back = [(6, -8), (28, -4), (50, -20), (46, 8), (30, 24)]
    legs = [(16, 28), (20, 48), (8, 48), (4, 30), (-6, 30), (-10, 48), (-22, 48), (-18, 26)]
    corners = np.array([*head, *neck, *back, *legs, (-32, 12), (-33, -10), (-33, -28)], float)
    rng = np.random.default_rng(seed)
    # Smooth waves move neighbouring corners together, as genes and posture do.
    waves = np.sin(corners @ rng.normal(0, 1 / 35, (2, 6)) + rng.uniform(0, 2 * np.pi, 6))
    corners += variation * waves @ rng.normal(0, 1.8, (6, 2))
    corners *= np.exp(variation * rng.normal(0, 0.05) * np.array([1, -1]))
    return _centred([_rounded(corners)])


def logo(seed: int = 0) -> Part:
    """A flame and a spark, about 100 px across. Each seed stretches and slants it a little."""
    flame = [(-4, -50), (18, -26), (14, -8), (30, -18), (42, 14), (26, 48), (-22, 48), (-42, 18), (-12, -18)]
    spark = [(30, -48), (44, -44), (42, -28), (30, -32)]
    skew = np.eye(2) + np.random.default_rng(seed).normal(0, 0.03, (2, 2))
    return _centred([_rounded(np.array(ring, float)) @ skew for ring in (flame, spark)])


def sighting(
    shapes: Part | Sequence[Part],
    seed: int = 0,
    *,
    poses: Sequence[Pose] | None = None,
    background: ArrayLike | None = None,
    size: Size = (320, 240),
    scales: tuple[float, float] = (0.6, 1.5),
) -> Sighting:
    """Shapes in clutter, each lighter or darker than what is behind it.

    Args:
        shapes: One shape, or any number of them.
        poses: By default anywhere that they fit, nearly upright, at one of the ``scales``.
        background: (H, W) grey levels from 0 to 255. By default generated clutter of this ``size``.
    """
    # Learning takes its idea of clutter from the first seeds, which a test must not see again.
    clutter = 255 * dead_leaves(1000 + seed, *size) if background is None else background
    image, rng = np.array(clutter, np.float32), np.random.default_rng(seed)
    height, width = image.shape
    shapes = [shapes] if isinstance(shapes, Part) else shapes
    poses = poses or [_anywhere(rng, (width, height), scales) for _ in shapes]
    boxes = np.empty((len(shapes), 4))
    for index, (shape, pose) in enumerate(zip(shapes, poses, strict=True)):
        cover, corners = shape.cover(pose, (width, height)), pose.apply(np.vstack(shape.rings))
        behind = np.sum(image * cover) / max(cover.sum(), 1)
        tones = np.linspace(10, 245, 48)
        image += cover * (rng.choice(tones[np.abs(tones - behind) >= LEAST_CONTRAST]) - image)
        boxes[index] = *(corners.min(axis=0) + 0.5), *np.ptp(corners, axis=0)
    image += rng.normal(0, _NOISE, image.shape)
    return Sighting(np.clip(np.rint(image), 0, 255).astype(np.uint8), boxes, tuple(poses))


def _anywhere(rng: np.random.Generator, size: Size, scales: tuple[float, float]) -> Pose:
    scale = min(float(np.exp(rng.uniform(*np.log(scales)))), min(size) / 120)
    x, y = (rng.uniform(55 * scale, side - 55 * scale) for side in size)
    return Pose(x, y, rng.normal(0, 3), scale)


def _rounded(corners: Ring) -> Ring:
    """Three rounds of Chaikin's corner cutting."""
    for _ in range(3):
        step = np.roll(corners, -1, axis=0) - corners
        corners = np.stack([corners + step / 4, corners + 3 * step / 4], axis=1).reshape(-1, 2)
    return corners


def _centred(rings: list[Ring]) -> Part:
    corners = np.vstack(rings)
    return Part(tuple(ring - (corners.min(axis=0) + corners.max(axis=0)) / 2 for ring in rings))
