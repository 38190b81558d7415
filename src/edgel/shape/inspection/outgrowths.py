"""Tabs, sprues and flash: what grows far from a part, and is too small to be a neighbour that touches it."""

import numpy as np

from edgel.shape.inspection.compare import Comparison
from edgel.shape.inspection.distances import Points, components, within
from edgel.shape.inspection.template import LINK, SHORTEST, GoldenTemplate

# An outline that is over this share of the length of the part's rim is a neighbour's.
NEIGHBOUR = 0.5
# The rim is broken along this many points at the foot of an outgrowth. A corner that touches it breaks fewer.
FOOT = SHORTEST / 2


def outgrowths(template: GoldenTemplate, compared: Comparison, near: float) -> list[Points]:
    """The outline of each thing on the ground that takes the place of some rim, and is wholly in view.

    Args:
        near: How far from the broken rim an outline may start.
    """
    model, rim = compared.model, template.expected & template.rim
    pitch = template.zones.step * compared.scale
    gaps = compared.broken & rim
    if template.zones.pattern or pitch[gaps].sum() < FOOT * compared.spacing:
        return []
    places, cut_off = compared.surroundings()
    label = components(places, LINK * compared.step)
    foot = components(model.place[gaps], LINK * compared.spacing)
    wide = np.bincount(foot, pitch[gaps])[foot] >= FOOT * compared.spacing
    attached = np.bincount(label, within(places, model.place[gaps][wide], near)) > 0
    small = np.bincount(label) * compared.step < NEIGHBOUR * pitch[rim].sum()
    whole = np.bincount(label, cut_off) == 0
    return [places[label == one] for one in np.flatnonzero(attached & small & whole)]
