"""The example's picture as a second witness: normalised cross-correlation (NCC) in the part's own frame."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.edgels import Floats
from edgel.shape.pyramid import Pyramid
from edgel.shape.rigid.part import Part
from edgel.shape.rigid.picture import GROUND, IGNORED, Picture
from edgel.shape.rigid.poses import (
    ANGLE,
    FLIP,
    SHEAR,
    SIGN,
    STRETCH,
    TILT_X,
    TILT_Y,
    ZOOM,
    Freedom,
    Places,
    Table,
    X,
    Y,
    rows,
)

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
# A gradient's direction counts in full from about this share of the root mean square gradient.
FAINT = 0.15


@dataclass(frozen=True, eq=False)
class Pixels:
    """A window of one level of a picture.

    Attributes:
        planes: (C, h, w).
        frame: (3,) where its pixel (0, 0) lies in the full image, and full pixels to one of its own.
    """

    planes: Floats
    frame: Table

    @classmethod
    def of(cls, pyramid: Pyramid, level: int, window: tuple[float, float, float, float]) -> "Pixels":
        """The pixels of a level that cover a window of the full image."""
        step, size = 2**level, pyramid.size(level)
        left, top = (min(max(int(window[at] / step) - 1, 0), size[at] - 1) for at in (0, 1))
        right, bottom = (
            min(max(int(window[2 + at] / step) + 2, low + 1), size[at]) for at, low in enumerate((left, top))
        )
        x, y = (left + 0.5) * step - 0.5, (top + 0.5) * step - 0.5
        return cls(pyramid.planes(level, (left, top, right, bottom)), np.array([x, y, step], float))

    def sample(self, poses: Table, points: Floats, channels: int) -> Floats:
        """(N, channels, K) brightness and hue at (2, K) points of each pose, less their means.

        What lies over the border, or is NaN, is given the mean.
        """
        values = np.empty((len(poses), channels, points.shape[1]), np.float32)
        _sample_all(
            self.planes, self.frame, np.ascontiguousarray(poses), points, np.empty_like(points), values
        )
        return values


@dataclass(frozen=True, eq=False)
class Template:
    """The example, sampled on a square grid about the pivot.

    Attributes:
        step: Example pixels between samples.
        points: (2, K) their x and y.
        crosses: (M, 4) the samples to the right of, left of, below and above each inner one.
        values: (C, K) brightness and hue, less their means.
        inner: (K,) 1 for the samples in the part's convex outline, and else 0.
        solver: (4, C, K) from an image's values, scaled alike, to the step in x, y, angle and zoom.
        smoothness: The log of how slowly its gradient changes, over the usual. Clutter is like smooth things.
    """

    step: float
    radius: float
    points: Floats
    crosses: NDArray[np.uint32]
    values: Floats
    inner: Floats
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
        inner = part.encloses(grid[inside], 0).astype(np.float32)
        return cls(
            float(step), part.radius, points, crosses, values, inner, solver, _smoothness(values, inside)
        )

    def align(
        self, pixels: Pixels, poses: Table, freedom: Freedom, steps: int, least: float
    ) -> tuple[Table, Table]:
        """Poses after inverse Lucas-Kanade steps towards a higher NCC, and the NCC before the last.

        A pose stops where its NCC is under the least. A negative of the example has a positive NCC only if
        the pose has reversed edges.
        """
        poses, correlation = np.array(poses, order="C"), np.empty(len(poses))
        template = self.points, self.values, self.solver, self.step, self.radius
        room = np.empty_like(self.points), np.empty_like(self.values), np.empty(4)
        _align(
            pixels.planes,
            pixels.frame,
            poses,
            freedom.bounds,
            *template,
            steps,
            float(least),
            *room,
            correlation,
        )
        return poses, correlation

    def compare(self, pixels: Pixels, poses: Table) -> Table:
        """(N, 5) how the picture at each pose agrees with the example.

        The columns are the NCC inside the part; the NCC of the gradients; the mean cosine of twice the angle
        between them; and the logs of the ratios of the contrast and of the gradient, to the example's.
        """
        sums, own = self._sums(pixels.sample(poses, self.points, len(self.values))), self._own_sums
        ratios = (sums[:, 3:] + 1e-30) / (own[3:] + 1e-30)
        norms = own[:2] * np.sqrt(ratios[:, [0, 2]]) + 1e-30
        return np.column_stack(
            [sums[:, :2] / norms, sums[:, 2] / (own[2] + 1e-30), np.log(ratios[:, 1:]) / 2]
        )

    def _sums(self, values: Floats) -> Table:
        sums, room = np.empty((len(values), 6)), np.empty((3, len(self.crosses)), np.float32)
        _compare(values, self.values, self.inner, self.crosses, self._gradients, room, sums)
        return sums

    @cached_property
    def _own_sums(self) -> Table:
        sums = self._sums(self.values[None])[0]
        sums[2] = np.hypot(*self._gradients[-1]).sum()
        return sums

    @cached_property
    def _gradients(self) -> Floats:
        """(C + 1, 2, M) each channel's gradient, and last the sum of their squares as complex numbers."""
        right, left, below, above = self.values[:, self.crosses].transpose(2, 0, 1)
        each = (right - left) + 1j * (below - above)
        each = np.vstack([each, np.sum(each**2, axis=0)])
        return np.ascontiguousarray(np.stack([each.real, each.imag], axis=1), np.float32)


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
    return Pixels(pixels.planes / np.float32(pyramid.gain), pixels.frame - (pad, pad, 0))


