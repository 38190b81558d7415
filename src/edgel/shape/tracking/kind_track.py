"""The track of an object of a kind that was learned from several examples.

Fits are rough, and often missing or false. So the appearance carries the track from frame to frame, the fits
keep it centred, and their scores add up to the evidence that it is one of the kind at all.
"""

import math
from dataclasses import replace

import numpy as np

from edgel.shape.search import Column, Fits
from edgel.shape.tracking.cells import Frame
from edgel.shape.tracking.motion import ZOOM, Pose, X, Y, poses_of
from edgel.shape.tracking.track import CLEAR, SEEN, SEEN_AGAIN, Track

# The standard deviation of a fit. Positions are in units of the object's size.
FIT_SPREAD = np.array([0.08, 0.1, 8.0, 0.05])
# A fit may belong to a track within this many of those deviations, and of the prediction's.
GATE = 3.5
# Evidence is counted in scores over the least believed score. From BELIEVED a track is reported, at 0 it ends,
# and it never holds more than MOST, so that it cannot live on its past.
BELIEVED, MOST = 0.8, 3.0
# The evidence lost in a frame in which it is seen but not fitted.
UNFITTED_COST = 0.15
# The latest fit's weight in the aspect ratio.
ASPECT_RATE = 0.2
# Frames between lessons for the appearance.
PACE = 2
SHOWN = 0.3
FIT_LIKENESS = 0.25
SEEN_ALONE = 0.5


class KindTrack(Track):
    """Fuses the appearance with the model's fits, and weighs the evidence.

    Attributes:
        evidence: By how much its scores have passed the bar, in all.
        mobility: From 0 to 1: how clearly it moves against its surroundings, or has lately.
    """

    def __init__(self, frame: Frame, fit: Fits, size: tuple[float, float], min_score: float) -> None:
        super().__init__(frame, fit, size, min_score)
        self.first = False
        self.evidence = self.mobility = 0.0
        self.strength = fit.score[0] / min_score
        self._aspect = float(fit.aspect[0])
        self.motion.doubt(FIT_SPREAD * (self.motion.size, self.motion.size, 1, 1))

    @property
    def believed(self) -> bool:
        """Whether the evidence has ever been enough."""
        return self.evidence >= (SHOWN if self.identity else BELIEVED) or (self.first and not self.age)

    @property
    def box(self) -> Column:
        """Its COCO box, as if it were upright."""
        pose, stretch = self.motion.pose, math.sqrt(self._aspect)
        extent = math.exp(pose[ZOOM]) * np.array([self.size[0] * stretch, self.size[1] / stretch])
        return np.concatenate([pose[:2] - extent / 2, extent])

    def affinity(self, poses: Pose, scores: Column) -> Column:
        """Greatest at the prediction, and lower and wider for a track that has been lost."""
        size = self.motion.size
        spread = np.hypot(
            np.minimum(self.motion.spread, (size / 4, size / 4, 90, 0.05)), FIT_SPREAD * (size, size, 1, 1)
        )
        distance2 = np.sum((self.motion.error(poses) / spread)[:, [X, Y, ZOOM]] ** 2, axis=1)
        return (
            np.maximum(1 - distance2 / GATE**2, 0) * scores * size / spread[X] * (1 if self.believed else 0.5)
        )

    def observe(self, frame: Frame, fit: Fits | None) -> None:
        """Follow the appearance, and then lean towards the fit."""
        view, pose, likeness = self._look(frame)
        if fit is not None:
            fit_likeness = (
                self.resemblance(frame, poses_of(fit)[0]) if self.missed or likeness < SEEN else likeness
            )
            if fit_likeness < (SEEN_AGAIN if self.missed > 1 else FIT_LIKENESS):
                fit = None
            elif self.missed or likeness < SEEN:
                pose, likeness = None, fit_likeness
        if fit is None and likeness < SEEN_ALONE:
            self.missed, self.unfitted = self.missed + 1, self.unfitted + 1
            return
        if pose is not None:
            self._follow(view, pose, likeness)
        if fit is None:
            self.unfitted += 1
        else:
            size = self.motion.size
            self.motion.correct(
                poses_of(fit)[0],
                FIT_SPREAD * (size, size, 1, 1) * max(1, (1.3 * self.min_score / fit.score[0]) ** 2),
            )
            self.fit, self.unfitted = fit, 0
            self._aspect += ASPECT_RATE * (float(fit.aspect[0]) - self._aspect)
        self._saw(likeness)
        if likeness >= CLEAR and self.age % PACE == 1:
            self.appearance.learn(frame, self.last_seen)

    def weigh(self, bar: float) -> None:
        """Add this frame's evidence. ``bar`` is the score, over the least believed one, that says nothing."""
        if not self.missed:
            gain = -UNFITTED_COST if self.unfitted else max(self.fit.score[0] / self.min_score - bar, -0.5)
            self.evidence = min(self.evidence + gain, MOST)
            self.strength += 0.2 * (
                (0.5 if self.unfitted else self.fit.score[0] / self.min_score) - self.strength
            )

    def report(self) -> Fits:
        """The last fit at the filter's pose, with a steadier aspect ratio."""
        return replace(super().report(), aspect=np.array([self._aspect]))
