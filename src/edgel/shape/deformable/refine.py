"""The second stage: each peak is fitted on the fine grid, stretched and bent, and scored again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import EdgelSource, Floats
from edgel.shape.deformable.channels import Grid, contrast, read
from edgel.shape.deformable.evidence import to_evidence, to_score
from edgel.shape.deformable.family import Family
from edgel.shape.deformable.likeness import Details
from edgel.shape.deformable.outline import POINTS, agreement
from edgel.shape.deformable.placements import ASPECT, BENDS, SCALE, TURN, Placements, X, Y
from edgel.shape.deformable.rivals import distinct_fits, distinct_peaks
from edgel.shape.deformable.scene import Scene
from edgel.shape.deformable.warp import SHARPNESS, Warp
from edgel.shape.search import Fits, Poses, Search

# Peaks are fitted this many at a time, best first, for as long as they turn out to be objects.
BATCH = 32
# No background reaches this evidence often, so more objects may follow a batch that holds one.
CLEAR = 5.0
# The coarse grid's share of the evidence. It forgives what the bends cannot follow.
COARSE_SHARE = 0.3
# No more peaks than this are fitted.
MOST_PEAKS = 8192
# Fits that overlap are ranked by evidence times this power of the scale: a leg looks a little like a person.
WHOLE_FIRST = 0.2
# From this evidence a fit is surely an object. What it has beyond that counts only by this power, and
# its likeness to the examples makes up the rest.
SURE, EXCESS_POWER = 10.0, 0.3
# What the square of a sure fit's stretch, in standard deviations, takes from the logarithm of its evidence.
STRETCH_COST = 0.04
# The fit may move a peak by a few cells, so this much more than the grid is read.
_LEEWAY = 1.35
# The fit needs less detail than the score, so it reads edgels this many times farther apart.
_FIT_SPACING = 1.4


@dataclass(frozen=True, eq=False)
class Prototype:
    """One mixture, as the search uses it.

    Attributes:
        coarse, fine: (CHANNELS, rows, columns) its templates.
        details: The span of its examples' details.
        gain: From :meth:`Warp.gain`.
        outline: (POINTS, 3) from :func:`trace`.
        bends: (POINTS, 2, M) how each bend moves the outline.
    """

    coarse: Floats
    fine: Floats
    details: Details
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
    family: Family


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
    for batch in _batches(starts, tables.warp.size):
        parts.append(fit(tables, scene, starts[batch], starts[batch], peaks.prototype[batch], search))
        enough = search.limit is None or len(parts) * BATCH >= 2 * search.limit
        if enough and np.sum(parts[-1].evidence >= (min(least, CLEAR) or CLEAR)) < BATCH // 4:
            break
    fitted = Fitted.join(parts)
    fitted = fitted[np.argsort(-fitted.evidence * fitted.at.scale**WHOLE_FIRST, kind="stable")]
    kept, own = distinct_fits(fitted.at, tables.warp.size, fitted.evidence)
    fitted = _polished(tables, scene, replace(fitted[kept], evidence=own), search)
    fitted = fitted[to_score(fitted.evidence) >= search.min_score]
    return _report(tables, scene, fitted) if len(fitted.evidence) else _nothing()


def fit(
    tables: Tables,
    scene: Scene,
    at: Placements,
    home: Placements,
    prototype: NDArray[np.int64],
    search: Search,
) -> Fitted:
    """Move N placements to where their prototypes fit, near ``home`` and within the search's ranges."""
    warp = tables.warp
    grid = replace(warp.grid, spacing=warp.grid.spacing * _FIT_SPACING, blended=False)
    channels, known = read(scene, grid, at, warp.fields(at))
    channels /= contrast(channels, known)[:, None, None, None]
    offsets, results = at.offsets(home), []
    for index in np.unique(prototype):
        own, each = np.flatnonzero(prototype == index), tables.prototypes[index]
        results.append((own, *warp.step(channels[own], each.fine, each.gain, tables.precision, offsets[own])))
    order, steps, stiffness = (np.concatenate(arrays) for arrays in zip(*results, strict=True))
    steps, stiffness = steps[np.argsort(order)], stiffness[np.argsort(order)]
    at = _confined(at.moved(steps), search)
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
    return both - strain / (2 * SHARPNESS)


def _polished(tables: Tables, scene: Scene, fitted: Fitted, search: Search) -> Fitted:
    """With the sure fits fitted once more, and ranked by their likeness to the examples too."""
    chosen = fitted.evidence >= SURE
    if not chosen.any():
        return fitted
    sure = fitted[chosen]
    home = Placements(sure.state[:, :BENDS] * (np.arange(BENDS) != ASPECT), sure.mirrored)
    sure = fit(tables, scene, sure.at, home, sure.prototype, search)
    near = Scene(scene.source, sure.at.window(tables.warp.grid.size))
    details = Details.read(near, tables.warp, sure.at)
    gains = [details.gain(row, tables.prototypes[index].details) for row, index in enumerate(sure.prototype)]
    beyond = np.maximum(sure.evidence / SURE, 1) ** EXCESS_POWER * gains
    beyond *= np.exp(-STRETCH_COST * tables.precision[ASPECT] * sure.state[:, ASPECT] ** 2)
    return Fitted.join([replace(sure, evidence=SURE * np.maximum(beyond, 1)), fitted[~chosen]])


def _confined(at: Placements, search: Search) -> Placements:
    state, middle = at.state.copy(), np.radians(sum(search.angles) / 2)
    state[:, SCALE] = np.clip(state[:, SCALE], *np.log(search.scales))
    turn = (state[:, TURN] - middle + np.pi) % (2 * np.pi) - np.pi + middle
    state[:, TURN] = np.clip(turn, *np.radians(search.angles))
    return Placements(state, at.mirrored)


def _correlation(templates: Floats, channels: Floats, known: Floats) -> NDArray[np.float64]:
    return np.einsum("nbij,nbij->n", templates, channels).astype(float) / contrast(channels, known)


def _batches(starts: Placements, size: tuple[float, float]) -> Iterator[NDArray[np.int64]]:
    """The distinct peaks, best first. Most searches stop early, so ever more are sought at a time."""
    done = 0
    while done < MOST_PEAKS and len(rest := distinct_peaks(starts, size, 2 * done + BATCH)[done:]):
        yield from (rest[first : first + BATCH] for first in range(0, len(rest), BATCH))
        done += len(rest)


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
    fits = Fits(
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
        latent=_latent(tables, scene, at),
        outline=points,
    )
    return tables.family.boxed(fits)


def _latent(tables: Tables, scene: Scene, at: Placements) -> NDArray[np.float64]:
    if not tables.family.dimensions:
        return np.empty((len(at), 0))
    # Unbent, or the bends would have taken up the very change that the latent variable is to report.
    channels, _ = read(scene, tables.warp.grid, at.unbent())
    return tables.family.best_latent(np.array([each.fine for each in tables.prototypes]), channels)


def _nothing() -> Fits:
    none, arrays = np.empty(0), (np.empty((0, 0)), np.empty((0, POINTS, 2)))
    poses = (none, none, none, none, np.empty(0, bool), np.empty(0, np.int64), none)
    return Fits(*poses, none, np.empty((0, 4, 4)), none, none, *arrays)
