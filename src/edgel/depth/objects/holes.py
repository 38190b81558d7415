"""Labels are carried into the holes of the depth, but not into the shadows that a sensor's baseline casts."""

import numpy as np

from edgel.depth.objects.ground import Ground
from edgel.depth.surfaces.frame import CutFrame, Mask
from edgel.depth.surfaces.masks import Labels, components, dilated, grown, joined, totals

# In metres: the longest baseline that a shadow is put down to. A step that casts one is this share of its
# depth.
_BASELINE, _STEP = 0.075, 0.02
# In cells: how far an object spreads into a hole before the support does, and how far in all.
_HEAD_START, _FARTHEST = 4, 12
# What an object surrounds is its own if it stands this many σ high on average, or this share of it is
# missing.
_INSIDE, _MISSING = 0.4, 0.7
# Two labels are one if they meet in a hole, along this share of the smaller's width, and one of them has
# readings at under this share of its cells.
_NECK, _SEEN = 0.5, 0.8


def shadows(frame: CutFrame) -> Mask:
    """The holes beside a step along a row, as far as the frame's shadows reach for a step of its size."""
    w, width = frame.inverse.ravel(), frame.inverse.shape[1]
    missing = np.isnan(w)
    at = np.flatnonzero(missing[1:] != missing[:-1])
    before, after = at[:-1], at[1:] + 1
    holes = ~missing[before] & (before // width == after // width)
    before, after = before[holes], after[holes]
    rise, gap = w[after] - w[before], after - before - 1
    steps = np.abs(rise) > w[before] * (_STEP + 2 * gap / abs(frame.camera.fx))
    cuts = np.flatnonzero(frame.cut_right.ravel()[:-1])
    bare = (w[cuts + 1] - w[cuts]) / w[cuts]
    dark = np.zeros(len(w), bool)
    for way, far in ((1, before), (-1, after)):
        side = steps & (way * rise > 0)
        if side.any():
            ratios = np.append(gap[side] / np.abs(rise[side]), np.zeros(np.count_nonzero(way * bare > _STEP)))
            ratio = min(np.sort(ratios)[len(ratios) // 2], _BASELINE * abs(frame.camera.fx) / frame.scale)
            reach = np.minimum(np.ceil(ratio * np.abs(rise[side])) + 1, gap[side]).astype(int)
            along = np.arange(reach.sum()) - np.repeat(np.cumsum(reach) - reach, reach)
            dark[np.repeat(far[side], reach) + way * (along + 1)] = True
    return dark.reshape(frame.inverse.shape)


def into_holes(labels: Labels, holes: Mask) -> Labels:
    """Each cell of a hole goes to the nearest label, or to none if other readings are nearer."""
    labels = grown(labels, holes, _HEAD_START)
    return np.maximum(grown(labels - ((labels == 0) & ~holes), holes, _FARTHEST), 0)


def joined_in_holes(labels: Labels, frame: CutFrame) -> Labels:
    """Fragments that have grown together across a hole, at about one depth, get one label."""
    count, missing = int(labels.max()), np.isnan(frame.inverse)
    flat, gone, pairs = labels.ravel(), missing.ravel(), []
    for stride in (1, labels.shape[1]):
        at = np.flatnonzero(flat[stride:] != flat[:-stride])
        at = at[(flat[at] > 0) & (flat[at + stride] > 0) & ((at + 1) % labels.shape[1] + (stride > 1) > 0)]
        pairs.append([flat[at], flat[at + stride], gone[at] | gone[at + stride]])
    first, second, blind = np.concatenate(pairs, axis=1).astype(np.intp)
    if not blind.any():
        return labels
    keys = np.minimum(first, second) * (count + 1) + np.maximum(first, second)
    keys, pair, length = np.unique(keys, return_inverse=True, return_counts=True)
    first, second = np.divmod(keys, count + 1)
    area, seen = totals(labels, count), totals(labels, count, ~missing)
    w = totals(labels, count, ~missing, frame.inverse) / np.maximum(seen, 1)
    one = (np.bincount(pair, blind) > 0.6 * length) & (
        length**2 > _NECK**2 * np.minimum(area[first], area[second])
    )
    one &= np.minimum(seen[first] / area[first], seen[second] / area[second]) < _SEEN
    across = np.sqrt(area[first] + area[second]) / abs(frame.camera.fx)
    one &= np.abs(w[first] - w[second]) < across * np.minimum(w[first], w[second])
    return joined(count + 1, first[one], second[one]).astype(np.int32).take(labels) if one.any() else labels


def filled(labels: Labels, ground: Ground, missing: Mask) -> Labels:
    """An object takes what it surrounds, such as a plate's bottom; but not the table, seen through a ring."""
    gaps, count = components(labels == 0)
    open_ = np.zeros(count + 1, bool)
    open_[gaps[[0, -1]]] = open_[gaps[:, [0, -1]]] = open_[0] = True
    if open_.all():
        return labels
    gaps *= ~open_.take(gaps)
    area, judged = totals(gaps, count), ~missing & (ground.elevation == ground.elevation)
    height = totals(gaps, count, judged, ground.elevation)
    own = (height > _INSIDE * totals(gaps, count, judged)) | (totals(gaps, count, missing) > _MISSING * area)
    own &= totals(gaps, count, ~missing & ~judged) < area / 4
    # A gap between two objects belongs to neither.
    rim = np.flatnonzero(dilated(gaps > 0) & (labels > 0))
    gap, beside = grown(gaps, labels > 0, 1).take(rim), labels.take(rim)
    label = np.zeros(count + 1, np.int32)
    label[gap] = beside
    own[gap[label[gap] != beside]] = False
    own &= area < 4 * totals(labels, int(labels.max()))[label]
    return labels + (label * own).take(gaps)
