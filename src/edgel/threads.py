"""Serial kernels run side by side. Numba's own ``parallel=True`` survives neither forks nor threads."""

import os
from collections import deque
from collections.abc import Callable, Iterable
from itertools import pairwise
from numbers import Integral
from threading import Thread
from typing import TypeVar

from edgel.errors import EdgelError

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count(threads: int | None) -> int:
    """The number asked for, or else the number of CPUs that this process may use."""
    if threads is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not isinstance(threads, Integral) or threads < 1:
        raise EdgelError(f"threads must be a whole number from 1 up, not {threads!r}")
    return int(threads)


def spread(work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> list[Result]:
    """``work`` on every item, in order. No thread outlives the call, so a later fork is safe."""
    items = list(items)
    if threads == 1 or len(items) < 2:
        return [work(item) for item in items]
    results: dict[int, Result] = {}
    errors: list[BaseException] = []
    waiting = deque(enumerate(items))

    def drain() -> None:
        try:
            for index, item in iter(lambda: _next(waiting), None):
                results[index] = work(item)
        except BaseException as error:
            waiting.clear()
            errors.append(error)

    # The caller works too, which saves starting one thread and waking from a wait.
    helpers = [Thread(target=drain) for _ in range(min(threads, len(items)) - 1)]
    try:
        for helper in helpers:
            helper.start()
        drain()
    finally:
        waiting.clear()
        for helper in filter(Thread.is_alive, helpers):
            helper.join()
    if errors:
        raise errors[0]
    return [results[index] for index in range(len(items))]


def _next(waiting: deque[Item]) -> Item | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


def bands(length: int, count: int) -> list[tuple[int, int]]:
    """At most ``count`` nearly equal ``(start, stop)`` runs that cover ``range(length)``."""
    count = max(1, min(count, length))
    return list(pairwise(length * index // count for index in range(count + 1)))
