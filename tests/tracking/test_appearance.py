"""The correlation filter and its channels, against their definitions."""

import numpy as np
import pytest

from edgel import Edgels
from edgel.samples.parts import PARTS, Pose, scene
from edgel.shape.sobel import PhotoEdgels
from edgel.tracking.appearance import Appearance
from edgel.tracking.cells import BINS, ObjectGrid
from edgel.tracking.colour import UNSEEN, ColourModel
from edgel.tracking.dcf import CorrelationFilter


def ridge_regression(views, shares, wanted, penalty):
    """Weighted least squares over every circular shift of every view, less its mean."""
    rows, columns = wanted.shape
    support = np.broadcast_to(np.isfinite(penalty), views[0].shape)
    left, right = np.diag(np.broadcast_to(penalty, support.shape)[support]), 0
    for view, share in zip(views, shares, strict=True):
        view = view - view.mean(axis=(1, 2), keepdims=True, dtype=float)
        shifts = [(rows // 2 - row, columns // 2 - column) for row, column in np.ndindex(rows, columns)]
        design = np.array([np.roll(view, shift, (1, 2))[support] for shift in shifts])
        left, right = left + share * design.T @ design, right + share * design.T @ wanted.ravel()
    weights = np.zeros(support.shape)
    weights[support] = np.linalg.solve(left, right)
    return weights


def test_the_filter_solves_the_ridge_regression_over_all_its_views():
    rng = np.random.default_rng(1)
    views, wanted = rng.random((3, 2, 10, 8), np.float32), rng.random((10, 8))
    penalty = np.full((10, 8), np.inf)
    penalty[3:8, 2:6] = rng.uniform(0.5, 2, (5, 4))
    dcf = CorrelationFilter(2, wanted, penalty)
    for view, rate in zip(views, (1, 0.5, 0.2), strict=True):
        dcf.learn(view, rate, 30)
    np.testing.assert_allclose(
        dcf.weights, ridge_regression(views, (0.4, 0.4, 0.2), wanted, penalty), atol=1e-4
    )
    large = rng.random((2, 14, 16), np.float32)
    centred = (large - large.mean(axis=(1, 2), keepdims=True))[:, 3:13, 1:9]
    assert dcf.respond(large)[8, 5] == pytest.approx(np.vdot(dcf.weights, centred), abs=1e-4)


@pytest.mark.parametrize("angle", [0, 37, -170, 1000])
def test_an_edge_keeps_its_length_place_and_direction_on_a_grid_that_turns_with_it(angle):
    pose, grid = Pose(17.2, 16.1, angle, 1.3), ObjectGrid(10, 8, 2.5)
    (x, y), state = pose.apply(np.array([[3.0, -4.0]])).T, np.array([17.2, 16.1, angle, np.log(1.3)])
    normal = np.angle(np.exp(1j * np.radians(50 - angle)))
    channels = grid.orientations(Edgels(x, y, [normal], [0.1], [2.6]), state)
    assert channels.sum() == pytest.approx(2.6 / (2.5 * 1.3))
    middle = np.tensordot(np.indices(channels.shape), channels, 3) / channels.sum()
    assert middle == pytest.approx([50 / 180 * BINS, 5 - 4 / 2.5, 4 + 3 / 2.5], abs=1e-4)


def test_the_colours_tell_the_object_from_its_surroundings():
    image = np.random.default_rng(2).uniform(0, 90, (3, 40, 40)).astype(np.float32)
    image[:, 15:25, 15:25] = np.reshape((250, 20, 20), (3, 1, 1))
    grid, state = ObjectGrid(12, 14, 2.0), np.array([19.5, 19.5, 0, 0])
    model = ColourModel(image)
    colours = model.read(image, 0, grid, state)
    assert np.argwhere(colours.tones[1] > 1.9).tolist() == [
        [row, column] for row in range(4, 9) for column in range(5, 10)
    ]
    model.learn(colours, np.stack([np.abs(grid.quarters) < 2, np.abs(grid.quarters) > 4]).astype(float), 1)
    share = model.read(image, 0, grid, state - (16, 0, 0, 0)).share
    assert share[6, 13] > 0.9 and share[6, 8] < 0.1
    assert share[6, 0] == pytest.approx(UNSEEN)


@pytest.mark.parametrize(("size", "turns"), [((320, 240), 1), ((900, 500), 16)])
def test_the_whole_frame_is_searched_at_once_or_tile_by_tile(size, turns):
    def frame(x, y):
        return PhotoEdgels(scene(PARTS["latch"].resized(40), poses=[Pose(x, y, 30)], size=size).image)

    state, far = np.array([60, 50, 30, 0.0]), np.subtract(size, 35)
    appearance, later = Appearance(frame(60, 50), state, (36, 36)), frame(*far)
    assert min(np.hypot(*(appearance.peaks(later, state, turn)[0, :2] - far)) for turn in range(turns)) < 4
