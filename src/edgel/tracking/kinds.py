"""The tracks of a model that was learned from several examples."""

import math

import numpy as np

from edgel.evaluation.detections import intersections, overlaps
from edgel.shape.model import Model
from edgel.shape.search import Column, Fits
from edgel.tracking.cells import Frame
from edgel.tracking.finder import Finder
from edgel.tracking.kind_track import BELIEVED, KindTrack, score_at, strengths, tight_boxes
from edgel.tracking.movers import Movers, Past
from edgel.tracking.pairing import pooled
from edgel.tracking.stature import Stature
from edgel.tracking.track import Track

# Fits are of use from this strength.
WEAK = 0.5
# The strength that says nothing either way. It is 1 for what is still, as in a single image; but more where
# other instances move, and less for what moves itself, the more so the more whole it is.
CROWD_BAR, MOVING_BAR, WHOLENESS = 1.15, 0.62, 0.35
# Limbs are small and move too, so below this size in pixels the bar for what moves rises with this power.
SMALL, SMALL_POWER = 130.0, 0.4
# It also rises by this much for each standard deviation by which the size is odd among the others.
ODDNESS = 0.25
# A believed track that moves is forgiven this much. But a frame with no fit always costs a little.
LOYALTY, UNFITTED_MERIT = 0.1, -0.05
# Frames for which a lost track is remembered.
MEMORY = 30
# Frames between searches of the whole image for one assured object, and what is divided among any other
# crowd.
RESCAN, CROWD_RESCAN = 20, 16
# While there is only that, one search in this many is thorough. It goes this many frames without a fit.
THOROUGH_PACE, REST = 5, 4
# One such search in this many is of the frame as it is, since swaying leaves would drown a still newcomer.
PLAIN_PACE = 6
# One box is nested in another that covers this share of it. Of two nested tracks, the one with less merit
# loses this much evidence a frame.
NESTED, NESTED_COST = 0.65, 0.5
# Tracks whose boxes overlap by this intersection over union are on one object.
SAME = 0.45
# A newcomer needs this much more merit than a track that it is nested with.
USURP = 0.15
# A whole explains more than its part: the merit that a box gains for each factor of e in its area.
LARGER = 0.08
# Tracks move together if their velocities differ by less than this many sizes a frame. Under this age a
# velocity is not known well enough to say that they do not.
TOGETHER, YOUNG = 0.04, 10


