"""The command that makes a model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgel.cli import options
from edgel.cli.command import command, group
from edgel.cli.console import counted, progress, say
from edgel.errors import EdgelError

if TYPE_CHECKING:
    from edgel.batch.inputs import Reader
    from edgel.cli.examples import Examples
    from edgel.shape.model import Model

# Options that say something of pictures, and so nothing of a polygon or a drawing.
_FOR_PICTURES = ("box", "pick", "mask", "ignore", "plane", "deformable", "latent", "category", "images")


def _variation(mirror: bool, prototypes: str, latent: int, deformable: bool, rigid: bool) -> dict[str, Any]:
    if deformable and rigid:
        raise EdgelError("choose --rigid or --deformable, not both")
    return {
        "mirror": mirror,
        "prototypes": int(prototypes) if prototypes.isdecimal() else prototypes,
        "latent": latent,
        "deformable": False if rigid else deformable or None,
    }


# How the examples may differ: keyword arguments of ``edgel.learn``.
variation = group(
    "variation",
    _variation,
    options.flag("--mirror", "The object may face either way."),
    click.option("--prototypes", default="1", help="How many poses to sort the examples into, or auto."),
    click.option("--latent", default=0, help="Dimensions, 1 or 2, of a shape that changes smoothly."),
    options.flag("--deformable", "One example is one of a kind that varies."),
    options.flag("--rigid", "Several examples show one rigid part, at any angle."),
)
limit = click.option(
    "--limit", type=click.IntRange(1), help="Use this many examples, spread over all of them."
)


@command()
@options.files("examples")
@options.output("The model file, such as part.edgel.", required=True)
@options.number_list("--box", "X,Y,W,H", "Where the object is in the picture.")
@options.flag("--pick", "Open each picture, to drag a box round the object.")
@options.path("--mask", help="White on what to learn: a picture, or a folder of the same names.")
@options.path("--ignore", help="White on what not to learn: a picture or a folder.")
@options.flag("--polygon", "The example is a file of an outline's corners.")
@click.option("--layers", metavar="NAME,...", help="Drawing: the only layers to read.")
@options.number_list("--origin", "X,Y", "The point that matches report.")
@options.plane
@variation
@options.category
@options.images
@limit
@options.deferred_reader
@options.overwrite
@options.threads
def learn(
    examples: Sequence[Path],
    output: Path,
    box: tuple[float, float, float, float] | None,
    pick: bool,
    mask: Path | None,
    ignore: Path | None,
    polygon: bool,
    layers: str | None,
    origin: tuple[float, float] | None,
    plane: Path | None,
    variation: dict[str, Any],
    category: str | None,
    images: Path | None,
    limit: int | None,
    make_reader: Callable[[], "Reader"],
    overwrite: bool,
    threads: int | None,
) -> None:
    """Learn a part from a picture or a drawing, or a kind of object from several pictures.

    EXAMPLES are pictures, a folder of crops, a video's first frame, COCO, VOC, YOLO or LabelMe labels, or a
    DXF or SVG drawing. For a drawing, --unit is that of its coordinates: mm, cm, m, in, pt or px.
    """
    from edgel.batch.outputs import Output, check_outputs
    from edgel.cli.examples import gather, masks_of
    from edgel.io.drawings import DRAWING_SUFFIXES

    written = [Output(output, "model", ".edgel")]
    is_drawing = any(path.suffix.lower() in DRAWING_SUFFIXES for path in examples)
    if layers is not None and not is_drawing:
        raise EdgelError("--layers is for a DXF or SVG drawing")
    if polygon or is_drawing:
        check_outputs(written, examples, overwrite)
        model = _of_outline(examples, is_drawing, variation["mirror"], layers, origin)
        model.save(output)
        say(f"{output}: {describe(model)}")
        return
    if pick and box is not None:
        raise EdgelError("choose --pick or --box, not both")
    reader = make_reader()
    found = gather(examples, reader, images, category, limit, mask, pick or box is not None)
    unwanted, files = (None, []) if ignore is None else masks_of(ignore, found.paths)
    check_outputs(written, [*examples, *found.files, *files, reader.camera, plane], overwrite)
    if pick or box is not None:
        found = replace(found, boxes=_picked(found) if pick else [box] * len(found.paths))
    settings = {"ignore": unwanted, "origin": origin, "plane": options.world_plane(plane), "threads": threads}
    model = learned(examples[0], found, reader, variation | settings)
    model.save(output)
    say(f"{output}: {describe(model)}")
    say_quality(model, found)


def learned(name: Path, found: "Examples", reader: "Reader", settings: dict[str, Any]) -> "Model":
    """The model of these examples, with word of how they were read."""
    from edgel.io.guard import naming
    from edgel.shape import learn as learning

    if found.format:
        amounts = f"{counted(len(found.paths), 'example')} in {counted(len(set(found.paths)), 'picture')}"
        say(f"{name}: read as {found.format}; {amounts}.")
    if doubt := reader.doubt(found.images[0]):
        say(f"{found.paths[0]}: {doubt}")
    with progress("Learning", 1) as update, naming(name, "cannot learn"):
        return learning.learn(
            found.images, found.boxes, found.masks, others=found.others, progress=update, **settings
        )


def describe(model: "Model") -> str:
    """A model in one line."""
    gaussians = counted(sum(map(len, model.mixtures)), "Gaussian")
    mixtures = f" in {len(model.mixtures)} mixtures" if len(model.mixtures) > 1 else ""
    size = (
        "{:.0f}x{:.0f} px".format(*model.box[2:])
        if model.size is None
        else "{:.2f}x{:.2f} mm".format(*model.size)
    )
    return f"{size} from {counted(len(model.examples), 'example')}; {gaussians}{mixtures}."


def say_quality(model: "Model", found: "Examples") -> None:
    """Tell the user which examples fit badly, and how well the model found those that were left out."""
    from edgel.shape.deformable.matcher import DeformableMatcher

    # A numbered mask of a depth frame gives several examples of one file.
    paths = found.paths if len(found.paths) == len(model.examples) else [None] * len(model.examples)
    for number, (path, example) in enumerate(zip(paths, model.examples, strict=True), 1):
        if example.poor:
            where = f" ({path})" if path else ""
            say(f"Example {number}{where} fits badly, scoring {example.score:.2f}: check its box.")
    if not isinstance(model.matcher, DeformableMatcher) or (validation := model.matcher.validation) is None:
        return
    false = validation.false_matches
    cost = "" if false is None else f", with {false:.2f} false matches a picture"
    say(f"Left out in turn, {validation.recall:.0%} of the examples are found{cost}.")
    if not validation.share_outline:
        say("These examples share no outline, so the model will find few: choose ones of one pose and view.")


def _of_outline(
    files: Sequence[Path],
    is_drawing: bool,
    mirror: bool,
    layers: str | None,
    origin: tuple[float, float] | None,
) -> "Model":
    from edgel.io.drawings import learn_drawing
    from edgel.io.guard import naming
    from edgel.io.labels import read_polygon
    from edgel.shape.learn import learn_polygon

    given = click.get_current_context().params
    what = "a drawing" if is_drawing else "--polygon"
    if len(files) > 1:
        raise EdgelError(f"{what} is one file, and there are {len(files)}")
    if unused := [name for name in _FOR_PICTURES if given[name]]:
        raise EdgelError(f"{what} takes no --{unused[0]}, which is for pictures")
    if is_drawing:
        names = None if layers is None else [name.strip() for name in layers.split(",")]
        return learn_drawing(files[0], given["unit"], names, origin, mirror=mirror)
    corners = read_polygon(files[0])
    with naming(files[0], "cannot learn"):
        return learn_polygon(corners, mirror, origin)


def _picked(found: "Examples") -> list[Any]:
    from edgel.draw.picker import pick_box

    boxes = []
    for path, image in zip(found.paths, found.images, strict=True):
        boxes.append(pick_box(image, path.name))
        say(f"{path}: --box {','.join(map(str, boxes[-1]))}")
    return boxes
