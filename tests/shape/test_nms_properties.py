"""The suppression of duplicates, against exact geometry."""

import numpy as np
import pytest

from edgel.evaluation.detections import intersections, overlaps
from edgel.shape import nms


def turns(degrees):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cos, -sin], [sin, cos]])


def bar(x, y, length, width, angle=0):
    """Points a pixel apart round a rectangle, with their outward normals."""
    sides = []
    for quarter, (along, out) in enumerate([(length, width), (width, length)] * 2):
        places = np.column_stack([np.arange(along) - (along - 1) / 2, np.full(along, -out / 2)])
        turn = turns(90 * quarter + angle)
        sides.append(np.hstack([places @ turn.T + (x, y), np.tile(turn @ (0, -1), (along, 1))]))
    return np.vstack(sides)


def circle(x, y, radius):
    angles = np.arange(0, 2 * np.pi, 1 / radius)
    normals = np.column_stack([np.cos(angles), np.sin(angles)])
    return np.hstack([radius * normals + (x, y), normals])


def kept(shapes, scores=None):
    hulls = np.array([nms.convex_outline(shape[:, :2]) for shape in shapes])
    return nms.suppress_by_edges(hulls, shapes, scores or [0.95] * len(shapes), 1.5, 0.55, 0.8).kept.tolist()


@pytest.mark.parametrize("seed", range(5))
def test_suppression_by_area_is_greedy(seed):
    rng, size = np.random.default_rng(seed), (30.0, 12.0)
    centres, scales = rng.uniform(-150, 150, (300, 2)), np.exp(rng.normal(0, 0.6, 300))
    sizes = scales[:, None] * size
    boxes, areas, expected = np.hstack([centres - sizes / 2, sizes]), sizes.prod(axis=1), []
    shared = intersections(boxes, boxes)
    same = overlaps(boxes, boxes) > 0.4
    for index in range(300):
        expected += [index] * (not same[index, expected].any())
    # Turning the whole scene and mirroring some boxes changes nothing.
    turn = turns(rng.uniform(0, 360))
    linear = turn * (scales[:, None] * np.column_stack([rng.choice([-1, 1], 300), np.ones(300)]))[:, None]
    hulls = nms.box_corners(centres @ turn.T, linear, size)
    found = nms.suppress_by_area(hulls, 0.4)
    assert found.kept.tolist() == expected
    covered = np.tril(shared[np.ix_(expected, expected)], -1).sum(axis=1) / areas[expected]
    assert found.covered == pytest.approx(np.minimum(covered, 1), abs=1e-9)


def test_a_square_and_its_turn_by_45_degrees_share_an_octagon():
    squares = nms.box_corners(np.zeros((2, 2)), np.array([turns(0), turns(45)]), (2, 2))
    assert np.ravel(nms.shared_areas(squares[:1], squares[1:])) == pytest.approx([4, 4, 8 * (2**0.5 - 1)])


@pytest.mark.parametrize(
    "second",
    [bar(0, 6, 100, 6), bar(0, 0, 100, 6, 90), bar(0, 0, 100, 6, 25), bar(100, 0, 100, 6)],
    ids=["side by side", "crossing", "crossing at a slant", "end to end"],
)
def test_rods_that_touch_or_cross_are_two(second):
    assert kept([bar(0, 0, 100, 6), second]) == [0, 1]


@pytest.mark.parametrize("second", [bar(0.5, 0.5, 100, 6), bar(30, 0, 100, 6), bar(0, 0, 100, 6, 180)])
def test_a_rod_fitted_again_is_one(second):
    assert kept([bar(0, 0, 100, 6), second]) == [0]


def test_packed_cartons_are_all_kept_but_not_one_made_of_two():
    cartons = [bar(40 * i, 30 * j, 40, 30) for i in (0, 2, 1) for j in (0, 2, 1)]
    assert kept([*cartons, bar(20, 0, 40, 30)], [0.95] * 9 + [0.82]) == list(range(9))


def test_a_nested_ring_is_another_object_but_an_inner_edge_is_not():
    assert kept([circle(0, 0, 40), circle(0, 0, 34), circle(0, 0, 20), circle(25, 0, 40)]) == [0, 2, 3]


def test_no_fits_and_fits_that_saw_nothing():
    assert not len(nms.suppress_by_edges(np.empty((0, 16, 2)), [], [], 1, 0.5, 0.8).kept)
    hulls = nms.box_corners(np.array([[0.0, 0], [50, 0]]), np.array([np.eye(2)] * 2), (10, 10))
    assert nms.suppress_by_edges(hulls, [np.empty((0, 4))] * 2, [0.1, 0.1], 1, 0, 0.8).kept.tolist() == [0, 1]
