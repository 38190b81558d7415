"""The part of a scene in which the caller wants objects."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgel.depth.objects.measure import Bodies
from edgel.depth.surfaces.frame import CutFrame, Mask
from edgel.errors import EdgelError


@dataclass(frozen=True)
class Bounds:
    """Where an object's centre may lie, and how small it may be.

    Attributes:
        region: COCO ``x, y, w, h`` in pixels.
        depths: ``low, high`` in metres along the camera's axis.
        min_size: The least longest side of its box, in metres.
    """

    region: Sequence[float] | None = None
    depths: Sequence[float] | None = None
    min_size: float = 0.0

    def __post_init__(self) -> None:
        if self.region is not None:
            region = _numbers("region", self.region, "x, y, w, h")
            if not (region[2] > 0 and region[3] > 0 and math.isfinite(region[0] + region[1])):
                raise EdgelError(f"region needs a width and a height over 0, not {self.region!r}")
            object.__setattr__(self, "region", region)
        if self.depths is not None:
            depths = _numbers("depths", self.depths, "low, high")
            if not 0 <= depths[0] < depths[1]:
                raise EdgelError(f"depths are metres, with 0 <= low < high, not {self.depths!r}")
            object.__setattr__(self, "depths", depths)
        (size,) = _numbers("min_size", [self.min_size], "metres")
        if not 0 <= size < math.inf:
            raise EdgelError(f"min_size is metres, from 0 up, not {self.min_size!r}")
        object.__setattr__(self, "min_size", size)

    def cells(self, frame: CutFrame, shape: tuple[int, ...]) -> Mask | None:
        """The cells within bounds, of a frame that covers an image of this ``shape``; None for all."""
        if self.region is None and self.depths is None:
            return None
        y, x = ((np.arange(n) + 0.5) * size / n for n, size in zip(frame.inverse.shape, shape, strict=True))
        return self._within(x, y[:, None], frame.scale * frame.rays[2] / frame.inverse)

    def admits(self, bodies: Bodies) -> Mask:
        """(N,) whether each object is wanted."""
        x, y = (bodies.box[:, :2] + bodies.box[:, 2:] / 2).T
        return self._within(x, y, bodies.centroid[:, 2]) & (bodies.size.max(axis=1) >= self.min_size)

    def _within(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> Mask:
        left, top, width, height = self.region or (0, 0, math.inf, math.inf)
        low, high = self.depths or (-math.inf, math.inf)
        return (x >= left) & (x <= left + width) & (y >= top) & (y <= top + height) & (z >= low) & (z <= high)


def _numbers(name: str, values: Sequence[float], form: str) -> tuple[float, ...]:
    try:
        numbers = tuple(map(float, values))
    except (TypeError, ValueError, OverflowError):
        numbers = ()
    if len(numbers) != form.count(",") + 1 or isinstance(values, str):
        raise EdgelError(f"{name} must be given as numbers ({form}), not {values!r}")
    return numbers
