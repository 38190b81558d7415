"""The second stage: each peak is fitted on the fine grid, stretched and bent, and scored again.

Nothing here depends on the least score that is wanted, or on how many peaks there are.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgel.edgels import EdgelSource
from edgel.shape.deformable.appearance import Patches
from edgel.shape.deformable.channels import read, read_unit
from edgel.shape.deformable.outline import POINTS, agreement
from edgel.shape.deformable.placements import ASPECT, BENDS, SCALE, TURN, Placements, X, Y
from edgel.shape.deformable.scene import SceneEdgels
from edgel.shape.deformable.score import size_prior, to_score
from edgel.shape.deformable.templates import Templates
from edgel.shape.deformable.warp import SHARPNESS
from edgel.shape.nms import box_corners, suppress_by_area
from edgel.shape.search import Fits, Poses, Search

# Two fits are one object from this intersection over union.
SAME_FIT = 0.45
# Two fits of one thin object may hardly overlap. A box over this many times as long as wide is widened to
# that, but by no more than the second factor, which still keeps neighbours that touch.
THIN, WIDENING = 6.0, 2.0
# A fit loses this much of its evidence for the share of its box that better fits have explained.
EXPLAINED = 0.7
# Fits that overlap are ranked by evidence times this power of the scale: a leg looks a little like a person.
WHOLE_FIRST = 0.2
# From this evidence an outline is clear enough for a second fit to better its pose. Its score stays.
CLEAR = 10.0
# A fit may end this many times beyond scales that are only a default.
OPEN_SCALES = 1.25
# The fit may move a peak by a few cells, so this much more than the grid is read.
_LEEWAY = 1.35
# The fit needs less detail than the score, so it reads edgels this many times farther apart.
_FIT_SPACING = 1.4
# Placements are read this many at a time, which bounds the memory.
_BATCH = 64


@dataclass(frozen=True, eq=False)
class Fitted:
    """N fits.

    Attributes:
        state, mirrored: Their placements.
        shape: The evidence of the outline alone.
        evidence: That, with the prior on size and the cues.
        stiffness: How firmly each tile is held.
    """

    state: NDArray[np.float64]
    mirrored: NDArray[np.bool_]
    prototype: NDArray[np.int64]
    shape: NDArray[np.float64]
    evidence: NDArray[np.float64]
    stiffness: NDArray[np.float64]

    @property
    def at(self) -> Placements:
        """The placements."""
        return Placements(self.state, self.mirrored)

    def __len__(self) -> int:
        return len(self.state)

    def __getitem__(self, index: NDArray | slice) -> "Fitted":
        return Fitted(*(getattr(self, field.name)[index] for field in fields(self)))

    @staticmethod
    def join(parts: Sequence["Fitted"]) -> "Fitted":
        """The rows of several, in order."""
        return Fitted(*(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(Fitted)))


def refine(templates: Templates, source: EdgelSource, peaks: Poses, search: Search) -> Fits:
    """Fit the peaks, keep one fit for each object, and describe those that score enough."""
    if len(peaks) == 0:
        return _nothing()
    scene = scene_round(templates, source, Placements.of(peaks))
    fitted = suppress(templates, fit_peaks(templates, scene, peaks, search))
    fitted = fitted[to_score(fitted.evidence) >= search.min_score]
    if len(fitted) == 0:
        return _nothing()
    parts = [_polished(templates, scene, fitted[rows], search) for rows in batches(len(fitted))]
    return _report(templates, scene, Fitted.join(parts))


def scene_round(templates: Templates, source: EdgelSource, at: Placements) -> SceneEdgels:
    """As much of an image as fits from these placements can reach."""
    width, height = np.maximum(templates.warp.grid.size, templates.coarse.size) * _LEEWAY
    return SceneEdgels(source, at.window((width, height)))


def batches(count: int) -> list[slice]:
    """Runs of rows that are few enough to read together."""
    return [slice(first, first + _BATCH) for first in range(0, count, _BATCH)]


def fit_peaks(templates: Templates, scene: SceneEdgels, peaks: Poses, search: Search) -> Fitted:
    """Fit and score every peak. The vote is too coarse to say which of two neighbours will fit better."""
    parts = []
    for rows in batches(len(peaks)):
        start, prototype = Placements.of(peaks[rows]), peaks.prototype[rows]
        at, stiffness = fit(templates, scene, start, start, prototype)
        at = _confined(at, search)
        parts.append(
            Fitted(at.state, at.mirrored, prototype, *weigh(templates, scene, at, prototype), stiffness)
        )
    return Fitted.join(parts)


def fit(
    templates: Templates, scene: SceneEdgels, at: Placements, home: Placements, prototype: NDArray[np.int64]
) -> tuple[Placements, NDArray[np.float64]]:
    """Where N placements move to as their prototypes are fitted near ``home``, and their tiles' stiffness."""
    warp = templates.warp
    grid = replace(warp.grid, spacing=warp.grid.spacing * _FIT_SPACING, blended=False)
    channels, offsets, results = read_unit(scene, grid, at, warp.fields(at)), at.offsets(home), []
    for index in np.unique(prototype):
        own, each = np.flatnonzero(prototype == index), templates.prototypes[index]
        results.append((own, *warp.step(channels[own], each.fine, each.gain, each.precision, offsets[own])))
    order, steps, stiffness = (np.concatenate(arrays) for arrays in zip(*results, strict=True))
    return at.moved(steps[np.argsort(order)]), stiffness[np.argsort(order)]


