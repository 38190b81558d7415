"""The track of an object that was learned from one example.

It may be a rigid part, whose fits are exact. Or it may be a walker, who stops resembling the example within a
few frames, while the background in its box goes on matching for ever. The appearance tells which.
"""

import math

import numpy as np
from numpy.typing import NDArray

from edgel.shape.search import Column, Fits
from edgel.shape.tracking.appearance import View
from edgel.shape.tracking.cells import Frame
from edgel.shape.tracking.motion import ANGLE, ZOOM, Pose, X, Y, poses_of
from edgel.shape.tracking.track import CLEAR, SEEN, SEEN_AGAIN, Track

# No background and no other object scores this high.
SURE_SCORE = 0.85
# The least score that is worth the appearance's opinion. An example cut from clutter is mostly background.
FAINT_SCORE = 0.3
GOOD_SCORE = 0.65
# A rigid track takes a fit unchecked from this share of its usual score, and looks no further than FEEBLE.
USUAL_SCORE, FEEBLE = 0.8, 0.4
# A fit may belong to a track within NEAR sizes plus GATE standard deviations, but at most FAR more.
NEAR, GATE, FAR = 0.75, 4.0, 2.5
# A fit stands if the appearance likes it this much, relative to the place that it likes best.
AGREEMENT = 0.9
# A precise fit's error, and the standard deviation of its size, are under this many pixels.
CLOSE, PRECISE = 0.5, 0.1
# A rigid part's log scale changes by less than this in a frame.
STEADY = 0.015
# A track is rigid once it has had this many precise fits in a row, over this distance in sizes or this angle
# in degrees: a model of the background would have stayed behind.
RIGID_FRAMES, RIGID_TRAVEL, RIGID_TURN = 5, 0.3, 15.0
# The likeness that a rigid track needs to do without a fit, and any track to take one that scores too low.
RIGID_SEEN, WEAK_SEEN = 0.75, 0.55
# This many frames of one kind make a habit.
HABIT = 3
# Frames between searches for a shape that has changed, or that has been lost for this long.
SLOW_PACE, LONG_LOST = 8, 20
# Frames between lessons for the appearance: while it leads, and while the model does.
LEADING_PACE, IDLE_PACE = 2, 16
# Until this age it learns from every frame: the first view alone cannot tell object from background.
YOUTH = 8


