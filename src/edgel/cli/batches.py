"""A plan run with progress, its failures reported as they come."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import typer

from edgel.batch.jobs import Result, Task, perform
from edgel.batch.journal import Journal
from edgel.batch.plan import Plan
from edgel.batch.run import run_batch
from edgel.cli.console import Failures, counted, progress, say
from edgel.cli.kernels import prepare_kernels
from edgel.errors import EdgelError


class Run:
    """Iterate for each good frame's label and result, in order; then :meth:`finish`.

    Args:
        results: The file that gathers all frames' results, if there is one. A run can resume if it writes
            that, or folders.
    """

    def __init__(
        self, plan: Plan, task: Task, threads: int | None, scheduler: str | None, results: Path | None = None
    ) -> None:
        self._plan, self._task, self._threads, self._scheduler = plan, task, threads, scheduler
        homes = [*plan.folders, *([] if results is None else [results.parent])]
        self._journal = Journal(homes[0], task) if homes and not plan.single else None
        self._done, self._reused, self._failures = 0, 0, Failures()
        prepare_kernels()

    def __iter__(self) -> Iterator[tuple[str, Result]]:
        return self._single() if self._plan.single else self._many()

    def finish(self) -> None:
        """Sum up a batch, and exit with status 1 if any frame failed."""
        if self._plan.single:
            return
        self._plan.tidy()
        reused = f", {self._reused:,} of them by an earlier run" if self._reused else ""
        say(f"{counted(self._done, 'frame')} done{reused}; {self._failures.count:,} failed.")
        if self._failures.count:
            raise typer.Exit(1)

    def _single(self) -> Iterator[tuple[str, Result]]:
        for job in self._plan.jobs():
            if self._scheduler is None and job.error is None:
                outcome = perform(self._task, job, self._threads)
            else:
                [outcome] = run_batch(self._task, [job], scheduler=self._scheduler)
            if outcome.result is None:
                raise EdgelError(outcome.error)
            yield outcome.label, outcome.result

    def _many(self) -> Iterator[tuple[str, Result]]:
        outcomes = run_batch(self._task, self._plan.jobs(), self._journal, self._threads, self._scheduler)
        with closing(outcomes), progress("Frames", self._plan.count) as update:
            for count, outcome in enumerate(outcomes, 1):
                update(count)
                if outcome.result is None:
                    self._failures.add(outcome.label, str(outcome.error))
                else:
                    self._failures.end_run()
                    self._done += 1
                    self._reused += outcome.reused
                    yield outcome.label, outcome.result
        self._failures.end_run()
        if not self._done:
            # Leaving from here keeps an earlier results file from being replaced by an empty one.
            self.finish()
