"""The second stage: each peak is fitted on the fine grid, stretched and bent, and scored again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import EdgelSource, Floats
from edgel.shape.deformable.channels import Grid, contrast, read
from edgel.shape.deformable.evidence import discount, to_evidence, to_score
from edgel.shape.deformable.outline import POINTS, agreement
from edgel.shape.deformable.placements import ASPECT, BENDS, SCALE, TURN, Placements, X, Y
from edgel.shape.deformable.scene import Scene
from edgel.shape.deformable.warp import SHARPNESS, Warp
from edgel.shape.search import Fits, Poses, Search

# Peaks are fitted this many at a time, best first, for as long as they turn out to be objects.
BATCH = 32
# No background reaches this evidence often, so more objects may follow a batch that holds one.
CLEAR = 5.0
# The coarse grid's share of the evidence. It forgives what the bends cannot follow.
COARSE_SHARE = 0.35
# Two boxes are one object from this intersection over union: as peaks, and once fitted. A fit with the
# third share of its area in a better one is a part of it, or the other way round.
SAME_PEAK, SAME_FIT, CONTAINED = 0.6, 0.4, 0.75
PASSES = 1
# The fit may move a peak by a few cells, so this much more than the grid is read.
_LEEWAY = 1.35


@dataclass(frozen=True, eq=False)
class Prototype:
    """One mixture, as the search uses it.

    Attributes:
        coarse, fine: (CHANNELS, rows, columns) its templates.
        gain: From :meth:`Warp.gain`.
        outline: (POINTS, 3) from :func:`trace`.
        bends: (POINTS, 2, M) how each bend moves the outline.
    """

    coarse: Floats
    fine: Floats
    gain: NDArray[np.float64]
    outline: NDArray[np.float64]
    bends: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Tables:
    """All that a search needs of a model. ``precision`` is the prior on a fit's step from its peak."""

    coarse: Grid
    warp: Warp
    precision: NDArray[np.float64]
    prototypes: tuple[Prototype, ...]

    @property
    def side(self) -> float:
        """The square root of the box's area."""
        return float(np.sqrt(np.prod(self.warp.size)))


@dataclass(frozen=True, eq=False)
class Fitted:
    """N fits: where, of which prototype, with what evidence, and how firmly each tile is held."""

    state: NDArray[np.float64]
    mirrored: NDArray[np.bool_]
    prototype: NDArray[np.int64]
    evidence: NDArray[np.float64]
    stiffness: NDArray[np.float64]

    @property
    def at(self) -> Placements:
        """The placements."""
        return Placements(self.state, self.mirrored)

    def __getitem__(self, index: NDArray) -> "Fitted":
        return Fitted(*(getattr(self, field.name)[index] for field in fields(self)))

    @staticmethod
    def join(parts: Sequence["Fitted"]) -> "Fitted":
        """The rows of several, in order."""
        return Fitted(*(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(Fitted)))


def refine(tables: Tables, source: EdgelSource, peaks: Poses, search: Search) -> Fits:
    """Fit the best peaks, and keep one fit for each object."""
    if len(peaks) == 0:
        return _nothing()
    peaks, least = peaks[np.argsort(-peaks.score, kind="stable")], to_evidence(search.min_score)
    starts = Placements.of(peaks)
    width, height = np.maximum(tables.warp.grid.size, tables.coarse.size) * _LEEWAY
    scene = Scene(source, starts.window((width, height)))
    parts = []
    for batch in _batches(_distinct(starts, tables.warp.size, SAME_PEAK, np.inf)):
        parts.append(fit(tables, scene, starts[batch], peaks.prototype[batch], search))
        enough = search.limit is None or len(parts) * BATCH >= 2 * search.limit
        if enough and np.sum(parts[-1].evidence >= (min(least, CLEAR) or CLEAR)) < BATCH // 4:
            break
    fitted = Fitted.join(parts)
    wanted = np.flatnonzero(to_score(fitted.evidence) >= search.min_score)
    fitted = fitted[wanted[np.argsort(-fitted.evidence[wanted], kind="stable")]]
    kept = np.fromiter(_distinct(fitted.at, tables.warp.size, SAME_FIT, CONTAINED), np.int64)
    return _report(tables, scene, fitted[kept]) if len(kept) else _nothing()


def fit(
    tables: Tables, scene: Scene, starts: Placements, prototype: NDArray[np.int64], search: Search
) -> Fitted:
    """Move N placements to where their prototypes fit, within a search's scales and angles."""
    warp, at = tables.warp, starts
    # The fit needs less detail than the score, and a coarser level has a quarter of the edgels.
    grid = replace(warp.grid, spacing=warp.grid.spacing * 1.4, blended=False)
    for _ in range(PASSES):
        channels, known = read(scene, grid, at, warp.fields(at))
        channels /= contrast(channels, known)[:, None, None, None]
        offsets, results = at.offsets(starts), []
        for index in np.unique(prototype):
            own, each = np.flatnonzero(prototype == index), tables.prototypes[index]
            results.append(
                (own, *warp.step(channels[own], each.fine, each.gain, tables.precision, offsets[own]))
            )
        order, steps, stiffness = (np.concatenate(arrays) for arrays in zip(*results, strict=True))
        steps, stiffness = steps[np.argsort(order)], stiffness[np.argsort(order)]
        at = at.moved(steps)
        at.state[:, SCALE] = np.clip(at.state[:, SCALE], *np.log(search.scales))
        if search.angles[1] - search.angles[0] < 360:
            middle = np.radians(sum(search.angles) / 2)
            turn = (at.state[:, TURN] - middle + np.pi) % (2 * np.pi) - np.pi + middle
            at.state[:, TURN] = np.clip(turn, *np.radians(search.angles))
    return Fitted(at.state, at.mirrored, prototype, evidence(tables, scene, at, prototype), stiffness)


