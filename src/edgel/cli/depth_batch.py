"""What the commands that work on depth frame by frame have in common."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgel.cli import options
from edgel.cli.batches import Batch, batch_options
from edgel.cli.command import group
from edgel.cli.console import counted, say

if TYPE_CHECKING:
    from edgel.batch.depth import JumpSettings
    from edgel.batch.inputs import Reader
    from edgel.batch.jobs import Result, Task
    from edgel.batch.outputs import Output

_COUNTS = ("edge_pixels", "flying_pixels", "segments", "points", "triangles")


def _one_row(result: "Result") -> list["Result"]:
    return [result]


@dataclass(frozen=True)
class DepthBatch:
    """The frames of a command on depth, and the options that all such commands take."""

    frames: Sequence[Path]
    color: Path | None
    reader: "Reader"
    noise: str | None
    batch: Batch

    def detector(self, method: str = "window") -> "JumpSettings":
        """What a task calls to get a frame's jumps."""
        from edgel.batch.depth import JumpSettings

        return JumpSettings(self.reader, options.noise_model(self.noise), method)

    def run(
        self,
        task: "Task",
        outputs: Mapping[str, "Output"],
        *,
        metric: bool = False,
        rows: Path | None = None,
        rows_of: Callable[["Result"], Sequence[Mapping[str, Any]]] = _one_row,
        each: Callable[[str, "Result"], None] | None = None,
    ) -> None:
        """Run a task whose result includes :func:`edgel.batch.depth.summary`, and report on it.

        Args:
            metric: Whether it needs points in metres.
            rows: A JSON Lines file for what ``--json`` prints.
            rows_of: From a frame's result to its rows of JSON.
            each: Prints a frame's result, given its label. A command that has this needs no output.
        """
        from edgel.depth.camera import USUAL_FIELD_OF_VIEW

        if not (self.batch.json or rows or each or any(output.path for output in outputs.values())):
            message = "say where to save the result, or give --overlay or --json"
            raise click.BadParameter(message, param_hint="'-o'")
        files: dict[str, Any] = {"rows": rows, "also_read": [self.noise], "color": self.color}
        with self.batch.run(task, self.frames, self.reader, outputs, **files) as run:
            if metric:
                self.reader.check_points(run.plan.sources)
            assumed = False
            for label, result in run:
                assumed |= result["assumed_camera"]
                run.report([{"frame": label, **row} for row in rows_of(result)])
                if run.plan.single:
                    say(f"{label}: {_describe(result)}")
                if each is not None:
                    each(label, result)
            if assumed:
                view = f"{USUAL_FIELD_OF_VIEW:g}° field of view"
                say(f"No camera given: assumed a {view}, which is enough for edges.")


depth_options = group(
    "depth",
    DepthBatch,
    options.files("frames"),
    options.path(
        "--color",
        help="A picture aligned with the depth, which places its edges. For several frames, a folder of "
        "pictures under the frames' names.",
    ),
    options.depth_reader,
    click.option(
        "--noise",
        help="A file from 'edgel noise', a standard deviation, or kinect1, kinect2, azure_kinect or d435. "
        "By default it is estimated from each frame.",
    ),
    batch_options,
)


def _describe(result: "Result") -> str:
    text = f"{result['width']}x{result['height']} {result['kind']}"
    if not result["readings"]:
        return f"{text} with no readings at all."
    unit = "(unit unknown)" if result["unit"] is None else "px" if result["kind"] == "disparity" else "m"
    text += f" from {result['nearest']:.5g} to {result['farthest']:.5g} {unit}"
    text += f", noise {result['sigma']:.2g} at {result['median']:.4g}"
    found = [counted(result[key], key.replace("_", " ")[:-1]) for key in _COUNTS if key in result]
    return f"{text}; {', '.join(found)}."
