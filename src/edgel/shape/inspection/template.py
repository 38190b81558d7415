"""The golden template: a good part's mean edges, and how far each may stray."""

import math
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from edgel.errors import EdgelError
from edgel.shape.inspection.coarsening import coarsened
from edgel.shape.inspection.distances import (
    Edges,
    Flags,
    Pairs,
    Points,
    Rows,
    Values,
    components,
    nearest,
    neighbours,
    pair,
    spread_along,
    straight_runs,
)
from edgel.shape.inspection.reference import Reference
from edgel.shape.inspection.zones import BLIND, GROUND, MATERIAL, Zones, map_zones

# An edge matters from this share of the part's strong contrast, and from 1 / DISTINCT times the noise.
SIGNIFICANT, DISTINCT = 0.25, 0.16
# Edgels that cover more than this share of an area are its texture. What matters is this many times stronger.
TEXTURE_DENSITY, OVER_TEXTURE = 0.06, 2.5
# Points this many cells apart are on one curve, and a curve of fewer points is a speck.
LINK, SHORTEST = 2.9, 10
# An edge is sought within this many cells of where it should be.
REACH = 10.0
# An edge is there if it has this share of the contrast that is expected of it.
PRESENT = 0.2
# An edge that this share of the examples have is expected of every part.
USUAL = 0.8
# An outline is closed by faint edges that go on in line within this many cells, and by so many examples. It
# had a gap if it then holds this many times the area.
BRIDGE, OUTLINES, LEAKED = 4.0, 5, 1.5
# Edges keep their polarity if this share of them agree on it.
AGREED = 0.9
# Blur moves an edge by at most this many cells before it merges with the next.
FARTHEST_DRIFT = 2.0

_NO_EDGES = "the examples have no clear edges in common, so there is nothing to inspect against"


@dataclass(frozen=True, eq=False)
class GoldenTemplate:
    """The edges that a good part has or may have, in the model's pixels from the centre of its box.

    Attributes:
        expected: Which of them every good part has.
        texture: Which are specks or faint edges on the material. They come and go with the light.
        outward: 1 where the normal points out of the material, else -1.
        rim: Which are on the outer rim.
        curve: The label of each one's curve, among those that are expected.
        spread: How far each may lie from its mean place, as the examples showed.
        drift: How far along its normal blur moves it, by one level of the pyramid.
        bend: The most that this moves any edge near it.
    """

    edges: Edges
    expected: Flags
    texture: Flags
    outward: Values
    rim: Flags
    curve: Rows
    spread: Values
    drift: Values
    bend: Values
    zones: Zones


_TEMPLATES: WeakKeyDictionary[Reference, dict[int, GoldenTemplate]] = WeakKeyDictionary()


def template_of(reference: Reference, scale: float) -> GoldenTemplate:
    """The template of some examples, for a picture with this many pixels to one of theirs. It is kept."""
    levels = max(round(-math.log2(scale)) - reference.level, 0)
    # However small the part is in the picture, its template keeps some cells.
    levels = min(levels, max(int(math.log2(min(reference.marks.shape) / SHORTEST)), 0))
    made = _TEMPLATES.setdefault(reference, {})
    if levels not in made:
        made[levels] = _template(coarsened(reference, levels))
    return made[levels]


