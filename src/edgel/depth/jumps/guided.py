"""Moving jumps onto the edges of an aligned picture.

A stereo matcher fattens the nearer surface, and smooths small jumps into ramps. Near a likely jump, each
reading is replaced by the median of those round it that look like it, and jumps are sought again in the
result. Where depth is even, no weights can make a jump of it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgel.depth.jumps.cuts import Cuts, marked
from edgel.depth.jumps.median import weighted_median
from edgel.depth.jumps.outlines import contrasts, straightness
from edgel.depth.jumps.tolerance import Tolerance
from edgel.depth.noise.dilation import dilated

Floats = NDArray[np.float32]
Mask = NDArray[np.bool_]
Picture = NDArray[np.uint8]
f32 = np.float32

# Readings within this many pixels of a cut of these odds are looked at.
_NEAR, _LIKELY = 5, 0.03
# The voters' reach in pixels, for noise correlated over this many. It grows with that, up to twice.
_REACH, _CORRELATION = 14, 1.6
# Luma and chroma (BT.601). Chroma counts for more, as shading changes it less.
_CHANNELS = np.array([[0.299, 0.587, 0.114], [0.5, -0.419, -0.081], [-0.169, -0.331, 0.5]], f32)
_CHANNELS[1:] *= 2.7
# The difference in colour that divides a weight by e, over the picture's contrast. That is the standard
# deviation of its luma, held to this range.
_LIKENESS, _CONTRASTS = 0.3, (8.0, 45.0)
# Under a half, because it is the nearer surface that spreads.
_QUANTILE = 0.4
# The median leaves this share of σ. But it mixes a surface's readings, so σ is at least this in footprints.
_SMOOTHED, _MIXED = 0.7, 2.5
# A reading is on the wrong side if it is this many σ off, and this share of the weight lies so far behind it.
_ASTRAY, _OUTVOTED = 5.0, 0.34

# The picture's strongest edge is sought this many pixels each side of up to this many cuts.
_SEARCH, _MOST_CUTS = 12, 1000
# In grey levels, over three channels. A picture with weaker edges says nothing.
_FAINTEST = 12
# Jumps are in their places if this share of them have that edge within a pixel.
_IN_PLACE = 0.45
# A matcher's outlines are less straight than this. Others are moved only if the picture's edges are this many
# times as common 2 to 6 px from them as 8 to 12 px.
_RAGGED, _DISPLACED = 0.6, 1.5


class Moved(NamedTuple):
    """What a picture makes of a grid. All are (h, w).

    Attributes:
        w: The inverse depth, with its jumps moved.
        sigma: Its tolerance.
        astray: Readings that lie in front of the surface that they look like.
        confirmed: Readings that agree with it.
    """

    w: Floats
    sigma: Floats
    astray: Mask
    confirmed: Mask


def is_displaced(picture: Picture, cuts: tuple[Cuts, ...], correlated: bool) -> bool:
    """Whether a frame's jumps lie off the picture's edges. If not, moving them could only do harm."""
    steps = np.arange(-_SEARCH, _SEARCH + 2)
    profiles = np.concatenate(
        [
            contrasts(picture, some, axis, steps, max(len(some.sure) // _MOST_CUTS, 1))
            for axis, some in enumerate(cuts)
        ]
    )
    if len(profiles) == 0 or np.median(profiles.max(axis=1)) < _FAINTEST:
        return False
    shares = np.bincount(np.abs(profiles.argmax(axis=1) - _SEARCH), minlength=_SEARCH + 1) / len(profiles)
    if shares[:2].sum() > _IN_PLACE:
        return False
    ragged = correlated and straightness(cuts, picture.shape[:2]) < _RAGGED
    return bool(ragged or shares[2:7].sum() > _DISPLACED * shares[8:].sum())


def moved(w: Floats, picture: Picture, tolerance: Tolerance, cuts: tuple[Cuts, ...], threads: int) -> Moved:
    """Move the jumps of an (h, w) inverse depth onto the edges of an (h, w, 3) picture."""
    seeds = (pixels[some.odds > _LIKELY] for some in cuts for pixels in (some.near, some.far))
    wanted = dilated(marked(w.shape, *seeds), _NEAR) & (w > 0)
    contrast = np.clip((picture[::7, ::7].astype(f32) @ _CHANNELS[0]).std(), *_CONTRASTS)
    mixing = _CHANNELS / f32(_LIKENESS * contrast)
    reach = _REACH * min(max(tolerance.noise.correlation / _CORRELATION, 1), 2)
    at = np.flatnonzero(wanted)
    readings, before = w.take(at), tolerance.sigma.take(at)
    sigma = np.maximum(f32(_SMOOTHED) * before, f32(_MIXED * tolerance.footprint))
    # A matcher errs by as much disparity at any depth, so its typical σ is surer than a pixel's own.
    typical = np.median((np.maximum(sigma, before) * readings)[::7])
    plain = f32(_ASTRAY) * np.maximum(typical, f32(_SMOOTHED) * sigma * readings)
    median, behind = weighted_median(w, picture, mixing, readings - plain, wanted, reach, _QUANTILE, threads)
    result = Moved(w.copy(), tolerance.sigma.copy(), np.zeros_like(wanted), np.zeros_like(wanted))
    changes = (median, sigma, behind > _OUTVOTED, np.abs(median - readings) <= plain)
    for plane, values in zip(result, changes, strict=True):
        plane.reshape(-1)[at] = values
    return result
