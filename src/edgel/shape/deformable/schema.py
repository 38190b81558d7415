"""How the matcher of a kind of object is kept in a model file of version 2."""

from edgel.shape.deformable.family import Family
from edgel.shape.deformable.likeness import Details
from edgel.shape.deformable.matcher import DeformableMatcher, Weights
from edgel.shape.records import DOUBLES, FLAG, FLOATS, NUMBER, PAIR, Record, Several, Tree

WEIGHTS = Record(
    Weights,
    {
        # (K, 2): how much each Gaussian, and its surround, votes on each of the two grids.
        "coarse": DOUBLES,
        "fine": DOUBLES,
        "details": Record(Details, {"layout": FLOATS, "grain": FLOATS}),
    },
)

KIND = Record(
    DeformableMatcher,
    {
        # Of the mean box, in model pixels.
        "size": PAIR,
        # One for each mixture.
        "weights": Several(WEIGHTS),
        # (M, D) each mixture's place in the latent space, and (M,) its log aspect ratio.
        "family": Record(Family, {"latent": DOUBLES, "aspect": DOUBLES}),
        "aspect_spread": NUMBER,
        "flexibility": NUMBER,
        "mirror": FLAG,
    },
)


def kind_from_version_1(model: Tree) -> Tree:
    """A whole model's tree of version 1, with what concerns a kind brought to version 2."""
    return model | {"matcher": model["matcher"] | {"type": "kind"}}
