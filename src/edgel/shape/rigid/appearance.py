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
from edgel.shape.rigid.poses import ANGLE, FLIP, ZOOM, Places, Table, arms, rows, to_homographies

# The ground that is compared too, round the part's convex outline: a share of the side of a square as large.
RIM = [0.12]
# Hue changes less with light and glints than brightness does, so it counts this many times as much.
CHROMA = [2.0]
# Levenberg's damping of a step of the alignment, and the longest step, in samples.
DAMPING, LONGEST_STEP = 0.03, 1.0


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

    def sample(self, poses: Table, points: Floats, channels: int) -> tuple[Floats, Floats]:
        """(N, channels, K) brightness and hue at (2, K) points of each pose, less their (N, channels) means.

        What lies over the border, or is NaN, is given the mean.
        """
        values = np.empty((len(poses), channels, points.shape[1]), np.float32)
        means, room = np.empty((len(poses), channels), np.float32), np.empty((3, points.shape[1]), np.float32)
        matrices = (self.from_image @ to_homographies(poses)).astype(np.float32)
        _sample(self.planes, matrices, points, np.float32(CHROMA[0]), room, values, means)
        return values, means


@dataclass(frozen=True, eq=False)
class Template:
    """The example, sampled on a square grid about the pivot.

    Attributes:
        step: Example pixels between samples.
        inside: (h, w) which places of the grid are sampled.
        points: (2, K) their x and y.
        values: (C, K) brightness and hue, less their (C,) ``means``.
        solver: (C * K, 4) from an image's values, scaled alike, to the step in x, y, angle and zoom.
    """

    step: float
    inside: NDArray[np.bool_]
    points: Floats
    values: Floats
    means: Floats
    solver: Floats
    radius: float

    @classmethod
    def of(cls, picture: Picture, part: Part, across: float, channels: int) -> "Template | None":
        """So many samples across a square of the part's area, or None if they would show nothing."""
        side = math.sqrt(max(abs(np.sum(part.hull.conj() * np.roll(part.hull, 1)).imag) / 2, part.radius))
        step, rim = max(side / across, part.radius / (1.5 * across), picture.step), max(RIM[0] * side, 2)
        corners = part.hull[:, None].view(float)
        low, high = np.floor((corners.min(axis=0) - rim) / step), np.ceil((corners.max(axis=0) + rim) / step)
        grid = step * (np.arange(low[0], high[0] + 1) + 1j * np.arange(low[1], high[1] + 1)[:, None])
        compass = np.exp(2j * np.pi * np.arange(32) / 32)
        reach = (part.hull[:, None] * compass).real.max(axis=0) + rim
        inside = np.all((grid[..., None] * compass).real <= reach, axis=2)
        values = picture.values
        if np.any(ground := picture.learned == GROUND):
            values[ground] = np.median(values[ground], axis=0)
        values[picture.learned == IGNORED] = np.nan
        level, (height, width) = level_for(step / picture.step), picture.learned.shape
        pixels = Pixels.of(
            Pyramid(np.pad(values, ((0, 2**level), (0, 2**level), (0, 0)), "edge")),
            level,
            (0, 0, width, height),
        )
        at = (part.pivot - complex(*picture.corner)) / picture.step
        shifts = at + np.array([0, 1, -1, 1j, -1j]) * 0.5 * step / picture.step
        poses = rows(shifts.real, shifts.imag, 0.0, 1 / picture.step)
        found = pixels.sample(poses[:1], _columns(grid.ravel()), channels)[0]
        inside &= np.any(found[0] != 0, axis=0).reshape(grid.shape)
        if inside.sum() < 16:
            return None
        points = _columns(grid[inside])
        found, means = pixels.sample(poses, points, channels)
        known = np.all(np.any(found != 0, axis=1), axis=0)
        dx, dy, (x, y) = known * (found[1] - found[2]) / step, known * (found[3] - found[4]) / step, points
        own = found[0].ravel().astype(float)
        slopes = np.array([dx, dy, dx * y - dy * x, dx * x + dy * y], float)
        slopes = (slopes - slopes.mean(axis=2, keepdims=True)).reshape(4, -1)
        slopes -= np.outer(slopes @ own, own) / (own @ own + 1e-30)
        information = slopes @ slopes.T
        damping = DAMPING * information.diagonal().reshape(2, 2).sum(axis=1).repeat(2) + 1e-30
        solver = np.linalg.solve(information + np.diag(damping), slopes).T
        return cls(
            step, inside, points, found[0], means[0], np.ascontiguousarray(solver, np.float32), part.radius
        )

    def correlate(self, pixels: Pixels, poses: Table) -> tuple[Table, Table]:
        """Each pose's NCC, and the pose after a step towards a higher one (Lucas and Kanade's, inverted)."""
        own = self.values.ravel()
        values = pixels.sample(poses, self.points, len(self.values))[0].reshape(len(poses), -1)
        norm = float(np.linalg.norm(own)) + 1e-20
        gain = np.sqrt(np.einsum("nk,nk->n", values, values), dtype=float) / norm + 1e-20
        correlation = values @ own / (gain * norm**2)
        steps = values @ self.solver / np.copysign(gain, -correlation)[:, None]
        length = np.sqrt(steps**2 @ (1, 1, self.radius**2 / 2, self.radius**2 / 2))
        steps *= np.minimum(1.3, LONGEST_STEP * self.step / (length + 1e-20))[:, None]
        moved = poses.copy()
        moved[:, :2] += arms(poses, steps[:, 0] + 1j * steps[:, 1])[:, None].view(float)
        moved[:, ANGLE] += poses[:, FLIP] * steps[:, 2]
        moved[:, ZOOM] += steps[:, 3]
        return correlation, moved


def level_for(step: float) -> int:
    """The level whose pixels suit samples this far apart: from 0.65 to 1.3 times as large."""
    return max(math.floor(math.log2(1.3 * step)), 0)


def _columns(points: Places) -> Floats:
    return np.array([points.real, points.imag], np.float32)


@kernel
def _sample(
    planes: Floats,
    matrices: Floats,
    points: Floats,
    chroma: float,
    room: Floats,
    values: Floats,
    means: Floats,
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
                out[1, at] = chroma * np.float32(6**-0.5) * (red - blue)
                out[2, at] = chroma * np.float32(18**-0.5) * (green + green - red - blue)
        for channel in range(len(out)):
            total = known = zero
            for at in range(count):
                total += out[channel, at] if out[channel, at] == out[channel, at] else zero
                known += np.float32(out[channel, at] == out[channel, at])
            mean = means[number, channel] = total / max(known, one)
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
