import numpy as np
import pytest

from edgel.evaluation.detections import judge, precision_recall

A, B, C, FAR = (0, 0, 10, 10), (20, 0, 10, 10), (40, 0, 10, 10), (70, 70, 10, 10)


def test_outcomes_at_a_threshold():
    hits, false, missed = judge([A, FAR, B], [0.9, 0.8, 0.3], [B, A, C]).outcomes(0.5)
    assert (hits.tolist(), false.tolist(), missed.tolist()) == ([[*A]], [[*FAR]], [[*B], [*C]])


def test_nothing_found_has_no_precision():
    curve = precision_recall([judge([FAR], [0.4], [A])])
    assert (curve.precision_at(0.5), curve.f_at(0.5), curve.best_threshold) == (None, 0, None)
    assert curve.precision_at(0.4) == 0


@pytest.mark.parametrize("seed", range(8))
def test_no_threshold_beats_the_best(seed):
    rng = np.random.default_rng(seed)
    scores, right = rng.integers(1, 9, 30) / 10, rng.random(30) < 0.5
    curve = precision_recall(
        judge([A if hit else FAR], [s], [A]) for s, hit in zip(scores, right, strict=True)
    )
    best = max(2 * right[scores >= t].sum() / ((scores >= t).sum() + 30) for t in scores)
    assert curve.f_at(curve.best_threshold) == pytest.approx(best)
