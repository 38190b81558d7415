"""What each per-frame command does with a frame."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from edgel.batch.inputs import Reader
from edgel.batch.jobs import Result
from edgel.depth.noise.model import Noise
from edgel.draw import overlays
from edgel.io.depth import write_depth
from edgel.io.photos import read_image, write_image
from edgel.io.ply import write_ply

if TYPE_CHECKING:
    from edgel.depth.find import Jumps
    from edgel.shape.matches import Match
    from edgel.shape.model import Model

Inputs = Mapping[str, Any]
Outputs = Mapping[str, Path]

CONVEX, CONCAVE = 128, 255


def load(reader: Reader, inputs: Inputs) -> Any:
    """A job's frame. On a cluster, the camera file is the copy that came with it."""
    if "camera" in inputs:
        reader = replace(reader, camera=str(inputs["camera"]))
    return reader.load(inputs["frame"])


@dataclass(frozen=True)
class DepthTask:
    """Find a frame's jumps, and make the ``product``: ``mask``, ``cleaned``, ``labels`` or ``mesh``."""

    product: str
    reader: Reader
    noise: Noise | str | float | None = None
    method: str = "window"
    faces: bool = True

    def __call__(self, inputs: Inputs, outputs: Outputs, threads: int | None) -> Result:
        from edgel.depth.find import find_jumps

        jumps = find_jumps(load(self.reader, inputs), noise=self.noise, method=self.method, threads=threads)
        result = _summary(jumps)
        if self.product == "mask":
            _write_edges(jumps, outputs)
        elif self.product == "cleaned":
            result |= _write_cleaned(jumps, inputs["frame"], outputs)
        elif self.product == "labels":
            result |= _write_segments(jumps, outputs)
        else:
            mesh = jumps.mesh(read_image(inputs["colors"]) if "colors" in inputs else None)
            write_ply(outputs["mesh"], mesh.vertices, mesh.faces if self.faces else None, mesh.colors)
            result |= {"points": len(mesh.vertices), "triangles": len(mesh.faces) * self.faces}
        return result


def _summary(jumps: "Jumps") -> Result:
    from edgel.depth.noise.scale import sample

    depth, z = jumps.depth, jumps.depth.z
    result: Result = {
        "width": z.shape[1],
        "height": z.shape[0],
        "kind": depth.kind,
        "unit": depth.unit,
        "assumed_camera": jumps.assumed_camera,
        "readings": int(np.count_nonzero(z == z)),
        "edge_pixels": int(np.count_nonzero(jumps.mask)),
    }
    if len(readings := sample(z)):
        median = float(readings[len(readings) // 2])
        result |= {"nearest": float(np.fmin.reduce(z, None)), "farthest": float(np.fmax.reduce(z, None))}
        result |= {"median": median, "sigma": float(jumps.noise.sigma(median))}
    return result


def _write_edges(jumps: "Jumps", outputs: Outputs) -> None:
    if path := outputs.get("mask"):
        write_image(path, jumps.mask)
    if path := outputs.get("probability"):
        exact = path.suffix.lower() in (".npy", ".tif", ".tiff")
        write_image(path, jumps.probability if exact else np.rint(255 * jumps.probability).astype(np.uint8))
    if path := outputs.get("occluded"):
        write_image(path, jumps.occluded)
    creases = jumps.creases() if "creases" in outputs else None
    if creases is not None:
        write_image(outputs["creases"], np.select([creases.concave, creases.convex], [CONCAVE, CONVEX]))
    if path := outputs.get("overlay"):
        write_image(path, overlays.jumps_picture(jumps, creases))


def _write_cleaned(jumps: "Jumps", frame: Any, outputs: Outputs) -> Result:
    if path := outputs.get("cleaned"):
        write_depth(path, jumps.cleaned(), like=frame if isinstance(frame, Path) else None)
    if path := outputs.get("overlay"):
        write_image(path, overlays.flying_picture(jumps))
    return {"flying_pixels": int(np.count_nonzero(jumps.flying))}


def _write_segments(jumps: "Jumps", outputs: Outputs) -> Result:
    labels = jumps.segments()
    if path := outputs.get("labels"):
        write_image(path, labels)
    if path := outputs.get("overlay"):
        write_image(path, overlays.segments_picture(jumps.depth, labels))
    return {"segments": int(labels.max())}


@dataclass(frozen=True)
class FindTask:
    """Search a frame for some models, with the options of ``Model.find``."""

    reader: Reader
    models: tuple["Model", ...]
    options: Mapping[str, Any]
    outline: bool = False

    def __call__(self, inputs: Inputs, outputs: Outputs, threads: int | None) -> Result:
        from edgel.shape.model import find_all

        image = load(self.reader, inputs)
        matches = find_all(self.models, image, threads=threads, **self.options)
        if path := outputs.get("overlay"):
            write_image(path, overlays.matches_picture(image, matches))
        height, width = image.shape[:2]
        found = [record(match, self.outline) for match in matches]
        return {"width": width, "height": height, "may_be_depth": may_be_depth(image), "matches": found}


def may_be_depth(image: Any) -> bool:
    """Whether a frame that was read as a photograph has the type that depth has."""
    return isinstance(image, np.ndarray) and image.ndim == 2 and image.dtype != np.uint8


def record(match: "Match", outline: bool = False) -> Result:
    """A match as plain numbers and lists."""
    values = {field.name: np.asarray(getattr(match, field.name)).tolist() for field in fields(match)}
    if not outline:
        del values["outline"]
    if match.track_id < 0:
        del values["track_id"]
    return values
