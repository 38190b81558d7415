"""A task run over a command's frames, with progress, its failures reported as they come."""

import sys
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import click

from edgel.cli import options
from edgel.cli.command import group
from edgel.cli.console import Failures, counted, progress, say
from edgel.errors import EdgelError

if TYPE_CHECKING:
    from edgel.batch.inputs import Reader
    from edgel.batch.jobs import Result, Task
    from edgel.batch.outputs import Output
    from edgel.batch.plan import Plan
    from edgel.io.results import JsonLinesWriter


@dataclass(frozen=True)
class Batch:
    """The options of every command that works frame by frame."""

    json: bool
    overwrite: bool
    threads: int | None
    scheduler: str | None

    def run(
        self,
        task: "Task",
        names: Sequence[Path],
        reader: "Reader",
        outputs: Mapping[str, "Output"],
        *,
        rows: Path | None = None,
        also_written: Sequence["Output"] = (),
        also_read: Sequence[Path | str | None] = (),
        color: Path | None = None,
    ) -> "Run":
        """Check the outputs, and make ready to run ``task`` on the frames that ``names`` stand for.

        Args:
            outputs: By role, what the task writes for each frame.
            rows: A JSON Lines file for all that is passed to :meth:`Run.report`.
            also_written, also_read: The command's other files.
        """
        from edgel.batch.outputs import Output
        from edgel.batch.plan import Plan

        if rows is not None and rows.suffix.lower() == ".csv":
            raise EdgelError(f"{rows}: results are saved as JSON Lines: name it .jsonl")
        results = [Output(rows, "results", ".jsonl"), *also_written]
        plan = Plan(
            names,
            reader,
            outputs,
            results=results,
            also_read=also_read,
            color=color,
            overwrite=self.overwrite,
        )
        if plan.skipped:
            say(f"Left out {counted(plan.skipped, 'file')} that an earlier run wrote to the output folder.")
        return Run(self, plan, task, rows)


batch_options = group(
    "batch",
    Batch,
    options.json,
    options.overwrite,
    options.threads,
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers."),
)


class Run:
    """A context manager: iterate over it for each good frame's label and result, in order.

    Leaving it sums up the batch, and exits with status 1 if any frame failed.
    """

    def __init__(self, batch: Batch, plan: "Plan", task: "Task", rows: Path | None) -> None:
        self.plan = plan
        self._batch, self._task, self._rows = batch, task, rows
        self._done, self._reused, self._failures = 0, 0, Failures()
        self._stack = ExitStack()
        self._writer: JsonLinesWriter | None = None

    def __enter__(self) -> Self:
        return self

    def __iter__(self) -> Iterator[tuple[str, "Result"]]:
        from edgel.io.results import JsonLinesWriter

        frames = self._single() if self.plan.single else self._many()
        for frame in self._stack.enter_context(closing(frames)):
            # An earlier file is not touched until there is a frame to put in its place.
            if self._rows is not None and self._writer is None:
                self._writer = self._stack.enter_context(JsonLinesWriter(self._rows))
            yield frame

    def report(self, records: Sequence[Mapping[str, Any]]) -> None:
        """Save one frame's rows, and print them if ``--json`` was given."""
        from edgel.io.results import json_line

        if self._writer is not None:
            self._writer.write(records)
        if self._batch.json:
            for record in records:
                print(json_line(record), flush=True)

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._stack.close()
        if kind is None and not self.plan.single:
            self._sum_up()

    def _sum_up(self) -> None:
        reused = f", {self._reused:,} of them by an earlier run" if self._reused else ""
        say(f"{counted(self._done, 'frame')} done{reused}; {self._failures.count:,} failed.")
        if self._failures.count:
            sys.exit(1)

    def _single(self) -> "Generator[tuple[str, Result], None, None]":
        from edgel.batch.run import run_batch, run_one

        journal = self.plan.journal(self._task)
        for job in self.plan.jobs():
            if self._batch.scheduler is None:
                outcome = run_one(self._task, job, journal, self._batch.threads)
            else:
                [outcome] = run_batch(self._task, [job], journal, scheduler=self._batch.scheduler)
            if outcome.result is None:
                raise EdgelError(outcome.error)
            yield outcome.label, outcome.result

    def _many(self) -> "Generator[tuple[str, Result], None, None]":
        from edgel.batch.run import run_batch

        journal, batch = self.plan.journal(self._task), self._batch
        outcomes = run_batch(self._task, self.plan.jobs(), journal, batch.threads, batch.scheduler)
        with closing(outcomes), progress("Frames", self.plan.count) as update:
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
            self._sum_up()
