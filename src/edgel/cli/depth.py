"""The commands on depth frames."""

from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import BadParameter, Option

from edgel.cli import options
from edgel.cli.console import counted, say
from edgel.cli.kernels import prepare_kernels

if TYPE_CHECKING:
    from edgel.batch.inputs import Reader

# The spread of a still sequence is known well enough from this many frames.
_MOST_NOISE_FRAMES = 30


def _output(what: str) -> Any:
    return Option("--output", "-o", help=f"{what} For several frames, a folder.")


def jumps(
    frames: options.DepthFrames,
    output: Annotated[Path | None, _output("The edge mask: 255 on the nearer side of each jump.")] = None,
    probability: Annotated[
        Path | None, Option(help="Save the probability: 0 to 255 in .png, exact in .npy or .tiff.")
    ] = None,
    overlay: Annotated[Path | None, Option(help="Draw the edges on the depth.")] = None,
    occluded: Annotated[Path | None, Option(help="Save the mask of the farther side.")] = None,
    creases: Annotated[Path | None, Option(help="Save the creases: 128 convex, 255 concave.")] = None,
    method: Annotated[
        Literal["window", "pair"], Option(help="pair is the paper's two-pixel detector.")
    ] = "window",
    unit: options.Unit = None,
    camera: options.Camera = None,
    kind: options.Kind = None,
    topic: options.Topic = None,
    noise: options.Noise = None,
    json: options.Json = False,
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Find where surfaces end in depth frames."""
    paths = {"probability": probability, "overlay": overlay, "occluded": occluded, "creases": creases}
    reader = options.reader(True, unit, camera, kind, topic)
    _run(frames, reader, noise, {"mask": output, **paths}, json, threads, scheduler, method=method)


def clean(
    frames: options.DepthFrames,
    output: Annotated[Path | None, _output("The cleaned frame, in the input's own format and unit.")] = None,
    overlay: Annotated[Path | None, Option(help="Draw the removed pixels on the depth.")] = None,
    unit: options.Unit = None,
    camera: options.Camera = None,
    kind: options.Kind = None,
    topic: options.Topic = None,
    noise: options.Noise = None,
    json: options.Json = False,
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Remove flying pixels, and leave all others as they are."""
    reader = options.reader(True, unit, camera, kind, topic)
    _run(frames, reader, noise, {"cleaned": output, "overlay": overlay}, json, threads, scheduler)


def segment(
    frames: options.DepthFrames,
    output: Annotated[
        Path | None, _output("The labels: a 16-bit number for each segment, 0 for none.")
    ] = None,
    overlay: Annotated[Path | None, Option(help="A coloured picture of the segments.")] = None,
    unit: options.Unit = None,
    camera: options.Camera = None,
    kind: options.Kind = None,
    topic: options.Topic = None,
    noise: options.Noise = None,
    json: options.Json = False,
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Part depth frames into objects, at jumps and concave creases."""
    reader = options.reader(True, unit, camera, kind, topic)
    _run(frames, reader, noise, {"labels": output, "overlay": overlay}, json, threads, scheduler)
    if output is not None and overlay is None:
        say("The labels are small numbers, so they look black. --overlay draws them in colour.")


def mesh(
    frames: options.DepthFrames,
    output: Annotated[Path, _output("The .ply file, in metres.")],
    color: Annotated[
        Path | None,
        Option(help="A picture aligned with the depth, or a folder of them under the same names."),
    ] = None,
    points: Annotated[bool, Option("--points", help="Save a point cloud, without triangles.")] = False,
    unit: options.Unit = None,
    camera: options.Camera = None,
    kind: options.Kind = None,
    topic: options.Topic = None,
    noise: options.Noise = None,
    json: options.Json = False,
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Make a mesh in which no triangle bridges a jump.

    It needs the unit and the camera, from the file or from the options.
    """
    reader = options.reader(True, unit, camera, kind, topic)
    _run(frames, reader, noise, {"mesh": output}, json, threads, scheduler, color, faces=not points)


def noise(
    frames: options.DepthFrames,
    output: Annotated[Path | None, Option("--output", "-o", help="Save the model, for --noise.")] = None,
    plot: Annotated[Path | None, Option(help="Plot the noise against the depth.")] = None,
    unit: options.Unit = None,
    camera: options.Camera = None,
    kind: options.Kind = None,
    topic: options.Topic = None,
) -> None:
    """Measure a sensor's noise.

    Give one frame, or a sequence in which neither the camera nor the scene moves.
    """
    from edgel.batch.names import check_not_a_frame, check_outputs
    from edgel.depth.noise.estimate import estimate_noise
    from edgel.io.guard import naming
    from edgel.io.noise import save_noise

    reader = options.reader(True, unit, camera, kind, topic)
    check_not_a_frame(output, "name it such as noise.json, or draw it with --plot")
    check_outputs([output, plot], [camera, *(source.path for source in reader.sources(frames))])
    prepare_kernels()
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


def _run(
    frames: list[Path],
    reader: "Reader",
    noise: str | None,
    paths: dict[str, Path | None],
    json: bool,
    threads: int | None,
    scheduler: str | None,
    colors: Path | None = None,
    **settings: Any,
) -> None:
    """The first of ``paths`` is the command's own product, which ``-o`` names."""
    if not json and not any(paths.values()):
        raise BadParameter("say where to save the result, or give --overlay or --json", param_hint="'-o'")
    from edgel.batch.plan import Plan, Target
    from edgel.batch.tasks import DepthTask
    from edgel.cli.batches import Run
    from edgel.depth.camera import USUAL_FIELD_OF_VIEW
    from edgel.io.results import json_line

    suffixes = {"cleaned": None, "mesh": ".ply"}
    targets = {role: Target(path, suffixes.get(role, ".png")) for role, path in paths.items()}
    plan = Plan(frames, reader, targets, also_read=[noise], colors=colors)
    task = DepthTask(next(iter(paths)), reader, options.noise_model(noise), **settings)
    run = Run(plan, task, threads, scheduler)
    assumed = False
    for label, result in run:
        assumed |= result["assumed_camera"]
        if json:
            print(json_line({"frame": label, **result}), flush=True)
        if plan.single:
            say(f"{label}: {_describe(result)}")
    if assumed:
        say(f"No camera given: assumed a {USUAL_FIELD_OF_VIEW:g}° field of view, which is enough for edges.")
    run.finish()


def _describe(result: dict[str, Any]) -> str:
    text = f"{result['width']}x{result['height']} {result['kind']}"
    if not result["readings"]:
        return f"{text} with no readings at all."
    unit = "(unit unknown)" if result["unit"] is None else "px" if result["kind"] == "disparity" else "m"
    text += f" from {result['nearest']:.5g} to {result['farthest']:.5g} {unit}"
    text += f", noise {result['sigma']:.2g} at {result['median']:.4g}"
    counts = ("edge_pixels", "flying_pixels", "segments", "points", "triangles")
    found = [counted(result[key], key.replace("_", " ")[:-1]) for key in counts if key in result]
    return f"{text}; {', '.join(found)}."
