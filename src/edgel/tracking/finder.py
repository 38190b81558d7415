"""The model's searches: of the whole frame, and round one predicted pose."""

import math
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from edgel.edgels import Window
from edgel.errors import EdgelError
from edgel.shape.examples import Box
from edgel.shape.model import Model
from edgel.shape.rigid.matcher import RigidMatcher
from edgel.shape.search import Fits, Matcher, Poses, Range, Search
from edgel.tracking.cells import Frame
from edgel.tracking.kalman import Motion, Pose, poses_of

# Pixels, degrees and log scale, each way.
Reach = tuple[float, float, float]

# A local search covers this many standard deviations of the prediction each way.
WIDTH = 3.5
# The least and the most that it covers each way, in sizes, degrees and log scale.
SHIFT, TURN, ZOOM = (0.15, 1.0), (8.0, 180.0), (0.06, 0.3)
# A fit that is within this share of the search's width from its limit was probably stopped by it.
AT_LIMIT = 0.02
# A fit with this share of the last one's score is the same object, fitted as well.
AS_GOOD = 0.8
# The largest scale of a band over its smallest, roughly.
BAND = 1.6


class Finder:
    """A model and the options of its search, for frames of one size.

    Attributes:
        side: Of a square as large as the model's box.
    """

    def __init__(
        self,
        model: Model,
        scales: Range | None,
        angles: Range | None,
        min_score: float | None,
        region: Box | None,
        polarity: str,
        threads: int | None,
    ) -> None:
        self._model, self._options = model, (scales, angles, min_score, None, region, polarity, threads)
        self._matcher: Matcher = model.matcher
        self._size: tuple[int, int] | None = None
        # Planned now so that a bad option is refused at once. The first frame settles the default scales.
        self._search = model.plan((640, 480), *self._options)
        self.side = math.sqrt(model.box[2] * model.box[3])

    @property
    def min_score(self) -> float:
        """The score from which a fit is believed."""
        return self._search.min_score

    @property
    def area(self) -> Window:
        """Where an object's centre may be: the region, or else the frame."""
        width, height = self._size or (0, 0)
        return self._search.region or (-0.5, -0.5, width - 0.5, height - 0.5)

    def frame(self, image: Any) -> Frame:
        """The next image, checked."""
        frame = Frame.of(image, self._search.threads)
        size = frame.source.size
        if self._size is None:
            self._size, self._search = size, self._model.plan(size, *self._options)
        elif size != self._size:
            raise EdgelError(
                f"this frame is {size[0]}x{size[1]}, but the first was {self._size[0]}x{self._size[1]}"
            )
        return frame

    def everywhere(self, frame: Frame, least: float) -> Fits:
        """The fits that ``find`` would give, down to this score."""
        return self._fits(frame, replace(self._search, min_score=least))

    def by_band(self, frame: Frame, least: float) -> list[Fits]:
        """The same for each narrow band of scales apart, so that a limb does not hide the whole it is on."""
        low, high = self._search.scales
        edges = np.geomspace(low, high, max(round(math.log(high / low, BAND)), 1) + 1).tolist()
        return [
            self._fits(frame, replace(self._search, scales=band, min_score=least)) for band in pairwise(edges)
        ]

    def near(self, frame: Frame, motion: Motion, least: float, like: Fits | None = None) -> Fits:
        """The fits within the uncertainty of a prediction, down to this score.

        ``like`` is a rigid part's last fit. One as good is usually found from the prediction itself, or else
        from the best peak, and then the other peaks are not worth refining.
        """
        shift, _, turn, zoom = (WIDTH * motion.spread).tolist()
        reach = motion.size * _clamp(shift / motion.size, SHIFT), _clamp(turn, TURN), _clamp(zoom, ZOOM)
        search = self._around(motion.pose, reach, least)
        fits = self._fits(frame, search) if like is None else self._again(frame, search, motion.pose, like)
        if len(fits):
            best = poses_of(fits)[fits.score.argmax()]
            if max(np.abs(motion.error(best)[2:]) / reach[1:]) > 1 - AT_LIMIT:
                return self.around(frame, best, (reach[0], min(2 * reach[1], 180), 2 * reach[2]), least)
        return fits

    def around(self, frame: Frame, pose: Pose, reach: Reach, least: float) -> Fits:
        """The fits within reach of a pose. The search's angles bound them, but not its scales."""
        return self._fits(frame, self._around(pose, reach, least))

    def _around(self, pose: Pose, reach: Reach, least: float) -> Search:
        (x, y, angle, log_scale), (shift, turn, zoom) = pose.tolist(), reach
        return replace(
            self._search,
            region=(x - shift, y - shift, x + shift, y + shift),
            angles=self._angles(angle, turn),
            scales=(math.exp(log_scale - zoom), math.exp(log_scale + zoom)),
            min_score=least,
        )

    def _again(self, frame: Frame, search: Search, pose: Pose, like: Fits) -> Fits:
        matcher = self._matcher
        assert isinstance(matcher, RigidMatcher)
        strict = replace(search, min_score=max(search.min_score, AS_GOOD * float(like.score[0])))
        x, y, angle, log_scale = pose[:, None]
        start = Poses(x, y, angle, np.exp(log_scale), like.mirrored, like.prototype, like.score)
        fits = matcher.refit(frame.source, start, strict)
        if not len(fits):
            peaks = matcher.vote(self._model.mixtures, frame.source, search)
            if len(peaks):
                fits = matcher.refit(frame.source, peaks[peaks.score.argmax(), None], strict)
            if not len(fits):
                return self._refined(frame, peaks, search)
        return self._wanted(fits, search)

    def _angles(self, angle: float, turn: float) -> Range:
        low, high = self._search.angles
        middle = (low + high) / 2
        angle = middle + (angle - middle + 180) % 360 - 180
        if high - low >= 360:
            return angle - turn, angle + turn
        return _clamp(angle - turn, (low, high)), _clamp(angle + turn, (low, high))

    def _fits(self, frame: Frame, search: Search) -> Fits:
        return self._refined(frame, self._matcher.vote(self._model.mixtures, frame.source, search), search)

    def _refined(self, frame: Frame, peaks: Poses, search: Search) -> Fits:
        return self._wanted(self._matcher.refine(self._model.mixtures, frame.source, peaks, search), search)

    def _wanted(self, fits: Fits, search: Search) -> Fits:
        """A local search's own region only says where to look. The caller's says what is wanted."""
        return replace(search, region=self._search.region).wanted(fits)


def _clamp(value: float, bounds: Range) -> float:
    return min(max(value, bounds[0]), bounds[1])
