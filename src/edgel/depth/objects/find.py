"""From a frame that is cut at its jumps to a table of objects."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from edgel.depth.objects.binning import binned, doubtful, unbinned
from edgel.depth.objects.bounds import Bounds
from edgel.depth.objects.ground import Ground
from edgel.depth.objects.labels import label_cells
from edgel.depth.objects.measure import Bodies, measure
from edgel.depth.objects.order import neighbours, picking_order, stacked
from edgel.depth.objects.pieces import Indices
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
    found, core = label_cells(cells, ground, picture)
    # A support has the negative of its number, so that both are placed to the pixel at once.
    labels = enlarged(unbinned(found - ground.on * (found == 0), cells, grid))

    bodies = measure(
        labels, enlarged(doubtful(found, core, ground.on > 0, cells, grid)), image, ground.furniture
    )
    hiding, meeting = neighbours(found, core, cells, bodies)
    bodies, lying = stacked(bodies, meeting)
    order = picking_order(bodies, bounds.admits(bodies), hiding, lying)
    usable = (image.inverse > 0) & ~image.flying
    supports = tuple(
        support.fit.plane(cells, (labels == -number) & usable)
        for number, support in enumerate(ground.furniture.supports, 1)
    )
    return _table(bodies, order, labels, hiding, supports)


def _table(
    bodies: Bodies, order: list[int], labels: Labels, hiding: Indices, supports: tuple[Plane, ...]
) -> Objects:
    """Some rows of the bodies, labelled from 1 in that order."""
    numbers = {row: number for number, row in enumerate(order, 1)}
    hiders: dict[int, list[int]] = {row: [] for row in order}
    for nearer, farther in hiding.T.tolist():
        if nearer in numbers and farther in numbers:
            hiders[farther].append(numbers[nearer])
    renumbered = np.zeros(bodies.label.max(initial=0) + 1, np.int32)
    renumbered[bodies.label[order]] = list(numbers.values())
    pose = np.tile(np.eye(4), (len(order), 1, 1))
    pose[:, :3, :3], pose[:, :3, 3] = bodies.axes[order].transpose(0, 2, 1), bodies.middle[order]
    return Objects(
        label=np.arange(1, len(order) + 1),
        box=bodies.box[order],
        points=_ragged([bodies.points[row] for row in order]),
        centroid=bodies.centroid[order],
        height=bodies.height[order],
        pose=pose,
        size=bodies.size[order],
        occluded_by=_ragged([tuple(sorted(hiders[row])) for row in order]),
        support=bodies.support[order],
        from_support=bodies.from_support[order],
        _labels=relabelled(labels, renumbered),
        supports=supports,
    )


def _ragged(rows: Sequence[object]) -> NDArray[np.object_]:
    return np.fromiter(rows, object, len(rows))
