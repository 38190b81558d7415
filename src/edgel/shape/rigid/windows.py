"""Only the windows of an image that some poses need, so a fit's cost goes with its candidates."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import EdgelSource, Window
from edgel.shape.rigid.edge_map import EdgeMap, clipped
from edgel.shape.rigid.footprint import MARGIN as GROUND
from edgel.shape.rigid.poses import STRETCH, TILT_X, ZOOM, Table
from edgel.threads import bands, spread

View = TypeVar("View")
Indices = NDArray[np.intp]

# Pixels of a level round a part in its window. A window is used again while half of them remain.
MARGIN, WINDOWS_KEPT = 8, 16
# Setting up a window costs as much as reading this many pixels.
WINDOW_COST = 25_000
# Fewer quick fits than the first are not worth a thread. No more poses than the second are held at once.
WORTH_A_THREAD, MOST_AT_ONCE = 300, 1000


class Windows(Generic[View]):
    """What ``read`` makes of a level and a window, round poses of a part of some radius, for one search."""

    def __init__(
        self, read: Callable[[int, Window], View], size: tuple[int, int], radius: float, threads: int
    ) -> None:
        self._read, self._size, self._radius, self._threads = read, size, radius * (1 + GROUND), threads
        self._kept: list[tuple[int, Window, View]] = []

    def threads_for(self, poses: int, worth_one: int) -> int:
        """How many threads so many poses are worth, if one more pays from a number of them."""
        return min(self._threads, poses // worth_one + 1)

    def apply(
        self, level: int, poses: Table, work: Callable[[View, Indices], Sequence[NDArray]], cost: int = 0
    ) -> Sequence[NDArray]:
        """The arrays that ``work`` gives for one or more poses, from a view and which of them are in it.

        ``cost`` is about how many quick fits the work on one pose is worth. Give it only if a pose's result
        is the same, to the bit, whichever others it is with: the poses are then shared between threads.
        """
        groups = self._groups(level, poses)
        if len(groups) == 1:
            view = self._view(level, groups[0][0])
            count = max(self.threads_for(cost * len(poses), WORTH_A_THREAD), len(poses) // MOST_AT_ONCE + 1)
            parts = spread(lambda run: work(view, np.arange(*run)), bands(len(poses), count), self._threads)
        else:
            parts = [work(self._view(level, window), at) for window, at in groups]
        if len(parts) == 1:
            return parts[0]
        order = np.argsort(np.concatenate([at for _, at in groups]))
        return [np.concatenate(column)[order] for column in zip(*parts, strict=True)]

    def _groups(self, level: int, poses: Table) -> list[tuple[Window, Indices]]:
        """Windows and the poses in each: one for all, or one a place if that is less to read."""
        stretch = 1 + float(np.abs(poses[:, STRETCH:TILT_X]).max())
        reach = self._radius * stretch * float(np.exp(poses[:, ZOOM].max())) + MARGIN * 2**level
        left, top, right, bottom = window = self._round(poses, reach)
        area, each = (right - left) * (bottom - top), (2.2 * reach) ** 2 + WINDOW_COST * 4**level
        if area > 2 * each and self._known(level, window) is None:
            places = np.unique(np.rint(poses[:, :2] / reach) @ (1, 1j), return_inverse=True)[1]
            if area > (places.max() + 1) * each:
                groups = np.split(np.argsort(places, kind="stable"), np.cumsum(np.bincount(places))[:-1])
                return [(self._round(poses[at], reach), at) for at in groups]
        return [(window, np.arange(len(poses)))]

    def _round(self, poses: Table, reach: float) -> Window:
        (left, top), (right, bottom) = poses[:, :2].min(axis=0).tolist(), poses[:, :2].max(axis=0).tolist()
        return clipped((left - reach, top - reach, right + reach, bottom + reach), self._size)

    def _known(self, level: int, window: Window) -> View | None:
        for kept_level, kept, view in self._kept:
            spare = min(window[0] - kept[0], window[1] - kept[1], kept[2] - window[2], kept[3] - window[3])
            if kept_level == level and spare >= -MARGIN / 2 * 2**level:
                return view
        return None

    def _view(self, level: int, window: Window) -> View:
        if (view := self._known(level, window)) is None:
            view = self._read(level, window)
            if len(self._kept) < WINDOWS_KEPT:
                self._kept.append((level, window, view))
        return view


def edge_windows(source: EdgelSource, radius: float, threads: int) -> Windows[EdgeMap]:
    """Windows of a source's edgels."""
    return Windows(
        lambda level, window: EdgeMap.of(source.edgels(level, window), level, window),
        source.size,
        radius,
        threads,
    )
