"""Regions bounded by jumps and concave creases, so that a box is parted from the table that it stands on.

One gap in an outline would join two regions of a plain flood fill. So the frame is first cut into more
basins than it has objects, and two basins are then joined on the evidence of their whole common border.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.depth.surfaces.blocks import Blocks
from edgel.depth.surfaces.connectivity import LEFT, Connectivity, Runs
from edgel.depth.surfaces.curvature import Curvature, find_curvature
from edgel.depth.surfaces.frame import CutFrame, Floats, Mask, skirt
from edgel.depth.surfaces.masks import components, dilated, eroded, grown, totals
from edgel.depth.surfaces.plane_fit import PlaneFit, wide_planes
from edgel.depth.surfaces.relief import SUNK, relief
from edgel.depth.surfaces.watershed import Basins, Bytes, Labels, find_basins

Indices = NDArray[np.int64]

# A region with fewer pixels joins a neighbour that it touches, or else gets no label.
SMALLEST_SEGMENT = 30
# Evidence is concavity in units of τ. A pixel of crease counts for no more than the first of these, and a
# pixel of jump counts for the second.
_SUREST_CREASE, _JUMP = 6.0, 9.0
# A contact with fewer pixels than this on either side may be a mixed rim, so it counts as a sure crease.
_ROOM = 3
# Jumps count along this many reaches at most. They say that two regions do not meet there, not that they
# meet nowhere: an arm is in front of its body, and a mug's rim hides its own inside.
_JUMP_LENGTH = 1.5
# A border stands if its mean evidence clears a bar: the first of these, plus the second over the root of its
# length in reaches, plus the third times the reach over the smaller region's area. Noise makes short borders
# and small regions. The last term shrinks with the share of the border that is a jump.
_LONG_BORDER, _SHORT_BORDER, _SMALL_REGION = 3.0, 2.8, 400.0
# In that term the reach counts up to this. Small false regions come from rims, which grow no wider with it.
_RIM_REACH = 5.0
# That bar is raised in stages, so that the surest unions come first and inform the later ones.
_STAGES = (0.3, 0.65, 1.0)
# A low thing stands this many σ high, so many pixels inside its outline; this share of which meets its plane.
_STEP, _STEP_WIDTH, _SURROUNDED = 4.5, 2, 0.15
# Over those pixels it rises by more than this tangent, or by this share of its mean height.
_GENTLE, _ABRUPT = 0.4, 0.75
# It covers under this share of the plane's area.
_LARGEST = 0.5


@dataclass(frozen=True, eq=False)
class _Borders:
    """Pairs of regions, and (4, N) sums along each pair's border.

    The sums are the length in contact, the concavity and the reach along it, and the length across a jump.
    """

    first: Indices
    second: Indices
    sums: NDArray

    def between(self, owner: Indices) -> "_Borders":
        """The borders that are left when each region is replaced by its owner, one for each pair."""
        first, second = owner[self.first], owner[self.second]
        apart = first != second
        keys = np.minimum(first, second) * len(owner) + np.maximum(first, second)
        pairs, index = np.unique(keys[apart], return_inverse=True)
        sums = np.array([np.bincount(index, row, len(pairs)) for row in self.sums[:, apart]])
        return _Borders(*np.divmod(pairs, len(owner)), sums)


def find_segments(frame: CutFrame) -> Labels:
    """(H, W) int32 labels from 1, the largest region first; 0 at invalid and flying pixels and on specks."""
    grid = Connectivity.of(frame)
    curvature = find_curvature(grid, frame.camera, frame.noise)
    labels = merged_basins(grid, curvature, frame.inverse > 0, SMALLEST_SEGMENT)
    for fit in wide_planes(Blocks.of(frame)):
        labels = _with_low_things(labels, frame, fit)
    return _ranked(np.bincount(labels.ravel()), SMALLEST_SEGMENT).take(labels)


def _with_low_things(labels: Labels, frame: CutFrame, fit: PlaneFit) -> Labels:
    """What rises steeply from a plane, within the plane's own segment, gets a label of its own."""
    blocks = fit.blocks
    members = fit.members.reshape(blocks.shape)
    own = labels == np.bincount(blocks.middles(labels)[members], minlength=2)[1:].argmax() + 1
    elevation, raised = relief(frame, fit, blocks.middles(dilated(own, 2)) | members)
    things, count = components(raised & own)
    area = totals(things, count)
    sized = (area >= 4 * SMALLEST_SEGMENT) & (area < _LARGEST * blocks.size**2 * np.count_nonzero(members))
    if not sized[1:].any():
        return labels
    # A warp or a bend leaves the plane gently, so that it is still low a little way in.
    width = _STEP_WIDTH + skirt(frame.noise.blur)
    core = eroded(things > 0, width)
    level = own & ~raised & (elevation > -SUNK)
    band, foot = things * (core & ~eroded(core, 2)), grown(things, level, 1) * level
    new = sized & (_means(band, count, np.minimum(elevation, 2 * _STEP)) > _STEP)
    # Where there is next to no noise, as in a network's depth, any bump is many σ high. Ask for a step too.
    rise = elevation * blocks.spread(fit.scatter, own.shape) * abs(frame.camera.fx) / np.linalg.norm(fit.p)
    step = _means(band * dilated(level, width + 3), count, rise) - _means(foot, count, rise)
    new &= step > np.minimum(_GENTLE * width, _ABRUPT * _means(things, count, rise))
    # A thing has the plane round it, where a fold has the plane on one side only.
    rim = (things > 0) & ~eroded(things > 0)
    new &= totals(things, count, rim & dilated(level)) > _SURROUNDED * totals(things, count, rim)
    things = ((labels.max() + np.arange(count + 1, dtype=np.int32)) * new).take(things)
    return np.where(things > 0, things, labels)


