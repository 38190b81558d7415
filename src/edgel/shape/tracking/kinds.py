"""The tracks of a model that was learned from several examples."""

import numpy as np

from edgel.shape.matches import place
from edgel.shape.model import Model
from edgel.shape.scoring import intersections, overlaps
from edgel.shape.search import Fits
from edgel.shape.tracking.cells import Frame
from edgel.shape.tracking.finder import Finder
from edgel.shape.tracking.kind_track import KindTrack
from edgel.shape.tracking.motion import poses_of
from edgel.shape.tracking.movers import Movers, Past
from edgel.shape.tracking.pairing import pooled
from edgel.shape.tracking.track import Track

WEAK = 0.55
MOVING_BAR, STILL_BAR, CROWD_BAR = 0.8, 1.0, 1.5
MOBILE, AROUND = 0.2, 1.5
MEMORY = 30
RESCAN = 16
COVERED, SAME = 0.6, 0.55
NEAR = 1
PART_BAR = 0.3


class Kinds:
    def __init__(self, model: Model, finder: Finder) -> None:
        self.tracks: list[KindTrack] = []
        self._model, self._finder = model, finder
        self._history: list[Past] = []
        self._movers: Movers | None = None
        self._since_scan, self._started = 0, False

    def search(self, frame: Frame) -> Fits:
        least, searches, self._movers = WEAK * self._finder.min_score, [], None
        seen = sum(not track.missed for track in self.tracks)
        self._since_scan += 1
        if self._since_scan * seen**2 >= RESCAN or not seen:
            searches.append(self._scan(frame, least))
            self._since_scan = 0
        for track in self.tracks:
            if (
                not searches
                or not self._movers
                or (
                    NEAR
                    and not track.missed
                    and track.believed
                    and not track.affinity(poses_of(searches[0]), searches[0].score).any()
                )
            ):
                searches.append(self._finder.near(frame, track.motion, least))
        return pooled(searches, self._finder.side)

    def _scan(self, frame, least):
        self._movers = Movers(frame.source, self._history)
        fits = self._finder.everywhere(Frame(self._movers, None), least)
        self._history = self._movers.history
        return fits

    def _mobility(self, box):
        inside, around = self._movers.mobility(*(box[:2] + box[2:] / 2), *box[2:])
        return float(np.clip((inside - AROUND * around) / MOBILE, 0, 1))

    def renew(self, frame: Frame, fits: Fits, pairs: dict[Track, int]) -> None:
        crowd = any(t.believed and t.mobility > 0.5 for t in self.tracks)
        still = CROWD_BAR if crowd else STILL_BAR
        bar = lambda mobility: still + mobility * (MOVING_BAR - still)
        for track in self.tracks:
            if self._movers and not track.missed:
                m = self._mobility(track.box)
                track.mobility += (max(0.3, 1 / track.age) if m > track.mobility else 0.1) * (
                    m - track.mobility
                )
            track.weigh(bar(track.mobility))
        self._settle()
        self.tracks = [t for t in self.tracks if t.evidence > 0 and t.missed <= (MEMORY if t.identity else 0)]
        if self._movers:
            boxes = place(fits, self._model.box, self._model.origin).box
            taken = {row for track, row in pairs.items() if not track.unfitted}
            for row in np.argsort(-fits.score, kind="stable"):
                ratio = fits.score[row] / self._finder.min_score
                if row in taken or ratio < MOVING_BAR:
                    continue
                mobility = self._mobility(boxes[row])
                if ratio <= bar(mobility) or any(self._blocks(t, boxes[row], ratio) for t in self.tracks):
                    continue
                track = KindTrack(frame, fits[row, None], self._model.box[2:], self._finder.min_score)
                track.mobility, track.evidence = mobility, ratio - bar(mobility)
                if not self._started:
                    track.evidence = max(track.evidence, 0.01)
                    track.first = True
                self.tracks.append(track)
        self._started = True

    def _blocks(self, track, box, ratio):
        if track.missed:
            return False
        own = track.box
        shared = intersections(own[None], box[None])[0, 0]
        if shared < COVERED * min(own[2] * own[3], box[2] * box[3]):
            return False
        return ratio < track.strength + (PART_BAR if box[2] * box[3] < own[2] * own[3] else 0)

    def _settle(self):
        seen = sorted((t for t in self.tracks if not t.missed), key=lambda t: -t.strength)
        for i, weak in enumerate(seen):
            for strong in seen[:i]:
                a, b = weak.box, strong.box
                if strong.missed or weak.missed:
                    continue
                shared = intersections(a[None], b[None])[0, 0]
                if overlaps(a[None], b[None])[0, 0] > SAME and weak.unfitted:
                    weak.missed = 1
                elif shared > 0.75 * min(a[2] * a[3], b[2] * b[3]):
                    weak.evidence -= NEST


NEST = 0.2
