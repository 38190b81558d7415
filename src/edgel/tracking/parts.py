"""Where to search for a rigid part, and which of its fits start tracks."""

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import EdgelSource
from edgel.shape.examples import Box
from edgel.shape.search import Column, Fits
from edgel.tracking.association import NO_FITS, Rows
from edgel.tracking.detector import Detector
from edgel.tracking.kalman import GATE, NEAR, Motion, State, X, states_of, within
from edgel.tracking.lifecycle import Detections
from edgel.tracking.part_track import PartTrack
from edgel.tracking.record import SURE_SCORE
from edgel.tracking.track import Track

# Frames from one search of the whole image to the next, while one object is followed. With more they come
# sooner, and while one is lost they come as soon as they ever do.
RESCAN, SOONEST_RESCAN = 20, 4
# They come this many times more seldom while the only object is one that the model has ceased to fit.
CHANGED_DELAY = 3
# A fit with this share of the last one's score is the same object, fitted as well. A track goes on down to
# this share of the score that started it.
AS_GOOD, HYSTERESIS = 0.8, 0.75
# A search of the whole frame costs as much as this many local ones, or as one for each square of this many
# sizes a side.
FEW, LOCAL_COST = 3, 6.0
# A gate grows by at most this many sizes; more outside the frame, where an object moves unseen.
FAR, FAR_OUTSIDE = 0.75, 2.5
# Within this many sizes, two tracks are on one object; and a fit is on an object that the model fits poorly.
ON_TOP, BESIDE = 0.25, 0.75
# The likeness to the boxed object that a middling fit needs, and that if the model fits that object poorly.
KIN, STRAY_KIN = 0.45, 0.7
# A video that starts just after the example is searched this far round the example's box, in sizes, degrees
# and log scale. So few poses allow this share of the least score.
HOME, HOME_SCORE = (0.3, 4.0, 0.05), 0.7


