"""The examples that a command learns from, read from pictures, masks or labels."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from edgel.batch.inputs import Reader
from edgel.errors import EdgelError
from edgel.io.companions import Companions
from edgel.io.formats.orientation import upright
from edgel.io.guard import naming
from edgel.io.labels import LabelledImage, load_examples, read_labels
from edgel.io.labels.objects import turn_needed
from edgel.io.labels.pictures import masked
from edgel.io.photos import IMAGE_SUFFIXES, read_instances
from edgel.io.recordings import is_recording

LABEL_SUFFIXES = (".json", ".xml", ".txt", ".yaml", ".yml")

Item = TypeVar("Item")


@dataclass(frozen=True)
class Examples:
    """The lists that :func:`edgel.learn` takes, with one entry for each example.

    Attributes:
        paths: Each example's picture.
        format: What the labels were read as, or nothing for bare pictures.
        files: Every file that was read.
    """

    paths: list[Path]
    images: list[Any]
    boxes: list[Any] | None = None
    masks: list[Any] | None = None
    others: list[Any] | None = None
    format: str = ""
    files: list[Path | None] = field(default_factory=list)


def gather(
    names: Sequence[Path],
    reader: Reader,
    images: Path | None,
    category: str | None,
    limit: int | None,
    mask: Path | None,
    boxed: bool,
) -> Examples:
    """The examples that these names stand for. ``boxed`` says that the user gives their boxes."""
    first = names[0]
    has_labels = (first.is_dir() and not is_recording(first)) or first.suffix.lower() in LABEL_SUFFIXES
    if len(names) == 1 and has_labels:
        labelled = read_labels(first, images, category)
        if mask is None or labelled[0].format != "crops":
            return _with_masks(from_labels(first, labelled, reader, limit), mask)
        paths = [image.path for image in labelled]
    else:
        paths = [source.path for source in reader.sources(names)]
    if mask is not None and not boxed and all(path.suffix.lower() in IMAGE_SUFFIXES for path in paths):
        masks = Companions(mask)
        return from_labels(mask, [masked(path, masks.of(path.stem)) for path in paths], reader, limit)
    paths = spread(paths, limit)
    return _with_masks(Examples(paths, [next(reader.images([path])) for path in paths], files=[*paths]), mask)


def from_labels(name: Path, labelled: Sequence[LabelledImage], reader: Reader, limit: int | None) -> Examples:
    """At most ``limit`` of the labelled objects, each with what else is labelled in its picture."""
    objects = spread([(image, one) for image in labelled for one in image.objects if not one.ignore], limit)
    if not objects:
        raise EdgelError(f"{name}: there are no objects to learn from")
    chosen = {id(one) for _, one in objects}
    kept = [replace(image, objects=tuple(o for o in image.objects if id(o) in chosen)) for image in labelled]
    pictures, boxes, masks = load_examples(kept, reader.load)
    # A crop's box says nothing, and without it a mask can say where the object is.
    telling = [None if b == (0, 0, *p.shape[1::-1]) else b for p, b in zip(pictures, boxes, strict=True)]
    others = [
        {"same": [one.box for one in image.objects], "other": [one.box for one in image.others]}
        for image, _ in objects
    ]
    files = [*(image.path for image in labelled), *(one.mask_file for _, one in objects)]
    return Examples(
        [image.path for image, _ in objects], pictures, telling, masks, others, labelled[0].format, files
    )


def spread(items: Sequence[Item], limit: int | None) -> list[Item]:
    """At most ``limit`` of the items, evenly spaced."""
    count = min(len(items), limit or len(items))
    return [items[index * len(items) // count] for index in range(count)]


def masks_of(place: Path, paths: Sequence[Path]) -> tuple[list[Any], list[Path]]:
    """Each picture's mask, from one file or from a folder of the same names; and the masks' files."""
    masks = Companions(place)
    return [_numbered(path, masks.of(path.stem)) for path in paths], [*masks.files]


def _numbered(picture: Path, mask_file: Path) -> Any:
    numbers = read_instances(mask_file)
    # Only a photograph can have been turned by EXIF.
    if picture.suffix.lower() not in IMAGE_SUFFIXES:
        return numbers
    with naming(mask_file):
        return upright(numbers, turn_needed(picture, (numbers.shape[1], numbers.shape[0])))


def _with_masks(examples: Examples, place: Path | None) -> Examples:
    if place is None:
        return examples
    masks, files = masks_of(place, examples.paths)
    return replace(examples, masks=masks, files=[*examples.files, *files])