def polarity(own: Edges, others: Edges, spacing: float) -> int:
    """1 if the strong edges among others are lighter on the same side as ours, -1 if reversed, 0 if mixed."""
    own = own[:: 1 + len(own) // 1000]
    pairs = pair(own, others, spacing, 2 * spacing, signed=False)
    rows, normal = pairs.row[pairs.found], own.normal[pairs.found]
    same = (others.normal[rows] * normal.conj()).real > 0
    share = np.average(same, weights=others.contrast[rows]) if len(rows) else 0.5
    return int(share >= AGREED) - int(share <= 1 - AGREED)


def texture_level(contrast: Values, cells: float) -> float:
    """The contrast from which an edge stands out of a texture that has these edgels in so many cells."""
    rank = max(round(TEXTURE_DENSITY * cells), SHORTEST)
    return OVER_TEXTURE * float(np.sort(contrast)[-rank]) if len(contrast) >= rank else 0.0


def _template(reference: Reference) -> GoldenTemplate:
    step, (first, *views) = 2**reference.level, map(Edges.of, reference.views)
    strong = _on_curves(first, step)
    measured = [_measured(first, first[strong], view, step) for view in views]
    gaps = np.array([np.zeros(len(first)), *(np.where(each.found, each.gap, np.nan) for each in measured)])
    counts, mean = np.isfinite(gaps).sum(axis=0), np.nanmean(gaps, axis=0)
    # The examples vote on what is expected. Only what is strong in the first can be.
    strong &= counts >= USUAL * len(gaps)
    if strong.sum() < SHORTEST:
        raise EdgelError(_NO_EDGES)
    variance = np.nansum((gaps - mean) ** 2, axis=0) / np.maximum(counts - 1, 1)
    spread = np.zeros(len(first))
    spread[strong] = spread_along(np.sqrt(variance[strong]), first.place[strong], LINK * step)
    spread *= _prediction_factor(len(gaps))

    blurred = pair(first, Edges.of(reference.blurred), 2 * step, FARTHEST_DRIFT * step, signed=True)
    bend = np.where(blurred.found, blurred.distance, FARTHEST_DRIFT * step)
    bend[strong] = spread_along(bend[strong], first.place[strong], LINK * step)

    edges = replace(first, place=first.place + mean * first.normal)
    zones, outward, rim = _zones(edges, strong, views, reference.marks, step)
    sides = _scattered(outward, strong)
    sides[~strong] = outward[nearest(edges.place[~strong], edges.place[strong])[1]]
    rim = _scattered(rim, strong)
    zone = zones.at(edges.place)
    expected = (
        strong & (zone != BLIND) & (rim | (zones.at(edges.place - 2 * step * sides * edges.normal) != GROUND))
    )
    if not expected.any():
        raise EdgelError(_NO_EDGES)
    curve = _scattered(components(edges.place[expected], LINK * step), expected)
    # What only later examples have, such as a glint, is allowed but not expected.
    for view in views:
        view = view[view.contrast >= SIGNIFICANT / 2]
        edges = Edges.join(edges, view[~pair(view, edges, step, step / 2, signed=False).found])
    more = (0, len(edges) - len(first))
    columns = (expected, ~strong & (zone == MATERIAL), sides, rim, curve, spread, blurred.gap, bend)
    expected, texture, sides, rim, curve, spread, gap, bend = (np.pad(column, more) for column in columns)
    return GoldenTemplate(edges, expected, texture, sides, rim, curve, spread, gap, bend, zones)


def _on_curves(edges: Edges, step: int) -> Flags:
    """Which edges are significant, and more than a speck."""
    area = float(np.ptp(edges.place.real) * np.ptp(edges.place.imag)) / step**2 if len(edges) else 0
    least = min(max(SIGNIFICANT, texture_level(edges.contrast[edges.contrast < 0.5], area)), 0.5)
    strong = (edges.contrast >= least) & (edges.sigma <= DISTINCT)
    curve = components(edges.place[strong], LINK * step)
    strong[strong] = np.bincount(curve)[curve] >= SHORTEST
    return strong


def _measured(first: Edges, strong: Edges, view: Edges, step: int) -> Pairs:
    """Where another example has the first one's edges."""
    view = view[view.contrast >= PRESENT]
    sign = polarity(strong, view, step)
    return pair(first, replace(view, normal=(sign or 1) * view.normal), step, REACH * step / 2, bool(sign))


def _zones(
    edges: Edges, strong: Flags, others: list[Edges], marks: NDArray, step: int
) -> tuple[Zones, Values, Flags]:
    """What ``map_zones`` makes of the strong edges or, if their outline has a gap, of more."""
    plain = map_zones(edges[strong], edges.place[strong], marks, step)
    # An outline fades where the ground has the part's tone, and a neighbour breaks it in one example only.
    runs = straight_runs(edges, neighbours(edges.place, BRIDGE * step), step)
    walls = edges.place[np.isin(runs, runs[strong])]
    if others:
        walls = np.append(walls, _shared([edges, *others][:OUTLINES], step))
    closed = map_zones(edges[strong], walls, marks, step)
    return closed if closed[0].area > LEAKED * plain[0].area else plain


def _shared(views: list[Edges], step: int) -> Points:
    """The places of each example's significant edges that most of the examples have."""
    places = []
    for view in views:
        own = view[_on_curves(view, step)]
        others = sum(_measured(own, own, other, step).found for other in views if other is not view)
        places.append(own.place[1 + others > len(views) / 2])
    return np.concatenate(places)


def _prediction_factor(count: int) -> float:
    """Standard deviations of a sample within which nearly every further part lies. Few need more."""
    return (3 + 3 / max(count - 1, 1)) * math.sqrt(1 + 1 / count)


def _scattered(values: np.ndarray, where: Flags) -> np.ndarray:
    whole = np.zeros(len(where), values.dtype)
    whole[where] = values
    return whole