def _solver(values: Floats, dx: NDArray, dy: NDArray, points: Floats) -> Floats:
    """Damped least squares on the template's own slopes, less what a change of gain or offset explains."""
    own, (x, y) = values.ravel().astype(float), points
    slopes = np.array([dx, dy, dx * y - dy * x, dx * x + dy * y], float)
    slopes = (slopes - slopes.mean(axis=2, keepdims=True)).reshape(4, -1)
    slopes -= np.outer(slopes @ own, own) / (own @ own)
    information = slopes @ slopes.T
    damping = DAMPING * information.diagonal().reshape(2, 2).sum(axis=1).repeat(2) + 1e-30
    return np.ascontiguousarray(
        np.linalg.solve(information + np.diag(damping), slopes).reshape(4, *values.shape), np.float32
    )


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
def _sample(planes: Floats, frame: Table, pose: Table, points: Floats, room: Floats, out: Floats) -> None:
    """Bilinear samples, less their means. Colour becomes its mean and two opponent channels."""
    colours, height, width = planes.shape
    zero, one, count = np.float32(0), np.float32(1), points.shape[1]
    scale, flip = np.exp(pose[ZOOM]) / frame[2], pose[FLIP]
    cos, sin = scale * np.cos(pose[ANGLE]), scale * np.sin(pose[ANGLE])
    wide, tall, shear = 1 + pose[STRETCH], 1 - pose[STRETCH], pose[SHEAR]
    xx, xy = np.float32(flip * (cos * wide + sin * shear)), np.float32(cos * shear + sin * tall)
    yx, yy = np.float32(flip * (cos * shear - sin * wide)), np.float32(cos * tall - sin * shear)
    tilt_x, tilt_y = np.float32(flip * pose[TILT_X]), np.float32(pose[TILT_Y])
    pivot_x, pivot_y = (
        np.float32((pose[X] - frame[0]) / frame[2]),
        np.float32((pose[Y] - frame[1]) / frame[2]),
    )
    for at in range(count):
        nearness = one / (one + tilt_x * points[0, at] + tilt_y * points[1, at])
        room[0, at] = pivot_x + nearness * (xx * points[0, at] + xy * points[1, at])
        room[1, at] = pivot_y + nearness * (yx * points[0, at] + yy * points[1, at])
    right, bottom = np.float32(width - 1), np.float32(height - 1)
    for at in range(count):
        x, y = room[0, at], room[1, at]
        red = green = blue = np.float32(np.nan)
        if (x >= zero) & (x < right) & (y >= zero) & (y < bottom):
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
def _sample_all(
    planes: Floats, frame: Table, poses: Table, points: Floats, room: Floats, values: Floats
) -> None:
    for number in range(len(poses)):
        _sample(planes, frame, poses[number], points, room, values[number])


