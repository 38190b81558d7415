"""Silhouettes of a jointed figure that walks to the right."""

import numpy as np
from numpy.typing import NDArray

SIZE = (120, 150)


def walker(phase: float, seed: int = 0) -> tuple[NDArray[np.bool_], tuple[int, int, int, int]]:
    """An (H, W) silhouette and its tight box.

    Args:
        phase: In gait cycles of two steps. The legs pass each other at 0 and 0.5.
        seed: Sets the figure's build and the length of its stride.
    """
    build, stride, height = np.random.default_rng(seed).normal(1, (0.08, 0.06, 0.04))
    x, y = np.meshgrid(np.arange(SIZE[0]), np.arange(SIZE[1]))
    pixels, mask = (x - SIZE[0] / 2 + 1j * (y - SIZE[1] / 2)) / height, np.zeros(x.shape, bool)

    def limb(start: complex, length: float, swing: float, radius: float) -> complex:
        """Draw one that hangs from ``start``, swung forward by so many radians. Returns its other end."""
        way = np.sin(swing) + 1j * np.cos(swing)
        along = (pixels - start) / way
        mask[np.abs(along - along.real.clip(0, length)) < radius * build] = True
        return start + length * way

    limb(2 - 46j, 2, 0, 7)
    hip = limb(-29j, 29, 0, 9)
    for turn in 2 * np.pi * phase + np.array([0, np.pi]):
        swing = 0.45 * stride * np.sin(turn)
        ankle = limb(limb(hip, 25, swing, 6), 25, swing - 0.6 * max(np.cos(turn), 0) ** 2, 4)
        limb(ankle, 7, np.pi / 2 + swing, 2.5)
        limb(limb(-31j, 18, -swing, 3.5), 17, 0.3 - swing, 3)
    columns, rows = (np.flatnonzero(mask.any(axis=axis)).tolist() for axis in (0, 1))
    return mask, (columns[0], rows[0], columns[-1] + 1 - columns[0], rows[-1] + 1 - rows[0])
