"""Where a shape is put, in the coordinates in which fitting moves it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import Window
from edgel.shape.search import Poses, linear_maps

# The columns of a state. Scale and aspect are logarithms, and the turn is in radians.
X, Y, SCALE, ASPECT, TURN, BENDS = range(6)


@dataclass(frozen=True, eq=False)
class Placements:
    """N placements of a shape.

    Attributes:
        state: (N, BENDS) poses, or (N, BENDS + M) with the amounts of a :class:`Warp`'s M bends.
        mirrored: (N,) whether the shape is flipped left to right.
    """

    state: NDArray[np.float64]
    mirrored: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.state)

    def __getitem__(self, index: Any) -> "Placements":
        """The rows that a mask, slice or array of indices selects."""
        return Placements(self.state[index], self.mirrored[index])

    @staticmethod
    def of(poses: Poses) -> "Placements":
        """Poses as placements that are neither stretched nor bent."""
        columns = [poses.x, poses.y, np.log(poses.scale), np.zeros(len(poses)), np.radians(poses.angle)]
        return Placements(np.stack(columns, axis=1), np.asarray(poses.mirrored, bool))

    @staticmethod
    def join(parts: Sequence["Placements"]) -> "Placements":
        """The rows of several, in order."""
        return Placements(np.vstack([p.state for p in parts]), np.concatenate([p.mirrored for p in parts]))

    @cached_property
    def scale(self) -> NDArray[np.float64]:
        """(N,) image pixels to a model pixel."""
        return np.exp(self.state[:, SCALE])

    @cached_property
    def linear(self) -> NDArray[np.float64]:
        """(N, 2, 2) from model offsets to image offsets."""
        turn, aspect = np.degrees(self.state[:, TURN]), np.exp(self.state[:, ASPECT])
        return linear_maps(turn, self.scale, self.mirrored, aspect)

    def unbent(self) -> "Placements":
        """The poses alone."""
        return Placements(self.state[:, :BENDS], self.mirrored)

    def moved(self, step: NDArray[np.float64]) -> "Placements":
        """After a step of (N, BENDS + M), whose shift and turn are in the model's own frame and pixels."""
        change = step.copy()
        change[:, :SCALE] = np.einsum("nij,nj->ni", self.linear, step[:, :SCALE])
        change[:, TURN] *= 1 - 2 * self.mirrored
        change[:, : self.state.shape[1]] += self.state
        return Placements(change, self.mirrored)

    def offsets(self, home: "Placements") -> NDArray[np.float64]:
        """The step from the poses of ``home`` to these placements, in these placements' frames."""
        step = self.state.copy()
        step[:, :BENDS] -= home.state[:, :BENDS]
        step[:, :SCALE] = np.linalg.solve(self.linear, step[:, :SCALE, None])[..., 0]
        step[:, TURN] *= 1 - 2 * self.mirrored
        return step

    def window(self, size: tuple[float, float]) -> Window:
        """The bounds of a box of this width and height, in all of the placements."""
        reach, centre = np.abs(self.linear) @ size / 2, self.state[:, :SCALE]
        (left, top), (right, bottom) = (centre - reach).min(axis=0), (centre + reach).max(axis=0)
        return left, top, right, bottom
