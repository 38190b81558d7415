"""How the whole picture moved between two frames, from their edgels."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.edgels import Edgels, Floats
from edgel.tracking.dcf import backward, forward

# (3, 3) on columns (x, y, 1).
Affine = NDArray[np.float64]

# The shift is first sought at the level that has about this many pixels along its longer side.
COARSE_SIDE = 160
# Two edgels are alike if their normals are within this many radians, beyond their own uncertainty, and their
# contrasts within this ratio.
TURN, CONTRAST = 0.3, 1.5
# Gaps of more than this many pixels of a level count less and less in the fit.
GAP_SCALE = 0.3
# With less than this share of the edges found again, the frames have too little in common.
LEAST_SHARED = 0.4


def camera_motion(
    now: Callable[[int], Edgels], before: dict[int, Edgels], size: tuple[int, int]
) -> Affine | None:
    """The affine map from a frame into an earlier one, or None if too little of the picture follows one.

    Args:
        now: The frame's edgels at a level. Every level that a later call will want of ``before`` is read.
        before: The earlier frame's, by level.
        size: Width and height.
    """
    coarse = max(round(math.log2(max(size) / COARSE_SIDE)), 0)
    levels = {level: now(level) for level in (coarse, max(coarse - 1, 0))}
    if not all(len(before.get(level, ())) and len(found) for level, found in levels.items()):
        return None
    back = np.eye(3)
    back[:2, 2] = _shift(levels[coarse], before[coarse], coarse, size)
    for level in (coarse, coarse, min(levels)):
        # The strong edges place it as well as all would.
        found = levels[level][levels[level].weight >= levels[level].weight.mean(dtype=float)]
        back, shared = _improved(found, before[level], back, level, size)
    return back if shared >= LEAST_SHARED else None


def gaps(now: Edgels, before: Edgels, back: Affine, level: int, size: tuple[int, int]) -> Floats:
    """How far along its normal each edgel is from its like in an earlier frame. Infinite if none is near."""
    step = 2.0**level
    index = np.full((int(size[1] / step) + 3, int(size[0] / step) + 3), -1, np.int32)
    found = np.full(len(now), np.inf, np.float32)
    _gaps(_table(now), _table(before), back, step, index, found)
    return found


def _table(edgels: Edgels) -> Floats:
    return np.stack([edgels.x, edgels.y, edgels.angle, edgels.sigma, edgels.weight])


def _shift(now: Edgels, before: Edgels, level: int, size: tuple[int, int]) -> NDArray[np.float64]:
    """The peak of the partly whitened correlation of the two frames' gradients."""
    step = 2**level
    columns, rows = (16 * (side // step // 16 + 1) for side in size)

    def spectra(edgels: Edgels) -> NDArray[np.complex64]:
        cell = (edgels.y / step).astype(int).clip(0, rows - 1) * columns + (edgels.x / step).astype(int).clip(
            0, columns - 1
        )
        strength = np.sqrt(edgels.weight / edgels.weight.max())
        planes = [
            np.bincount(cell, strength * part(edgels.angle), rows * columns) for part in (np.cos, np.sin)
        ]
        return forward(np.array(planes, np.float32).reshape(2, rows, columns))

    product = (spectra(before) * spectra(now).conj()).sum(axis=0)
    row, column = divmod(int(backward(product / np.sqrt(np.abs(product) + 1e-9)).argmax()), columns)
    half = np.array([columns, rows]) / 2
    return step * ((np.array([column, row]) + half) % (2 * half) - half)


def _improved(
    now: Edgels, before: Edgels, back: Affine, level: int, size: tuple[int, int]
) -> tuple[Affine, float]:
    """One robust Gauss-Newton step on the gaps, and the share of the edgels that were found again."""
    gap = gaps(now, before, back, level, size)
    near = np.isfinite(gap)
    now, gap, reach = now[near], gap[near].astype(float), max(size)
    places = np.stack([now.x / reach, now.y / reach, np.ones(len(now))])
    jacobian = np.concatenate([np.cos(now.angle) * places, np.sin(now.angle) * places])
    weighted = jacobian / (1 + (gap / (GAP_SCALE * 2**level)) ** 2)
    change = np.linalg.solve(weighted @ jacobian.T + 0.1 * np.eye(6), weighted @ gap).reshape(2, 3)
    return back + np.vstack([change / (reach, reach, 1), np.zeros(3)]), float(near.mean())


@kernel
def _gaps(
    now: Floats, before: Floats, back: Affine, step: float, index: NDArray[np.int32], found: Floats
) -> None:
    """Tables have the rows x, y, angle, sigma and weight. ``index`` is a grid of the level with a rim."""
    rows, columns = index.shape
    for j in range(before.shape[1]):
        u, v = (before[0, j] + 0.5) / step + 1, (before[1, j] + 0.5) / step + 1
        if 0 <= u < columns and 0 <= v < rows:
            index[int(v), int(u)] = j
    roll = math.atan2(back[1, 0] - back[0, 1], back[0, 0] + back[1, 1])
    for i in range(now.shape[1]):
        x = back[0, 0] * now[0, i] + back[0, 1] * now[1, i] + back[0, 2]
        y = back[1, 0] * now[0, i] + back[1, 1] * now[1, i] + back[1, 2]
        u, v, angle, weight = (x + 0.5) / step, (y + 0.5) / step, now[2, i] + roll, now[4, i]
        if not (0 <= u < columns - 2 and 0 <= v < rows - 2):
            continue
        for row in range(int(v), int(v) + 3):
            for column in range(int(u), int(u) + 3):
                j = index[row, column]
                if j < 0 or weight > CONTRAST * before[4, j] or before[4, j] > CONTRAST * weight:
                    continue
                turn = abs(angle - before[2, j])
                if min(turn, abs(2 * np.pi - turn)) < TURN + now[3, i]:
                    gap = (before[0, j] - x) * math.cos(angle) + (before[1, j] - y) * math.sin(angle)
                    if abs(gap) < abs(found[i]):
                        found[i] = gap
