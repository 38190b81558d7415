"""Numba, made ready for one short run."""

from functools import cache
from typing import Any

from edgel.cli.console import say


@cache
def prepare_kernels() -> None:
    """From now on, explain the wait if a kernel is not in its cache."""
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
