"""The detector: screen the pairs, grow their transitions, weigh a window round each, and follow contours."""

import math

import numpy as np
from numpy.typing import NDArray

from edgel.depth.jumps.candidates import screen
from edgel.depth.jumps.chain import along_contours
from edgel.depth.jumps.cuts import Cuts
from edgel.depth.jumps.posterior import SCRATCH, beliefs, pair_odds, window_odds
from edgel.depth.jumps.priors import Priors
from edgel.depth.jumps.tolerance import Tolerance
from edgel.depth.jumps.transitions import END, FAR, NEAR, START, Reach, find_transitions
from edgel.depth.jumps.windows import BATCH, MEASURES, lay_windows
from edgel.threads import bands, spread

Floats = NDArray[np.float32]
Indices = NDArray[np.int32]
f32 = np.float32

# Rows are taken in bands of about this many pixels, whose temporaries the allocator can reuse.
_BAND_PIXELS = 320_000
# A blurred step's transition always takes in this many times the blur on each side.
_MARGIN = 1.25
# Pixels that a transition may grow on each side, and more for each pixel of margin. A ramp may be steepest at
# either end, and one edge of a blurred frame may be four times as soft as the rest.
_WIDEST, _WIDEST_PER_MARGIN = 12, 3
# Outer pixels lie at least this far out, and otherwise this many correlation lengths.
_SPACING, _CORRELATIONS = 2, 7.3
# The widest hole that is bridged, as a share of the frame's longer side, or in pixels if that is more.
_WIDEST_HOLE, _NARROWEST_LIMIT = 0.1, 20
# Under blur the bar falls with the step's steepest share, but not below this, or noise floods the screen.
_LOWEST_BAR = 2.25
# Pixels over which the screen measures the slope on each side of a sharp step.
_TREND_REACH = 3


def margin_for(blur: float) -> int:
    """The pixels that a blur adds to each side of a step."""
    return int(_MARGIN * blur + 0.3)


def find_cuts(
    w: Floats, tolerance: Tolerance, priors: Priors, window: bool, threads: int
) -> tuple[Cuts, ...]:
    """The cuts along the rows of an (h, w) inverse depth, and down its columns, by windows or else pairs."""
    noise, sigmas = tolerance.noise, (tolerance.along(0), tolerance.along(1))
    margin = margin_for(noise.blur)
    steepest = math.erf(0.5 / (noise.blur * math.sqrt(2))) if margin else 1.0
    difference = tolerance.difference(steepest)
    bar = max(priors.bar * steepest * math.sqrt(difference), _LOWEST_BAR * difference)
    # The pair method's windows are the pairs themselves.
    reach = Reach(
        margin=margin * window,
        widest=(_WIDEST + _WIDEST_PER_MARGIN * margin) * window,
        spacing=max(_SPACING, round(_CORRELATIONS * noise.correlation), margin + 1) * window,
    )
    widest_hole = max(_NARROWEST_LIMIT, round(_WIDEST_HOLE * max(w.shape)))
    trend, terrace = (_TREND_REACH + margin) * window, 0.0 if margin else tolerance.terrace
    believed = beliefs(priors, noise, 1 / steepest, tolerance.smooth)
    joined = priors.joined ** (1 / (1 + priors.redundancy * noise.correlation))

    def judge(rows: tuple[int, int]) -> list[tuple[Indices, Floats]]:
        table, scratch, judged = np.empty(MEASURES * BATCH, f32), np.empty(SCRATCH, f32), []
        for axis, pairs in enumerate(screen(w, sigmas, rows, bar, terrace, trend, widest_hole)):
            sigma, laws = sigmas[axis], tolerance.laws[axis]
            places = find_transitions(w, sigma, laws, pairs, axis, reach, difference)
            odds = np.empty(len(places), f32)
            for start in range(0, len(places), BATCH):
                batch = slice(start, start + BATCH)
                lay_windows(w, sigma, laws, axis, places[batch], reach, table)
                if window:
                    window_odds(table, believed, scratch, odds[batch])
                else:
                    pair_odds(table, scratch, odds[batch])
            judged.append((places, odds))
        return judged

    parts = spread(judge, bands(len(w), math.ceil(w.size / _BAND_PIXELS)), threads)
    cuts = []
    for axis, some in enumerate(zip(*parts, strict=True)):
        places, odds = some[0] if len(some) == 1 else map(np.concatenate, zip(*some, strict=True))
        if window:
            cuts.append(along_contours(places, odds, w.shape, axis, priors.alone, joined))
        else:
            near, far, first, last = (places[:, column].copy() for column in (NEAR, FAR, START, END))
            cuts.append(Cuts(near, far, first, last, odds))
    return tuple(cuts)