def evidence(
    tables: Tables, scene: Scene, at: Placements, prototype: NDArray[np.int64]
) -> NDArray[np.float64]:
    """(N,) how far each placement stands out from backgrounds, less the cost of stretching and bending."""
    chosen = [tables.prototypes[index] for index in prototype]
    fine = _correlation(
        np.array([p.fine for p in chosen]), *read(scene, tables.warp.grid, at, tables.warp.fields(at))
    )
    coarse = _correlation(np.array([p.coarse for p in chosen]), *read(scene, tables.coarse, at.unbent()))
    strain = tables.precision[ASPECT] * at.state[:, ASPECT] ** 2 + np.sum(at.state[:, BENDS:] ** 2, axis=1)
    both = fine + COARSE_SHARE * (coarse - fine)
    return both * discount(at.scale * tables.side) - strain / (2 * SHARPNESS)


def _correlation(templates: Floats, channels: Floats, known: Floats) -> NDArray[np.float64]:
    return np.einsum("nbij,nbij->n", templates, channels).astype(float) / contrast(channels, known)


def _distinct(at: Placements, size: tuple[float, float], same: float, contained: float) -> Iterator[int]:
    """The ranked placements that are not one object with a better one, found as they are asked for.

    Boxes are compared in the better one's frame, so that long shapes may lie side by side at any angle.
    """
    half = at.scale[:, None] * np.exp(np.outer(at.state[:, ASPECT], (0.5, -0.5))) * size / 2
    (wide, tall), (x, y), turn = half.T, at.state[:, :SCALE].T, at.state[:, TURN]
    area, alive, start = 4 * wide * tall, np.ones(len(at) + 1, bool), 0
    while (best := start + int(alive[start:].argmax())) < len(at):
        yield best
        start, cos, sin = best + 1, np.cos(turn[best]), np.sin(turn[best])
        dx, dy = x[start:] - x[best], y[start:] - y[best]
        near = np.flatnonzero(
            np.abs(dx) + np.abs(dy) < 1.5 * (half[best].sum() + wide[start:] + tall[start:])
        )
        dx, dy, near = dx[near], dy[near], near + start
        # Another box is taken to lie along this one, or across it.
        crossed = np.abs(np.sin(turn[near] - turn[best])) > 0.7
        other = np.where(crossed[:, None], half[near, ::-1], half[near])
        apart = np.abs(np.stack([cos * dx - sin * dy, sin * dx + cos * dy], axis=1))
        shared = np.clip(half[best] + other - apart, 0, 2 * np.minimum(half[best], other)).prod(axis=1)
        limit = np.minimum(
            same * (area[best] + area[near] - shared), contained * np.minimum(area[best], area[near])
        )
        alive[near[shared > limit]] = False


def _batches(indices: Iterator[int]) -> Iterator[list[int]]:
    while batch := [index for _, index in zip(range(BATCH), indices, strict=False)]:
        yield batch


def _report(tables: Tables, scene: Scene, fitted: Fitted) -> Fits:
    at, state = fitted.at, fitted.state
    outlines = np.array([tables.prototypes[index].outline for index in fitted.prototype])
    bent = [
        tables.prototypes[index].bends @ row
        for index, row in zip(fitted.prototype, state[:, BENDS:], strict=True)
    ]
    points = outlines[..., :2] + bent
    coverage, error = agreement(scene, tables.warp.grid, at, points, outlines[..., 2])

    jacobian = np.zeros((len(at), 4, tables.warp.freedoms))
    jacobian[:, :2, :SCALE] = at.linear
    jacobian[:, 2, TURN], jacobian[:, 3, SCALE] = np.degrees(1 - 2 * at.mirrored), at.scale
    covariance = (
        jacobian @ tables.warp.covariance(fitted.stiffness, tables.precision) @ jacobian.transpose(0, 2, 1)
    )
    return Fits(
        x=state[:, X],
        y=state[:, Y],
        angle=np.degrees(state[:, TURN]),
        scale=at.scale,
        mirrored=at.mirrored,
        prototype=fitted.prototype,
        score=to_score(fitted.evidence),
        aspect=np.exp(state[:, ASPECT]),
        covariance=covariance,
        coverage=coverage,
        error=error,
        latent=np.empty((len(at), 0)),
        outline=points,
    )


def _nothing() -> Fits:
    none, arrays = np.empty(0), (np.empty((0, 0)), np.empty((0, POINTS, 2)))
    poses = (none, none, none, none, np.empty(0, bool), np.empty(0, np.int64), none)
    return Fits(*poses, none, np.empty((0, 4, 4)), none, none, *arrays)
