"""What each command on depth does with a frame."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgel.batch.inputs import Reader
from edgel.batch.jobs import Inputs, Outputs, Result
from edgel.batch.outputs import save_picture
from edgel.depth.find import Jumps, find_jumps
from edgel.depth.noise.model import Noise
from edgel.draw import overlays
from edgel.io.depth import write_depth
from edgel.io.photos import read_image
from edgel.io.ply import write_ply

CONVEX, CONCAVE = 128, 255
# The median reading is taken from about this many.
_SAMPLE = 10_000


@dataclass(frozen=True)
class JumpSettings:
    """From a job's files to its jumps: how every task on depth begins."""

    reader: Reader
    noise: Noise | str | float | None = None
    method: str = "window"

    def __call__(self, inputs: Inputs, threads: int | None) -> Jumps:
        depth = self.reader.frame_of(inputs)
        color = read_image(inputs["color"]) if "color" in inputs else None
        return find_jumps(depth, noise=self.noise, color=color, method=self.method, threads=threads)


def summary(jumps: Jumps) -> Result:
    """What every command on depth says of a frame."""
    depth, z = jumps.depth, jumps.depth.z
    readings = z[z == z]
    result: Result = {
        "time": depth.time,
        "width": z.shape[1],
        "height": z.shape[0],
        "kind": depth.kind,
        "unit": depth.unit,
        "assumed_camera": jumps.assumed_camera,
        "readings": len(readings),
        "edge_pixels": int(np.count_nonzero(jumps.mask)),
    }
    if len(readings):
        sample = np.sort(readings[:: len(readings) // _SAMPLE + 1])
        median = float(sample[len(sample) // 2])
        result |= {"nearest": float(readings.min()), "farthest": float(readings.max())}
        result |= {"median": median, "sigma": float(jumps.noise.sigma(median))}
    return result


@dataclass(frozen=True)
class JumpsTask:
    """Save the ``mask``, the ``probability``, the ``occluded`` side, the ``creases`` or an ``overlay``."""

    detector: JumpSettings

    def __call__(self, inputs: Inputs, outputs: Outputs, threads: int | None) -> Result:
        jumps = self.detector(inputs, threads)
        if path := outputs.get("mask"):
            save_picture(path, jumps.mask)
        if path := outputs.get("probability"):
            exact = path.suffix.lower() in (".npy", ".tif", ".tiff")
            values = jumps.probability
            save_picture(path, values if exact else np.rint(255 * values).astype(np.uint8))
        if path := outputs.get("occluded"):
            save_picture(path, jumps.occluded)
        creases = jumps.creases() if "creases" in outputs else None
        if creases is not None:
            levels = np.select([creases.concave, creases.convex], [CONCAVE, CONVEX])
            save_picture(outputs["creases"], levels)
        if path := outputs.get("overlay"):
            save_picture(path, overlays.jumps_picture(jumps, creases))
        return summary(jumps)


@dataclass(frozen=True)
class CleanTask:
    """Save the ``cleaned`` frame, or an ``overlay`` of its flying pixels."""

    detector: JumpSettings

    def __call__(self, inputs: Inputs, outputs: Outputs, threads: int | None) -> Result:
        jumps, frame = self.detector(inputs, threads), inputs["frame"]
        if path := outputs.get("cleaned"):
            write_depth(path, jumps.cleaned(), like=frame if isinstance(frame, Path) else None)
        if path := outputs.get("overlay"):
            save_picture(path, overlays.flying_picture(jumps))
        return summary(jumps) | {"flying_pixels": int(np.count_nonzero(jumps.flying))}


@dataclass(frozen=True)
class SegmentTask:
    """Save the segments' ``labels``, or an ``overlay``."""

    detector: JumpSettings

    def __call__(self, inputs: Inputs, outputs: Outputs, threads: int | None) -> Result:
        jumps = self.detector(inputs, threads)
        labels = jumps.segments()
        if path := outputs.get("labels"):
            save_picture(path, labels)
        if path := outputs.get("overlay"):
            save_picture(path, overlays.segments_picture(jumps.depth, labels))
        return summary(jumps) | {"segments": int(labels.max())}


@dataclass(frozen=True)
class MeshTask:
    """Save the ``mesh``, or without ``faces`` its points."""

    detector: JumpSettings
    faces: bool = True

    def __call__(self, inputs: Inputs, outputs: Outputs, threads: int | None) -> Result:
        jumps = self.detector(inputs, threads)
        mesh = jumps.mesh(jumps.color)
        write_ply(
            outputs["mesh"], mesh.vertices, mesh.faces if self.faces else None, mesh.colors, mesh.normals
        )
        return summary(jumps) | {"points": len(mesh.vertices), "triangles": len(mesh.faces) * self.faces}
