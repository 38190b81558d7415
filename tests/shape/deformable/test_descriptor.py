import numpy as np
import pytest

import edgel
from edgel.shape.deformable.texture import texture


def leaf(seed, teeth):
    """An oval whose margin has teeth of this height, in other places for each seed."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[-150:150, -150:150]
    turn = np.arctan2(y, x)
    lobes = 0.1 * np.cos(3 * turn) + 0.02 * np.cos(5 * turn + rng.uniform(0, 7))
    margin = 1 + lobes + teeth * np.cos(rng.integers(44, 52) * turn + rng.uniform(0, 7))
    inside = 100 * (margin - np.hypot(x / rng.uniform(78, 86), y / rng.uniform(112, 122)))
    return 220 - 150 * np.clip(inside + 0.5, 0, 1) + rng.normal(0, 2, x.shape)


def test_fine_teeth_tell_two_kinds_of_one_outline_apart():
    kinds = (0, 0.006)
    models = [edgel.learn([leaf(seed, teeth) for seed in range(4)]) for teeth in kinds]
    for kind, teeth in enumerate(kinds):
        for seed in range(10, 15):
            assert edgel.find_all(models, leaf(seed, teeth), limit=1).model.tolist() == [kind]


def test_the_texture_sorts_edges_by_spread_and_strength_wherever_they_lie():
    sums = np.zeros((2, 1, 8, 5, 5), np.float32)
    sums[0, 0, 2, 1, 1] = sums[1, 0, 7, 3, 2] = 8
    sums[0, 0, :, 2, 3] = sums[1, 0, :, 0, 0] = 0.01
    first, second = texture(sums, np.array([[1.0], [4.0]]))[:, 0]
    np.testing.assert_allclose(first, second, atol=1e-5)
    straight, ragged = first[0], first[-1]
    assert straight.sum() == pytest.approx(100 * ragged.sum(), rel=1e-3)
    assert (straight.argmax(), ragged.argmax()) == (6, 0)
    assert first[1:-1].sum() == pytest.approx(0, abs=1e-5)
