"""The example's picture as a second witness: normalised cross-correlation (NCC) in the part's own frame."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.edgels import Floats
from edgel.shape.pyramid import Pyramid
from edgel.shape.rigid.part import Part
from edgel.shape.rigid.picture import GROUND, IGNORED, Picture
from edgel.shape.rigid.poses import ANGLE, FLIP, ZOOM, Places, Table, arms, rows, shift, to_homographies

# The ground that is compared too, round the part's convex outline: a share of the side of a square as large.
RIM = 0.12
# Hue changes less with light and glints than brightness does, so it counts this many times as much.
CHROMA = 3.0
# A template of fewer samples than this shows nothing.
FEWEST_SAMPLES = 16
# Of the gradient of a usual fine template, in samples.
USUAL_WAVELENGTH = 5.4
# Levenberg's damping of a step of the alignment, and how far it is lengthened, since unlike things pull
# weakly.
DAMPING, STRIDE = 0.03, 1.3


@dataclass(frozen=True, eq=False)
class Pixels:
    """A window of one level of a picture.

    Attributes:
        planes: (C, h, w).
        from_image: (3, 3) from the full image to a column and row.
    """

    planes: Floats
    from_image: Table

    @classmethod
    def of(cls, pyramid: Pyramid, level: int, window: tuple[float, float, float, float]) -> "Pixels":
        """The pixels of a level that cover a window of the full image."""
        step, size = 2**level, pyramid.size(level)
        left, top = (min(max(int(window[at] / step) - 1, 0), size[at] - 1) for at in (0, 1))
        right, bottom = (
            min(max(int(window[2 + at] / step) + 2, low + 1), size[at]) for at, low in enumerate((left, top))
        )
        x, y = (left + 0.5) * step - 0.5, (top + 0.5) * step - 0.5
        return cls(
            pyramid.planes(level, (left, top, right, bottom)),
            np.array([(1, 0, -x), (0, 1, -y), (0, 0, step)]),
        )

    def sample(self, poses: Table, points: Floats, channels: int) -> Floats:
        """(N, channels, K) brightness and hue at (2, K) points of each pose, less their means.

        What lies over the border, or is NaN, is given the mean.
        """
        values = np.empty((len(poses), channels, points.shape[1]), np.float32)
        room = np.empty_like(points)
        matrices = (self.from_image @ to_homographies(poses)).astype(np.float32)
        _sample(self.planes, matrices, points, room, values)
        return values


@dataclass(frozen=True, eq=False)
class Template:
    """The example, sampled on a square grid about the pivot.

    Attributes:
        step: Example pixels between samples.
        points: (2, K) their x and y.
        crosses: (M, 4) the samples to the right of, left of, below and above each inner one.
        values: (C, K) brightness and hue, less their means.
        solver: (C * K, 4) from an image's values, scaled alike, to the step in x, y, angle and zoom.
        smoothness: The log of how slowly its gradient changes, over the usual. Clutter is like smooth things.
    """

    step: float
    radius: float
    points: Floats
    crosses: NDArray[np.uint32]
    values: Floats
    solver: Floats
    smoothness: float

    @classmethod
    def of(cls, picture: Picture, part: Part, across: float, channels: int) -> "Template | None":
        """So many samples across a square of the part's area, or None if they would show nothing."""
        step = max(part.side / across, part.radius / (1.5 * across), picture.step)
        (grid, inside), pixels = _grid(part, step), _own_pixels(picture, level_for(step / picture.step))
        at = (part.pivot - complex(*picture.corner) + np.array([0, 1, -1, 1j, -1j]) * step / 2) / picture.step
        poses = rows(at.real, at.imag, 0.0, 1 / picture.step)
        inside &= (
            pixels.sample(poses[:1], _columns(grid.ravel()), channels)[0].any(axis=0).reshape(grid.shape)
        )
        number = np.pad(np.where(inside, np.cumsum(inside).reshape(inside.shape), 0), 1) - 1
        crosses = np.stack([number[1:-1, 2:], number[1:-1, :-2], number[2:, 1:-1], number[:-2, 1:-1]], axis=2)
        crosses = crosses[inside & (crosses.min(axis=2) >= 0)].astype(np.uint32)
        if len(crosses) < FEWEST_SAMPLES:
            return None
        points = _columns(grid[inside])
        values, right, left, below, above = shifted = pixels.sample(poses, points, channels)
        if not values.any():
            return None
        known = shifted.any(axis=1).all(axis=0) / step
        solver = _solver(values, known * (right - left), known * (below - above), points)
        return cls(step, part.radius, points, crosses, values, solver, _smoothness(values, inside))

    def correlate(self, pixels: Pixels, poses: Table) -> tuple[Table, Table]:
        """Each pose's NCC, and the pose after a step towards a higher one (Lucas and Kanade's, inverted)."""
        own = self.values.ravel()
        values = pixels.sample(poses, self.points, len(self.values)).reshape(len(poses), -1)
        norm = float(np.linalg.norm(own))
        gain = np.sqrt(np.einsum("nk,nk->n", values, values), dtype=float) / norm + 1e-20
        correlation = values @ own / (gain * norm**2)
        steps = values @ self.solver / np.copysign(gain, -correlation)[:, None]
        length = np.sqrt(steps**2 @ (1, 1, self.radius**2 / 2, self.radius**2 / 2))
        steps *= np.minimum(STRIDE, self.step / (length + 1e-20))[:, None]
        moved = poses.copy()
        moved[:, :2] += arms(poses, steps[:, 0] + 1j * steps[:, 1])[:, None].view(float)
        moved[:, ANGLE] += poses[:, FLIP] * steps[:, 2]
        moved[:, ZOOM] += steps[:, 3]
        return correlation, moved

    def compare(self, pixels: Pixels, poses: Table) -> tuple[Table, Table]:
        """The NCC of each pose's gradients, and the log of its contrast over the example's."""
        values, correlation = pixels.sample(poses, self.points, len(self.values)), np.empty(len(poses))
        _correlate_gradients(values, self.values, self.crosses, correlation)
        energy = np.einsum("nck,nck->n", values, values).astype(float) / np.sum(self.values**2, dtype=float)
        return correlation, np.log(energy + 1e-20) / 2


