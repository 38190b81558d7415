"""How sharply the surface turns at each pixel, and how surely that is a crease.

The pixels along a row or a column are either one planar run or two that share the middle pixel. The ratio of
their planar densities is the odds of a crease. Each pixel takes the shortest runs whose slopes stand clear of
the noise. There the Voigt is a Cauchy, the Cauchy law of a slope is the uniform law of its angle, and the
ratio reduces to ``√(2π) τ / π · exp(t² / 2τ²)`` for a turn ``t`` that is known to ``τ``.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.depth.camera import Camera
from edgel.depth.noise.model import Noise
from edgel.depth.surfaces.connectivity import DOWN, LEFT, RIGHT, UP, Connectivity, Runs
from edgel.depth.surfaces.frame import Floats, terrace
from edgel.depth.surfaces.gradients import smoothed_slopes

# At each scale, in pixels: how far each way slopes are compared, and the spacing of one more smoothing pass.
REACHES, SPACINGS = (3, 5, 8, 14), (2, 3, 5, 10)
# In radians: the noise in a turn at which a scale is coarse enough, and the turn of a smooth surface.
RESOLVED = math.radians(9)
SMOOTH_TURN = math.radians(5)
CREASE_PRIOR = 0.01
# A sensor rounds its creases over this many times its blur.
_ROUNDING = 2.5
# A scale's noise is read at every so many pixels. This share of a Gaussian lies within σ / 2: a low quantile,
# because most of a cluttered scene is near some real turn.
_SAMPLING, _HALF_SIGMA = 53, 0.383
# The least that white noise leaves in a change of slope, times the square of the reach.
_WHITE_GAIN = 0.3
# The same for the terraces of rounding, in steps and times the reach. They are too far apart to be measured.
_TERRACE_GAIN = 0.25
# A turn of this many τ at a fine scale stands, whatever coarser ones make of its surroundings.
_PLAIN = 4.0
# In radians. A scale with more noise than this does not help to place a crease.
_USELESS = math.radians(36)


@dataclass(frozen=True, eq=False)
class Curvature:
    """Turns of the surface, positive where it is concave and 0 where there is no room to tell.

    Attributes:
        ridge: (2, H, W) along the row and along the column: a strength that peaks on the crease itself. It
            is summed over the scales, so the finer ones sharpen the peak.
        significance: (2, H, W) the turn ``t`` in units of ``τ``: noise and smooth curvature together.
        reach: (H, W) how far each way the slopes were compared, in pixels; 0 where there is no reading.
    """

    ridge: Floats
    significance: Floats
    reach: NDArray[np.uint8]


def find_curvature(grid: Connectivity, camera: Camera, noise: Noise, scales: int = len(REACHES)) -> Curvature:
    """The turn at every pixel of a frame that has been cut along its jumps, from its finest ``scales``."""
    ridge, significance = np.zeros((2, 2, *grid.w.shape), np.float32)
    curvature = Curvature(ridge, significance, np.zeros(grid.w.shape, np.uint8))
    lens, needed = (abs(camera.fx), abs(camera.fy), camera.cx, camera.cy), 0.0
    for reach, slopes in zip(
        REACHES[:scales], smoothed_slopes(grid, noise.blur, SPACINGS[:scales]), strict=True
    ):
        gain = noise_gain(slopes, grid, reach, noise)
        resolved = math.inf if reach == REACHES[scales - 1] else RESOLVED * (reach >= _ROUNDING * noise.blur)
        settings = np.array([*lens, gain, resolved, SMOOTH_TURN, needed * gain], np.float32)
        width = grid.w.shape[1]
        work = np.zeros(width + 2 * reach, np.float32), np.empty((6, width), np.float32)
        if not _turns(
            grid.w,
            grid.sigma,
            slopes,
            grid.runs,
            reach,
            settings,
            *work,
            ridge,
            significance,
            curvature.reach,
        ):
            break
        needed = resolved / gain
    return curvature


def crease_probability(significance: NDArray) -> NDArray:
    """The posterior of a crease, for a turn in units of ``τ``."""
    odds = CREASE_PRIOR * math.sqrt(2 / math.pi) * math.hypot(RESOLVED, SMOOTH_TURN)
    return odds / (odds + np.exp(-0.5 * np.minimum(np.square(significance), 100)))


def noise_gain(slopes: Floats, grid: Connectivity, reach: int, noise: Noise) -> float:
    """The noise in a scale's changes of slope, over a pixel's noise.

    It is measured, because a real sensor's errors are correlated and fall more slowly than white noise.
    """
    ratios = [np.zeros(1, np.float32)]
    for axis, (forth, back, stride) in enumerate(((RIGHT, LEFT, 1), (DOWN, UP, grid.w.shape[1]))):
        at = np.arange(0, grid.w.size, _SAMPLING)
        at = at[np.minimum(grid.runs[forth].take(at), grid.runs[back].take(at)) >= reach]
        change = slopes[axis].take(at + reach * stride) - slopes[axis].take(at - reach * stride)
        ratios.append(np.abs(change) / np.maximum(grid.sigma.take(at), 1e-7 * grid.w.take(at)))
    rising = np.sort(np.concatenate(ratios))
    floor = max(_WHITE_GAIN / reach**2, _TERRACE_GAIN * terrace(noise) / reach)
    return max(2 * float(rising[int(_HALF_SIGMA * len(rising))]), floor)


@kernel
def _turns(
    w: Floats,
    sigma: Floats,
    slopes: Floats,
    runs: Runs,
    reach: int,
    settings: Floats,
    line: Floats,
    scratch: Floats,
    ridge: Floats,
    significance: Floats,
    reaches: NDArray[np.uint8],
) -> int:
    """Measure the pixels that no finer scale has resolved, and count those that this one leaves."""
    height, width = w.shape
    fx, fy, cx, cy = settings[0], settings[1], settings[2], settings[3]
    gain, resolved, smooth, needed = settings[4], settings[5], settings[6], settings[7]
    noise, us, vs = scratch[0], scratch[1], scratch[2]
    first, second, across = scratch[3], scratch[4], scratch[5]
    least, middle, left = np.uint8(reach), line[reach:], 0
    for x in range(width):
        us[x] = (x - cx) / fx
    for y in range(height):
        row, spread, done, due = w[y], sigma[y], reaches[y], 0
        for x in range(width):
            error = gain * fx * spread[x] / row[x]
            waiting = (done[x] == 0) & (row[x] > 0)
            ready = waiting & (error < resolved)
            noise[x] = error if waiting else np.float32(-1)
            done[x] = least if ready else done[x]
            due, left = due + waiting, left + (waiting & ~ready)
        if due == 0:
            continue
        along_row, v = slopes[0, y], (np.float32(y) - cy) / fy
        for x in range(width):
            middle[x], vs[x] = along_row[x], v
        for axis in range(2):
            before, after = line, line[2 * reach :]
            if axis:
                before, after = slopes[1, max(y - reach, 0)], slopes[1, min(y + reach, height - 1)]
            _relative(before, slopes[axis, y], runs[axis + 2, y], least, row, settings[axis], first)
            _relative(after, slopes[axis, y], runs[axis, y], least, row, settings[axis], second)
            _relative(slopes[1 - axis, y], row, runs[axis, y], np.uint8(0), row, settings[1 - axis], across)
            u, v_row = (vs, us) if axis else (us, vs)
            _compare(
                first,
                second,
                across,
                u,
                v_row,
                noise,
                smooth,
                needed,
                ridge[axis, y],
                significance[axis, y],
            )
    return left


@kernel
def _relative(
    far: Floats, own: Floats, run: Runs, least: np.uint8, w: Floats, focal: float, out: Floats
) -> None:
    """The slope that lies a reach away on the same surface, or else the pixel's own, as a tangent."""
    for x in range(len(w)):
        there, here = far[x], own[x]
        out[x] = focal * (there if run[x] >= least else here) / w[x]


