"""From a frame that is cut at its jumps to a table of objects."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from edgel.depth.objects.binning import binned, unbinned
from edgel.depth.objects.bounds import Bounds
from edgel.depth.objects.ground import Ground
from edgel.depth.objects.labels import label_cells
from edgel.depth.objects.measure import Body, measure
from edgel.depth.objects.order import Pairs, neighbours, picking_order, stacked
from edgel.depth.objects.supports import find_furniture
from edgel.depth.objects.table import Objects
from edgel.depth.surfaces.frame import CutFrame
from edgel.depth.surfaces.masks import Labels, relabelled
from edgel.depth.surfaces.plane_fit import Plane


def find_objects(
    grid: CutFrame,
    picture: NDArray[np.uint8] | None,
    bounds: Bounds,
    image: CutFrame,
    enlarged: Callable[[NDArray], NDArray],
) -> Objects:
    """The objects in a frame that has a camera and a unit.

    Args:
        grid, picture: The frame's readings on a dense grid, and their colours if there are any.
        image, enlarged: The frame as it was given, and what takes a map of the grid to one of it.
    """
    depth = image.depth
    if depth.unit is None or depth.camera is None or depth.kind not in ("depth", "range"):
        depth.points()  # Names what is missing, if anything is.
    cells = binned(grid)
    ground = Ground.of(cells, find_furniture(cells, bounds.cells(cells, depth.shape)))
    found = label_cells(cells, ground, picture)
    # A support has the negative of its number, so that both are placed to the pixel at once.
    labels = enlarged(unbinned(found - ground.on * (found == 0), cells, grid))

    hiding, meeting = neighbours(found, cells)
    bodies, lying = stacked(measure(labels, image, ground.furniture), meeting)
    # What lies on a thing goes before it, even where a rim of that thing hides it.
    before = lying | {(a, b) for a, b in hiding if (b, a) not in lying}
    bodies = picking_order([body for body in bodies if bounds.admits(body)], before)
    usable = (image.inverse > 0) & ~image.flying
    supports = tuple(
        support.fit.plane(cells, (labels == -number) & usable)
        for number, support in enumerate(ground.furniture.supports, 1)
    )
    return _table(bodies, labels, hiding, supports)


def _table(bodies: list[Body], labels: Labels, hiding: Pairs, supports: tuple[Plane, ...]) -> Objects:
    """The bodies as rows, labelled from 1 in their order."""
    numbers = {body.label: number for number, body in enumerate(bodies, 1)}
    hiders: dict[int, list[int]] = {label: [] for label in numbers}
    for nearer, farther in hiding:
        if nearer in numbers and farther in numbers:
            hiders[farther].append(numbers[nearer])
    renumbered = np.zeros(max(numbers, default=0) + 1, np.int32)
    renumbered[list(numbers)] = list(numbers.values())
    pose = np.tile(np.eye(4), (len(bodies), 1, 1))
    for matrix, body in zip(pose, bodies, strict=True):
        matrix[:3, :3], matrix[:3, 3] = body.axes.T, body.middle
    return Objects(
        label=np.arange(1, len(bodies) + 1),
        box=np.reshape([body.box for body in bodies], (-1, 4)),
        points=_ragged([np.ascontiguousarray(body.points) for body in bodies]),
        centroid=np.reshape([body.centroid for body in bodies], (-1, 3)),
        height=np.array([body.height for body in bodies], float),
        pose=pose,
        size=np.reshape([body.size for body in bodies], (-1, 3)),
        occluded_by=_ragged([tuple(sorted(hiders[body.label])) for body in bodies]),
        support=np.array([body.support for body in bodies], np.int64),
        from_support=np.array([body.from_support for body in bodies], bool),
        _labels=relabelled(labels, renumbered),
        supports=supports,
    )


def _ragged(rows: Sequence[object]) -> NDArray[np.object_]:
    return np.fromiter(rows, object, len(rows))
