"""Learning the cues: a shrinkage LDA on each feature, then stacking by logistic regression.

The stacking sees only leave-one-out values, so a cue counts by how well it predicts what it has not seen,
beyond what the outline already does.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import Floats
from edgel.shape.deformable.appearance import NAMES, Cue
from edgel.shape.deformable.mining import Samples

Array = NDArray[np.float64]

# Fewer samples than these teach nothing. Only the best so many false peaks are learned from.
LEAST_POSITIVES, LEAST_NEGATIVES, MOST_NEGATIVES = 4, 20, 240
# The ridge of an LDA, in mean eigenvalues of the false peaks' covariance.
RIDGE = 1.5
# A cue's unit is the false peaks' standard deviation, but the examples lie at most so many units from them,
# since plain pictures would make any difference look certain. Its value counts up to so many units beyond.
WIDEST_GAP, BEYOND = 4.0, 1.5
# A cue is tried if the examples stand this many standard errors from the false peaks.
SIGNIFICANT = 2.0
# The Gaussian prior on the regression's weights: its precision, and its mean for "edges". Others' is 0.
PRECISION, USUAL_EDGES = 8.0, 0.3
# A cue that would get less weight than this, in evidence a unit, is dropped.
LEAST_WEIGHT = 0.04
# The outline's own weight has a prior mean of 1, and is at least this.
_LEAST_OUTLINE = 0.5
_SWEEPS = 200


@dataclass(frozen=True, eq=False)
class _Trial:
    """A cue in its own units, and its leave-one-out values on the positives and on the negatives."""

    cue: Cue
    positives: Array
    negatives: Array


def learn_cues(positives: Samples, negatives: Samples, trust: Array) -> tuple[tuple[Cue, ...], Array, Array]:
    """The cues that help, and the leave-one-out evidence of the positives and the negatives with them.

    Args:
        trust: (N,) the probability that each negative is not of the kind.
    """
    ranked = np.argsort(-negatives.evidence, kind="stable")
    used = ranked[trust[ranked] >= 0.5][:MOST_NEGATIVES]
    tried = [
        _discriminant(name, positives.features[name], negatives.features[name], used)
        for name in (NAMES if len(positives) and len(negatives) else ())
    ]
    trials = [trial for trial in tried if trial is not None]
    if not trials:
        return (), positives.evidence, negatives.evidence
    own = np.column_stack([positives.evidence, *(trial.positives for trial in trials)])
    false = np.column_stack([negatives.evidence, *(trial.negatives for trial in trials)])
    weights = stack(own, false[used], np.array([1, *(USUAL_EDGES * (t.cue.name == "edges") for t in trials)]))
    weights[weights < LEAST_WEIGHT] = 0
    cues = tuple(_scaled(t.cue, w) for t, w in zip(trials, weights[1:].tolist(), strict=True) if w)
    return cues, own @ weights, false @ weights


def stack(positives: Array, negatives: Array, usual: Array) -> Array:
    """(C,) weights of (N, C) values, relative to the first's and none negative, by logistic regression.

    It is solved by coordinate descent, with Newton steps that are kept short.
    """
    values = np.vstack([positives, negatives]) - positives.mean(axis=0)
    values = np.column_stack([values, np.ones(len(values))])
    labels = np.arange(len(values)) < len(positives)
    mean, precision = np.append(usual, 0.0), np.append(np.full(len(usual), PRECISION), 1e-3)
    lowest = np.concatenate([[_LEAST_OUTLINE], np.zeros(len(usual) - 1), [-np.inf]])
    weights = mean.copy()
    for _ in range(_SWEEPS):
        before = weights.copy()
        for index, column in enumerate(values.T):
            chance = (1 + np.tanh(values @ weights / 2)) / 2
            slope = column @ (chance - labels) + precision[index] * (weights[index] - mean[index])
            step = slope / (column**2 @ (chance * (1 - chance)) + precision[index])
            weights[index] = max(weights[index] - min(max(step, -0.3), 0.3), lowest[index])
        if np.abs(weights - before).max() < 1e-4:
            break
    return weights[:-1] / weights[0]


def leave_one_out_lda(positives: Array, negatives: Array) -> tuple[Array, Array, Array]:
    """The (D,) discriminant, and its value on each positive and each negative had that been left out.

    Values are relative to the negatives' mean. The covariance is theirs, inverted by Woodbury's identity.
    """
    count, mean = len(negatives), negatives.mean(axis=0)
    spread, own = negatives - mean, positives - mean
    gram = spread @ spread.T
    inverse = np.linalg.inv(gram + (RIDGE * np.trace(gram) / min(spread.shape) + 1e-12) * np.eye(count))
    each = own - own @ spread.T @ inverse @ spread
    weights = each.mean(axis=0)
    others = (len(own) * weights - each) / (len(own) - 1)
    leverage = np.einsum("ij,ji->i", gram, inverse)
    return weights, np.sum(others * own, axis=1), spread @ weights / (1 - leverage)


def _discriminant(name: str, positives: Floats, negatives: Floats, used: NDArray[np.intp]) -> _Trial | None:
    """A feature's cue, with 0 midway between the classes; or None if it tells nothing."""
    seen = np.isfinite(positives).all(axis=1)
    used = used[np.isfinite(negatives[used]).all(axis=1)]
    if seen.sum() < LEAST_POSITIVES or len(used) < LEAST_NEGATIVES:
        return None
    weights, own, false = leave_one_out_lda(positives[seen].astype(float), negatives[used].astype(float))
    gap = float(own.mean())
    if gap <= SIGNIFICANT * np.sqrt(max(own.var(ddof=1), false.var()) / len(own)) + 1e-9:
        return None
    unit = max(float(false.std()), gap / WIDEST_GAP)
    offset = -float(negatives[used].mean(axis=0, dtype=float) @ weights + gap / 2) / unit
    reach = gap / 2 / unit + BEYOND
    cue = Cue(name, (weights / unit).astype(np.float32), offset, (-reach, reach))
    trial = _Trial(cue, cue.evidence(positives), cue.evidence(negatives))
    trial.positives[seen] = np.clip((own - gap / 2) / unit, -reach, reach)
    trial.negatives[used] = np.clip((false - gap / 2) / unit, -reach, reach)
    return trial


def _scaled(cue: Cue, weight: float) -> Cue:
    bounds = weight * cue.bounds[0], weight * cue.bounds[1]
    return replace(cue, weights=weight * cue.weights, offset=weight * cue.offset, bounds=bounds)
