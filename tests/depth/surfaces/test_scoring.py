import numpy as np
import pytest
from scipy import ndimage
from skimage import morphology

from edgel.depth.scoring import FALSE, HIT, MISS, Score, Truth, label_borders, near, sweep, thin
from edgel.errors import EdgelError


def columns(*xs):
    mask = np.zeros((60, 40), bool)
    mask[:, list(xs)] = True
    return mask


@pytest.mark.parametrize("density", [0.1, 0.5, 0.9])
def test_thinning_agrees_with_scikit_image(density):
    mask = np.random.default_rng(0).random((40, 50)) < density
    assert np.array_equal(thin(np.asfortranarray(mask)), morphology.thin(mask))


@pytest.mark.parametrize("radius", [0, 1, 1.5, 2, 3.7, 100])
def test_near_agrees_with_a_distance_transform(radius):
    mask = np.random.default_rng(1).random((30, 20)) < 0.02
    assert np.array_equal(near(mask, radius), ndimage.distance_transform_edt(~mask) <= radius)


def test_the_tolerance_is_two_pixels():
    truth = Truth(columns(10))
    assert [truth.score(columns(x)).f for x in (10, 12, 13)] == [1, 1, 0]


def test_a_thick_line_neither_reaches_further_nor_dilutes_a_false_one():
    truth = Truth(columns(10))
    assert truth.score(columns(12, 13, 14)).recall == 0
    thick = truth.score(columns(9, 10, 11, 30))
    assert thick.f <= truth.score(columns(10, 30)).f
    assert thick.thickness == 3


def test_ignored_edges_count_neither_way():
    truth = Truth(columns(10, 30), ignore=columns(30))
    assert truth.score(columns(10)) == truth.score(columns(10, 32)) == Score(60, 0, 60, 0, 60)


def test_outcomes_place_hits_false_edges_and_misses():
    row = Truth(columns(10, 20)).outcomes(columns(11, 30))[30]
    assert {x: row[x] for x in np.flatnonzero(row)} == {11: HIT, 20: MISS, 30: FALSE}


def test_label_borders_beside_invalid_pixels_are_ignored():
    labels = np.tile(np.arange(40) // 15, (60, 1))
    assert np.array_equal(label_borders(labels), columns(14, 29))
    truth = Truth.from_labels(labels, valid=~columns(31, 32))
    assert np.array_equal(truth.edges, columns(14))
    assert truth.score(columns(14, 28)).f == 1


def test_ois_gives_each_frame_its_own_threshold():
    truth = Truth(columns(10))
    frames = [(0.9 * columns(10) + 0.6 * columns(30), truth), (0.5 * columns(10), truth)]
    result = sweep(frames, [0.3, 0.7])
    assert (result.best_threshold, result.ods.f, result.ois.f) == (0.3, pytest.approx(0.8), 1)


def test_bad_input_is_named():
    with pytest.raises(EdgelError, match="3x2 but the truth is 40x60"):
        Truth(columns(1)).score(np.zeros((2, 3)))
    with pytest.raises(EdgelError, match="at least one frame"):
        sweep([])
    with pytest.raises(EdgelError, match="tolerance"):
        Truth(columns(1), tolerance=-1)
