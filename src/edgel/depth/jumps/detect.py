"""The detector: from a frame and its noise to a short list of places where a surface may end."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgel.depth.jumps import candidates
from edgel.depth.jumps.chain import along_contours
from edgel.depth.jumps.posterior import Priors, pair_odds, window_odds
from edgel.depth.jumps.priors import weights_for
from edgel.depth.jumps.tolerance import Tolerance
from edgel.depth.jumps.transitions import END, FAR, NEAR, START, Reach, find_transitions
from edgel.depth.jumps.windows import lay_windows
from edgel.depth.noise.frame import Frame
from edgel.threads import bands, spread

Floats = NDArray[np.float32]
Indices = NDArray[np.int32]
f32 = np.float32

# Rows are taken in bands of about this many pixels, whose temporaries the allocator can reuse.
_BAND_PIXELS = 320_000
# A blurred step's transition always takes in this many times the blur on each side.
_MARGIN = 1.25
# Pixels that a sharp step's transition may grow on each side: enough for a ramp of five.
_WIDEST = 6
# Outer pixels lie at least this far out, and otherwise this many correlation lengths.
_SPACING, _CORRELATIONS = 2, 7.3
# The widest hole that is bridged, as a share of the frame's longer side, or in pixels if that is more.
_WIDEST_HOLE, _NARROWEST_LIMIT = 0.1, 20
# A difference of this many σ is not noise, whether it extends a transition or crosses a hole.
_PLAIN = 2.8
# Under blur the bar falls with the step's steepest share, but not below this, or noise floods the screen.
_LOWEST_BAR = 2.25
# A step's tail flattens by more than this factor from one pixel to the next; a surface does not.
_CONVEX = 1.5
# Blur widens the transition, and so the chance that it holds a jump, to this power.
_BLUR_POWER = 0.5
# A blur too slight for a margin is mixed pixels. They halve faint steps, so the prior is this much higher.
_MIXING = 1.8
# Each pixel of correlation adds this share to the length of contour that counts as one observation.
_REDUNDANCY = 0.19
# Pixels over which the screen measures the slope on each side of a sharp step.
_TREND_REACH = 3
# Rounding makes a slope uneven, unless blur or a filter smooths it. The bar on it rises by this share.
_TERRACE = 0.3
# A cut is forgotten if one sure neighbour would leave its odds below this.
_HOPELESS = 0.3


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
    bar, trend = _bar(tolerance), (_TREND_REACH + reach.margin) * window
    terrace = f32(0 if reach.margin or noise.correlation else _TERRACE)
    weights = weights_for(noise)
    joined = weights.joined ** (1 / (1 + _REDUNDANCY * noise.correlation))

    def judge(firsts: Indices, axis: int) -> tuple[Indices, Floats]:
        pairs = candidates.pair_up(*field, firsts, axis, reach.widest_hole, f32(_PLAIN), tolerance.laws[axis])
        line = (z, scale.offset, scale.distance, axis, pairs)
        places, count = find_transitions(*line, reach)
        measures = lay_windows(*line, places, count, reach)
        odds = window_odds(measures, priors) if window else pair_odds(measures)
        kept = np.flatnonzero(odds > f32(_HOPELESS / joined))
        return places[: END + 1].take(kept, axis=1), odds.take(kept)

    def band(rows: tuple[int, int]) -> list[tuple[Indices, Floats]]:
        return [
            judge(firsts, axis)
            for axis, firsts in enumerate(candidates.screen(*field, *rows, bar, trend, terrace))
        ]

    parts = spread(band, bands(len(z), math.ceil(z.size / _BAND_PIXELS)), threads)
    cuts = []
    for axis in range(2):
        places = np.concatenate([part[axis][0] for part in parts], axis=1)
        odds = np.concatenate([part[axis][1] for part in parts])
        if window:
            odds = along_contours(places[NEAR], places[FAR], odds, z.shape, axis, weights.alone, joined)
        cuts.append(Cuts(places[NEAR], places[FAR], places[START], places[END], odds))
    return tuple(cuts)


def _margin(blur: float) -> int:
    return int(_MARGIN * blur + 0.3)


def _steepest_share(blur: float) -> float:
    """How much of a blurred step its steepest pair of pixels holds."""
    return math.erf(0.5 / (blur * math.sqrt(2))) if _margin(blur) else 1.0


def _bar(tolerance: Tolerance) -> np.float32:
    """In σ, the least difference between neighbours that is worth a window."""
    noise, difference = tolerance.noise, tolerance.difference
    faint = weights_for(noise).bar * _steepest_share(noise.blur) * math.sqrt(difference)
    return f32(max(faint, _LOWEST_BAR * difference))


def _reach(tolerance: Tolerance, shape: tuple[int, ...], window: bool) -> Reach:
    """The pair method's windows are the pairs themselves."""
    noise = tolerance.noise
    margin = _margin(noise.blur) * window
    return Reach(
        margin=margin,
        widest=(_WIDEST + 3 * margin) * window,
        spacing=max(_SPACING, round(_CORRELATIONS * noise.correlation), margin + 1) * window,
        widest_hole=max(_NARROWEST_LIMIT, round(_WIDEST_HOLE * max(shape))),
        plain=f32(_PLAIN * tolerance.difference),
        # Just past the margin, a Gaussian's slope falls by about exp(1 / blur) a pixel.
        convex=f32(min(_CONVEX, math.exp(0.9 / max(noise.blur, 1)))),
    )


def _priors(tolerance: Tolerance) -> Priors:
    noise = tolerance.noise
    weights, width = weights_for(noise), 1 / _steepest_share(noise.blur)
    mixing = noise.blur > 0 and width == 1 and not noise.correlation
    return Priors(
        jump=f32(weights.jump * (_MIXING if mixing else width**_BLUR_POWER)),
        bend=f32(weights.bend),
        crease=f32(weights.crease),
        beside=f32(weights.beside),
        width=f32(max(weights.width, 1.1 * width)),
        face=f32(weights.face * width),
        # Blur smooths terraces away.
        sideways=f32(weights.sideways / width),
        smooth=f32(tolerance.smooth),
        correlation=f32(max(noise.correlation, 0.01)),
    )
