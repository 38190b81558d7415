"""Examples that lie at any angle, such as screws on a table: whether they do, and how each is turned.

This is congealing over turns alone. A box's diagonal changes little as its object turns, so that sets the
scale, and the box's own proportions are left out.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import Floats
from edgel.shape.deformable.align import ROUGH
from edgel.shape.deformable.background import generic_background, level_out
from edgel.shape.deformable.channels import CHANNELS, mirrored
from edgel.shape.deformable.placements import BENDS, SCALE, TURN, Placements
from edgel.shape.deformable.training import Training
from edgel.shape.deformable.views import ExampleView

# The turns that are tried, a multiple of 4; and the cells along a box's diagonal.
STEPS, CELLS = 36, 14
# Upright examples lean by up to this many steps.
LEAN = 2
# Examples are taken to be turned if they then agree this many times as well, and by this much more. Any
# pictures agree a little better when each may choose its turn.
GAIN, MARGIN = 1.15, 0.08
# Examples whose correlation is under this agree at no turn.
LEAST_CORRELATION = 0.1
_SEEDS, _ROUNDS, _REFERENCES = 8, 4, 12
# The proportions of a box that are tried, as logarithms.
_ASPECTS = np.linspace(0, 3, 31)


def oriented(views: Sequence[ExampleView], mirror: bool) -> tuple[tuple[float, float], Placements] | None:
    """The size of the object's own box and its placement on each example, or None if they are upright."""
    if len(views) < 2:
        return None
    readings = _readings(views, mirror)
    leaning = np.abs((np.arange(readings.shape[1]) + LEAN) % STEPS - LEAN) <= LEAN
    upright, _ = _congealed(readings[:, leaning])
    free, choices = _congealed(readings)
    if free < max(GAIN * upright + MARGIN / np.sqrt(len(views) - 1), LEAST_CORRELATION):
        return None
    boxes = np.array([view.example.box for view in views])
    size, scales, turns = _own_box(boxes[:, 2:], 2 * np.pi * choices / STEPS, choices >= STEPS)
    state = np.zeros((len(views), BENDS))
    state[:, :SCALE] = [view.example.centre for view in views]
    state[:, SCALE], state[:, TURN] = np.log(scales), turns
    return size, Placements(state, np.zeros(len(views), bool))


