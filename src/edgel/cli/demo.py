"""The command that shows both jobs, on scenes that it makes."""

import shlex
from pathlib import Path

import click

from edgel.cli import options
from edgel.cli.command import command
from edgel.cli.console import printable, say
from edgel.errors import EdgelError

# Marks a folder as the demo's, so that a second demo may overwrite it and nothing else is overwritten.
_NOTE = "edgel-demo.txt"
_INPUTS = (
    *("room.png", "room-color.png", "room-truth.png", "camera.yaml", "part.png", "scene.png"),
    *("table.png", "table-color.png", "board.png", "points.csv", "bracket.dxf", "bracket.png", "slanted.png"),
)
# A word with a suffix is a file in the demo's folder.
_COMMANDS = (
    "jumps room.png -o edges.png --overlay edges-overlay.png",
    "segment room.png -o segments.png --overlay segments-overlay.png",
    "mesh room.png --unit mm --camera camera.yaml --color room-color.png -o room.ply",
    "objects table.png --unit mm --camera camera.yaml --color table-color.png --overlay objects-overlay.png",
    "learn part.png -o part.edgel",
    "find part.edgel scene.png --overlay matches-overlay.png",
    "plane points.csv --image board.png -o plane.json",
    "learn bracket.png --box 246,168,149,133 --origin 319.38,232.72 --plane plane.json -o bracket.edgel",
    "find bracket.edgel slanted.png --plane plane.json --overlay millimetres-overlay.png",
)


@command(no_args_is_help=False)
@click.argument("folder", type=options.PATH, default="edgel-demo")
@options.output("The same as FOLDER.")
def demo(folder: Path, output: Path | None) -> None:
    """Make depth frames and scenes of parts, and run both jobs on them.

    The inputs and the results go to FOLDER, by default edgel-demo.
    """
    folder = output or folder
    names = {word for line in _COMMANDS for word in line.split() if Path(word).suffix[1:].isalpha()}
    taken = [name for name in sorted({*names, *_INPUTS}) if (folder / name).exists()]
    if taken and not (folder / _NOTE).exists():
        raise EdgelError(f"{folder / taken[0]}: the demo would overwrite this: choose another folder")
    _write_inputs(folder)
    say(f"Made noisy depth frames and scenes of parts in {folder}. These commands work on your files too.")
    app = click.get_current_context().find_root().command
    for line in _COMMANDS:
        words = [str(folder / word) if word in names else word for word in line.split()]
        print(printable(shlex.join(["edgel", *words])), flush=True)
        app.main([*words, "--overwrite"], "edgel", standalone_mode=False)
    say(f"Look at the *-overlay.png pictures in {folder}.")


def _write_inputs(folder: Path) -> None:
    from edgel.atomic import atomic_path
    from edgel.io.cameras import write_camera
    from edgel.io.depth import write_depth
    from edgel.io.photos import write_image
    from edgel.samples import parts, rooms, sensors, tables, views

    with atomic_path(folder / _NOTE) as scratch:
        scratch.write_text("".join(f"edgel {line}\n" for line in _COMMANDS))
    room = rooms.room(seed=3)
    reading = sensors.sense(room, "structured_light")
    write_depth(folder / "room.png", reading.depth)
    write_image(folder / "room-truth.png", reading.truth)
    write_image(folder / "room-color.png", room.picture)
    write_camera(folder / "camera.yaml", room.camera)
    table = tables.table_top(2, pattern=True)
    write_depth(folder / "table.png", sensors.sense(table, shadows=4).depth)
    write_image(folder / "table-color.png", table.picture)
    bracket, lever, gear = (parts.PARTS[name] for name in ("bracket", "lever", "gear"))
    write_image(folder / "part.png", bracket.picture())
    write_image(folder / "scene.png", parts.scene([bracket, lever, bracket, gear, bracket], seed=1).image)
    view = views.View()
    write_image(folder / "board.png", view.chessboard())
    write_image(folder / "bracket.png", view.parts("bracket", [(60, 40, 0)], ground=70))
    write_image(folder / "slanted.png", view.parts("bracket", [(25, 20, 30), (95, 55, -110)]))
    pairs = zip(view.to_pixels(views.corners()), views.corners(), strict=True)
    texts = {
        "points.csv": "u,v,x,y\n" + "".join(f"{u:.3f},{v:.3f},{x:g},{y:g}\n" for (u, v), (x, y) in pairs),
        "bracket.dxf": views.dxf("bracket"),
    }
    for name, text in texts.items():
        with atomic_path(folder / name) as scratch:
            scratch.write_text(text)
