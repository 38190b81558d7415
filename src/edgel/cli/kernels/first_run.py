"""When a kernel is not in the cache, a command says so and compiles the whole of its stage."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING, Any

from numba.core import event

from edgel.cli.console import say
from edgel.errors import EdgelError
from edgel.threads import thread_count

if TYPE_CHECKING:
    from edgel.cli.kernels.pool import Pool
    from edgel.cli.kernels.signatures import Kernel

# Each takes about 200 MB, and a stage has too few kernels for more to help.
_MOST_PROCESSES = 4


@contextmanager
def compiling_ahead(threads: int | None) -> Iterator[None]:
    """Within the block, the first kernel of a stage to be compiled brings the others with it."""
    processes = min(thread_count(threads), _MOST_PROCESSES)
    with closing(_FirstRun(processes - 1)) as listener, event.install_listener("numba:compile", listener):
        yield


class _FirstRun(event.Listener):
    """Numba calls this under its compiler's lock, so on one thread at a time."""

    def __init__(self, workers: int) -> None:
        self._workers, self._depth = workers, 0
        self._pool: Pool | None = None
        self._left: list[Kernel] | None = None

    def on_start(self, compilation: Any) -> None:
        self._depth += 1
        dispatcher = compilation.data["dispatcher"]
        if self._depth > 1:
            return
        from edgel.cli.kernels.pool import Pool
        from edgel.cli.kernels.signatures import all_kernels

        if self._left is None:
            self._left, cached = all_kernels(), dispatcher.stats.cache_path is not None
            say(
                "Compiling kernels for this machine, the first time only. 'edgel compile' does all at once."
                if cached
                else "Compiling kernels, which cannot be saved: set NUMBA_CACHE_DIR to a writable folder."
            )
            self._pool = Pool(self._workers) if cached and self._workers else None
        name = f"{dispatcher.py_func.__module__}:{dispatcher.py_func.__name__}"
        stages = {kernel.stage for kernel in self._left if kernel.name == name}
        if self._pool is not None:
            self._pool.add(kernel for kernel in self._left if kernel.stage in stages and kernel.name != name)
        self._left = [kernel for kernel in self._left if kernel.stage not in stages]

    def on_end(self, compilation: Any) -> None:
        # Without a signature, the compilation was interrupted.
        if self._depth == 1 and self._pool is not None and compilation.data["dispatcher"].signatures:
            self._pool.join(_try_to_compile)
        self._depth -= 1

    def close(self) -> None:
        if self._pool is not None:
            self._pool.close()


def _try_to_compile(kernel: "Kernel") -> None:
    """A list that is out of date costs a command only time."""
    with suppress(EdgelError):
        kernel.compile()
