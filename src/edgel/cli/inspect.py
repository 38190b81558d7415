"""The command that looks for defects."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgel.cli import options
from edgel.cli.batches import Batch, batch_options
from edgel.cli.command import command
from edgel.cli.console import counted, printable, say
from edgel.cli.find import searchable_model

if TYPE_CHECKING:
    from edgel.batch.inputs import Reader

# 1 is an error, and 2 a wrong use of the command.
REJECTED = 3


@command()
@options.model
@options.files("images")
@options.output("Also save the verdicts as JSON Lines. A picture's name is taken as --overlay.")
@options.path("--overlay", help="Draw the defects on the image. For several images, a folder.")
@click.option(
    "--tolerance",
    metavar="LENGTH",
    help="How far an edge may stray, such as 2px or 0.3mm. By default it is estimated for each part.",
)
@click.option(
    "--count", type=click.IntRange(1), help="How many parts each image must show. By default any but 0."
)
@options.search
@options.tilt
@options.plane
@options.image_reader
@batch_options
def inspect(
    model: Path,
    images: Sequence[Path],
    output: Path | None,
    overlay: Path | None,
    tolerance: str | None,
    count: int | None,
    search: dict[str, Any],
    tilt: float,
    plane: Path | None,
    reader: "Reader",
    batch: Batch,
) -> None:
    """Find a rigid part and list its defects: chips, burrs, missing and extra holes.

    MODEL is a file from 'edgel learn'. IMAGES are files, folders, quoted patterns, videos or recordings.
    The exit status is 3 if a part has a defect or is not found, and 1 if an image cannot be read.
    """
    from edgel.batch.inspect import InspectTask
    from edgel.batch.outputs import Output
    from edgel.io.photos import IMAGE_SUFFIXES
    from edgel.shape.inspection.inspect import checked
    from edgel.shape.inspection.placement import GivenTolerance

    if output is not None and overlay is None and output.suffix.lower() in IMAGE_SUFFIXES:
        output, overlay = None, output
    search = search | {"tilt": tilt, "plane": options.world_plane(plane)}
    part = searchable_model(model, search)
    checked(part.reference)
    if tolerance is not None:
        GivenTolerance.parse(tolerance, "px" if plane is None else "mm", part.pixels_per_mm)
    task, outputs = InspectTask(reader, part, search, tolerance), {"overlay": Output(overlay, "drawing")}
    verdicts = {True: 0, False: 0}
    with batch.run(task, images, reader, outputs, rows=output, also_read=[model, plane]) as run:
        for index, (label, result) in enumerate(run):
            if index == 0 and result["doubt"]:
                say(f"{label}: {result['doubt']}")
            parts = result["row"]["parts"]
            complete = len(parts) == count if count else bool(parts)
            good = complete and all(each["good"] for each in parts)
            verdicts[good] += 1
            run.report([{"image": label, "good": good, **result["row"]}])
            for line in () if batch.json else _lines(parts, complete, count):
                print(f"{printable(label)}: {line}", flush=True)
        say(f"{counted(verdicts[True], 'image')} passed; {verdicts[False]:,} rejected.")
    if verdicts[False]:
        sys.exit(REJECTED)


def _lines(parts: list[dict[str, Any]], complete: bool, count: int | None) -> Iterator[str]:
    if not complete:
        yield f"{counted(len(parts), 'part')} found, not {count}" if count else "no part found"
    for part in parts:
        name, unit = f"part at ({part['x']:.0f}, {part['y']:.0f})", part["unit"]
        if part["good"]:
            yield f"{name}: good, within {part['tolerance']:.2f} {unit}"
        for defect in part["defects"]:
            left, top, width, height = defect["box"]
            place = f"({left + (width - 1) / 2:.0f}, {top + (height - 1) / 2:.0f})"
            yield f"{name}: {defect['kind']}, {defect['size']:.2f} {unit}, at {place}"
