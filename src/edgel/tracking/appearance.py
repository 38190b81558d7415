"""What one object looks like against its own surroundings, kept up to date."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import EdgelSource, Floats
from edgel.tracking.cells import BINS, Crop, ObjectGrid
from edgel.tracking.colour import TONES, ColourModel, Colours
from edgel.tracking.dcf import CorrelationFilter
from edgel.tracking.kalman import ZOOM, State

# Cells along the side of a square as large as the box, unless they would be smaller than this many pixels.
CELLS, SMALLEST_CELL = 13.0, 1.5
# A sliver of a box gets no more cells than this along its length.
MOST_CELLS = 48.0
# The surroundings reach this far past the box, in sides of that square.
SURROUNDINGS = 0.9
# The width of the response's peak, in cells.
PEAK_WIDTH = 0.8
# The ridge penalty in the middle of the box, and how much more it is on the rim, where the background shows.
PENALTY, RIM_PENALTY = 0.002, 3.0
# The size of a tone beside a cell's length of edge.
TONE_WEIGHT = 0.25
# How much the object's colours count beside the filter's response, and over what share of the box.
COLOUR_WEIGHT, CORE = 1.0, 0.7
# A new view's share of the memory. The first view, which the model vouched for, counts as several.
RATE, FIRST_VIEW = 0.025, 5
# Steps of conjugate gradients for the first view, and for each later one.
FIRST_STEPS, STEPS = 12, 3
# The response falls off from the predicted place as a Gaussian this many standard deviations wide.
LENIENCE = 3.0
# A search of the whole frame covers at most this many cells a side, and offers this many places.
WIDEST_SEARCH, PEAKS = 256, 3
# The change of log scale that is tried each way, and the share of the best that is believed.
ZOOM_STEP, ZOOM_TRUST = 0.04, 0.3


class Appearance:
    """A correlation filter (DCF) on orientations and tones, and a histogram of colours.

    Args:
        frame, pose: The first view.
        size: The box's width and height at scale 1.

    Attributes:
        window, box: The grid over the surroundings, and its middle, which holds the filter.
    """

    def __init__(self, frame: EdgelSource, pose: State, size: tuple[float, float]) -> None:
        width, height = size
        cell = max(
            math.sqrt(width * height) / CELLS, max(size) / MOST_CELLS, SMALLEST_CELL / math.exp(pose[ZOOM])
        )
        wide, tall = self._half = max(width / (2 * cell), 1), max(height / (2 * cell), 1)
        margin = max(2 * SURROUNDINGS * math.sqrt(wide * tall), 3)
        self.window = ObjectGrid(_fast_length(tall + margin), _fast_length(wide + margin), cell)
        self.box = ObjectGrid(2 * int(tall + 2), 2 * int(wide + 2), cell)
        centres = self.window.centres
        within = (np.abs(centres.real) <= wide + 0.5) & (np.abs(centres.imag) <= tall + 0.5)
        penalty = PENALTY * centres.size * (1 + RIM_PENALTY * self._radius2(centres) ** 2)
        wanted = np.exp(-0.5 * (np.abs(centres) / PEAK_WIDTH) ** 2)
        self.filter = CorrelationFilter(BINS + TONES, wanted, np.where(within, penalty, np.inf))
        planes = self.window.crop(frame, pose).planes
        self.colours = None if planes is None else ColourModel(planes)
        radius2 = self._radius2(self.window.quarters)
        self._regions = np.stack([np.maximum(1 - radius2, 0), radius2 > 1.5])
        self._inside = np.maximum(1 - self._radius2(self.box.quarters), 0)
        self._views = 0
        self.learn(frame, pose)

    def learn(self, frame: EdgelSource, pose: State) -> None:
        """Take in a view of the object at a pose."""
        channels, colours = self.read(self.window.crop(frame, pose), self.window, pose)
        rate = max(RATE, 1 / (self._views + FIRST_VIEW)) if self._views else 1.0
        self.filter.learn(channels, rate, STEPS if self._views else FIRST_STEPS)
        if self.colours and colours:
            self.colours.learn(colours, self._regions, rate)
        self._views += 1

    def read(self, crop: Crop, grid: ObjectGrid, pose: State) -> tuple[Floats, Colours | None]:
        """The channels that the filter reads, and the colours if there are any."""
        orientations = grid.orientations(crop.edgels, pose)
        if self.colours is None or crop.planes is None:
            return np.concatenate([orientations, np.zeros_like(orientations[:TONES])]), None
        colours = self.colours.read(crop.planes, crop.corner, grid, pose)
        return np.concatenate([orientations, TONE_WEIGHT * colours.tones]), colours

    def respond(self, crop: Crop, grid: ObjectGrid, pose: State) -> tuple[Floats, Floats, float]:
        """The filter's response, the colours' and the filter's bias, on the window or a larger grid."""
        channels, colours = self.read(crop, grid, pose)
        bias = float(self.filter.weights.sum(axis=(1, 2)) @ channels.mean(axis=(1, 2)))
        response = self.filter.respond(channels)
        if colours is None:
            return response, np.zeros_like(response), bias
        across, down = (
            _running_mean(n, CORE * half)
            for n, half in zip((grid.columns, grid.rows), self._half, strict=True)
        )
        share = down @ colours.share @ across.T
        return response, COLOUR_WEIGHT * (share - share.mean()), bias

    def similarity(self, crop: Crop, pose: State) -> float:
        """From 0 to 1: how like the object's the colours at a pose are. 1 where there are no colours."""
        if self.colours is None or crop.planes is None:
            return 1.0
        return self.colours.similarity(
            self.colours.read(crop.planes, crop.corner, self.box, pose), self._inside
        )

    def peaks(self, frame: EdgelSource, pose: State, turn: int) -> State:
        """(N, 4) the likeliest places in a frame, apart from each other, at a pose's angle and scale.

        A frame of too many cells is searched a tile at a time: round the pose on even turns, and on the odd
        ones each tile in its turn.
        """
        step, size = self.window.step(pose), np.array(frame.size)
        needed = np.abs([[step.real, step.imag], [step.imag, step.real]]) @ size / abs(step) ** 2
        least = np.array([self.window.columns, self.window.rows])
        cells = np.maximum(np.minimum(needed + least / 2, WIDEST_SEARCH), least)
        grid = ObjectGrid(_fast_length(cells[1] / 2), _fast_length(cells[0] / 2), self.window.cell)
        middle = pose.copy()
        if needed.max() < WIDEST_SEARCH:
            middle[:2] = (size - 1) / 2
        elif turn % 2:
            reach = abs(step) ** 2 / (abs(step.real) + abs(step.imag)) * (WIDEST_SEARCH - least.max() / 2)
            tiles = np.ceil(size / reach).astype(int)
            middle[:2] = (np.add(np.unravel_index(turn // 2 % tiles.prod(), tiles), 0.5)) * size / tiles
        response = np.add(*self.respond(grid.crop(frame, middle), grid, middle)[:2])
        places = grid.centres * step + complex(*middle[:2])
        response[
            (places.real < 0) | (places.real > size[0]) | (places.imag < 0) | (places.imag > size[1])
        ] = -np.inf
        found = np.tile(pose, (PEAKS, 1))
        for each in found:
            best = np.unravel_index(response.argmax(), response.shape)
            each[:2] = places[best].real, places[best].imag
            near = (
                slice(max(at - round(1.5 * half), 0), at + round(1.5 * half) + 1)
                for at, half in zip(best, self._half[::-1], strict=True)
            )
            response[tuple(near)] = -np.inf
        return found

    def _radius2(self, offsets: NDArray[np.complex128]) -> NDArray[np.float64]:
        """1 on the ellipse that fills the box."""
        return (offsets.real / self._half[0]) ** 2 + (offsets.imag / self._half[1]) ** 2


class ResponseMap:
    """How well an appearance fits each place round a pose, in one frame."""

    def __init__(self, appearance: Appearance, frame: EdgelSource, pose: State) -> None:
        self._appearance, self.pose = appearance, pose
        self._crop = appearance.window.crop(frame, pose)
        self._response, self._colour, self._bias = appearance.respond(self._crop, appearance.window, pose)

    def peak(self, spread: float) -> tuple[State, float]:
        """The best pose, given a prior of this standard deviation in pixels, and the response there."""
        window = self._appearance.window
        step, response = window.step(self.pose), self._response + self._colour
        prior = np.exp(-0.5 * (np.abs(window.centres[1:-1, 1:-1] * step) / (LENIENCE * spread)) ** 2)
        row, column = np.add(np.unravel_index(np.argmax(response[1:-1, 1:-1] * prior), prior.shape), 1)
        right, rise_across = _vertex(*response[row, column - 1 : column + 2])
        down, rise_down = _vertex(*response[row - 1 : row + 2, column])
        shift = (window.centres[row, column] + complex(right, down)) * step
        pose = self.pose + np.array([shift.real, shift.imag, 0, 0])
        return pose, float(response[row, column]) + rise_across + rise_down

    def rescaled(self, pose: State) -> State:
        """A pose with its scale moved towards the one that fits best."""
        zoom = np.array([0, 0, 0, ZOOM_STEP])
        return pose + ZOOM_TRUST * zoom * _vertex(*(self._filtered(pose + k * zoom) for k in (-1, 0, 1)))[0]

    def at(self, pose: State) -> float:
        """The response at a pose, which may be turned and scaled. 0 outside the window."""
        window = self._appearance.window
        offset = complex(*(pose - self.pose)[:2]) / window.step(self.pose)
        row, column = round(offset.imag) + window.rows // 2, round(offset.real) + window.columns // 2
        if not (0 <= row < window.rows and 0 <= column < window.columns):
            return 0.0
        return self._filtered(pose) + float(self._colour[row, column])

    def similarity(self, pose: State) -> float:
        """That of the colours at a pose in the window."""
        return self._appearance.similarity(self._crop, pose)

    def _filtered(self, pose: State) -> float:
        window, box = self._appearance.window, self._appearance.box
        top, left = (window.rows - box.rows) // 2, (window.columns - box.columns) // 2
        weights = self._appearance.filter.weights[:, top : top + box.rows, left : left + box.columns]
        return float(np.vdot(weights, self._appearance.read(self._crop, box, pose)[0])) - self._bias


def _fast_length(half: float) -> int:
    """An even length, about twice this, whose Fourier transform is quick."""
    from scipy.fft import next_fast_len

    return 2 * int(next_fast_len(int(half), real=True))


@lru_cache(maxsize=256)
def _running_mean(length: int, reach: float) -> Floats:
    """The matrix that averages each entry with those within reach of it."""
    near = np.abs(np.arange(length) - np.arange(length)[:, None]) <= reach
    return (near / near.sum(axis=1, keepdims=True)).astype(np.float32)


def _vertex(before: float, middle: float, after: float) -> tuple[float, float]:
    """Where a parabola through three values peaks, from -1 to 1, and how far above the middle one."""
    slope, bend = float(after - before) / 2, max(float(2 * middle - before - after), 1e-9)
    offset = min(max(slope / bend, -1.0), 1.0)
    return offset, slope * offset / 2
