"""The texture of an object's edges: how much of them is straight or ragged, and bold or faint.

Teeth and veins lie in other places on each instance, so no template holds them. A histogram does.
"""

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import Floats
from edgel.shape.deformable.channels import CHANNELS

SPREADS, STRENGTHS = 6, 8
# The circular variance of a cell's orientations has this added, since the channels blur a straight edge too.
_BLUR = 0.02
# The first and last bins, as logarithms: of that variance, and of a cell's strength over a bold one's.
_SPREAD_RANGE, _STRENGTH_RANGE = (np.log(2 * _BLUR), 0.0), (-3.5, 0.7)
_TURNS = 2 * np.pi * np.arange(CHANNELS) / CHANNELS
_MOMENTS = np.array([np.ones(CHANNELS), np.cos(_TURNS), np.sin(_TURNS)], np.float32)


def texture(sums: Floats, spacings: NDArray[np.float64]) -> Floats:
    """(N, L, SPREADS, STRENGTHS) edge strength, shared linearly among the bins of its cell.

    Args:
        sums: (N, L, CHANNELS, rows, columns) from :func:`channels.collect` on L levels, coarsest first.
        spacings: (N, L) the pixels between their edgels.
    """
    moments = _MOMENTS @ sums.reshape(*sums.shape[:3], -1) * spacings[..., None, None]
    strength, cos, sin = np.moveaxis(moments, 2, 0)
    strength = strength + 1e-30
    bold = np.average(strength[:, 0], axis=1, weights=strength[:, 0])[:, None, None]
    spreads = _shares(np.log(1 + _BLUR - np.hypot(cos, sin) / strength), _SPREAD_RANGE, SPREADS)
    strengths = _shares(np.log(strength / bold), _STRENGTH_RANGE, STRENGTHS)
    return (spreads * (strength / bold).astype(np.float32)[:, :, None]) @ strengths.swapaxes(2, 3)


def _shares(values: NDArray[np.float64], ends: tuple[float, float], bins: int) -> Floats:
    """(N, L, bins, cells) from (N, L, cells)."""
    place = np.interp(values, ends, (0, bins - 1)).astype(np.float32)
    return np.maximum(1 - np.abs(place[:, :, None] - np.arange(bins, dtype=np.float32)[:, None]), 0)
