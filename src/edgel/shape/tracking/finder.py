"""The model's searches: of the whole frame, and round one predicted pose."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from edgel.edgels import Window
from edgel.errors import EdgelError
from edgel.shape.examples import Box
from edgel.shape.model import Model
from edgel.shape.search import Fits, Matcher, Range, Search
from edgel.shape.tracking.cells import Frame
from edgel.shape.tracking.motion import Motion, Pose, poses_of

# A local search covers this many standard deviations of the prediction each way.
WIDTH = 3.5
# The least and the most that it covers each way, in sizes, degrees and log scale.
SHIFT, TURN, ZOOM = (0.15, 1.0), (8.0, 180.0), (0.06, 0.3)
# A fit that is within this share of the search's width from its limit was probably stopped by it.
AT_LIMIT = 0.02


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

    def near(self, frame: Frame, motion: Motion, least: float) -> Fits:
        """The fits within the uncertainty of a prediction, down to this score."""
        shift, _, turn, zoom = (WIDTH * motion.spread).tolist()
        reach = motion.size * _clamp(shift / motion.size, SHIFT), _clamp(turn, TURN), _clamp(zoom, ZOOM)
        fits = self.around(frame, motion.pose, *reach, least)
        if len(fits):
            best = poses_of(fits)[fits.score.argmax()]
            if max(np.abs(motion.error(best)[2:]) / reach[1:]) > 1 - AT_LIMIT:
                return self.around(frame, best, reach[0], min(2 * reach[1], 180), 2 * reach[2], least)
        return fits

    def around(self, frame: Frame, pose: Pose, shift: float, turn: float, zoom: float, least: float) -> Fits:
        """The fits within these distances of a pose. Only the search's angles bound them, not its scales."""
        x, y, angle, log_scale = pose.tolist()
        search = replace(
            self._search,
            region=(x - shift, y - shift, x + shift, y + shift),
            angles=self._angles(angle, turn),
            scales=(math.exp(log_scale - zoom), math.exp(log_scale + zoom)),
            min_score=least,
        )
        return self._fits(frame, search)

    def _angles(self, angle: float, turn: float) -> Range:
        low, high = self._search.angles
        middle = (low + high) / 2
        angle = middle + (angle - middle + 180) % 360 - 180
        if high - low >= 360:
            return angle - turn, angle + turn
        return _clamp(angle - turn, (low, high)), _clamp(angle + turn, (low, high))

    def _fits(self, frame: Frame, search: Search) -> Fits:
        matcher: Matcher = self._model.matcher
        peaks = matcher.vote(self._model.mixtures, frame.source, search)
        fits = matcher.refine(self._model.mixtures, frame.source, peaks, search)
        wanted = fits.score >= search.min_score
        if self._search.region is not None:
            left, top, right, bottom = self._search.region
            wanted &= (fits.x >= left) & (fits.x <= right) & (fits.y >= top) & (fits.y <= bottom)
        return fits if wanted.all() else fits[wanted]


def _clamp(value: float, bounds: Range) -> float:
    return min(max(value, bounds[0]), bounds[1])
