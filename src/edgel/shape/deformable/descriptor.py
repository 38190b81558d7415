"""Descriptors of an object's fine detail, which choose between the models that claim one place.

Templates keep only what tells a shape from backgrounds. Look-alikes differ in the rest, such as a leaf's
teeth and veins, so a match is compared with the subspace (PCA) of the examples' descriptors.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import Floats
from edgel.shape.checks import check_array
from edgel.shape.deformable.channels import CHANNELS, collect
from edgel.shape.deformable.placements import Placements
from edgel.shape.deformable.scene import SceneEdgels
from edgel.shape.deformable.texture import SPREADS, STRENGTHS, texture
from edgel.shape.deformable.warp import Warp

# The edgels lie this many times closer than those that the fine template reads. The layout reads one.
DETAILS, LAYOUT_DETAIL = (0.55, 1.1, 2.2, 4.4), 2
# The examples' main directions that are kept, and the energy below which one counts for less.
DIRECTIONS, LAYOUT_RIDGE, TEXTURE_RIDGE = 5, 0.05, 0.002
# The shares of the layout and of the texture that are left unexplained: at the least, and by unlike things.
LAYOUT_REST, TEXTURE_REST = (0.02, 1.0), (0.005, 0.08)
# What is left counts by these powers.
LAYOUT_POWER, TEXTURE_POWER = 0.45, 0.3


@dataclass(frozen=True, eq=False)
class Descriptors:
    """N readings, or N directions that span some. A reading has norm 1.

    Attributes:
        layout: (N, CHANNELS, rows, columns) the root of the edge strength, so that faint edges count.
        texture: (N, len(DETAILS), SPREADS, STRENGTHS) the root of :func:`texture`.
    """

    layout: Floats
    texture: Floats

    def __post_init__(self) -> None:
        check_array(self, "layout", np.float32, (None, CHANNELS, None, None), -1, 1)
        check_array(self, "texture", np.float32, (len(self.layout), len(DETAILS), SPREADS, STRENGTHS), -1, 1)

    @staticmethod
    def read(scene: SceneEdgels, warp: Warp, at: Placements) -> "Descriptors":
        """Under each of N placements."""
        grids = [replace(warp.grid, spacing=warp.grid.spacing / detail) for detail in DETAILS]
        bends = warp.fields(at)
        sums = np.stack([np.maximum(collect(scene, grid, at, bends)[0], 0) for grid in grids], axis=1)
        # Times their spacing, edgels sum to the same length of edge at every level.
        spacings = 2 ** np.transpose([grid.level(at.scale) for grid in grids])
        return Descriptors(_roots(sums[:, LAYOUT_DETAIL]), _roots(texture(sums, spacings)))

    @staticmethod
    def join(parts: Sequence["Descriptors"]) -> "Descriptors":
        """The rows of several, in order."""
        return Descriptors(
            np.concatenate([p.layout for p in parts]), np.concatenate([p.texture for p in parts])
        )

    def span(self, shares: NDArray[np.floating]) -> "Descriptors":
        """At most DIRECTIONS that span these readings, each weighted by its share."""
        return Descriptors(
            _span(self.layout, shares, LAYOUT_RIDGE), _span(self.texture, shares, TEXTURE_RIDGE)
        )

    def likeness(self, index: int, span: "Descriptors") -> float:
        """From 1 up: the less of one reading that no blend of the examples explains, the higher."""
        layout = _gain(self.layout[index], span.layout, *LAYOUT_REST)
        return layout**LAYOUT_POWER * _gain(self.texture[index], span.texture, *TEXTURE_REST) ** TEXTURE_POWER


def _roots(sums: Floats) -> Floats:
    return np.sqrt(sums / (sums.sum(axis=(1, 2, 3), keepdims=True) + np.float32(1e-30)))


def _span(readings: Floats, shares: NDArray[np.floating], ridge: float) -> Floats:
    rows = readings.reshape(len(readings), -1) * np.sqrt(shares / shares.max())[:, None]
    energies, blends = (each[..., -DIRECTIONS:] for each in np.linalg.eigh(rows @ rows.T))
    directions = (blends / np.sqrt(np.abs(energies) + ridge)).T @ rows
    return directions.reshape(-1, *readings.shape[1:]).astype(np.float32)


def _gain(reading: Floats, directions: Floats, least: float, most: float) -> float:
    explained = float(np.sum(np.tensordot(directions, reading, 3).astype(float) ** 2))
    return most / min(max(1 - explained, least), most)