def weigh(
    templates: Templates, scene: SceneEdgels, at: Placements, prototype: NDArray[np.int64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """(N,) the evidence of each placement's outline, less the cost of its strain; and its whole evidence."""
    chosen, warp = [templates.prototypes[index] for index in prototype], templates.warp
    fine, coarse = (
        read_unit(scene, warp.grid, at, warp.fields(at)),
        read_unit(scene, templates.coarse, at.unbent()),
    )
    votes = np.array(
        [(np.vdot(p.fine, f), np.vdot(p.coarse, c)) for p, f, c in zip(chosen, fine, coarse, strict=True)]
    )
    strain = templates.precision[ASPECT] * at.state[:, ASPECT] ** 2 + np.sum(at.state[:, BENDS:] ** 2, axis=1)
    shape = votes @ (1 - templates.coarse_share, templates.coarse_share) - strain / (2 * SHARPNESS)
    evidence = shape + size_prior(at.scale, templates.size_spread)
    features = Patches(scene, at, warp.size, coarse).features(cue.name for cue in templates.discriminants)
    for cue in templates.discriminants:
        evidence += cue.evidence(features[cue.name])
    return shape, evidence


def suppress(templates: Templates, fitted: Fitted) -> Fitted:
    """Non-maximum suppression: one fit for each object, with the evidence that is its own."""
    fitted = fitted[np.argsort(-fitted.evidence * fitted.at.scale**WHOLE_FIRST, kind="stable")]
    size = np.array(templates.warp.size)
    widened = np.clip(size.max() / THIN, size, WIDENING * size)
    survivors = suppress_by_area(_corners(fitted.at, widened), SAME_FIT)
    if np.any(widened > size):
        fitted = fitted[survivors.kept]
        survivors = suppress_by_area(_corners(fitted.at, size), SAME_FIT)
    fitted = fitted[survivors.kept]
    return replace(fitted, evidence=fitted.evidence * (1 - EXPLAINED * survivors.covered))


def fit_again(
    templates: Templates, scene: SceneEdgels, at: Placements, prototype: NDArray[np.int64]
) -> tuple[Placements, NDArray[np.float64]]:
    """:func:`fit` from placements that were fitted, about their own poses."""
    home = Placements(at.state[:, :BENDS] * (np.arange(BENDS) != ASPECT), at.mirrored)
    return fit(templates, scene, at, home, prototype)


def _polished(templates: Templates, scene: SceneEdgels, fitted: Fitted, search: Search) -> Fitted:
    clear = fitted.shape >= CLEAR
    if not clear.any():
        return fitted
    state, stiffness = fitted.state.copy(), fitted.stiffness.copy()
    at, stiffness[clear] = fit_again(templates, scene, fitted.at[clear], fitted.prototype[clear])
    state[clear] = _confined(at, search).state
    return replace(fitted, state=state, stiffness=stiffness)


def _corners(at: Placements, size: ArrayLike) -> NDArray[np.float64]:
    return box_corners(at.state[:, :SCALE], at.linear, np.asarray(size).tolist())


def _confined(at: Placements, search: Search) -> Placements:
    state, middle = at.state.copy(), np.radians(sum(search.angles) / 2)
    slack = OPEN_SCALES if search.open_scales else 1
    state[:, SCALE] = np.clip(state[:, SCALE], *np.log([search.scales[0] / slack, search.scales[1] * slack]))
    turn = (state[:, TURN] - middle + np.pi) % (2 * np.pi) - np.pi + middle
    state[:, TURN] = np.clip(turn, *np.radians(search.angles))
    return Placements(state, at.mirrored)


def _report(templates: Templates, scene: SceneEdgels, fitted: Fitted) -> Fits:
    at, state = fitted.at, fitted.state
    outlines = np.array([templates.prototypes[index].outline for index in fitted.prototype])
    bent = [
        templates.prototypes[index].bends @ row
        for index, row in zip(fitted.prototype, state[:, BENDS:], strict=True)
    ]
    points = outlines[..., :2] + bent
    coverage, error = agreement(scene, templates.warp.grid, at, points, outlines[..., 2])

    jacobian = np.zeros((len(at), 4, templates.warp.freedoms))
    jacobian[:, :2, :SCALE] = at.linear
    jacobian[:, 2, TURN], jacobian[:, 3, SCALE] = np.degrees(1 - 2 * at.mirrored), at.scale
    posterior = np.concatenate(
        [templates.warp.covariance(fitted.stiffness[rows], templates.precision) for rows in batches(len(at))]
    )
    covariance = jacobian @ posterior @ jacobian.transpose(0, 2, 1)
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
        latent=_latent(templates, scene, at),
        outline=points,
    )
    return templates.family.boxed(fits)


def _latent(templates: Templates, scene: SceneEdgels, at: Placements) -> NDArray[np.float64]:
    if not templates.family.dimensions:
        return np.empty((len(at), 0))
    # Unbent, or the bends would have taken up the very change that the latent variable is to report.
    channels, _ = read(scene, templates.warp.grid, at.unbent())
    return templates.family.best_latent(np.array([each.fine for each in templates.prototypes]), channels)


def _nothing() -> Fits:
    none, arrays = np.empty(0), (np.empty((0, 0)), np.empty((0, POINTS, 2)))
    poses = (none, none, none, none, np.empty(0, bool), np.empty(0, np.int64), none)
    return Fits(*poses, none, np.empty((0, 4, 4)), none, none, *arrays)
