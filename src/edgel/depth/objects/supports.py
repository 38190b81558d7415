"""Which way is up, which planes things stand on, and which are a bin's sides. No gravity is given."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from numpy.typing import NDArray

from edgel.depth.objects.hulls import hull, outside, upright_axes, widths
from edgel.depth.surfaces.blocks import GATE, WARP, Blocks, Doubles
from edgel.depth.surfaces.frame import CutFrame, Mask
from edgel.depth.surfaces.masks import dilated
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
# A camera is likelier to be upright. The log of the factor on each kind of vote, for a plane that faces the
# top of the picture.
_UPRIGHT = 0.2, 1.4
# In metres. A camera is seldom higher than this over a support, and often farther than this from a wall.
_EYE_HEIGHT = 1.8
# A small plane is an object's top if it has over this share of its own blocks so little below it, in metres.
_UNDERNEATH, _CLEARANCE = 0.3, 0.3
# In metres: the shortest side of a bin, and how well two sides agree in height and meet at a corner.
_BIN_SIDE, RIM, _CORNER = 0.2, 0.025, 0.1
# In metres: a table stands at least this high.
FLOOR = 0.45
# A plane up to this many metres over another is a carton's top if it is under this share as long.
_TALL, _LESSER = 0.35, 0.8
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
        bins: The hull and the height of the rim of each.
    """

    axes: Doubles
    supports: list[Support]
    bins: list[tuple[Doubles, float]]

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
        return np.lexsort((np.abs(above), np.maximum(out, _CORNER), above < -RIM), axis=0)[0]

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

    def is_level_with(self, other: "_Region") -> bool:
        return bool(abs(self.height(other.centre)) < WARP * self.offset)


def find_furniture(frame: CutFrame, wanted: Mask | None = None) -> Furniture:
    """The supports and bins of a metric frame. Only things at ``wanted`` pixels say which way is up."""
    blocks = Blocks.of(frame)
    points = frame.scale * blocks.ray / blocks.w[:, None]
    regions = _regions(blocks, points, frame.scale)
    seen = np.isfinite(blocks.w)
    large = [region for region in regions if region.length > FURNITURE or region is regions[0]]
    clutter = seen.copy()
    for region in large:
        clutter &= ~region.seed & (np.abs(region.height(points)) > blocks.angle * points[:, 2] / 2)
    if wanted is not None:
        clutter &= blocks.middles(wanted).ravel()
    if not regions:
        return Furniture(upright_axes(_TO_CAMERA), [], [])

    normals = np.array([region.normal for region in regions])
    sizes = np.array([len(region.points) for region in regions])
    upward = -normals[:, 1] * np.sign(frame.camera.fy)
    parallel = normals @ normals.T > _PARALLEL
    contacts = np.zeros(len(regions))
    for index, region in enumerate(regions):
        # Between things, a support is seen in patches.
        others = [regions[other] for other in np.flatnonzero(parallel[index])]
        alike = [other.points for other in others if other is not region and region.is_level_with(other)]
        reach = np.maximum(region.reach, hull(np.vstack(alike) @ region.axes.T)) if alike else region.reach
        contacts[index] = _contacts(region, reach, blocks, points, clutter)
    votes = contacts * np.exp(_UPRIGHT[0] * upward) + _BARE * np.sqrt(sizes) * np.exp(_UPRIGHT[1] * upward)
    likely = votes / (1 + (np.array([region.offset for region in regions]) / _EYE_HEIGHT) ** 4)
    level = parallel[np.argmax(parallel @ likely + likely / 2)]
    axes, bins = _walls(regions, normals[np.argmax(sizes * level)])

    seeds: list[Mask] = []
    bottoms: list[tuple[_Region, bool, Mask]] = []
    for index in np.argsort(-votes, kind="stable"):
        region = regions[index]
        length = _LARGE_FURNITURE if contacts[index] < 2 and not _at_border(region, blocks) else FURNITURE
        if not level[index]:
            continue
        raised = any(_lies_on(region, regions[larger]) for larger in np.flatnonzero(level[:index]))
        centre = axes @ region.centre
        around = [reach for reach, _ in bins if outside(reach, centre[None])[0] < 0]
        around = [reach for reach in around if region.length < widths(reach).max() + 2 * RIM]
        if _in_pile(region, [regions[other] for other in np.flatnonzero(level)], around):
            continue
        lowest = bool(around or not raised) and _lowest(region, blocks, points, around, axes)
        if lowest:
            # A bin's bottom sags, and is seen in patches. Those at about one level make one support.
            for other, binned, seed in bottoms:
                if binned == bool(around) and other.is_level_with(region):
                    seed |= region.seed
                    break
            else:
                seeds.append(region.seed.copy())
                bottoms.append((region, bool(around), seeds[-1]))
        elif region.length > length and not raised:
            seeds.append(region.seed)
    supports, free = [], seen.copy()
    for seed in seeds:
        if np.count_nonzero(free & seed) > np.count_nonzero(seed) / 2:
            fit = PlaneFit.of(blocks, seed & free, free)
            free &= ~(fit.members | seed)
            p = axes @ blocks.fit(fit.members) / frame.scale
            reach = hull(points[fit.members | seed] @ axes.T)
            supports.append(Support(fit, np.array([-p[0], -p[1], 1]) / p[2], reach))
    if not supports:
        axes, bins = _walls(regions, _TO_CAMERA)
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


