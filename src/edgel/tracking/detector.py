"""The model's searches: of the whole frame, round one predicted pose, and from many at once."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import EdgelSource, Window
from edgel.shape.matches import place
from edgel.shape.model import Model
from edgel.shape.nms import convex_outline, suppress_by_area
from edgel.shape.perspective.viewpoint import Viewpoint
from edgel.shape.rigid.matcher import RigidMatcher
from edgel.shape.search import Fits, Matcher, Poses, Range, Search, linear_maps
from edgel.tracking.association import Rows, joined
from edgel.tracking.kalman import Motion, State, states_of

# Pixels, degrees and log scale, each way.
Reach = tuple[float, float, float]

# A local search covers this many standard deviations of the prediction each way.
WIDTH = 3.5
# The least and the most that it covers each way, in sizes, degrees and log scale.
SHIFTS, TURNS, ZOOMS = (0.15, 1.0), (8.0, 180.0), (0.06, 0.3)
# A fit that is within this share of the search's width from its limit was probably stopped by it. The search
# is then made twice as wide, up to so many times.
AT_LIMIT, WIDENINGS = 0.02, 2
# The largest scale of a band over its smallest, roughly.
BAND = 1.6
# Fits of separate searches are one object above this intersection over union of their outlines.
SAME = 0.7
# A later search's fit replaces an earlier one only if it scores this much more. So a symmetric part keeps the
# angle that its own track predicts.
BETTER = 0.02


class Detector:
    """A model and its search, in the pictures that a viewpoint makes of frames of one size.

    Attributes:
        size: The width and height of the model's box.
        side: Of a square as large.
        min_score: The score from which a fit is believed.
        fixed_scale: Whether objects keep their size, as a part does on a plane.
        area: Where an object's centre may be: the region, or else the frame.
    """

    def __init__(self, model: Model, view: Viewpoint) -> None:
        self.matcher: Matcher = model.matcher
        self._model, self._view, self.search = model, view, view.search
        self.size, self.side = model.box[2:], math.sqrt(model.box[2] * model.box[3])
        self.min_score = view.search.min_score
        self.fixed_scale = view.rectification is not None and len(set(view.search.scales)) == 1
        self.area: Window = view.search.region or (-0.5, -0.5, view.size[0] - 0.5, view.size[1] - 0.5)

    def everywhere(self, source: EdgelSource) -> Fits:
        """The fits that ``find`` would give."""
        return self._fits(source, self.search)

    def by_band(self, source: EdgelSource, least: float) -> Fits:
        """Those down to a score, in each narrow band of scales apart, so that no limb hides its whole."""
        low, high = self.search.scales
        edges = np.geomspace(low, high, max(round(math.log(high / low, BAND)), 1) + 1).tolist()
        searches = (replace(self.search, scales=band, min_score=least) for band in pairwise(edges))
        return self.pooled([self._fits(source, search) for search in searches])[0]

    def near(self, source: EdgelSource, motion: Motion, least: float) -> Fits:
        """The fits within the uncertainty of one prediction, down to this score."""
        shift, _, turn, zoom = (WIDTH * motion.spread).tolist()
        size = float(motion.size)
        reach = size * _clamp(shift / size, SHIFTS), _clamp(turn, TURNS), _clamp(zoom, ZOOMS)
        fits = self.around(source, motion.state, reach, least)
        state = motion.state
        for _ in range(WIDENINGS if len(fits) else 0):
            best = states_of(fits)[fits.score.argmax()]
            moved = abs((best[2] - state[2] + 180) % 360 - 180), abs(best[3] - state[3])
            if max(np.divide(moved, reach[1:])) <= 1 - AT_LIMIT:
                break
            state, reach = best, (reach[0], min(2 * reach[1], 180), 2 * reach[2])
            if not len(fits := self.around(source, state, reach, least)):
                break
        return fits

    def around(self, source: EdgelSource, state: State, reach: Reach, least: float) -> Fits:
        """The fits within reach of a state. The search's angles bound them, but not its scales."""
        (x, y, angle, log_scale), (shift, turn, zoom) = state.tolist(), reach
        search = replace(
            self.search,
            region=(x - shift, y - shift, x + shift, y + shift),
            angles=self._angles(angle, turn),
            scales=self._scales(log_scale - zoom, log_scale + zoom),
            min_score=least,
        )
        return self._fits(source, search)

    def refitted(
        self, source: EdgelSource, states: State, mirrored: Sequence[bool], least: float
    ) -> tuple[Fits, Rows]:
        """A rigid part's fits from states that are within a few pixels, with no vote, and each one's row."""
        assert isinstance(self.matcher, RigidMatcher)
        (x, y, angle, zoom), zeros = states.T, np.zeros(len(states))
        starts = Poses(x, y, angle, np.exp(zoom), np.array(mirrored, bool), zeros.astype(np.int64), zeros)
        search = replace(
            self.search, scales=self._scales(zoom.min() - ZOOMS[1], zoom.max() + ZOOMS[1]), min_score=least
        )
        fits, rows = self.matcher.refit_each(source, starts, search)
        wanted = self._wanted(source, fits, least)
        return (fits, rows) if wanted.all() else (fits[wanted], rows[wanted])

    def holds(self, states: State) -> NDArray[np.bool_]:
        """Whether the place of each of (N, 4) states is in the caller's region."""
        places, view = states[:, :2], self._view.rectification
        return self._view.asked.holds(*(places if view is None else view.to_image(places)).T)

    def pooled(self, searches: Sequence[Fits]) -> tuple[Fits, Rows]:
        """The fits of several searches, each object once, and their rows among all that were given."""
        fits = joined(searches)
        if len(fits) < 2:
            return fits, np.arange(len(fits))
        later = np.repeat(np.arange(len(searches)), [len(search) for search in searches]) > 0
        order = np.argsort(BETTER * later - fits.score, kind="stable")
        rows = np.sort(order[suppress_by_area(self.hulls(fits)[order], SAME).kept])
        return fits if len(rows) == len(fits) else fits[rows], rows

    def hulls(self, fits: Fits) -> NDArray[np.float64]:
        """(N, K, 2) the convex outline of each fit, in the frame."""
        hulls = convex_outline(fits.outline[:1] if isinstance(self.matcher, RigidMatcher) else fits.outline)
        linear = linear_maps(fits.angle, fits.scale, fits.mirrored, fits.aspect)
        return hulls @ linear.transpose(0, 2, 1) + states_of(fits)[:, None, :2]

    def _angles(self, angle: float, turn: float) -> Range:
        low, high = self.search.angles
        middle = (low + high) / 2
        angle = middle + (angle - middle + 180) % 360 - 180
        if high - low >= 360:
            return angle - turn, angle + turn
        return _clamp(angle - turn, (low, high)), _clamp(angle + turn, (low, high))

    def _scales(self, low: float, high: float) -> Range:
        """The scales between two logarithms. On a plane, things keep their size."""
        if self._view.rectification is None:
            return math.exp(low), math.exp(high)
        return _clamp(math.exp(low), self.search.scales), _clamp(math.exp(high), self.search.scales)

    def _fits(self, source: EdgelSource, search: Search) -> Fits:
        peaks = self.matcher.vote(self._model.mixtures, source, search)
        fits = self.matcher.refine(self._model.mixtures, source, peaks, search)
        wanted = self._wanted(source, fits, search.min_score)
        return fits if wanted.all() else fits[wanted]

    def _wanted(self, source: EdgelSource, fits: Fits, least: float) -> NDArray[np.bool_]:
        """A local search's own region only says where to look. The caller's says what is wanted."""
        wanted = (fits.score >= least) & self.holds(states_of(fits))
        if self.search.exact:
            model = self._model
            wanted[wanted] = model.sieve.passed(source, place(fits[wanted], model.box, model.origin))
        return wanted


def _clamp(value: float, bounds: Range) -> float:
    return min(max(value, bounds[0]), bounds[1])
