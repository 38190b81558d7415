"""The command that runs the papers' experiments."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgel.cli import options
from edgel.cli.command import command
from edgel.cli.console import say
from edgel.errors import EdgelError
from edgel.studies import STUDIES

if TYPE_CHECKING:
    from edgel.batch.inputs import Reader

# The histograms have settled long before this many frames, which are all held in memory.
_MOST_FRAMES = 200


@command(epilog=f"NAME is all, or one of: {', '.join(STUDIES)}.")
@click.argument("name")
@options.output("The folder for the figures and reports.", required=True)
@options.path(
    "--frames", multiple=True, help="Your own depth frames, for the histograms: a file, folder or pattern."
)
@options.depth_reader
@options.overwrite
def study(name: str, output: Path, frames: Sequence[Path], reader: "Reader", overwrite: bool) -> None:
    """Repeat the two papers' experiments.

    Each writes a figure, and a report with the paper's claim beside our measurement.
    """
    from edgel.batch.outputs import Output, check_outputs
    from edgel.studies.runner import run_study

    if frames and name not in ("all", "histograms"):
        raise EdgelError("only the histograms study takes --frames")
    names = list(STUDIES) if name == "all" else [name]
    figures = [Output(output / f"{each}.png", "drawing") for each in names]
    reports = [Output(output / f"{each}.md", "results", ".md") for each in names]
    check_outputs([*figures, *reports], [source.path for source in reader.sources(frames)], overwrite)
    own = list(islice(reader.images(frames), _MOST_FRAMES))
    for each in names:
        report = run_study(each, output, own)
        say(f"{report.path}: {report.title}")
        for finding in report.findings:
            print(f"{each}: {finding.verdict}: {finding.claim} Measured: {finding.measured}", flush=True)
