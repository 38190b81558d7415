"""The batch loop."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from edgel.atomic import atomic_path
from edgel.batch.cluster import ClusterLost, connect
from edgel.batch.jobs import Job, Outcome, Result, Task, failure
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
        cluster = None if scheduler is None else stack.enter_context(connect(scheduler))
        slots = thread_count(threads) if cluster is None else LOOK_AHEAD * cluster.slots
        pool = ThreadPoolExecutor(slots)
        stack.callback(pool.shutdown, cancel_futures=True)
        work = partial(_here, task, 1) if cluster is None else partial(cluster.perform, task)
        if cluster is not None:
            stack.callback(cluster.abandon)
        yield from _in_order(pool, partial(_once, work, journal), jobs, LOOK_AHEAD * slots)


def run_one(task: Task, job: Job, journal: Journal | None, threads: int | None) -> Outcome:
    """A job that has all the threads to itself."""
    return _once(partial(_here, task, threads), journal, job)


def _here(task: Task, threads: int | None, job: Job) -> Result:
    return task(job.inputs, job.outputs, threads)


def _once(work: Callable[[Job], Result], journal: Journal | None, job: Job) -> Outcome:
    """Whatever goes wrong with one job, none of its outputs is touched and the batch goes on."""
    try:
        if job.error is not None:
            raise EdgelError(job.error)
        if journal is not None:
            if (earlier := journal.recall(job)) is not None:
                return Outcome(job.label, earlier, reused=True)
            journal.check(job)
        with ExitStack() as stack:
            scratch = {role: stack.enter_context(atomic_path(path)) for role, path in job.outputs.items()}
            result = work(replace(job, outputs=scratch))
            if journal is not None:
                journal.record(job, scratch, result)
    except ClusterLost:
        raise
    except Exception as error:
        return failure(job, error)
    return Outcome(job.label, result)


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
