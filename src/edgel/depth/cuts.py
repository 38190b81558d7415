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
from edgel.depth.windows import FAR, NEAR, Reach, lay_windows
from edgel.threads import spread

f32 = np.float32
T = dict(jump=.003, hole_jump=.05, bend=.01, small=.02, width=2., curve=.3, face=.5, plain=3., sheer=25., sideways=.7, flank=.6, convex=1.5,
  rough=.5, step=.45, bar=3.5, alone=.3, joined=8., spacing=2, hole=.06, cj=1., white=.6)
_BAND_PIXELS = 100_000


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
    margin = int(1.25 * noise.blur + 0.3)
    values = scale.readings(screen.TABLE_LEVELS.astype(float))
    per = scale.gain / screen.TABLE_LEVELS
    sigma = noise.sigma(values) * per
    rho = lambda lag: math.exp(-((lag / max(noise.correlation, .01)) ** 2) / 4)
    if margin: sigma *= math.sqrt(max(1 - rho(2 * margin + 1), T['white']))
    table = np.hypot(np.maximum(sigma, T['step'] * noise.step(values) * per), T['rough'] * footprint).astype(f32)
    if per_pixel is None:
        gains, bits = screen.local_gains(z, scale.offset, scale.gain, table), screen.TILE_BITS
    else:
        table = np.ones_like(table)
        gains, bits = np.hypot(np.nan_to_num(per_pixel / (z + scale.offset)), f32(T['rough'] * footprint)), 0
    share = math.erf(0.5 / (max(noise.blur, .01) * math.sqrt(2))) if margin else 1.
    bar = f32(T['bar'] * share)
    peak = f32(.5 * (1 - math.exp(-.5 / max(noise.blur, .01) ** 2)) if window else -1)
    reach = Reach(margin * window, (6 + 3 * margin) * window, window * max(T['spacing'], round(2 * noise.correlation), margin + 1), f32(T['plain'] * share),
        *(f32(T[k]) for k in ('sheer', 'sideways', 'flank', 'convex')))
    priors = Priors(*(f32(T[k]) for k in Priors._fields))._replace(width=f32(max(T['width'], 1.5 / share)))
    widest = max(20, round(T['hole'] * max(z.shape)))
    field = (z, scale.offset, scale.gain, table, gains, bits)

    def band(top):
        out = []
        for axis, firsts in enumerate(screen.screen(*field, top, min(top + rows, height), bar, peak)):
            pairs = screen.pair_up(*field, firsts, axis, widest, f32(T['bar']))
            places, measures, count = lay_windows(z, scale.offset, scale.distance, laws, axis, widest, *pairs, reach)
            odds = (window_odds if window else pair_odds)(measures, count, priors)
            kept = np.flatnonzero(odds > 1e-3)
            out.append((places.take(kept, axis=1), odds[kept]))
        return out

    rows = max(1, _BAND_PIXELS // width)
    parts = spread(band, range(0, height, rows), threads)
    cuts = []
    for axis in range(2):
        places = np.concatenate([part[axis][0] for part in parts], axis=1)
        odds = np.concatenate([part[axis][1] for part in parts])
        joined = T['joined'] ** (1 / (1 + T['cj'] * noise.correlation))
        p = along_contours(places[NEAR], places[FAR], odds, z.shape, axis, T['alone'], joined) if window else odds / (1 + odds)
        cuts.append(Cuts(*places, p))
    return cuts[0], cuts[1]
