"""Second starts for a fit that an edge which is not the part's may be holding in the wrong place.

Each way to restart gives (S, N, COLUMNS) fits for N poses, and their (S, N) promise.
"""

from collections.abc import Callable, Sequence

import numpy as np

from edgel.edgels import Floats
from edgel.shape.rigid.edge_map import EdgeMap
from edgel.shape.rigid.icp import settle
from edgel.shape.rigid.part import places
from edgel.shape.rigid.poses import COLUMNS, SIGN, ZOOM, Freedom, Table, X, Y

Way = Callable[[Floats, EdgeMap, Table, Freedom, float], tuple[Table, Table]]

# The sides of a part that are each fitted alone.
SIDES = np.exp(2j * np.pi * np.arange(6) / 6)
# How far off the nudged starts lie, in cells, and how strongly they favour one sign of edge.
NUDGE, PREFERENCE = 0.8, 0.9
# The widths of the biweight: for a side, then for all the points; and for a nudged start.
ALONE, TOGETHER, NUDGED = np.array([2.8, 2.0, 1.2]), np.array([1.0]), np.array([2.0, 1.1])


def restart(
    ways: Sequence[Way], points: Floats, edges: EdgeMap, poses: Table, freedom: Freedom, cell: float
) -> tuple[Table, Table]:
    """The most promising second fit of each pose, and its promise. ``cell`` is the vote's, at scale 1."""
    tried = [way(points, edges, poses, freedom, cell) for way in ways]
    fits, promise = (np.concatenate(column) for column in zip(*tried, strict=True))
    return fits[promise.argmax(axis=0), np.arange(len(poses))], promise.max(axis=0)


def by_sides(
    points: Floats, edges: EdgeMap, poses: Table, freedom: Freedom, cell: float
) -> tuple[Table, Table]:
    """A cover's rim pulls at one side of a part, so fit each side alone."""
    along = (places(points).conj() * SIDES[:, None]).real
    halves = [points.take(half, axis=1) for half in np.argsort(along, axis=1)[:, : points.shape[1] // 2]]
    starts = np.vstack([poses, *(settle(half, edges, poses, freedom, ALONE)[0] for half in halves)])
    fits, promise = settle(points, edges, starts, freedom, TOGETHER)
    return fits.reshape(-1, *poses.shape), promise.reshape(-1, len(poses))


def by_signs(
    points: Floats, edges: EdgeMap, poses: Table, freedom: Freedom, cell: float
) -> tuple[Table, Table]:
    """The far side of a line has the other sign, so start a little way off and favour each sign in turn."""
    steps = np.eye(COLUMNS)[[X, Y, ZOOM]] * NUDGE * cell
    steps[2] /= np.abs(places(points)).max() + 1e-6
    steps = np.vstack([np.zeros(COLUMNS), steps, -steps])[:, None].repeat(len(poses), axis=1)
    steps[..., :2] *= np.exp(poses[:, ZOOM, None])
    starts = np.tile((poses + steps).clip(*freedom.bounds), (2, 1, 1))
    leaning = np.repeat((PREFERENCE, -PREFERENCE), len(steps))[:, None]
    starts[..., SIGN] = np.where(np.abs(poses[:, SIGN]) < 1, leaning, poses[:, SIGN])
    fits, promise = settle(points, edges, starts.reshape(-1, COLUMNS), freedom, NUDGED)
    return fits.reshape(starts.shape), promise.reshape(-1, len(poses))