def _means(labels: Labels, count: int, values: Floats) -> NDArray:
    return totals(labels, count, values=values) / np.maximum(totals(labels, count), 1)


def _ranked(sizes: NDArray, smallest: int) -> Labels:
    """New labels, by falling size. Label 0 and the specks get 0."""
    sizes = np.append(0, sizes[1:])
    rank = np.empty(len(sizes), np.int32)
    rank[np.argsort(-sizes, kind="stable")] = np.arange(1, len(sizes) + 1)
    return rank * (sizes >= min(smallest, max(sizes.max(), 1)))


def merged_basins(
    grid: Connectivity, curvature: Curvature, seen: Mask, smallest: int, binning: int = 1
) -> Labels:
    """The segments of the ``seen`` pixels by their borders alone. Each stands for ``binning`` each way."""
    basins = find_basins(grid, curvature)
    borders = _borders(grid, basins, curvature.reach)
    labels = basins.labels * seen
    sizes = np.bincount(labels.ravel(), minlength=basins.count + 1).astype(float)
    owner = np.arange(len(sizes))
    for stage in _STAGES:
        while (joined := _unions(borders, sizes, stage, smallest, binning)) is not None:
            owner, borders, sizes = (
                joined[owner],
                borders.between(joined),
                np.bincount(joined, sizes, len(sizes)),
            )
    return _ranked(sizes, smallest)[owner].take(labels)


def _borders(grid: Connectivity, basins: Basins, reach: Bytes) -> _Borders:
    labels = basins.labels
    # A border ends each run of one label along a row or a column.
    most = np.count_nonzero(labels[1:] != labels[:-1]) + np.count_nonzero(labels[:, 1:] != labels[:, :-1])
    pairs, sums = np.empty((2, most), np.int64), np.zeros((4, most), np.float32)
    count = _scan(labels, grid.runs, *grid.cuts, basins.concavity, reach, pairs, sums)
    return _Borders(pairs[0, :count], pairs[1, :count], sums[:, :count]).between(np.arange(basins.count + 1))


def _unions(borders: _Borders, sizes: NDArray, stage: float, smallest: int, binning: int) -> Indices | None:
    """Each region's new owner, or None if every border stands.

    A region joins only the one larger neighbour that suits it best, so a sliver cannot link two objects.
    """
    touching = borders.sums[0] > 0
    first, second = borders.first[touching], borders.second[touching]
    contact, concavity, reaches, across = borders.sums[:, touching]
    swap = sizes[first] > sizes[second]
    small, large = np.where(swap, second, first), np.where(swap, first, second)
    reach = reaches / contact
    length = contact + np.minimum(across, _JUMP_LENGTH * reach)
    evidence = (concavity + _JUMP * (length - contact)) / length
    smallness = np.minimum(reach, _RIM_REACH) / np.maximum(sizes[small], 1) * contact / (contact + across)
    bar = _LONG_BORDER + _SHORT_BORDER * np.sqrt(reach / length) + _SMALL_REGION / binning**2 * smallness
    fallen = np.flatnonzero((evidence < stage * bar) | ((sizes[small] < smallest) & (stage == 1)))
    if not len(fallen):
        return None
    fallen = fallen[np.argsort(evidence[fallen], kind="stable")]
    fallen = fallen[np.unique(small[fallen], return_index=True)[1]]
    owner = np.arange(len(sizes))
    owner[small[fallen]] = large[fallen]
    while not np.array_equal(owner, further := owner[owner]):
        owner = further
    return owner


@kernel
def _scan(
    labels: Labels,
    runs: Runs,
    cut_right: Mask,
    cut_down: Mask,
    concavity: Floats,
    reach: Bytes,
    pairs: Indices,
    sums: Floats,
) -> int:
    """Write a column for each pixel of border, and count them. A jump may lie across unlabelled pixels."""
    height, width = labels.shape
    count = 0
    for down in range(2):
        right, cut = 1 - down, cut_down if down else cut_right
        for y in range(down, height):
            row, behind = labels[y, right:], labels[y - down]
            for index in range(width - right):
                if row[index] == behind[index] or row[index] == 0:
                    continue
                x = index + right
                from_y, from_x = y - down, index
                parted = cut[from_y, from_x]
                while labels[from_y, from_x] == 0 and from_y >= down and from_x >= right:
                    from_y, from_x = from_y - down, from_x - right
                    parted |= cut[from_y, from_x]
                if runs[LEFT + down, y, x]:
                    sums[0, count], sums[2, count] = 1, reach[y, x]
                    sums[1, count] = min(max(concavity[y, x], concavity[from_y, from_x]), _SUREST_CREASE)
                    if min(runs[LEFT + down, y, x] - 1, runs[down, y, x]) < _ROOM:
                        sums[1, count] = _SUREST_CREASE
                elif parted and labels[from_y, from_x]:
                    sums[3, count] = 1
                else:
                    continue
                pairs[0, count], pairs[1, count] = labels[y, x], labels[from_y, from_x]
                count += 1
    return count
