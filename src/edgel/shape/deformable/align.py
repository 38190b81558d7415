"""Alignment inside EM: each example's pose is a hidden variable, and the mean of the others is its model.

An example is never compared with itself, or it would agree with its own clutter wherever it lay.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import Floats
from edgel.shape.deformable.background import Background
from edgel.shape.deformable.channels import CHANNELS, Resolution, contrast, mirrored
from edgel.shape.deformable.placements import ASPECT, BENDS, SCALE, TURN, Placements
from edgel.shape.deformable.views import ExampleView, mean_reading, read_all
from edgel.shape.deformable.vote import contrasts, correlate
from edgel.shape.deformable.warp import SHARPNESS, Warp
from edgel.threads import spread

ROUGH = Resolution(cells=10, pixels=90, margin=1.5, blended=True)
# The standard deviation of a box's centre and sides, as a share of its sides; and of the turn, in radians.
BOX_ERROR, TURN_ERROR = 0.09, 0.15
# The poses that are tried: the largest shift as a share of the box, the log of each side, and turns.
SHIFT, SIDES, TURNS = 0.17, (-0.14, -0.07, 0, 0.07, 0.14), (-0.5, -0.33, -0.16, 0.16, 0.33, 0.5)
# The evidence counts for this much in successive rounds. Starting low keeps EM from its first guess.
ANNEALING = (0.25, 0.5, 0.75, 1, 1, 1)
FINE_ROUNDS = 2
# Poses less likely than the best by this many nats are left out of the mean, and all but so many.
_NEGLIGIBLE, _MOST_POSES = 4.0, 24


@dataclass(frozen=True, eq=False)
class _Trials:
    """One example read under S trial placements, on a grid with room to shift.

    Attributes:
        channels: (CHANNELS, S * rows, columns), one reading below another.
        contrast: (S, shifts down, shifts across).
    """

    at: Placements
    channels: Floats
    contrast: Floats

    def evidence(self, template: Floats) -> Floats:
        """(S, shifts down, shifts across) correlations."""
        votes = np.pad(correlate(self.channels, template), [(0, template.shape[1] - 1), (0, 0)])
        return votes.reshape(len(self.at), -1, votes.shape[1])[:, : self.contrast.shape[1]] / self.contrast

    def reading(self, trial: int, down: int, across: int) -> Floats:
        """The channels under one shift of one trial, at unit contrast."""
        channels = self.channels.reshape(CHANNELS, len(self.at), -1, self.channels.shape[2])[:, trial]
        tall, wide = np.subtract(channels.shape[1:], self.contrast.shape[1:]) + 1
        return channels[:, down : down + tall, across : across + wide] / self.contrast[trial, down, across]


def align_roughly(
    views: Sequence[ExampleView],
    home: Placements,
    size: tuple[float, float],
    background: Background,
    mirror: bool,
    threads: int,
) -> Placements:
    """Annealed EM over a lattice of poses round the boxes, facing either way if ``mirror`` is set."""
    grid = background.grid
    reach = np.maximum(np.rint(SHIFT * np.array(size) / grid.cell), 2).astype(int)
    steps = _trial_steps()
    shifts = np.stack(np.meshgrid(*(np.arange(-r, r + 1) * grid.cell for r in reach)), axis=-1)
    sides = steps[:, SCALE, None] + np.outer(steps[:, ASPECT], (0.5, -0.5))
    misfit = np.sum(sides**2, axis=1) / BOX_ERROR**2 + (steps[:, TURN] / TURN_ERROR) ** 2
    log_prior = -0.5 * (misfit[:, None, None] + np.sum((shifts / size) ** 2, axis=-1) / BOX_ERROR**2)

    roomy = replace(grid, rows=grid.rows + 2 * int(reach[1]), columns=grid.columns + 2 * int(reach[0]))

    def try_poses(index: int) -> _Trials:
        at = home[np.full(len(steps), index)].moved(steps)
        channels, known = views[index].read(roomy, at)
        energy = np.array([contrasts(*each, grid) for each in zip(channels, known, strict=True)])
        return _Trials(
            at, np.ascontiguousarray(channels.swapaxes(0, 1)).reshape(CHANNELS, -1, roomy.columns), energy
        )

    trials = spread(try_poses, range(len(views)), threads)
    readings = np.array(
        [each.reading(*np.unravel_index(log_prior.argmax(), log_prior.shape)) for each in trials]
    )
    if mirror:
        flipped = _facings(readings, background)
        readings[flipped] = mirrored(readings[flipped])
    total, best = readings.sum(axis=0), np.zeros((len(views), 4), np.int64)
    for trust in ANNEALING:
        for index, each in enumerate(trials):
            total -= readings[index]
            template = background.template(total)
            evidence = np.array([each.evidence(t) for t in (template, mirrored(template))[: 1 + mirror]])
            posterior = trust * SHARPNESS * evidence + log_prior
            best[index] = np.unravel_index(posterior.argmax(), posterior.shape)
            readings[index] = _expected(each, posterior)
            total += readings[index]

    flip, trial, down, across = best.T
    shift = np.zeros((len(views), BENDS))
    shift[:, :SCALE] = shifts[down, across]
    at = Placements.join([each.at[[index]] for each, index in zip(trials, trial, strict=True)]).moved(shift)
    # The model faces the way that most of the examples do.
    return _centred(Placements(at.state, (flip > 0) ^ (flip.mean() > 0.5)), home)


def align_finely(
    views: Sequence[ExampleView],
    at: Placements,
    home: Placements,
    warp: Warp,
    background: Background,
    peers: NDArray | float = 1.0,
) -> Placements:
    """Refine the poses, and bend each example towards the others, weighted by (N, N) ``peers``."""
    count, (width, height) = len(views), warp.size
    precision = warp.precision(
        np.array([BOX_ERROR * width, BOX_ERROR * height, BOX_ERROR, 2 * BOX_ERROR, TURN_ERROR])
    )
    for _ in range(FINE_ROUNDS):
        channels, known = read_all(views, warp.grid, at, warp)
        templates = background.template(mean_reading(channels, known, peers * (1 - np.eye(count))))
        channels /= contrast(channels, known, warp.grid)[:, None, None, None]
        offsets = at.offsets(home)
        steps = [
            warp.step(
                channels[i : i + 1], template, warp.gain(template, precision), precision, offsets[i : i + 1]
            )[0]
            for i, template in enumerate(templates)
        ]
        # All move at once, so each goes only as far as the mean that includes it.
        at = _centred(at.moved(np.vstack(steps) * (1 - 1 / count)), home)
    return at


def _trial_steps() -> NDArray[np.float64]:
    sides = [((wide + tall) / 2, wide - tall, 0.0) for wide in SIDES for tall in SIDES]
    turns = [(scale, 0.0, turn) for scale in SIDES[::2] for turn in TURNS]
    return np.pad(np.array(sides + turns), [(0, 0), (SCALE, 0)])


def _facings(readings: Floats, background: Background) -> NDArray[np.bool_]:
    """A first guess at which examples to flip: the main axis of what mirroring changes in them."""
    whitened = background.times(readings, -0.5)
    odd = (whitened - mirrored(whitened)).reshape(len(readings), -1)
    odd /= np.linalg.norm(odd, axis=1, keepdims=True) + 1e-9
    return np.linalg.eigh(odd @ odd.T)[1][:, -1] < 0


def _expected(trials: _Trials, posterior: NDArray[np.floating]) -> Floats:
    """The example's reading, averaged over the (facings, S, down, across) log posterior of its pose."""
    likely = np.argwhere(posterior > posterior.max() - _NEGLIGIBLE)
    shares = np.exp(posterior[tuple(likely.T)] - posterior.max())
    kept = np.argsort(-shares, kind="stable")[:_MOST_POSES]
    readings = np.array([trials.reading(*pose[1:]) for pose in likely[kept]])
    flipped = likely[kept, 0] > 0
    readings[flipped] = mirrored(readings[flipped])
    return np.tensordot(shares[kept] / shares[kept].sum(), readings, 1)


def _centred(at: Placements, home: Placements) -> Placements:
    """Without the drift that all share, so that the model's box stays the mean of the examples' boxes."""
    return at.moved(np.tile(-at.offsets(home).mean(axis=0), (len(at), 1)))
