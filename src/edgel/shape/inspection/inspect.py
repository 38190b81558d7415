"""One match against its model's golden template."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import EdgelSource
from edgel.errors import EdgelError
from edgel.shape.examples import Box
from edgel.shape.inspection.compare import compare
from edgel.shape.inspection.defects import find_defects
from edgel.shape.inspection.distances import nearest
from edgel.shape.inspection.placement import GivenTolerance, Placement
from edgel.shape.inspection.reference import Reference
from edgel.shape.inspection.report import Report
from edgel.shape.inspection.template import LINK, template_of
from edgel.shape.matches import Match

# At least this share of the outline of a model's own match lies on its template.
OWN_OUTLINE = 0.7


def inspect(
    reference: Reference | None,
    box: Box,
    example_points: Callable[[NDArray], NDArray],
    pixels_per_mm: float | None,
    source: EdgelSource,
    match: Match,
    tolerance: float | str | None,
) -> Report:
    """The work of :meth:`edgel.Model.inspect`, whose model gives the first four arguments."""
    reference = checked(reference)
    if not isinstance(match, Match):
        raise EdgelError(f"inspect takes one match, such as model.find(image)[0], not {type(match).__name__}")
    if match.plane is not None:
        match.plane.check_size(*source.size)
    per_mm = None if match.plane is None else pixels_per_mm
    unit = "mm" if per_mm else "px"
    given = None if tolerance is None else GivenTolerance.parse(tolerance, unit, pixels_per_mm)

    placement = Placement.about(box, lambda points: match.to_pixels(example_points(points)))
    template = template_of(reference, placement.scale)
    compared = compare(template, placement, source, given)
    defects = find_defects(template, compared, lambda at: placement.to_model(at) / per_mm if per_mm else at)

    pixels = compared.scale * per_mm if per_mm else np.ones_like(compared.scale)
    reach = LINK * max(template.zones.step * compared.scale.max(), 1)
    distance, rows = nearest(match.outline @ (1, 1j), compared.model.place, reach)
    if np.isfinite(distance).mean() < OWN_OUTLINE:
        raise EdgelError("this match is of another model: after find_all, inspect with models[match.model]")
    deviation = np.where(np.isfinite(distance), (compared.deviation / pixels)[rows], np.nan)
    return Report(tuple(defects), deviation, compared.tolerance / float(np.median(pixels)), unit)


def checked(reference: Reference | None) -> Reference:
    """A model's reference, or an error that says why it has none."""
    if reference is None:
        raise EdgelError(
            "this model has no reference edges to inspect against: it is of a kind of object, or from a file "
            "of version 1. Learn the part again, as a rigid one if there are several examples"
        )
    return reference
