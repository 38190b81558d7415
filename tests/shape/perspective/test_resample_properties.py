"""Resampling against functions that cubic convolution reproduces exactly."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgel.shape.perspective.homography import affine, rotation, transform
from edgel.shape.perspective.resample import Remap
from edgel.shape.sobel import PhotoEdgels

SIDES = st.integers(1, 30)


def quadratic(x, y):
    return np.stack([x * y, x * x - 3 * y, y * y + x], axis=-1)


@given(SIDES, SIDES, SIDES, SIDES, st.floats(-180, 180), st.floats(0.3, 3), st.floats(-20, 40))
def test_a_quadratic_is_kept_and_the_outside_is_nan(width, height, columns, rows, angle, scale, shift):
    matrix = affine(scale * rotation(angle), np.array([shift, 5.25]))
    warp = Remap(
        lambda p: transform(matrix, p), lambda p: transform(np.linalg.inv(matrix), p), (columns, rows)
    )
    warped = warp.picture(PhotoEdgels(quadratic(*np.indices((height, width), float)[::-1])))
    x, y = transform(matrix, np.stack(np.indices((rows, columns), float)[::-1], axis=-1)).transpose(2, 0, 1)
    clearance = np.minimum(np.minimum(x, width - 1 - x), np.minimum(y, height - 1 - y))
    assert warped[clearance >= 1] == pytest.approx(quadratic(x, y)[clearance >= 1], abs=0.01)
    assert np.isnan(warped[clearance < -0.501]).all()
    assert np.isfinite(warped[clearance > -0.499]).all()
