"""The tracks of a model that was learned from one example."""

import math

import numpy as np

from edgel.shape.model import Model
from edgel.shape.search import Fits
from edgel.shape.tracking.cells import Frame
from edgel.shape.tracking.finder import Finder
from edgel.shape.tracking.motion import Pose, poses_of
from edgel.shape.tracking.pairing import pooled
from edgel.shape.tracking.part_track import SURE_SCORE, PartTrack
from edgel.shape.tracking.track import Track

# Frames from one search of the whole image to the next, while one object is followed. With more objects the
# searches come sooner, so that they keep the same share of the time.
RESCAN = 16
# The most, while an object is lost.
RESCAN_FOR_LOST = 4
# Once there is a stray, only what is this like it is taken for another instance.
KIN = 0.7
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
        tracks = self.tracks
        near = {
            track: self._finder.near(frame, track.motion, track.least_score)
            for track in tracks
            if track.least_score is not None
        }
        searches = list(near.values())
        seen = sum(not track.missed for track in tracks)
        interval = RESCAN / seen if seen else 0
        if any(track.missed and track.inside for track in tracks):
            interval = min(interval, RESCAN_FOR_LOST)
        self._since_scan += 1
        if self._since_scan >= interval or any(track.slipped(fits) for track, fits in near.items()):
            searches.append(self._finder.everywhere(frame, self._finder.min_score))
            self._since_scan = 0
            self._none = searches[-1][:0]
        return pooled(searches or [self._none], self._finder.side)

    def renew(self, frame: Frame, fits: Fits, pairs: dict[Track, int]) -> None:
        """End the tracks that are spent or false, and start one on each believable fit that is left."""
        self._guide = next((track for track in self.tracks if track.stray), self._guide)
        if self._guide and not self._guide.stray:
            self._guide = None
        fitted = [track for track in self.tracks if not track.unfitted]
        for track in self.tracks:
            if not track.missed and track.unfitted and _among(track.motion.pose, fitted, 0.25):
                track.missed = 1
        self.tracks = [track for track in self.tracks if self._lasts(track, frame)]
        taken = {row for track, row in pairs.items() if track.missed or not track.unfitted}
        loose = [track for track in self.tracks if not track.missed and (track.unfitted or track.stray)]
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
        if track.missed > (MEMORY if track.vouched else SHORT_MEMORY):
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
        fits = self._finder.around(
            frame, home, HOME[0] * self._finder.side, *HOME[1:], HOME_SCORE * self._finder.min_score
        )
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
