"""Second starts for a fit that an edge which is not the part's may be holding in the wrong place.

Each way to restart gives (S, N, 6) fits for N poses, and their (S, N) promise.
"""

from collections.abc import Callable, Sequence

import numpy as np

from edgel.edgels import Floats
from edgel.shape.rigid.grid import Grid
from edgel.shape.rigid.icp import settle
from edgel.shape.rigid.part import POINT_X, POINT_Y
from edgel.shape.rigid.poses import FLIP, SCALE, SIGN, TURN, Table, X, Y

Way = Callable[[Floats, Grid, Table, Table, float], tuple[Table, Table]]

# The sides of a part that are each fitted alone.
SIDES = np.exp(2j * np.pi * np.arange(6) / 6)
# How far off the nudged starts lie, in cells, and how strongly they favour one sign of edge.
NUDGE, PREFERENCE = 0.8, 0.9
# The widths of the biweight: for a side, then for all the points; and for a nudged start.
ALONE, TOGETHER, NUDGED = np.array([2.8, 2.0, 1.2]), np.array([1.0]), np.array([2.0, 1.1])


def restart(
    ways: Sequence[Way], points: Floats, grid: Grid, poses: Table, bounds: Table, cell: float
) -> Table:
    """The most promising second fit of each pose. ``cell`` is the vote's, at scale 1."""
    tried = [way(points, grid, poses, bounds, cell) for way in ways]
    fits, promise = (np.concatenate(column) for column in zip(*tried, strict=True))
    return fits[promise.argmax(axis=0), np.arange(len(poses))]


def by_sides(points: Floats, grid: Grid, poses: Table, bounds: Table, cell: float) -> tuple[Table, Table]:
    """A cover's rim pulls at one side of a part, so fit each side alone."""
    along = ((points[:, POINT_X] - 1j * points[:, POINT_Y]) * SIDES[:, None]).real
    halves = points[np.argsort(along, axis=1)[:, : len(points) // 2]]
    starts = np.vstack([poses, *(settle(half, grid, poses, bounds, ALONE)[0] for half in halves)])
    fits, promise = settle(points, grid, starts, bounds, TOGETHER)
    return fits.reshape(-1, *poses.shape), promise.reshape(-1, len(poses))


def by_signs(points: Floats, grid: Grid, poses: Table, bounds: Table, cell: float) -> tuple[Table, Table]:
    """The far side of a line has the other sign, so start a little way off and favour each sign in turn."""
    radius = np.hypot(points[:, POINT_X], points[:, POINT_Y]).max() + 1e-6
    steps = np.eye(6)[[X, Y, SCALE]] * NUDGE * cell * np.array([[1], [1], [1 / radius]])
    steps = np.vstack([np.zeros(6), steps, -steps])
    starts = np.tile(poses + steps[:, None] * poses[:, SCALE, None], (2, 1, 1))
    starts[..., TURN:FLIP] = starts[..., TURN:FLIP].clip(*bounds.T)
    leaning = np.repeat((PREFERENCE, -PREFERENCE), len(steps))[:, None]
    starts[..., SIGN] = np.where(np.abs(poses[:, SIGN]) < 1, leaning, poses[:, SIGN])
    fits, promise = settle(points, grid, starts.reshape(-1, 6), bounds, NUDGED)
    return fits.reshape(starts.shape), promise.reshape(-1, len(poses))
