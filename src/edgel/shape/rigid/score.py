"""The score: how far the evidence for a pose falls short of a perfect instance's.

There are three accounts of a pose. Two go by edges alone: the part is whole, or something lies on one side of
it. The third calls the example's picture as a second witness, and lets the edges wander. Each account is a
logistic model, whose log odds fall with a weighted sum of shortfalls and are even when that sum is 1. The
best account counts. ``fitting/part_score.py`` fits the weights.
"""

import numpy as np

from edgel.shape.rigid.evidence import BESIDE, BEYOND, CHANCE, EXACT, FOREIGN, SEEN, SHOWN
from edgel.shape.rigid.poses import Table
from edgel.shape.rigid.traits import Traits

# The score of even odds, from which a match is believed.
BELIEVED = 0.55

BY_EDGES = {
    "unseen": 0.61,
    "inexact": 0.74,
    "unseen when coarse": 0.26,
    "foreign": 0.27,
    "by chance": 0.16,
    "other print": 1.9,
    "hidden": 0.38,
    "hidden, squared": 0.46,
    "hidden by nothing": 1.2,
    "seen under the cover": 0.24,
    "out of range": 0.5,
}
BY_PICTURE = {
    "unlike": 0.62,
    "other contrast": 0.75,
    "absent": 1.56,
    "foreign": 1.16,
    "other print": 1.42,
    "over the border": 1.04,
    "out of range": 0.57,
}
# A part's traits multiply each account's sum by e to these powers.
EDGES_STRICTNESS = {"plainness": 1.0, "clarity": 0.2}
PICTURE_STRICTNESS = {"plainness": 0.27, "clarity": 1.29, "smoothness": 0.52}

# A cover shows itself by edges of its own, at least this share as long as those that it hides.
COVER_EDGES = 0.8
# A share of less than this of the contour is too little to take shares of.
LEAST_SHOWN = 0.05
# A part may be fainter than its example by this log of a ratio before that costs double. Neither cost goes on
# growing past the second.
FAINTER, OTHER_LIGHT = 0.2, 1.5
# The columns of what the picture shows: two correlations, and the log of the ratio of contrasts, as it is and
# as it would be if the two whole images had one range.
ROUGH_NCC, GRADIENT_NCC, GAIN, RELATIVE_GAIN = range(4)


def shortfalls(edges: Table, likeness: Table, overshoot: Table, traits: Traits) -> tuple[Table, Table]:
    """(N, 2, len(BY_EDGES)) and (N, len(BY_PICTURE)): each is 0 for a perfect instance.

    Args:
        edges: (N, 3, 2, MEASURES) on the coarse, the middle and the fine level.
        likeness: (N, 4) what the picture shows.
        overshoot: (N,) how far each scale is outside the default range, in half ranges.
    """
    coarse, middle, fine = shares = (edges / np.maximum(edges[..., SHOWN, None], LEAST_SHOWN)).transpose(
        1, 3, 0, 2
    )
    foreign = shares[:, FOREIGN] / (1 + shares[:, FOREIGN])
    shown, seen = edges[:, 1, :, SHOWN], edges[:, 1, :, SEEN]
    cut = shown[:, :1] - shown
    other_print = 4 * traits.code * np.sqrt(np.maximum(1 - fine[SEEN], 0) * foreign[2])
    by_edges = (
        1 - np.maximum(middle[SEEN], fine[SEEN]),
        1 - np.maximum(middle[EXACT], fine[EXACT]),
        1 - coarse[SEEN],
        foreign.mean(axis=0),
        middle[CHANCE],
        other_print,
        1 - shown,
        (1 - shown) ** 2,
        cut * np.exp(-edges[:, 1, :, BEYOND] / (COVER_EDGES * (cut + 0.02))),
        seen[:, :1] - seen,
        overshoot[:, None].repeat(2, axis=1),
    )
    gain = likeness[:, GAIN:]
    light = np.minimum(np.abs(gain), OTHER_LIGHT) + np.clip(-gain - FAINTER, 0, OTHER_LIGHT)
    by_picture = (
        1 - likeness[:, :GAIN].mean(axis=1),
        light.min(axis=1) / 2,
        1 - fine[BESIDE, :, 0],
        foreign[..., 0].mean(axis=0),
        other_print[:, 0],
        1 - shown[:, 0],
        overshoot,
    )
    return np.stack(by_edges, axis=2), np.stack(by_picture, axis=1)


def score(by_edges: Table, by_picture: Table, traits: Traits, smoothness: float | None) -> Table:
    """(N,) from 0 to 1. ``smoothness`` is the example's, or None if there is no picture to go by."""
    own = traits.plainness, traits.clarity
    short = (by_edges @ list(BY_EDGES.values())).min(axis=1) * np.exp(
        np.dot(own, list(EDGES_STRICTNESS.values()))
    )
    if smoothness is not None:
        strictness = np.exp(np.dot((*own, smoothness), list(PICTURE_STRICTNESS.values())))
        short = np.minimum(short, by_picture @ list(BY_PICTURE.values()) * strictness)
    return on_scale(short)


def on_scale(short: Table) -> Table:
    """A sum of shortfalls as a score: a parabola from 1 to ``BELIEVED``, and then a decay."""
    return np.where(short <= 1, 1 - (1 - BELIEVED) * short**2, BELIEVED * np.exp(np.minimum(1 - short, 0)))
