import numpy as np
import pytest
from scipy.optimize import lsq_linear

from edgel.samples.parts import PARTS, Pose, scene
from edgel.shape.rigid import icp, poses
from edgel.shape.rigid.edge_map import EdgeMap
from edgel.shape.rigid.part import normals, places
from edgel.shape.rigid.poses import Freedom
from edgel.shape.silhouette import silhouette
from edgel.shape.sobel import PhotoEdgels
from tests.shape.rigid.scenes import model, noisy

# x, y, angle, zoom, stretch, shear, two tilts, three biases, flip and sign.
SLANTED = np.array([[100, 95, 0.6, 0.1, 0.12, -0.08, 0.002, -0.001, 0, 0, 0, 1, 0]])
MIRROR = np.where(np.arange(poses.COLUMNS) == poses.FLIP, -1, 1)


@pytest.fixture(scope="module")
def part():
    return model("lever").matcher.part


def projected(matrix, points):
    x, y, w = matrix @ (points.real, points.imag, np.ones(len(points)))
    return (x + 1j * y) / w


def edge_map(image, level=0):
    return EdgeMap.of(PhotoEdgels(image).edgels(level), level, (0, 0, 199, 199))


def view(part, pose):
    rings = [poses.placed(pose, ring @ (1, 1j) - part.pivot)[0] for ring in PARTS["lever"].rings]
    return noisy(40 + 160 * silhouette([ring[:, None].view(float) for ring in rings], (200, 200)), sigma=1)


@pytest.mark.parametrize("pose", [SLANTED, SLANTED * MIRROR])
def test_a_row_and_its_homography_place_points_and_normals_alike(part, pose):
    points, (matrix,) = part.points[0], poses.to_homographies(pose)
    expected = projected(matrix, places(points))
    np.testing.assert_allclose(poses.from_homographies(3 * matrix[None]), pose, atol=1e-9)
    np.testing.assert_allclose(poses.placed(pose, places(points))[0], expected)
    pairs = icp.pair(points, edge_map(np.zeros((200, 200))), pose)[0]
    np.testing.assert_allclose(pairs[icp.ARM_X] + 1j * pairs[icp.ARM_Y] + 100 + 95j, expected, atol=1e-3)
    normal = pairs[icp.TURNED_X] + 1j * pairs[icp.TURNED_Y]
    along, across = (
        projected(matrix, places(points) + 1e-4 * way * normals(points)) - expected for way in (1j, 1)
    )
    assert np.abs((along / normal).real).max() < 1e-8
    assert (across / normal).real.min() > 0


@pytest.mark.parametrize("pose", [SLANTED, SLANTED * MIRROR])
@pytest.mark.parametrize("column", poses.HOMOGRAPHY)
def test_the_jacobian_agrees_with_finite_differences(part, pose, column):
    points, edges = part.points[1], edge_map(np.zeros((200, 200)), 1)
    pairs = icp.polish(points, edges, pose, Freedom.homography(part.radius))[1][0]
    nudge = 1e-7 * np.eye(poses.COLUMNS)[column]
    speed = (poses.placed(pose + nudge, places(points)) - poses.placed(pose - nudge, places(points)))[
        0
    ] / 2e-7
    expected = (speed.real * pairs[icp.TURNED_X] + speed.imag * pairs[icp.TURNED_Y]) / edges.step
    np.testing.assert_allclose(pairs[icp.JACOBIAN + column], expected, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize(("count", "most_zoom"), [(2, 9), (4, 9), (4, 0.01), (8, 9), (8, 0.01)])
def test_a_step_is_bounded_weighted_least_squares(count, most_zoom):
    rng, bounds, pose = np.random.default_rng(2), Freedom.similarity().bounds, np.zeros(poses.COLUMNS)
    pairs, weights = rng.normal(size=(icp.PAIR_ROWS, 90)).astype(np.float32), rng.random(90, np.float32)
    pairs[icp.GAP] += 0.5 * pairs[icp.JACOBIAN + poses.ZOOM]
    bounds[1, poses.ZOOM], root = most_zoom, np.sqrt(weights, dtype=float)
    expected = lsq_linear((pairs[icp.JACOBIAN :][:count] * root).T, pairs[icp.GAP] * root, bounds[:, :count])
    icp._step(pairs, weights, pose, np.arange(count), bounds, 0.0, 0.0, icp._workspace())
    np.testing.assert_allclose(pose[:count], expected.x, atol=1e-4)
    np.testing.assert_allclose(pairs[icp.GAP] * root, -expected.fun, atol=1e-3)


def test_settling_and_polishing_reach_the_true_pose_past_a_cover(part):
    image = scene(PARTS["lever"], 3, poses=[Pose(100, 100, 30, 1.1)], size=(200, 200), covered=0.25).image
    pivot, edges = 100 + 100j + 1.1 * np.exp(-1j * np.pi / 6) * part.pivot, edge_map(image)
    truth, free = poses.rows([pivot.real], [pivot.imag], np.pi / 6, 1.1), Freedom.similarity()
    start = truth + np.pad((1, -1, 0.02, 0.02), (0, 9))
    rough, promise = icp.settle(part.points[0], edges, start, free, np.array([2.8, 2, 1]))
    exact = icp.polish(part.points[0], edges, rough, free)[0]
    assert 0.5 < promise[0] < 0.85
    assert np.abs((exact - truth)[0, :4] * (1, 1, 50, 50)).max() < 0.04


@pytest.mark.parametrize("pose", [SLANTED, SLANTED * MIRROR])
def test_a_homography_is_refined_from_a_rough_affine_start(part, pose):
    learned, source = model("lever"), PhotoEdgels(view(part, pose))
    start = poses.to_homographies(
        pose * (np.arange(poses.COLUMNS) // 2 != 3) + np.pad((2, -2, 0.03), (0, 10))
    )
    fits, (matrix,), (covariance,) = learned.matcher.refine_homographies(
        source, start @ poses.shift(-part.pivot), learned.plan(source.size)
    )
    truth = poses.placed(pose, part.hull)[0]
    assert np.abs(projected(matrix, part.hull + part.pivot) - truth).max() < 0.15
    assert fits.score[0] > 0.9
    assert fits.mirrored[0] == (pose[0, poses.FLIP] < 0)
    assert complex(fits.x[0], fits.y[0]) == pytest.approx(complex(*matrix[:2, 2]))
    np.testing.assert_allclose(covariance[2, 2], fits.covariance[0, 0, 0], rtol=0.5)