class PartPolicy:
    """Tracking by detection, for a model of one part.

    The example may instead be a walker or a ball, boxed in the first frame. So the first object that is found
    is also followed by its appearance. Any others are copies that the model fits, and need none.
    """

    def __init__(self, detector: Detector, box: Box) -> None:
        self._detector, self._box = detector, box
        self._first: PartTrack | None = None
        self._started, self._unwatched = False, 0

    def search(self, frame: EdgelSource, tracks: list[Track], motion: Motion) -> Detections:
        """Refit each track from its prediction, vote near those that moved, and search all if it is due."""
        detector, states = self._detector, motion.state
        if not tracks:
            return Detections(detector.everywhere(frame))
        least = np.array([self._least_score(track) for track in tracks])
        seen, exact = np.array([(not track.missed, not track.unfitted) for track in tracks]).T
        if self._first is not None:
            self._first.others = states[seen & [track is not self._first for track in tracks]]
        as_good = np.maximum(least, AS_GOOD * np.array([track.score for track in tracks]))
        left, top, right, bottom = detector.area
        affordable = max(FEW, (right - left) * (bottom - top) / (LOCAL_COST * np.median(motion.size)) ** 2)
        crowd, waiting = seen.sum() > affordable, least <= 1

        fits, owners = self._refitted(frame, tracks, states, as_good, exact & waiting)
        waiting[owners] = False
        inside = within(states, detector.area)
        waiting &= within(states, detector.area, motion.size / 2) if crowd else seen | inside
        moved = np.flatnonzero(waiting & seen)
        # Too many for local searches are left to the search of the whole frame, which finds them all.
        sought = moved if crowd or waiting.sum() > affordable else np.flatnonzero(waiting)
        wanting = sought.tolist() if len(moved) <= affordable else []
        near = {row: detector.near(frame, tracks[row].motion, least[row]) for row in wanting}

        # A part that was fitted well and is not near its prediction may have leapt.
        slipped = not crowd and any(
            found.score.max(initial=0) < max(as_good[row], detector.min_score) <= tracks[row].score
            for row, found in near.items()
            if exact[row] and inside[row]
        )
        searches, unwatched = [fits, *near.values()], None
        self._unwatched += 1
        if slipped or len(moved) > affordable or self._unwatched >= self._interval(tracks, seen, inside):
            unwatched, self._unwatched = 0 if slipped else self._unwatched - 1, 0
            searches = [fits, *(self._unique(found, as_good[row]) for row, found in near.items())]
            searches.append(detector.everywhere(frame))
        pooled, origin = detector.pooled(searches)
        owned = {track: row for row, track in enumerate(owners[origin[origin < len(fits)]].tolist())}
        return Detections(pooled, owned, unwatched)

    def gates(self, tracks: list[Track], motion: Motion) -> State:
        """Wider for a track that has coasted, since its object may have stopped where it was last seen."""
        coasted = np.abs(motion.velocity) * [track.missed + 1 for track in tracks]
        far = np.where(within(motion.state, self._detector.area), FAR, FAR_OUTSIDE)
        reach = NEAR * motion.size + np.minimum(GATE * motion.spread[:, X] + coasted, far * motion.size)
        return np.column_stack([reach, reach, np.full((len(reach), 2), np.inf)])

    def review(self, frame: EdgelSource, tracks: list[Track]) -> None:
        """End the tracks on the background that the example's box held, once its object has shown that up."""
        first = self._first
        if first is None or first not in tracks:
            return
        others = [track for track in tracks if track is not first and not track.missed]
        on_top = (first.motion.distance(each.motion.state) < ON_TOP * first.motion.size for each in others)
        if first.unfitted and not first.missed and any(on_top):
            first.missed = 1
        for track in others if first.record.stray else ():
            if track.score < SURE_SCORE and first.resemblance(frame, track.motion.state) < STRAY_KIN:
                track.evidence = 0

    def admit(self, frame: EdgelSource, tracks: list[Track], fits: Fits, free: Rows) -> list[Track]:
        """A track on each believed fit, best first."""
        detector, states = self._detector, states_of(fits)
        free = free[np.argsort(-fits.score[free], kind="stable")]
        rows = [
            row
            for row in free[fits.score[free] >= detector.min_score].tolist()
            if self._first is None or self._distinct(frame, self._first, tracks, states[row], fits.score[row])
        ]
        new: list[Track] = []
        if not self._started and not np.any(fits.score >= SURE_SCORE):
            new += self._at_home(frame)
            rows = [
                r for r in rows if not any(t.motion.distance(states[r]) < ON_TOP * t.motion.size for t in new)
            ]
        if rows and not new and self._first not in tracks and not detector.search.exact:
            self._first = PartTrack(frame, fits[rows.pop(0), None], detector)
            new.append(self._first)
        self._started, motion = True, Motion.starting(states[rows], detector.side)
        return new + [Track(fits, row, motion[index]) for index, row in enumerate(rows)]

    def _interval(self, tracks: list[Track], seen: NDArray[np.bool_], inside: NDArray[np.bool_]) -> float:
        """Frames from one search of the whole image to the next."""
        interval = max(0 if np.any(inside & ~seen) else RESCAN / max(seen.sum(), 1), SOONEST_RESCAN)
        if self._first is not None and tracks == [self._first] and self._first.record.changed:
            return CHANGED_DELAY * interval
        return interval if seen.any() else 1

    def _least_score(self, track: Track) -> float:
        if isinstance(track, PartTrack):
            return track.least_score
        return self._detector.min_score * (1 if track.missed else HYSTERESIS)

    def _refitted(
        self, frame: EdgelSource, tracks: list[Track], states: State, least: Column, chosen: NDArray[np.bool_]
    ) -> tuple[Fits, Rows]:
        """The fits from some tracks' predictions that reach each one's least score, and whose each is."""
        rows = np.flatnonzero(chosen)
        if not len(rows):
            return NO_FITS, rows
        mirrored = [tracks[row].fits.mirrored[tracks[row].row] for row in rows.tolist()]
        fits, owners = self._detector.refitted(frame, states[rows], mirrored, float(least[rows].min()))
        good = fits.score >= least[rows[owners]]
        return fits if good.all() else fits[good], rows[owners[good]]

    def _unique(self, near: Fits, as_good: float) -> Fits:
        """A local search's fits, without the middling ones that a search of the whole frame judges better."""
        (low, high), min_score = self._detector.search.scales, self._detector.min_score
        return near[
            (near.score >= as_good) | (near.score < min_score) | (near.scale < low) | (near.scale > high)
        ]

    def _distinct(
        self, frame: EdgelSource, first: PartTrack, tracks: list[Track], state: State, score: float
    ) -> bool:
        """Whether a fit is another object: neither a poor fit to the first, nor the background in its box."""
        loose = first.unfitted or first.record.stray
        if loose and first.missed <= 1 and first.motion.distance(state) < BESIDE * first.motion.size:
            return False
        if score >= SURE_SCORE or first.record.proven or not first.record.vouched:
            return True
        return first.resemblance(frame, state) >= (STRAY_KIN if first.record.stray else KIN)

    def _at_home(self, frame: EdgelSource) -> list[Track]:
        """The track of a walker who has already moved on from the example's box, if one is there."""
        (x, y, width, height), detector = self._box, self._detector
        if (x, y) == (0, 0) or detector.search.exact or detector.fixed_scale:
            return []
        home = np.array([x + (width - 1) / 2, y + (height - 1) / 2, 0, 0])
        reach = HOME[0] * detector.side, *HOME[1:]
        fits = detector.around(frame, home, reach, HOME_SCORE * detector.min_score)
        if not len(fits):
            return []
        self._first = PartTrack(frame, fits[fits.score.argmax(), None], detector)
        self._first.record.vouched = True
        return [self._first]
