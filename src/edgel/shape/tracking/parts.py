"""The track of an object that was learned from one example.

It may be a rigid part, whose fits are exact. Or it may be a walker, whom the example stops resembling within a
few frames, while the background in its box goes on matching for ever. The appearance tells which.
"""

import math

import numpy as np
from numpy.typing import NDArray

from edgel.shape.model import Model
from edgel.shape.search import Column, Fits
from edgel.shape.tracking.cells import Frame
from edgel.shape.tracking.finder import Finder
from edgel.shape.tracking.motion import ANGLE, Pose, X, Y, poses_of
from edgel.shape.tracking.track import CLEAR, SEEN, SEEN_AGAIN, Track

# No background and no other object scores this high.
SURE_SCORE = 0.85
# A fit may belong to a track within NEAR sizes plus GATE standard deviations, but at most FAR more.
NEAR, GATE, FAR = 0.75, 4.0, 2.5
# A fit stands if the appearance likes it this much, relative to the place that it likes best.
AGREEMENT = 0.9
# A track is rigid once the model has fitted this many frames in a row, over this distance in sizes or this
# angle in degrees: a model of the background would have stayed behind.
RIGID_FRAMES, RIGID_TRAVEL, RIGID_TURN = 5, 0.3, 15.0
# The likeness that a rigid track needs to do without a fit, and to take one that scores too low.
RIGID_SEEN, RIGID_WEAK = 0.75, 0.55
# After this many frames in which only the appearance sees it, the model is known to be a poor guide.
STRAY_FRAMES = 3
# Frames between searches for a stray with the model.
STRAY_PACE = 4
# A track has slipped if its score falls to this share in one frame.
SLIP = 0.75
# Once there is a stray, only what is this like it is taken for another instance.
KIN = 0.7
# Frames for which a lost track is remembered.
MEMORY = 90
# A video that starts just after the example is searched this far round the example's box, in sizes, degrees
# and log scale. So few poses allow this share of the least score.
HOME, HOME_SCORE = (0.3, 4.0, 0.05), 0.7
# Frames between lessons for the appearance: while it leads, and while the model does.
LEADING_PACE, IDLE_PACE = 2, 16


class PartTrack(Track):
    """Follows the model's fits while they hold, and the appearance when they do not.

    Attributes:
        vouched: Whether it is known to be the example's object, so that its appearance may lead.
    """

    def __init__(self, frame: Frame, fit: Fits, size: tuple[float, float], min_score: float) -> None:
        super().__init__(frame, fit, size, min_score)
        self.vouched = bool(fit.score[0] >= SURE_SCORE)
        self.rigid = False
        self._run, self._run_start = 1, self.last_seen
        self._followed = self._unlearned = 0
        self.fitted = True

    @property
    def believed(self) -> bool:
        """A part's score says so at once."""
        return True

    @property
    def stray(self) -> bool:
        """Whether it has been seen for a while without the model's help."""
        return self._followed >= STRAY_FRAMES

    @property
    def wants_fit(self) -> bool:
        """Whether to search for it with the model, which is seldom worth it once it is a stray."""
        return not self.stray or self.unfitted < STRAY_FRAMES or self.age % STRAY_PACE == 0

    def slipped(self, fits: Fits) -> bool:
        """Whether the fits near its prediction are suddenly much worse, as if it had jumped."""
        return self._run > 1 and fits.score.max(initial=0) < SLIP * self.fit.score[0]

    def affinity(self, poses: Pose, scores: Column) -> Column:
        """Greatest at the prediction, and lower and wider for a track that has been lost."""
        error, spread, size = self.motion.error(poses), self.motion.spread, self.motion.size
        coasted = math.hypot(*self.motion.error(self.last_seen)[:2])
        reach = NEAR * size + min(GATE * spread[X] + coasted, FAR * size)
        nearness = np.maximum(1 - (error[:, X] ** 2 + error[:, Y] ** 2) / reach**2, 0)
        # A symmetric part may be fitted at another angle, so the angle only breaks ties.
        turned = np.minimum(np.abs(error[:, ANGLE]) / (GATE * spread[ANGLE]), 1)
        return nearness * scores * (size / reach) * (1 - turned / 4) * self._same_side(poses)

    def _same_side(self, poses: Pose) -> NDArray[np.bool_]:
        """What left by one border cannot come in by the opposite one: that is the next part on the belt."""
        low, high = np.array(self.area[:2]), np.array(self.area[2:])
        place, beyond = self.motion.pose[:2], poses[:, :2] - (low + high) / 2
        return ~np.any(((place < low) & (beyond > 0)) | ((place > high) & (beyond < 0)), axis=1)

    def report(self) -> Fits:
        """The fit itself, if there is one: filtering could only blur it."""
        return self.fit if self.fitted else super().report()

    def observe(self, frame: Frame, fit: Fits | None) -> None:
        """Take the fit or the appearance's best place, whichever is more credible, or neither."""
        self._unlearned += 1
        if fit is not None and self._obvious(fit):
            self._take(fit, 1.0)
            self._study(frame, IDLE_PACE)
            return
        view, pose, likeness = self._look(frame)
        needed = RIGID_SEEN if self.rigid else SEEN_AGAIN if self.missed else SEEN
        followable = self.vouched and likeness >= needed
        if fit is not None:
            far = np.hypot(*self.motion.error(poses_of(fit)[0])[:2]) > self.motion.size / 2
            fit_likeness = (
                self.resemblance(frame, poses_of(fit)[0]) if far else view.at(poses_of(fit)[0]) / self._usual
            )
            if self._credible(fit, fit_likeness, likeness if followable else 0):
                self._take(fit, max(fit_likeness, SEEN))
                self._study(frame, LEADING_PACE if fit_likeness >= CLEAR else math.inf)
                return
        self.unfitted, self._run, self.fitted = self.unfitted + 1, 0, False
        if followable:
            self._follow(view, pose, likeness)
            self._saw(likeness)
            self._followed += 1
            self.rigid &= not self.stray
            self._study(frame, LEADING_PACE if likeness >= CLEAR else math.inf)
        else:
            self.missed += 1

    def _obvious(self, fit: Fits) -> bool:
        score = fit.score[0]
        return bool(score >= SURE_SCORE or (self.rigid and self._run and score >= self.min_score))

    def _credible(self, fit: Fits, likeness: float, rival: float) -> bool:
        if likeness < AGREEMENT * rival:
            return False
        if fit.score[0] >= self.min_score:
            return not self.stray or likeness >= SEEN_AGAIN
        return self.vouched and likeness >= RIGID_WEAK

    def _take(self, fit: Fits, likeness: float) -> None:
        pose = poses_of(fit)[0]
        self.motion.correct(pose, np.sqrt(fit.covariance[0].diagonal()) / (1, 1, 1, fit.scale[0]))
        self.fit, self.fitted = fit, True
        self._saw(likeness)
        if fit.score[0] < self.min_score:
            self._run, self._followed = 0, self._followed + (not self.rigid)
            return
        if not self._run:
            self._run_start = pose
        self._run, self.unfitted = self._run + 1, 0
        x, y, turn, _ = self.motion.error(self._run_start)
        moved = math.hypot(x, y) >= RIGID_TRAVEL * self.motion.size or abs(turn) >= RIGID_TURN
        self.rigid |= self._run >= RIGID_FRAMES and moved
        self.vouched |= self.rigid or bool(fit.score[0] >= SURE_SCORE)
        if self.rigid or fit.score[0] >= SURE_SCORE:
            self._followed = 0

    def _study(self, frame: Frame, pace: float) -> None:
        if self._unlearned >= pace:
            self.appearance.learn(frame, self.last_seen)
            self._unlearned = 0


