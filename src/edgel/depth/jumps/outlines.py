"""The shape of the lines that sure cuts form, and how the picture changes across them."""

import numpy as np
from numpy.typing import NDArray

from edgel.depth.jumps.cuts import Cuts

# A chain is followed for 2⁴ lines each way, and is straight at a cut if it is so over 2² lines each way.
_FOLLOWED, _STRAIGHT = 4, 2


def chains(cuts: Cuts, shape: tuple[int, ...], axis: int) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """For each sure cut: how many others its chain has nearby, and whether it is straight there."""
    near, count = cuts.near[cuts.sure].astype(np.intp), len(cuts.sure)
    stride, line = (shape[1], 1) if axis else (1, shape[1])
    # Cuts that face opposite ways never join. The index ``count`` stands for none.
    span = (shape[0] + 3) * (shape[1] + 1)
    slots = near + shape[1] + 1 + span * (cuts.far[cuts.sure] > near)
    index = np.full(2 * span, count, np.int32)
    index[slots] = np.arange(count)
    places = np.append(near // stride % shape[1 - axis], np.nan)
    lengths, bends = np.zeros(count, np.intp), -2 * places[:-1]
    for way in (line, -line):
        following = index[slots + way]
        for shift in (-stride, stride):
            following = np.where(following < count, following, index[slots + way + shift])
        following = np.append(following, count)
        steps = (following < count).astype(np.intp)
        # Pointer jumping: each round doubles how far every cut looks.
        for doubling in range(_FOLLOWED):
            if doubling == _STRAIGHT:
                bends += places[following[:-1]]
            steps, following = steps + steps[following], following[following]
        lengths += steps[:-1]
    return lengths, np.abs(bends) <= 1


def straightness(cuts: tuple[Cuts, ...], shape: tuple[int, ...]) -> float:
    """The share of a frame's sure cuts at which their chain is straight."""
    straight = np.concatenate([chains(some, shape, axis)[1] for axis, some in enumerate(cuts)])
    return float(straight.mean()) if len(straight) else 1.0


def contrasts(picture: NDArray[np.uint8], cuts: Cuts, axis: int, steps: NDArray, every: int = 1) -> NDArray:
    """(N, len(steps) − 1) changes of colour between pixels some steps from the sure cuts' nearer ones.

    Steps run towards the farther side. Changes are summed over the channels.
    """
    near, far = (pixels[cuts.sure[::every]] for pixels in (cuts.near, cuts.far))
    way = np.sign(far - near) * (picture.shape[1] if axis else 1)
    colours = picture.reshape(-1, 3).take(near[:, None] + way[:, None] * steps, axis=0, mode="clip")
    changes = np.abs(np.subtract(colours[:, 1:], colours[:, :-1], dtype=np.int16))
    return changes[..., 0] + changes[..., 1] + changes[..., 2]
