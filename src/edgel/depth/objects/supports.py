"""Which way is up, which planes things stand on, and which bins there are. No gravity is given."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.depth.objects.bins import RIM, Bin, find_bins
from edgel.depth.objects.hulls import DIRECTIONS, SIDES, hull, outside, upright_axes, widths
from edgel.depth.surfaces.blocks import GATE, WARP, Blocks, Doubles
from edgel.depth.surfaces.frame import CutFrame, Mask
from edgel.depth.surfaces.masks import components, dilated
from edgel.depth.surfaces.plane_fit import PlaneFit

# Only so many of the largest regions are weighed.
_CANDIDATES = 14
# Cosines: planes within 12° are parallel, and one over 50° from level is steep.
_PARALLEL, _STEEP = 0.978, 0.64
# In metres. A level plane this long is furniture if things stand on it, and at the second length in any case.
FURNITURE, _LARGE_FURNITURE = 0.45, 0.95
# A thing touches a plane if it is seen within this many blocks of it, in the picture and in height.
_CONTACT = 2, 1.5
# A plane has a vote for each contact, and this many for each block of its width, which settles a bare scene.
_BARE = 0.05
# From above, a thing is seen only by its top. What lies over a plane and hides it has this many votes for
# each block of its width.
_COVER = 1.2
# With fewer votes than this, nothing stands on it.
_LOADED = 2
# A camera is likelier to be upright. The log of the factor on each kind of vote, for a plane that faces the
# top of the picture.
_UPRIGHT = 0.2, 1.4
# In metres. A camera is seldom higher than this over a support, and often farther than this from a wall.
_EYE_HEIGHT = 1.8
# A small plane is an object's top if it has over this share of its own blocks so little below it, in metres.
# Nothing higher than that over a plane votes for it.
_UNDERNEATH, _CLEARANCE = 0.3, 0.3
# In metres: a plane less high than this over another lies on it. What is this near a support is over it.
_LOW, _NEAR = 0.2, 0.1
# In metres: a table stands at least this high.
FLOOR = 0.45
# A plane up to this many metres over another is a carton's top if it is under this share as long.
_TALL, _LESSER = 0.35, 0.8
# With nothing on it, it may be one up to the height of a table.
_TABLE = 0.65
# In a pile, lower planes within the hull of a plane have over this share of its blocks.
_AMONG = 0.1
# With no support in view, the camera is taken to look down.
_TO_CAMERA = np.array([0.0, 0.0, -1.0])


@dataclass(frozen=True, eq=False)
class Support:
    """A plane that things may stand on.

    Attributes:
        fit: As the sensor reads it.
        level: (3,) its height is ``level @ (x, y, 1)``, in the upright axes.
        reach: The hull of what is seen of it.
    """

    fit: PlaneFit
    level: Doubles
    reach: Doubles

    def under(self, points: NDArray) -> NDArray:
        """(N,) its height below points that are given in the upright axes."""
        return points[:, :2] @ self.level[:2] + self.level[2]


@dataclass(frozen=True, eq=False)
class Furniture:
    """What holds a scene's things.

    Attributes:
        axes: (3, 3) the upright axes as rows, in the camera's frame. The last is up.
        supports: The likeliest first.
        bins: Their rims.
    """

    axes: Doubles
    supports: list[Support]
    bins: list[Bin]

    @cached_property
    def distant(self) -> list[bool]:
        """Whether each support is the floor of the room behind: far below the likeliest."""
        return [one.level[2] < self.supports[0].level[2] - FLOOR for one in self.supports]

    def beneath(self, points: Doubles) -> NDArray[np.intp]:
        """(N,) index of the highest support under points in the camera's frame, or the nearest; or -1."""
        if not self.supports:
            return np.full(len(points), -1)
        local = points @ self.axes.T
        above = np.array([local[:, 2] - one.under(local) for one in self.supports])
        out = np.array([outside(one.reach, local) for one in self.supports])
        return np.lexsort((np.abs(above), np.maximum(out, _NEAR), above < -RIM), axis=0)[0]

    def floors(self, support: NDArray, points: Doubles, otherwise: Doubles) -> Doubles:
        """(N,) height of each point's support below it, or ``otherwise`` where its index is negative."""
        heights = otherwise.copy()
        for index, one in enumerate(self.supports):
            heights[support == index] = one.under(points[support == index])
        return heights


