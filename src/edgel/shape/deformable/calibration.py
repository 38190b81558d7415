"""The score from which a model believes a match."""

import numpy as np
from numpy.typing import NDArray

from edgel.shape.deformable.background import clutter_scenes
from edgel.shape.deformable.evidence import to_evidence, to_score
from edgel.shape.model import Model

# In real pictures, one in ten has a false peak of this evidence, for a model whose best false peak in
# generated clutter is the second. It follows a model's own by the third share: clutter is not quite real.
REAL_PEAK, CLUTTER_PEAK, FOLLOWED = 6.55, 5.7, 0.6
# The threshold then rises by this share of the way to the weaker examples, but by no more than the limit.
CAUTION, MOST_CAUTION = 0.12, 2.0


def threshold(model: Model, examples: NDArray[np.float64]) -> float:
    """The default least score. The model searches clutter as it would a picture, with every prototype."""
    best = [
        model.find(scene.source, min_score=0, threads=1).score.max(initial=0) for scene in clutter_scenes()
    ]
    chance = REAL_PEAK + FOLLOWED * (np.mean([to_evidence(score) for score in best]) - CLUTTER_PEAK)
    # A lone example was judged by itself, which says nothing about the next.
    room = np.quantile(examples, 0.25) - chance if len(examples) > 1 else 0
    return float(to_score(chance + np.clip(CAUTION * room, 0, MOST_CAUTION)))
