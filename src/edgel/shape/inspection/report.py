"""What an inspection returns."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

MISSING, EXTRA = "missing", "extra"


@dataclass(frozen=True, eq=False)
class Defect:
    """One place where a part differs from its model.

    Attributes:
        box: COCO ``x, y, w, h`` in image pixels.
        kind: ``missing`` for a chip, or for a hole or mark that is not there. ``extra`` for a burr, or for a
            hole or mark that the model lacks.
        size: How deep a chip is or how high a burr; how long a whole hole or mark. In the report's unit.
        points: (N, 2) image pixels on the edges that differ.
    """

    box: tuple[float, float, float, float]
    kind: str
    size: float
    points: NDArray[np.float64]

    def __repr__(self) -> str:
        box = ", ".join(f"{value:.0f}" for value in self.box)
        return f"Defect({self.kind}, size={self.size:.2f}, box=({box}))"


@dataclass(frozen=True, eq=False)
class Report:
    """How one match differs from its model.

    Attributes:
        defects: Largest first. A good part has none.
        deviation: (P,) how far the part's edge lies from each point of ``match.outline``: positive outwards,
            as at a burr. NaN where no edge was seen.
        tolerance: How far a plain stretch of edge was allowed to lie from the model's.
        unit: Of sizes, deviations and the tolerance: ``mm`` for a match on a plane, else ``px``.
    """

    defects: tuple[Defect, ...]
    deviation: NDArray[np.float64]
    tolerance: float
    unit: str

    @property
    def good(self) -> bool:
        """Whether there is no defect."""
        return not self.defects

    def __repr__(self) -> str:
        return f"Report({list(self.defects)}, tolerance={self.tolerance:.2f} {self.unit})"
