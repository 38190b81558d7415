"""A sensor's noise, estimated from its own frames.

Inverse depth is linear along a line of pixels on a plane, so its second differences are noise alone, but
for those that cross an edge. Plain jumps are passed over, and the rest are clipped away.
"""

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgel.compiled import kernel
from edgel.depth.image import DepthImage
from edgel.depth.noise.blur import measure_steps
from edgel.depth.noise.model import MOST_BLUR, Noise
from edgel.depth.noise.quantisation import flicker_step, quantisation_steps
from edgel.depth.noise.readings import Readings
from edgel.depth.noise.scale import Scale
from edgel.errors import EdgelError

Floats = NDArray[np.float32]
f32, u64 = np.float32, np.uint64

# Places sampled to measure the noise at each depth, and to compare lags.
_SITES, _LAG_SITES = 6000, 1200
_BINS_PER_OCTAVE, _OCTAVES = 3, 16
# Errors are tallied by size, four bins to the octave, down to 2⁻²⁴.
_SIZES = 4 * 24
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
_ABSURD = f32(1e6)
# A plain jump is this share of the depth or more, and this many times three of the four differences round it.
_PLAIN_JUMP, _STANDING_OUT = 0.008, f32(4)
# Frames that differ by more than this many times the noise within one have moved.
_MOVED = 3.0


def estimate_noise(frames: DepthImage | ArrayLike | Iterable[DepthImage | ArrayLike]) -> Noise:
    """The noise, quantisation, blur and correlation of one (H, W) frame, or of a still sequence of them.

    A sequence gives the noise from frame to frame, to which the pattern that all frames share is added.
    """
    first, *others = _sequence(frames)
    frame = Readings.of(first)
    if len(frame.sample) == 0:
        raise EdgelError("the frame has no valid pixel, so its noise cannot be measured")
    noise = frame_noise(frame)
    if not others:
        return noise
    return _with_changes(noise, [frame.reduced(image.z) for image in (first, *others)], frame.scale)


def frame_noise(frame: Readings) -> Noise:
    """The noise of one frame."""
    sample, scale, side = frame.sample, frame.scale, max(frame.w.shape)
    kind, metric = frame.image.kind, frame.image.unit is not None
    if len(sample) == 0:
        return Noise((1.0,), (0.0,), kind=kind, metric=metric)
    jump = f32(max(_PLAIN_JUMP, frame.plain_rise))

    def measure(longest: float) -> tuple[int, float, NDArray, NDArray, float, float]:
        lag, correlation, excess = _lag(frame.transects, jump, longest)
        knots, shares = _noise_curve(*_second_differences(frame.transects, lag, jump, _SITES))
        shares *= excess / _bend_sigma(lag, correlation)
        typical = float(np.interp(1, knots, shares))
        return lag, correlation, knots, shares, *measure_steps(frame, typical)

    lag, correlation, knots, shares, blur, ringing = measure(max(4, _LONGEST_LAG * side))
    # A sensor that blurs widely has bumps as wide, which a short lag takes for a smooth surface.
    if correlation and 2 * blur >= lag:
        lag, correlation, knots, shares, blur, ringing = measure(4 * blur)
    # The table spans the frame, so that a later frame in another unit can be told from it.
    low, high = float(sample[0]), float(sample[-1])
    values = np.array(sorted({low, high, *scale.readings(knots).clip(low, high).tolist()}))
    steps = quantisation_steps(sample, values, scale.distance, side)
    if not steps.any():
        w = scale.inverse(values).astype(float)
        steps = flicker_step(frame.transects) / w * scale.sizes(w)
    sigmas = np.maximum(_sigmas_at(values, knots, shares, scale), steps / math.sqrt(12))
    blur, correlation = min(blur, MOST_BLUR), min(correlation, MOST_BLUR)
    return Noise(tuple(values), tuple(sigmas), tuple(steps), blur, correlation, kind, metric, ringing)


