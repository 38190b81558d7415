"""The command line: it parses, calls and prints.

Each command imports what it needs when it runs, so that ``--help`` and usage errors are instant.
"""

import atexit
import gc
import os
import sys
from typing import Annotated

import typer

from edgel import __version__
from edgel.cli import demo, depth, evaluate, find, learn, plane, study, track
from edgel.cli.console import say
from edgel.errors import EdgelError

_ALLOCATIONS_PER_COLLECTION = 20_000

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)
for _command in (
    *(demo.demo, depth.jumps, depth.clean, depth.segment, depth.mesh, depth.noise),
    *(learn.learn, find.find, track.track, plane.plane, learn.show),
):
    app.command(no_args_is_help=_command is not demo.demo)(_command)
app.command("eval", no_args_is_help=True)(evaluate.evaluate)
app.command(no_args_is_help=True)(study.study)


@app.callback(no_args_is_help=True, invoke_without_command=True)
def _root(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    """Find where surfaces end in depth images, and find learned shapes in photographs or depth.

    Start with 'edgel demo'. Data goes to stdout and messages to stderr.
    """
    if version:
        print(f"edgel {__version__}")
        raise typer.Exit


def main() -> None:
    """Run the command line. Bad input ends in one line and exit status 1."""
    # The matrices here are tiny: BLAS threads would only take cores from the frames.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Numba's import makes a great many objects that live for good. Searching them for garbage, as they are
    # made and again at exit, would be a fifth of a short run.
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    atexit.register(gc.freeze)
    try:
        app(prog_name="edgel")
    except (EdgelError, OSError) as error:
        say(f"edgel: {error}")
        sys.exit(1)
    except MemoryError:
        say("edgel: out of memory: try fewer --threads, or a smaller image")
        sys.exit(1)
