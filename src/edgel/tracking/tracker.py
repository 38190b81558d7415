"""Objects followed from frame to frame, each under one identity."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from edgel.errors import EdgelError
from edgel.shape.examples import Box
from edgel.shape.matches import Matches, place
from edgel.shape.model import Model
from edgel.shape.rigid.matcher import RigidMatcher
from edgel.shape.search import Range
from edgel.tracking.finder import Finder
from edgel.tracking.kinds import Kinds
from edgel.tracking.pairing import joined, pair
from edgel.tracking.parts import Parts
from edgel.tracking.track import Track


class Tracker:
    """Follows every instance of a model through a video, from a still or a moving camera.

    Each object is sought only where it is predicted to be, and the whole frame is searched now and then for
    newcomers. Memory does not grow with the video, and no image is kept.

    Args:
        model: From :func:`edgel.learn`. One that was learned from a box in the first frame follows that
            object even as it changes shape.
        scales, min_score: As in :meth:`Model.find`, for starting a track. A track may then go beyond both.
        angles, region, polarity, threads: As in :meth:`Model.find`.

    Attributes:
        lost: The identities that were not seen in the last frame, but are remembered and may come back.
        ended: The identities that were given up in the last frame. They are never used again.

    Example:
        >>> import edgel
        >>> from edgel.samples.parts import PARTS
        >>> from edgel.samples.video import Actor, video, wander
        >>> tracker = edgel.Tracker(edgel.learn([PARTS["cam"].picture()]))
        >>> for frame in video([Actor(PARTS["cam"], wander(), hidden={1})], 3):
        ...     print(tracker.update(frame.image).track_id, tracker.lost)
        [1] ()
        [] (1,)
        [1] ()
    """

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
        rigid = isinstance(model.matcher, RigidMatcher)
        self._crowd = Parts(model, self._finder) if rigid else Kinds(model, self._finder)
        self._identities = 0
        self.lost: tuple[int, ...] = ()
        self.ended: tuple[int, ...] = ()

    def update(self, image: Any) -> Matches:
        """The objects that are seen in the next frame, best first, each with its ``track_id`` from 1 up.

        Args:
            image: A photograph or a ``DepthImage``, of the same size as the first.
        """
        frame = self._finder.frame(image)
        tracks: list[Track] = list(self._crowd.tracks)
        for track in tracks:
            track.predict(self._finder.area)
        fits = self._crowd.search(frame)
        pairs = pair(tracks, fits)
        for track in tracks:
            track.observe(frame, fits[pairs[track], None] if track in pairs else None)
        self._crowd.renew(frame, fits, pairs)

        shown = [track for track in self._crowd.tracks if track.believed and not track.missed]
        for track in shown:
            if not track.identity:
                track.identity = self._identities = self._identities + 1
        self.lost = _identities(set(self._crowd.tracks).difference(shown))
        self.ended = _identities(set(tracks).difference(self._crowd.tracks))
        matches = place(joined([track.report() for track in shown]), self.model.box, self.model.origin)
        matches = replace(matches, track_id=np.array([track.identity for track in shown], np.int64))
        return matches.best() if len(shown) > 1 else matches


def _identities(tracks: Iterable[Track]) -> tuple[int, ...]:
    return tuple(sorted(track.identity for track in tracks if track.identity))
