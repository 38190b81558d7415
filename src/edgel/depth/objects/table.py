"""What a search for objects returns."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from numbers import Integral
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from edgel.depth.surfaces.plane_fit import Plane

Doubles = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Object:
    """One thing to pick. Lengths are metres, in the camera's frame: x right, y down, z ahead.

    Attributes:
        label: Its number in ``Objects.labels``.
        box: (4,) COCO ``x, y, w, h`` of its mask, in pixels.
        points: (P, 3) float32, its readings, less the flying ones.
        centroid: (3,) their mean, which lies on the side that is seen.
        height: Of its top above its support. With no support, its own height along the line of sight.
        pose: (4, 4) from its box to the camera. The origin is the box's middle, z is up, and x runs along it.
        size: (3,) of that box: length, width and height. A side that is not seen ends where the points do.
        occluded_by: The labels of the objects that hide a part of it.
        support: The index in ``Objects.supports`` of what it stands on, or -1.
        from_support: Whether it has no depth of its own. Its points are then where its pixels' rays meet the
            support, and its height is 0.
    """

    label: int
    box: Doubles
    points: NDArray[np.float32]
    centroid: Doubles
    height: float
    pose: Doubles
    size: Doubles
    occluded_by: tuple[int, ...]
    support: int
    from_support: bool
    _labels: NDArray[np.int32] = field(repr=False)

    @property
    def mask(self) -> NDArray[np.bool_]:
        """(H, W) its pixels, which may include some with no reading."""
        return self._labels == self.label

    def __repr__(self) -> str:
        centroid, size = (", ".join(f"{value:.3f}" for value in row) for row in (self.centroid, self.size))
        return f"Object(label={self.label}, centroid=({centroid}), size=({size}))"


@dataclass(frozen=True, eq=False)
class Objects:
    """Objects, the one to pick first coming first: each field of :class:`Object` with one row per object.

    An integer index gives an :class:`Object`; a mask, slice or list gives fewer, under the same labels.
    The rows of ``points`` and ``occluded_by`` differ in length, so those two are arrays of Python objects.

    Attributes:
        supports: The planes that things may stand on, the likeliest first.
    """

    label: NDArray[np.int64]
    box: Doubles
    points: NDArray[np.object_]
    centroid: Doubles
    height: Doubles
    pose: Doubles
    size: Doubles
    occluded_by: NDArray[np.object_]
    support: NDArray[np.int64]
    from_support: NDArray[np.bool_]
    _labels: NDArray[np.int32]
    supports: tuple[Plane, ...]

    @cached_property
    def labels(self) -> NDArray[np.int32]:
        """(H, W) label of each pixel's object. 0 is a support, the background or nothing."""
        kept = np.zeros(int(self._labels.max(initial=0)) + 1, np.int32)
        kept[self.label] = self.label
        return self._labels if kept[1:].all() else kept.take(self._labels)

    @property
    def mask(self) -> NDArray[np.bool_]:
        """(N, H, W) a mask for each object. ``labels`` says the same in less memory."""
        return self._labels == self.label[:, None, None]

    def __len__(self) -> int:
        return len(self.label)

    def __iter__(self) -> Iterator[Object]:
        return (self[index] for index in range(len(self)))

    @overload
    def __getitem__(self, index: int) -> Object: ...
    @overload
    def __getitem__(self, index: slice | list[int] | NDArray) -> "Objects": ...
    def __getitem__(self, index: Any) -> "Object | Objects":
        rows = {column.name: getattr(self, column.name)[index] for column in fields(Object)[:-1]}
        if not isinstance(index, Integral):
            return replace(self, **rows)
        plain: dict[str, Any] = {
            name: row.item() if isinstance(row, np.generic) else row for name, row in rows.items()
        }
        return Object(**plain, _labels=self._labels)

    def __repr__(self) -> str:
        return f"Objects({list(self)})"