@kernel
def _align(
    planes: Floats,
    frame: Table,
    poses: Table,
    bounds: Table,
    points: Floats,
    own: Floats,
    solver: Floats,
    longest: float,
    radius: float,
    steps: int,
    least: float,
    room: Floats,
    values: Floats,
    move: Table,
    correlation: Table,
) -> None:
    norm = np.sqrt(_dot(own, own))
    for number in range(len(poses)):
        pose = poses[number]
        for _ in range(steps):
            _sample(planes, frame, pose, points, room, values)
            gain, product = np.sqrt(_dot(values, values)) / norm + 1e-20, _dot(values, own)
            correlation[number] = (-product if pose[SIGN] == -1 else product) / (gain * norm * norm)
            if not correlation[number] >= least:
                break
            for column in range(4):
                move[column] = _dot(values, solver[column]) / np.copysign(gain, -product)
            length = np.sqrt(
                move[X] ** 2 + move[Y] ** 2 + (move[ANGLE] ** 2 + move[ZOOM] ** 2) * radius**2 / 2
            )
            stride = min(STRIDE, longest / (length + 1e-20))
            cos, sin = np.exp(pose[ZOOM]) * np.cos(pose[ANGLE]), np.exp(pose[ZOOM]) * np.sin(pose[ANGLE])
            x, y = pose[FLIP] * move[X], move[Y]
            move[X], move[Y], move[ANGLE] = cos * x + sin * y, cos * y - sin * x, pose[FLIP] * move[ANGLE]
            for column in range(4):
                pose[column] = min(
                    max(pose[column] + stride * move[column], bounds[0, column]), bounds[1, column]
                )


@kernel
def _dot(first: Floats, second: Floats) -> float:
    total = np.float32(0)
    for channel in range(len(first)):
        for at in range(first.shape[1]):
            total += first[channel, at] * second[channel, at]
    return np.float64(total)


@kernel
def _between(
    planes: Floats, channel: np.uint32, top: np.uint32, left: np.uint32, x: float, y: float
) -> np.float32:
    right, bottom = np.uint32(left + 1), np.uint32(top + 1)
    above = planes[channel, top, left] + x * (planes[channel, top, right] - planes[channel, top, left])
    below = planes[channel, bottom, left] + x * (
        planes[channel, bottom, right] - planes[channel, bottom, left]
    )
    return above + y * (below - above)


@kernel
def _compare(
    values: Floats, own: Floats, inner: Floats, crosses: NDArray, gradients: Floats, room: Floats, sums: Table
) -> None:
    """Three products with the example: inside, of gradients, of directions. Three energies: inside, in all,
    of gradients."""
    channels, zero = len(own), np.float32(0)
    for number in range(len(values)):
        for at in range(len(crosses)):
            room[0, at] = room[1, at] = room[2, at] = zero
        inside = both = directions = inner_energy = energy = steepness = zero
        for channel in range(channels):
            seen, count, total, own_total = values[number, channel], np.float32(1e-9), zero, zero
            for at in range(len(inner)):
                value = inner[at] * seen[at]
                count, total, own_total = (
                    count + inner[at],
                    total + value,
                    own_total + inner[at] * own[channel, at],
                )
                inside, inner_energy = inside + value * own[channel, at], inner_energy + value * value
                energy += seen[at] * seen[at]
            inside, inner_energy = (
                inside - total * own_total / count,
                max(inner_energy - total * total / count, zero),
            )
            for at in range(len(crosses)):
                x, y = (
                    seen[crosses[at, 0]] - seen[crosses[at, 1]],
                    seen[crosses[at, 2]] - seen[crosses[at, 3]],
                )
                both += x * gradients[channel, 0, at] + y * gradients[channel, 1, at]
                room[0, at] += x * x - y * y
                room[1, at] += (x + x) * y
                room[2, at] += x * x + y * y
                steepness += x * x + y * y
        faint = np.float32(FAINT**2 / len(crosses)) * steepness + np.float32(1e-30)
        for at in range(len(crosses)):
            along = room[0, at] * gradients[channels, 0, at] + room[1, at] * gradients[channels, 1, at]
            directions += along / (room[2, at] + faint)
        sums[number, 0], sums[number, 1], sums[number, 2] = inside, both, directions
        sums[number, 3], sums[number, 4], sums[number, 5] = inner_energy, energy, steepness
