"""What several aligned pictures of one part have in common.

Their edgels are pooled, and EM fits the mixture: shared edges become tight Gaussians, and glints, grain and
ground fall to the uniform component. The score then weighs each point by what the mixture makes of it.
"""

import math
from collections.abc import Sequence
from dataclasses import astuple, replace

import numpy as np

from edgel.edgels import Edgels
from edgel.shape.em import Prior, fit_mixture, seed_mixture
from edgel.shape.examples import Aligned
from edgel.shape.mixture import Mixture
from edgel.shape.rigid.edge_map import EdgeMap
from edgel.shape.rigid.icp import AGREEMENT, GAP, PAIR_CONTRAST, pair
from edgel.shape.rigid.part import FEWEST_POINTS, SHRINKS
from edgel.shape.rigid.picture import IGNORED, Picture
from edgel.shape.rigid.poses import Places, rows
from edgel.shape.rigid.tracing import thinned

# Real edges turn by a tenth of a radian or two from one picture to the next, so the bins are that wide.
BINS = 32
# A stroke's prior standard deviations along and across its edge, in pixels of the level.
ALONG, ACROSS, ROUNDS = 1.2, 0.5, 8
# Edgels of two pictures are one edge within this many pixels of the level.
SAME_EDGE = 1.6
# An edge is kept if this share of the other pictures have it too.
SHARED = 0.3
# No point is given more slack than this, in pixels of the level.
MOST_SLACK = 0.6
# The most by which the contrast of the mean picture is raised.
MOST_GAIN = 1.6


def in_model_frame(contours: Sequence[Edgels], centre: complex, pose: Aligned, levels: int) -> list[Edgels]:
    """An example's contours, which are offsets from a centre, as the model's levels would hold them."""
    moved = []
    for level in range(levels):
        own = contours[min(max(level + round(math.log2(pose.scale)), 0), len(contours) - 1)]
        turn = np.exp(1j * np.radians(pose.angle))
        at = (own.x + 1j * own.y + centre - complex(pose.x, pose.y)) * turn / pose.scale
        normal = np.exp(1j * own.angle) * turn
        at, normal = (-at.conj(), -normal.conj()) if pose.mirrored else (at, normal)
        moved.append(replace(own, x=at.real, y=at.imag, angle=np.angle(normal)))
    return moved


def shared_contour(contours: Sequence[Edgels], level: int, area: float) -> tuple[Edgels, Mixture] | None:
    """The edges that one level's aligned contours share and their mixture, or None if there are too few."""
    step, pooled = 2**level, _joined(contours)
    window = float(pooled.x.min()), float(pooled.y.min()), float(pooled.x.max()), float(pooled.y.max())
    window = window[0] - 2 * step, window[1] - 2 * step, window[2] + 2 * step, window[3] + 2 * step
    union, facing = contours[0], [contours[0]]
    for contour in contours[1:]:
        # A picture on another ground may have its edges the other way round.
        _, sign, _ = _paired(contour, EdgeMap.of(union, level, window))
        facing.append(replace(contour, angle=contour.angle - np.pi * np.sign(contour.angle) * (sign < 0)))
        union = _joined([union, contour[sign == 0]])
    gap, sign, contrast = np.stack(
        [_paired(union, EdgeMap.of(each, level, window)) for each in contours], axis=1
    )
    count = np.maximum(np.abs(sign).sum(axis=0), 1)
    mean, shared = gap.sum(axis=0) / count, (count - 1) / (len(contours) - 1)
    scatter = np.sqrt(np.sum(np.abs(sign) * (gap - mean) ** 2, axis=0) / count)
    x, y = union.x + step * mean * np.cos(union.angle), union.y + step * mean * np.sin(union.angle)
    slack = np.maximum(union.sigma, np.minimum(scatter, MOST_SLACK))
    common = Edgels(x, y, union.angle, slack, shared * contrast.sum(axis=0) / count)[shared >= SHARED]
    if len(common) < FEWEST_POINTS:
        return None
    prior = Prior(ALONG * step, ACROSS * step)
    start = seed_mixture(common, BINS, 2 * np.pi, area, prior, components=len(common))
    mixture = fit_mixture(_joined(facing), start, prior, ROUNDS)
    weight = common.weight * _not_clutter(mixture, common)
    return thinned(
        replace(common, weight=(weight / np.quantile(weight, 0.8).clip(1e-6)).clip(1e-2, 1))
    ), mixture


