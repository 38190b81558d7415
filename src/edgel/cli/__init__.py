"""The command line: it parses, calls and prints.

Each command imports what it needs when it runs, so that ``--help`` and usage errors are instant.
"""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from edgel import __version__
from edgel.cli import compile, demo, depth, evaluate, find, inspect, learn, objects, plane, show, study, track
from edgel.cli.console import say
from edgel.errors import EdgelError

# In the order that ``--help`` lists them.
COMMANDS = (
    demo.demo,
    depth.jumps,
    depth.clean,
    depth.segment,
    objects.objects,
    depth.mesh,
    depth.noise,
    learn.learn,
    find.find,
    inspect.inspect,
    track.track,
    plane.plane,
    show.show,
    evaluate.evaluate,
    study.study,
    compile.compile_kernels,
)
_ALLOCATIONS_PER_COLLECTION = 50_000


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=_Commands, commands=COMMANDS, context_settings={"help_option_names": ["--help", "-h"]})
@click.version_option(__version__, message="edgel %(version)s", help="Print the version.")
def app() -> None:
    """Find where surfaces end in depth images, and find learned shapes in photographs or depth.

    Start with 'edgel demo'. Data goes to stdout and messages to stderr.
    """


def main() -> None:
    """Run the command line. Bad input ends in one line and exit status 1."""
    # The matrices here are tiny: BLAS threads would only take cores from the frames.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Numba's import makes a great many objects that live for good. Searching them for garbage, as they are
    # made and again at exit, would be a fifth of a short run.
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    atexit.register(gc.freeze)
    try:
        with _orderly_stop():
            app(prog_name="edgel")
    except (EdgelError, OSError) as error:
        say(f"edgel: {error}")
        sys.exit(1)
    except MemoryError:
        say("edgel: out of memory: try fewer --threads, or a smaller image")
        sys.exit(1)


@contextmanager
def _orderly_stop() -> Iterator[None]:
    """Let Ctrl-C, ``kill`` and a closed terminal unwind the command, which closes its files."""

    def stop(number: int, _: object) -> None:
        sys.exit(128 + number)

    signals = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    # What is ignored, as under nohup, stays so.
    earlier = {one: signal.signal(one, stop) for one in signals if signal.getsignal(one) != signal.SIG_IGN}
    try:
        yield
    finally:
        for one, handler in earlier.items():
            signal.signal(one, handler)