@kernel
def _compare(
    first: Floats,
    second: Floats,
    across: Floats,
    u: Floats,
    v: Floats,
    noise: Floats,
    smooth: float,
    needed: float,
    ridge: Floats,
    significance: Floats,
) -> None:
    """The plane ``w = a u + b v + c`` has the normal ``(a, b, c)``. Here ``w`` is 1, ``a`` takes two values.

    The turn is measured as the chord between the two unit normals, which needs no trigonometry.
    """
    one, half = np.float32(1), np.float32(0.5)
    for x in range(len(noise)):
        a, b, other = first[x], across[x], second[x]
        rest = one - b * v[x]
        c, other_c = rest - a * u[x], rest - other * u[x]
        lengths = np.sqrt((a * a + b * b + c * c) * (other * other + b * b + other_c * other_c))
        dot = a * other + b * b + c * other_c
        per_slope = np.sqrt((rest * rest + b * b * (one + u[x] * u[x])) / (half * lengths * (lengths + dot)))
        sure = (other - a) * per_slope / np.sqrt((noise[x] * per_slope) ** 2 + smooth * smooth)
        # Halfway from the change of slope, which peaks on an ideal crease, to the angle, which is steadier on
        # the steep faces that real sensors see badly.
        sharp = (other - a) * np.sqrt(per_slope) / (one + (noise[x] / np.float32(_USELESS)) ** 4)
        # A scale fades in from the noise at which it is first needed. A sudden start would be a false peak.
        sharp *= (
            min(max(np.float32(2) * (noise[x] / needed - one), np.float32(0)), one) if needed > 0 else one
        )
        wanted = (noise[x] >= 0) & (abs(sure) < np.inf)
        ridge[x] += sharp if wanted else np.float32(0)
        significance[x] = sure if wanted & (abs(significance[x]) < np.float32(_PLAIN)) else significance[x]
