"""From several examples to a model of their kind."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from edgel.errors import EdgelError
from edgel.shape.deformable.align import ROUGH, align_finely, align_roughly
from edgel.shape.deformable.background import estimate_background
from edgel.shape.deformable.calibration import threshold
from edgel.shape.deformable.channels import COARSE, FINE
from edgel.shape.deformable.evidence import to_score
from edgel.shape.deformable.grouping import group
from edgel.shape.deformable.matcher import MAX_ELONGATION, DeformableMatcher
from edgel.shape.deformable.placements import ASPECT, TURN, X, Y
from edgel.shape.deformable.training import Training
from edgel.shape.deformable.views import View, boxed
from edgel.shape.deformable.warp import Warp
from edgel.shape.examples import Aligned, Example, Progress
from edgel.shape.model import Model

# The standard deviation of the longest bends, as a share of the root of the box's area.
FLEXIBILITY = 0.05
# The usual spreads of the log aspect and of the turn in radians, and the examples that they are worth.
USUAL_ASPECT, USUAL_TURN, PRIOR_EXAMPLES = 0.1, 0.06, 3
# The default search covers this many standard deviations of the turn.
TURN_RANGE = 2.0
# An example is poor if the others explain it less than this share as well as they typically do.
POOR = 0.5
_DRAWN_EDGELS = 800


def learn_kind(
    examples: Sequence[Example],
    mirror: bool,
    prototypes: int | str,
    latent: int,
    progress: Progress,
    threads: int,
) -> Model:
    """Align the examples, fit their mixture and its scoring weights, and calibrate the threshold."""
    groups = group(align(examples, mirror, progress, threads), prototypes, latent)
    training = groups.training
    progress(0.8)
    size, state = training.warp.size, training.at.state
    weights = tuple(map(training.weights, groups.mixtures, groups.shares))
    evidence = training.held_out_evidence(groups.posterior @ groups.shares)
    aspect_spread = _spread(state[:, ASPECT], USUAL_ASPECT)
    matcher = DeformableMatcher(size, weights, groups.family, aspect_spread, FLEXIBILITY, mirror)
    turn = float(np.degrees(TURN_RANGE * _spread(state[:, TURN], USUAL_TURN)))
    model = Model(
        mixtures=tuple(groups.mixtures),
        matcher=matcher,
        box=(0.0, 0.0, *size),
        origin=((size[0] - 1) / 2, (size[1] - 1) / 2),
        angles=(-turn, turn),
        min_score=0.0,
        mirror=mirror,
        examples=_report(training, groups.posterior.argmax(axis=1), evidence),
    )
    progress(0.9)
    return replace(model, min_score=threshold(model, evidence))


def align(examples: Sequence[Example], mirror: bool, progress: Progress, threads: int) -> Training:
    """Bring the examples into one frame: roughly from their boxes, and then finely."""
    views = [View(example) for example in examples]
    size, home = boxed(views)
    if max(size) > MAX_ELONGATION * min(size):
        raise EdgelError(
            f"boxes of {size[0]:.0f}x{size[1]:.0f} px are over {MAX_ELONGATION:.0f} times as long as wide"
        )
    scenes = [view.whole for view in views]
    coarse, rough, fine = (
        estimate_background(r.grid(size), scenes, home.scale) for r in (COARSE, ROUGH, FINE)
    )
    warp, at = Warp(fine.grid, size, FLEXIBILITY), home
    progress(0.3)
    if len(views) > 1:
        at = align_roughly(views, home, size, rough, mirror, threads)
        progress(0.5)
        at = align_finely(views, at, home, warp, fine)
    progress(0.6)
    return Training(views, at, warp, coarse, fine)


def _spread(values: NDArray[np.float64], usual: float) -> float:
    """A standard deviation about 0, which few examples leave near the usual one."""
    return min(
        float(np.sqrt((values @ values + PRIOR_EXAMPLES * usual**2) / (len(values) + PRIOR_EXAMPLES))), 1.0
    )


def _report(
    training: Training, prototypes: NDArray[np.intp], evidence: NDArray[np.float64]
) -> tuple[Aligned, ...]:
    at, poor = training.at, evidence < POOR * np.median(evidence)
    return tuple(
        Aligned(
            edgels=edgels[np.argsort(-edgels.weight, kind="stable")[:_DRAWN_EDGELS]],
            x=float(at.state[i, X]),
            y=float(at.state[i, Y]),
            angle=float(np.degrees(at.state[i, TURN])),
            scale=float(at.scale[i]),
            mirrored=bool(at.mirrored[i]),
            prototype=int(prototypes[i]),
            score=float(to_score(evidence[i])),
            poor=bool(poor[i]),
        )
        for i, edgels in enumerate(training.edgels)
    )
