"""From a model of the outline to one that decides: its cues and its threshold, by cross-validation."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from edgel.shape.deformable.calibration import best_threshold, clutter_threshold, trust
from edgel.shape.deformable.cues import learn_cues
from edgel.shape.deformable.matcher import DeformableMatcher, Validation
from edgel.shape.deformable.mining import Picture, Samples, false_peaks, left_out
from edgel.shape.deformable.placements import Placements
from edgel.shape.deformable.score import to_score
from edgel.shape.deformable.templates import Templates
from edgel.shape.examples import Example
from edgel.shape.model import Model
from edgel.threads import spread

# Aligning any pictures gives each about 4 of evidence under the others. Examples with less than this share no
# outline, unless they are found and not much else is: an F score of at least the second.
CHANCE_AGREEMENT, GOOD_ENOUGH = 4.8, 0.75


def validated(
    model: Model,
    folds: Mapping[Example, tuple[Templates, Placements]],
    pictures: Sequence[Picture],
    agreement: NDArray[np.float64],
    threads: int,
) -> Model:
    """The model with its cues, its threshold and an account of how good it is.

    Args:
        folds: For each example that is left out, the templates learned without it, and its alignment.
        pictures: Where false peaks are sought; none for crops.
        agreement: Each example's evidence under the others, as it was aligned.
    """
    matcher = model.matcher
    assert isinstance(matcher, DeformableMatcher)
    if not folds:
        return replace(model, min_score=float(to_score(clutter_threshold(model, np.empty(0)))))
    found = spread(lambda example: left_out(example, *folds[example]), list(folds), threads)
    positives = Samples.join([each for each in found if len(each)])
    missed = np.zeros(len(folds) - len(positives))
    if pictures:
        templates, smallest = matcher.templates(model.mixtures), matcher.default_scales((1, 1))[0]

        def mine(picture: Picture) -> Samples:
            # Templates that have seen an example fit it too well, and would suppress the false peaks on it.
            unseen = next((folds[each][0] for each in picture.examples if each in folds), templates)
            return false_peaks(
                unseen if len(model.mixtures) == 1 else templates, picture, smallest, model.angles
            )

        mined = spread(mine, pictures, threads)
        negatives = Samples.join([each for each in mined if len(each)])
        believed = trust(positives.evidence, negatives.evidence, negatives, len(pictures))
        cues, own, false = learn_cues(positives, negatives, believed)
        believed = trust(own, false, negatives, len(pictures))
        objects = sum(len(picture.same) for picture in pictures) + negatives.weight @ (1 - believed)
        examples, weights = np.append(own, missed), believed * negatives.weight
        threshold = best_threshold(examples, objects, false, weights, len(pictures), matcher.least_vote)
        wrong = float(weights[false >= threshold].sum())
    else:
        cues, examples, objects, wrong = (), np.append(positives.evidence, missed), 1, 0.0
        threshold = clutter_threshold(model, examples)
    recall = float(np.mean(examples >= threshold))
    good = 2 * recall / (1 + recall + wrong / objects) >= GOOD_ENOUGH
    validation = Validation(
        recall,
        wrong / len(pictures) if pictures else None,
        bool(good or np.median(agreement) >= CHANCE_AGREEMENT),
    )
    matcher = replace(matcher, discriminants=cues, validation=validation)
    return replace(model, matcher=matcher, min_score=float(to_score(threshold)))
