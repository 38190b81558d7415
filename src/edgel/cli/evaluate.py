"""The command that scores a model, or the depth edges, against a user's labels."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgel.cli import options
from edgel.cli.command import command
from edgel.cli.console import progress
from edgel.errors import EdgelError

if TYPE_CHECKING:
    from edgel.batch.inputs import Reader
    from edgel.depth.image import DepthImage
    from edgel.depth.scoring import Truth

# Figures by name; recalls; precisions; and the recall and precision at the default threshold.
Scores = tuple[dict[str, float], Any, Any, tuple[float, float]]
# COCO counts this many detections in an image.
_MOST_DETECTIONS = 100


@command("eval")
@click.argument("subject", metavar="MODEL|FRAMES", type=options.PATH)
@click.argument("labels", type=options.PATH)
@options.path("--plot", "--output", "-o", help="Plot precision and recall.")
@options.json
@click.option(
    "--iou", type=click.FloatRange(0.01, 1), default=0.5, help="Model: the overlap that makes a hit."
)
@options.category
@options.images
@options.unfiltered_search
@options.flag("--regions", "Depth: the labels number regions, whose borders are the edges.")
@options.path("--maps", help="Depth: a folder for maps of hits (black), false edges (red), misses (green).")
@options.image_reader
@options.overwrite
@options.threads
def evaluate(
    subject: Path,
    labels: Path,
    plot: Path | None,
    json: bool,
    iou: float,
    category: str | None,
    images: Path | None,
    search: dict[str, Any],
    regions: bool,
    maps: Path | None,
    reader: "Reader",
    overwrite: bool,
    threads: int | None,
) -> None:
    """Score a model, or the depth edges, against your labels.

    A MODEL gets AP and recall; its LABELS are COCO, Pascal VOC, YOLO or LabelMe. Depth FRAMES (a file, folder
    or quoted pattern) get F, ODS and OIS; their LABELS are pictures of the true edges, under the same names.
    """
    from zipfile import is_zipfile

    from edgel.io.results import json_line

    suffix = subject.suffix.lower()
    if suffix == ".edgel" or (suffix != ".npz" and is_zipfile(subject)):
        search = search | {"threads": threads}
        scores = _score_model(subject, labels, images, category, reader, search, iou, plot, overwrite)
    else:
        reader = replace(reader, depth=True)
        scores = _score_edges(subject, labels, reader, regions, maps, plot, overwrite, threads)
    figures, recall, precision, default = scores
    if plot is not None:
        from edgel.draw.plots import precision_recall_plot, save_figure

        save_figure(plot, precision_recall_plot(recall, precision, default, subject.name))
    lines = (f"{name:<24}{value:.4g}" for name, value in figures.items())
    print(json_line(figures) if json else "\n".join(lines))


def _score_model(
    file: Path,
    labels: Path,
    images: Path | None,
    category: str | None,
    reader: "Reader",
    search: dict[str, Any],
    iou: float,
    plot: Path | None,
    overwrite: bool,
) -> Scores:
    from edgel.batch.outputs import Output, check_outputs
    from edgel.evaluation.detections import judge, precision_recall
    from edgel.io.labels import read_labels
    from edgel.shape.model import load_model

    model, labelled = load_model(file), read_labels(labels, images, category)
    check_outputs([Output(plot, "drawing")], [file, labels, *(image.path for image in labelled)], overwrite)
    judged = []
    with progress("Images", len(labelled)) as update:
        for image in labelled:
            found = model.find(reader.load(image.path), min_score=0, limit=_MOST_DETECTIONS, **search)
            truth, ignore = (
                [one.box for one in image.objects if one.ignore == skip] for skip in (False, True)
            )
            judged.append(judge(found.box, found.score, truth, ignore, iou))
            update(len(judged))
    curve = precision_recall(judged)
    recall, false = curve.at(model.min_score)
    hits = recall * curve.objects
    precision = hits / (hits + false * curve.images) if hits or false else 1.0
    figures = {
        "images": curve.images,
        "objects": curve.objects,
        "AP": curve.average_precision,
        "equal_error_recall": curve.equal_error_recall,
        "recall": recall,
        "precision": precision,
        "false_per_image": false,
    }
    return figures, curve.recall, curve.precision, (recall, precision)


def _score_edges(
    frames: Path,
    labels: Path,
    reader: "Reader",
    regions: bool,
    maps: Path | None,
    plot: Path | None,
    overwrite: bool,
    threads: int | None,
) -> Scores:
    from edgel.batch.names import output_names
    from edgel.batch.outputs import Output, check_outputs, save_picture
    from edgel.depth.find import find_jumps
    from edgel.depth.scoring import OUTCOME_COLORS, Score, sweep
    from edgel.io.companions import Companions

    paths, answers = [source.path for source in reader.sources([frames])], Companions(labels)
    if len(paths) > 1 and not labels.is_dir():
        raise EdgelError(f"{labels}: there are {len(paths)} frames, so give a folder of labels")
    pictures = [] if maps is None else [maps / f"{name}.png" for name in output_names(paths)]
    check_outputs(
        [Output(path, "drawing") for path in (plot, *pictures)], [*paths, *answers.files], overwrite
    )
    defaults: list[Score] = []

    def judged(what: str) -> Iterator[tuple[Any, "Truth"]]:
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
    figures = {
        "frames": len(paths),
        "F": default.f,
        "precision": default.precision,
        "recall": default.recall,
        "ODS": swept.ods.f,
        "OIS": swept.ois.f,
        "best_threshold": swept.best_threshold,
    }
    recalls, precisions = [s.recall for s in swept.curve], [s.precision for s in swept.curve]
    return figures, recalls, precisions, (default.recall, default.precision)


def _truth(path: Path, depth: "DepthImage", regions: bool) -> "Truth":
    import numpy as np

    from edgel.depth.scoring import Truth, thin
    from edgel.io.guard import naming
    from edgel.io.photos import read_image, read_mask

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
