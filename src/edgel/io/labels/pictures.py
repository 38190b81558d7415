"""Labels that are only pictures: a folder of crops, or images with masks."""

from pathlib import Path

from edgel.errors import EdgelError
from edgel.io.companions import MASK_AFFIX
from edgel.io.folders import expand, folded, listed
from edgel.io.formats.orientation import upright
from edgel.io.guard import naming
from edgel.io.labels.locate import PICTURE_SUFFIXES, picture_size
from edgel.io.labels.objects import LabelledImage, LabelledObject, run_lengths, turn_needed
from edgel.io.photos import read_instances

MAX_INSTANCES = 10_000


def read_crops(path: Path) -> list[LabelledImage]:
    """Each image is one object. If the images are all in subfolders, those name the categories."""
    nested = path.is_dir() and not listed(path, PICTURE_SUFFIXES)
    files = (listed(path, PICTURE_SUFFIXES, deep=True) if nested else []) or expand(path, PICTURE_SUFFIXES)
    return [
        LabelledImage(
            file,
            (LabelledObject((0, 0, *picture_size(file)), file.parent.name if nested else ""),),
            format="crops",
        )
        for file in files
    ]


def read_masked(images: Path, masks: Path) -> list[LabelledImage]:
    """Each image has the mask of its name, which shows its objects, or none if it is black."""
    mask_files = expand(masks, PICTURE_SUFFIXES)
    if images.is_file() and masks.is_file():
        return [masked(images, masks)]
    affixed = {MASK_AFFIX.sub("", folded(f.stem)): f for f in mask_files if MASK_AFFIX.search(folded(f.stem))}
    files = expand(images, PICTURE_SUFFIXES)
    if images.resolve() == masks.resolve():
        files, named = [file for file in files if file not in affixed.values()], affixed
    else:
        named = affixed | {folded(file.stem): file for file in mask_files}
    for file in files:
        if folded(file.stem) not in named:
            raise EdgelError(f"{file.name} has no mask of that name in {masks}")
    return [masked(file, named[folded(file.stem)]) for file in files]


def masked(image: Path, mask_file: Path) -> LabelledImage:
    """An image with an object for each number or colour in its mask."""
    from scipy.ndimage import find_objects

    numbers = read_instances(mask_file)
    with naming(mask_file):
        numbers = upright(numbers, turn_needed(image, (numbers.shape[1], numbers.shape[0])))
        if numbers.max() > MAX_INSTANCES:
            raise EdgelError(f"it has over {MAX_INSTANCES:,} values: is it a photograph, and not a mask?")
    objects = []
    for number, (rows, columns) in enumerate(find_objects(numbers), 1):
        patch = numbers[rows, columns] == number
        runs = run_lengths(patch, columns.start, rows.start, (numbers.shape[1], numbers.shape[0]))
        box = (columns.start, rows.start, patch.shape[1], patch.shape[0])
        objects.append(LabelledObject(box, runs=runs, mask_file=mask_file))
    return LabelledImage(image, tuple(objects), format="masks")
