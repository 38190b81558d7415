"""What ``edgel objects`` does with a frame, and the files that it makes of the results.

A frame has any number of objects, and a job a fixed set of outputs. So the objects' points and masks travel
in the result, from a worker or from the record of an earlier run, and are saved where the command runs.
"""

import base64
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgel.atomic import atomic_path, check_writable, remove_abandoned
from edgel.batch.depth import JumpSettings, summary
from edgel.batch.inputs import Source
from edgel.batch.jobs import Inputs, Job, Outputs, Result
from edgel.batch.journal import Journal, check_replaceable
from edgel.batch.names import output_names
from edgel.batch.outputs import save_picture
from edgel.depth.find import Jumps
from edgel.depth.objects.bounds import Bounds
from edgel.depth.objects.table import Object
from edgel.draw.objects import objects_picture
from edgel.errors import EdgelError
from edgel.io.guard import writing
from edgel.io.ply import write_ply

# The keys of an object's row of JSON.
FIELDS = ("label", "box", "centroid", "height", "pose", "size", "occluded_by", "support", "from_support")
_VERTEX = np.dtype([("xyz", "<f4", 3), ("rgb", "u1", 3)])


@dataclass(frozen=True)
class ObjectsTask:
    """Save the ``labels`` or an ``overlay``, and list the objects, perhaps with ``clouds`` and ``masks``."""

    detector: JumpSettings
    bounds: Bounds
    clouds: bool = False
    masks: bool = False

    def __call__(self, inputs: Inputs, outputs: Outputs, threads: int | None) -> Result:
        jumps = self.detector(inputs, threads)
        objects = jumps.objects(**vars(self.bounds))
        if path := outputs.get("labels"):
            save_picture(path, objects.labels)
        if path := outputs.get("overlay"):
            save_picture(path, objects_picture(jumps, objects))
        rows = []
        for thing in objects:
            row = {name: np.asarray(getattr(thing, name)).tolist() for name in FIELDS}
            left, top, width, height = map(int, thing.box)
            window = np.s_[top : top + height, left : left + width]
            inside = objects.labels[window] == thing.label
            row["area"] = int(np.count_nonzero(inside))
            if self.clouds:
                row["cloud"] = _packed(thing, jumps, window, inside)
            if self.masks:
                row["runs"] = _runs(inside, left, top, objects.labels.shape)
            rows.append(row)
        return summary(jumps) | {"colored": jumps.color is not None, "objects": rows}


class Clouds:
    """A folder with a PLY for each object, named after its frame and its label."""

    def __init__(self, folder: Path, sources: Sequence[Source], overwrite: bool) -> None:
        nearest = next(place for place in (folder, *folder.parents) if os.path.lexists(place))
        if not nearest.is_dir() or folder.suffix.lower() == ".ply":
            raise EdgelError(f"{folder}: --clouds saves a file for each object, so give it a folder")
        paths = [source.path for source in sources]
        self._folder, self._names = folder, dict(zip(map(str, paths), output_names(paths), strict=True))
        self._journal = Journal(ObjectsTask, {"cloud": "mesh"}, None, overwrite)  # type: ignore[arg-type]
        self._swept: set[Path] = set()

    def save(self, frame: str, result: Result) -> None:
        """Save a frame's clouds, and remove those of further objects that an earlier run found in it."""
        name = self._name(frame)
        if (place := self._path(name, 1).parent) not in self._swept:
            self._swept.add(place)
            remove_abandoned(place)
        jobs = [Job(name, {}, {"cloud": self._path(name, row["label"])}) for row in result["objects"]]
        for job in jobs:
            self._journal.check(job)
        for job, row in zip(jobs, result["objects"], strict=True):
            vertices = np.frombuffer(base64.b64decode(row["cloud"]), _VERTEX)
            with atomic_path(job.outputs["cloud"]) as scratch:
                write_ply(scratch, vertices["xyz"], colors=vertices["rgb"] if result["colored"] else None)
                self._journal.record(job, {"cloud": scratch}, {})
        for stale in takewhile(Path.exists, (self._path(name, label) for label in count(len(jobs) + 1))):
            with suppress(EdgelError, OSError):
                check_replaceable(stale, "mesh")
                check_writable(stale)
                stale.unlink()

    def _name(self, frame: str) -> str:
        """As for a batch's other outputs: a file's stem, or the number of a recording's frame."""
        if frame in self._names:
            return self._names[frame]
        path, _, index = frame.rpartition(": frame ")
        return f"{self._names[path]}/" * (len(self._names) > 1) + f"{int(index):06d}"

    def _path(self, name: str, label: int) -> Path:
        return self._folder / f"{name}-{label}.ply"


class Instances:
    """COCO instances of one category, ``object``, with run-length masks."""

    def __init__(self) -> None:
        self._images: list[dict[str, Any]] = []
        self._annotations: list[dict[str, Any]] = []

    def add(self, file_name: str, result: Result) -> None:
        """Note a frame and its objects."""
        number, width, height = len(self._images) + 1, result["width"], result["height"]
        self._images.append({"id": number, "file_name": file_name, "width": width, "height": height})
        for row in result["objects"]:
            ids = {"id": len(self._annotations) + 1, "image_id": number, "category_id": 1}
            mask = {"size": [height, width], "counts": row["runs"]}
            self._annotations.append(
                ids | {"bbox": row["box"], "area": row["area"], "iscrowd": 0, "segmentation": mask}
            )

    def save(self, path: Path) -> None:
        """Write the document. Its ``format`` tells it from a user's labels when it is to be replaced."""
        document = {
            "format": "edgel COCO instances",
            "info": {},
            "images": self._images,
            "annotations": self._annotations,
            "categories": [{"id": 1, "name": "object"}],
        }
        with writing(path) as stream:
            stream.write(f"{json.dumps(document)}\n".encode())


def _packed(thing: Object, jumps: Jumps, window: tuple[slice, slice], inside: NDArray[np.bool_]) -> str:
    vertices = np.zeros(len(thing.points), _VERTEX)
    vertices["xyz"] = thing.points
    if jumps.color is not None:
        read = thing.from_support | (np.isfinite(jumps.depth.z[window]) & ~jumps.flying[window])
        vertices["rgb"] = jumps.color[window][inside & read]
    return base64.b64encode(vertices.tobytes()).decode()


def _runs(inside: NDArray[np.bool_], left: int, top: int, shape: tuple[int, ...]) -> list[int]:
    """COCO's counts of a mask in a window: down the columns, the pixels outside and inside in turn."""
    x, y = np.nonzero(inside.T)
    at = (x + left) * shape[0] + y + top
    breaks = np.flatnonzero(np.diff(at) > 1)
    ends = np.column_stack([at[np.append(0, breaks + 1)], at[np.append(breaks, -1)] + 1])
    return np.trim_zeros(np.diff([0, *ends.ravel(), shape[0] * shape[1]]), "b").tolist()
