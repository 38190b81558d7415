"""The detector: from a frame and its noise to a short list of places where a surface may end."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgel.depth import screen
from edgel.depth.contours import along_contours
from edgel.depth.frame import Frame
from edgel.depth.posterior import Priors, pair_odds, window_odds
from edgel.depth.tolerance import Tolerance
from edgel.depth.tuning import T
from edgel.depth.windows import END, FAR, NEAR, START, Reach, find_transitions, lay_windows
from edgel.threads import bands, spread

Floats = NDArray[np.float32]
Indices = NDArray[np.int32]
f32 = np.float32

# Rows are taken in bands of about this many pixels, whose temporaries the allocator can reuse.
_BAND_PIXELS = 160_000


@dataclass(frozen=True, eq=False)
class Cuts:
    """Possible jumps along one axis, as parallel (N,) arrays. Pixels are flat indices.

    Attributes:
        near, far: The valid pixels on each side.
        start, end: The ends of the transition that holds them.
        odds: That it is a jump.
    """

    near: Indices
    far: Indices
    start: Indices
    end: Indices
    odds: Floats

    @property
    def sure(self) -> NDArray[np.bool_]:
        """Which are more likely jumps than not."""
        return self.odds > 1

    def enlarged(self, frame: Frame, axis: int) -> "Cuts":
        """The cuts between a frame's patches, as cuts between the pixels on the patches' borders."""
        if frame.patches is None:
            return self
        shape = frame.depth.z.shape
        lines, places = (np.append(frame.patches[which], shape[which]) for which in (axis, 1 - axis))
        near, far = (np.divmod(pixel, frame.z.shape[1]) for pixel in (self.near, self.far))
        counts = np.diff(lines)[near[axis]]
        cut = np.repeat(np.arange(len(counts)), counts)
        line = lines[near[axis]][cut] + np.arange(len(cut)) - (np.cumsum(counts) - counts)[cut]

        def facing(own: NDArray, other: NDArray) -> Indices:
            place = np.where(own < other, places[own + 1] - 1, places[own])[cut]
            return (place * shape[1] + line if axis else line * shape[1] + place).astype(np.int32)

        nearer, farther = facing(near[1 - axis], far[1 - axis]), facing(far[1 - axis], near[1 - axis])
        return Cuts(nearer, farther, np.minimum(nearer, farther), np.maximum(nearer, farther), self.odds[cut])


def find_cuts(frame: Frame, tolerance: Tolerance, window: bool, threads: int) -> tuple[Cuts, ...]:
    """The cuts along rows and those down columns, judged by windows or else by pairs."""
    z, scale, noise = frame.z, frame.scale, tolerance.noise
    reach, priors = _reach(tolerance, z.shape, window), _priors(tolerance)
    field = (z, scale.offset, scale.gain, tolerance.table, tolerance.gains, tolerance.tile_bits)
    bar, trend = _bar(tolerance), (3 + reach.margin) * window
    joined = T['joined'] ** (1 / (1 + T['cj'] * noise.correlation)) if noise.correlation else T['joined0']

    def judge(firsts: Indices, axis: int) -> tuple[Indices, Floats]:
        pairs = screen.pair_up(*field, firsts, axis, reach.widest_hole, f32(T['hbar']), tolerance.laws[axis])
        line = (z, scale.offset, scale.distance, axis, pairs)
        places, count = find_transitions(*line, reach)
        odds = (window_odds if window else pair_odds)(lay_windows(*line, places, count, reach), priors)
        kept = np.flatnonzero(odds > f32(T['keep'] / joined))
        return places[: END + 1].take(kept, axis=1), odds.take(kept)

    def band(rows: tuple[int, int]) -> list[tuple[Indices, Floats]]:
        return [judge(firsts, axis) for axis, firsts in enumerate(screen.screen(*field, *rows, bar, trend))]

    parts = spread(band, bands(len(z), math.ceil(z.size / _BAND_PIXELS)), threads)
    cuts = []
    for axis in range(2):
        places, odds = (np.concatenate([part[axis][which] for part in parts], axis=-1) for which in range(2))
        if window:
            odds = along_contours(places[NEAR], places[FAR], odds, z.shape, axis, T['alone'], joined, T['hj'])
        cuts.append(Cuts(places[NEAR], places[FAR], places[START], places[END], odds))
    return tuple(cuts)


def _margin(blur: float) -> int:
    return int(T['mb'] * blur + 0.3)


def _steepest_share(blur: float) -> float:
    """How much of a blurred step its steepest pair of pixels holds."""
    return math.erf(0.5 / (blur * math.sqrt(2))) if _margin(blur) else 1.0


def _bar(tolerance: Tolerance) -> np.float32:
    """In σ, the least difference between neighbours that is worth a window."""
    faint = T['bar'] * _steepest_share(tolerance.noise.blur) * math.sqrt(tolerance.difference)
    return f32(max(faint, T['low'] * 1.414 * tolerance.difference))


def _reach(tolerance: Tolerance, shape: tuple[int, ...], window: bool) -> Reach:
    margin = _margin(tolerance.noise.blur) * window
    return Reach(
        margin=margin,
        widest=(6 + 3 * margin) * window,
        spacing=max(T['spacing'], round(T['sc'] * tolerance.noise.correlation), margin + 1) * window,
        widest_hole=max(20, round(T['hole'] * max(shape))),
        plain=f32(T['plain'] * tolerance.difference),
        **{k: f32(T[k]) for k in ('sheer', 'flank', 'span', 'askew')},
        convex=f32(math.exp(min(math.log(T['convex']), 0.9 / max(tolerance.noise.blur, 1)))),
    )


def _priors(tolerance: Tolerance) -> Priors:
    noise = tolerance.noise
    return Priors(*(f32(T.get(k, 0)) for k in Priors._fields))._replace(
        width=f32(max(T['width'], T['wb'] / _steepest_share(noise.blur))),
        sideways=f32(T['sideways'] + T['side1'] * min(noise.correlation, 2)),
        jump=f32(T['jump' if noise.correlation else 'jump0']),
        smooth=f32(tolerance.smooth),
        correlation=f32(max(noise.correlation, 0.01)),
    )
