"""Inspected parts and their defects, drawn on their picture."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from edgel.draw.overlays import Picture, plain_picture
from edgel.shape.inspection.report import EXTRA, MISSING, Report
from edgel.shape.matches import Matches

GOOD, REJECTED = (0, 220, 0), (255, 40, 40)
INKS = {MISSING: (0, 170, 255), EXTRA: (255, 150, 0)}
# Lines and text grow with the picture, from this many pixels across.
_PLAIN_SIZE = 700
# A defect's box stands off by this many lines, so that the defect itself can be seen.
_CLEARANCE = 4
# Only so many of a part's defects, the largest, are labelled.
_MOST_LABELS = 12


def defects_picture(image: Any, matches: Matches, reports: Sequence[Report]) -> Picture:
    """Good parts boxed in green and the others in red; what is missing in blue, and extra in orange."""
    canvas = Image.fromarray(plain_picture(image))
    pen, width = ImageDraw.Draw(canvas), max(1, round(max(canvas.size) / _PLAIN_SIZE))
    font, gap = ImageFont.load_default(11 * width), _CLEARANCE * width
    for match, report in zip(matches, reports, strict=True):
        left, top, wide, high = match.box
        pen.rectangle(
            (left, top, left + wide, top + high), None, GOOD if report.good else REJECTED, width + 1
        )
        for rank, defect in enumerate(report.defects):
            (left, top, wide, high), ink = defect.box, INKS[defect.kind]
            pen.point(np.rint(defect.points).ravel().tolist(), ink)
            pen.rectangle((left - gap, top - gap, left + wide + gap, top + high + gap), None, ink, width)
            if rank < _MOST_LABELS:
                label = f"{defect.kind} {defect.size:.{1 if report.unit == 'px' else 2}f} {report.unit}"
                place = (
                    max(min(left - gap, canvas.width - font.getlength(label)), 0),
                    top + high + gap + width,
                )
                pen.text(place, label, ink, font, stroke_width=width, stroke_fill="black")
    return np.array(canvas)
