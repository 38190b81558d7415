"""Oriented edge points: the type in which the depth job and the shape job meet."""

from dataclasses import dataclass, fields
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from edgel.errors import EdgelError

Floats = NDArray[np.float32]
# Left, top, right, bottom, in pixels of the full image.
Window = tuple[float, float, float, float]


@dataclass(frozen=True, eq=False)
class Edgels:
    """Edge points as parallel float32 arrays, each of shape (N,).

    Attributes:
        x, y: Sub-pixel position in the full image, whichever pyramid level they came from.
        angle: ``arctan2(ny, nx)`` in radians, y down, of the normal that points to the lighter side of a
            photograph's edge or the nearer side of a jump.
        sigma: Standard deviation of ``angle``.
        weight: Strength: the gradient's magnitude in a photograph, the probability at a jump. Only ratios
            within one source mean anything.
    """

    x: Floats
    y: Floats
    angle: Floats
    sigma: Floats
    weight: Floats

    def __post_init__(self) -> None:
        for field in fields(self):
            values = np.ascontiguousarray(getattr(self, field.name), np.float32)
            if values.shape != (np.size(self.x),):
                raise EdgelError(f"{field.name} has shape {values.shape}; expected ({np.size(self.x)},)")
            object.__setattr__(self, field.name, values)

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, index: Any) -> "Edgels":
        """The edgels that a mask, slice or array of indices selects."""
        return Edgels(self.x[index], self.y[index], self.angle[index], self.sigma[index], self.weight[index])

    def within(self, window: Window) -> "Edgels":
        """The edgels that lie in a window."""
        left, top, right, bottom = window
        return self[(self.x >= left) & (self.x <= right) & (self.y >= top) & (self.y <= bottom)]


@runtime_checkable
class EdgelSource(Protocol):
    """An image as learning and voting see it: a pyramid of edgels, each level half the size of the last."""

    @property
    def size(self) -> tuple[int, int]:
        """Width and height of the full image."""

    def edgels(self, level: int = 0, window: Window | None = None) -> Edgels:
        """Edgels about ``2**level`` pixels apart along each edge, all of them or those in a window."""
