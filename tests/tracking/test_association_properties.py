import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from edgel.tracking.association import assign, close_pairs


@pytest.mark.parametrize("seed", range(5))
def test_no_pair_within_reach_is_left_out(seed):
    rng = np.random.default_rng(seed)
    centres, points = rng.uniform(-100, 600, (60, 2)), rng.uniform(0, 500, (4**seed, 2))
    reach = np.exp(rng.normal(3.5, 1, 60))
    found = list(zip(*close_pairs(centres, reach, points), strict=True))
    assert len(set(found)) == len(found)
    assert set(found) >= set(zip(*np.nonzero(cdist(centres, points) < reach[:, None]), strict=True))


@pytest.mark.parametrize("shape", [(1, 9), (9, 1), (12, 7), (7, 12)])
def test_the_assignment_has_the_greatest_sum(shape):
    affinity = (np.random.default_rng(0).random(shape) - 0.5).clip(0)
    pairs = assign(*np.nonzero(affinity), affinity[affinity > 0])
    assert len(set(pairs.values())) == len(pairs)
    assert sum(affinity[pair] for pair in pairs.items()) == pytest.approx(
        affinity[linear_sum_assignment(-affinity)].sum()
    )
