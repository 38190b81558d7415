import numpy as np
import pytest
from skimage.measure import points_in_poly

import edgel
from edgel.samples.parts import PARTS, Pose, scene
from edgel.shape.silhouette import silhouette


def test_each_pixel_is_the_share_that_is_covered_even_at_the_border():
    polygon = np.array([(-3.2, 2.4), (9.7, -1.1), (14.3, 8.8), (6.1, 4.9), (2.5, 12.6)])
    y, x = (np.mgrid[:400, :480] + 0.5) / 40 - 0.5
    inside = points_in_poly(np.c_[x.ravel(), y.ravel()], polygon).reshape(10, 40, 12, 40)
    for corners in polygon, polygon[::-1]:
        np.testing.assert_allclose(silhouette(corners, (12, 10)), inside.mean(axis=(1, 3)), atol=0.01)


def test_a_ring_inside_another_is_a_hole():
    square = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
    assert silhouette([20 + 10.3 * square, 20 + 2 * square]).sum() == pytest.approx(20.6**2 - 16)


def test_a_match_maps_the_corners_of_the_polygon_that_it_was_learned_from():
    corners, pose = PARTS["latch"].rings[0], Pose(150.2, 110.7, -71, 1.1)
    image = scene(PARTS["latch"], poses=[pose], size=(320, 240)).image
    (match,) = edgel.learn([silhouette(corners + 60)]).find(image)
    placed = (corners + 60) @ match.matrix[:, :2].T + match.matrix[:, 2]
    np.testing.assert_allclose(placed, pose.apply(corners), atol=0.1)


@pytest.mark.parametrize(
    "polygon", [[], [(5, 5), (9, 9)], [(5, 5), (9, 5), (np.nan, 9)], "abc", [(0, 0), (9, 0), (0, 9)], 7]
)
def test_a_bad_polygon_is_refused(polygon):
    with pytest.raises(edgel.EdgelError):
        silhouette(polygon)
