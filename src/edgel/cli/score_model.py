"""A model scored against labelled boxes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from edgel.batch.inputs import Reader
from edgel.batch.outputs import save_picture
from edgel.cli.console import progress
from edgel.cli.examples import spread
from edgel.draw.overlays import judged_picture
from edgel.errors import EdgelError
from edgel.evaluation.detections import Judged, judge, precision_recall
from edgel.evaluation.scores import Scores
from edgel.io.guard import naming
from edgel.io.labels import LabelledImage
from edgel.shape.model import Model
from edgel.shape.sources import as_source
from edgel.threads import thread_count

# Under the threshold, the curve follows this many candidates a picture, and one more for each object in it.
_CANDIDATES = 100


def score_model(
    model: Model,
    labelled: Sequence[LabelledImage],
    reader: Reader,
    search: dict[str, Any],
    iou: float,
    maps: Sequence[Path],
) -> Scores:
    """AP, and the figures at the model's threshold and at the best one. Each picture is drawn to its map."""
    judged = []
    with progress("Images", len(labelled)) as update:
        for index, image in enumerate(labelled):
            picture = reader.load(image.path)
            with naming(image.path):
                judged.append(_judged(model, picture, image, search, iou))
            if maps:
                save_picture(maps[index], judged_picture(picture, *judged[-1].outcomes(model.min_score)))
            update(index + 1)
    curve = precision_recall(judged)
    recall, false = curve.at(model.min_score)
    precision, best = curve.precision_at(model.min_score), curve.best_threshold
    figures = {
        "images": curve.images,
        "objects": curve.objects,
        "AP": curve.average_precision,
        "equal_error_recall": curve.equal_error_recall,
        "threshold": model.min_score,
        "recall": recall,
        "precision": precision,
        "F": curve.f_at(model.min_score),
        "false_per_image": false,
        "best_threshold": best,
        "best_F": None if best is None else curve.f_at(best),
    }
    return Scores(figures, curve.recall, curve.precision, None if precision is None else (recall, precision))


def held_out(
    labelled: Sequence[LabelledImage], share: float
) -> tuple[list[LabelledImage], list[LabelledImage]]:
    """The pictures to learn from and those to score on. Both have objects, and no picture is in both."""
    shown = [image for image in labelled if any(not one.ignore for one in image.objects)]
    if len(shown) < 2:
        raise EdgelError(f"--hold-out needs objects in 2 pictures or more, and they are in {len(shown)}")
    kept = spread(shown, min(max(round((1 - share) * len(shown)), 1), len(shown) - 1))
    paths = {image.path for image in kept}
    # Pictures without the object teach nothing, but can show false matches.
    return kept, [image for image in labelled if image.path not in paths]


def _judged(model: Model, picture: Any, image: LabelledImage, search: dict[str, Any], iou: float) -> Judged:
    """Above the threshold, the matches are just those of ``find``; a second search ranks those below it."""
    source = as_source(picture, thread_count(search["threads"]))
    believed = model.find(source, **search)
    ranked = model.find(source, min_score=0, limit=_CANDIDATES + len(believed) + len(image.objects), **search)
    doubted = ranked[ranked.score < model.min_score]
    truth, ignore = ([one.box for one in image.objects if one.ignore == skip] for skip in (False, True))
    boxes, scores = (
        np.concatenate([believed.box, doubted.box]),
        np.concatenate([believed.score, doubted.score]),
    )
    return judge(boxes, scores, truth, ignore, iou)
