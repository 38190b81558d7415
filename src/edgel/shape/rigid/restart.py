"""Second starts for a fit that an edge which is not the part's may be holding in the wrong place."""

import numpy as np

from edgel.edgels import Floats
from edgel.shape.rigid.align import settle
from edgel.shape.rigid.grid import Grid
from edgel.shape.rigid.part import POINT_X, POINT_Y
from edgel.shape.rigid.poses import FLIP, SCALE, SIGN, TURN, Table, X, Y

# The sides of a part that are each fitted alone.
SIDES = np.exp(2j * np.pi * np.arange(6) / 6)
# How strongly a start favours one sign of edge.
PREFERENCE = 0.9
# The widths of the biweight for a start, and then for all the points.
APART, TOGETHER = np.array([2.8, 2.0, 1.2]), np.array([1.0])


def restart(points: Floats, grid: Grid, poses: Table, bounds: Table, nudge: Table) -> Table:
    """The most promising of several fits from each pose.

    A cover's rim pulls at one side of a part, so each side is fitted alone. The far side of a line has the
    other sign, so starts a ``nudge`` away in x, y and scale are fitted with a preference for each sign.
    """
    along = ((points[:, POINT_X] - 1j * points[:, POINT_Y]) * SIDES[:, None]).real
    halves = np.argsort(along, axis=1)[:, : len(points) // 2]
    fits = [poses, *(settle(points[half], grid, poses, bounds, APART)[0] for half in halves)]
    steps = np.eye(6)[[X, Y, SCALE]] * nudge[[X, Y, SCALE], None]
    steps = np.vstack([np.zeros(6), steps, -steps])
    starts = np.tile(poses + steps[:, None], (2, 1, 1))
    starts[..., TURN:FLIP] = starts[..., TURN:FLIP].clip(*bounds.T)
    leaning = np.repeat((PREFERENCE, -PREFERENCE), len(steps))[:, None]
    starts[..., SIGN] = np.where(np.abs(poses[:, SIGN]) < 1, leaning, poses[:, SIGN])
    fitted = np.vstack([*fits, settle(points, grid, starts.reshape(-1, 6), bounds, APART[1:])[0]])
    fitted, promise = settle(points, grid, fitted, bounds, TOGETHER)
    best = promise.reshape(-1, len(poses)).argmax(axis=0)
    return fitted[best * len(poses) + np.arange(len(poses))]
