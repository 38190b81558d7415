"""One object: its motion, its appearance and the model's last fit to it."""

import math
from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from edgel.edgels import Window
from edgel.shape.search import Column, Fits
from edgel.tracking.appearance import Appearance, View
from edgel.tracking.cells import Frame
from edgel.tracking.kalman import ANGLE, ZOOM, Motion, Pose, X, Y, poses_of

# Likeness is the appearance's response over its usual response. From here an object counts as seen; a lost
# one needs more; and only clear views are learned from, so that what hides it is not.
SEEN, SEEN_AGAIN, CLEAR = 0.35, 0.45, 0.5
# After this many frames a lost object is also sought up to ROAM sizes from its prediction, in rounds of
# SPIRAL windows. So many places hold look-alikes that it needs this likeness there.
ADRIFT, ROAM, SPIRAL, SEEN_AFAR = 6, 2.5, 4, 0.7
GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
# The latest frame's least weight in the usual response.
USUAL_RATE = 0.1
# However slowly an object fades, the usual response stays above what clutter gives.
LEAST_USUAL = 0.4
# The standard deviation of a pose that the appearance gives. Positions are in units of the object's size.
APPEARANCE_SPREAD = np.array([0.05, 0.05, 2.0, 0.01])
# The appearance is sought with at least and at most this standard deviation, in the same units.
LEAST_SPREAD, MOST_SPREAD = 0.1, 0.4


class Track(ABC):
    """What is known of one object.

    Args:
        fit: The one fit with which it starts.
        size: The model's width and height.
        min_score: The score from which a fit is believed.

    Attributes:
        identity: 0 until it is first reported.
        missed: For how many frames it has not been seen.
        last_seen: Its pose when it was.
        likeness: Its likeness then.
        unfitted: For how many frames it has taken no fit.
    """

    def __init__(self, frame: Frame, fit: Fits, size: tuple[float, float], min_score: float) -> None:
        self.fit, self.min_score = fit, min_score
        self.last_seen = pose = poses_of(fit)[0]
        self.motion = Motion(pose, math.sqrt(size[0] * size[1]))
        self.appearance = Appearance(frame, pose, size)
        self.identity = self.missed = self.unfitted = self.age = 0
        self.area: Window = (0, 0, *frame.source.size)
        self.likeness = self._usual = 1.0

    @property
    @abstractmethod
    def believed(self) -> bool:
        """Whether it is taken for an instance of the model."""

    @abstractmethod
    def observe(self, frame: Frame, fit: Fits | None) -> None:
        """Move from the prediction to where the object is, given the fit that fell to this track, if any."""

    @abstractmethod
    def affinity(self, poses: Pose, scores: Column) -> Column:
        """How well each of (N, 4) fitted poses would suit it. 0 where it is out of reach."""

    def predict(self, area: Window) -> None:
        """Move on by a frame. An object that leaves the area is awaited where it left."""
        self.age += 1
        self.motion.predict()
        self.area = area
        self.motion.confine(area, self.motion.size / 2)

    @property
    def inside(self) -> bool:
        """Whether its centre is in the area."""
        return _within(self.motion.pose, self.area)

    def report(self) -> Fits:
        """The last fit, moved to the filter's pose."""
        pose = self.motion.pose
        scale = math.exp(pose[ZOOM])
        units = np.array([1, 1, 1, scale])
        return replace(
            self.fit,
            x=pose[X, None],
            y=pose[Y, None],
            angle=pose[ANGLE, None],
            scale=np.array([scale]),
            covariance=(self.motion.covariance * np.outer(units, units))[None],
            score=self.fit.score * min(self.likeness, 1),
            coverage=self.fit.coverage * min(self.likeness, 1),
        )

    def resemblance(self, frame: Frame, pose: Pose) -> float:
        """The likeness of whatever is at a pose."""
        return View(self.appearance, frame, pose).peak(LEAST_SPREAD * self.motion.size / 2)[1] / self._usual

    def _look(self, frame: Frame) -> tuple[View, Pose, float]:
        """The view round the prediction, the best pose in it, and the likeness there."""
        size, pose = self.motion.size, self.motion.pose
        view = View(self.appearance, frame, pose)
        pose, response = view.peak(
            min(math.hypot(self.motion.spread[X], LEAST_SPREAD * size), MOST_SPREAD * size)
        )
        if self.missed >= ADRIFT and response < SEEN_AGAIN * self._usual:
            afar = View(self.appearance, frame, self._roaming())
            far_pose, far_response = afar.peak(size)
            if far_response >= SEEN_AFAR * self._usual:
                view, pose, response = afar, far_pose, far_response
        return view, pose, response / self._usual if _within(pose, self.area) else 0.0

    def _roaming(self) -> Pose:
        """This frame's place on a sunflower's spiral round the prediction, which covers a disc evenly."""
        reach = min(3 * self.motion.spread[X], ROAM * self.motion.size)
        radius, turn = reach * math.sqrt((self.missed % SPIRAL + 1) / SPIRAL), self.missed * GOLDEN_ANGLE
        return self.motion.pose + radius * np.array([math.cos(turn), math.sin(turn), 0, 0])

    def _likeness(self, frame: Frame, view: View, pose: Pose) -> float:
        """The likeness at exactly this pose. The view round the prediction serves if it is near."""
        if math.hypot(*self.motion.error(pose)[:2]) > self.motion.size / 2:
            view = View(self.appearance, frame, pose)
        return view.at(pose) / self._usual

    def _follow(self, view: View, pose: Pose, likeness: float) -> None:
        """Take the appearance's word for the place and the scale."""
        pose = view.rescaled(pose)
        doubt = self.motion.size / min(likeness, 1) ** 2
        self.motion.correct(pose, APPEARANCE_SPREAD * (doubt, doubt, 1, 1))

    def _saw(self, likeness: float, adapt: bool = True) -> None:
        self.missed, self.last_seen, self.likeness = 0, self.motion.pose, likeness
        if adapt:
            self._usual *= 1 + max(USUAL_RATE, 1 / (self.age + 2)) * (likeness - 1)
            self._usual = max(self._usual, LEAST_USUAL)


def _within(pose: Pose, area: Window) -> bool:
    left, top, right, bottom = area
    return bool(left <= pose[X] <= right and top <= pose[Y] <= bottom)
