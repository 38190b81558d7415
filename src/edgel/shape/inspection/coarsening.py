"""A reference as a coarser camera would see it. A drawing is several times finer than most pictures."""

from dataclasses import replace

import numpy as np

from edgel.edgels import Edgels
from edgel.shape.inspection.distances import Edges, neighbours
from edgel.shape.inspection.reference import Reference

# A mean along a curve over this many cells each way rounds it as a sharp lens and the Sobel filter do.
ROUNDING = 1.55
# Two edges whose normals have a cosine under this are the two sides of something, and stay apart.
OPPOSITE = -0.3


def coarsened(reference: Reference, levels: int) -> Reference:
    """The reference so many levels of the pyramid higher."""
    if not levels:
        return reference
    level, marks = reference.level + levels, reference.marks
    return Reference(
        tuple(_rounded(view, 2**level) for view in reference.views),
        _rounded(reference.views[0], 2 ** (level + 1)),
        level,
        marks[np.ix_(*(_centred_samples(side, 2**levels) for side in marks.shape))],
    )


def _centred_samples(side: int, stride: int) -> np.ndarray:
    count = max(round(side / stride), 1)
    return (
        np.rint((side - 1) / 2 + stride * (np.arange(count) - (count - 1) / 2)).astype(int).clip(0, side - 1)
    )


def _rounded(edgels: Edgels, step: int) -> Edgels:
    """Edgels a step apart, each the mean of its stretch of curve."""
    edges = _thinned(Edges.of(edgels), step / 4)
    first, second = neighbours(edges.place, ROUNDING * step)
    alike = (edges.normal[first] * edges.normal[second].conj()).real > OPPOSITE
    own, other = np.append(first[alike], second[alike]), np.append(second[alike], first[alike])
    terms = edges.contrast[:, None] * np.column_stack([edges.place, edges.normal, np.ones(len(edges))])
    np.add.at(terms, own, terms[other])
    place, normal, total = terms.T
    edges = _thinned(replace(edges, place=place / total, normal=normal), step)
    columns = edges.place.real, edges.place.imag, np.angle(edges.normal), edges.sigma, edges.contrast
    return Edgels(*np.array(columns, np.float32))


def _thinned(edges: Edges, side: float) -> Edges:
    """The strongest edge in each square of this side."""
    edges = edges[np.argsort(-edges.contrast, kind="stable")]
    return edges[np.unique(np.round(edges.place / side), return_index=True)[1]]