@dataclass(frozen=True, eq=False)
class _Region:
    seed: Mask
    points: Doubles
    centre: Doubles
    normal: Doubles
    offset: float
    axes: Doubles
    reach: Doubles

    @cached_property
    def length(self) -> float:
        return float(widths(self.reach).max())

    def height(self, points: Doubles) -> Doubles:
        return points @ self.normal + self.offset


def find_furniture(frame: CutFrame, wanted: Mask | None = None) -> Furniture:
    """The supports and bins of a metric frame. Only things at ``wanted`` pixels say which way is up."""
    blocks = Blocks.of(frame)
    points = frame.scale * blocks.ray / blocks.w[:, None]
    regions = _regions(blocks, points, frame.scale)
    if not regions:
        return Furniture(upright_axes(_TO_CAMERA), [], [])

    normals = np.array([region.normal for region in regions])
    sizes = np.array([len(region.points) for region in regions])
    upward = -normals[:, 1] * np.sign(frame.camera.fy)
    parallel = normals @ normals.T > _PARALLEL
    offsets = np.array([region.offset for region in regions])
    # Row i, column j: how far the middle of region j lies over the plane of region i.
    heights = normals @ np.array([region.centre for region in regions]).T + offsets[:, None]
    # Between things and holes, a support is seen in patches. The smaller one's tilt may be too poor to carry.
    alike = parallel & (np.minimum(np.abs(heights), np.abs(heights.T)) < WARP * offsets[:, None])
    reaches = np.array([region.reach for region in regions])
    for index in np.flatnonzero(alike.sum(axis=1) > 1):
        patches = np.vstack([regions[other].points for other in np.flatnonzero(alike[index])])
        reaches[index] = hull(patches @ regions[index].axes.T)
    contacts, cover = _loads(regions, reaches, blocks, points, _clutter(regions, blocks, points, wanted))
    loads = contacts + _COVER * np.sqrt(cover)
    votes = loads * np.exp(_UPRIGHT[0] * upward) + _BARE * np.sqrt(sizes) * np.exp(_UPRIGHT[1] * upward)
    likely = votes / (1 + (offsets / _EYE_HEIGHT) ** 4)
    level = parallel[np.argmax(parallel @ likely + likely / 2)]
    axes = _along_walls(regions, normals[np.argmax(sizes * level)])
    local = points @ axes.T
    # A block that holds a jump lies on no surface.
    doubt = np.where(np.isfinite(blocks.roughness), 2 * GATE * points[:, 2] * blocks.error / blocks.w, np.inf)
    bins = find_bins(frame, axes, local, doubt, _cropped_walls(regions, blocks, axes[2]))

    seeds: list[Mask] = []
    bottoms: list[tuple[int, bool, Mask]] = []
    for index in np.argsort(-likely, kind="stable"):
        region = regions[index]
        if not level[index]:
            continue
        bare = bool(loads[index] < _LOADED) and not _at_border(region, blocks)
        # Cartons of one height make one region, and a table with holes in it makes several.
        patch = _largest_patch(region, blocks) if bare else region
        length = patch.length if index or bare else widths(reaches[0]).max()
        raised = any(_lies_on(patch, regions[larger], bare) for larger in np.flatnonzero(level[:index]))
        around = [one for one in bins if one.contains(local[region.seed])]
        if raised and not around:
            continue
        lower = level & (-heights[index] > WARP * region.offset + RIM) & (-heights[index] < _LOW)
        if lower.any() and _in_pile(region, [regions[other] for other in np.flatnonzero(lower)], around):
            continue
        if _lowest(region, blocks, points, around, local):
            # A bin's bottom sags, and is seen in patches. Those at about one level make one support.
            for other, binned, seed in bottoms:
                if binned == bool(around) and alike[other, index]:
                    seed |= region.seed
                    break
            else:
                seeds.append(region.seed.copy())
                bottoms.append((index, bool(around), seeds[-1]))
        elif length > (_LARGE_FURNITURE if bare else FURNITURE) and not raised:
            seeds.append(region.seed)
    supports, free = [], np.isfinite(blocks.w)
    for seed in seeds:
        if np.count_nonzero(free & seed) > np.count_nonzero(seed) / 2:
            fit = PlaneFit.of(blocks, seed & free, free)
            free &= ~(fit.members | seed)
            p = axes @ blocks.fit(fit.members) / frame.scale
            # A bin's bottom goes on under what it holds.
            corners = [one.corners() for one in bins if one.contains(local[seed])]
            reach = hull(np.vstack([local[fit.members | seed, :2], *corners]))
            supports.append(Support(fit, np.array([-p[0], -p[1], 1]) / p[2], reach))
    if not supports:
        axes = _along_walls(regions, _TO_CAMERA)
        bins = find_bins(frame, axes, points @ axes.T, doubt, _cropped_walls(regions, blocks, axes[2]))
    return Furniture(axes, supports, bins)


