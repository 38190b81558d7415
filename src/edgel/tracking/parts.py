"""The tracks of a model that was learned from one example."""

import math

import numpy as np

from edgel.shape.model import Model
from edgel.shape.search import Fits
from edgel.tracking.cells import Frame
from edgel.tracking.finder import Finder
from edgel.tracking.kalman import Pose, poses_of
from edgel.tracking.pairing import pooled
from edgel.tracking.part_track import PartTrack
from edgel.tracking.record import sure
from edgel.tracking.track import Track

# Frames from one search of the whole image to the next, while one object is followed. With more objects the
# searches come sooner, so that they keep the same share of the time.
RESCAN = 20
# The most, while an object is lost.
RESCAN_FOR_LOST = 4
# Within this many sizes, two tracks are on one object; and a fit is on an object that the model fits poorly.
ON_TOP, BESIDE = 0.25, 0.75
# The likeness to a known object that a middling fit needs, and to a stray, which shows the model to be poor.
KIN, STRAY_KIN = 0.45, 0.7
# Frames for which a lost track is remembered, and one that was never more than a middling fit.
MEMORY, SHORT_MEMORY = 90, 20
# A video that starts just after the example is searched this far round the example's box, in sizes, degrees
# and log scale. So few poses allow this share of the least score.
HOME, HOME_SCORE = (0.3, 4.0, 0.05), 0.7


class Parts:
    """The tracks of a model that was learned from one example: which start, and which end."""

    def __init__(self, model: Model, finder: Finder) -> None:
        self.tracks: list[PartTrack] = []
        self._box, self._finder = model.box, finder
        self._guide: PartTrack | None = None
        self._started, self._since_scan = False, 0

    def search(self, frame: Frame) -> Fits:
        """The fits near each track, and in the whole frame if that is due."""
        wanted = {track: track.least_score for track in self.tracks}
        near = {
            t: self._finder.near(frame, t.motion, least, t.fit if t.record.run else None)
            for t, least in wanted.items()
            if least is not None
        }
        searches = list(near.values())
        self._since_scan += 1
        if self._since_scan >= self._interval() or any(track.slipped(fits) for track, fits in near.items()):
            searches.append(self._finder.everywhere(frame, self._finder.min_score))
            self._since_scan = 0
        return pooled(searches, self._finder.side)

    def renew(self, frame: Frame, fits: Fits, pairs: dict[Track, int]) -> None:
        """End the tracks that are spent or false, and start one on each believable fit that is left."""
        self._guide = next((t for t in (*self.tracks, self._guide) if t and t.record.stray), None)
        fitted = [track for track in self.tracks if not track.unfitted]
        for track in self.tracks:
            if not track.missed and track.unfitted and _among(track.motion.pose, fitted, ON_TOP):
                track.missed = 1
        self.tracks = [track for track in self.tracks if self._lasts(track, frame)]
        # A fit that a lost track is not yet sure of is kept for it.
        taken = {row for track, row in pairs.items() if track.missed or not track.unfitted}
        left = [row for row in np.argsort(-fits.score, kind="stable").tolist() if row not in taken]
        self._admit(frame, [fits[row, None] for row in left if fits.score[row] >= self._finder.min_score])
        if not self._started and self._box[:2] != (0, 0) and not any(t.record.vouched for t in self.tracks):
            self._start_at_home(frame)
        self._started = True

    def _interval(self) -> float:
        seen = sum(not track.missed for track in self.tracks)
        hidden = any(track.missed and track.inside for track in self.tracks)
        return min(RESCAN / seen, RESCAN_FOR_LOST if hidden else RESCAN) if seen else 1

    def _lasts(self, track: PartTrack, frame: Frame) -> bool:
        if track.record.vouched:
            return track.missed <= MEMORY
        if self._guide:
            return not track.missed and self._kin(self._guide, frame, track.last_seen)
        return track.missed <= SHORT_MEMORY

    def _admit(self, frame: Frame, newcomers: list[Fits]) -> None:
        """A video gives clutter many chances, so a middling fit must also look like a known object."""
        loose = [t for t in self.tracks if not t.missed and (t.unfitted or t.record.stray)]
        known = self._guide or next((t for t in reversed(self.tracks) if t.record.vouched), None)
        for fit in newcomers:
            pose = poses_of(fit)[0]
            if not _among(pose, loose, BESIDE) and (sure(fit) or self._kin(known, frame, pose)):
                self._start(frame, fit)

    def _kin(self, known: PartTrack | None, frame: Frame, pose: Pose) -> bool:
        return not known or known.resemblance(frame, pose) >= (STRAY_KIN if known.record.stray else KIN)

    def _start(self, frame: Frame, fit: Fits) -> PartTrack:
        self.tracks.append(PartTrack(frame, fit, self._box[2:], self._finder.min_score))
        return self.tracks[-1]

    def _start_at_home(self, frame: Frame) -> None:
        """Look where the example's box was, for a walker who has already moved on from it."""
        x, y, width, height = self._box
        home = np.array([x + (width - 1) / 2, y + (height - 1) / 2, 0, 0])
        fits = self._finder.around(
            frame, home, (HOME[0] * self._finder.side, *HOME[1:]), HOME_SCORE * self._finder.min_score
        )
        if len(fits):
            fit = fits[fits.score.argmax(), None]
            track = _among(poses_of(fit)[0], self.tracks, ON_TOP) or self._start(frame, fit)
            track.record.vouched = True


def _among(pose: Pose, tracks: list[PartTrack], sizes: float) -> PartTrack | None:
    """A track that lies within this many of its sizes of a pose."""
    near = (
        track for track in tracks if math.hypot(*track.motion.error(pose)[:2]) < sizes * track.motion.size
    )
    return next(near, None)
