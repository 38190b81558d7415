"""Depth edges scored against pictures of the true ones."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from edgel.batch.inputs import Reader
from edgel.batch.names import output_names
from edgel.batch.outputs import Output, check_outputs, save_picture
from edgel.cli.console import progress
from edgel.depth.find import find_jumps
from edgel.depth.image import DepthImage
from edgel.depth.scoring import OUTCOME_COLORS, Score, Truth, sweep, thin
from edgel.errors import EdgelError
from edgel.evaluation.scores import Scores
from edgel.io.companions import Companions
from edgel.io.guard import naming
from edgel.io.photos import read_image, read_mask


def score_edges(
    frames: Path,
    labels: Path,
    reader: Reader,
    regions: bool,
    maps: Path | None,
    plot: Path | None,
    overwrite: bool,
    threads: int | None,
) -> Scores:
    """Boundary F of the jumps in some frames, at the default threshold and at the best ones."""
    paths, answers = [source.path for source in reader.sources([frames])], Companions(labels)
    if len(paths) > 1 and not labels.is_dir():
        raise EdgelError(f"{labels}: there are {len(paths)} frames, so give a folder of labels")
    pictures = [] if maps is None else [maps / f"{name}.png" for name in output_names(paths)]
    check_outputs(
        [Output(path, "drawing") for path in (plot, *pictures)], [*paths, *answers.files], overwrite
    )
    defaults: list[Score] = []

    def judged(what: str) -> Iterator[tuple[Any, Truth]]:
        with progress(what, len(paths)) as update:
            for count, path in enumerate(paths, 1):
                depth = next(reader.images([path]))
                truth = _truth(answers.of(path.stem), depth, regions)
                jumps = find_jumps(depth, threads=threads)
                defaults.append(truth.score(jumps.mask))
                yield jumps.probability, truth
                update(count)

    swept = sweep(judged("Frames"))
    default = sum(defaults, Score())
    for picture, (probability, truth) in zip(pictures, judged("Maps"), strict=False):
        save_picture(picture, OUTCOME_COLORS[truth.outcomes(probability > swept.best_threshold)])
    figures: dict[str, float | None] = {
        "frames": len(paths),
        "F": default.f,
        "precision": default.precision,
        "recall": default.recall,
        "ODS": swept.ods.f,
        "OIS": swept.ois.f,
        "best_threshold": swept.best_threshold,
    }
    recalls, precisions = [s.recall for s in swept.curve], [s.precision for s in swept.curve]
    return Scores(figures, recalls, precisions, (default.recall, default.precision))


def _truth(path: Path, depth: DepthImage, regions: bool) -> Truth:
    with naming(path):
        picture: Any = read_image(path) if regions else read_mask(path)
        if picture.shape[:2] != depth.shape:
            raise EdgelError(f"the labels have shape {picture.shape[:2]}, but the frame has {depth.shape}")
        if regions:
            numbers = picture if picture.ndim == 2 else picture.astype(np.int64) @ (1, 2**16, 2**32)
            return Truth.from_labels(numbers, ~np.isnan(depth.z))
        if picture.sum() > 4 * thin(picture).sum():
            raise EdgelError(
                "these are areas, not white lines on black: for labelled regions, give --regions"
            )
        return Truth(picture)
