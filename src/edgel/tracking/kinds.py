"""Where to search for a kind of object, and which of its tracks to believe."""

import numpy as np

from edgel.edgels import EdgelSource
from edgel.shape.search import Column, Fits
from edgel.shape.sobel import PhotoEdgels
from edgel.tracking.association import Rows
from edgel.tracking.detector import Detector
from edgel.tracking.kalman import Motion, State
from edgel.tracking.kind_track import BELIEVED, FIT_SPREAD, KindTrack, score_at, strengths, tight_boxes
from edgel.tracking.lifecycle import Detections
from edgel.tracking.moving_edges import MovingEdges, MovingPhoto, Past
from edgel.tracking.size_prior import SizePrior

# A fit may belong to a track within this many deviations. A prediction's count up to these.
GATE, WIDEST = 3.5, np.array([0.25, 0.25, 90.0, 0.05])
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


class KindPolicy:
    """Which tracks of a kind are believed, by the evidence of many frames."""

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._history: list[Past] = []
        self._moving: MovingEdges | None = None
        self._unwatched = self._scans = 0
        self._resting: list[KindTrack] = []
        self._sizes, self._started, self._others_move = SizePrior(), False, False

    def search(self, frame: EdgelSource, tracks: list[KindTrack], motion: Motion) -> Detections:
        """The fits in the whole frame if that is due, and near each track that needs its own search."""
        least, self._moving = score_at(WEAK, self._detector.min_score), None
        seen = [track for track in tracks if not track.missed]
        shown = sum(track.believed for track in seen)
        alone = len(seen) == 1 and seen[0].assured
        just_lost = any(track.identity and track.missed == 1 for track in tracks)
        unwatched, self._resting = self._unwatched, []
        if shown and not just_lost and unwatched + 1 < (RESCAN if alone else CROWD_RESCAN / (shown**2 + 1)):
            self._resting = [track for track in seen if track.assured and track.unfitted < REST]
            searches, wanting = [], [track for track in tracks if track not in self._resting]
        else:
            quick = alone and (self._scans + 1) % THOROUGH_PACE
            searches = [self._glance(frame) if quick else self._scan(frame, least)]
            # A still object shows best in the frame as it is.
            wanting = [track for track in seen if not track.mobile]
        self._unwatched = 0 if self._moving else unwatched + 1
        searches += [self._detector.near(frame, track.motion, least) for track in wanting]
        return Detections(self._detector.pooled(searches)[0], {}, unwatched if self._moving else None)

    def gates(self, tracks: list[KindTrack], motion: Motion) -> State:
        """So many deviations of the prediction and of a fit together."""
        return GATE * np.hypot(np.minimum(motion.spread / motion.units, WIDEST), FIT_SPREAD) * motion.units

    def review(self, frame: EdgelSource, tracks: list[KindTrack]) -> None:
        """Add this frame's merit to the evidence of each track that is seen."""
        seen = [track for track in tracks if not track.missed]
        boxes = np.reshape([track.box for track in seen], (-1, 4))
        self._others_move = any(track.believed and track.mobile for track in tracks)
        for track, box in zip(seen, boxes, strict=True):
            if track in self._resting:
                continue
            if self._moving:
                track.take_cue(self._moving.cue(box))
            bar = self._bar(float(track.motion.size), track.mobility, track.wholeness)
            merit = track.strength - bar + LOYALTY * track.mobility * track.believed
            track.weigh(min(merit, UNFITTED_MERIT) if track.unfitted else merit)
        _compete(seen, boxes)
        self._sizes.learn([(float(track.motion.size), track.merit) for track in seen if track.believed])

    def admit(self, frame: EdgelSource, tracks: list[KindTrack], fits: Fits, free: Rows) -> list[KindTrack]:
        """A track on each fit that has merit, and more than any track that it is nested with."""
        started, self._started, new = self._started, True, []
        if not self._moving or not len(free):
            return []
        fits = fits[free]
        strength, boxes = strengths(fits.score, self._detector.min_score), tight_boxes(fits)
        cues, sizes = [self._moving.cue(box) for box in boxes], self._detector.side * fits.scale
        bars = [self._bar(size, cue.mobility, cue.wholeness) for size, cue in zip(sizes, cues, strict=True)]
        merits, rivals = strength - bars, [(track.box, track.merit) for track in tracks if not track.missed]
        for row in np.argsort(-merits, kind="stable")[: np.sum(merits >= 0)]:
            if rivals and _barred(rivals, boxes[row], merits[row]):
                continue
            track = KindTrack(frame, fits[row, None], self._detector)
            track.take_cue(cues[row])
            track.weigh(merits[row])
            track.evidence = track.evidence if started else max(track.evidence, BELIEVED)
            new.append(track)
            rivals.append((boxes[row], merits[row]))
        return new

    def _glance(self, frame: EdgelSource) -> Fits:
        """What ``find`` sees, at a fifth of the cost of a scan."""
        self._moving = MovingEdges(frame, [])
        self._scans += 1
        return self._detector.everywhere(frame)

    def _scan(self, frame: EdgelSource, least: float) -> Fits:
        self._moving = MovingEdges(frame, self._history)
        self._scans += 1
        moving = MovingPhoto(frame, self._moving) if isinstance(frame, PhotoEdgels) else self._moving
        fits = self._detector.by_band(moving if self._scans % PLAIN_PACE else frame, least)
        self._history = self._moving.history
        return fits

    def _bar(self, size: float, mobility: float, wholeness: float) -> float:
        still = CROWD_BAR if self._others_move else 1.0
        moving = (MOVING_BAR - WHOLENESS * wholeness) * max(SMALL / size, 1) ** SMALL_POWER
        moving += ODDNESS * self._sizes.oddness(size)
        return still + mobility * min(moving - still, 0)


def _compete(tracks: list[KindTrack], boxes: Column) -> None:
    """Nested tracks that move together cannot both be right. Those that do not are passing each other."""
    standing = _standing(boxes, np.array([track.merit for track in tracks]))
    for row, track in enumerate(tracks):
        better = np.flatnonzero((standing > standing[row]) & (_overlaps(boxes, boxes[row])[1] > NESTED))
        for other in (tracks[index].motion for index in better):
            together = abs(track.motion.velocity - other.velocity) < TOGETHER * max(
                track.motion.size, other.size
            )
            if together or not track.identity or track.age < YOUNG:
                track.evidence -= NESTED_COST
                break


def _barred(rivals: list[tuple[Column, float]], box: Column, merit: float) -> bool:
    """Whether some tracks, each a box and a merit, keep a newcomer out."""
    boxes, merits = map(np.array, zip(*rivals, strict=True))
    same, nested = _overlaps(boxes, box)
    weaker = _standing(box, merit) < _standing(boxes, merits) + USURP
    return bool(np.any((same > SAME) | ((nested > NESTED) & weaker)))


def _standing(boxes: Column, merits: Column | float) -> Column:
    return merits + LARGER * np.log(np.maximum(boxes[..., 2] * boxes[..., 3], 1))


def _overlaps(boxes: Column, box: Column) -> tuple[Column, Column]:
    """What some COCO boxes share with one: over their union, and over the smaller of the two."""
    sides = np.minimum(boxes[:, :2] + boxes[:, 2:], box[:2] + box[2:]) - np.maximum(boxes[:, :2], box[:2])
    shared, areas, area = sides.clip(0).prod(axis=1), boxes[:, 2:].prod(axis=1), max(box[2:].prod(), 1)
    return shared / (areas + area - shared), shared / np.clip(areas, 1, area)