def mean_picture(
    pictures: Sequence[Picture | None], centres: Places, poses: Sequence[Aligned]
) -> Picture | None:
    """The mean of the examples' pictures, in the frame of the first."""
    from scipy.ndimage import map_coordinates

    if (first := pictures[0]) is None:
        return None
    down, across = np.indices(first.learned.shape)
    grid, own = complex(*first.corner) + first.step * (across + 1j * down), first.values.transpose(2, 0, 1)
    total, count, slopes = np.zeros(own.shape), np.zeros(own.shape[1:]), []
    for picture, centre, pose in zip(pictures, centres, poses, strict=True):
        if picture is None or picture.pixels.shape[2] != len(own):
            continue
        at = (-grid.conj() if pose.mirrored else grid) * pose.scale * np.exp(-1j * np.radians(pose.angle))
        at = (at + complex(pose.x, pose.y) - centre - complex(*picture.corner)) / picture.step
        values = np.where(picture.learned == IGNORED, np.nan, picture.values.transpose(2, 0, 1))
        planes = np.array(
            [map_coordinates(plane, (at.imag, at.real), order=1, cval=np.nan) for plane in values]
        )
        known = np.isfinite(planes[0])
        # A negative of the first picture would only cancel it.
        if known.any() and np.sum((own[:, known].T - own[:, known].mean(axis=1)).T * planes[:, known]) > 0:
            total, count = total + np.where(known, planes, 0), count + known
            slopes.append(_steepness(planes))
    mean = np.where(count > 0, total / np.maximum(count, 1), own).astype(np.float32)
    # A mean is flatter than any of its pictures, and an instance is to be compared with one of those.
    tone, gain = mean.mean(axis=(1, 2), keepdims=True), np.mean(slopes or 0) / (_steepness(mean) + 1e-30)
    mean = tone + (mean - tone) * np.float32(np.clip(gain, 1, MOST_GAIN))
    return Picture.from_planes(mean, first.learned, first.corner, first.step, first.extent)


def _steepness(planes: np.ndarray) -> float:
    """The root mean square change over three pixels, where that is known."""
    changes = np.append(planes[:, 3:] - planes[:, :-3], planes[..., 3:] - planes[..., :-3]).astype(float)
    return math.sqrt(np.nansum(changes**2) / max(np.isfinite(changes).sum(), 1))


def _joined(contours: Sequence[Edgels]) -> Edgels:
    return Edgels(*np.hstack([astuple(contour) for contour in contours]))


def _paired(contour: Edgels, edges: EdgeMap) -> np.ndarray:
    """(3, P) the gap to each point's edgel in a map, its sign and its contrast; all 0 where there is none."""
    points = np.zeros((SHRINKS + 1, len(contour)), np.float32)
    points[:4] = contour.x, contour.y, np.cos(contour.angle), np.sin(contour.angle)
    pairs = pair(points, edges, rows(np.zeros(1), np.zeros(1), 0.0, 1.0))[0]
    found = (np.abs(pairs[GAP]) < SAME_EDGE) & (pairs[AGREEMENT] != 0)
    return found * np.array([pairs[GAP], np.sign(pairs[AGREEMENT]), pairs[PAIR_CONTRAST]])


def _not_clutter(mixture: Mixture, points: Edgels) -> np.ndarray:
    """The posterior probability that an edgel at each point is a Gaussian's, in its own bin or one beside."""
    width, posterior = mixture.period / mixture.bins, np.zeros(len(points))
    for turn in -width, 0, width:
        turned = replace(points, angle=points.angle + turn)
        clutter = mixture.uniform[mixture.bin_of(turned.angle)] / (mixture.area * width)
        posterior = np.maximum(posterior, 1 - clutter / np.exp(mixture.log_density(turned)))
    return posterior
