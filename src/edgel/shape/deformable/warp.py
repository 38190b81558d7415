"""Fitting a template to a reading: EM over the pose and a few smooth bends.

The template is cut into tiles. Each tile's own small shift is the hidden variable, Gaussian about where the
pose and bends put it. The E step weighs the shifts by the tile's votes, and the M step moves pose and bends.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.edgels import Floats
from edgel.shape.deformable.channels import CHANNELS, CellGrid
from edgel.shape.deformable.placements import BENDS, Placements

# In cells: the side of a tile, the farthest that it looks, and the standard deviation of its own shift.
TILE, REACH, SLACK = 4, 2, 0.8
# Log likelihood per unit of evidence. In theory it is the examples' own evidence, which is about twice this.
SHARPNESS = 4.0
# The shortest bend has this many half waves to the square root of the box's area.
HALF_WAVES = 3
_ROUNDS = 5
_SHIFTS = 2 * REACH + 1


@dataclass(frozen=True)
class Warp:
    """The ways in which a shape on a grid may move.

    Attributes:
        size: The width and height of the box, in model pixels.
        flexibility: The standard deviation of the longest bends, as a share of the root of the box's area.
    """

    grid: CellGrid
    size: tuple[float, float]
    flexibility: float

    @property
    def freedoms(self) -> int:
        """The length of a placement's state: the pose and the bends."""
        return self._at_tiles.shape[2]

    def motions(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        """(..., 2, freedoms) how far (..., 2) model points move for a unit of each freedom."""
        x, y = points[..., 0], points[..., 1]
        (width, height), one, zero = self.size, np.ones_like(x), np.zeros_like(x)
        moves = [(one, zero), (zero, one), (x, y), (x / 2, -y / 2), (y, -x)]
        side = np.sqrt(width * height)
        across, down = np.pi * np.clip(x / width + 0.5, 0, 1), np.pi * np.clip(y / height + 0.5, 0, 1)
        for i, j in np.ndindex(2 * HALF_WAVES, 2 * HALF_WAVES):
            waves = np.hypot(i * side / width, j * side / height)
            if 0 < waves <= HALF_WAVES:
                wave = np.cos(i * across) * np.cos(j * down) * self.flexibility * side / max(waves / 1.4, 1)
                # Half a wave along its own direction is only a stretch, which the pose has already.
                moves += [(wave, zero)] * ((i, j) != (1, 0)) + [(zero, wave)] * ((i, j) != (0, 1))
        return np.moveaxis(np.array(moves), (0, 1), (-1, -2))

    def fields(self, at: Placements) -> Floats | None:
        """(N, rows, columns, 5) each cell's shift in cells, and three terms that turn its edgels back."""
        if at.state.shape[1] == BENDS:
            return None
        fields = at.state[:, BENDS:].astype(np.float32) @ self._at_cells
        return fields.reshape(len(at), self.grid.rows, self.grid.columns, 5)

    def precision(self, spreads: NDArray[np.float64]) -> NDArray[np.float64]:
        """(freedoms,) the prior's precisions, from the pose's standard deviations. Each bend's is 1."""
        return np.concatenate([spreads**-2.0, np.ones(self.freedoms - BENDS)])

    def gain(self, template: Floats, precision: NDArray[np.float64]) -> NDArray[np.float64]:
        """(freedoms, freedoms) from the posterior's slope to a step. Tiles count by their weights' energy."""
        energy = np.sum(template.astype(float) ** 2, axis=0)
        for axis in (0, 1):
            energy = np.add.reduceat(energy, np.arange(0, energy.shape[axis], TILE), axis)
        stiffness = energy.ravel() / (energy.ravel() + 2 * energy.mean() + 1e-30) / SLACK**2
        return self.covariance(np.repeat(stiffness, 2)[None], precision)[0]

    def covariance(
        self, stiffness: NDArray[np.float64], precision: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """(N, freedoms, freedoms) of the posterior, given (N, 2 tiles) how firmly each tile is held."""
        moves = self._at_tiles.reshape(-1, self.freedoms)
        return np.linalg.inv(moves.T * stiffness[:, None] @ moves + np.diag(precision)).astype(float)

    def step(
        self, channels: Floats, template: Floats, gain: NDArray, precision: NDArray, offsets: NDArray
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Fit a template to N readings.

        Args:
            channels, template: (N, CHANNELS, rows, columns) and (CHANNELS, rows, columns).
            offsets: (N, BENDS or freedoms) how far each placement already is from the prior's mean.

        Returns:
            (N, freedoms) steps for :meth:`Placements.moved`, and the stiffness for :meth:`covariance`.
        """
        count, tiles = len(channels), len(self._at_tiles)
        votes = np.zeros((count, tiles, _SHIFTS, _SHIFTS), np.float32)
        cells, columns = template[0].size, self.grid.columns
        padded = np.zeros((CHANNELS, cells + 2 * REACH * (columns + 1)), np.float32)
        scratch = padded, np.zeros(cells + TILE * columns, np.float32), np.zeros(columns + TILE, np.float32)
        flat = channels.reshape(count, CHANNELS, -1), template.reshape(CHANNELS, -1)
        _tile_votes(*flat, columns, *scratch, votes)
        odds = np.exp(np.maximum(SHARPNESS * (votes - votes.max(axis=(2, 3), keepdims=True)), -40))
        start, steps = np.zeros((2, count, self.freedoms))
        start[:, : offsets.shape[1]] = offsets
        stiffness = np.zeros((count, 2 * tiles))
        moves, room = self._at_tiles.reshape(-1, self.freedoms), np.empty((4, _SHIFTS))
        _settle(odds, moves, gain, precision, start, np.empty(self.freedoms), room, steps, stiffness)
        return steps, stiffness

    @cached_property
    def _at_tiles(self) -> NDArray[np.float64]:
        """(tiles, 2, freedoms) motions of the tiles' middles, in cells."""
        middles = self.grid.centres()[::TILE, ::TILE] + (TILE - 1) / 2 * self.grid.cell
        return np.ascontiguousarray(self.motions(middles.reshape(-1, 2)) / self.grid.cell)

    @cached_property
    def _at_cells(self) -> Floats:
        shifts = self.motions(self.grid.centres())[..., BENDS:] / self.grid.cell
        (xx, yx), (xy, yy) = (np.moveaxis(np.gradient(shifts, axis=axis), 2, 0) for axis in (1, 0))
        # Undoing a small strain turns a normal at angle a by these times 1, cos 2a and sin 2a.
        turns = np.stack([xy - yx, xy + yx, yy - xx], axis=2) / (2 * np.pi)
        fields = np.concatenate([shifts, turns], axis=2)
        return np.ascontiguousarray(fields.reshape(self.grid.rows * self.grid.columns * 5, -1).T, np.float32)


@kernel
def _tile_votes(
    channels: Floats,
    template: Floats,
    columns: int,
    padded: Floats,
    product: Floats,
    band: Floats,
    votes: Floats,
) -> None:
    """Each tile's votes at each shift, on flattened grids. The three scratch arrays start as zeros."""
    cells, pad = template.shape[1], REACH * (columns + 1)
    rows, wide = cells // columns, -(-columns // TILE)
    for n in range(len(channels)):
        for channel in range(CHANNELS):
            source, target = channels[n, channel], padded[channel, pad:]
            for i in range(cells):
                target[i] = source[i]
        for dy in range(_SHIFTS):
            for dx in range(_SHIFTS):
                at = dy * columns + dx
                for i in range(cells):
                    product[i] = 0
                for b in range(0, CHANNELS, 4):
                    c0, c1, c2, c3 = (
                        padded[b, at:],
                        padded[b + 1, at:],
                        padded[b + 2, at:],
                        padded[b + 3, at:],
                    )
                    w0, w1, w2, w3 = template[b], template[b + 1], template[b + 2], template[b + 3]
                    for i in range(cells):
                        product[i] += c0[i] * w0[i] + c1[i] * w1[i] + c2[i] * w2[i] + c3[i] * w3[i]
                for row in range(0, rows, TILE):
                    for i in range(columns):
                        total = np.float32(0)
                        for j in range(TILE):
                            total += product[np.uint64((row + j) * columns + i)]
                        band[i] = total
                    for tile in range(wide):
                        total = np.float32(0)
                        for j in range(TILE):
                            total += band[np.uint64(tile * TILE + j)]
                        votes[n, row // TILE * wide + tile, dy, dx] = total


@kernel
def _settle(
    odds: Floats,
    moves: NDArray,
    gain: NDArray,
    precision: NDArray,
    start: NDArray,
    slope: NDArray,
    room: NDArray,
    steps: NDArray,
    stiffness: NDArray,
) -> None:
    """Rounds of EM. The E step gives the slope of the log posterior, which the gain turns into a step."""
    freedoms = len(precision)
    prior, posterior = room[:2], room[2:]
    for n in range(len(odds)):
        step = steps[n]
        for _ in range(_ROUNDS):
            for k in range(freedoms):
                slope[k] = -precision[k] * (start[n, k] + step[k])
            for tile in range(odds.shape[1]):
                for axis in range(2):
                    shift = 0.0
                    for k in range(freedoms):
                        shift += moves[2 * tile + axis, k] * step[k]
                    # A Gaussian at whole steps, but for a constant: each ratio is the last times a factor.
                    value, ratio = 1.0, np.exp((min(max(shift, -REACH), REACH) + REACH - 0.5) / SLACK**2)
                    for i in range(_SHIFTS):
                        prior[axis, i], posterior[axis, i] = value, 0.0
                        value, ratio = value * ratio, ratio * np.exp(-1 / SLACK**2)
                for j in range(_SHIFTS):
                    for i in range(_SHIFTS):
                        joint = odds[n, tile, j, i] * prior[0, i] * prior[1, j]
                        posterior[0, i] += joint
                        posterior[1, j] += joint
                for axis in range(2):
                    (before, loose), (after, tight) = _moments(prior, axis), _moments(posterior, axis)
                    stiffness[n, 2 * tile + axis] = max(loose - tight, 0.0) / SLACK**4
                    for k in range(freedoms):
                        slope[k] += moves[2 * tile + axis, k] * ((after - before) / SLACK**2)
            for k in range(freedoms):
                change = 0.0
                for other in range(freedoms):
                    change += gain[k, other] * slope[other]
                step[k] += change


@kernel
def _moments(weights: NDArray, axis: int) -> tuple[float, float]:
    total = first = second = 0.0
    for i in range(_SHIFTS):
        total, first, second = (
            total + weights[axis, i],
            first + weights[axis, i] * i,
            second + weights[axis, i] * i * i,
        )
    return first / total, second / total - (first / total) ** 2
