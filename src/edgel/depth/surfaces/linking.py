"""Edge linking: the gaps in a frame's jumps are closed, so that they part the surfaces.

A line of jump pixels is judged by its length, and may skip a corner. One gap would hang a skirt from a mesh,
or let a slope leak from one surface into the next.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from edgel.depth.surfaces.frame import CutFrame, Mask
from edgel.depth.surfaces.masks import dilated

# A cliff is steeper than this tangent, falls by this many σ, and is not repeated within this many pixels.
_STEEPEST, _PLAIN_FALL, _SLOPE_RUN = 12.0, 8.0, 8
# Within this many pixels of a jump, a step that is this share of a cliff belongs to it.
_BESIDE, _SHARE_BESIDE = 2, 0.6


def linked(frame: CutFrame, near: Mask, far: Mask) -> CutFrame:
    """The frame with the gaps in its cuts closed, given the pixels on each side of its jumps."""
    beside = dilated(frame.cut_right | frame.cut_down, _BESIDE)
    right, down = frame.cut_right | _cliffs(frame, beside, 0), frame.cut_down | _cliffs(frame, beside, 1)
    _close_stairs(right.T, near.T, far.T, frame.inverse.T)
    _close_stairs(down, near, far, frame.inverse)
    right[:, -1] = False
    return replace(frame, cut_right=right, cut_down=down)


def _close_stairs(down: Mask, line: Mask, occluded: Mask, w: NDArray) -> None:
    """A line that runs nearly down the columns was cut along the rows only. Cut its treads too."""
    far = occluded.copy()
    far[:, 1:] |= occluded[:, :-1]
    far[:, :-1] |= occluded[:, 1:]
    facing = np.where(w[:-1] > w[1:], line[:-1] & far[1:], far[:-1] & line[1:])
    down[:-1] |= facing & ~(line[:-1] & line[1:])


def _cliffs(frame: CutFrame, beside: Mask, down: int) -> Mask:
    """Pixels whose step to the right, or else down, is nearly along the line of sight."""
    w, (height, width) = frame.inverse.ravel(), beside.shape
    stride, length, focal = (width, height, frame.camera.fy) if down else (1, width, frame.camera.fx)
    rises, steepest = w[stride:] - w[:-stride], np.float32(_STEEPEST / abs(focal))
    at = np.flatnonzero(np.abs(rises) > w[:-stride] * (_SHARE_BESIDE * steepest))
    least = np.maximum(w[at] * steepest, _PLAIN_FALL * frame.sigma.take(at))
    size, near_jump = np.abs(rises[at]) / least, beside.take(at)
    doubtful = at[size > np.where(near_jump, _SHARE_BESIDE, 1)]
    cliffs = np.zeros_like(beside)
    cliffs.put(doubtful, ~_goes_on(rises, doubtful, stride, length))
    cliffs.put(at[near_jump & (size > 1)], True)
    return cliffs


def _goes_on(rises: NDArray, at: NDArray, stride: int, length: int) -> Mask:
    """Whether a step is repeated on both sides, as on a grazing floor, or on the only side that is seen."""
    repeated, unseen = np.zeros((2, 2, len(at)), bool)
    place = at // stride % length
    for side, way in enumerate((-1, 1)):
        for distance in range(way, way * (_SLOPE_RUN + 1), way):
            inside = (place + distance >= 0) & (place + distance < length - 1)
            ratio = rises.take(at + distance * stride, mode="clip") / rises[at]
            repeated[side] |= inside & (ratio > 0.5)
            unseen[side] |= ~inside | np.isnan(ratio)
    return (repeated[0] & (repeated[1] | unseen[1])) | (repeated[1] & unseen[0])
