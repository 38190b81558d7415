"""What every drawing format comes down to: curves, flattened into short straight pieces."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgel.errors import EdgelError

MAX_DRAWING_BYTES = 32 * 2**20
# Of blocks within blocks, or of SVG's groups and "use" elements.
MAX_NESTING = 32
# With every block and "use" expanded.
MAX_ELEMENTS = 100_000
MAX_POINTS = 2_000_000
# The furthest that a flattened curve may lie from the true one, in millimetres.
FLATNESS = 0.002
# The same as shares of the curve's own size, which bound the number of its points whatever the unit is.
_FINEST, _COARSEST = 1e-6, 1e-3
# Layers for what is not the part. Exploded dimensions and lettering are plain lines, and only this shows it.
_ANNOTATION = re.compile(
    r"(dim|dimension|text|note|annotation|hatch(ing)?|hidden|construction|cent(er|re)|defpoint)s?"
    r"([ _-]?(line|mark)s?)?( \(\w+\))?",
    re.IGNORECASE,
)


@dataclass
class Curves:
    """A drawing's lines, in its own coordinates.

    Attributes:
        unit: Millimetres per coordinate, where the file says or the user does.
        y_up: Whether y runs up the page.
        lines: (N, 2) polylines. A closed one ends where it starts.
        names: For each line, the layers that it is on.
        layers: The names of the layers that have lines, chosen or not.
        annotations: Those that were left out for their names.
        dimensions: The points that linear dimensions measure or pass through.
        texts: The places of text.
    """

    unit: float | None
    y_up: bool
    lines: list[NDArray[np.float64]] = field(default_factory=list)
    names: list[Collection[str]] = field(default_factory=list)
    layers: dict[str, None] = field(default_factory=dict)
    annotations: dict[str, None] = field(default_factory=dict)
    dimensions: list[tuple[float, float]] = field(default_factory=list)
    texts: list[tuple[float, float]] = field(default_factory=list)
    _points: int = 0

    def add(self, points: ArrayLike, names: Collection[str]) -> None:
        """Add one polyline."""
        line = np.asarray(points, np.float64).reshape(-1, 2)
        self._points += len(line)
        if self._points > MAX_POINTS:
            raise EdgelError(f"its curves are over the limit of {MAX_POINTS:,} points: choose layers")
        if not np.isfinite(line).all():
            raise EdgelError("damaged: a coordinate is not a finite number")
        if len(line) > 1:
            self.lines.append(line)
            self.names.append(names)

    def chooses(
        self, names: Collection[str], wanted: Collection[str] | None, own: Collection[str] = ()
    ) -> bool:
        """Whether to read a curve on these layers, or with these names of its ``own``, in any case."""
        self.layers |= dict.fromkeys((*names, *own))
        if wanted is not None and not any(name.casefold() in wanted for name in (*names, *own)):
            return False
        notes = [
            name for name in names if _ANNOTATION.fullmatch(name) and name.casefold() not in (wanted or ())
        ]
        self.annotations |= dict.fromkeys(notes)
        return not notes

    def tolerance(self, size: float, scale: float = 1.0) -> float:
        """How far to flatten a curve of this size, which will be enlarged by ``scale``."""
        return min(max(FLATNESS / (self.unit or 1) / (scale or 1), _FINEST * size), _COARSEST * size)

    def arc(self, centre: NDArray, axes: NDArray, start: float, sweep: float, scale: float = 1.0) -> NDArray:
        """Points ``centre + cos(t) axes[0] + sin(t) axes[1]``, from ``start`` through ``sweep`` radians."""
        radius = float(np.linalg.norm(axes, axis=1).max())
        step = math.sqrt(8 * self.tolerance(radius, scale) / radius) if radius else math.pi
        # A multiple of 4, so that a whole circle has points at its extremes.
        angles = start + np.linspace(0, sweep, 4 * math.ceil(abs(sweep) / step / 4) + 1)
        return centre + np.column_stack([np.cos(angles), np.sin(angles)]) @ axes


def check_expansion(elements: int, nesting: int, what: str) -> None:
    """Refuse a drawing that would grow past the limits when ``what``, such as "blocks", are expanded."""
    if nesting > MAX_NESTING:
        raise EdgelError(f"its {what} contain themselves, or are nested over the limit of {MAX_NESTING} deep")
    if elements > MAX_ELEMENTS:
        raise EdgelError(f"with its {what} expanded, it is over the limit of {MAX_ELEMENTS:,} elements")
