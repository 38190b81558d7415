"""Worker processes that compile side by side with this one."""

import subprocess
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from queue import Empty, Queue

from edgel.cli.kernels.signatures import Kernel


class Pool:
    """Shares kernels out among this process and ``workers`` others, which end when it is closed.

    A worker that fails costs only time: its kernel is compiled when it is first called.
    """

    def __init__(self, workers: int, finished: Callable[[], None] = lambda: None) -> None:
        self._queue: Queue[Kernel | None] = Queue()
        self._finished = finished
        # -P keeps the user's folder off the import path.
        command = [sys.executable, "-P", "-m", "edgel.cli.kernels.worker"]
        self._workers: list[subprocess.Popen[str]] = []
        with suppress(OSError):
            for _ in range(workers):
                pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
                worker = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=quiet, text=True)
                self._workers.append(worker)
        self._feeders = [threading.Thread(target=self._feed, args=[w], daemon=True) for w in self._workers]
        for feeder in self._feeders:
            feeder.start()

    def add(self, kernels: Iterable[Kernel]) -> None:
        """Set the workers to work."""
        for kernel in kernels:
            self._queue.put(kernel)

    def join(self, compile: Callable[[Kernel], None] = Kernel.compile) -> None:
        """Compile what is left here, and wait for what the workers have in hand."""
        with suppress(Empty):
            while (kernel := self._queue.get_nowait()) is not None:
                try:
                    compile(kernel)
                    self._finished()
                finally:
                    self._queue.task_done()
        self._queue.join()

    def close(self) -> None:
        """End the workers. Numba's cache takes no harm from that, since its files appear whole."""
        for worker in self._workers:
            worker.kill()
            self._queue.put(None)
        for worker, feeder in zip(self._workers, self._feeders, strict=True):
            feeder.join()
            with suppress(OSError, ValueError):
                worker.communicate()

    def _feed(self, worker: "subprocess.Popen[str]") -> None:
        assert worker.stdin is not None and worker.stdout is not None
        free = worker.stdout.readline()
        while free and (kernel := self._queue.get()) is not None:
            try:
                print(kernel.name, file=worker.stdin, flush=True)
                free = worker.stdout.readline()
            except OSError:
                free = ""
            self._finished()
            self._queue.task_done()
