"""How a one-example model has fared on one object, which tells a rigid part from a shape that changes."""

import math
from dataclasses import dataclass

from edgel.shape.search import Fits
from edgel.tracking.kalman import ZOOM, Motion, State, spreads_of, states_of

# No background and no other object scores this high.
SURE_SCORE = 0.95
# A precise fit's error, and the standard deviation of its size, are under this many pixels.
CLOSE, PRECISE = 0.5, 0.1
# A rigid part's log scale changes by less than this in a frame.
STEADY = 0.015
# This many precise fits in a row hold an object. It is rigid if meanwhile it moves this far, in sizes or in
# degrees: a model of the background would have stayed behind.
HOLD, TRAVEL, TURN = 5, 0.3, 15.0
# This many frames of one kind make a habit.
HABIT = 3


@dataclass(eq=False)
class FitHistory:
    """The model's successes and failures on one track.

    Attributes:
        score: The running mean of its fits' scores.
        start, last: The poses of the first and the last fit of the present run.
        vouched: Whether it is known to be the example's object, so that its appearance may lead.
        run: How many precise fits in a row it has had.
        held: Whether it was last seen at the end of a long run.
        rigid: Whether it has moved during one.
        proven: Whether it has done so with a sure score, so that the model holds no background.
        unsure: In how many frames it has been seen since its last sure fit.
        led: By how many frames the appearance's lead exceeds the fits that agreed with it.
    """

    score: float
    start: State
    last: State
    vouched: bool
    run: int = 1
    held: bool = False
    rigid: bool = False
    proven: bool = False
    unsure: int = 0
    led: int = 0

    @property
    def stray(self) -> bool:
        """Whether it shows the model to be a poor guide: it is the example's object, yet scores low."""
        return self.vouched and self.unsure >= HABIT and not self.proven

    @property
    def changed(self) -> bool:
        """Whether its shape has left the example's, so that a middling fit would only mislead."""
        return self.led >= HABIT

    def fitted(self, fit: Fits, motion: Motion) -> None:
        """Note a frame in which a fit was taken."""
        pose, certain = states_of(fit)[0], sure(fit)
        steady = certain or self.rigid or abs(pose[ZOOM] - self.last[ZOOM]) < STEADY
        if not (self.run and steady):
            self.run, self.start = 0, pose
        self.run, self.last = self.run + 1 if precise(fit, float(motion.size)) else 0, pose
        self.score += (float(fit.score[0]) - self.score) / HABIT
        self.unsure, self.held = 0 if certain else self.unsure + 1, self.run >= HOLD
        x, y, turn, _ = motion.error(self.start)
        if self.held and (math.hypot(x, y) >= TRAVEL * motion.size or abs(turn) >= TURN):
            self.rigid, self.proven = True, self.proven or certain
        if self.rigid or certain:
            self.vouched, self.led = True, 0

    def followed(self, agreed: bool) -> None:
        """Note a frame in which the appearance led, and whether a loose fit agreed with it."""
        self.run, self.held, self.unsure = 0, False, self.unsure + 1
        self.led = max(self.led - 1, 0) if agreed else self.led + 1
        self.rigid = self.rigid and not self.changed


def sure(fit: Fits) -> bool:
    """Whether one fit can only be the example's object."""
    return bool(fit.score[0] >= SURE_SCORE)


def precise(fit: Fits, size: float) -> bool:
    """Whether one fit, to an object of this size in pixels, is as close as only a rigid shape allows."""
    return sure(fit) or bool(fit.error[0] < CLOSE and spreads_of(fit)[0, ZOOM] * size < PRECISE)
