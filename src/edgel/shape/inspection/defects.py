"""From the edges that differ to defects: which are the part's, which belong together, and of what kind."""

from collections.abc import Callable

import numpy as np

from edgel.shape.inspection.compare import MOST_SIGNIFICANT, Comparison
from edgel.shape.inspection.distances import (
    Edges,
    Flags,
    Points,
    Values,
    components,
    count_within,
    nearest,
    neighbours,
    pair,
    smooth_curves,
    straight_runs,
    within,
)
from edgel.shape.inspection.outgrowths import outgrowths
from edgel.shape.inspection.report import EXTRA, MISSING, Defect
from edgel.shape.inspection.template import LINK, SHORTEST, SIGNIFICANT, GoldenTemplate
from edgel.shape.inspection.zones import GROUND, MATERIAL

# An edge is attached to the template's if it comes within the tolerance and this many cells.
ATTACHED = 2.0
# A burr reaches no farther than this share of the part's size. What does is an outgrowth, or the ground.
FARTHEST = 0.14
# A ground with this many edgels, even faint ones, is cluttered. Its edges show through holes, and bend the
# rim where they meet it. There, a burr must break the rim, and this share of it must lie over the gap.
CLUTTER, OVER_GAP = 30, 0.6
# Two outlines that meet are joined by an edge within so many cells of the part's, and of the neighbour's.
CUSP = 1.2, 5.0
# The edge of a shadow is lost within this many cells of the part's, and for up to this many where it crosses
# one at a slant.
MASKING, BRIDGED = 9.0, 30.0
# It does not close on the part, as that of a hole or a stain does: the mean of its normals is this long.
OPEN = 0.3
# An edge is shading if the next level gains this many times as much on it as on the part's, and it is faint.
SOFT, SHADING = 1.2, 0.5
# Pieces of edge are one defect if they are within this many cells and twice the tolerance.
TOGETHER = 4.0
# A defect has at least this many points. One that is attached to no edge is longer than this many cells.
FEWEST, SPECK = 2, 2.5
# With this many edgels of the example's texture beside it, the contrasts of its points must add up to this.
TEXTURED, OVER_SPECKS = 3, 6.0
# Its edges, each counted by its contrast, are this many tolerances long.
EVIDENCE = 2.0
# An edge fades in places as the light changes. It is missing when this share of its curve is not seen.
GONE = 0.5
# A pattern may be off the picture by this share of its edges.
CUT_OFF = 0.1


def find_defects(
    template: GoldenTemplate, compared: Comparison, measured: Callable[[Points], Points]
) -> list[Defect]:
    """The defects, largest first. ``measured`` maps image pixels to where sizes are taken."""
    model, spacing = compared.model, compared.spacing
    rows = np.flatnonzero(template.expected)
    distance, at = nearest(compared.extra.place, model.place[rows])
    near = compared.tolerance + ATTACHED * spacing
    farthest = max(FARTHEST * _length(model.place[rows]), 4 * near)
    own = _on_the_part(compared, distance, near, farthest) & ~_shadows(template, compared, distance)
    own &= ~_cusps(compared, own, distance)
    defects = []
    for outline in outgrowths(template, compared, near + spacing):
        heights, feet = nearest(outline, model.place[rows])
        if heights[tip := heights.argmax()] > farthest:
            size = _length(measured(np.array([outline[tip], model.place[rows[feet[tip]]]])))
            defects.append(_defect(outline, EXTRA, size))
            own &= ~within(compared.extra.place, outline, near)
    obscured = within(model.place, compared.extra.place[~own], near)
    extra, distance, at = compared.extra.place[own], distance[own], rows[at[own]]
    height = ((extra - model.place[at]) * (model.normal[at] * template.outward[at]).conj()).real
    unseen = np.flatnonzero(compared.unseen & ~obscured)
    lengths = np.bincount(template.curve[rows])
    gone = np.bincount(template.curve[unseen], minlength=len(lengths)) >= np.maximum(
        GONE * lengths, SHORTEST / 2
    )

    places = np.concatenate([extra, model.place[unseen]])
    # The template's points may lie closer than the picture's, or further apart, so lengths are compared.
    pitch = template.zones.step * compared.scale
    stretch = np.append(np.full(len(extra), compared.step), pitch[unseen])
    contrast = np.append(compared.extra.contrast[own], model.contrast[unseen])
    evidence = stretch * contrast.clip(max=1)
    together = TOGETHER * spacing + 2 * compared.tolerance
    textured = count_within(extra, model.place[template.texture], together) >= TEXTURED
    for group in _groups(components(places, together)):
        new, lost = group[group < len(extra)], unseen[group[group >= len(extra)] - len(extra)]
        if evidence[group].sum() < EVIDENCE * compared.tolerance:
            continue
        if gone[template.curve[lost]].any() and len(new) * compared.step < pitch[lost].sum() / 2:
            kind, size = MISSING, _length(measured(places[group]))
        elif len(new) < FEWEST or (contrast[new].sum() < OVER_SPECKS and textured[new].mean() > 0.5):
            continue
        elif len(lost) or distance[new].min() <= near:
            tip = new[distance[new].argmax()]
            kind = EXTRA if height[new].sum() > 0 else MISSING
            size = _length(measured(np.array([extra[tip], model.place[at[tip]]])))
        elif _length(places[group]) > max(SPECK * compared.step, compared.speck):
            kind, size = EXTRA, _length(measured(places[group]))
        else:
            continue
        defects.append(_defect(places[group], kind, size))
    outside = model.place[compared.outside]
    if len(outside) > (CUT_OFF * len(rows) if template.zones.pattern else 0):
        defects.append(_defect(outside, MISSING, _length(measured(outside))))
    return sorted(defects, key=lambda defect: -defect.size)


