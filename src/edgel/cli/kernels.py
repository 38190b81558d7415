"""Numba, made ready for one short run."""

import sys
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any

from edgel.cli.console import say

_BLAS = "scipy.linalg.cython_blas"


@cache
def prepare_kernels() -> None:
    """Shorten Numba's start, and from now on explain the wait if a kernel is not in its cache."""
    from numba.core import event

    class Notice(event.Listener):
        def on_start(self, _: Any) -> None:
            _say_compiling()

        def on_end(self, _: Any) -> None:
            pass

    event.register("numba:compile", Notice())
    _skip_blas_probe()


def _skip_blas_probe() -> None:
    """Numba imports all of SciPy's linear algebra to choose how to compile ``np.correlate``, which no kernel
    calls. That would be a fifth of a run on one frame."""
    if _BLAS not in sys.modules:
        sys.modules[_BLAS] = None  # type: ignore[assignment]
        with suppress(ImportError):
            import_module("numba.np.arraymath")
        del sys.modules[_BLAS]


@cache
def _say_compiling() -> None:
    say("Compiling kernels for this machine. This takes a little while, the first time only.")