class PartTrack(Track):
    """Follows the model's fits while they hold, and the appearance when they do not.

    Attributes:
        vouched: Whether it is known to be the example's object, so that its appearance may lead.
        rigid: Whether the model has fitted it precisely while it moved.
    """

    def __init__(self, frame: Frame, fit: Fits, size: tuple[float, float], min_score: float) -> None:
        super().__init__(frame, fit, size, min_score)
        self.vouched = _sure(fit)
        self.rigid = self._model_proven = False
        self._run, self._run_start, self._usual_score = 1, self.last_seen, float(fit.score[0])
        self._unsure = self._led = self._unlearned = 0

    @property
    def believed(self) -> bool:
        """A part's score says so at once."""
        return True

    @property
    def stray(self) -> bool:
        """Whether it shows the model to be a poor guide: it is the example's object, yet scores low."""
        return self.vouched and self._unsure >= HABIT and not self._model_proven

    @property
    def least_score(self) -> float | None:
        """The lowest score that it has a use for in this frame, or None if it wants no search."""
        if (self._changing or self.missed > LONG_LOST) and self.age % SLOW_PACE:
            return None
        if self._changing:
            return max(SURE_SCORE, self.min_score)
        if not self.vouched:
            return self.min_score
        return min(max(FEEBLE * self._usual_score * self.rigid, FAINT_SCORE), self.min_score)

    @property
    def _changing(self) -> bool:
        """Whether its shape has left the example's, so that a middling fit would only mislead."""
        return self.vouched and self._led >= HABIT

    def slipped(self, fits: Fits) -> bool:
        """Whether it was held firmly and is not believably near its prediction, as if it had jumped."""
        return bool(self._run and self._usual_score >= self.min_score > fits.score.max(initial=0))

    def affinity(self, poses: Pose, scores: Column) -> Column:
        """Greatest at the prediction, and lower and wider for a track that has been lost."""
        error, spread, size = self.motion.error(poses), self.motion.spread, self.motion.size
        coasted = math.hypot(*self.motion.error(self.last_seen)[:2])
        reach = NEAR * size + min(GATE * spread[X] + coasted, FAR * size)
        nearness = np.maximum(1 - (error[:, X] ** 2 + error[:, Y] ** 2) / reach**2, 0)
        # A symmetric part may be fitted at another angle, so the angle only breaks ties.
        turned = np.minimum(np.abs(error[:, ANGLE]) / (GATE * spread[ANGLE]), 1)
        return nearness * scores**2 * (size / reach) * (1 - turned / 4) * self._same_side(poses)

    def observe(self, frame: Frame, fit: Fits | None) -> None:
        """Take the fit or the appearance's best place, whichever is more credible, or neither."""
        self._unlearned += 1
        if fit is not None and self._obvious(fit):
            self._take(fit, 1.0)
            self._study(frame, IDLE_PACE)
            return
        view, pose, likeness = self._look(frame)
        followable = self.vouched and likeness >= (
            RIGID_SEEN if self.rigid else SEEN_AGAIN if self.missed else SEEN
        )
        fit_likeness = 0.0 if fit is None else self._likeness(frame, view, poses_of(fit)[0])
        if fit is not None and not self._credible(fit, fit_likeness, likeness * followable):
            fit = None
        if fit is not None and (
            self.rigid or not followable or self._precise(fit) or fit.score[0] >= GOOD_SCORE
        ):
            self._take(fit, max(fit_likeness, SEEN))
        elif followable:
            self._lead(view, pose, likeness, fit)
        else:
            self.missed += 1
            self._count(None)
        if not self.missed and self.likeness >= CLEAR:
            self._study(frame, LEADING_PACE if self.age > YOUTH else 1)

    def report(self) -> Fits:
        """The fit itself, if there is one: filtering could only blur it."""
        return super().report() if self.unfitted else self.fit

    def _same_side(self, poses: Pose) -> NDArray[np.bool_]:
        """What left by one border cannot come in by the opposite one: that is the next part on the belt."""
        if self.inside:
            return np.ones(len(poses), bool)
        low, high = np.array(self.area[:2]), np.array(self.area[2:])
        place, beyond = self.motion.pose[:2], poses[:, :2] - (low + high) / 2
        return ~np.any(((place < low) & (beyond > 0)) | ((place > high) & (beyond < 0)), axis=1)

    def _obvious(self, fit: Fits) -> bool:
        usual = fit.score[0] >= min(USUAL_SCORE * self._usual_score, self.min_score)
        return _sure(fit) or bool(self.rigid and self._run and usual and self._precise(fit))

    def _credible(self, fit: Fits, likeness: float, rival: float) -> bool:
        if self._changing or likeness < AGREEMENT * rival:
            return False
        if fit.score[0] >= self.min_score:
            suspect = self.stray or (self.missed and fit.score[0] < USUAL_SCORE * self._usual_score)
            return not suspect or likeness >= SEEN_AGAIN
        return self.vouched and likeness >= WEAK_SEEN

    def _precise(self, fit: Fits) -> bool:
        return _sure(fit) or bool(fit.error[0] < CLOSE and _spread(fit)[ZOOM] * self.motion.size < PRECISE)

    def _take(self, fit: Fits, likeness: float) -> None:
        self.motion.correct(poses_of(fit)[0], _spread(fit))
        self._saw(likeness)
        self._count(fit)

    def _lead(self, view: View, pose: Pose, likeness: float, fit: Fits | None) -> None:
        """Follow the appearance. A loose fit that agrees only keeps the model in play."""
        pose[ANGLE] = self.last_seen[ANGLE]
        self._follow(view, pose, likeness)
        self._saw(likeness)
        self._count(None)
        self._led = self._led + 1 if fit is None else max(self._led - 1, 0)
        self.rigid &= not self._changing

    def _count(self, fit: Fits | None) -> None:
        """Keep the record of the model's success."""
        self._unsure = 0 if fit is not None and _sure(fit) else self._unsure + (not self.missed)
        if fit is None:
            self.unfitted, self._run = self.unfitted + 1, 0
            return
        pose = poses_of(fit)[0]
        steady = _sure(fit) or self.rigid or abs(math.log(fit.scale[0] / self.fit.scale[0])) < STEADY
        if not (self._run and steady):
            self._run, self._run_start = 0, pose
        self.fit, self.unfitted, self._run = fit, 0, self._run + self._precise(fit)
        self._usual_score += (float(fit.score[0]) - self._usual_score) / HABIT
        x, y, turn, _ = self.motion.error(self._run_start)
        moved = math.hypot(x, y) >= RIGID_TRAVEL * self.motion.size or abs(turn) >= RIGID_TURN
        if moved and self._run >= RIGID_FRAMES:
            self.rigid = True
            self._model_proven |= _sure(fit)
        if self.rigid or _sure(fit):
            self.vouched, self._led = True, 0

    def _study(self, frame: Frame, pace: int) -> None:
        if self._unlearned >= pace:
            self.appearance.learn(frame, self.last_seen)
            self._unlearned = 0


def _sure(fit: Fits) -> bool:
    return bool(fit.score[0] >= SURE_SCORE)


def _spread(fit: Fits) -> Pose:
    return np.sqrt(fit.covariance[0].diagonal()) / (1, 1, 1, fit.scale[0])
