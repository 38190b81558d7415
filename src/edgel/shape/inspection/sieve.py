"""The second test of ``exact=True``: a match must pass inspection."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from edgel.edgels import Edgels, EdgelSource
from edgel.errors import EdgelError
from edgel.shape.examples import Box
from edgel.shape.inspection.compare import compare
from edgel.shape.inspection.defects import find_defects
from edgel.shape.inspection.distances import Flags
from edgel.shape.inspection.placement import Placement
from edgel.shape.inspection.reference import FAINTEST, UNMARKED, Reference
from edgel.shape.inspection.template import SIGNIFICANT, template_of
from edgel.shape.matches import Matches
from edgel.shape.perspective.homography import Matrix, transform
from edgel.shape.rigid.matcher import RigidMatcher
from edgel.shape.rigid.part import MOST_POINTS

# A mark is foreign if it is this many times as strong as the faintest that the model would have kept.
ABOVE_FAINTEST = 1.6


@dataclass(frozen=True, eq=False)
class Sieve:
    """Tells the matches of one part that have no defect.

    Attributes:
        reference, box: The model's.
        mark: The contrast from which a foreign edge on a smooth part rejects it.
    """

    reference: Reference
    box: Box
    mark: float

    @classmethod
    def of(cls, matcher: RigidMatcher, reference: Reference | None, box: Box) -> "Sieve":
        """For a model's fields. A file of version 1 has no reference, and its contours stand in."""
        mark = ABOVE_FAINTEST * max(matcher.faintest, FAINTEST)
        if reference is None:
            return cls(_stand_in(matcher.contours, box), box, mark)
        return cls(reference, box, min(mark, SIGNIFICANT))

    def passed(self, source: EdgelSource, matches: Matches, limit: int | None = None) -> Flags:
        """Which of some matches of the model's own pixels pass, up to a limit of the best."""
        passed = np.zeros(len(matches), bool)
        for row in np.argsort(-matches.score, kind="stable"):
            if passed.sum() == limit:
                break
            passed[row] = self._flawless(source, matches.homography[row])
        return passed

    def _flawless(self, source: EdgelSource, homography: Matrix) -> bool:
        placement = Placement.about(self.box, partial(transform, homography))
        scale = placement.scale
        try:
            template = template_of(self.reference, scale)
        except EdgelError:
            # A part that is all specks or faint edges has no template, and only the first test judges it.
            return True
        if np.isnan(placement.to_image(template.edges.place)).any():
            return False
        compared = compare(template, placement, source, None, self.mark)
        return not find_defects(template, compared, lambda places: places)


def _stand_in(contours: Sequence[Edgels], box: Box) -> Reference:
    """A reference from the finest contour that is too short to have been thinned."""
    last = len(contours) - 1
    level = next((level for level in range(last) if len(contours[level]) < MOST_POINTS / 2), last)
    marks = np.full([max(round(side / 2**level), 1) for side in (box[3], box[2])], UNMARKED, np.uint8)
    return Reference((contours[level],), contours[min(level + 1, last)], level, marks)
