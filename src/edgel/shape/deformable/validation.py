"""From a model of the outline to one that decides: its cues and its threshold, by cross-validation."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from edgel.shape.deformable.calibration import best_threshold, clutter_threshold, trust
from edgel.shape.deformable.cues import learn_cues
from edgel.shape.deformable.matcher import DeformableMatcher, Validation
from edgel.shape.deformable.mining import LabelledPicture, Samples, false_peaks, left_out
from edgel.shape.deformable.placements import Placements
from edgel.shape.deformable.score import to_score
from edgel.shape.deformable.templates import Templates
from edgel.shape.examples import Example
from edgel.shape.model import Model
from edgel.threads import spread

# Examples share an outline if half of them get this much evidence from it when left out. Backgrounds give
# about as much wherever a search looks closely.
LEAST_AGREEMENT = 3.0


def validated(
    model: Model,
    folds: Mapping[Example, tuple[Templates, Placements]],
    pictures: Sequence[LabelledPicture],
    threads: int,
) -> Model:
    """The model with its cues, its threshold and an account of how good it is.

    Args:
        folds: For each example that is left out, the templates learned without it, and its alignment.
        pictures: Where false peaks are sought; none for crops.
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

        def mine(picture: LabelledPicture) -> Samples:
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
        objects = sum(len(picture.same) for picture in pictures) + float(negatives.weight @ (1 - believed))
        examples, weights = np.append(own, missed), believed * negatives.weight
        threshold = best_threshold(examples, objects, false, weights, len(pictures), matcher.least_vote)
        wrong = float(weights[false >= threshold].sum()) / len(pictures)
    else:
        cues, examples, wrong = (), np.append(positives.evidence, missed), None
        threshold = clutter_threshold(model, examples)
    validation = Validation(
        recall=float(np.mean(examples >= threshold)),
        false_matches=wrong,
        share_outline=bool(np.median(np.append(positives.evidence, missed)) >= LEAST_AGREEMENT),
    )
    matcher = replace(matcher, discriminants=cues, validation=validation)
    return replace(model, matcher=matcher, min_score=float(to_score(threshold)))