class Parts:
    """The tracks of a model that was learned from one example: which start, and which end."""

    def __init__(self, model: Model, finder: Finder) -> None:
        self.tracks: list[PartTrack] = []
        self._box, self._finder = model.box, finder
        self._guide: PartTrack | None = None
        self._started = False

    def renew(self, frame: Frame, fits: Fits, pairs: dict[Track, int]) -> None:
        """End the tracks that are spent or false, and start one on each believable fit that is left."""
        self._guide = next((track for track in self.tracks if track.stray), self._guide)
        if self._guide and not self._guide.stray:
            self._guide = None
        fitted = [track for track in self.tracks if track.fitted]
        for track in self.tracks:
            if not track.missed and not track.fitted and _among(track.motion.pose, fitted, 0.25):
                track.missed = 1
        self.tracks = [track for track in self.tracks if self._lasts(track, frame)]
        taken = {pairs[track] for track in fitted}
        loose = [track for track in self.tracks if not track.missed and track.unfitted]
        for row in np.argsort(-fits.score, kind="stable"):
            if row in taken or fits.score[row] < self._finder.min_score:
                continue
            pose = poses_of(fits)[row]
            if not _among(pose, loose, 0.75) and (fits.score[row] >= SURE_SCORE or self._kin(frame, pose)):
                self._start(frame, fits[row, None])
        if not self._started and self._box[:2] != (0, 0) and not any(track.vouched for track in self.tracks):
            self._start_at_home(frame)
        self._started = True

    def _lasts(self, track: PartTrack, frame: Frame) -> bool:
        if track.missed > MEMORY:
            return False
        return track.vouched or not self._guide or (not track.missed and self._kin(frame, track.last_seen))

    def _kin(self, frame: Frame, pose: Pose) -> bool:
        return not self._guide or self._guide.resemblance(frame, pose) >= KIN

    def _start(self, frame: Frame, fit: Fits) -> PartTrack:
        self.tracks.append(PartTrack(frame, fit, self._box[2:], self._finder.min_score))
        return self.tracks[-1]

    def _start_at_home(self, frame: Frame) -> None:
        x, y, width, height = self._box
        home = np.array([x + (width - 1) / 2, y + (height - 1) / 2, 0, 0])
        fits = self._finder.around(frame, home, HOME[0] * self._finder.side, *HOME[1:], HOME_SCORE)
        if len(fits):
            fit = fits[fits.score.argmax(), None]
            track = _among(poses_of(fit)[0], self.tracks, 0.25) or self._start(frame, fit)
            track.vouched = True


def _among(pose: Pose, tracks: list[PartTrack], sizes: float) -> PartTrack | None:
    """A track that lies within this many of its sizes of a pose."""
    near = (
        track for track in tracks if math.hypot(*track.motion.error(pose)[:2]) < sizes * track.motion.size
    )
    return next(near, None)