def ends_swapped(training: Training, home: Placements) -> Placements | None:
    """The boxes' placements with some examples turned end for end, or None if their ends agree already.

    A screw looks much the same either way up until it is finely aligned. Each example is compared with a few
    others both ways round, at the best shift, and the main axis of the differences splits them.
    """
    from scipy import fft

    readings = level_out(training.fine.times(training.fine_readings[0], -0.5))
    # What runs the whole length says nothing of the ends, and would drown them.
    readings[..., 1:-1] -= np.median(readings[..., 1:-1], axis=-1, keepdims=True)
    references, shape = np.arange(0, len(readings), -(-len(readings) // _REFERENCES)), readings.shape[2:]
    spectra = fft.rfft2(readings)
    same, opposite = (
        fft.irfft2(np.einsum("nbij,rbij->nrij", spectra, fft.rfft2(each).conj()), shape).max(axis=(2, 3))
        for each in (readings[references], readings[references, :, ::-1, ::-1])
    )
    preference = same - opposite
    # An example agrees with itself far better than with any other.
    preference[references, np.arange(len(references))] = 0
    preference[references, np.arange(len(references))] = np.abs(preference).max(axis=0)
    swapped = np.linalg.svd(preference, full_matrices=False)[0][:, 0] < 0
    swapped ^= swapped.mean() > 0.5
    state = home.state.copy()
    state[:, TURN] = training.at.state[:, TURN] + np.pi * swapped
    return Placements(state, home.mirrored) if swapped.any() else None


def _readings(views: Sequence[ExampleView], mirror: bool) -> Floats:
    """(N, STEPS, or twice that with the mirror images, D) what each box holds, whitened and of length 1."""
    grid = replace(ROUGH.grid((1, 1)), rows=CELLS + 2, columns=CELLS + 2, cell=1 / CELLS)
    background, quarter, readings = generic_background(grid), STEPS // 4, []
    for view in views:
        sides = np.array(view.example.box[2:])
        state = np.tile([*view.example.centre, np.log(np.hypot(*sides)), 0, 0], (quarter, 1))
        state[:, TURN] = 2 * np.pi * np.arange(quarter) / STEPS
        at = Placements(state, np.zeros(quarter, bool))
        offsets = np.abs(np.einsum("nij,rcj->nrci", at.linear, grid.centres()))
        beyond = (offsets - sides / 2).max(axis=-1) / (at.scale[0] * grid.cell)
        first = (
            level_out(background.times(view.read(grid, at)[0], -0.5)) * np.clip(1.5 - beyond, 0, 1)[:, None]
        )
        turned = np.concatenate(
            [np.roll(np.rot90(first, -k, (2, 3)), k * CHANNELS // 2, axis=1) for k in range(4)]
        )
        both = np.concatenate([turned, mirrored(turned)][: 1 + mirror]).reshape(-1, turned[0].size)
        readings.append(both / (np.linalg.norm(both, axis=1, keepdims=True) + 1e-9))
    return np.array(readings, np.float32)


def _congealed(readings: Floats) -> tuple[float, NDArray[np.int64]]:
    """The mean correlation of two examples at best, and the (N,) choices of reading that give it."""
    count, results = len(readings), []
    for seed in range(0, count, -(-count // _SEEDS)):
        choices = (readings @ readings[seed, 0]).argmax(axis=1)
        total = readings[np.arange(count), choices].sum(axis=0)
        for index in list(range(count)) * _ROUNDS:
            total -= readings[index, choices[index]]
            choices[index] = (readings[index] @ total).argmax()
            total += readings[index, choices[index]]
        own = np.sum(readings[np.arange(count), choices] ** 2)
        results.append((float(total @ total - own) / (count * (count - 1)), choices))
    return max(results, key=lambda result: result[0])


def _own_box(
    sides: NDArray[np.float64], turns: NDArray[np.float64], flipped: NDArray[np.bool_]
) -> tuple[tuple[float, float], NDArray[np.float64], NDArray[np.float64]]:
    """The box, lying along x, whose upright bounds best give (N, 2) sides; and its scales and turns.

    The bounds of a rectangle and of an ellipse grow differently as they turn, so both are tried.
    """
    axes = np.radians(np.arange(0, 180, 3))
    angles = turns + np.where(flipped, -1, 1) * axes[:, None]
    cos, sin, thin = np.abs(np.cos(angles)), np.abs(np.sin(angles)), np.exp(-_ASPECTS)[:, None, None]
    rectangle = np.stack([cos + thin * sin, sin + thin * cos], axis=-1)
    ellipse = np.stack([np.hypot(cos, thin * sin), np.hypot(sin, thin * cos)], axis=-1)
    bounds = np.stack([rectangle, ellipse])
    scales = np.linalg.norm(sides, axis=1) / np.linalg.norm(bounds, axis=-1)
    errors = np.abs(scales[..., None] * bounds - sides).sum(axis=-1) / sides.sum(axis=1)
    # The examples' sizes may differ, so sameness of size only breaks ties.
    misfit = errors.mean(axis=-1) + 0.1 * np.log(scales).std(axis=-1)
    form, aspect, axis = np.unravel_index(misfit.argmin(), misfit.shape)
    scale = scales[form, aspect, axis]
    # A match's box is the bounds of a rectangle, whatever the form, and should have the labels' area.
    length = np.exp(np.log(sides / rectangle[aspect, axis]).mean())
    size = round(float(length), 6), round(float(length * thin[aspect, 0, 0]), 6)
    return size, scale / np.exp(np.log(scale).mean()), angles[axis]
