"""Objects followed from frame to frame, each under one identity."""

from dataclasses import replace
from typing import Any

import numpy as np

from edgel.shape.examples import Box
from edgel.shape.matches import Matches
from edgel.shape.model import Model
from edgel.shape.search import Range
from edgel.shape.tracking.motion import Motion

MEMORY = 50


class Tracker:
    """Follows every instance of a model through a video.

    Attributes:
        lost: The identities that were not seen in the last frame, but are remembered.
        ended: The identities that were given up in the last frame.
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
        self.model = model
        self._options: dict[str, Any] = {"scales": scales, "angles": angles, "min_score": min_score}
        self._options |= {"region": region, "polarity": polarity, "threads": threads}
        self._motions: dict[int, Motion] = {}
        self._missed: dict[int, int] = {}
        self._count = 0
        self.lost: tuple[int, ...] = ()
        self.ended: tuple[int, ...] = ()

    def update(self, image: Any) -> Matches:
        """The objects that are seen in the next frame, each with its ``track_id``."""
        found = self.model.find(image, **self._options)
        for name, motion in self._motions.items():
            motion.predict()
            self._missed[name] += 1
        names = []
        for match in found:
            pose = np.array([match.x, match.y, match.angle, np.log(match.scale)])
            gaps = {
                name: np.hypot(*((pose - motion.pose) / motion.spread)[:2])
                for name, motion in self._motions.items()
                if self._missed[name]
            }
            if gaps and min(gaps.values()) < 5:
                name = min(gaps, key=gaps.__getitem__)
                self._motions[name].correct(pose, np.sqrt(match.covariance.diagonal()))
            else:
                name = self._count = self._count + 1
                self._motions[name] = Motion(pose, float(np.sqrt(np.prod(self.model.box[2:]))))
            self._missed[name] = 0
            names.append(name)
        self.ended = tuple(name for name, missed in self._missed.items() if missed > MEMORY)
        for name in self.ended:
            del self._motions[name], self._missed[name]
        self.lost = tuple(name for name, missed in self._missed.items() if missed)
        return replace(found, track_id=np.array(names, np.int64))
