"""The track of the first object that a model of one example finds.

It may be a rigid part, whose fits are exact. Or it may be a walker or a ball, which soon stops resembling the
example, while the background in its box goes on matching for ever. The appearance tells which.
"""

import math
from functools import partial

import numpy as np

from edgel.edgels import EdgelSource
from edgel.shape.search import Fits
from edgel.tracking.appearance import ResponseMap
from edgel.tracking.appearance_track import CLEAR, LEAST_SPREAD, SEEN, SEEN_AGAIN, USUAL_RATE, AppearanceTrack
from edgel.tracking.detector import Detector
from edgel.tracking.distractors import Distractors
from edgel.tracking.kalman import ANGLE, ZOOM, State, spreads_of, states_of
from edgel.tracking.record import SURE_SCORE, FitHistory, precise, sure

# The least score that is worth the appearance's opinion: an example cut from clutter is half background.
FAINT_SCORE = 0.4
# From this score even a loose fit places the object better than the appearance does.
GOOD_SCORE = 0.9
# A fit with this share of the track's mean score is nothing unusual.
USUAL_SHARE = 0.8
# A fit stands if the appearance likes it this much, relative to the place that it likes best.
AGREEMENT = 0.9
# One that is a pixel and this many sizes from there needs this, or the box's background could take the track.
APART, OVERRULING = 0.04, 1.1
# Where the model is expected to fit and does not, the object is most likely hidden. So a rigid track needs
# this likeness to do without a fit, and a held one this. A fit that scores too low needs the latter too.
RIGID_SEEN, HELD_SEEN = 0.75, 0.55
# Nothing changes or is covered so fast that its likeness falls to this share in one frame: it has gone. So it
# has if the similarity of its colours is this far under the usual one, which is first taken to be this.
SUDDEN, OTHER_COLOURS, FIRST_SIMILARITY = 0.6, 0.3, 0.92
# A lost object is recognised from this likeness, less so many times what its colours lack in similarity.
RECOGNISED, COLOUR_COST = 0.5, 5.0
# Away from its path it must also beat the best distractor by this. That is measured at this interval while
# the object is seen.
MARGIN, DISTRACTOR_PACE = 0.1, 10
# It may be back nearer or farther, so these changes of log scale are searched in turn.
LOST_ZOOMS = (0.0, -0.25, 0.25)
# What is within this many sizes of the border is coming in, and is no object that was lost in the picture.
ENTERING = 0.45
# An object whose likeness fell under this before it went is covered, for up to so many frames.
FADED, COVERED = 0.7, 10
# A lost object is still on its path for this many frames.
ON_PATH = 20
# Frames between searches for a shape that has changed.
SLOW_PACE = 8
# Frames between lessons for the appearance: while it is consulted, and while it is not.
BUSY_PACE, IDLE_PACE = 2, 25
# Until this age it learns from every frame: the first view alone cannot tell object from background.
YOUTH = 8


