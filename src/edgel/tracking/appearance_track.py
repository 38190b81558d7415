"""A track that also learns what its object looks like, and can follow it and find it again by that."""

import math
from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from edgel.edgels import EdgelSource
from edgel.shape.search import Fits
from edgel.tracking.appearance import Appearance, ResponseMap
from edgel.tracking.detector import Detector
from edgel.tracking.kalman import ANGLE, ZOOM, Motion, State, X, Y, states_of, within
from edgel.tracking.track import Track

# Likeness is the appearance's response over its usual response. From here an object counts as seen; a lost
# one needs more; and only clear views are learned from, so that what hides it is not.
SEEN, SEEN_AGAIN, CLEAR = 0.35, 0.45, 0.5
# The latest frame's least weight in the usual response.
USUAL_RATE = 0.1
# However slowly an object fades, the usual response stays above what clutter gives.
LEAST_USUAL = 0.4
# The standard deviation of a state that the appearance gives. Positions are in units of the object's size.
APPEARANCE_SPREAD = np.array([0.05, 0.05, 2.0, 0.01])
# The appearance is sought with at least and at most this standard deviation, in the same units.
LEAST_SPREAD, MOST_SPREAD = 0.1, 0.4


class AppearanceTrack(Track, ABC):
    """What the tracks of a boxed object and of a kind share.

    Attributes:
        last_seen: Its state when it was last seen.
        likeness: Its likeness then.
    """

    def __init__(self, frame: EdgelSource, fit: Fits, detector: Detector) -> None:
        self.last_seen = state = states_of(fit)[0]
        super().__init__(fit, 0, Motion.starting(state, detector.side))
        self.appearance = Appearance(frame, state, detector.size)
        self._detector = detector
        self.likeness = self._usual = 1.0

    @abstractmethod
    def observe(self, frame: EdgelSource, fit: Fits | None) -> None:
        """Move from the prediction to where the object is, given the fit that fell to this track, if any."""

    def report(self) -> tuple[Fits, int]:
        """The last fit, moved to the filter's state."""
        state, fit = self.motion.state, self.fit
        scale = math.exp(state[ZOOM])
        moved = replace(
            fit,
            x=state[X, None],
            y=state[Y, None],
            angle=state[ANGLE, None],
            scale=np.array([scale]),
            covariance=np.diag(self.motion.variance * (1, 1, 1, scale**2))[None],
            score=fit.score * min(self.likeness, 1),
            coverage=fit.coverage * min(self.likeness, 1),
        )
        return moved, 0

    def resemblance(self, frame: EdgelSource, state: State) -> float:
        """The likeness of whatever is at a state."""
        view = ResponseMap(self.appearance, frame, state)
        return view.peak(LEAST_SPREAD * float(self.motion.size) / 2)[1] / self._usual

    def _look(self, frame: EdgelSource) -> tuple[ResponseMap, State, float]:
        """The view round the prediction, the best state in it, and the likeness there."""
        size, view = float(self.motion.size), ResponseMap(self.appearance, frame, self.motion.state)
        spread = min(math.hypot(self.motion.spread[X], LEAST_SPREAD * size), MOST_SPREAD * size)
        state, response = view.peak(spread)
        return view, state, response / self._usual if self._wanted(state) else 0.0

    def _wanted(self, state: State, margin: float = 0.0) -> bool:
        return bool(within(state, self._detector.area, margin) and self._detector.holds(state[None])[0])

    def _follow(self, view: ResponseMap, state: State, likeness: float) -> None:
        """Take the appearance's word for the place and the scale."""
        doubt = float(self.motion.size) / min(likeness, 1) ** 2
        state = state if self._detector.fixed_scale else view.rescaled(state)
        self.motion.correct(state, APPEARANCE_SPREAD * (doubt, doubt, 1, 1))

    def _saw(self, likeness: float, adapt: bool = True) -> None:
        self.missed, self.last_seen, self.likeness = 0, self.motion.state, likeness
        if adapt:
            self._usual *= 1 + max(USUAL_RATE, 1 / (self.age + 2)) * (likeness - 1)
            self._usual = max(self._usual, LEAST_USUAL)
