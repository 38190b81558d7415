import numpy as np
import pytest
from scipy import ndimage

import edgel
from tests.depth.surfaces.scenes import CAMERA, X, Y, jumps_of

DISC = np.hypot(X - 80, Y - 60) < 30


@pytest.mark.parametrize("blur", [0, 0.7, 1.5, 3])
def test_an_outline_is_one_closed_line_at_the_nearer_depth(blur):
    jumps = jumps_of(ndimage.gaussian_filter(np.where(DISC, 1.0, 2.0), blur))
    (contour,) = jumps.contours()
    x, y = contour.pixels.T
    assert contour.closed and len(contour) == jumps.mask.sum() and jumps.mask[y, x].all()
    assert np.abs(np.diff(contour.pixels, axis=0)).max() == 1
    np.testing.assert_allclose(contour.points[:, 2], 1, atol=0.01 + 0.015 * blur)
    np.testing.assert_allclose(
        200 * contour.points[:, :2] / contour.points[:, 2:] + (79.5, 59.5), contour.pixels, atol=1e-3
    )


def test_an_open_line_runs_from_end_to_end_and_the_longest_comes_first():
    near = (60 + np.abs(X - 80) / 2 < Y) | (np.hypot(X - 30, Y - 30) < 10)
    roof, ring = jumps_of(np.where(near, 1.0, 2.0)).contours()
    assert sorted(roof.pixels[[0, -1], 0]) == [0, 159] and (roof.closed, ring.closed) == (False, True)


def test_a_sharp_edge_of_a_slanted_surface_keeps_its_own_depth():
    z = np.where(DISC, 1 / (1 + X / 200), 2.0)
    (contour,) = jumps_of(z, 0.0005).contours()
    np.testing.assert_allclose(contour.points[:, 2], z[tuple(contour.pixels.T[::-1])], atol=0.004)


def test_pixels_need_no_unit_and_points_name_it():
    (contour,) = edgel.find_jumps(np.where(DISC, 1.0, 2.0), CAMERA).contours()
    assert contour.pixels.shape == (len(contour), 2)
    with pytest.raises(edgel.EdgelError, match="--unit"):
        _ = contour.points
