import numpy as np
import pytest

from edgel.shape.spatial import SpatialIndex


@pytest.mark.parametrize("side", [1, 2.5, 40])
def test_each_bucket_holds_exactly_its_own_points_in_their_order(side):
    x, y = np.random.default_rng(0).uniform(-5, 25, (2, 400))
    x[7] = np.nan
    index = SpatialIndex.of(x, y, (-1, 2, 19, 13), side)
    rows, columns = index.starts.shape
    assert (columns - 1) * side >= 20
    assert rows * side >= 11
    for row, column in np.ndindex(rows, columns - 1):
        inside = (np.floor((x + 1) / side) == column) & (np.floor((y - 2) / side) == row)
        found = index.order[index.starts[row, column] : index.starts[row, column + 1]]
        assert found.tolist() == np.flatnonzero(inside).tolist()


def test_no_points_and_a_window_with_crossed_sides():
    assert not SpatialIndex.of(np.empty(0), np.empty(0), (5, 5, 0, 0), 2).starts.any()
