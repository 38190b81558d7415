"""The score: how far the evidence for a pose falls short of a perfect instance's.

There are three accounts of a pose. Two go by edges alone: the part is whole, or something lies on one side of
it. The third calls the example's picture as a second witness, and lets the edges wander. Each account is a
logistic model, whose log odds fall with a weighted sum of shortfalls and are even when that sum is 1. The
best account counts. ``fitting/part_score.py`` fits the weights.
"""

import numpy as np

from edgel.shape.rigid.evidence import BESIDE, BEYOND, CLOSE, EXACT, FOREIGN, SEEN, SHOWN
from edgel.shape.rigid.poses import ZOOM, Table
from edgel.shape.rigid.traits import Traits
from edgel.shape.search import Range

# The score of even odds, from which a match is believed.
BELIEVED = 0.55

BY_EDGES = {
    "unseen": 0.99,
    "unseen, squared": 0.78,
    "loose": 0.75,
    "unseen when coarse": 0.2,
    "foreign": 0.91,
    "other print": 1.41,
    "hidden and inexact": 0.93,
    "hidden, squared": 0.88,
    "hidden by nothing": 0.64,
    "seen under the cover": 1.09,
    "out of range": 0.81,
}
BY_PICTURE = {
    "unlike": 0.54,
    "other directions": 0.2,
    "other contrast": 0.98,
    "other sharpness": 0.36,
    "apart": 0.27,
    "absent": 0.94,
    "foreign": 0.44,
    "other print": 1.07,
    "over the border": 0.67,
    "out of range": 0.64,
}
# A part's traits multiply each account's sum by e to these powers.
EDGES_STRICTNESS = {"plainness": 1.38, "clarity": 0.05, "slack": 1.68}
PICTURE_STRICTNESS = {"plainness": 0.45, "clarity": 1.32, "slack": 0.13, "smoothness": 0.6}

# A cover shows itself by edges of its own, at least this share as long as those that it hides.
COVER_EDGES = 0.8
# A share of less than this of the contour is too little to take shares of.
LEAST_SHOWN = 0.05
# A part may be fainter than its example by this log of a ratio before that costs double. Neither cost goes on
# growing past the second.
FAINTER, OTHER_LIGHT = 0.2, 1.5
# The picture's pose and the edges' are wholly apart at this share of the part's side.
FAR_APART = 0.2
# The columns of what the picture shows: those of ``Template.compare``; the gain as it would be if the two
# whole images had one range; and how far its best alignment is from the edges' fit, in sides of the part.
INNER_NCC, GRADIENT_NCC, DIRECTIONS, GAIN, GRADIENT_GAIN, RELATIVE_GAIN, APART = range(7)
LIKENESS = APART + 1
# The gain of a picture that is nothing like the example.
NO_CONTRAST = -100.0


def overshoot(poses: Table, usual: Range | None) -> Table:
    """How far each pose's zoom is outside a default range, if there is one, in half ranges."""
    if usual is None:
        return np.zeros(len(poses))
    return np.maximum(np.abs(2 * poses[:, ZOOM] - sum(usual)) / (usual[1] - usual[0]) - 1, 0)


def shortfalls(edges: Table, likeness: Table, outside: Table, traits: Traits) -> tuple[Table, Table]:
    """(N, 2, len(BY_EDGES)) and (N, len(BY_PICTURE)): each is 0 for a perfect instance.

    Args:
        edges: (N, 3, 2, MEASURES) on the coarse, the middle and the fine level.
        likeness: (N, LIKENESS) what the picture shows.
        outside: (N,) from :func:`overshoot`.
    """
    coarse, middle, fine = shares = (edges / np.maximum(edges[..., SHOWN, None], LEAST_SHOWN)).transpose(
        1, 3, 0, 2
    )
    foreign = shares[:, FOREIGN] / (1 + shares[:, FOREIGN])
    shown, seen = edges[:, 1, :, SHOWN], edges[:, 1, :, SEEN]
    cut = shown[:, :1] - shown
    other_print = 4 * traits.code * np.sqrt(np.maximum(1 - fine[SEEN], 0) * foreign[2])
    unseen, inexact = (1 - np.maximum(middle[measure], fine[measure]) for measure in (SEEN, EXACT))
    by_edges = (
        unseen,
        2 * unseen**2,
        # Chance puts an edge anywhere beside a point. A part's own edges are in place, however few show.
        1 - fine[CLOSE] / np.maximum(fine[BESIDE], LEAST_SHOWN),
        1 - coarse[SEEN],
        foreign.mean(axis=0),
        other_print,
        2 * (1 - shown) * inexact,
        (1 - shown) ** 2,
        cut * np.exp(-edges[:, 1, :, BEYOND] / (COVER_EDGES * (cut + 0.02))),
        seen[:, :1] - seen,
        outside[:, None].repeat(2, axis=1),
    )
    gain = likeness[:, [GAIN, RELATIVE_GAIN]]
    light = np.minimum(np.abs(gain), OTHER_LIGHT) + np.clip(-gain - FAINTER, 0, OTHER_LIGHT)
    by_picture = (
        1 - likeness[:, :DIRECTIONS].mean(axis=1),
        1 - likeness[:, DIRECTIONS],
        light.min(axis=1) / 2,
        np.minimum(np.abs(likeness[:, GRADIENT_GAIN] - likeness[:, GAIN]), 1),
        np.minimum(likeness[:, APART] / FAR_APART, 1),
        1 - fine[BESIDE, :, 0],
        foreign[..., 0].mean(axis=0),
        other_print[:, 0],
        1 - shown[:, 0],
        outside,
    )
    return np.stack(by_edges, axis=2), np.stack(by_picture, axis=1)


def score(by_edges: Table, by_picture: Table, traits: Traits, smoothness: float | None) -> Table:
    """(N,) from 0 to 1. ``smoothness`` is the example's, or None if there is no picture to go by."""
    own = traits.plainness, traits.clarity, traits.slack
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
