"""How like the examples an object is in detail, once it is surely there.

Templates keep only what tells a shape from backgrounds. Look-alikes differ in the rest, such as a leaf's
teeth and veins, so a sure match is also compared with the blends of the examples, on finer edgels.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import Floats
from edgel.shape.deformable.channels import collect
from edgel.shape.deformable.placements import Placements
from edgel.shape.deformable.scene import Scene
from edgel.shape.deformable.warp import Warp

# The edgels lie this many times closer than those that the fine template reads.
DETAIL = 2.2
# The examples' main directions that are kept, and the energy below which one counts for less.
DIRECTIONS, RIDGE = 5, 0.05
# No object is better explained than this, which keeps the gain finite.
MOST_EXPLAINED = 0.98


def details(scene: Scene, warp: Warp, at: Placements) -> Floats:
    """(N, CHANNELS, rows, columns) of norm 1: the root of the edge strength, so that faint edges count."""
    sums, _ = collect(scene, replace(warp.grid, spacing=warp.grid.spacing / DETAIL), at, warp.fields(at))
    sums = np.maximum(sums, 0)
    return np.sqrt(sums / (sums.sum(axis=(1, 2, 3), keepdims=True) + np.float32(1e-30)))


def directions(examples: Floats, shares: NDArray[np.floating]) -> Floats:
    """(at most DIRECTIONS, CHANNELS, rows, columns) that span the weighted examples' :func:`details`."""
    rows = examples.reshape(len(examples), -1) * np.sqrt(shares / shares.max())[:, None]
    energies, blends = (each[..., -DIRECTIONS:] for each in np.linalg.eigh(rows @ rows.T))
    spanning = (blends / np.sqrt(np.abs(energies) + RIDGE)).T @ rows
    return spanning.reshape(-1, *examples.shape[1:]).astype(np.float32)


def gain(reading: Floats, spanning: Floats) -> float:
    """From 1 up: the energy of one reading's details, over what no blend of the examples explains."""
    return 1 / (1 - min(float(np.sum(np.tensordot(spanning, reading, 3).astype(float) ** 2)), MOST_EXPLAINED))
