"""The one life cycle of a track: it starts, is confirmed, is lost, is found again, and ends."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import numpy as np

from edgel.edgels import EdgelSource
from edgel.shape.search import Fits
from edgel.tracking.appearance_track import AppearanceTrack
from edgel.tracking.association import Rows, affinities, assign, close_pairs
from edgel.tracking.detector import Detector
from edgel.tracking.kalman import ZOOM, Motion, State, spreads_of, states_of, within
from edgel.tracking.track import Track

# Frames for which a lost track is remembered.
MEMORY = 90
# An object that has leapt keeps its scale to within this ratio.
SAME_SCALE = 1.25
# What is cut by the border is coming in, and so is not an object that was lost in the picture. Nor is what is
# this many sizes inside for each frame since the last search of the whole picture, up to a limit.
ENTERING_SPEED, MOST_ENTERING = 0.15, 0.6

Followed = TypeVar("Followed", bound=Track)


@dataclass(frozen=True, eq=False)
class Detections:
    """One frame's fits, each object once.

    Attributes:
        owned: By a track's index, the row of the fit that was made from its own prediction.
        unwatched: If the whole frame was searched, for how many frames before that it was not.
    """

    fits: Fits
    owned: dict[int, int] = field(default_factory=dict)
    unwatched: int | None = None


class Policy(Protocol[Followed]):
    """What differs between a rigid part and a kind: where to search, and which fits to believe."""

    def search(self, frame: EdgelSource, tracks: list[Followed], motion: Motion) -> Detections:
        """The fits near the predictions, and in the whole frame if that is due."""

    def gates(self, tracks: list[Followed], motion: Motion) -> State:
        """(N, 4) how far from each prediction its fit may be."""

    def review(self, frame: EdgelSource, tracks: list[Followed]) -> None:
        """Bring each track's evidence up to date, once all have been observed."""

    def admit(self, frame: EdgelSource, tracks: list[Followed], fits: Fits, free: Rows) -> list[Followed]:
        """New tracks, on those rows of the fits that no track has taken and that deserve one."""


class LifeCycle:
    """The tracks of one video.

    Attributes:
        seen: The believed tracks that were seen in the last frame. Each has an identity.
        lost, ended: The identities of the others that are remembered, and of those that were just given up.
    """

    def __init__(self, detector: Detector, policy: Policy[Any]) -> None:
        self._detector, self._policy = detector, policy
        self._tracks: list[Track] = []
        self._identities = 0
        self.seen: list[Track] = []
        self.lost: tuple[int, ...] = ()
        self.ended: tuple[int, ...] = ()

    def step(self, frame: EdgelSource) -> None:
        """Take in the next frame."""
        tracks, policy = self._tracks, self._policy
        motion = Motion.gathered([track.motion for track in tracks], self._detector.side)
        motion.predict()
        motion.confine(self._detector.area)
        found = policy.search(frame, tracks, motion)
        states = states_of(found.fits)
        pairs = found.owned | self._paired(motion, found, states)
        pairs |= self._found_again(motion, found, states, pairs)
        self._observe(frame, motion, found.fits, states, pairs)
        policy.review(frame, tracks)

        taken = [row for index, row in pairs.items() if not tracks[index].unfitted]
        kept = [t for t in tracks if t.evidence > 0 and t.missed <= (MEMORY if t.identity else 0)]
        self._tracks = kept + policy.admit(frame, kept, found.fits, np.delete(np.arange(len(states)), taken))
        self.seen = [track for track in self._tracks if track.believed and not track.missed]
        for track in self.seen:
            if not track.identity:
                track.identity = self._identities = self._identities + 1
        self.lost, self.ended = _identities(set(kept) - set(self.seen)), _identities(set(tracks) - set(kept))

    def _paired(self, motion: Motion, found: Detections, states: State) -> dict[int, int]:
        """The fits that fall to the tracks in whose gates they lie."""
        waiting = np.delete(np.arange(len(self._tracks)), list(found.owned))
        free = np.delete(np.arange(len(states)), list(found.owned.values()))
        if not len(waiting) or not len(free):
            return {}
        tracks, motion, states = [self._tracks[index] for index in waiting], motion[waiting], states[free]
        own, fits, affinity = affinities(
            motion, self._policy.gates(tracks, motion), states, found.fits.score[free]
        )
        # What left by one border cannot come in by the opposite one: that is the next part on the belt.
        (low, high), place = np.reshape(self._detector.area, (2, 2)), motion.state[own, :2]
        beyond = states[fits, :2] - (low + high) / 2
        possible = ~np.any(((place < low) & (beyond > 0)) | ((place > high) & (beyond < 0)), axis=1)
        affinity *= 1 + np.array([track.believed for track in tracks])[own]
        return assign(waiting[own[possible]], free[fits[possible]], affinity[possible])

    def _found_again(
        self, motion: Motion, found: Detections, states: State, pairs: dict[int, int]
    ) -> dict[int, int]:
        """The believed fits, anywhere, that fall to tracks that are lost in the picture, nearest first."""
        if found.unwatched is None:
            return {}
        area, believed = self._detector.area, found.fits.score >= self._detector.min_score
        wanting = within(motion.state, area) & np.array([track.may_leap for track in self._tracks], bool)
        wanting[[index for index, row in pairs.items() if believed[row]]] = False
        believed[list(pairs.values())] = False
        lost, free = np.flatnonzero(wanting), np.flatnonzero(believed)
        if len(lost) and len(free):
            margin = min(ENTERING_SPEED * found.unwatched, MOST_ENTERING) * self._detector.side
            hulls = self._detector.hulls(found.fits[free])
            free = free[within(hulls, area, margin * found.fits.scale[free, None]).all(axis=1)]
        if not len(lost) or not len(free):
            return {}
        # A few lost objects are sought in all of the frame, and each of many in its share of it.
        reach = 2 * math.dist(area[:2], area[2:]) / math.sqrt(min(len(lost), len(free)))
        own, fits = close_pairs(motion.state[lost, :2], np.full(len(lost), reach), states[free, :2])
        motion, states = motion[lost[own]], states[free[fits]]
        alike = np.abs(motion.error(states)[:, ZOOM]) < math.log(SAME_SCALE)
        affinity = found.fits.score[free[fits]] / (1 + motion.distance(states) / motion.size)
        return assign(lost[own[alike]], free[fits[alike]], affinity[alike])

    def _observe(
        self, frame: EdgelSource, motion: Motion, fits: Fits, states: State, pairs: dict[int, int]
    ) -> None:
        """Let each track with an appearance weigh its fit. The others take theirs, all at once."""
        plain = []
        for index, track in enumerate(self._tracks):
            track.age += 1
            if isinstance(track, AppearanceTrack):
                track.observe(frame, fits[pairs[index], None] if index in pairs else None)
            elif index in pairs:
                track.take(fits, pairs[index])
                plain.append(index)
            else:
                track.miss()
        if plain:
            rows, corrected = [pairs[index] for index in plain], motion[np.array(plain)]
            corrected.correct(states[rows], spreads_of(fits)[rows])
            motion.table[:, plain] = corrected.table


def _identities(tracks: Iterable[Track]) -> tuple[int, ...]:
    return tuple(sorted(track.identity for track in tracks if track.identity))
