"""How a rigid part's matcher is kept in a model file of version 2."""

from edgel.edgels import Edgels
from edgel.shape.records import BYTES, FLAG, FLOATS, NUMBER, PAIR, Maybe, Record, Several, Tree
from edgel.shape.rigid.matcher import RigidMatcher
from edgel.shape.rigid.picture import Picture

# Each is (N,). Places are example pixels from the box's centre, and angles are radians with y down.
EDGELS = Record(Edgels, {"x": FLOATS, "y": FLOATS, "angle": FLOATS, "sigma": FLOATS, "weight": FLOATS})

PICTURE = Record(
    Picture,
    {
        # (h, w, C) bytes that run evenly between the two tones; (h, w) 0 ignored, 1 outside the mask, or 2.
        "pixels": BYTES,
        "learned": BYTES,
        "tones": PAIR,
        # The middle of pixel (0, 0) in example pixels from the box's centre, and example pixels to a pixel.
        "corner": PAIR,
        "step": NUMBER,
    },
)

PART = Record(
    RigidMatcher,
    {
        # One for each level of a pyramid that halves the picture, finest first.
        "contours": Several(EDGELS),
        "mirror": FLAG,
        "picture": Maybe(PICTURE),
    },
)


def part_from_version_1(model: Tree) -> Tree:
    """A whole model's tree of version 1, with what concerns a rigid part brought to version 2."""
    return model | {"matcher": model["matcher"] | {"type": "part", "picture": None}}
