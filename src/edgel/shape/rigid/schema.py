"""How a rigid part's matcher is kept in a model file of version 2."""

from edgel.edgels import Edgels
from edgel.shape.records import FLAG, FLOATS, Record, Several, Tree
from edgel.shape.rigid.matcher import RigidMatcher

# Each is (N,). Places are example pixels from the box's centre, and angles are radians with y down.
EDGELS = Record(Edgels, {"x": FLOATS, "y": FLOATS, "angle": FLOATS, "sigma": FLOATS, "weight": FLOATS})

PART = Record(
    RigidMatcher,
    {
        # One for each level of a pyramid that halves the picture, finest first.
        "contours": Several(EDGELS),
        "mirror": FLAG,
    },
)


def part_from_version_1(model: Tree) -> Tree:
    """A whole model's tree of version 1, with what concerns a rigid part brought to version 2."""
    return model | {"matcher": model["matcher"] | {"type": "part"}}