def _on_the_part(compared: Comparison, distance: Values, near: float, farthest: float) -> Flags:
    """Which extra edges belong to the part, and not to the ground.

    The ground's edges end at the rim and leave it whole. A burr takes the rim's place, and stays near it.
    """
    own, off, model = compared.zone == MATERIAL, compared.zone != MATERIAL, compared.model
    edges, distance, outside = compared.extra[off], distance[off], compared.zone[off] == GROUND
    curve = smooth_curves(edges, LINK * compared.step)

    def anywhere(flags: Flags) -> Flags:
        return np.bincount(curve, flags)[curve] > 0

    # Where the examples vary, the foot of a burr is explained, and what is extra starts further out.
    gap, row = nearest(edges.place, model.place[compared.unseen])
    slack = np.append(compared.limit[compared.unseen], 0)[row]
    replaces = anywhere(gap <= np.maximum(near, slack + ATTACHED * compared.spacing))
    ground = ~replaces | anywhere(outside & (distance > farthest))
    around = compared.ground.place[compared.ground.contrast >= SIGNIFICANT / 2]
    if np.sum(~within(around, edges.place[~ground], near)) >= CLUTTER:
        over = _over_gap(compared, compared.unseen, edges.place, distance)
        ground |= np.bincount(curve, over - OVER_GAP)[curve] < 0
        reach = max(near, TOGETHER * compared.spacing)
        ground |= ~anywhere(within(edges.place, model.place[compared.broken], reach))
    else:
        ground &= outside
    own[off] = ~ground
    return own


def _cusps(compared: Comparison, own: Flags, distance: Values) -> Flags:
    """Which extra edges only close the narrow gap between the part and a neighbour that touches it."""
    extra = compared.extra
    neighbour = extra.place[~own & (compared.zone == GROUND) & (extra.contrast >= MOST_SIGNIFICANT)]
    return (distance < CUSP[0] * compared.spacing) & within(
        extra.place, neighbour, CUSP[1] * compared.spacing
    )


def _shadows(template: GoldenTemplate, compared: Comparison, distance: Values) -> Flags:
    """Which extra edges are soft, or run on over the ground and leave the rim whole, as no cover does."""
    inner, step = compared.zone != GROUND, compared.step
    if template.zones.pattern or not inner.any():
        return np.zeros(len(distance), bool)
    # On a dark ground, and where it is soft, a shadow's edge stands out of the noise only at a coarser level.
    own, (coarse, zone) = compared.extra[inner], compared.coarse()
    edges, on_part = Edges.join(own, coarse), np.append(compared.zone[inner], zone) != GROUND
    masked = np.flatnonzero(within(edges.place, compared.model.place[template.expected], MASKING * step))
    short, long = neighbours(edges.place, 2 * LINK * step), neighbours(edges.place[masked], BRIDGED * step)
    run = straight_runs(edges, np.hstack([short, masked[long]]), step)

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(run[: len(values)], values, len(run))[run]

    facing = edges.normal * on_part
    shadow = (total(~on_part) >= SHORTEST / 2) & (total(on_part) > FEWEST)
    shadow &= np.hypot(total(facing.real), total(facing.imag)) >= OPEN * total(on_part)
    over = _over_gap(compared, compared.broken, own.place, distance[inner].clip(min=TOGETHER * step))
    shadow &= total(over - OVER_GAP / 2) <= 0
    # It scatters where it is soft, and its ends curl where they meet the part's own edges.
    traced, wide = (
        pair(compared.extra, each, step, TOGETHER * step, True) for each in (edges[shadow], coarse)
    )
    soft = wide.found & (np.append(coarse.contrast, 0)[wide.row] > SOFT * compared.extra.contrast)
    return traced.found | (soft & (compared.extra.contrast < SHADING) & (compared.zone == MATERIAL))


def _over_gap(compared: Comparison, gaps: Flags, places: Points, distance: Values) -> Flags:
    """Whether the template's edge that is nearest to each place, at this distance, is one of the gaps."""
    return nearest(places, compared.model.place[gaps])[0] <= distance + compared.spacing / 4


def _groups(labels: np.ndarray) -> list[np.ndarray]:
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels)))[:-1]


def _length(places: Points) -> float:
    """The greatest width of some points, to within 2%."""
    return float(np.ptp((places[:, None] * np.exp(1j * np.pi * np.arange(8) / 8)).real, axis=0).max())


def _defect(places: Points, kind: str, size: float) -> Defect:
    points = np.column_stack([places.real, places.imag])
    low, high = points.min(axis=0), points.max(axis=0)
    x, y, width, height = np.append(low - 0.5, high - low + 2).tolist()
    return Defect((x, y, width, height), kind, size, points.astype(float))
