"""A sensor's noise, estimated from its own frames.

Inverse depth is linear along a line of pixels on a plane, so its second differences are noise alone, but
for the few that cross an edge. Those are clipped away.
"""

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgel.compiled import kernel
from edgel.depth.image import DepthImage
from edgel.depth.noise.blur import estimate_blur
from edgel.depth.noise.frame import Frame
from edgel.depth.noise.model import MOST_BLUR, Noise
from edgel.depth.noise.quantisation import quantisation_steps
from edgel.depth.noise.scale import Scale
from edgel.errors import EdgelError

# Places sampled to measure the noise at each depth, and to compare lags.
_SITES, _LAG_SITES = 6000, 1200
_BINS_PER_OCTAVE, _OCTAVES = 3, 16
# Second differences have levelled off when doubling the lag raises them by less than this.
_LEVELLED = 1.25
# On real sensors they never do. The lag then stops at this share of the frame's longer side, or 4 px.
_LONGEST_LAG = 1 / 150
# Growth at the next lag beyond what the correlation explains, and chance, is noise of a longer wavelength.
# It raises σ by this factor at most, since it may also be the scene.
_CHANCE, _MOST_EXCESS = 1.1, 1.5
# Errors are clipped at 3σ, which leaves this share of a Gaussian's standard deviation.
_CLIP, _CLIPPED_SHARE = 3.0, 0.985
# A bin with this many samples is trusted as much as the power law through all of them.
_TRUSTED = 100
# How far below and above that law a bin may lie.
_LEEWAY = (math.log(0.6), math.log(1.8))
# Exponents tried for σ against distance. Sensors run from 0 (time of flight) to 2 (triangulation).
_EXPONENTS = np.linspace(0, 2.5, 11)
# Below this share of the depth, noise is float32's own.
_SILENT = 1e-6
# A reading this many times its neighbour, or the median, is left out.
_ABSURD = 1e6
# Frames that differ by more than this many times the noise within one have moved.
_MOVED = 3.0


def estimate_noise(frames: DepthImage | ArrayLike | Iterable[DepthImage | ArrayLike]) -> Noise:
    """The noise, quantisation, blur and correlation of one (H, W) frame, or of a still sequence of them.

    A sequence gives the noise from frame to frame, to which the pattern that all frames share is added.
    """
    first, *others = _sequence(frames)
    frame = Frame.of(first)
    if len(frame.readings) == 0:
        raise EdgelError("the frame has no valid pixel, so its noise cannot be measured")
    noise = frame_noise(frame)
    if not others:
        return noise
    return _with_changes(noise, [frame.z, *(frame.reduced(other.z) for other in others)], frame.scale)


def frame_noise(frame: Frame) -> Noise:
    """The noise of one frame."""
    depth, z, readings, scale = frame.depth, frame.z, frame.readings, frame.scale
    metric = depth.unit is not None
    if len(readings) == 0:
        return Noise((1.0,), (0.0,), kind=depth.kind, metric=metric)
    lag, correlation, knots, shares = _measure(z, scale, max(4, _LONGEST_LAG * max(z.shape)))
    blur = estimate_blur(z, scale, float(np.interp(1, knots, shares)))
    # A sensor that blurs widely has bumps as wide, which a short lag takes for a smooth surface.
    if correlation and 2 * blur >= lag:
        lag, correlation, knots, shares = _measure(z, scale, 4 * blur)
        blur = estimate_blur(z, scale, float(np.interp(1, knots, shares)))
    # The table spans the frame, so that a later frame in another unit can be told from it.
    values = np.concatenate([readings[:1], scale.readings(knots), readings[-1:]]).astype(float)
    values = np.array(sorted(set(values.clip(readings[0], readings[-1]).tolist())))
    at = scale.levels(values)
    sigmas = np.exp(np.interp(np.log(at), np.log(knots), np.log(shares))) * at / scale.gain
    steps = quantisation_steps(readings, values, scale.distance, max(z.shape))
    sigmas = np.maximum(sigmas, steps / math.sqrt(12))
    return Noise(
        tuple(values),
        tuple(sigmas),
        tuple(steps),
        min(blur, MOST_BLUR),
        min(correlation, MOST_BLUR),
        depth.kind,
        metric,
    )


def _measure(z: NDArray[np.float32], scale: Scale, longest: float) -> tuple[int, float, NDArray, NDArray]:
    """The lag, the correlation, and the noise curve at that lag."""
    lag, correlation, excess = _lag(z, scale, longest)
    levels, bends = _second_differences(z, *scale, lag, _SITES)
    knots, shares = _noise_curve(levels, bends, scale)
    return lag, correlation, knots, shares * excess / _bend_sigma(lag, correlation)