def level_for(step: float) -> int:
    """The level whose pixels suit samples this far apart: from 0.65 to 1.3 times as large."""
    return max(math.floor(math.log2(1.3 * step)), 0)


def _grid(part: Part, step: float) -> tuple[Places, NDArray[np.bool_]]:
    """A grid of places over a part, and which are in or near its convex outline."""
    corners, rim = part.hull[:, None].view(float), max(RIM * part.side, 2, 1.1 * step)
    low, high = np.floor((corners.min(axis=0) - rim) / step), np.ceil((corners.max(axis=0) + rim) / step)
    grid = step * (np.arange(low[0], high[0] + 1) + 1j * np.arange(low[1], high[1] + 1)[:, None])
    return grid, part.encloses(grid, rim)


def _own_pixels(picture: Picture, level: int) -> Pixels:
    """A level of the example's picture, with NaN where it is ignored."""
    values = picture.values
    if np.any(ground := picture.learned == GROUND):
        # What a mask left out is taken to be plain, with the tone that it has at the mask's rim.
        near = np.pad(~ground, 1)
        near = ground & (near[2:, 1:-1] | near[:-2, 1:-1] | near[1:-1, 2:] | near[1:-1, :-2])
        values[ground] = np.median(values[near if near.any() else ground], axis=0)
    values[picture.learned == IGNORED] = np.nan
    pad = 4 * 2**level
    pyramid = Pyramid(np.pad(values, ((pad, pad), (pad, pad), (0, 0)), "edge"))
    pixels = Pixels.of(pyramid, level, (0, 0, *pyramid.size(0)))
    return Pixels(pixels.planes / np.float32(pyramid.gain), pixels.from_image @ shift(pad + 1j * pad))


def _solver(values: Floats, dx: NDArray, dy: NDArray, points: Floats) -> Floats:
    """Damped least squares on the template's own slopes, less what a change of gain or offset explains."""
    own, (x, y) = values.ravel().astype(float), points
    slopes = np.array([dx, dy, dx * y - dy * x, dx * x + dy * y], float)
    slopes = (slopes - slopes.mean(axis=2, keepdims=True)).reshape(4, -1)
    slopes -= np.outer(slopes @ own, own) / (own @ own)
    information = slopes @ slopes.T
    damping = DAMPING * information.diagonal().reshape(2, 2).sum(axis=1).repeat(2) + 1e-30
    return np.ascontiguousarray(np.linalg.solve(information + np.diag(damping), slopes).T, np.float32)


