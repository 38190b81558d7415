"""The command that finds things to pick."""

from pathlib import Path
from typing import Any

import click

from edgel.cli import options
from edgel.cli.command import command
from edgel.cli.console import counted, printable, say
from edgel.cli.depth_batch import DepthBatch, depth_options

_COLUMNS = ("x", "y", "z", "length", "width", "height", "top")
_HEADER = f"label {' '.join(f'{name:>7}' for name in _COLUMNS)}  {'hidden_by':<10} frame"


@command()
@options.output("The labels: a 16-bit number for each object, 0 for none. Or, if named .jsonl, the rows.")
@options.path("--overlay", help="Draw each object's mask, box and label.")
@options.path("--clouds", metavar="FOLDER", help="Save each object's points, as FRAME-LABEL.ply.")
@options.path("--coco", help="Save the masks of all frames as COCO instances.")
@options.number_list("--region", "X,Y,W,H", "Where an object's centre may lie, in pixels.")
@options.number_list("--depths", "LOW,HIGH", "How far ahead an object's centre may lie, in metres.")
@click.option("--min-size", type=float, default=0.0, metavar="METRES", help="The least length of an object.")
@depth_options
def objects(
    depth: DepthBatch,
    output: Path | None,
    overlay: Path | None,
    clouds: Path | None,
    coco: Path | None,
    region: tuple[float, ...] | None,
    depths: tuple[float, ...] | None,
    min_size: float,
) -> None:
    """Find the things on tables, shelves and floors, or in bins.

    They are listed in the order to pick them, each with the middle and the size of its box and the height of
    its top, in metres. It needs the unit and the camera, from the file or from the options. With --color it
    also finds flat, dark and shiny things.

    FRAMES are depth files, folders, quoted patterns or recordings. For several, -o and --overlay are folders.
    """
    from edgel.batch.objects import FIELDS, Clouds, Instances, ObjectsTask
    from edgel.batch.outputs import Output
    from edgel.depth.objects.bounds import Bounds

    task = ObjectsTask(
        depth.detector(), Bounds(region, depths, min_size), clouds is not None, coco is not None
    )
    labels, rows = (None, output) if output and output.suffix.lower() == ".jsonl" else (output, None)
    with depth.batch.run(
        task,
        depth.frames,
        depth.reader,
        {"labels": Output(labels, "labels"), "overlay": Output(overlay, "drawing")},
        rows=rows,
        also_written=[Output(coco, "instances", ".json")],
        also_read=[depth.noise],
        color=depth.color,
    ) as run:
        depth.reader.check_points(run.plan.sources)
        folder, instances, total = (
            clouds and Clouds(clouds, run.plan.sources, depth.batch.overwrite),
            Instances(),
            0,
        )
        for frame, result in run:
            if folder:
                folder.save(frame, result)
            if coco:
                instances.add(frame, result)
            found = [{key: row[key] for key in (*FIELDS, "area")} for row in result["objects"]]
            run.report([{"frame": frame, "time": result["time"], **row} for row in found])
            for count, row in enumerate([] if depth.batch.json else found, total):
                print(f"{_HEADER}\n" * (count == 0) + _line(row, frame), flush=True)
            total += len(found)
        if coco:
            instances.save(coco)
        say(f"{counted(total, 'object')}.")


def _line(row: dict[str, Any], frame: str) -> str:
    values = (*(line[3] for line in row["pose"][:3]), *row["size"], row["height"])
    hiders = ",".join(map(str, row["occluded_by"])) or "-"
    note = "  (no depth: placed on its support)" * row["from_support"]
    numbers = " ".join(f"{value:7.3f}" for value in values)
    return f"{row['label']:5d} {numbers}  {hiders:<10} {printable(frame)}{note}"