class PartTrack(AppearanceTrack):
    """Follows the model's fits while they hold, and the appearance when they do not.

    Attributes:
        others: (N, 4) the predictions of the other objects that are seen.
    """

    def __init__(self, frame: EdgelSource, fit: Fits, detector: Detector) -> None:
        super().__init__(frame, fit, detector)
        self.record = FitHistory(self.score, self.last_seen, self.last_seen, sure(fit))
        self._similarity = FIRST_SIMILARITY
        self.others = np.empty((0, 4))
        self._unlearned, self._next_distractor = 0, YOUTH
        self._distractors, self._distractor = Distractors(detector.side), 0.0
        self._survey(frame)

    @property
    def least_score(self) -> float:
        """The lowest score that it has a use for in this frame. Infinite if it wants no search."""
        if self.record.changed:
            return math.inf if self.age % SLOW_PACE else SURE_SCORE
        faint = max(FAINT_SCORE, self.record.score / 2) if self.record.rigid else FAINT_SCORE
        return min(faint, self._detector.min_score) if self.record.vouched else self._detector.min_score

    def observe(self, frame: EdgelSource, fit: Fits | None) -> None:
        """Take the fit or the appearance's best place, whichever is more credible, or neither."""
        self._unlearned += 1
        if self.record.rigid and not self.unfitted:
            self._distractors.forget()
        self._distractors.predict()
        if fit is not None and self._obvious(fit):
            self._take(fit, 1.0)
            self._study(frame, IDLE_PACE)
            self._distractors.follow(partial(self._glimpse, frame), self.last_seen)
            return
        view, state, likeness = self._look(frame)
        visible = self.record.vouched and self._shows(view, state, likeness)
        if not visible and self.record.vouched and not self._behind_something:
            for afar in self._elsewhere(frame, self.missed):
                if visible := self._shows(*afar, afar=True):
                    view, state, likeness = afar
                    break
        if visible:
            self._similarity += USUAL_RATE * (view.similarity(state) - self._similarity)
        fit_likeness = 0.0 if fit is None else self._likeness(frame, view, states_of(fit)[0])
        if fit is not None and not self._credible(fit, fit_likeness, state, likeness if visible else 0):
            fit = None
        if fit is not None and (not visible or self._exact(fit)):
            self._take(fit, max(fit_likeness, SEEN))
        elif visible:
            state[ANGLE] = self.last_seen[ANGLE]
            self._follow(view, state, likeness)
            self._saw(likeness)
            self.record.followed(agreed=fit is not None)
            self.unfitted += 1
        else:
            self.miss()
            self.record.run = 0
        self._distractors.follow(partial(self._glimpse, frame), None if self.missed else self.last_seen)
        if not self.missed and self.likeness >= (RIGID_SEEN if self.record.held else CLEAR):
            self._study(frame, BUSY_PACE if self.age > YOUTH else 1)
            if self.age >= self._next_distractor:
                self._survey(frame)
                self._next_distractor = self.age + DISTRACTOR_PACE

    def report(self) -> tuple[Fits, int]:
        """The fit itself, if there is one."""
        return super().report() if self.unfitted else (self.fits, self.row)

    @property
    def _behind_something(self) -> bool:
        """Whether it has just faded from view among look-alikes. One far away is then not the object."""
        return bool(self._distractors) and self.likeness < FADED and self.missed < COVERED

    def _shows(self, view: ResponseMap, state: State, likeness: float, afar: bool = False) -> bool:
        """Whether the appearance alone shows the object. The less its place says, the more that takes."""
        if likeness < max(RIGID_SEEN * self.record.rigid, HELD_SEEN * self.record.held):
            return False
        if self._distractors.claim(state, self.motion, self.missed > 0):
            return False
        if afar or self.missed > ON_PATH:
            return self._recognised(view, state, likeness) >= max(RECOGNISED, self._distractor + MARGIN)
        if self.missed:
            return self._recognised(view, state, likeness) >= RECOGNISED
        return (
            likeness >= max(SEEN, SUDDEN * min(self.likeness, 1))
            and view.similarity(state) >= self._similarity - OTHER_COLOURS
        )

    def _recognised(self, view: ResponseMap, state: State, likeness: float) -> float:
        """A likeness, less what the colours lack of their usual similarity."""
        return likeness - COLOUR_COST * max(self._similarity - view.similarity(state), 0)

    def _elsewhere(
        self, frame: EdgelSource, turn: int, rivals: bool = False
    ) -> list[tuple[ResponseMap, State, float]]:
        """The view, state and likeness of the best places in the frame away from the filter's, best first.

        Args:
            turn: For how many frames the object has been sought.
            rivals: Whether to include other tracks' objects, and what is coming in at the border.
        """
        size, found = float(self.motion.size), []
        pose = self.last_seen.copy()
        pose[ZOOM] += 0 if self._detector.fixed_scale else LOST_ZOOMS[turn % len(LOST_ZOOMS)]
        for peak in self.appearance.peaks(frame, pose, turn):
            free = self._wanted(peak, ENTERING * size) and np.all(
                np.hypot(*(self.others - peak)[:, :2].T) > size / 2
            )
            if (rivals or free) and self.motion.distance(peak) > size / 2:
                view = ResponseMap(self.appearance, frame, peak)
                state, response = view.peak(LEAST_SPREAD * size)
                found.append((view, state, response / self._usual))
        return sorted(found, key=lambda each: -self._recognised(*each))

    def _survey(self, frame: EdgelSource) -> None:
        """Note what else looks like the object."""
        found = self._elsewhere(frame, 0, rivals=True)
        self._distractor = self._recognised(*found[0]) if found else 0.0
        for _, state, likeness in found:
            if likeness >= CLEAR:
                self._distractors.add(state)

    def _glimpse(self, frame: EdgelSource, state: State) -> tuple[State, float]:
        best, response = ResponseMap(self.appearance, frame, state).peak(
            LEAST_SPREAD * float(self.motion.size)
        )
        return best, response / self._usual

    def _likeness(self, frame: EdgelSource, view: ResponseMap, state: State) -> float:
        """The likeness at exactly this state. A view serves if it is near."""
        if math.dist(state[:2], view.pose[:2]) > self.motion.size / 2:
            view = ResponseMap(self.appearance, frame, state)
        return view.at(state) / self._usual

    def _obvious(self, fit: Fits) -> bool:
        """Whether a fit needs no second opinion."""
        usual = fit.score[0] >= min(USUAL_SHARE * self.record.score, self._detector.min_score)
        steady = self.record.rigid and self.record.run
        # A walker's look-alike fits surely too, whenever it strikes the example's pose.
        own = self.record.rigid or self.motion.distance(states_of(fit)[0]) < self.motion.size / 2
        return bool(own and sure(fit)) or bool(steady and usual and precise(fit, float(self.motion.size)))

    def _credible(self, fit: Fits, likeness: float, rival_state: State, rival: float) -> bool:
        apart = math.dist(states_of(fit)[0, :2], rival_state[:2]) > 1 + APART * self.motion.size
        if self._distractors.claim(states_of(fit)[0], self.motion, self.missed > 0):
            return False
        trusted = self.record.rigid or self.record.held or not apart
        if self.record.changed or likeness < (AGREEMENT if trusted else OVERRULING) * rival:
            return False
        if fit.score[0] < self._detector.min_score:
            return self.record.vouched and likeness >= HELD_SEEN
        weak = self.missed and fit.score[0] < USUAL_SHARE * self.record.score
        return not (self.record.stray or weak) or likeness >= SEEN_AGAIN

    def _exact(self, fit: Fits) -> bool:
        """Whether a credible fit is better than the appearance's state. A loose one may swing with a leg."""
        return self.record.rigid or precise(fit, float(self.motion.size)) or bool(fit.score[0] >= GOOD_SCORE)

    def _take(self, fit: Fits, likeness: float) -> None:
        self.motion.correct(states_of(fit)[0], spreads_of(fit)[0])
        self.take(fit)
        self.record.fitted(fit, self.motion)
        # A held part that looks less like itself is being covered, which must not come to seem usual.
        self._saw(likeness, adapt=not self.record.held)

    def _study(self, frame: EdgelSource, pace: int) -> None:
        if self._unlearned >= pace:
            self.appearance.learn(frame, self.last_seen)
            self._unlearned = 0
