"""How the matcher of a kind of object is kept in a model file of version 2.

Version 2 also fixes the 8 orientation channels, the features that each cue's name stands for, the bins of the
descriptors, and the formulas of the score and of the prior on size. docs/maths/kinds.md gives them.
"""

from edgel.shape.deformable.appearance import Cue
from edgel.shape.deformable.channels import Normalisation, Resolution
from edgel.shape.deformable.descriptor import Descriptors
from edgel.shape.deformable.family import Family
from edgel.shape.deformable.matcher import DeformableMatcher, Validation, Weights
from edgel.shape.records import DOUBLES, FLAG, FLOATS, NUMBER, PAIR, TEXT, Maybe, Record, Several, Tree

WEIGHTS = Record(
    Weights,
    {
        # (K, 2): how much each Gaussian, and its surround, votes on each of the two grids.
        "coarse": DOUBLES,
        "fine": DOUBLES,
        # D directions that span the examples: (D, 8, rows, columns) on the fine grid, and (D, 4, 6, 8).
        "descriptors": Record(Descriptors, {"layout": FLOATS, "texture": FLOATS}),
    },
)

GRID = Record(
    Resolution,
    {
        # Cells, and pixels of the pyramid, to the root of the box's area; and cells beyond the box.
        "cells": NUMBER,
        "pixels": NUMBER,
        "margin": NUMBER,
        # Whether two levels of the pyramid are mixed.
        "blended": FLAG,
        # How a cell's sums become channels.
        "normalisation": Record(
            Normalisation, {"floor": NUMBER, "saturation": NUMBER, "mean": NUMBER, "energy": NUMBER}
        ),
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
        # Standard deviations: of the log aspect ratio, and of the longest bends as a share of the size.
        "aspect_spread": NUMBER,
        "flexibility": NUMBER,
        "mirror": FLAG,
        # The evidence, with the prior on size, from which a peak of the vote is fitted.
        "least_vote": NUMBER,
        # The width of the prior on log scale, or null for no prior.
        "size_spread": Maybe(NUMBER),
        # Each adds weights · feature + offset, kept within its bounds, to the evidence.
        "discriminants": Several(
            Record(Cue, {"name": TEXT, "weights": FLOATS, "offset": NUMBER, "bounds": PAIR})
        ),
        # How the model did on its examples, each left out in turn.
        "validation": Maybe(
            Record(Validation, {"recall": NUMBER, "false_matches": Maybe(NUMBER), "share_outline": FLAG})
        ),
        # The grids for voting and for fitting, and the coarse one's share of the evidence.
        "coarse": GRID,
        "fine": GRID,
        "coarse_share": NUMBER,
        # The variances, in square cells, that are added to each Gaussian and to its surround.
        "widenings": PAIR,
    },
)


def kind_from_version_1(model: Tree) -> Tree:
    """A whole model's tree of version 1, with the constants that its weights were learned for."""
    rule = {"normalisation": {"floor": 0.2, "saturation": 1.5, "mean": 0.34, "energy": 0.9}}
    weights = [
        each | {"descriptors": {"layout": each["details"]["layout"], "texture": each["details"]["grain"]}}
        for each in model["matcher"]["weights"]
    ]
    added = {
        "type": "kind",
        "weights": weights,
        # Version 1 fitted no peak under 0.35 of the threshold, which was at least about 6.5.
        "least_vote": 2.5,
        "size_spread": None,
        "discriminants": [],
        "validation": None,
        "coarse": {"cells": 8, "pixels": 64, "margin": 1, "blended": False, **rule},
        "fine": {"cells": 20, "pixels": 90, "margin": 2.5, "blended": True, **rule},
        "coarse_share": 0.3,
        "widenings": [1 / 6, 1.6],
    }
    return model | {"matcher": model["matcher"] | added}
