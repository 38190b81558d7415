"""Grey-scale dilation, which spares a first call the import of SciPy."""

import numpy as np
from numpy.typing import NDArray


def dilated(plane: NDArray, reach: int) -> NDArray:
    """The largest value in the square round each pixel."""
    plane, done = plane.copy(), 0
    while done < reach:
        shift = min(done + 1, reach - done)
        for lines in (plane, plane.T):
            np.maximum(lines[shift:], lines[:-shift], out=lines[shift:])
            np.maximum(lines[:-shift], lines[shift:], out=lines[:-shift])
        done += shift
    return plane