def _smoothness(values: Floats, inside: NDArray[np.bool_]) -> float:
    """From the mean wavelength of the gradient's energy, in samples."""
    planes = np.zeros((len(values), *np.add(inside.shape, 8)))
    planes[:, :-8, :-8][:, inside] = values
    power = np.sum(np.abs(np.fft.fft2(planes)) ** 2, axis=0)
    frequency = np.hypot(np.fft.fftfreq(power.shape[0])[:, None], np.fft.fftfreq(power.shape[1]))
    return math.log(np.sum(power * frequency) / np.sum(power * frequency**2) / USUAL_WAVELENGTH)


def _columns(points: Places) -> Floats:
    return np.array([points.real, points.imag], np.float32)


@kernel
def _sample(
    planes: Floats,
    matrices: Floats,
    points: Floats,
    room: Floats,
    values: Floats,
) -> None:
    """Bilinear samples. Colour becomes its mean and two opponent channels."""
    colours, height, width = planes.shape
    zero, one, count = np.float32(0), np.float32(1), points.shape[1]
    for number in range(len(matrices)):
        m, out = matrices[number], values[number]
        a, b, c, d, e, f, g, h, i = (
            m[0, 0],
            m[0, 1],
            m[0, 2],
            m[1, 0],
            m[1, 1],
            m[1, 2],
            m[2, 0],
            m[2, 1],
            m[2, 2],
        )
        for at in range(count):
            nearness = one / (g * points[0, at] + h * points[1, at] + i)
            room[0, at] = nearness * (a * points[0, at] + b * points[1, at] + c)
            room[1, at] = nearness * (d * points[0, at] + e * points[1, at] + f)
        for at in range(count):
            x, y = room[0, at], room[1, at]
            red = green = blue = np.float32(np.nan)
            if (x >= 0) & (x < width - 1) & (y >= 0) & (y < height - 1):
                left, top = np.uint32(x), np.uint32(y)
                x, y = x - np.float32(left), y - np.float32(top)
                red = green = blue = _between(planes, np.uint32(0), top, left, x, y)
                if colours > 2:
                    green = _between(planes, np.uint32(1), top, left, x, y)
                    blue = _between(planes, np.uint32(2), top, left, x, y)
            out[0, at] = np.float32(1 / 3) * (red + green + blue)
            if len(out) > 2:
                out[1, at] = np.float32(CHROMA / 6**0.5) * (red - blue)
                out[2, at] = np.float32(CHROMA / 18**0.5) * (green + green - red - blue)
        for channel in range(len(out)):
            total = known = zero
            for at in range(count):
                total += out[channel, at] if out[channel, at] == out[channel, at] else zero
                known += np.float32(out[channel, at] == out[channel, at])
            mean = total / max(known, one)
            for at in range(count):
                out[channel, at] = out[channel, at] - mean if out[channel, at] == out[channel, at] else zero


@kernel
def _between(planes: Floats, channel: int, top: int, left: int, x: float, y: float) -> float:
    right, bottom = np.uint32(left + 1), np.uint32(top + 1)
    above = planes[channel, top, left] + x * (planes[channel, top, right] - planes[channel, top, left])
    below = planes[channel, bottom, left] + x * (
        planes[channel, bottom, right] - planes[channel, bottom, left]
    )
    return above + y * (below - above)


@kernel
def _correlate_gradients(values: Floats, own: Floats, crosses: NDArray, correlation: Table) -> None:
    for number in range(len(values)):
        both = found = expected = 1e-30
        for channel in range(len(own)):
            for at in range(len(crosses)):
                for axis in range(2):
                    after, before = crosses[at, 2 * axis], crosses[at, 2 * axis + 1]
                    seen = values[number, channel, after] - values[number, channel, before]
                    learned = own[channel, after] - own[channel, before]
                    both, found, expected = (
                        both + seen * learned,
                        found + seen * seen,
                        expected + learned * learned,
                    )
        correlation[number] = (both - 1e-30) / np.sqrt(found * expected)
