"""The other things in the picture that look like a boxed object.

What was seen beside the object is not the object, however alike they are. So look-alikes are followed too,
by the object's own appearance, and keep their places when it is hidden.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from edgel.tracking.appearance_track import APPEARANCE_SPREAD, SEEN_AGAIN
from edgel.tracking.kalman import Motion, State

# Two places are one within this many sizes.
SAME_PLACE = 0.4
# A look-alike that is not seen is awaited for so many frames.
PATIENCE = 10


@dataclass(eq=False)
class _Distractor:
    motion: Motion
    missed: int = 0

    def is_at(self, state: State) -> bool:
        return bool(self.motion.distance(state) < SAME_PLACE * self.motion.size)


class Distractors:
    """The look-alikes of an object whose size at scale 1 is ``side``."""

    def __init__(self, side: float) -> None:
        self._side = side
        self._all: list[_Distractor] = []

    def __len__(self) -> int:
        return len(self._all)

    def forget(self) -> None:
        """Drop them all."""
        self._all = []

    def add(self, state: State) -> None:
        """Note one that is seen while the object is seen elsewhere."""
        if not any(each.is_at(state) for each in self._all):
            self._all.append(_Distractor(Motion.starting(state, self._side)))

    def predict(self) -> None:
        """Move on by one frame."""
        for each in self._all:
            each.motion.predict()

    def claim(self, state: State, own: Motion, lost: bool) -> bool:
        """Whether what is seen at a state is one of them, rather than the object with this prediction."""
        return any(
            each.is_at(state)
            and ((lost and not each.missed) or each.motion.distance(state) < own.distance(state))
            for each in self._all
        )

    def follow(self, look: Callable[[State], tuple[State, float]], own: State | None) -> None:
        """Correct each by the best state and likeness near its prediction, unless the object is there."""
        taken = [] if own is None else [own]
        for each in self._all:
            state, likeness = look(each.motion.state)
            reach = SAME_PLACE * each.motion.size
            if likeness < SEEN_AGAIN or any(np.hypot(*(state - other)[:2]) < reach for other in taken):
                each.missed += 1
                continue
            each.motion.correct(state, APPEARANCE_SPREAD * each.motion.units)
            each.missed = 0
            taken.append(state)
        self._all = [each for each in self._all if each.missed <= PATIENCE]
