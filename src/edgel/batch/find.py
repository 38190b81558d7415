"""What ``find`` does with a frame, and matches as rows of results."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgel.batch.inputs import Reader
from edgel.batch.jobs import Inputs, Outputs, Result
from edgel.batch.outputs import save_picture
from edgel.draw.overlays import matches_picture
from edgel.shape.matches import Match
from edgel.shape.model import Model, find_all

_FIELDS = (
    *("x", "y", "angle", "scale", "mirrored", "aspect", "score", "box", "matrix", "covariance"),
    *("coverage", "error", "prototype", "latent", "model", "homography", "world", "world_covariance"),
)


@dataclass(frozen=True)
class FindTask:
    """Search a frame for some models, with the options of ``Model.find``, and draw an ``overlay``."""

    reader: Reader
    models: tuple[Model, ...]
    options: Mapping[str, Any]
    outline: bool = False

    def __call__(self, inputs: Inputs, outputs: Outputs, threads: int | None) -> Result:
        image = self.reader.frame_of(inputs)
        matches = find_all(self.models, image, threads=threads, **self.options)
        if path := outputs.get("overlay"):
            save_picture(path, matches_picture(image, matches))
        height, width = image.shape[:2]
        found = [time_stamp(image) | record(match, self.outline) for match in matches]
        return {"width": width, "height": height, "doubt": self.reader.doubt(image), "matches": found}


def record(match: Match, outline: bool = False) -> Result:
    """A match as plain numbers and lists."""
    names = [*_FIELDS, *["outline"] * outline, *["track_id"] * (match.track_id >= 0)]
    values = {name: getattr(match, name) for name in names}
    return {name: np.asarray(value).tolist() for name, value in values.items() if value is not None}


def time_stamp(image: Any) -> Result:
    """The time of a recording's frame, to add to its rows. Other images have none."""
    time = getattr(image, "time", None)
    return {} if time is None else {"time": time}