def _sigmas_at(values: NDArray, knots: NDArray, shares: NDArray, scale: Scale) -> NDArray:
    """A noise curve at some readings, in their unit."""
    w = scale.inverse(values).astype(float)
    return np.exp(np.interp(np.log(w), np.log(knots), np.log(shares))) * scale.sizes(w)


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
    sites = [scale.inverse(plane.reshape(-1)[::stride]) for plane in planes]
    w = np.concatenate([(before + after) / 2 for before, after in pairwise(sites)])
    changes = np.concatenate([(after - before) / f32(math.sqrt(2)) for before, after in pairwise(sites)])
    valid, values = w > 0, np.array(noise.values)
    knots, shares = _noise_curve(w[valid], changes[valid] / w[valid])
    within, between = np.array(noise.sigmas), _sigmas_at(values, knots, shares, scale)
    change, spread = (np.interp(scale.readings(np.ones(1))[0], values, some) for some in (between, within))
    if change > _MOVED * spread:
        raise EdgelError(
            f"the frames are not of a still scene: they differ by {change:.3g} where the noise within one is "
            f"{spread:.3g}; give one frame, or frames from a fixed camera"
        )
    # What one frame shows beyond the changes is a fixed pattern, or else the scene's own detail: take it
    # for pattern up to the size of the changes. Readings that never change teach nothing more.
    sigmas = np.clip(within, np.minimum(between, _MOVED * within), math.sqrt(2) * between)
    changing = between > 2 * _SILENT * scale.sizes(scale.inverse(values).astype(float))
    sigmas = np.where(changing, np.maximum(sigmas, np.array(noise.steps) / math.sqrt(12)), within)
    return replace(noise, sigmas=tuple(sigmas))


def _bend_sigma(lag: float, correlation: float) -> float:
    """The standard deviation of a second difference of unit noise that a Gaussian has smoothed."""
    rho = math.exp(-((lag / max(correlation, 0.01)) ** 2) / 4)
    return math.sqrt(6 - 8 * rho + 2 * rho**4)


# Correlations as a share of the lag, and the factor by which each makes second differences grow from half
# that lag. Past the last, noise cannot be told from a curved surface.
_CORRELATIONS = np.linspace(0.1, 0.5, 17)
_GROWTHS = np.array([_bend_sigma(1, share) / _bend_sigma(0.5, share) for share in _CORRELATIONS])


