"""The command that calibrates a plane."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgel.cli import options
from edgel.cli.command import command
from edgel.cli.console import counted, say
from edgel.errors import EdgelError

if TYPE_CHECKING:
    from edgel.shape.perspective.plane import WorldPlane

# A pair is pointed out if it is this many pixels off, and this many times as far as the median pair.
_STRAY_PIXELS, _STRAY_RATIO = 2.0, 3.0
# As a share of a square. Asked for the wrong count, OpenCV may take things beside the board for corners.
_WORST_BOARD = 0.025


@command()
@click.argument("source", metavar="PICTURE_OR_TABLE", type=options.PATH)
@options.output("The plane file, such as plane.json.", required=True)
@click.option("--corners", metavar="9x6", help="The chessboard's inner corners, along x and along y.")
@click.option("--square", type=float, help="The side of its squares, in millimetres.")
@options.path("--image", help="With a table: the picture that it was measured in, for its size.")
@click.option(
    "--camera", help="A calibration file, for the lens. By default it is fitted, if the points allow."
)
@options.path("--overlay", help="Draw the plane's axes on the picture.")
@options.json
@options.overwrite
def plane(
    source: Path,
    output: Path,
    corners: str | None,
    square: float | None,
    image: Path | None,
    camera: str | None,
    overlay: Path | None,
    json: bool,
    overwrite: bool,
) -> None:
    """Calibrate a plane, on which parts are then found in millimetres.

    Give a picture of a chessboard, or a table whose rows are u, v in pixels and x, y in mm.
    """
    from edgel.batch.outputs import Output, check_outputs, save_picture
    from edgel.draw.plane import plane_picture
    from edgel.io.cameras import read_camera
    from edgel.io.guard import naming
    from edgel.io.results import json_line
    from edgel.shape.perspective.plane import WorldPlane

    written = [Output(output, "plane", ".json"), Output(overlay, "drawing")]
    check_outputs(written, [source, image, camera], overwrite)
    lens = None if camera is None else read_camera(camera)
    picture, pixels, points = _measured(source, corners, square, image)
    if overlay is not None and picture is None:
        raise EdgelError("--overlay needs a picture to draw on: give --image")
    with naming(source):
        size = None if picture is None else picture.shape[1::-1]
        fitted = WorldPlane.from_points(pixels, points, lens, size=size)
        if square is not None and fitted.rms > _WORST_BOARD * square:
            raise EdgelError(
                f"the corners are {fitted.rms:.2g} mm RMS from a flat grid: check --corners and --camera"
            )
    if overlay is not None:
        save_picture(overlay, plane_picture(picture, fitted))
    fitted.save(output)
    summary = _summary(fitted, given=lens is not None)
    print(json_line(summary) if json else _described(summary))
    for remark in _remarks(fitted):
        say(remark)


def _measured(source: Path, corners: str | None, square: float | None, image: Path | None) -> tuple[Any, ...]:
    """The picture, if there is one, and the pixels and points."""
    from edgel.io.chessboard import find_chessboard
    from edgel.io.guard import naming
    from edgel.io.photos import IMAGE_SUFFIXES, read_image
    from edgel.io.plane import read_pairs

    if source.suffix.lower() not in IMAGE_SUFFIXES and corners is None and square is None:
        return None if image is None else read_image(image), *read_pairs(source)
    counts = re.fullmatch(r"\s*(\d{1,9})\s*[x×,* ]\s*(\d{1,9})\s*", corners or "", re.IGNORECASE)
    if counts is None or square is None:
        raise EdgelError(
            "give the chessboard's inner corners and a square's side in mm, such as --corners 9x6 --square 25"
        )
    if image is not None:
        raise EdgelError("--image goes with a table of points: a chessboard is its own picture")
    picture = read_image(source)
    with naming(source):
        return picture, *find_chessboard(picture, (int(counts[1]), int(counts[2])), square)


def _summary(fitted: "WorldPlane", given: bool) -> dict[str, Any]:
    import numpy as np

    from edgel.shape.perspective.homography import jacobian, magnification

    return {
        "points": len(fitted.points),
        "rms": fitted.rms,
        "worst": float(np.hypot(*(fitted.to_world(fitted.pixels) - fitted.points).T).max()),
        "pixels_per_mm": float(np.median(1 / magnification(jacobian(fitted.to_world, fitted.pixels)))),
        "lens": "given" if given else "none" if fitted.camera is None else "fitted",
        "y_up": fitted.y_up,
        "size": fitted.size,
    }


def _described(summary: dict[str, Any]) -> str:
    lens = {"given": "the camera's lens", "fitted": "a lens fitted to them", "none": "no lens distortion"}
    return (
        f"RMS {summary['rms']:.3f} mm, at most {summary['worst']:.3f} mm, over "
        f"{counted(summary['points'], 'point')} with {lens[summary['lens']]}; "
        f"{summary['pixels_per_mm']:.3g} px a millimetre; angles run "
        f"{'counter-clockwise' if summary['y_up'] else 'clockwise'} on screen."
    )


def _remarks(fitted: "WorldPlane") -> list[str]:
    import numpy as np

    remarks = []
    gaps = np.hypot(*(fitted.to_pixels(fitted.points) - fitted.pixels).T)
    if len(gaps) == 4:
        remarks.append("Any 4 points fit exactly, so the RMS says nothing: more would check each other.")
    if gaps.max() > max(_STRAY_PIXELS, _STRAY_RATIO * np.median(gaps)):
        x, y = fitted.points[gaps.argmax()]
        remarks.append(
            f"The point ({x:g}, {y:g}) is {gaps.max():.1f} px off, far more than the rest: check it."
        )
    if fitted.size is None:
        remarks.append("With no --image, pictures of another size cannot be refused.")
    return remarks
