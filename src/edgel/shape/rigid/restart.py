"""Second starts for a fit that an edge which is not the part's may be holding in the wrong place."""

from collections.abc import Sequence

import numpy as np

from edgel.edgels import Floats
from edgel.shape.rigid.edge_map import EdgeMap
from edgel.shape.rigid.icp import settle
from edgel.shape.rigid.part import Part, normals, places
from edgel.shape.rigid.poses import ANGLE, COLUMNS, FLIP, SIGN, ZOOM, Freedom, Table, arms
from edgel.shape.rigid.windows import Windows

# A nudge moves the points across their edges by the first number of cells, RMS, and by the second at most.
NUDGE, LONGEST_NUDGE = 0.55, 2.0
# A pose is nudged along so many directions.
DIRECTIONS = 3
# A nudge this long is along a direction that few edges hold, such as a slender part's axis.
LOOSE = 1.2
# How strongly a start favours one sign of edge, and the widths of its biweight.
PREFERENCE, WIDTHS = 0.9, np.array([[2.0], [1.1]])
# The wider ones that reach an end which a fit has let go of.
FAR_WIDTHS = np.array([[2.8], [1.1]])
# So many of a pose's starts go on from the first width to the second.
FINALISTS = 2


def nudges(part: Part) -> Table:
    """(S, 4) steps in x, y, angle and zoom of the part's frame, along the directions that it holds least."""
    points = part.points_for(part.levels(1.0).middle, 1.0, 384)
    facing, lever = normals(points), normals(points).conj() * places(points) / part.radius
    jacobian = np.array([facing.real, facing.imag, lever.imag, lever.real])
    hold, directions = np.linalg.eigh(jacobian @ jacobian.T / points.shape[1])
    lengths = np.minimum(NUDGE / np.sqrt(np.maximum(hold[:DIRECTIONS], 1e-9)), LONGEST_NUDGE)
    steps = (directions[:, :DIRECTIONS] * lengths).T
    if lengths[1] > LOOSE:
        steps = np.vstack(
            [
                steps,
                (steps[0] + steps[1]) / 2,
                (steps[0] - steps[1]) / 2,
                steps[0] + steps[1],
                steps[0] - steps[1],
            ]
        )
    return np.vstack([np.zeros(4), steps, -steps]) * part.cell / (1, 1, part.radius, part.radius)


def is_slender(steps: Table) -> bool:
    """Whether these are the nudges of a part whose edges hardly hold its place and size along one axis."""
    return len(steps) > 1 + 2 * DIRECTIONS


def restart(
    points: Floats,
    windows: Windows[EdgeMap],
    level: int,
    poses: Table,
    freedom: Freedom,
    steps: Table,
    widths: Table = WIDTHS,
) -> Sequence[Table]:
    """The most promising fit on a level from nudges of each pose, and its promise."""
    return windows.apply(
        level,
        poses,
        lambda edges, at: _best_start(points, edges, poses[at], freedom, steps, widths),
        len(steps),
    )


def _best_start(
    points: Floats, edges: EdgeMap, poses: Table, freedom: Freedom, steps: Table, widths: Table
) -> tuple[Table, Table]:
    """A cover's rim or the far side of a line often has the other sign, so each sign is favoured in turn."""
    starts = np.tile(poses, (2, len(steps), 1, 1))
    starts[..., :2] += arms(poses, steps[:, :1] + 1j * steps[:, 1:2])[..., None].view(float)
    starts[..., ANGLE] += steps[:, ANGLE, None] * poses[:, FLIP]
    starts[..., ZOOM] += steps[:, ZOOM, None]
    leaning = np.array([PREFERENCE, -PREFERENCE])[:, None, None]
    starts[..., SIGN] = np.where(np.abs(poses[:, SIGN]) < 1, leaning, poses[:, SIGN])
    fits, each = starts.reshape(-1, COLUMNS).clip(*freedom.bounds), np.arange(len(poses))
    for width, finalists in zip(widths, (FINALISTS, 1), strict=True):
        fits, promise = settle(points, edges, fits, freedom, width)
        best = (
            np.argsort(-promise.reshape(-1, len(poses)), axis=0, kind="stable")[:finalists] * len(poses)
            + each
        )
        fits, promise = fits[best.ravel()], promise[best.ravel()]
    return fits, promise
