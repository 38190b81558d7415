"""Objects followed from frame to frame, each under one identity."""

from dataclasses import replace
from typing import Any

import numpy as np

from edgel.errors import EdgelError
from edgel.shape.examples import Box
from edgel.shape.matches import Matches, place
from edgel.shape.model import Model
from edgel.shape.search import Fits, Range
from edgel.shape.tracking.cells import Frame
from edgel.shape.tracking.finder import Finder
from edgel.shape.tracking.pairing import joined, pair, pooled
from edgel.shape.tracking.parts import Parts

# Frames from one search of the whole image to the next, while one object is followed. With more objects the
# searches come sooner, so that they keep the same share of the time.
RESCAN = 16
# The most, while an object is lost.
RESCAN_FOR_LOST = 4


class Tracker:
    """Follows every instance of a model through a video."""

    def __init__(
        self,
        model: Model,
        *,
        scales: Range | None = None,
        angles: Range | None = None,
        min_score: float | None = None,
        region: Box | None = None,
        polarity: str = "ignore",
        threads: int | None = None,
    ) -> None:
        if not isinstance(model, Model):
            raise EdgelError(f"a Tracker needs a model from learn or load_model, not {type(model).__name__}")
        self.model = model
        self._finder = Finder(model, scales, angles, min_score, region, polarity, threads)
        self._crowd = Parts(model, self._finder)
        self._identities = self._since_scan = 0
        self.lost: tuple[int, ...] = ()
        self.ended: tuple[int, ...] = ()

    def update(self, image: Any) -> Matches:
        """The objects that are seen in the next frame, each with its ``track_id``."""
        frame = self._finder.frame(image)
        tracks = before = list(self._crowd.tracks)
        for track in tracks:
            track.predict(self._finder.area)
        fits = self._search(frame)
        pairs = pair(tracks, fits)
        for track in tracks:
            track.observe(frame, fits[pairs[track], None] if track in pairs else None)
        self._crowd.renew(frame, fits, pairs)
        self.ended = tuple(
            track.identity for track in before if track.identity and track not in self._crowd.tracks
        )
        return self._matches(fits[:0])

    def _search(self, frame: Frame) -> Fits:
        tracks = self._crowd.tracks
        near = {track: self._finder.near(frame, track.motion, 0.6) for track in tracks if track.wants_fit}
        searches = list(near.values())
        seen = sum(not track.missed for track in tracks)
        interval = RESCAN / seen if seen else 0
        if any(track.missed for track in tracks):
            interval = min(interval, RESCAN_FOR_LOST)
        self._since_scan += 1
        if self._since_scan >= interval or any(track.slipped(fits) for track, fits in near.items()):
            searches.append(self._finder.everywhere(frame, 1.0))
            self._since_scan = 0
        return pooled(searches or [self._none], self._finder.side)

    def _matches(self, none: Fits) -> Matches:
        self._none = none
        shown = [track for track in self._crowd.tracks if track.believed and not track.missed]
        for track in shown:
            if not track.identity:
                track.identity = self._identities = self._identities + 1
        self.lost = tuple(
            track.identity for track in self._crowd.tracks if track.identity and track not in shown
        )
        matches = place(
            joined([none, *(track.report() for track in shown)]), self.model.box, self.model.origin
        )
        return replace(matches, track_id=np.array([track.identity for track in shown], np.int64)).best()
