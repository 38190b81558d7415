"""What the search makes of the examples' own pictures: each example when it is left out (cross-validation),
and the false peaks round it (hard negative mining)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgel.edgels import EdgelSource, Floats, Window
from edgel.shape.deformable.appearance import NAMES, Patches
from edgel.shape.deformable.channels import read_unit
from edgel.shape.deformable.placements import SCALE, TURN, Placements
from edgel.shape.deformable.refine import Fitted, fit_peaks, scene_round, suppress
from edgel.shape.deformable.scene import SceneEdgels
from edgel.shape.deformable.templates import Templates
from edgel.shape.deformable.vote import SMALLEST, vote
from edgel.shape.examples import Example
from edgel.shape.search import Range, Search

# A fit finds an object from this intersection over union, and is a false peak under the second.
HIT, MISS = 0.5, 0.3
# An example that is left out is sought this far from where it was aligned: as a share of its size, as a
# factor of its scale, and in degrees.
SHIFT, ZOOM, LEAN = 0.25, 1.3, 10.0
# An example that is left out of the weights was still aligned with the others. That alone gives any picture
# about this much evidence, which is taken off in quadrature.
ALIGNMENT_GAIN = 4.0
# False peaks are sought at these scales, beyond which the prior leaves few; within so many sizes of an
# example; and in so many pictures.
SCALES, REACH, MOST_PICTURES = (0.55, 2.5), 10.0, 12
# A picture is a crop unless it is this many times as large as the boxes of its examples.
ROOMY = 1.4


@dataclass(frozen=True, eq=False)
class Samples:
    """N fits in the examples' pictures.

    Attributes:
        evidence: (N,) from the outline and the prior on size.
        features: (N, D) by the name of each cue.
        known: (N,) whether it lies on a label, so that it cannot be an object that nobody labelled.
        weight: (N,) how many such fits it stands for, where only part of a picture was searched.
    """

    evidence: NDArray[np.float64]
    features: dict[str, Floats]
    known: NDArray[np.bool_]
    weight: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.evidence)

    @staticmethod
    def join(parts: Sequence["Samples"]) -> "Samples":
        """The rows of several, in order."""
        return Samples(
            np.concatenate([np.empty(0), *(part.evidence for part in parts)]),
            {name: np.vstack([part.features[name] for part in parts]) for name in NAMES if parts},
            np.concatenate([np.empty(0, bool), *(part.known for part in parts)]),
            np.concatenate([np.empty(0), *(part.weight for part in parts)]),
        )


@dataclass(frozen=True, eq=False)
class LabelledPicture:
    """One picture, its examples, and the (N, 4) boxes of all that is labelled in it: this kind and others."""

    source: EdgelSource
    examples: list[Example]
    same: NDArray[np.float64]
    others: NDArray[np.float64]


def roomy_pictures(examples: Sequence[Example]) -> list[LabelledPicture]:
    """The pictures to seek false peaks in. There are none if most of the examples are crops."""
    by_source: dict[int, list[Example]] = {}
    for example in examples:
        by_source.setdefault(id(example.source), []).append(example)
    roomy = [
        own
        for own in by_source.values()
        if math.prod(own[0].source.size) >= ROOMY * sum(math.prod(example.box[2:]) for example in own)
    ]
    if 2 * sum(map(len, roomy)) < len(examples):
        return []
    return [
        LabelledPicture(
            own[0].source,
            own,
            _boxes(sorted({box for example in own for box in (example.box, *example.same)})),
            _boxes(sorted({box for example in own for box in example.others})),
        )
        for own in evenly(roomy, MOST_PICTURES)
    ]


def evenly(items: Sequence, most: int) -> list:
    """At most so many of the items, spread over all."""
    count = min(len(items), most)
    return [items[index * len(items) // count] for index in range(count)]


def left_out(example: Example, templates: Templates, at: Placements) -> Samples:
    """The best fit on an example, by templates that were learned without it. ``at`` is its alignment."""
    side, (x, y) = math.sqrt(math.prod(templates.warp.size)), at.state[0, :SCALE].tolist()
    scale, angle = max(float(at.scale[0]), SMALLEST / side), math.degrees(at.state[0, TURN])
    reach = SHIFT * side * scale
    search = _search((scale / ZOOM, scale * ZOOM), (angle - LEAN, angle + LEAN), _round(x, y, reach))
    peaks = vote(templates, example.source, search)
    if len(peaks):
        scene = scene_round(templates, example.source, Placements.of(peaks))
        fitted = fit_peaks(templates, scene, peaks, search)
        fitted = fitted[_overlaps(templates, fitted.at, _boxes([example.box]))[:, 0] >= HIT]
        if len(fitted):
            best = fitted[fitted.evidence.argmax(axis=0, keepdims=True)]
            honest = np.sqrt(np.maximum(best.shape**2 - ALIGNMENT_GAIN**2, 0))
            return _samples(
                templates, scene, replace(best, evidence=best.evidence - best.shape + honest), True, 1.0
            )
    return Samples.join([])


def false_peaks(templates: Templates, picture: LabelledPicture, smallest: float, angles: Range) -> Samples:
    """The fits in a picture that find no labelled object of the kind, and are on no ignored pixels."""
    side, (width, height) = math.sqrt(math.prod(templates.warp.size)), picture.source.size
    left, top, right, bottom = region = _round(*picture.examples[0].centre, REACH * side)
    low = max(SCALES[0], smallest)
    search = _search((low, max(SCALES[1], low)), angles, region)
    peaks = vote(templates, picture.source, search)
    if len(peaks) == 0:
        return Samples.join([])
    scene = scene_round(templates, picture.source, Placements.of(peaks))
    fitted = suppress(templates, fit_peaks(templates, scene, peaks, search))
    # Each object excuses the best fit on it. A second one is as false as any.
    claims = _overlaps(templates, fitted.at, picture.same) >= MISS
    false = np.ones(len(fitted), bool)
    false[np.where(claims, fitted.evidence[:, None], -np.inf).argmax(axis=0)[claims.any(axis=0)]] = False
    column, row = np.clip(np.rint(fitted.state[:, :SCALE]), 0, (width - 1, height - 1)).astype(np.int64).T
    for example in picture.examples:
        if example.ignore is not None:
            false &= ~example.ignore[row, column]
    known = (claims.any(axis=1) | np.any(_overlaps(templates, fitted.at, picture.others) >= MISS, axis=1))[
        false
    ]
    fitted = fitted[false]
    if len(fitted) == 0:
        return Samples.join([])
    searched = (min(right, width) - max(left, 0)) * (min(bottom, height) - max(top, 0))
    return _samples(templates, scene, fitted, known, width * height / max(searched, 1))


def _samples(
    templates: Templates, scene: SceneEdgels, fitted: Fitted, known: ArrayLike, weight: float
) -> Samples:
    at, count = fitted.at, len(fitted)
    features = Patches(
        scene, at, templates.warp.size, read_unit(scene, templates.coarse, at.unbent())
    ).features(NAMES)
    return Samples(fitted.evidence, features, np.full(count, known, bool), np.full(count, weight))


def _search(scales: Range, angles: Range, region: Window) -> Search:
    return Search(scales, angles, region, "ignore", min_score=0.0, limit=None, threads=1, open_scales=True)


def _round(x: float, y: float, reach: float) -> Window:
    return x - reach, y - reach, x + reach, y + reach


def _boxes(boxes: Sequence) -> NDArray[np.float64]:
    return np.array(boxes, float).reshape(-1, 4)


def _overlaps(templates: Templates, at: Placements, boxes: NDArray[np.float64]) -> NDArray[np.float64]:
    """(N, M) intersection over union of each placement's upright bounds with each of (M, 4) boxes."""
    sides = (np.abs(at.linear) @ templates.warp.size)[:, None]
    corner = at.state[:, None, :SCALE] + (1 - sides) / 2
    common = np.minimum(corner + sides, boxes[:, :2] + boxes[:, 2:]) - np.maximum(corner, boxes[:, :2])
    shared = np.maximum(common, 0).prod(axis=2)
    return shared / (sides.prod(axis=2) + boxes[:, 2:].prod(axis=1) - shared)
