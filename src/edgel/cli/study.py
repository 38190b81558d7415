"""The command that runs the papers' experiments."""

from itertools import islice
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from edgel.cli import options
from edgel.cli.console import say
from edgel.cli.kernels import prepare_kernels
from edgel.errors import EdgelError
from edgel.studies import STUDIES

# The histograms have settled long before this many frames, which are all held in memory.
_MOST_FRAMES = 200


def study(
    name: Annotated[str, Argument(metavar="NAME", help=f"all, or one of: {', '.join(STUDIES)}.")],
    output: Annotated[Path, Option("--output", "-o", help="The folder for the figures and reports.")],
    frames: Annotated[
        list[Path] | None,
        Option(help="Your own depth frames, for the histograms: a file, folder or pattern."),
    ] = None,
    unit: options.Unit = None,
    camera: options.Camera = None,
    kind: options.Kind = None,
    topic: options.Topic = None,
) -> None:
    """Repeat the two papers' experiments.

    Each writes a figure, and a report with the paper's claim beside our measurement.
    """
    from edgel.batch.names import check_outputs
    from edgel.studies.runner import run_study

    if frames and name not in ("all", "histograms"):
        raise EdgelError("only the histograms study takes --frames")
    prepare_kernels()
    names = list(STUDIES) if name == "all" else [name]
    reader = options.reader(True, unit, camera, kind, topic)
    check_outputs([output / f"{each}.png" for each in names], [s.path for s in reader.sources(frames or ())])
    own = list(islice(reader.images(frames or ()), _MOST_FRAMES))
    for each in names:
        report = run_study(each, output, own)
        say(f"{report.path}: {report.title}")
        for finding in report.findings:
            print(f"{each}: {finding.verdict}: {finding.claim} Measured: {finding.measured}", flush=True)
