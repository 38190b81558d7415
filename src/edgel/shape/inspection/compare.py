"""A template's edges against a picture's: which are not seen, and which the template does not explain."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from edgel.edgels import Edgels, EdgelSource, Window
from edgel.shape.inspection.distances import Edges, Flags, Pairs, Points, Values, pair, spread_along, within
from edgel.shape.inspection.placement import GivenTolerance, Placement
from edgel.shape.inspection.reference import COARSEST, NOISY, is_clear
from edgel.shape.inspection.template import (
    DISTINCT,
    LINK,
    PRESENT,
    REACH,
    SHORTEST,
    SIGNIFICANT,
    GoldenTemplate,
    polarity,
    texture_level,
)
from edgel.shape.inspection.tolerance import TIMES_USUAL, own_tolerance, shared_deviation
from edgel.shape.inspection.zones import BLIND, GROUND, HOLE, MATERIAL

# The picture is read this far round the box, as a share of its longer side and in cells at the least.
SURROUNDINGS, LEAST_SURROUNDINGS = 0.15, 12
# Where its rim is broken, it is read this far, to tell what grows from the part from what touches it.
FARTHER = 0.6
# In cells: the least tolerance.
LEAST_TOLERANCE = 0.5
# A part whose tolerance is wide is rough, and has specks that are up to this many tolerances long.
ROUGH_SPECK = 1.5
# An edgel may stray by this many cells for each radian of noise in its angle.
NOISE_GAIN = 4.0
# A bend may move by this share of its drift, and by this many times what the picture's blur predicts.
DRIFT_SHARE, DRIFT_GAIN = 0.6, 1.3
# However rough or changeable the part is, an edge of this share of its strong contrast matters.
MOST_SIGNIFICANT = 0.6
# An edge of the template explains one in the picture if it has this share of its contrast.
EXPLAINS = 0.2
# Another edge that meets one of the part bends it by up to this many cells. One that runs beside it merges
# with it from twice as far, into an edge with under this share of the most contrast within so many cells.
BENT, WEAKER, BESIDE = 1.0, 0.8, 4.0
# At the next level a sharp step has about this many times its gradient. Fine teeth and print have less.
STEP_GAIN = 1.15
# No edgel is found within this many cells of the picture's border.
BORDER = 2.5


@dataclass(frozen=True, eq=False)
class Comparison:
    """A placed template and a picture, in image pixels.

    Attributes:
        model: The template's edges, placed.
        scale: The image's pixels to one of the model's, across each of them.
        deviation: Of the picture's edge from each of them, outwards; NaN for none.
        limit: How far that may be.
        unseen: Which are expected, and have no edge within their tolerance.
        broken: Which of those are not merely bent by another edge.
        outside: Which are expected, and are off the picture.
        extra: The picture's significant edges that no edge of the template explains.
        zone: Of each of those.
        ground: The unexplained edges round the part, however faint.
        coarse: Reads the edges of the pyramid's next level that are clear of the template's, and their zones.
        surroundings: Reads the places of the ground's strong edges farther round the part, and which of them
            are where the reading ends.
        step: The spacing of the picture's edgels.
        spacing: That or the template's, whichever is more.
        tolerance: Of a plain stretch of edge.
        speck: The length of the longest hole or mark that is tolerated.
    """

    model: Edges
    scale: Values
    deviation: Values
    limit: Values
    unseen: Flags
    broken: Flags
    outside: Flags
    extra: Edges
    zone: np.ndarray
    ground: Edges
    coarse: Callable[[], tuple[Edges, np.ndarray]]
    surroundings: Callable[[], tuple[Points, Flags]]
    step: int
    spacing: float
    tolerance: float
    speck: float


def compare(
    template: GoldenTemplate,
    place: Placement,
    source: EdgelSource,
    given: GivenTolerance | None,
    mark: float = SIGNIFICANT,
) -> Comparison:
    """Pair the edges both ways, and judge each pair against the given tolerance, or the part's own.

    Args:
        mark: The contrast from which an edge on a smooth part matters.
    """
    model, scale = place.edges(template.edges)
    own_step = template.zones.step * float(np.median(scale))
    window = _window(template, place, SURROUNDINGS, source.size)
    level, picture = _picture(model[template.expected], source, window)
    step = 2**level
    spacing = max(step, own_step)
    clearance = _clearance(model.place, source.size)
    judged = template.expected & (clearance > BORDER * step)

    gain = _gain(model[judged], picture, spacing)
    picture = replace(picture, contrast=picture.contrast / gain)
    picture = picture[picture.contrast >= PRESENT * SIGNIFICANT]
    sign = polarity(model[judged], picture[picture.contrast >= SIGNIFICANT], spacing)
    picture = replace(picture, normal=(sign or 1) * picture.normal)
    allowed = np.zeros(len(model)) if given is None else given.in_pixels(scale)
    reach = REACH * spacing + allowed.max()
    seen = _seen(model, picture, step, reach, bool(sign))

    steady = judged & seen.found & (template.spread <= np.quantile(template.spread[template.expected], 0.7))
    gap, drift = seen.gap[steady], (template.drift * scale)[steady]
    bias, blur = shared_deviation(gap, drift, spacing)
    noise = LEAST_TOLERANCE * step
    if given is None:
        spread = template.spread * scale
        rest = gap - bias - blur * drift
        tolerance = max(noise, own_tolerance(model[steady], rest, spread[steady], spacing))
        model = replace(model, place=model.place + bias * model.normal)
        limit = np.hypot(tolerance, spread)
    else:
        bias, limit = 0.0, np.maximum(allowed, noise)
        tolerance = float(np.median(limit))
    bends = template.bend * scale * max(DRIFT_SHARE, DRIFT_GAIN * abs(blur))
    limit = np.sqrt(limit**2 + (NOISE_GAIN * own_step * model.sigma) ** 2) + bends * (template.bend > 0.1)

    def inside(pairs: Pairs, limit: Values, sigma: Values) -> Flags:
        return pairs.found & (np.abs(pairs.gap) <= np.hypot(limit, NOISE_GAIN * step * sigma))

    sigma = np.append(picture.sigma, 0)[seen.row]
    # The contrast of the rim and of the holes changes with the ground.
    beyond = template.edges.place + 2 * template.zones.step * template.outward * template.edges.normal
    inner = judged & ~template.rim & (template.zones.at(beyond) != HOLE)
    contrast = np.where(seen.found, np.append(picture.contrast, 0)[seen.row], 0)
    change = _change(model[inner], contrast[inner])
    significant = min(max(change, SIGNIFICANT), MOST_SIGNIFICANT)
    unseen = (
        judged
        & (template.rim | (model.contrast >= significant))
        & ~inside(replace(seen, gap=seen.gap - bias), limit, sigma)
    )
    broken = unseen & ~_bent(model.place, seen.gap - bias, contrast * judged, unseen, spacing)
    zone = template.zones.at(place.to_model(picture.place))
    picture, zone = picture[zone != BLIND], zone[zone != BLIND]
    extra = np.ones(len(picture), bool)
    # A faint edge of the template does not explain a strong one. Stronger ones are tried first.
    for rows in (np.flatnonzero(template.expected), np.flatnonzero(~template.expected)):
        if len(rows):
            known = pair(picture[extra], model[rows], own_step, limit.max(), bool(sign))
            alike = model.contrast[rows][known.row] >= EXPLAINS * picture.contrast[extra]
            extra[extra] = ~(alike & inside(known, limit[rows][known.row], picture.sigma[extra]))
    area = np.sum(template.zones.cells == MATERIAL) * (own_step / step) ** 2
    least = max(change, texture_level(picture.contrast[extra & (zone == MATERIAL)], area))
    least = np.clip(least, np.where(zone == MATERIAL, mark, SIGNIFICANT), MOST_SIGNIFICANT)
    extra &= picture.sigma <= DISTINCT
    ground = picture[extra & (zone == GROUND)]
    extra &= picture.contrast >= least
    deviation = np.where(seen.found, seen.gap * template.outward, np.nan)
    outside = template.expected & (clearance < -limit)

    def coarse() -> tuple[Edges, np.ndarray]:
        edges = Edges.of(_clear_of_noise(source.edgels(level + 1, window)))
        contrast = edges.contrast / max(_gain(model[judged], edges, 2 * spacing), STEP_GAIN * gain)
        edges = replace(edges, normal=(sign or 1) * edges.normal, contrast=contrast)
        edges = edges[~within(edges.place, model.place[template.expected], LINK * spacing)]
        return edges, template.zones.at(place.to_model(edges.place))

    def surroundings() -> tuple[Points, Flags]:
        left, top, right, bottom = wider = _window(template, place, FARTHER, source.size)
        edges = Edges.of(_clear_of_noise(source.edgels(level, wider)))
        at = edges.place[edges.contrast >= MOST_SIGNIFICANT * gain]
        at = at[template.zones.at(place.to_model(at)) == GROUND]
        at = at[~within(at, model.place[template.expected & ~unseen], 2 * spacing)]
        inset = np.minimum(
            _clearance(at - (left + 1j * top), (right - left, bottom - top)), _clearance(at, source.size)
        )
        return at, inset < 2 * BORDER * step

    return Comparison(
        model,
        scale,
        deviation,
        limit,
        unseen,
        broken,
        outside,
        picture[extra],
        zone[extra],
        ground,
        coarse,
        surroundings,
        step,
        spacing,
        tolerance,
        tolerance if given else ROUGH_SPECK * tolerance,
    )


def _window(template: GoldenTemplate, place: Placement, share: float, size: tuple[int, int]) -> Window:
    """The bounds in the picture of the box and its surroundings, which may reach past the horizon."""
    height, width = np.array(template.zones.cells.shape) * template.zones.step / 2
    margin = 0 if template.zones.pattern else max(2 * share * max(width, height), LEAST_SURROUNDINGS)
    along = np.linspace(-1, 1, 5)
    frame = place.to_image((along * (width + margin) + 1j * along[:, None] * (height + margin)).ravel())
    if np.isnan(frame).any():
        return 0, 0, size[0] - 1, size[1] - 1
    return frame.real.min(), frame.imag.min(), frame.real.max(), frame.imag.max()


def _clear_of_noise(edgels: Edgels) -> Edgels:
    return edgels[(edgels.sigma < NOISY) & (edgels.weight > 0)]


def _picture(model: Edges, source: EdgelSource, window: Window) -> tuple[int, Edges]:
    """The finest level that shows the part clearly, and its edges in a window."""
    for level in range(COARSEST + 1):
        found = _clear_of_noise(source.edgels(level, window))
        pairs = pair(model[:: 1 + len(model) // 500], Edges.of(found), 2**level, 3 * 2**level, signed=False)
        if level == 0:
            finest = found
        if is_clear(found[pairs.row[pairs.found]]):
            return level, Edges.of(found)
    return 0, Edges.of(finest)


def _gain(model: Edges, picture: Edges, spacing: float) -> float:
    """The picture's contrast where the template's is 1."""
    model, gain = model[:: 1 + len(model) // 1000], 0.0
    # The second round is not misled by faint texture beside an edge.
    for _ in range(2):
        strong = picture[picture.contrast >= gain / 2]
        pairs = pair(model, strong, spacing, 3 * spacing, signed=False)
        if not pairs.found.any():
            break
        ratios = strong.contrast[pairs.row[pairs.found]] / model.contrast[pairs.found]
        gain = float(np.quantile(ratios, 0.5 if gain else 0.7))
    return gain or 1.0


def _seen(model: Edges, picture: Edges, step: int, reach: float, signed: bool) -> Pairs:
    """For each of the template's edges, the nearest in the picture that is not much fainter."""
    row, distance, gap = np.zeros(len(model), np.intp), np.full(len(model), np.inf), np.zeros(len(model))
    octave = np.floor(np.log2(model.contrast.clip(SIGNIFICANT, 1)) + 0.5)
    for power in np.unique(octave):
        own, rows = octave == power, np.flatnonzero(picture.contrast >= PRESENT * 2**power)
        pairs = pair(model[own], picture[rows], step, reach, signed)
        row[own], distance[own], gap[own] = np.append(rows, 0)[pairs.row], pairs.distance, pairs.gap
    return Pairs(row, distance, gap)


