"""The track of an object of a kind that was learned from several examples.

Fits are rough, and often missing or false. So the appearance carries the track from frame to frame, the fits
keep it centred, and their scores add up to the evidence that it is one of the kind at all.
"""

from dataclasses import replace

import numpy as np

from edgel.edgels import EdgelSource
from edgel.shape.search import Column, Fits, linear_maps
from edgel.tracking.appearance_track import CLEAR, SEEN, SEEN_AGAIN, AppearanceTrack
from edgel.tracking.detector import Detector
from edgel.tracking.kalman import states_of
from edgel.tracking.moving_edges import MotionCue

# The standard deviation of a fit of this strength or more. Positions are in units of the object's size.
FIT_SPREAD, FIRM = np.array([0.08, 0.1, 8.0, 0.05]), 0.9
# The likeness that it needs with a fit, and without one.
SEEN_FITTED, SEEN_ALONE = 0.25, 0.5
# And to be a fit that is more than this many sizes from its prediction.
SEEN_AFAR, AFAR = 0.7, 1.0
# It is reported once its evidence reaches BELIEVED and while it stays above SHOWN, and it ends at 0. It never
# holds more than MOST, so that it cannot live on its past.
BELIEVED, SHOWN, MOST = 0.55, 0.2, 2.0
# The strength of a frame in which it is seen but not fitted.
UNFITTED = 0.45
# The latest frame's weight in its aspect ratio and its merit.
RATE = 0.2
# And in its mobility, which falls slowly so that a walker may stop.
RISE, FALL = 0.3, 0.1
# The strength and the likeness of an assured track.
ASSURED, ASSURED_LIKENESS = 1.5, 0.75
# A track of this strength is sought in the whole frame for so many frames after it is lost.
LEAPING, LEAP_FRAMES = 1.2, 5
# Frames between lessons for the appearance, and for that of an assured track.
PACE, ASSURED_PACE = 2, 5


class KindTrack(AppearanceTrack):
    """Fuses the appearance with the model's fits, and adds up the evidence.

    Attributes:
        evidence: The sum of each frame's merit: its strength less the bar that it had to pass.
        merit: The recent mean of that.
        mobility, wholeness: From :meth:`MovingEdges.cue`.
    """

    def __init__(self, frame: EdgelSource, fit: Fits, detector: Detector) -> None:
        super().__init__(frame, fit, detector)
        self.evidence = self.merit = self.mobility = self.wholeness = 0.0
        self._aspect = float(fit.aspect[0])
        self.motion.doubt(FIT_SPREAD * self.motion.units)

    @property
    def believed(self) -> bool:
        """Whether the evidence is enough."""
        return self.evidence >= (SHOWN if self.identity else BELIEVED)

    @property
    def may_leap(self) -> bool:
        """Only just after a strong track has vanished: weak fits are usual, and so are look-alikes."""
        strong = self.score >= score_at(LEAPING, self._detector.min_score)
        return self.identity > 0 and strong and 0 < self.missed <= LEAP_FRAMES

    @property
    def assured(self) -> bool:
        """Whether its last fit and its likeness are so strong that the appearance can carry it."""
        strong = self.fit.score[0] >= score_at(ASSURED, self._detector.min_score)
        return bool(strong and self.believed and not self.missed and self.likeness >= ASSURED_LIKENESS)

    @property
    def mobile(self) -> bool:
        """Whether it moves against its surroundings, or has lately."""
        return self.mobility > 0.5

    @property
    def strength(self) -> float:
        """That of this frame's fit."""
        return (
            UNFITTED
            if self.unfitted
            else max(float(strengths(self.fit.score, self._detector.min_score)[0]), UNFITTED)
        )

    @property
    def box(self) -> Column:
        """The tight COCO box of its outline."""
        return tight_boxes(self.report()[0])[0]

    def observe(self, frame: EdgelSource, fit: Fits | None) -> None:
        """Follow the appearance, and then lean towards the fit."""
        view, pose, likeness = self._look(frame)
        held = likeness >= SEEN and not self.missed
        afar = fit is not None and self.motion.distance(states_of(fit)[0]) > AFAR * self.motion.size
        if fit is not None and not held:
            there = self.resemblance(frame, states_of(fit)[0])
            needed = SEEN_AFAR if afar else SEEN_AGAIN if self.missed > 1 else SEEN_FITTED
            fit, likeness = (fit, there) if there >= needed else (None, likeness)
        elif afar:
            fit = None
        self.unfitted = self.unfitted + 1 if fit is None else 0
        if fit is None and likeness < SEEN_ALONE:
            self.missed += 1
            return
        if held or fit is None:
            self._follow(view, pose, likeness)
        if fit is not None:
            self.take(fit)
            self.motion.correct(
                states_of(fit)[0], FIT_SPREAD * self.motion.units * max(FIRM / self.strength, 1) ** 2
            )
            self._aspect += RATE * (float(fit.aspect[0]) - self._aspect)
        self._saw(likeness)
        if likeness >= CLEAR and self.age % (ASSURED_PACE if self.assured else PACE) == 1:
            self.appearance.learn(frame, self.last_seen)

    def take_cue(self, cue: MotionCue) -> None:
        """Take in what the moving edges say of it."""
        rate = max(RISE, 1 / max(self.age, 1)) if cue.mobility > self.mobility else FALL
        self.mobility += rate * (cue.mobility - self.mobility)
        self.wholeness = cue.wholeness

    def weigh(self, merit: float) -> None:
        """Add a frame's merit to the evidence."""
        self.evidence = min(self.evidence + merit, MOST)
        self.merit += max(RATE, 1 / (self.age + 1)) * (merit - self.merit)

    def report(self) -> tuple[Fits, int]:
        """The last fit at the filter's pose, with a steadier aspect ratio."""
        return replace(super().report()[0], aspect=np.array([self._aspect])), 0


def strengths(scores: Column, min_score: float) -> Column:
    """Each score's evidence over that of the least believed score: the root of the ratio of their odds."""
    odds = np.append(scores, min_score).clip(0.01, 0.99)
    odds /= 1 - odds
    return np.sqrt(odds[:-1] / odds[-1])


def tight_boxes(fits: Fits) -> Column:
    """(N, 4) COCO boxes of the outlines."""
    points = fits.outline @ linear_maps(fits.angle, fits.scale, fits.mirrored, fits.aspect).transpose(0, 2, 1)
    low, high = points.min(axis=1), points.max(axis=1)
    return np.hstack([low + np.stack([fits.x, fits.y], axis=1), high - low])


def score_at(strength: float, min_score: float) -> float:
    """The inverse of :func:`strengths`."""
    odds = strength**2 * min_score
    return odds / (odds + 1 - min_score)
