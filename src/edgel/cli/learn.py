"""The commands that make a model and show it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgel.cli import options
from edgel.cli.command import command
from edgel.cli.console import counted, progress, say
from edgel.errors import EdgelError

if TYPE_CHECKING:
    from edgel.batch.inputs import Reader
    from edgel.shape.model import Model

_LABEL_SUFFIXES = (".json", ".xml", ".txt", ".yaml", ".yml")


@dataclass
class _Examples:
    """``learn``'s lists, each example's file, and every file that was read."""

    paths: list[Path] = field(default_factory=list)
    images: list[Any] = field(default_factory=list)
    boxes: list[Any] = field(default_factory=list)
    masks: list[Any] = field(default_factory=list)
    files: list[Path | None] = field(default_factory=list)


@command()
@options.files("examples")
@options.output("The model file, such as part.edgel.", required=True)
@options.number_list("--box", "X,Y,W,H", "Where the object is in the picture.")
@options.path("--mask", help="White on what to learn: a picture, or a folder of the same names.")
@options.path("--ignore", help="White on what not to learn: a picture or a folder.")
@options.flag("--polygon", "The example is a file of an outline's corners.")
@options.number_list("--origin", "X,Y", "The point that matches report.")
@options.flag("--mirror", "The object may face either way.")
@click.option("--prototypes", default="1", help="How many poses to sort the examples into, or auto.")
@click.option("--latent", default=0, help="Dimensions, 1 or 2, of a shape that changes smoothly.")
@options.flag("--deformable", "One example is one of a kind that varies.")
@options.category
@options.images
@click.option("--limit", type=click.IntRange(1), help="Use this many examples, spread over all of them.")
@options.image_reader
@options.overwrite
@options.threads
def learn(
    examples: Sequence[Path],
    output: Path,
    box: tuple[float, float, float, float] | None,
    mask: Path | None,
    ignore: Path | None,
    polygon: bool,
    origin: tuple[float, float] | None,
    mirror: bool,
    prototypes: str,
    latent: int,
    deformable: bool,
    category: str | None,
    images: Path | None,
    limit: int | None,
    reader: "Reader",
    overwrite: bool,
    threads: int | None,
) -> None:
    """Learn a part from one picture, or a kind of object from several.

    EXAMPLES are pictures, a folder of crops, a video's first frame, or COCO, VOC, YOLO or LabelMe labels.
    """
    from edgel.batch.outputs import Output, check_outputs
    from edgel.io.guard import naming
    from edgel.io.labels import read_polygon
    from edgel.shape import learn as learning

    written = [Output(output, "model", ".edgel")]
    if polygon:
        if len(examples) > 1 or box or mask or ignore:
            raise EdgelError("--polygon takes one file, and no --box, --mask or --ignore")
        found, corners = _Examples([*examples]), read_polygon(examples[0])
        check_outputs(written, examples, overwrite)
        with naming(examples[0], "cannot learn"):
            model = learning.learn_polygon(corners, mirror, origin)
    else:
        found = _gather(examples, reader, images, category, limit)
        if box is not None:
            found.boxes = [box] * len(found.paths)
        masks, unwanted = _masks(mask, found) or found.masks, _masks(ignore, found)
        check_outputs(written, [*examples, *found.files, reader.camera], overwrite)
        if doubt := reader.doubt(found.images[0]):
            say(f"{found.paths[0]}: {doubt}")
        with progress("Learning", 1) as update, naming(examples[0], "cannot learn"):
            model = learning.learn(
                found.images,
                found.boxes,
                masks,
                mirror,
                int(prototypes) if prototypes.isdecimal() else prototypes,
                ignore=unwanted,
                origin=origin,
                latent=latent,
                deformable=deformable or None,
                progress=update,
                threads=threads,
            )
    model.save(output)
    say(f"{output}: {_describe(model)}")
    for number, (path, example) in enumerate(zip(found.paths, model.examples, strict=True), 1):
        if example.poor:
            say(f"Example {number} ({path}) fits badly, scoring {example.score:.2f}: check its box.")


@command()
@options.model
@options.output("The picture. By default the model's name plus .png.")
@options.overwrite
def show(model: Path, output: Path | None, overwrite: bool) -> None:
    """Draw what a model has learned."""
    from edgel.batch.outputs import Output, check_outputs
    from edgel.draw.model import model_plot
    from edgel.draw.plots import save_figure
    from edgel.shape.model import load_model

    # Not part.png for part.edgel: that is likely to be the example.
    output = output or Path(f"{model}.png")
    check_outputs([Output(output, "drawing")], [model], overwrite)
    loaded = load_model(model)
    save_figure(output, model_plot(loaded))
    say(f"{output}: {_describe(loaded)}")


def _gather(
    names: Sequence[Path], reader: "Reader", images: Path | None, category: str | None, limit: int | None
) -> _Examples:
    from edgel.io.labels import load_examples, read_labels
    from edgel.io.recordings import is_recording

    first = names[0]
    has_labels = (first.is_dir() and not is_recording(first)) or first.suffix.lower() in _LABEL_SUFFIXES
    if len(names) > 1 or not has_labels:
        paths = _spread([source.path for source in reader.sources(names)], limit)
        pictures = [next(reader.images([path])) for path in paths]
        return _Examples(paths, pictures, [None] * len(paths), [None] * len(paths), [*paths])
    labelled = read_labels(first, images, category)
    objects = _spread([(image, one) for image in labelled for one in image.objects if not one.ignore], limit)
    if not objects:
        raise EdgelError(f"{first}: there are no objects to learn from")
    chosen = {id(one) for _, one in objects}
    kept = [replace(image, objects=tuple(o for o in image.objects if id(o) in chosen)) for image in labelled]
    files = [*(image.path for image in labelled), *(one.mask_file for _, one in objects)]
    pictures, boxes, masks = load_examples(kept, reader.load)
    # A crop's box says nothing, and without it a mask can say where the object is.
    telling = [None if b == (0, 0, *p.shape[1::-1]) else b for p, b in zip(pictures, boxes, strict=True)]
    return _Examples([image.path for image, _ in objects], pictures, telling, masks, files)


def _spread(items: list[Any], limit: int | None) -> list[Any]:
    count = min(len(items), limit or len(items))
    return [items[index * len(items) // count] for index in range(count)]


def _masks(place: Path | None, found: _Examples) -> list[Any] | None:
    from edgel.io.companions import Companions
    from edgel.io.labels.pictures import read_mask_of
    from edgel.io.photos import IMAGE_SUFFIXES, read_mask

    if place is None:
        return None
    masks = Companions(place)
    found.files += masks.files
    # Only a photograph can have been turned by EXIF.
    return [
        read_mask_of(path, masks.of(path.stem))[0]
        if path.suffix.lower() in IMAGE_SUFFIXES
        else read_mask(masks.of(path.stem))
        for path in found.paths
    ]


def _describe(model: "Model") -> str:
    gaussians = counted(sum(map(len, model.mixtures)), "Gaussian")
    mixtures = f" in {len(model.mixtures)} mixtures" if len(model.mixtures) > 1 else ""
    size = f"{model.box[2]:.0f}x{model.box[3]:.0f} px"
    return f"{size} from {counted(len(model.examples), 'example')}; {gaussians}{mixtures}."
