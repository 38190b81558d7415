"""The model file's schema: every key, its type and its meaning. Each matcher's keys are in its own package.

Classes and their fields may be renamed freely. To change a key or its meaning after a release, raise
``VERSION`` and extend ``migrated``.
"""

from edgel.errors import EdgelError
from edgel.shape.deformable.schema import KIND, kind_from_version_1
from edgel.shape.examples import Aligned
from edgel.shape.inspection.reference import REFERENCE
from edgel.shape.mixture import Mixture
from edgel.shape.records import (
    DOUBLES,
    FLAG,
    INTEGERS,
    NUMBER,
    PAIR,
    WHOLE,
    FieldType,
    Maybe,
    OneOf,
    Record,
    Several,
    Tree,
)
from edgel.shape.rigid.schema import EDGELS, PART, part_from_version_1

FORMAT = "edgel model"
VERSION = 2

MIXTURE = Record(
    Mixture,
    {
        # Radians that the orientation bins divide: 2π, or π for unsigned edges.
        "period": NUMBER,
        # K Gaussians: (K,) bin, (K,) share of all edgels, (K, 2) and (K, 2, 2) in pixels from the centre.
        "bin": INTEGERS,
        "weight": DOUBLES,
        "mean": DOUBLES,
        "covariance": DOUBLES,
        # (bins,) the share that is clutter, spread evenly over so many square pixels.
        "uniform": DOUBLES,
        "area": NUMBER,
    },
)

EXAMPLE = Record(
    Aligned,
    {
        "edgels": EDGELS,
        # The model's pose in the example's picture: pixels, and degrees counter-clockwise on screen.
        "x": NUMBER,
        "y": NUMBER,
        "angle": NUMBER,
        "scale": NUMBER,
        "mirrored": FLAG,
        # Its mixture, how well the other examples explain it, and whether that is much worse than usual.
        "prototype": WHOLE,
        "score": NUMBER,
        "poor": FLAG,
    },
)

MODEL: dict[str, FieldType] = {
    "mixtures": Several(MIXTURE),
    "matcher": OneOf({"part": PART, "kind": KIND}),
    # COCO x, y, w, h, and the point that matches report, in example pixels.
    "box": Several(NUMBER, 4),
    "origin": PAIR,
    # A search's defaults.
    "angles": PAIR,
    "min_score": NUMBER,
    "mirror": FLAG,
    "examples": Several(EXAMPLE),
    # Of a model in millimetres: the resolution of its own pixels, and its outline's width and height.
    "pixels_per_mm": Maybe(NUMBER),
    "size": Maybe(PAIR),
    # (3, 3) from a slanted example's pixels, or a drawing's millimetres, to the model's own pixels.
    "from_example": Maybe(DOUBLES),
    # A slanted example's box in its own picture.
    "example_box": Maybe(Several(NUMBER, 4)),
    # Of a rigid part: the edges that inspection compares with.
    "reference": Maybe(REFERENCE),
}


def migrated(model: Tree, version: object) -> Tree:
    """A model's tree of any released version, as one of the present version."""
    if version == 1:
        matchers = {"RigidMatcher": part_from_version_1, "DeformableMatcher": kind_from_version_1}
        in_pixels = dict.fromkeys(("pixels_per_mm", "size", "from_example", "example_box"))
        return matchers[model["matcher"]["type"]](model) | in_pixels | {"reference": None}
    if version != VERSION:
        raise EdgelError(f"model format {version!r}; this edgel reads 1 to {VERSION}: upgrade it")
    return model
