"""The spatial index: points sorted into the square buckets of a uniform grid."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.edgels import Window


@dataclass(frozen=True, eq=False)
class SpatialIndex:
    """Points in row-major order of their buckets, so a run of buckets in one row is one run of points.

    Those of the buckets ``a`` to ``b - 1`` in a row are ``order[starts[row, a] : starts[row, b]]``. Kernels
    take ``starts`` and their own columns gathered by ``order``.

    Attributes:
        order: (M,) the indices of the points that lie in a bucket. In one bucket they keep their order.
        starts: (rows, columns + 1) where each bucket begins in ``order``, and where each row ends.
        left, top: The outer corner of the first bucket.
        side: Of a bucket.

    Example:
        >>> index = SpatialIndex.of(np.array([9.0, 1.0, 50.0]), np.array([1.0, 2.0, 3.0]), (0, 0, 11, 3), 4)
        >>> index.order.tolist(), index.starts.tolist()
        ([1, 0], [[0, 1, 1, 2]])
    """

    order: NDArray[np.int32]
    starts: NDArray[np.int32]
    left: float
    top: float
    side: float

    @classmethod
    def of(cls, x: NDArray, y: NDArray, window: Window, side: float) -> "SpatialIndex":
        """Index points by buckets that cover a window. Points beyond the buckets, and NaN, are left out."""
        left, top, right, bottom = window
        rows, columns = (max(int(span // side) + 1, 1) for span in (bottom - top, right - left))
        across, down = (np.asarray((v - start) / side, np.float32) for v, start in ((x, left), (y, top)))
        starts = np.zeros(rows * (columns + 1) + 1, np.int32)
        bucket, order = np.empty((2, len(across)), np.int32)
        _counting_sort(across, down, rows, columns, bucket, starts, order)
        return cls(order[: starts[-1]], starts[:-1].reshape(rows, columns + 1), left, top, side)


@kernel
def _counting_sort(
    x: NDArray, y: NDArray, rows: int, columns: int, bucket: NDArray, starts: NDArray, order: NDArray
) -> None:
    for point in range(len(x)):
        bucket[point] = -1
        if 0 <= x[point] < columns and 0 <= y[point] < rows:
            bucket[point] = int(y[point]) * (columns + 1) + int(x[point])
            starts[bucket[point]] += 1
    total = 0
    for at in range(len(starts)):
        total += starts[at]
        starts[at] = total
    # Each bucket is filled from its end, which leaves its count at its beginning.
    for point in range(len(x) - 1, -1, -1):
        if bucket[point] >= 0:
            starts[bucket[point]] -= 1
            order[starts[bucket[point]]] = point