class Kinds:
    """Which tracks start and which end, by the evidence of many frames."""

    def __init__(self, model: Model, finder: Finder) -> None:
        self.tracks: list[KindTrack] = []
        self._size, self._finder = model.box[2:], finder
        self._history: list[Past] = []
        self._movers: Movers | None = None
        self._since_scan = self._scans = 0
        self._resting: list[KindTrack] = []
        self._stature, self._started = Stature(), False

    def search(self, frame: Frame) -> Fits:
        """The fits in the whole frame if that is due, and near each track that needs its own search."""
        least, self._movers = score_at(WEAK, self._finder.min_score), None
        seen = [track for track in self.tracks if not track.missed]
        shown = sum(track.believed for track in seen)
        alone = len(seen) == 1 and seen[0].assured
        self._since_scan, self._resting = self._since_scan + 1, []
        if shown and self._since_scan < (RESCAN if alone else CROWD_RESCAN / (shown**2 + 1)):
            self._resting = [track for track in seen if track.assured and track.unfitted < REST]
            searches, wanting = [], [track for track in self.tracks if track not in self._resting]
        else:
            quick = alone and (self._scans + 1) % THOROUGH_PACE
            self._since_scan, searches = 0, [self._glance(frame) if quick else self._scan(frame, least)]
            # A still object shows best in the frame as it is.
            wanting = [track for track in seen if not track.mobile]
        searches += [self._finder.near(frame, track.motion, least) for track in wanting]
        return pooled(searches, self._finder.side)

    def renew(self, frame: Frame, fits: Fits, pairs: dict[Track, int]) -> None:
        """Weigh this frame's evidence, end the tracks that have none left, and start new ones."""
        seen = [track for track in self.tracks if not track.missed]
        boxes = np.reshape([track.box for track in seen], (-1, 4))
        for track, box in zip(seen, boxes, strict=True):
            if track in self._resting:
                continue
            if self._movers:
                track.witnessed(self._movers.witness(box))
            bar = self._bar(track.motion.size, track.mobility, track.wholeness)
            merit = track.strength - bar + LOYALTY * track.mobility * track.believed
            track.weigh(min(merit, UNFITTED_MERIT) if track.unfitted else merit)
        _compete(seen, boxes)
        self._stature.learn([(track.motion.size, track.merit) for track in seen if track.believed])
        self.tracks = [t for t in self.tracks if t.evidence > 0 and t.missed <= (MEMORY if t.identity else 0)]
        if self._movers and len(fits):
            taken = [row for track, row in pairs.items() if not track.unfitted]
            self._admit(frame, fits[np.delete(np.arange(len(fits)), taken)], self._movers)
        self._started = True

    def _glance(self, frame: Frame) -> Fits:
        """What ``find`` sees, at a fifth of the cost of a scan."""
        self._movers = Movers(frame.source, [])
        self._scans += 1
        return self._finder.everywhere(frame, self._finder.min_score)

    def _scan(self, frame: Frame, least: float) -> Fits:
        self._movers = Movers(frame.source, self._history)
        self._scans += 1
        source = self._movers if self._scans % PLAIN_PACE else frame.source
        fits = pooled(self._finder.by_band(Frame(source, None), least), self._finder.side)
        self._history = self._movers.history
        return fits

    def _bar(self, size: float, mobility: float, wholeness: float) -> float:
        still = CROWD_BAR if any(track.believed and track.mobile for track in self.tracks) else 1.0
        moving = (MOVING_BAR - WHOLENESS * wholeness) * max(SMALL / size, 1) ** SMALL_POWER
        moving += ODDNESS * self._stature.oddness(size)
        return still + mobility * min(moving - still, 0)

    def _admit(self, frame: Frame, fits: Fits, movers: Movers) -> None:
        """Start a track on each fit that has merit, and more than any track that it is nested with."""
        strength, boxes = strengths(fits.score, self._finder.min_score), tight_boxes(fits)
        said, sizes = [movers.witness(box) for box in boxes], self._finder.side * fits.scale
        merits = strength - [
            self._bar(size, w.mobility, w.wholeness) for size, w in zip(sizes, said, strict=True)
        ]
        rivals = [(track.box, track.merit) for track in self.tracks if not track.missed]
        for row in np.argsort(-merits, kind="stable")[: np.sum(merits >= 0)]:
            if any(_bars(box, merit, boxes[row], merits[row]) for box, merit in rivals):
                continue
            track = KindTrack(frame, fits[row, None], self._size, self._finder.min_score)
            track.witnessed(said[row])
            track.weigh(merits[row])
            if not self._started:
                track.evidence = max(track.evidence, BELIEVED)
            self.tracks.append(track)
            rivals.append((boxes[row], merits[row]))


def _compete(tracks: list[KindTrack], boxes: Column) -> None:
    """Nested tracks that move together cannot both be right. Those that do not are passing each other."""
    order = sorted(range(len(tracks)), key=lambda row: -_standing(boxes[row], tracks[row].merit))
    for rank, row in enumerate(order):
        track = tracks[row]
        for other in order[:rank]:
            better = tracks[other]
            if better.missed or not _nested(boxes[row], boxes[other]):
                continue
            drift = abs(track.motion.velocity - better.motion.velocity)
            if (
                drift < TOGETHER * max(track.motion.size, better.motion.size)
                or not track.identity
                or track.age < YOUNG
            ):
                track.evidence -= NESTED_COST
                break


def _bars(box: Column, merit: float, new_box: Column, new_merit: float) -> bool:
    """Whether a track keeps a newcomer out."""
    if overlaps(box[None], new_box[None])[0, 0] > SAME:
        return True
    return _nested(box, new_box) and _standing(new_box, new_merit) < _standing(box, merit) + USURP


def _standing(box: Column, merit: float) -> float:
    return merit + LARGER * math.log(max(box[2] * box[3], 1))


def _nested(first: Column, second: Column) -> bool:
    shared = intersections(first[None], second[None])[0, 0]
    return bool(shared > NESTED * min(first[2:].prod(), second[2:].prod()))
