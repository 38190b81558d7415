"""The commands on depth frames."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgel.cli import options
from edgel.cli.command import command
from edgel.cli.console import counted, say
from edgel.cli.depth_batch import DepthBatch, depth_options

if TYPE_CHECKING:
    from edgel.batch.inputs import Reader

# The spread of a still sequence is known well enough from this many frames.
_MOST_NOISE_FRAMES = 30


@command()
@options.output("The edge mask: 255 on the nearer side of each jump.")
@options.path("--probability", help="Save the probability: 0 to 255 in .png, exact in .npy or .tiff.")
@options.path("--overlay", help="Draw the edges on the depth.")
@options.path("--occluded", help="Save the mask of the farther side.")
@options.path("--creases", help="Save the creases: 128 convex, 255 concave.")
@click.option(
    "--method",
    type=click.Choice(["window", "pair"]),
    default="window",
    help="pair is the paper's two-pixel detector.",
)
@depth_options
def jumps(
    depth: DepthBatch, output: Path | None, overlay: Path | None, method: str, **maps: Path | None
) -> None:
    """Find where surfaces end in depth frames.

    FRAMES are depth files, folders, quoted patterns or recordings. For several, each output is a folder.
    """
    from edgel.batch.depth import JumpsTask
    from edgel.batch.outputs import Output

    outputs = {role: Output(path, "edges") for role, path in sorted({"mask": output, **maps}.items())}
    depth.run(JumpsTask(depth.detector(method)), outputs | {"overlay": Output(overlay, "drawing")})


@command()
@options.output("The cleaned frame, in the input's own format and unit.")
@options.path("--overlay", help="Draw the removed pixels on the depth.")
@depth_options
def clean(depth: DepthBatch, output: Path | None, overlay: Path | None) -> None:
    """Remove flying pixels, and leave all others as they are.

    FRAMES are depth files, folders, quoted patterns or recordings. For several, each output is a folder.
    """
    from edgel.batch.depth import CleanTask
    from edgel.batch.outputs import Output

    outputs = {"cleaned": Output(output, "depth", None), "overlay": Output(overlay, "drawing")}
    depth.run(CleanTask(depth.detector()), outputs)


@command()
@options.output("The labels: a 16-bit number for each segment, 0 for none.")
@options.path("--overlay", help="A coloured picture of the segments.")
@depth_options
def segment(depth: DepthBatch, output: Path | None, overlay: Path | None) -> None:
    """Part depth frames into connected surfaces.

    They end at jumps and concave creases. One thing may have several, and a flat one may join its table:
    for whole things, see 'edgel objects'.

    FRAMES are depth files, folders, quoted patterns or recordings. For several, each output is a folder.
    """
    from edgel.batch.depth import SegmentTask
    from edgel.batch.outputs import Output

    outputs = {"labels": Output(output, "labels"), "overlay": Output(overlay, "drawing")}
    depth.run(SegmentTask(depth.detector()), outputs)
    if output is not None and overlay is None:
        say("The labels are small numbers, so they look black. --overlay draws them in colour.")


@command()
@options.output("The .ply file, in metres.", required=True)
@options.flag("--points", "Save a point cloud, without triangles.")
@depth_options
def mesh(depth: DepthBatch, output: Path, points: bool) -> None:
    """Make a mesh in which no triangle bridges a jump.

    It has normals, and with --color colours. It needs the unit and the camera, from the file or the options.

    FRAMES are depth files, folders, quoted patterns or recordings. For several, the output is a folder.
    """
    from edgel.batch.depth import MeshTask
    from edgel.batch.outputs import Output

    depth.run(MeshTask(depth.detector(), not points), {"mesh": Output(output, "mesh", ".ply")}, metric=True)


@command()
@options.files("frames")
@options.output("Save the model, for --noise.")
@options.path("--plot", help="Plot the noise against the depth.")
@options.depth_reader
@options.overwrite
def noise(
    frames: Sequence[Path], output: Path | None, plot: Path | None, reader: "Reader", overwrite: bool
) -> None:
    """Measure a sensor's noise.

    FRAMES are one frame, or a sequence in which neither the camera nor the scene moves.
    """
    from edgel.batch.outputs import Output, check_outputs
    from edgel.depth.noise.estimate import estimate_noise
    from edgel.io.guard import naming
    from edgel.io.noise import save_noise

    inputs = [reader.camera, *(source.path for source in reader.sources(frames))]
    check_outputs([Output(output, "noise", ".json"), Output(plot, "drawing")], inputs, overwrite)
    sequence = list(islice(reader.images(frames), _MOST_NOISE_FRAMES))
    with naming(frames[0]):
        model = estimate_noise(sequence)
    if plot is not None:
        from edgel.draw.plots import noise_plot, save_figure

        save_figure(plot, noise_plot(model))
    if output is not None:
        save_noise(output, model)
    shown = "m" if model.metric and model.kind in ("depth", "range") else "stored values"
    still = ", taken to be of a still scene" if len(sequence) > 1 else ""
    say(f"From {counted(len(sequence), 'frame')}{still}, in {shown}.")
    say(f"Blur {model.blur:.2f} px; noise correlated over {model.correlation:.2f} px.")
    print(f"{model.kind:>12} {'sigma':>12} {'step':>12}")
    for value in model.values:
        print(f"{value:12.5g} {float(model.sigma(value)):12.4g} {float(model.step(value)):12.4g}")
