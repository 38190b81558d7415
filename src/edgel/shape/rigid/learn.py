"""A rigid part from one picture, or from several."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edgel.edgels import Edgels
from edgel.errors import EdgelError
from edgel.shape.em import Prior, fit_mixture, seed_mixture
from edgel.shape.examples import Aligned, Example
from edgel.shape.mixture import Mixture
from edgel.shape.model import Model
from edgel.shape.rigid.consensus import in_model_frame, mean_picture, shared_contour
from edgel.shape.rigid.matcher import RigidMatcher
from edgel.shape.rigid.picture import Picture
from edgel.shape.rigid.score import BELIEVED
from edgel.shape.rigid.tracing import Traced, thinned, trace

# 0.1 radians each, past which finer bins gain nothing (Assheton and Hunter, §2.1.1).
BINS = 64
# A stroke's standard deviations along and across its edge, in pixels of the level that votes.
ALONG, ACROSS = 1.0, 0.4
# One example gives EM little to move.
ROUNDS = 5
# An example is sought within this share of its box from the middle, and this ratio of the first one's scale.
OFF_CENTRE, SCALE_DOUBT = 0.25, 1.35
# Boxes that differ in size by more than this ratio are of pictures at other scales.
SAME_SIZE = 1.5
# An example that scores less than this against the first is of something else, and teaches nothing.
UNLIKE = 0.2
# Examples that score the first on average against one of them show a part that varies much, and the model
# then believes a lower score. From the second they do not.
ALIKE, LENIENT = (0.75, 0.9), 0.45
# The points of each example that are kept for drawing.
DRAWN_POINTS = 1200


def learn_part(examples: Sequence[Example], mirror: bool) -> Model:
    """The model of the one part that the examples show, in the frame of the first."""
    traced = [_traced(example, number, len(examples)) for number, example in enumerate(examples, 1)]
    pictures, first = [Picture.of(example) for example in examples], examples[0]
    contours, faintest = traced[0].contours, max(each.faintest for each in traced)
    model = Model(
        mixtures=(_mixture(contours[-1], 2 ** (len(contours) - 1), first.box[2] * first.box[3]),),
        matcher=RigidMatcher(tuple(contours), mirror, pictures[0], faintest),
        box=first.box,
        origin=first.centre,
        angles=(-180.0, 180.0),
        min_score=BELIEVED,
        mirror=mirror,
        examples=(Aligned(thinned(contours[0], DRAWN_POINTS), *first.centre),),
    )
    if len(examples) == 1:
        return model
    # The second round aligns to what the examples share, which the first one's glints no longer disturb.
    for second in False, True:
        poses = [model.examples[0], *(_located(model, example) for example in examples[1:])]
        model = _pooled(model, examples, traced, pictures, poses)
        if not second:
            alike = np.mean([pose.score for pose in poses[1:] if pose.score >= UNLIKE])
            model = replace(model, min_score=float(np.interp(alike, ALIKE, (LENIENT, BELIEVED))))
    return model


def _traced(example: Example, number: int, count: int) -> Traced:
    try:
        return trace(example)
    except EdgelError as error:
        raise EdgelError(f"example {number}: {error}" if count > 1 else str(error)) from error


def _mixture(contour: Edgels, step: int, area: float) -> Mixture:
    """Strokes as wide as the level's edges. A curve ends one by leaving its bin; the prior cuts a line."""
    prior = Prior(ALONG * step, ACROSS * step)
    start = seed_mixture(contour, BINS, 2 * np.pi, area, prior, components=len(contour))
    return fit_mixture(contour, start, prior, ROUNDS)


def _located(model: Model, example: Example) -> Aligned:
    """The model's best pose in an example's box, at any angle."""
    (x, y), size = example.centre, math.hypot(*example.box[2:])
    ratio, reach = size / math.hypot(*model.box[2:]), OFF_CENTRE * size / math.sqrt(2)
    low, high = (ratio, ratio) if max(ratio, 1 / ratio) > SAME_SIZE else sorted((ratio, 1))
    region = x - reach, y - reach, 2 * reach, 2 * reach
    found = model.find(
        example.source, (low / SCALE_DOUBT, high * SCALE_DOUBT), None, 0, 1, region=region, threads=1
    )
    if not len(found):
        return Aligned(model.examples[0].edgels, x, y, scale=ratio, score=0.0, poor=True)
    best = found[0]
    pose = best.x, best.y, best.angle, best.scale, best.mirrored
    return Aligned(model.examples[0].edgels, *pose, score=best.score, poor=best.score < BELIEVED)


def _pooled(
    model: Model,
    examples: Sequence[Example],
    traced: Sequence[Traced],
    pictures: Sequence[Picture | None],
    poses: Sequence[Aligned],
) -> Model:
    """The model of what the examples share in these poses."""
    assert isinstance(model.matcher, RigidMatcher)
    centres, levels = np.array([complex(*example.centre) for example in examples]), len(traced[0].contours)
    moved = [
        in_model_frame(own.contours, centre, pose, levels)
        for own, centre, pose in zip(traced, centres, poses, strict=True)
    ]
    used = [index for index, pose in enumerate(poses) if pose.score >= UNLIKE]
    area = model.box[2] * model.box[3]
    shared = [
        len(used) > 1 and shared_contour([moved[at][level] for at in used], level, area)
        for level in range(levels)
    ]
    if not any(shared):
        raise EdgelError("the examples share no edges: are they pictures of one rigid part?")
    contours = tuple(each[0] if each else own for each, own in zip(shared, traced[0].contours, strict=True))
    picture = mean_picture([pictures[at] for at in used], centres[used], [poses[at] for at in used])
    return replace(
        model,
        mixtures=(shared[-1][1],) if shared[-1] else model.mixtures,
        matcher=replace(model.matcher, contours=contours, picture=picture),
        examples=tuple(
            replace(pose, edgels=thinned(own[0], DRAWN_POINTS))
            for pose, own in zip(poses, moved, strict=True)
        ),
    )