def _change(model: Edges, contrast: Values) -> float:
    """The most contrast that an edge may gain or lose with the light, given how the others' has changed."""
    there = contrast > 0
    if there.sum() < SHORTEST:
        return 0.0
    model, contrast = model[there], contrast[there]
    # Light falls off smoothly across a part, which is no change of the part.
    terms = model.contrast * np.array([np.ones(len(model)), model.place.real, model.place.imag])
    change = np.abs(contrast - np.linalg.lstsq(terms.T, contrast)[0] @ terms)
    return TIMES_USUAL * float(np.quantile(change, 0.75))


def _bent(places: Points, gap: Values, contrast: Values, unseen: Flags, spacing: float) -> Flags:
    """Which edges, of those near an unseen one, may only have merged with an edge beside them.

    A burr has the part's tone, so its edge is as strong as the rim. Two steps that merge give a weaker one.
    """
    near, strongest = within(places, places[unseen], BESIDE * spacing), np.zeros(len(places))
    strongest[near] = spread_along(contrast[near], places[near], BESIDE * spacing)
    return (contrast > 0) & (np.abs(gap) <= BENT * spacing * np.where(contrast < WEAKER * strongest, 2, 1))


def _clearance(places: Points, size: tuple[float, float]) -> Values:
    """How far inside the picture each place is."""
    across, down = np.abs(places.real - (size[0] - 1) / 2), np.abs(places.imag - (size[1] - 1) / 2)
    return np.minimum(size[0] / 2 - across, size[1] / 2 - down)
