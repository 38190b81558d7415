"""Labels that are only pictures: a folder of crops, or images with masks."""

import re
from pathlib import Path

import numpy as np

from edgel.errors import EdgelError
from edgel.io.folders import expand, listed
from edgel.io.guard import naming
from edgel.io.labels.locate import PICTURE_SUFFIXES, folded
from edgel.io.labels.objects import LabelledImage, LabelledObject, bounds, turn_needed
from edgel.io.orientation import upright
from edgel.io.photos import image_size, read_mask

_MASK_AFFIX = re.compile(r"^mask[-_. ]|[-_. ](mask|seg|gt|label|png|jpe?g)$")


def read_crops(path: Path) -> list[LabelledImage]:
    """Each image is one object. If the images are all in subfolders, those name the categories."""
    nested = path.is_dir() and not listed(path, PICTURE_SUFFIXES)
    files = (listed(path, PICTURE_SUFFIXES, deep=True) if nested else []) or expand(path, PICTURE_SUFFIXES)
    return [
        LabelledImage(file, (LabelledObject((0, 0, *image_size(file)), file.parent.name if nested else ""),))
        for file in files
    ]


def read_masked(images: Path, masks: Path) -> list[LabelledImage]:
    """Each image has the mask of its name, which shows one object, or none if it is black."""
    mask_files = expand(masks, PICTURE_SUFFIXES)
    if images.is_file() and masks.is_file():
        return [_masked(images, masks)]
    affixed = {
        _MASK_AFFIX.sub("", folded(f.stem)): f for f in mask_files if _MASK_AFFIX.search(folded(f.stem))
    }
    files = expand(images, PICTURE_SUFFIXES)
    if images.resolve() == masks.resolve():
        files, named = [file for file in files if file not in affixed.values()], affixed
    else:
        named = affixed | {folded(file.stem): file for file in mask_files}
    for file in files:
        if folded(file.stem) not in named:
            raise EdgelError(f"{file.name} has no mask of that name in {masks}")
    return [_masked(file, named[folded(file.stem)]) for file in files]


def _masked(image: Path, mask_file: Path) -> LabelledImage:
    mask = read_mask(mask_file)
    with naming(mask_file):
        orientation = turn_needed(image, (mask.shape[1], mask.shape[0]))
    mask = upright(mask, orientation)
    columns, rows = np.flatnonzero(mask.any(axis=0)), np.flatnonzero(mask.any(axis=1))
    if not len(rows):
        return LabelledImage(image)
    box = bounds(np.array([[columns[0], rows[0]], [columns[-1] + 1, rows[-1] + 1]]))
    return LabelledImage(image, (LabelledObject(box, mask_file=mask_file, orientation=orientation),))
