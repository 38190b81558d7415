"""The command that scores a model, or the depth edges, against a user's labels."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgel.cli import learn, options
from edgel.cli.command import command
from edgel.cli.console import counted, say
from edgel.errors import EdgelError

if TYPE_CHECKING:
    from edgel.batch.inputs import Reader
    from edgel.evaluation.scores import Scores

# Options that tell --hold-out how to learn.
_FOR_LEARNING = ("limit", "mirror", "latent", "deformable", "rigid")


@command("eval")
@click.argument("subject", metavar="MODEL|FRAMES|LABELS", type=options.PATH)
@click.argument("labels", type=options.PATH, required=False)
@options.path("--plot", "--output", "-o", help="Plot precision and recall.")
@options.path(
    "--maps",
    help="A folder for a picture of each result. Model: hits green, false matches red, misses yellow. "
    "Depth: hits black, false edges red, misses green.",
)
@options.json
@click.option(
    "--iou", type=click.FloatRange(0.01, 1), default=0.5, help="Model: the overlap that makes a hit."
)
@options.path("--save-best", help="Model: save a copy that has the best threshold as its default.")
@click.option(
    "--hold-out",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="SHARE",
    help="With LABELS alone: score on this share of their pictures, and learn from the rest. By default 0.5.",
)
@learn.limit
@learn.variation
@options.category
@options.images
@options.unfiltered_search
@options.exact
@options.tilt
@options.plane
@options.flag("--regions", "Depth: the labels number regions, whose borders are the edges.")
@options.image_reader
@options.overwrite
@options.threads
def evaluate(
    subject: Path,
    labels: Path | None,
    plot: Path | None,
    maps: Path | None,
    json: bool,
    iou: float,
    save_best: Path | None,
    hold_out: float | None,
    limit: int | None,
    variation: dict[str, Any],
    category: str | None,
    images: Path | None,
    search: dict[str, Any],
    exact: bool,
    tilt: float,
    plane: Path | None,
    regions: bool,
    reader: "Reader",
    overwrite: bool,
    threads: int | None,
) -> None:
    """Score a model, or the depth edges, against your labels.

    A MODEL gets AP, and F at its own threshold and at the best; its LABELS are COCO, Pascal VOC, YOLO or
    LabelMe. LABELS alone are split: a model is learned from one part and scored on the other.

    Depth FRAMES (a file, folder or quoted pattern) get F, ODS and OIS; their LABELS are pictures of the true
    edges, under the same names.
    """
    from zipfile import is_zipfile

    from edgel.batch.names import output_names
    from edgel.batch.outputs import Output, check_outputs
    from edgel.cli.examples import from_labels
    from edgel.cli.score_edges import score_edges
    from edgel.cli.score_model import held_out, score_model
    from edgel.io.labels import read_labels
    from edgel.shape.model import load_model

    suffix, given = subject.suffix.lower(), click.get_current_context().params
    is_model = suffix == ".edgel" or (suffix != ".npz" and is_zipfile(subject))
    if labels is None and is_model:
        raise EdgelError(f"{subject}: give the labels to score this model against")
    if labels is not None and (unused := [name for name in ("hold_out", *_FOR_LEARNING) if given[name]]):
        raise EdgelError(f"--{unused[0].replace('_', '-')} is for learning from LABELS alone, with no model")
    if labels is not None and not is_model:
        if save_best is not None:
            raise EdgelError("--save-best is for a model, and depth edges have none")
        reader = replace(reader, depth=True)
        _report(
            score_edges(subject, labels, reader, regions, maps, plot, overwrite, threads), subject, plot, json
        )
        return

    model = load_model(subject) if is_model else None
    labelled = read_labels(labels or subject, images, category)
    taught, tested = ([], labelled) if is_model else held_out(labelled, hold_out or 0.5)
    drawn = [] if maps is None else [maps / f"{name}.png" for name in output_names([i.path for i in tested])]
    outputs = [*(Output(path, "drawing") for path in (plot, *drawn)), Output(save_best, "model", ".edgel")]
    check_outputs(outputs, [subject, labels, plane, *(image.path for image in labelled)], overwrite)
    shared = {"plane": options.world_plane(plane), "threads": threads}
    if model is None:
        found = from_labels(subject, taught, reader, limit)
        model = learn.learned(subject, found, reader, variation | shared)
        learn.say_quality(model, found)
        say(f"Scoring on {counted(len(tested), 'other picture')}.")
    scores = score_model(model, tested, reader, search | shared | {"exact": exact, "tilt": tilt}, iou, drawn)
    _report(scores, subject, plot, json)
    if save_best is not None:
        if (best := scores.figures["best_threshold"]) is None:
            raise EdgelError(f"{save_best}: not saved, as no threshold finds any of the objects")
        replace(model, min_score=best).save(save_best)
        say(f"{save_best}: the model with a default threshold of {best:.3f}.")


def _report(scores: "Scores", subject: Path, plot: Path | None, json: bool) -> None:
    from edgel.io.results import json_line

    if plot is not None:
        from edgel.draw.plots import precision_recall_plot, save_figure

        save_figure(
            plot, precision_recall_plot(scores.recall, scores.precision, scores.default, subject.name)
        )
    shown = {name: "none" if value is None else round(value, 4) for name, value in scores.figures.items()}
    print(
        json_line(scores.figures) if json else "\n".join(f"{name:<24}{text}" for name, text in shown.items())
    )
