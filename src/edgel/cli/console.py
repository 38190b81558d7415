"""Messages and progress, on stderr."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

# Without a terminal, progress is a line at each such share of the work.
_LOGGED_SHARE = 0.25


def printable(text: object) -> str:
    """Text with control characters spelt out, so that a file's name stays one line and stays text."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(text))


def say(message: str) -> None:
    """One line for the user."""
    print(printable(message), file=sys.stderr, flush=True)


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """``1 frame``, ``1,200 frames``."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


@contextmanager
def progress(what: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes how much is done. A ``total`` of 0 is unknown."""
    if not sys.stderr.isatty():
        yield _logged(what, total)
        return
    from rich.console import Console
    from rich.progress import Progress

    # Rich sends redirected stdout to its own console, which is right only if both are the terminal.
    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task(what, total=total or None)
        yield lambda done: bar.update(task, completed=done)


def _logged(what: str, total: float) -> Callable[[float], None]:
    reported = 0

    def update(done: float) -> None:
        nonlocal reported
        if done < total and int(done / total / _LOGGED_SHARE) > reported:
            reported = int(done / total / _LOGGED_SHARE)
            say(f"{what}: {done / total:.0%}")

    return update


@cache
def announce_compiling() -> None:
    """From now on, explain the wait if a kernel is not in Numba's cache."""
    from numba.core import event

    class Notice(event.Listener):
        def on_start(self, _: Any) -> None:
            _say_compiling()

        def on_end(self, _: Any) -> None:
            pass

    event.register("numba:compile", Notice())


@cache
def _say_compiling() -> None:
    say("Compiling kernels for this machine. This takes a little while, the first time only.")
