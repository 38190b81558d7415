"""Objects followed from frame to frame, each under one identity."""

from dataclasses import replace
from typing import Any

import numpy as np

from edgel.errors import EdgelError
from edgel.shape.examples import Box
from edgel.shape.matches import Matches, place
from edgel.shape.model import Model
from edgel.shape.rigid.matcher import RigidMatcher
from edgel.shape.search import Fits, Range
from edgel.shape.tracking.finder import Finder
from edgel.shape.tracking.kinds import Kinds
from edgel.shape.tracking.pairing import joined, pair
from edgel.shape.tracking.parts import Parts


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
        self._crowd = (Parts if isinstance(model.matcher, RigidMatcher) else Kinds)(model, self._finder)
        self._identities = 0
        self.lost: tuple[int, ...] = ()
        self.ended: tuple[int, ...] = ()

    def update(self, image: Any) -> Matches:
        """The objects that are seen in the next frame, each with its ``track_id``."""
        frame = self._finder.frame(image)
        tracks = before = list(self._crowd.tracks)
        for track in tracks:
            track.predict(self._finder.area)
        fits = self._crowd.search(frame)
        pairs = pair(tracks, fits)
        for track in tracks:
            track.observe(frame, fits[pairs[track], None] if track in pairs else None)
        self._crowd.renew(frame, fits, pairs)
        self.ended = tuple(
            track.identity for track in before if track.identity and track not in self._crowd.tracks
        )
        return self._matches(fits[:0])

    def _matches(self, none: Fits) -> Matches:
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