def _regions(blocks: Blocks, points: Doubles, scale: float) -> list[_Region]:
    labels = blocks.regions()
    regions = []
    for label in range(1, min(labels.max(), _CANDIDATES) + 1):
        seed = labels == label
        p = blocks.fit(seed)
        length = float(np.sqrt(p @ p))
        if 0 < length < np.inf:
            axes, own = upright_axes(-p / length), points[seed]
            regions.append(
                _Region(seed, own, own.mean(axis=0), axes[2], scale / length, axes, hull(own @ axes.T))
            )
    return regions


def _clutter(regions: list[_Region], blocks: Blocks, points: Doubles, wanted: Mask | None) -> Mask:
    """The wanted blocks that lie on no large plane."""
    large = [region for region in regions if region.length > FURNITURE or region is regions[0]]
    # A block that holds the jump between two planes has a depth between theirs, and is no thing.
    near = sum(dilated(one.seed.reshape(blocks.shape), _CONTACT[0]).ravel() for one in large)
    clutter = np.isfinite(blocks.w) & (np.isfinite(blocks.roughness) | (near < 2))
    for region in large:
        clutter &= ~region.seed & (np.abs(region.height(points)) > blocks.angle * points[:, 2] / 2)
    return clutter if wanted is None else clutter & blocks.middles(wanted).ravel()


def _loads(
    regions: list[_Region], reaches: Doubles, blocks: Blocks, points: Doubles, clutter: Mask
) -> Doubles:
    """(2, N) how many blocks of clutter rise from within each region, and how many cover it."""
    loads, at = np.zeros((2, len(regions))), np.flatnonzero(clutter)
    own, noise = points[at], blocks.scatter[at] / blocks.w[at]
    for region, reach, load in zip(regions, reaches, loads.T, strict=True):
        seed, sides = region.seed.reshape(blocks.shape), DIRECTIONS.T @ region.axes[:2]
        load[:] = _load(seed, region.normal, region.offset, sides, reach, at, own, noise, blocks.angle)
    return loads


