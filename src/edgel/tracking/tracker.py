"""Objects followed from frame to frame, each under one identity."""

from dataclasses import replace
from typing import Any

import numpy as np

from edgel.errors import EdgelError
from edgel.shape.examples import Box
from edgel.shape.matches import Matches
from edgel.shape.model import Model
from edgel.shape.perspective.plane import WorldPlane
from edgel.shape.perspective.viewpoint import Viewpoint
from edgel.shape.rigid.matcher import RigidMatcher
from edgel.shape.search import Range
from edgel.shape.sources import as_source
from edgel.tracking.detector import Detector
from edgel.tracking.kinds import KindPolicy
from edgel.tracking.lifecycle import LifeCycle
from edgel.tracking.parts import PartPolicy
from edgel.tracking.track import reported


class Tracker:
    """Follows every instance of a model through a video, from a still or a moving camera.

    Each object is sought only where it is predicted to be, and the whole frame is searched now and then for
    newcomers, and at once for an object that is lost.
    Memory does not grow with the video, and no image is kept.

    Args:
        model: From :func:`edgel.learn`. One that was learned from a box in the first frame follows that
            object even as it changes shape.
        scales, min_score: As in :meth:`Model.find`, for starting a track. A track may then go beyond both.
        angles, region, polarity, exact, threads: As in :meth:`Model.find`.
        plane: The plane that the objects move on. Matches then have ``world``, and keep to ``scales``.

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
        exact: bool = False,
        plane: WorldPlane | None = None,
        threads: int | None = None,
    ) -> None:
        if not isinstance(model, Model):
            raise EdgelError(f"a Tracker needs a model from learn or load_model, not {type(model).__name__}")
        self.model = model
        self._options = scales, angles, min_score, None, region, polarity, threads, exact, 0.0, plane
        # A bad option is refused at once. The first frame settles the default scales.
        self._threads = model.plan(None, *self._options).threads
        self._video: tuple[Viewpoint, LifeCycle] | None = None
        self.lost: tuple[int, ...] = ()
        self.ended: tuple[int, ...] = ()

    def update(self, image: Any) -> Matches:
        """The objects that are seen in the next frame, best first, each with its ``track_id`` from 1 up.

        Args:
            image: A photograph or a ``DepthImage``, of the same size as the first.
        """
        source = as_source(image, self._threads)
        view, tracks = self._video = self._video or self._start(source.size)
        if source.size != view.image_size:
            raise EdgelError(
                "this frame is {}x{}, but the first was {}x{}".format(*source.size, *view.image_size)
            )
        tracks.step(view.source(source))
        self.lost, self.ended = tracks.lost, tracks.ended
        seen, fits = reported(tracks.seen)
        matches = replace(view.matches(fits), track_id=np.array([track.identity for track in seen], np.int64))
        return matches.best() if len(seen) > 1 else matches

    def _start(self, size: tuple[int, int]) -> tuple[Viewpoint, LifeCycle]:
        view = self.model.viewpoint(size, self.model.plan(size, *self._options))
        detector = Detector(self.model, view)
        rigid = isinstance(self.model.matcher, RigidMatcher)
        return view, LifeCycle(
            detector, PartPolicy(detector, self.model.box) if rigid else KindPolicy(detector)
        )
