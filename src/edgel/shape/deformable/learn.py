"""From several examples to a model of their kind."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import Floats
from edgel.errors import EdgelError
from edgel.shape.deformable.align import ROUGH, align_finely, align_roughly
from edgel.shape.deformable.background import estimate_background
from edgel.shape.deformable.calibration import least_vote
from edgel.shape.deformable.channels import COARSE, FINE
from edgel.shape.deformable.clustering import Groups, group
from edgel.shape.deformable.lda import render
from edgel.shape.deformable.matcher import MAX_ELONGATION, DeformableMatcher, Weights
from edgel.shape.deformable.mining import evenly, roomy_pictures
from edgel.shape.deformable.orientation import ends_swapped, oriented
from edgel.shape.deformable.placements import ASPECT, SCALE, TURN, Placements, X, Y
from edgel.shape.deformable.score import to_score
from edgel.shape.deformable.templates import Prototype
from edgel.shape.deformable.training import Training
from edgel.shape.deformable.validation import validated
from edgel.shape.deformable.views import ExampleView, boxed
from edgel.shape.deformable.warp import Warp
from edgel.shape.examples import Aligned, Example, Progress
from edgel.shape.mixture import Mixture
from edgel.shape.model import Model

# The standard deviation of the longest bends, as a share of the root of the box's area.
FLEXIBILITY = 0.05
# The usual spreads of the log aspect and of the turn in radians, and the examples that they are worth.
USUAL_ASPECT, USUAL_TURN, PRIOR_EXAMPLES = 0.1, 0.06, 3
# The default search covers this many standard deviations of the turn.
TURN_RANGE = 2.0
# An example is poor if the others explain it less than this share as well as they typically do.
POOR = 0.5
# Ten examples show too narrow a range of sizes, so this is added to the spread of their logarithms. Crops
# may have been resized, and get the second.
SIZE_ERROR, UNKNOWN_SIZE = 0.25, 1.0
# No more examples than this are left out in turn.
MOST_LEFT_OUT = 40
_DRAWN_EDGELS = 800


def learn_kind(
    examples: Sequence[Example],
    mirror: bool,
    prototypes: int | str,
    latent: int,
    progress: Progress,
    threads: int,
) -> Model:
    """Align the examples, fit their mixture and its scoring weights, and try the model on their pictures."""
    views = [ExampleView(example) for example in examples]
    turned = oriented(views, mirror)
    size, home = turned or boxed(views)
    training = align(views, size, home, mirror, progress, threads)
    if turned and (swapped := ends_swapped(training, home)):
        training = align(views, size, swapped, mirror, lambda done: None, threads)
    groups = group(training, prototypes, latent)
    training, pictures = groups.training, roomy_pictures(examples)
    progress(0.7)
    state = training.at.state
    # A lone example would be judged by itself, which says nothing about the next.
    tested = evenly(range(len(examples)), MOST_LEFT_OUT) if len(examples) > 1 else []
    weights, without = _weights(groups, tested)
    matcher = DeformableMatcher(
        size,
        weights,
        groups.family,
        _spread(state[:, ASPECT], USUAL_ASPECT),
        FLEXIBILITY,
        mirror,
        least_vote(size),
        float(np.hypot(state[:, SCALE].std(), SIZE_ERROR)) if pictures and tested else UNKNOWN_SIZE,
    )
    turn = 180.0 if turned else float(np.degrees(TURN_RANGE * _spread(state[:, TURN], USUAL_TURN)))
    agreement = training.held_out_evidence(groups.posterior @ groups.shares)
    model = Model(
        mixtures=tuple(groups.mixtures),
        matcher=matcher,
        box=(0.0, 0.0, *size),
        origin=((size[0] - 1) / 2, (size[1] - 1) / 2),
        angles=(-turn, turn),
        min_score=0.0,
        mirror=mirror,
        examples=_report(training, groups.posterior.argmax(axis=1), agreement),
    )
    progress(0.8)
    templates = matcher.templates(model.mixtures)
    folds = {
        examples[index]: (
            replace(templates, prototypes=(Prototype(*own, templates.warp, templates.precision),)),
            training.at[[index]],
        )
        for index, own in without.items()
    }
    return validated(model, folds, pictures, threads)


def align(
    views: Sequence[ExampleView],
    size: tuple[float, float],
    home: Placements,
    mirror: bool,
    progress: Progress,
    threads: int,
) -> Training:
    """Bring the examples into one frame from the placements of their boxes: roughly, and then finely."""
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


def _weights(
    groups: Groups, tested: Sequence[int]
) -> tuple[tuple[Weights, ...], dict[int, tuple[Mixture, Floats, Floats]]]:
    """Each mixture's weights; and for each tested example, its mixture's templates as learned without it."""
    training, weights = groups.training, []
    without: dict[int, tuple[Mixture, Floats, Floats]] = {}
    for number, (mixture, shares) in enumerate(zip(groups.mixtures, groups.shares, strict=True)):
        own = [index for index in tested if groups.posterior[index].argmax() == number]
        coarse, fine = training.weights(mixture, shares * (np.arange(len(shares)) != np.c_[[-1, *own]]))
        weights.append(Weights(coarse[0], fine[0], training.descriptors.span(shares)))
        rendered = render(mixture, coarse, training.coarse.grid), render(mixture, fine, training.fine.grid)
        without |= {i: (mixture, rendered[0][row], rendered[1][row]) for row, i in enumerate(own, 1)}
    return tuple(weights), without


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
            angle=float(180 - (180 - np.degrees(at.state[i, TURN])) % 360),
            scale=float(at.scale[i]),
            mirrored=bool(at.mirrored[i]),
            prototype=int(prototypes[i]),
            score=float(to_score(evidence[i])),
            poor=bool(poor[i]),
        )
        for i, edgels in enumerate(training.edgels)
    )