@kernel
def _load(
    seed: Mask,
    normal: Doubles,
    offset: float,
    sides: Doubles,
    reach: Doubles,
    at: NDArray[np.intp],
    points: Doubles,
    noise: Doubles,
    angle: float,
) -> tuple[float, float]:
    """One region's. ``sides`` are its hull's directions, and ``noise`` is a share of the depth."""
    contacts = cover = 0.0
    rows, columns = seed.shape
    for index in range(len(at)):
        x, y, z = points[index, 0], points[index, 1], points[index, 2]
        height, side = normal[0] * x + normal[1] * y + normal[2] * z + offset, angle * z
        row, column = divmod(at[index], columns)
        if not max(GATE * offset * noise[index], side / 2) < height < _CLEARANCE or seed[row, column]:
            continue
        # The block's foot must lie within the hull. If it hides the plane, so does the place behind it.
        over, hides = True, height < offset
        for k in range(SIDES):
            out = sides[k, 0] * x + sides[k, 1] * y + sides[k, 2] * z
            over &= out < reach[k] - side
            hides &= out * offset < (reach[k] - side) * (offset - height)
        if over:
            near = False
            for there in range(max(row - _CONTACT[0], 0), min(row + _CONTACT[0] + 1, rows)):
                left = _CONTACT[0] - abs(there - row)
                for here in range(max(column - left, 0), min(column + left + 1, columns)):
                    near |= seed[there, here]
            contacts += near * math.exp(-0.5 * (height / (_CONTACT[1] * side)) ** 2)
            cover += hides
    return contacts, cover


def _lies_on(region: _Region, other: _Region, bare: bool) -> bool:
    """Whether a region is the top of something on another, such as a tray or a carton."""
    centre = other.axes @ region.centre
    height = centre[2] + other.offset
    tall, longest = (_TABLE, _LARGE_FURNITURE) if bare else (_TALL, _LESSER * _LARGE_FURNITURE)
    if not (-WARP * other.offset < height < tall and outside(other.reach, centre[None])[0] < 0):
        return False
    # A shelf may be as low as a carton, but one can see under it.
    open_ = np.count_nonzero(outside(region.reach, other.points @ region.axes.T) < -RIM) > 1
    return bool(height < _LOW or (region.length < min(_LESSER * other.length, longest) and not open_))


def _in_pile(region: _Region, lower: list[_Region], bins: list[Bin]) -> bool:
    """Whether a region is the tops of packed things: the ``lower`` planes lie among or round them."""
    if bins and region.length < bins[0].length / 2:
        return True
    among = outside(region.reach, np.vstack([one.points for one in lower]) @ region.axes.T) < -RIM
    return bool(np.count_nonzero(among) > _AMONG * len(region.points))


def _largest_patch(region: _Region, blocks: Blocks) -> _Region:
    if region.length < FURNITURE:
        return region
    labels = components(region.seed.reshape(blocks.shape))[0].ravel()[region.seed]
    own = region.points[labels == np.bincount(labels).argmax()]
    return replace(region, points=own, centre=own.mean(axis=0), reach=hull(own @ region.axes.T))


def _at_border(region: _Region, blocks: Blocks) -> bool:
    seed = region.seed.reshape(blocks.shape)
    return bool(seed[:2].any() or seed[-2:].any() or seed[:, :2].any() or seed[:, -2:].any())


def _cropped_walls(regions: list[_Region], blocks: Blocks, up: Doubles) -> list[Mask]:
    return [one.seed for one in regions if abs(one.normal @ up) < _STEEP and _at_border(one, blocks)]


def _lowest(region: _Region, blocks: Blocks, points: Doubles, bins: list[Bin], local: Doubles) -> bool:
    """Whether next to nothing lies a little below a region, in its bin if it has one."""
    centre = region.centre
    below = -(points @ region.normal + region.offset)
    apart = np.sqrt(np.sum((points - centre) ** 2, axis=1))
    # A small plane's tilt is known to a degree or two.
    slack = GATE * region.offset * blocks.scatter / blocks.w + 0.03 * apart
    lower = (below > slack) & ((below < _CLEARANCE) | (region.length < _LOW))
    for one in bins:
        lower &= one.inset(local) > 0
    return bool(np.count_nonzero(lower) < _UNDERNEATH * len(region.points))


def _along_walls(regions: list[_Region], up: Doubles) -> Doubles:
    """Upright axes that run along the largest wall, where hulls are then exact."""
    return upright_axes(up, next((one.normal for one in regions if abs(one.normal @ up) < _STEEP), None))
