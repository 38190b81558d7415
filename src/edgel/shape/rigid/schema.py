"""How a rigid part's matcher is kept in a model file of version 2."""

from edgel.edgels import Edgels
from edgel.shape.records import BYTES, FLAG, FLOATS, NUMBER, PAIR, Maybe, Record, Several, Tree
from edgel.shape.rigid.matcher import RigidMatcher
from edgel.shape.rigid.picture import Picture

# Each is (N,). Places are example pixels from the box's centre, and angles are radians with y down.
EDGELS = Record(Edgels, {"x": FLOATS, "y": FLOATS, "angle": FLOATS, "sigma": FLOATS, "weight": FLOATS})

# From this score a model of version 1, which has no picture, finds what it used to.
VERSION_1_SCORE = 0.5

PICTURE = Record(
    Picture,
    {
        # (h, w, C) bytes that run evenly between the two tones; (h, w) 0 ignored, 1 outside the mask, or 2.
        "pixels": BYTES,
        "learned": BYTES,
        "tones": PAIR,
        # The range of values in the whole image that it was cut from.
        "extent": NUMBER,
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
        # The share of the example's strong contrast down to which its edges are in the contours.
        "faintest": NUMBER,
    },
)


def part_from_version_1(model: Tree) -> Tree:
    """A whole model's tree of version 1, with what concerns a rigid part brought to version 2."""
    matcher = model["matcher"] | {"type": "part", "picture": None, "faintest": 0.25}
    # Version 1 raised a plain part's threshold, up to 0.72. The score now allows for plainness itself.
    learned = isinstance(model["min_score"], float) and 0.55 <= model["min_score"] <= 0.72
    return model | {"matcher": matcher, "min_score": VERSION_1_SCORE if learned else model["min_score"]}
