"""From the odds of cuts to probabilities that hold on real frames.

The posterior says whether the readings step. A matcher's readings step in the wrong place too, and no window
can tell. The outline can: logistic regression on its length and raggedness gives the chance that it is right.
"""

from functools import reduce

import numpy as np
from numpy.typing import NDArray

from edgel.depth.jumps.cuts import Cuts
from edgel.depth.jumps.outlines import chains, contrasts

Floats = NDArray[np.float32]
f32 = np.float32

# In pixels: how far from a line its mixed pixels and blur still raise doubtful cuts.
_ECHO = 2
# Cuts along a contour share their evidence, so the chain overstates log odds. This is the share that holds.
_TEMPER = f32(0.8)
# However long, a line may be a face seen edge-on. About one marked pixel in this many is.
_SUREST = f32(200)
# A mark stays over one half by this share of its probability, so that the doubtful ones keep their order.
_ORDER = f32(0.04)
# Beyond this many σ, a jump is no surer for being higher.
_HIGHEST = 55
# Every matcher's outlines are less straight than this. How much less depends on the scene.
_MOST_RAGGED = 0.3
# In grey levels, over three channels: the contrast that noise alone gives.
_GRAIN = 8

# Weights of ``features``, from fitting/jump_calibration.py: for a frame alone, and one moved by its picture.
ALONE = (-5.29, 12.2, 0.12, 0.76, -1.06)
MOVED = (-5.89, 1.52, 0.2, 0.53, -0.32, 1.09)


def features(cuts: tuple[Cuts, ...], w: Floats, sigma: Floats, picture: NDArray[np.uint8] | None) -> NDArray:
    """A row for each sure cut, those along rows first.

    It holds 1; the whole frame's straightness; the log of the chain's length; the log of the height in σ;
    whether the cut crosses a hole; and, given a picture, the log of its contrast across the cut.
    """
    parts = []
    for axis, some in enumerate(cuts):
        near, far, start, end = (pixels[some.sure] for pixels in (some.near, some.far, some.start, some.end))
        lengths, straight = chains(some, w.shape, axis)
        heights = np.abs(w.take(end) - w.take(start)) / w.take(near) / np.maximum(sigma.take(near), 1e-9)
        holes = np.abs(far - near) > (w.shape[1] if axis else 1)
        columns = [np.ones(len(near)), straight, np.log1p(lengths), np.log(heights.clip(1, _HIGHEST)), holes]
        if picture is not None:
            columns.append(np.log(_GRAIN + contrasts(picture, some, axis, np.array([-1, 2]))[:, 0]))
        parts.append(np.stack(columns, axis=1))
    table = np.concatenate(parts)
    table[:, 1] = max(table[:, 1].sum() / max(len(table), 1), _MOST_RAGGED)
    return table


def in_place(cuts: tuple[Cuts, ...], w: Floats, sigma: Floats, picture: NDArray[np.uint8] | None) -> NDArray:
    """For each sure cut, the chance that it lies on a true outline. Give the picture if it moved them."""
    return 0.5 + 0.5 * np.tanh(features(cuts, w, sigma, picture) @ (ALONE if picture is None else MOVED) / 2)


def probabilities(cuts: tuple[Cuts, ...], odds: list[Floats], placed: NDArray | None) -> list[Floats]:
    """Each cut's probability, from some odds and from ``in_place``. It is over one half for the sure ones."""
    result, done = [], 0
    for some, own in zip(cuts, odds, strict=True):
        chances = own / (1 + own)
        sure = chances[some.sure]
        if placed is not None and len(placed):
            chances *= f32(placed.mean())
            sure *= placed[done : done + len(sure)]
            sure = np.maximum(sure, 0.5 + _ORDER * sure)
        # Rounding must not put a pixel of the mask at one half exactly.
        chances[some.sure] = np.maximum(sure, np.nextafter(f32(0.5), f32(1)))
        result.append(chances)
        done += len(sure)
    return result


def settled(pixels: list[NDArray[np.integer]], odds: list[Floats], shape: tuple[int, ...]) -> list[Floats]:
    """Calibrated odds that a jump lies within a pixel of each cut, for cuts given by their nearer pixels.

    A cut on a line takes the best odds around it. One beside a line is an echo of it, and gets none. No cut
    moves from one side of even odds to the other, so the lines stay as they are.
    """
    pitch = shape[1] + 2 * _ECHO
    places = [(y + _ECHO) * pitch + x + _ECHO for y, x in (np.divmod(some, shape[1]) for some in pixels)]
    best = np.zeros((shape[0] + 2 * _ECHO) * pitch, np.float32)
    for at, some in zip(places, odds, strict=True):
        np.maximum.at(best, at, some)

    def around(at: NDArray, reach: int) -> Floats:
        shifts = range(-reach, reach + 1)
        return reduce(np.maximum, (best.take(at + y * pitch + x) for y in shifts for x in shifts))

    tempered = []
    for at, some in zip(places, odds, strict=True):
        doubtful = some * ((around(at, _ECHO) <= 1) | (best[at] > 1))
        tempered.append(np.minimum(np.where(some > 1, around(at, 1), doubtful) ** _TEMPER, _SUREST))
    return tempered