def _sequence(frames: DepthImage | ArrayLike | Iterable[DepthImage | ArrayLike]) -> list[DepthImage]:
    parts: list = [frames]
    if isinstance(frames, np.ndarray):
        parts = list(frames) if frames.ndim == 3 and frames.shape[2] > 1 else parts
    elif isinstance(frames, Iterable):
        parts = list(frames)
    images = [part if isinstance(part, DepthImage) else DepthImage(part) for part in parts]
    if not images:
        raise EdgelError("noise needs at least one frame")
    forms = {(*image.z.shape[::-1], image.kind, image.unit is not None) for image in images}
    if len(forms) > 1:
        named = (
            f"{w}x{h} {kind} {'with' if unit else 'without'} a unit" for w, h, kind, unit in sorted(forms)
        )
        raise EdgelError(f"the frames of a sequence must be alike, not {' and '.join(named)}")
    return images


def _with_changes(noise: Noise, planes: list[NDArray[np.float32]], scale: Scale) -> Noise:
    stride = max(1, planes[0].size * len(planes) // (50 * _SITES)) | 1
    sites = [scale.levels(plane.reshape(-1)[::stride]) for plane in planes]
    levels = np.concatenate([(before + after) / 2 for before, after in pairwise(sites)])
    changes = np.concatenate(
        [(after - before) / np.float32(math.sqrt(2)) for before, after in pairwise(sites)]
    )
    valid = levels > 0
    knots, shares = _noise_curve(levels[valid], changes[valid] / levels[valid], scale)
    at = scale.levels(np.array(noise.values))
    shares = np.exp(np.interp(np.log(at), np.log(knots), np.log(shares)))
    within, between = np.array(noise.sigmas), shares * at / scale.gain
    change, spread = (np.interp(1, at, sigmas) for sigmas in (between, within))
    if change > _MOVED * spread:
        raise EdgelError(
            f"the frames are not of a still scene: they differ by {change:.3g} where the noise within one is "
            f"{spread:.3g}; give one frame, or frames from a fixed camera"
        )
    # What one frame shows beyond the changes is a fixed pattern, or else the scene's own detail: take it
    # for pattern up to the size of the changes. Readings that never change teach nothing more.
    sigmas = np.clip(within, np.minimum(between, _MOVED * within), math.sqrt(2) * between)
    sigmas = np.where(shares > 2 * _SILENT, np.maximum(sigmas, np.array(noise.steps) / math.sqrt(12)), within)
    return replace(noise, sigmas=tuple(sigmas))


def _bend_sigma(lag: float, correlation: float) -> float:
    """The standard deviation of a second difference of unit noise that a Gaussian has smoothed."""
    rho = math.exp(-((lag / max(correlation, 0.01)) ** 2) / 4)
    return math.sqrt(6 - 8 * rho + 2 * rho**4)


# Correlations as a share of the lag, and the factor by which each makes second differences grow from half
# that lag. Past the last, noise cannot be told from a curved surface.
_CORRELATIONS = np.linspace(0.1, 0.5, 17)
_GROWTHS = np.array([_bend_sigma(1, share) / _bend_sigma(0.5, share) for share in _CORRELATIONS])


def _lag(z: NDArray[np.float32], scale: Scale, longest: float) -> tuple[int, float, float]:
    """The lag at which the noise is nearly independent, its correlation, and its excess at longer lags."""

    def size(lag: int) -> float:
        bends = np.sort(np.abs(_second_differences(z, *scale, lag, _LAG_SITES)[1]))
        return float(bends[: len(bends) * 2 // 3].sum()) / max(len(bends), 1) + _SILENT

    lag, half, this, double = 1, 0.0, size(1), size(2)
    while 2 * lag <= longest and double > _LEVELLED * this:
        lag, half, this, double = 2 * lag, this, double, size(4 * lag)
    correlation = lag * float(np.interp(this / half, _GROWTHS, _CORRELATIONS)) if half else 0.0
    expected = _bend_sigma(2 * lag, correlation) / _bend_sigma(lag, correlation)
    return lag, correlation, min(max(double / this / expected / _CHANCE, 1), _MOST_EXCESS)


def _noise_curve(levels: NDArray, errors: NDArray, scale: Scale) -> tuple[NDArray, NDArray]:
    """Rising levels, and at each the noise as a share of the level: a power law that full bins may leave."""
    counts, logs, sigmas = _clipped_bins(levels, errors)
    # A flat fill, such as a sky, says nothing of the noise elsewhere.
    noisy = sigmas > _SILENT
    kept = np.flatnonzero(noisy if counts @ noisy > len(levels) / 4 else counts)
    if len(kept) == 0:
        return np.ones(1), np.full(1, _SILENT)
    logs = logs[kept]
    return np.exp(logs), _near_power_law(counts[kept], logs, sigmas[kept], 1.0 if scale.distance else -1.0)


@kernel
def _near_power_law(counts: NDArray, logs: NDArray, sigmas: NDArray, sign: float) -> NDArray:
    """Each bin's σ, drawn towards the law of least absolute error, which passes through one of them."""
    sizes, drawn = np.empty(len(logs)), np.empty(len(logs))
    for index in range(len(logs)):
        sizes[index] = math.log(max(sigmas[index], _SILENT))
    least, slope, height = np.inf, 0.0, 0.0
    for exponent in _EXPONENTS:
        tried = (exponent - 1) * sign
        for through in range(len(logs)):
            # The first term only settles ties.
            cost, own = 1e-3 * abs(exponent - 1.6), sizes[through] - tried * logs[through]
            for index in range(len(logs)):
                cost += counts[index] * abs(sizes[index] - tried * logs[index] - own)
            if cost < least:
                least, slope, height = cost, tried, own
    for index in range(len(logs)):
        law = height + slope * logs[index]
        excess = (sizes[index] - law) * counts[index] / (counts[index] + _TRUSTED)
        drawn[index] = math.exp(law + min(max(excess, _LEEWAY[0]), _LEEWAY[1]))
    return drawn


@kernel
def _second_differences(
    z: NDArray[np.float32], offset: np.float32, gain: np.float32, distance: bool, lag: int, sites: int
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Levels at about ``sites`` places, and the second difference of inverse depth over its value there."""
    height, width = z.shape
    pitch = max(1, int(math.sqrt(height * width / sites)))
    levels = np.empty((height // pitch + 1) * (width // pitch + 1), np.float32)
    bends = np.empty_like(levels)
    count = 0
    for row, y in enumerate(range(0, height, pitch)):
        down = lag * (row % 2)
        right = lag - down
        if down <= y < height - down:
            # Rows are staggered, so that an upright edge is not sampled all along or not at all.
            for x in range(right + (row // 2 * 3) % pitch, width - right, pitch):
                before, after = z[y - down, x - right] + offset, z[y + down, x + right] + offset
                middle = z[y, x] + offset
                bend = (middle / before + middle / after if distance else (before + after) / middle) - 2
                levels[count], bends[count] = middle * gain, bend
                count += abs(bend) < _ABSURD and 1 / _ABSURD < middle * gain < _ABSURD
    return levels[:count], bends[:count]


@kernel
def _clipped_bins(
    levels: NDArray[np.float32], errors: NDArray[np.float32]
) -> tuple[NDArray, NDArray, NDArray]:
    """For bins of level: the count, the mean logarithm of the level, and the clipped RMS of the errors."""
    bins, sizes = _BINS_PER_OCTAVE * _OCTAVES, 4 * 24
    tally, squares = np.zeros((bins, sizes), np.float32), np.zeros((bins, sizes), np.float32)
    counts, logs, sigmas = np.zeros(bins), np.zeros(bins), np.zeros(bins)
    for index in range(len(levels)):
        # A float's bits are a rough logarithm: 2²³ to the octave, with 1 at octave 127.
        octaves = np.float32(levels[index]).view(np.int32) / 2**23 - 127
        row = min(max(int((octaves + _OCTAVES / 2) * _BINS_PER_OCTAVE), 0), bins - 1)
        column = min(
            max(int(np.float32(abs(errors[index])).view(np.int32) >> 21) - 4 * 127 + sizes, 0), sizes - 1
        )
        tally[row, column] += 1
        squares[row, column] += errors[index] * errors[index]
        counts[row] += 1
        logs[row] += levels[index]
    for row in range(bins):
        if counts[row]:
            logs[row] = math.log(logs[row] / counts[row])
            # From the median outwards, for as long as the errors are within reach of those before.
            seen = total = 0.0
            for column in range(sizes):
                if tally[row, column]:
                    square = squares[row, column] / tally[row, column]
                    if seen > 0.6 * counts[row] and square > _CLIP**2 * total / seen:
                        break
                    seen += tally[row, column]
                    total += squares[row, column]
            sigmas[row] = math.sqrt(total / seen) / _CLIPPED_SHARE
    return counts, logs, sigmas
