"""Whatever a caller says of the noise, turned into a model that fits the frame."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgel.depth.noise.model import DISTANCES, PRESETS, Noise
from edgel.depth.noise.readings import Readings
from edgel.errors import EdgelError

NoiseLike = Noise | str | float | Callable[[NDArray], ArrayLike] | NDArray

# Entries in the table made from a function or a per-pixel map.
_ENTRIES = 32
# A frame with no unit whose median is this many times beyond a model's readings is in another unit.
_OTHER_UNIT = 3.0


def fitted(model: Noise | str, frame: Readings) -> Noise:
    """A saved model or a preset, checked against a frame."""
    depth, readings = frame.image, frame.sample
    if isinstance(model, str):
        if model not in PRESETS:
            raise EdgelError(f"noise must be one of the presets {', '.join(PRESETS)}, not {model!r}")
        model = PRESETS[model]
    if model.kind != depth.kind and not (model.kind in DISTANCES and depth.kind in DISTANCES):
        raise EdgelError(f"the noise model is for kind {model.kind} but the frame is of kind {depth.kind}")
    if len(readings) == 0 or len(model.values) == 1:
        return model
    if model.kind == "relative":
        return _stretched(model, float(readings[0]), float(readings[-1]))
    middle, low, high = float(readings[len(readings) // 2]), model.values[0], model.values[-1]
    both_metres = model.metric and depth.unit is not None
    if not both_metres and not low / _OTHER_UNIT < middle < high * _OTHER_UNIT:
        raise EdgelError(
            f"the noise model is for readings of {low:.4g} to {high:.4g}{' m' * model.metric} but the "
            f"frame's median is {middle:.4g}: give both the same unit"
        )
    return model


def with_sigma(
    estimate: Noise, sigma: ArrayLike | Callable[[NDArray], ArrayLike], frame: Readings
) -> tuple[Noise, NDArray | None]:
    """A frame's estimated model with the caller's σ in place of its own, and the (H, W) map if σ is one."""
    depth, values = frame.image, np.array(estimate.values)
    if len(values) > 1:
        between = (np.geomspace if depth.kind in DISTANCES else np.linspace)(values[0], values[-1], _ENTRIES)
        values = np.unique(between)
    per_pixel = None
    if callable(sigma):
        sigmas = _checked(sigma(values.copy()), values.shape, "what the noise function returns")
    elif np.ndim(sigma) == 0:
        sigmas = _checked(sigma, values.shape, "noise")
    else:
        if np.shape(sigma) != depth.z.shape:
            raise EdgelError(
                f"a map of noise must have the frame's shape {depth.z.shape}, not {np.shape(sigma)}"
            )
        valid = ~np.isnan(depth.z)
        per_pixel = _checked(np.where(valid, sigma, 0), depth.z.shape, "noise").astype(np.float32)
        sigmas = _means(depth.z[valid], per_pixel[valid], values)
    model = replace(estimate, values=tuple(values), sigmas=tuple(sigmas), steps=tuple(estimate.step(values)))
    return model, per_pixel


def _stretched(model: Noise, low: float, high: float) -> Noise:
    """A network picks a new scale and shift for every frame."""
    if low == high or (low, high) == (model.values[0], model.values[-1]):
        return model
    factor = (high - low) / (model.values[-1] - model.values[0])
    return replace(
        model,
        values=tuple(low + factor * (value - model.values[0]) for value in model.values),
        sigmas=tuple(factor * sigma for sigma in model.sigmas),
        steps=tuple(factor * step for step in model.steps),
        ringing=factor * model.ringing,
    )


def _checked(sigma: object, shape: tuple[int, ...], name: str) -> NDArray:
    sigmas = np.asarray(sigma)
    if sigmas.dtype.kind not in "uif" or sigmas.shape not in (shape, ()):
        raise EdgelError(
            f"{name} must be a number or numbers of shape {shape}, not {sigmas.dtype} of shape {sigmas.shape}"
        )
    wrong = ~((sigmas >= 0) & (sigmas < 1e30))
    if wrong.any():
        raise EdgelError(f"{name} must be finite and not negative, not {sigmas[wrong].flat[0]}")
    return np.broadcast_to(sigmas, shape)


def _means(z: NDArray, sigmas: NDArray, values: NDArray) -> NDArray:
    """The mean σ of the pixels nearest to each value."""
    nearest = np.searchsorted((values[1:] + values[:-1]) / 2, z)
    counts, totals = (np.bincount(nearest, weights, len(values)) for weights in (None, sigmas))
    seen = counts > 0
    return np.interp(values, values[seen], totals[seen] / counts[seen]) if seen.any() else totals
