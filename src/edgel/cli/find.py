"""The command that searches images."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgel.cli import options
from edgel.cli.batches import Batch, batch_options
from edgel.cli.command import command
from edgel.cli.console import counted, printable, say
from edgel.errors import EdgelError

if TYPE_CHECKING:
    from edgel.batch.inputs import Reader
    from edgel.shape.model import Model

_COLUMNS = ("x", "y", "angle", "scale", "score", "coverage")
_WORLD_COLUMNS = ("x_mm", "y_mm", "angle_deg", "sd_x_mm", "sd_y_mm", "sd_deg")
_NOTHING_FOUND = " --min-score 0 --limit 5 lists the best candidates."


@command()
@options.model
@options.files("images")
@options.output("Also save the matches as JSON Lines. A picture's name is taken as --overlay.")
@options.path("--overlay", help="Draw each match's outline on the image. For several images, a folder.")
@options.path("--coco", help="Also save the matches as COCO results.")
@options.path("--ids", help="COCO labels that give --coco its image and category ids.")
@click.option("--category", multiple=True, help="The category in --ids, once for each model.")
@options.flag("--outline", "Put each match's outline in the JSON.")
@options.path("--also", metavar="MODEL", multiple=True, help="Another model to search for in the same pass.")
@options.search
@options.exact
@options.tilt
@options.plane
@click.option("--limit", type=click.IntRange(1), help="The most matches in each image.")
@options.image_reader
@batch_options
def find(
    model: Path,
    images: Sequence[Path],
    output: Path | None,
    overlay: Path | None,
    coco: Path | None,
    ids: Path | None,
    category: Sequence[str],
    outline: bool,
    also: Sequence[Path],
    search: dict[str, Any],
    exact: bool,
    tilt: float,
    plane: Path | None,
    limit: int | None,
    reader: "Reader",
    batch: Batch,
) -> None:
    """Find a learned shape: its position, angle, scale and score.

    MODEL is a file from 'edgel learn'. IMAGES are files, folders, quoted patterns, videos or recordings.
    """
    from edgel.batch.coco import CocoIds
    from edgel.batch.find import FindTask
    from edgel.batch.outputs import Output
    from edgel.io.photos import IMAGE_SUFFIXES
    from edgel.io.results import write_coco_results

    if output is not None and overlay is None and output.suffix.lower() in IMAGE_SUFFIXES:
        output, overlay = None, output
    files = [model, *also]
    search = search | {"limit": limit, "exact": exact, "tilt": tilt, "plane": options.world_plane(plane)}
    models = tuple(searchable_model(file, search) for file in files)
    with batch.run(
        FindTask(reader, models, search, outline),
        images,
        reader,
        {"overlay": Output(overlay, "drawing")},
        rows=output,
        also_written=[Output(coco, "results", ".json")],
        also_read=[*files, ids, plane],
    ) as run:
        numbering = None if coco is None else CocoIds(run.plan.sources, files, ids, category)
        results: list[dict[str, Any]] = []
        total = 0
        for index, (label, result) in enumerate(run):
            if index == 0:
                for file, each in zip(files, models, strict=True):
                    say(f"{file}: {describe_search(each, (result['width'], result['height']), search)}")
                if result["doubt"]:
                    say(f"{label}: {result['doubt']}")
            found = [{"image": label, **m, "model_file": files[m["model"]]} for m in result["matches"]]
            run.report(found)
            for count, match in enumerate([] if batch.json else found, total):
                print(_row(match, named=bool(also), header=count == 0), flush=True)
            results += [] if numbering is None else map(numbering.result, found)
            total += len(found)
        if coco is not None:
            write_coco_results(coco, results)
        advice = "" if total or "min_score" in search else _NOTHING_FOUND
        say(f"{counted(total, 'match', 'matches')}.{advice}")


def searchable_model(file: Path, search: dict[str, Any]) -> "Model":
    """A model that can be searched for so. Wrong options are refused once, here, and not for every image."""
    from edgel.shape.model import load_model

    model = load_model(file)
    if model.size is not None and search.get("plane") is None and "scales" not in search:
        raise EdgelError(
            f"{file}: this model is in millimetres: give --plane, or the scale in pixels a millimetre, "
            "such as --scales 2.8,3.2"
        )
    model.plan(None, **search)
    return model


def describe_search(model: "Model", size: tuple[int, int], search: dict[str, Any]) -> str:
    """The ranges that are searched, defaults included."""
    plan = model.plan(size, **search)
    (small, large), (low, high) = plan.scales, plan.angles
    angles = "every angle" if high - low >= 360 else f"angles {low:.4g} to {high:.4g}"
    mirrored = ", mirrored too" if model.mirror else ""
    scales = f"scale {small:.3g}" if small == large else f"scales {small:.3g} to {large:.3g}"
    slant = f", at slants up to {search['tilt']:g}°" if search.get("tilt") else ""
    return f"searching {scales} and {angles}{mirrored}{slant}, scores from {plan.min_score:.2f}."


def _row(match: dict[str, Any], named: bool, header: bool) -> str:
    values = {name: match[name] for name in _COLUMNS}
    if "world" in match:
        spread = [row[index] ** 0.5 for index, row in enumerate(match["world_covariance"])]
        values = dict(zip(_WORLD_COLUMNS, [*match["world"], *spread], strict=True)) | values
        # Two angles in a row would be confused, and the plane's is the one that a robot needs.
        del values["angle"]
    notes = [match["image"], *[str(match["model_file"])] * named, *["mirrored"] * match["mirrored"]]
    row = " ".join(f"{value:z9.3f}" for value in values.values()) + "  " + printable("  ".join(notes))
    return " ".join(f"{name:>9}" for name in values) + f"  image\n{row}" if header else row
