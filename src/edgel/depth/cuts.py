"""The detector: from a frame and its noise to a short list of places where a surface may end."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgel.depth import screen
from edgel.depth.contours import along_contours
from edgel.depth.noise import Noise
from edgel.depth.posterior import Priors, pair_odds, window_odds
from edgel.depth.scale import Scale
from edgel.depth.windows import FAR, NEAR, Reach, find_transitions, lay_windows
from edgel.threads import spread

f32 = np.float32
T = dict(drift=.2, side1=.5, slant=1., hj=10., hbar=3.5, jump=.003, hole_jump=.05, bend=.01, small=.02, width=2., curve=.3, face=.01, face0=1., beside=.01, power=.9, kink=.01, plain=3., sheer=25., sideways=.7, flank=.6, convex=1.5,
  rough=.5, step=.45, bar=3.5, alone=.3, joined=8., spacing=2, hole=.1, cj=1., white=.1, span=.5, wb=1.5, mb=1.25, sc=2., low=1.5, boost=1.5)
_BAND_PIXELS = 160_000


class Cuts(NamedTuple):
    """Possible jumps across one axis, as parallel (N,) arrays. Pixels are flat indices."""

    near: NDArray[np.int32]
    far: NDArray[np.int32]
    start: NDArray[np.int32]
    end: NDArray[np.int32]
    probability: NDArray[np.float32]


def find_cuts(z, scale, noise, per_pixel, laws, method, threads):
    height, width = z.shape
    footprint = float(laws[:, laws.shape[1] // 2, laws.shape[2] // 2, 1].min())
    window = method == "window"
    margin = int(T['mb'] * noise.blur + 0.3)
    values = scale.readings(screen.TABLE_LEVELS.astype(float))
    per = scale.gain / screen.TABLE_LEVELS
    sigma = noise.sigma(values) * per
    grain = np.hypot(T['step'] * noise.step(values) * per, T['rough'] * footprint)
    table = np.hypot(np.maximum(sigma, T['step'] * noise.step(values) * per), T['rough'] * footprint).astype(f32)
    smooth = max(0., 1 - max(T['white'], float(grain[256] / table[256]) ** 2))
    rho1 = smooth * math.exp(-(max(noise.correlation, .01) ** -2) / 4)
    if per_pixel is None:
        gains, bits = screen.local_gains(z, scale.offset, scale.gain, table), screen.TILE_BITS
    else:
        table = np.ones_like(table)
        gains, bits = np.hypot(np.nan_to_num(per_pixel / (z + scale.offset)), f32(T['rough'] * footprint)), 0
    share = math.erf(0.5 / (max(noise.blur, .01) * math.sqrt(2))) if margin else 1.
    dn = math.sqrt(1 - rho1)
    bar = f32(max(T['bar'] * share * dn ** .5, T['low'] * 1.414 * dn))
    peak = (3 + margin) * window
    widest = max(20, round(T['hole'] * max(z.shape)))
    reach = Reach(margin * window, (6 + 3 * margin) * window, window * max(T['spacing'], round(T['sc'] * noise.correlation), margin + 1), widest, f32(T['plain'] * dn),
        *(f32(T[k]) for k in ('sheer', 'flank', 'convex', 'span')))
    priors = Priors(*(f32(T.get(k, 0)) for k in Priors._fields))._replace(width=f32(max(T['width'], T['wb'] / share)), smooth=f32(smooth), sideways=f32(T['sideways'] + T['side1'] * min(noise.correlation, 2)), correlation=f32(max(noise.correlation, .01)))
    joined = T['joined'] ** (1 / (1 + T['cj'] * noise.correlation))
    field = (z, scale.offset, scale.gain, table, gains, bits)

    def band(top):
        out = []
        for axis, firsts in enumerate(screen.screen(*field, top, min(top + rows, height), bar, peak)):
            pairs = screen.pair_up(*field, firsts, axis, widest, f32(T['hbar']), laws[axis])
            frame = (z, scale.offset, scale.distance, axis, pairs)
            places, count = find_transitions(*frame, reach)
            measures = lay_windows(*frame, places, count, reach)
            odds = (window_odds if window else pair_odds)(measures, priors)
            kept = np.flatnonzero(odds * joined > .3)
            out.append((places[:4].take(kept, axis=1), odds[kept]))
        return out

    rows = max(1, _BAND_PIXELS // width)
    parts = spread(band, range(0, height, rows), threads)
    cuts = []
    for axis in range(2):
        places = np.concatenate([part[axis][0] for part in parts], axis=1)
        odds = np.concatenate([part[axis][1] for part in parts])
        p = along_contours(places[NEAR], places[FAR], odds, z.shape, axis, T['alone'], joined, T['hj'], T['slant']) if window else odds / (1 + odds)
        cuts.append(Cuts(*places, p))
    return cuts[0], cuts[1]