def _lag(transects: Floats, jump: np.float32, longest: float) -> tuple[int, float, float]:
    """The lag at which the noise is nearly independent, its correlation, and its excess at longer lags."""

    def size(lag: int) -> float:
        bends = np.sort(np.abs(_second_differences(transects, lag, jump, _LAG_SITES)[1]))
        return float(bends[: len(bends) * 2 // 3].sum()) / max(len(bends), 1) + _SILENT

    # Resampling can make one doubling look level, so every lag up to 4 px is tried.
    sizes = {lag: size(lag) for lag in (1, 2, 4)}
    lag = 4 if sizes[4] > _LEVELLED * sizes[2] else 2 if sizes[2] > _LEVELLED * sizes[1] else 1
    while lag >= 4:
        sizes[2 * lag] = size(2 * lag)
        if 2 * lag > longest or sizes[2 * lag] <= _LEVELLED * sizes[lag]:
            break
        lag *= 2
    half, this, double = sizes.get(lag // 2), sizes[lag], sizes[2 * lag]
    correlation = lag * float(np.interp(this / half, _GROWTHS, _CORRELATIONS)) if half else 0.0
    expected = _bend_sigma(2 * lag, correlation) / _bend_sigma(lag, correlation)
    return lag, correlation, min(max(double / this / expected / _CHANCE, 1), _MOST_EXCESS)


def _noise_curve(w: Floats, errors: Floats) -> tuple[NDArray, NDArray]:
    """Rising inverse depths, and at each the noise as a share of it: a power law that full bins may leave."""
    counts, means, sigmas = _clipped_bins(w, errors)
    # A flat fill, such as a sky, says nothing of the noise elsewhere.
    noisy = sigmas > _SILENT
    kept = np.flatnonzero(noisy if counts @ noisy > len(w) / 4 else counts)
    if len(kept) == 0:
        return np.ones(1), np.full(1, _SILENT)
    return means[kept], _near_power_law(counts[kept], means[kept], sigmas[kept])


def _near_power_law(counts: NDArray, w: NDArray, sigmas: NDArray) -> NDArray:
    """Each bin's σ, drawn towards the law of least absolute error, which passes through one of them."""
    sizes = np.log(np.maximum(sigmas, _SILENT))
    heights = sizes - (1 - _EXPONENTS[:, None]) * np.log(w)
    # The second term only settles ties.
    costs = np.abs(heights[:, None] - heights[..., None]) @ counts + 1e-3 * np.abs(_EXPONENTS[:, None] - 1.6)
    exponent, through = divmod(int(costs.argmin()), len(w))
    excess = heights[exponent] - heights[exponent, through]
    return np.exp(sizes - excess + (excess * counts / (counts + _TRUSTED)).clip(*_LEEWAY))


def _second_differences(transects: Floats, lag: int, jump: np.float32, sites: int) -> tuple[Floats, Floats]:
    """Inverse depth at about ``sites`` places, and its second difference there as a share of it."""
    stride = len(transects) // sites | 1
    w, bends = np.empty((2, len(transects) // stride + 1), f32)
    count = _bends(transects, lag, stride, jump, w, bends)
    return w[:count], bends[:count]


@kernel
def _bends(w: Floats, lag: int, stride: int, jump: np.float32, middles: Floats, bends: Floats) -> int:
    count, x = 0, lag + 2
    while x < len(w) - lag - 2:
        here = w[u64(x)]
        bend = (w[u64(x - lag)] + w[u64(x + lag)]) / here - f32(2)
        usable = (abs(bend) < _ABSURD) & (here < _ABSURD) & (here * _ABSURD > 1)
        # Where relief fills the frame most sites cross a jump, and clipping alone would take it for noise.
        if usable & (abs(bend) > jump):
            at = x - lag
            while usable & (at < x + lag):
                rise, quiet = abs(w[u64(at + 1)] - w[u64(at)]), 0
                if rise > jump * w[u64(at)]:
                    for other in range(-2, 3):
                        quiet += _STANDING_OUT * abs(w[u64(at + other + 1)] - w[u64(at + other)]) < rise
                    usable = quiet < 3
                at += 1
        middles[u64(count)], bends[u64(count)] = here, bend
        count += usable
        x += stride
    return count


def _clipped_bins(w: Floats, errors: Floats) -> NDArray:
    """For bins of inverse depth, three rows: the count, the mean, and the clipped RMS of the errors."""
    bins = np.zeros((3, _BINS_PER_OCTAVE * _OCTAVES))
    tally = np.zeros((bins.shape[1], _SIZES, 2), f32)
    _bin(w, w.view(np.int32), errors, errors.view(np.int32), tally, bins)
    return bins


@kernel
def _bin(
    w: Floats, w_bits: NDArray, errors: Floats, error_bits: NDArray, tally: Floats, bins: NDArray
) -> None:
    for index in range(len(w)):
        # A float's bits are a rough logarithm: 2²³ to the octave, with 1 at octave 127.
        row = (w_bits[index] - ((127 - _OCTAVES // 2) << 23)) * _BINS_PER_OCTAVE >> 23
        column = ((error_bits[index] & 0x7FFFFFFF) >> 21) - 4 * 127 + _SIZES
        row, column = min(max(row, 0), len(tally) - 1), min(max(column, 0), _SIZES - 1)
        tally[row, column, 0] += 1
        tally[row, column, 1] += errors[index] * errors[index]
        bins[0, row] += 1
        bins[1, row] += w[index]
    for row in range(len(tally)):
        if bins[0, row]:
            # From the median outwards, for as long as the errors are within reach of those before.
            seen = total = 0.0
            for column in range(_SIZES):
                count, square = tally[row, column, 0], tally[row, column, 1]
                if (seen > 0.6 * bins[0, row]) & (square * seen > _CLIP**2 * total * count):
                    break
                seen, total = seen + count, total + square
            bins[1, row], bins[2, row] = bins[1, row] / bins[0, row], math.sqrt(total / seen) / _CLIPPED_SHARE
