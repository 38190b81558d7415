"""Messages and progress, on stderr."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Without a terminal, progress is a line at each such share of the work, after the first few seconds.
_LOGGED_SHARE = 0.25
_QUIET_SECONDS = 2
# Of the frames in a row that fail for one reason, this many get a line each.
_MOST_REPEATS = 3


def printable(text: object) -> str:
    """Text with control characters spelt out, so that a file's name stays one line and stays text."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(text))


def say(message: str) -> None:
    """One line for the user."""
    print(printable(message), file=sys.stderr, flush=True)


@contextmanager
def library_remarks() -> Iterator[None]:
    """Say what edgel's modules log, as other messages are said."""
    import logging

    class Remarks(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            say(record.getMessage())

    handler = Remarks(logging.WARNING)
    logging.getLogger("edgel").addHandler(handler)
    try:
        yield
    finally:
        logging.getLogger("edgel").removeHandler(handler)


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """``1 frame``, ``1,200 frames``."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


class Failures:
    """Reports frames that fail. A setting that is wrong for all of them takes a few lines, not thousands."""

    def __init__(self) -> None:
        self.count = 0
        self._reason, self._repeats, self._latest = "", 0, ""

    def add(self, label: str, message: str) -> None:
        """Report the frame now, or as part of a run of like failures."""
        reason = re.sub(r"\d[\d.]*", "", message.removeprefix(label))
        if reason != self._reason:
            self.end_run()
        self.count += 1
        self._reason, self._repeats, self._latest = reason, self._repeats + 1, label
        if self._repeats <= _MOST_REPEATS:
            say(f"edgel: {message}")

    def end_run(self) -> None:
        """Call at each good frame, and after the last frame."""
        if (unsaid := self._repeats - _MOST_REPEATS) > 0:
            say(f"edgel: and likewise {counted(unsaid, 'more frame')} in a row, up to {self._latest}")
        self._repeats = 0


@contextmanager
def progress(what: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes how much is done. A ``total`` of 0 is unknown."""
    if not sys.stderr.isatty():
        yield _logged(what, total)
        return
    from rich.console import Console
    from rich.progress import Progress

    # Rich sends redirected stdout to its own console, which is right only if both are the terminal.
    console = Console(stderr=True, soft_wrap=True)
    with Progress(console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task(what, total=total or None)
        yield lambda done: bar.update(task, completed=done)


def _logged(what: str, total: float) -> Callable[[float], None]:
    reported, start = 0, time.monotonic()

    def update(done: float) -> None:
        nonlocal reported
        waited = time.monotonic() - start > _QUIET_SECONDS
        if waited and done < total and int(done / total / _LOGGED_SHARE) > reported:
            reported = int(done / total / _LOGGED_SHARE)
            say(f"{what}: {done / total:.0%}")

    return update
