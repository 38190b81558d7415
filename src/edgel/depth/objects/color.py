"""What colour adds: flat things, things with no depth, and truer outlines.

Colour proposes and depth confirms. A pattern or a shadow differs in colour too, but has the table's readings.
"""

import numpy as np

from edgel.depth.objects.appearance import CODES, ColorCues
from edgel.depth.objects.ground import Ground
from edgel.depth.surfaces.frame import Mask
from edgel.depth.surfaces.masks import Labels, components, dilated, eroded, grown, totals

# In cells: the smallest patch that may be an object.
_SMALLEST = 20
# An object with this many cells that stand this many σ high is well known from its depth alone.
_SOLID = 100, 6.0
# A patch is confirmed if its mean elevation is over this many σ, and this many σ over the root of its cells.
_LEAST_HEIGHT, _SURE = 0.5, 5.0
# An object is told from the support by its colour if this share of it is odd. A hole needs this much less.
_DISTINCT, _GLASS = 0.6, 0.3
# A patch or a hole belongs to an object if this share of it, or of its rim, lies against one.
_ATTACHED = 0.25
# A hole is an object only if this share of its rim is over a support.
_HELD = 0.7
# The support round such a hole is foreign at under this share of the rate within it.
_CONTRAST = 0.6
# A colour is an object's own if this share of its cells have it.
_OWN = 0.005
# In cells: how far an object spreads into a hole, and over readings.
_FARTHEST, _RIM = 40, 2


def with_color(
    labels: Labels, look: ColorCues, ground: Ground, missing: Mask, lit: Mask, free: Mask
) -> Labels:
    """The labels, with what the picture adds.

    Args:
        missing: The cells with no reading.
        lit: Those of them that are in no sensor's shadow.
        free: The cells that are not known to be background.
    """
    count, holes = int(labels.max()), lit & (ground.behind > 0)
    # A sensor fattens an outline.
    distinct = totals(labels, count, look.odd) > _DISTINCT * totals(labels, count)
    labels = labels * ~(~look.odd & distinct.take(labels) & dilated(labels == 0))
    labels = _flat_things(labels, look, ground, free)
    labels, voids = _depthless_things(labels, look, ground, holes)

    at = np.flatnonzero(labels)
    keys = labels.take(at).astype(np.intp) * CODES + look.code.take(at)
    histograms = np.bincount(keys, minlength=(int(labels.max()) + 1) * CODES).reshape(-1, CODES)
    palette = look.code, histograms > _OWN * histograms.sum(axis=1, keepdims=True)
    labels = grown(labels, voids | (look.foreign & missing & (ground.behind > 0)), _FARTHEST)
    labels = grown(labels, look.odd & holes, 2 * _RIM)
    # Beyond the support everything is foreign, so there an object takes only colours that it has already.
    labels = grown(labels, look.foreign & lit, _FARTHEST, palette)
    return grown(labels, look.odd & free, _RIM, palette)


def _flat_things(labels: Labels, look: ColorCues, ground: Ground, free: Mask) -> Labels:
    """Patches of a foreign colour that stand above the support on the whole, if at no one cell."""
    known = int(labels.max())
    solid = (totals(labels, known, ~(ground.elevation < _SOLID[1]), None) > _SOLID[0]).take(labels)
    over, beside = ground.behind > 0, dilated(solid, _RIM)
    patches, count = components(look.plain & ~solid & over & free)
    judged = ~beside & (ground.elevation == ground.elevation)
    area, cells = totals(patches, count), totals(patches, count, judged)
    height = totals(patches, count, judged, np.clip(ground.elevation, -3, 3))
    # The warp follows a wide, thin thing part of the way up. The support just round it has sunk by as much.
    ring = grown(patches, (ground.on > 0) & dilated(patches > 0, _RIM + 1), _RIM + 1) * (patches == 0)
    height -= cells * np.minimum(
        totals(ring, count, values=ground.elevation) / (totals(ring, count) + _SMALLEST), 0
    )
    real = (height > np.maximum(_SURE * np.sqrt(cells), _LEAST_HEIGHT * cells)) & (area > _SMALLEST)
    real &= totals(patches, count, ~eroded(over)) == 0
    if not real.any():
        return labels
    apart = real & (totals(patches, count, beside) <= _ATTACHED * area)
    new = ((known + np.arange(count + 1, dtype=np.int32)) * apart).take(patches)
    # The fragments that depth found in a patch become one with it.
    owner, covered = np.arange(known + 1, dtype=np.int32), (new > 0) & (labels > 0)
    owner[labels[covered]] = new[covered]
    return grown(np.where(new > 0, new, owner.take(labels)), real.take(patches), _FARTHEST)


def _depthless_things(labels: Labels, look: ColorCues, ground: Ground, holes: Mask) -> tuple[Labels, Mask]:
    """Wide holes of an odd colour are black, shiny or clear things. All such holes are returned too."""
    voids, count = components(eroded(holes, 2) | (eroded(holes) & eroded(look.odd)))
    voids = grown(voids, holes, 2)
    area = totals(voids, count)
    odd = totals(voids, count, look.odd) / np.maximum(area, 1)
    voids *= (odd > _GLASS).take(voids) & (look.odd | (odd < _DISTINCT).take(voids))
    inside = voids > 0
    rim = grown(voids, dilated(inside, 3), 3) * ~inside
    length = totals(rim, count)
    own = (totals(rim, count, ground.behind > 0) > _HELD * length) & (area > 2 * _SMALLEST)
    # A dropout in a pattern has the same colours round it.
    bare = (ground.on > 0) & (labels == 0)
    own &= totals(rim, count, look.foreign & bare) < _CONTRAST * odd * totals(rim, count, bare)
    own &= totals(rim, count, labels > 0) < _ATTACHED * length
    new = ((labels.max() + np.arange(count + 1, dtype=np.int32)) * own).take(voids)
    return np.where(new > 0, new, labels), inside
