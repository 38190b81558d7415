"""The batch loop."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

from edgel.batch import cluster
from edgel.batch.jobs import Job, Outcome, Task, failure, perform
from edgel.batch.journal import Journal
from edgel.errors import EdgelError
from edgel.threads import thread_count

# Frames in flight for each thread: one at work and one ready, so a slow frame does not idle the others.
LOOK_AHEAD = 2


def run_batch(
    task: Task,
    jobs: Iterable[Job],
    journal: Journal | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
) -> Generator[Outcome, None, None]:
    """Yield each job's outcome, in order. Jobs are drawn only as fast as they finish.

    Args:
        journal: Where finished frames are noted and looked up.
        threads: How many frames to work on at once on this machine, each on one thread.
        scheduler: The address of a Dask scheduler whose workers are to do the work instead.
    """
    with ExitStack() as stack:
        work: Callable[[Job], Outcome]
        if scheduler is None:
            slots, work = thread_count(threads), partial(perform, task, threads=1)
        else:
            remote = stack.enter_context(cluster.connect(scheduler))
            slots, work = LOOK_AHEAD * remote.slots, partial(remote.perform, task)
        pool = ThreadPoolExecutor(slots)
        # A remote job may never return, and closing the client is what releases it.
        stack.callback(pool.shutdown, wait=scheduler is None, cancel_futures=True)
        yield from _in_order(pool, partial(_once, work, journal), jobs, LOOK_AHEAD * slots)


def _once(work: Callable[[Job], Outcome], journal: Journal | None, job: Job) -> Outcome:
    if job.error is not None:
        return failure(job, job.error)
    if journal is not None and (earlier := journal.recall(job)) is not None:
        return Outcome(job.label, earlier, reused=True)
    outcome = work(job)
    if journal is not None and outcome.result is not None:
        try:
            journal.record(job, outcome.result)
        except EdgelError as error:
            return failure(job, str(error))
    return outcome


def _in_order(
    executor: Executor, work: Callable[[Job], Outcome], jobs: Iterable[Job], in_flight: int
) -> Iterator[Outcome]:
    pending: deque[Future[Outcome]] = deque()
    for job in jobs:
        pending.append(executor.submit(work, job))
        if len(pending) >= in_flight:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()
