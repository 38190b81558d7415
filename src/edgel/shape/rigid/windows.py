"""Only the windows of an image that some poses need, so a fit's cost goes with its candidates."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import EdgelSource, Window
from edgel.shape.rigid.grid import Grid, clipped
from edgel.shape.rigid.poses import SCALE, Table
from edgel.threads import bands, spread

Work = Callable[[Grid, Table], Sequence[NDArray]]

# Pixels of a level round a part in its window. A grid is used again while half of them remain.
MARGIN, GRIDS_KEPT = 8, 16
# Setting up a window costs as much as reading this many pixels.
WINDOW_COST = 20_000
# Fewer poses than this take less time than starting a thread.
WORTH_A_THREAD = 200


class Grids:
    """An image's edgels round poses of a part of some radius, for one search."""

    def __init__(self, source: EdgelSource, radius: float, threads: int) -> None:
        self.size, self._source, self._radius, self._threads = source.size, source, radius, threads
        self._kept: list[tuple[int, Window, Grid]] = []

    def apply(self, level: int, poses: Table, work: Work) -> Sequence[NDArray]:
        """The arrays that ``work`` gives for some poses: on one grid, or on one a place if that is less."""
        reach = self._radius * float(poses[:, SCALE].max()) + MARGIN * 2**level
        left, top, right, bottom = window = self._round(poses, reach)
        area, each = (right - left) * (bottom - top), (2.5 * reach) ** 2 + WINDOW_COST * 4**level
        if area > 2 * each:
            places = np.unique(np.rint(poses[:, :2] / reach) @ (1, 1j), return_inverse=True)[1]
            if area > (places.max() + 1) * each:
                return self._apart(level, poses, places, reach, work)
        grid, runs = (
            self._grid(level, window),
            bands(len(poses), min(self._threads, len(poses) // WORTH_A_THREAD + 1)),
        )
        if len(runs) == 1:
            return work(grid, poses)
        parts = spread(lambda run: work(grid, poses[slice(*run)]), runs, self._threads)
        return [np.concatenate(column) for column in zip(*parts, strict=True)]

    def _apart(
        self, level: int, poses: Table, places: NDArray, reach: float, work: Work
    ) -> Sequence[NDArray]:
        order = np.argsort(places, kind="stable")
        groups = np.split(poses[order], np.cumsum(np.bincount(places))[:-1])
        parts = [work(self._grid(level, self._round(group, reach)), group) for group in groups]
        return [np.concatenate(column)[np.argsort(order)] for column in zip(*parts, strict=True)]

    def _round(self, poses: Table, reach: float) -> Window:
        (left, top), (right, bottom) = poses[:, :2].min(axis=0).tolist(), poses[:, :2].max(axis=0).tolist()
        return clipped((left - reach, top - reach, right + reach, bottom + reach), self.size)

    def _grid(self, level: int, window: Window) -> Grid:
        for kept_level, kept, grid in self._kept:
            spare = min(window[0] - kept[0], window[1] - kept[1], kept[2] - window[2], kept[3] - window[3])
            if kept_level == level and spare >= -MARGIN / 2 * 2**level:
                return grid
        grid = Grid.of(self._source.edgels(level, window), level, window)
        if len(self._kept) < GRIDS_KEPT:
            self._kept.append((level, window, grid))
        return grid
