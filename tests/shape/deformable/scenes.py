"""Pictures of several things, each of one colour, on a mottled ground."""

import numpy as np

from edgel.samples.parts import Pose
from edgel.shape.deformable.clutter import dead_leaves

RED, GREEN = (190, 50, 40), (50, 190, 40)


def painted(things, size, seed=0, mottle=60):
    """An RGB picture of (part, pose, colour) things, and their (N, 4) boxes."""
    ground = [dead_leaves(2000 + 2 * seed + index, *size) - 0.5 for index in (0, 1)]
    image = 150 + mottle * (ground[0][..., None] + ground[1][..., None] * (0.2, 0, -0.2))
    boxes = []
    for part, pose, colour in things:
        image += part.cover(pose, size)[..., None] * (np.array(colour) - image)
        corners = pose.apply(np.vstack(part.rings))
        boxes.append((*(corners.min(axis=0) + 0.5), *np.ptp(corners, axis=0)))
    image += np.random.default_rng(seed).normal(0, 2, image.shape)
    return np.clip(np.rint(image), 0, 255).astype(np.uint8), np.array(boxes).reshape(-1, 4)


def rows_of(columns, rows, pitch=66, scale=0.5):
    """Poses on a lattice, and the size of a picture that holds them."""
    poses = [
        Pose(pitch * (i + 0.6), pitch * (j + 0.6), 0, scale) for j in range(rows) for i in range(columns)
    ]
    return poses, (round(pitch * (columns + 0.2)), round(pitch * (rows + 0.2)))
