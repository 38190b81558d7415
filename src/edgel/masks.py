"""Masks: of one object, or of several that each have a number or a colour."""

import numpy as np
from numpy.typing import NDArray

# Pascal VOC rims each object with "void": 255, which its palette shows in this colour.
_VOID, _VOID_COLOUR = 255, (224, 224, 192)
# Numbers count up from 1. If the others go higher than this, they are shades, and 255 is one of them.
_HIGHEST_CLASS = 63
# An object's pixels mostly equal their neighbours. In a fringe, under this share do.
_FLAT_SHARE = 0.35


def instances(pixels: NDArray, is_lossy: bool) -> NDArray[np.int32]:
    """(H, W): 0 for the background, and from 1 up for each number or colour in a mask's pixels."""
    array = np.atleast_3d(pixels)
    if array.shape[2] in (2, 4):
        alpha = array[..., -1]
        if alpha.min() < alpha.max():
            return (alpha > alpha.max() / 2).astype(np.int32)
        array = array[..., :-1]
    level = np.fmax(array.max(axis=2), 0)
    if not is_lossy and (level % 1 == 0).all():
        numbers = _numbers(array, level)
        values = np.unique(numbers)
        if not _has_fringe(numbers, values):
            return (np.searchsorted(values, numbers) + (values[0] > 0)).astype(np.int32)
    # Smoothing and JPEG leave a fringe, which is cut at half its height.
    return (level > level.max() / 2).astype(np.int32)


def _numbers(array: NDArray, level: NDArray) -> NDArray[np.int64]:
    """One number for each colour, and 0 for black and for void."""
    if (array == array[..., :1]).all():
        numbers = level.astype(np.int64)
        others = np.unique(numbers[(numbers > 0) & (numbers != _VOID)])
        if array.dtype == np.uint8 and len(others) and others[-1] <= max(_HIGHEST_CLASS, len(others)):
            return np.where(numbers == _VOID, 0, numbers) if _is_flat(numbers, numbers != _VOID) else numbers
        return numbers
    numbers = array.astype(np.int64) @ (2**32, 2**16, 1)
    objects = np.where((array == _VOID_COLOUR).all(axis=2), 0, numbers)
    return objects if objects.any() else numbers


def _has_fringe(numbers: NDArray, values: NDArray) -> bool:
    """Whether the values below the highest are a soft rim round it, and not objects of their own."""
    counts_up = values[-1] < min(len(values) + 1, _VOID)
    return not counts_up and not _is_flat(numbers, numbers < values[-1])


def _is_flat(numbers: NDArray, chosen: NDArray[np.bool_]) -> bool:
    """Whether the chosen pixels, apart from the background, make areas and not rims."""
    around = np.pad(numbers, 1, mode="edge")
    flat = (numbers == around[:-2, 1:-1]) & (numbers == around[1:-1, :-2]) & (numbers == around[2:, 2:])
    chosen = chosen & (numbers > 0)
    return bool(np.count_nonzero(flat & chosen) >= _FLAT_SHARE * np.count_nonzero(chosen))
