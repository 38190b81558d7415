import numpy as np
import pytest

from edgel.samples.parts import PARTS, Pose, scene
from edgel.shape.rigid import channels, icp, vote
from edgel.shape.rigid.chains import link
from edgel.shape.rigid.evidence import weigh
from edgel.shape.rigid.grid import SALIENCE, Grid
from edgel.shape.rigid.part import Part
from edgel.shape.rigid.peaks import pick_peaks
from edgel.shape.rigid.poses import ANY_TURN
from edgel.shape.sobel import PhotoEdgels
from tests.shape.rigid import naive
from tests.shape.rigid.scenes import model

FREE = np.array([ANY_TURN, (0.1, 10)])


@pytest.fixture(scope="module")
def fit():
    """A part's points, the grid of a scene in which it is partly covered, and its true pose."""
    part = Part.of(model("lever").matcher.contours)
    image = scene(PARTS["lever"], 3, poses=[Pose(100, 100, 30, 1.1)], size=(200, 200), covered=0.25).image
    pivot = 100 + 100j + 1.1 * np.exp(-1j * np.pi / 6) * part.pivot
    grid = Grid.of(PhotoEdgels(image).edgels(), 0, (0, 0, 199, 199))
    return part.points[0], grid, np.array([[pivot.real, pivot.imag, -np.pi / 6, 1.1, 1, 0]])


def test_the_grid_holds_each_edgel_with_its_salience():
    edgels = PhotoEdgels(scene(PARTS["cam"], size=(130, 130)).image).edgels(1)
    grid = Grid.of(edgels, 1, (0, 0, 129, 129))
    x, y = grid.table[1:, :2].T
    np.testing.assert_allclose(2 * x + grid.origin[0], edgels.x, atol=1e-4)
    assert np.array_equal(grid.cells[(y + 0.5).astype(int), (x + 0.5).astype(int)], np.arange(len(x)) + 1)
    np.testing.assert_allclose(grid.table[1:, SALIENCE], naive.salience(x, y, edgels.weight), 1e-4)


@pytest.mark.parametrize("signed", [False, True])
def test_channels_agree_with_the_reference(signed):
    source = PhotoEdgels(PARTS["latch"].resized(64).picture())
    drawn = channels.draw_channels(source, 2, (0.0, 0.0), 3.0, (22, 22), signed)
    edgels, table = source.edgels(2), Grid.of(source.edgels(2), 2, (0, 0, 63, 63)).table[1:]
    expected = naive.strokes(edgels.x / 3, edgels.y / 3, edgels.angle * 16 / np.pi, table, drawn.shape)
    assert drawn.max() > 25
    np.testing.assert_allclose(drawn, expected, atol=1.2)


def test_votes_agree_with_the_reference():
    rng = np.random.default_rng(0)
    flat = np.minimum(rng.integers(0, 60, 9000), channels.FULL).astype(np.uint8)
    offsets, found = rng.integers(0, 4000, (3, 4, vote.TAPS)), np.empty((3, 5000), np.uint16)
    for run in (0, 77), (77, 5000):
        vote._add_votes(flat, offsets, *run, found)
    assert np.array_equal(found, naive.votes(flat, offsets, 5000))


def test_peaks_agree_with_the_reference():
    volume = np.random.default_rng(1).permutation(6 * 23 * 40).reshape(6, 23, 40).astype(np.uint16)
    found = pick_peaks(volume, 29, 6, 5300)
    assert len(found) > 20
    assert set(map(tuple, found[:, :4].tolist())) == naive.block_peaks(volume[..., :29], 5300)


def test_pairs_and_their_score_agree_with_the_references(fit):
    points, grid, pose = fit
    pose = pose + np.array((0.4, -0.7, 0.01, 0, 0, 0))
    pairs = icp.pair(points, grid, pose)
    expected = naive.pairs(points, grid, pose[0] - (*grid.origin, 0, 0, 0, 0))
    np.testing.assert_allclose(pairs[0, :2].T, expected, atol=1e-3)
    assert weigh(points, pairs, 1.0, 1000)[0][0] == pytest.approx(naive.share(points, pairs[0], 1.0), 1e-4)


def test_a_step_is_weighted_least_squares(fit):
    points, grid, pose = fit
    pairs, moved = icp.pair(points, grid, pose + 0.01)[0], np.array([0.0, 0, 0, 1, 1, 0])
    weights = np.random.default_rng(2).uniform(0, 1, len(points)).astype(np.float32)
    expected = naive.step(pairs, weights)
    icp._step(pairs, weights, moved, FREE, 0.0)
    np.testing.assert_allclose(moved[:4] - (0, 0, 0, 1), expected, atol=1e-6)
    np.testing.assert_allclose(naive.step(pairs, weights), 0, atol=1e-6)


@pytest.mark.parametrize("axis", range(4))
def test_the_jacobian_is_the_slope_of_the_gaps(fit, axis):
    points, grid, pose = fit
    change = np.eye(6)[axis] * (0.05, 0.05, 0.001, 0.001 * pose[0, 3])[axis]
    before, after = icp.pair(points, grid, pose)[0], icp.pair(points, grid, pose + change)[0]
    predicted = before[icp.JACOBIAN + axis] * (0.05 if axis < 2 else 0.001)
    error = (before[icp.GAP] - after[icp.GAP] - predicted)[np.abs(before[icp.AGREEMENT]) > 0.9]
    assert np.median(np.abs(error)) < 0.05 * np.median(np.abs(predicted))


def test_settling_and_polishing_reach_the_true_pose_past_a_cover(fit):
    points, grid, pose = fit
    rough, promise = icp.settle(
        points, grid, pose + np.array((1, -1, 0.02, 0.02, 0, 0)), FREE, np.array([2.8, 2, 1])
    )
    exact = icp.polish(points, grid, rough, FREE)[0]
    assert 0.5 < promise[0] < 0.85
    assert np.abs((exact - pose) * (1, 1, 50, 50, 1, 1)).max() < 0.04


def test_linking_follows_each_curve_in_order():
    edgels = PhotoEdgels(PARTS["cam"].picture()).edgels()
    order, curve = link(edgels, 1)
    steps = np.abs(np.diff((edgels.x + 1j * edgels.y)[order]))
    assert sorted(order) == list(range(len(edgels)))
    assert np.sum(np.bincount(curve) > 3) == 2
    assert steps[np.diff(curve) == 0].max() < 2.1