def _contacts(region: _Region, reach: Doubles, blocks: Blocks, points: Doubles, clutter: Mask) -> float:
    """How many blocks of clutter rise from within a region."""
    around = dilated(region.seed.reshape(blocks.shape), _CONTACT[0])
    at = np.flatnonzero(around.ravel() & clutter & ~region.seed)
    local = points[at] @ region.axes.T
    height, side = local[:, 2] + region.offset, blocks.angle * points[at, 2]
    noise = region.offset * blocks.scatter[at] / blocks.w[at]
    risen = (height > np.maximum(GATE * noise, side / 2)) & (outside(reach, local) < -side)
    return float(np.sum(np.exp(-0.5 * (height / (_CONTACT[1] * side))[risen] ** 2)))


def _lies_on(region: _Region, other: _Region) -> bool:
    """Whether a region is the top of something on another, such as a tray or a carton."""
    centre = other.axes @ region.centre
    height = centre[2] + other.offset
    if not (-WARP * other.offset < height < _TALL and outside(other.reach, centre[None])[0] < 0):
        return False
    # A shelf may be as low as a carton, but one can see under it.
    open_ = np.count_nonzero(outside(region.reach, other.points @ region.axes.T) < -RIM) > 1
    return bool(
        height < _BIN_SIDE or (region.length < _LESSER * min(other.length, _LARGE_FURNITURE) and not open_)
    )


def _in_pile(region: _Region, others: list[_Region], bins: list[Doubles]) -> bool:
    """Whether a region is the tops of packed things: other planes lie a little lower, among or round them."""
    lower = [one for one in others if WARP * region.offset + RIM < -region.height(one.centre) < _BIN_SIDE]
    if not lower:
        return False
    if bins and region.length < widths(bins[0]).max() / 2:
        return True
    among = outside(region.reach, np.vstack([one.points for one in lower]) @ region.axes.T) < -RIM
    return bool(np.count_nonzero(among) > _AMONG * len(region.points))


def _at_border(region: _Region, blocks: Blocks) -> bool:
    seed = region.seed.reshape(blocks.shape)
    return bool(seed[:2].any() or seed[-2:].any() or seed[:, :2].any() or seed[:, -2:].any())


def _lowest(region: _Region, blocks: Blocks, points: Doubles, bins: list[Doubles], axes: Doubles) -> bool:
    """Whether next to nothing lies a little below a region, in its bin if it has one."""
    centre = region.centre
    below = -(points @ region.normal + region.offset)
    apart = np.sqrt(np.sum((points - centre) ** 2, axis=1))
    # A small plane's tilt is known to a degree or two.
    slack = GATE * region.offset * blocks.scatter / blocks.w + 0.03 * apart
    lower = (below > slack) & ((below < _CLEARANCE) | (region.length < _BIN_SIDE))
    for reach in bins:
        lower &= outside(reach, points @ axes.T) < 0
    return bool(np.count_nonzero(lower) < _UNDERNEATH * len(region.points))


def _walls(regions: list[_Region], up: Doubles) -> tuple[Doubles, list[tuple[Doubles, float]]]:
    """Upright axes that run along the largest wall, where hulls are then exact, and the bins."""
    steep = [region for region in regions if abs(region.normal @ up) < _STEEP]
    axes = upright_axes(up, steep[0].normal if steep else None)
    return axes, _bins(steep, axes)


def _bins(steep: list[_Region], axes: Doubles) -> list[tuple[Doubles, float]]:
    """Long sides of one height that face each other, across a corner or squarely, are a bin's."""
    sides = [(region, region.points @ axes.T) for region in steep]
    sides = [(region, own) for region, own in sides if widths(hull(own)).max() > _BIN_SIDE]
    groups = list(range(len(sides)))
    for i, (first, ours) in enumerate(sides):
        for j, (second, theirs) in enumerate(sides[:i]):
            ahead = first.points @ second.normal + second.offset, second.points @ first.normal + first.offset
            if (
                min(ahead[0].min(), ahead[1].min()) < -RIM
                or min(ahead[0].max(), ahead[1].max()) < _BIN_SIDE / 2
            ):
                continue
            apart = ours[:, :2].mean(axis=0) - theirs[:, :2].mean(axis=0)
            along = (axes @ first.normal)[[1, 0]] * (1, -1)
            squarely = (axes @ first.normal)[:2] @ (axes @ second.normal)[:2] < -0.5 and abs(
                apart @ along
            ) < RIM * 2
            corner = max(ahead[0].min(), ahead[1].min()) < _CORNER
            if (corner or squarely) and abs(ours[:, 2].max() - theirs[:, 2].max()) < 2 * RIM:
                groups = [groups[j] if group == groups[i] else group for group in groups]
    bins = []
    for group in sorted(set(groups)):
        if groups.count(group) > 1:
            own = np.vstack([own for (_, own), other in zip(sides, groups, strict=True) if other == group])
            if widths(hull(own)).max() < _LARGE_FURNITURE * 1.5 and np.ptp(own[:, 2]) < _LARGE_FURNITURE / 2:
                corners = np.array(list(product(*zip(own.min(axis=0), own.max(axis=0), strict=True))))
                bins.append((hull(corners), float(own[:, 2].max())))
    return bins
