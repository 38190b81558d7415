"""The track of an object that was learned from one example.

It may be a rigid part, whose fits are exact. Or it may be a walker, who stops resembling the example within a
few frames, while the background in its box goes on matching for ever. The appearance tells which.
"""

import math

import numpy as np
from numpy.typing import NDArray

from edgel.shape.search import Column, Fits
from edgel.tracking.cells import Frame
from edgel.tracking.kalman import ANGLE, Pose, X, Y, poses_of
from edgel.tracking.record import SURE_SCORE, Record, precise, spread_of, sure
from edgel.tracking.track import CLEAR, SEEN, SEEN_AGAIN, Track

# The least score that is worth the appearance's opinion: an example cut from clutter is half background.
FAINT_SCORE = 0.3
# From this score even a loose fit places the object better than the appearance does.
GOOD_SCORE = 0.65
# A fit with this share of the track's mean score is nothing unusual.
USUAL_SHARE = 0.8
# A fit may belong to a track within NEAR sizes plus GATE standard deviations, but at most FAR sizes more.
NEAR, GATE, FAR = 0.75, 4.0, 2.5
# A fit stands if the appearance likes it this much, relative to the place that it likes best.
AGREEMENT = 0.9
# One that is a pixel and this many sizes from there needs this, or the box's background could take the track.
APART, OVERRULING = 0.04, 1.1
# Where the model is expected to fit and does not, the object is most likely hidden. So a rigid track needs
# this likeness to do without a fit, and a held one this. A fit that scores too low needs the latter too.
RIGID_SEEN, HELD_SEEN = 0.75, 0.55
# Frames between searches for a shape that has changed, or that has been lost for this long.
SLOW_PACE, LONG_LOST = 8, 20
# Frames between lessons for the appearance: while it is consulted, and while it is not.
BUSY_PACE, IDLE_PACE = 2, 25
# Until this age it learns from every frame: the first view alone cannot tell object from background.
YOUTH = 8


class PartTrack(Track):
    """Follows the model's fits while they hold, and the appearance when they do not."""

    def __init__(self, frame: Frame, fit: Fits, size: tuple[float, float], min_score: float) -> None:
        super().__init__(frame, fit, size, min_score)
        self.record = Record(float(fit.score[0]), self.last_seen, self.last_seen, sure(fit))
        self._unlearned = 0

    @property
    def believed(self) -> bool:
        """A part's score says so at once."""
        return True

    @property
    def least_score(self) -> float | None:
        """The lowest score that it has a use for in this frame, or None if it wants no search."""
        if (self.record.changed or self.missed > LONG_LOST) and self.age % SLOW_PACE:
            return None
        if self.record.changed:
            return SURE_SCORE
        faint = max(FAINT_SCORE, self.record.score / 2) if self.record.rigid else FAINT_SCORE
        return min(faint, self.min_score) if self.record.vouched else self.min_score

    def slipped(self, fits: Fits) -> bool:
        """Whether it was fitted well and is not believably near its prediction, as if it had jumped."""
        fitted_well = self.record.run and self.fit.score[0] >= self.min_score
        return bool(
            fitted_well and fits.score.max(initial=0) < min(USUAL_SHARE * self.fit.score[0], GOOD_SCORE)
        )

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
        visible = self.record.vouched and likeness >= self._needed()
        fit_likeness = 0.0 if fit is None else self._likeness(frame, view, poses_of(fit)[0])
        if fit is not None and not self._credible(fit, fit_likeness, pose, likeness if visible else 0):
            fit = None
        if fit is not None and (not visible or self._exact(fit)):
            self._take(fit, max(fit_likeness, SEEN))
        elif visible:
            pose[ANGLE] = self.last_seen[ANGLE]
            self._follow(view, pose, likeness)
            self._saw(likeness)
            self.record.followed(agreed=fit is not None)
            self.unfitted += 1
        else:
            self.missed, self.unfitted, self.record.run = self.missed + 1, self.unfitted + 1, 0
        if not self.missed and self.likeness >= (RIGID_SEEN if self.record.held else CLEAR):
            self._study(frame, BUSY_PACE if self.age > YOUTH else 1)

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

    def _needed(self) -> float:
        """The likeness from which it is seen without a fit."""
        if self.record.rigid or self.record.held:
            return RIGID_SEEN if self.record.rigid else HELD_SEEN
        return SEEN_AGAIN if self.missed else SEEN

    def _obvious(self, fit: Fits) -> bool:
        """Whether a fit needs no second opinion."""
        usual = fit.score[0] >= min(USUAL_SHARE * self.record.score, self.min_score)
        return sure(fit) or bool(
            self.record.rigid and self.record.run and usual and precise(fit, self.motion.size)
        )

    def _credible(self, fit: Fits, likeness: float, rival_pose: Pose, rival: float) -> bool:
        apart = math.hypot(*(poses_of(fit)[0] - rival_pose)[:2]) > 1 + APART * self.motion.size
        trusted = self.record.rigid or self.record.held or not apart
        if self.record.changed or likeness < (AGREEMENT if trusted else OVERRULING) * rival:
            return False
        if fit.score[0] < self.min_score:
            return self.record.vouched and likeness >= HELD_SEEN
        suspect = self.record.stray or (self.missed and fit.score[0] < USUAL_SHARE * self.record.score)
        return not suspect or likeness >= SEEN_AGAIN

    def _exact(self, fit: Fits) -> bool:
        """Whether a credible fit is better than the appearance's pose. A loose one may swing with a leg."""
        return self.record.rigid or precise(fit, self.motion.size) or bool(fit.score[0] >= GOOD_SCORE)

    def _take(self, fit: Fits, likeness: float) -> None:
        self.motion.correct(poses_of(fit)[0], spread_of(fit))
        self.fit, self.unfitted = fit, 0
        self.record.fitted(fit, self.motion)
        # A held part that looks less like itself is being covered, which must not come to seem usual.
        self._saw(likeness, adapt=not self.record.held)

    def _study(self, frame: Frame, pace: int) -> None:
        if self._unlearned >= pace:
            self.appearance.learn(frame, self.last_seen)
            self._unlearned = 0
