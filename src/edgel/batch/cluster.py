"""Jobs on a Dask cluster. Files travel with them, so the workers need no shared folder."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from edgel.atomic import atomic_path
from edgel.batch.jobs import Job, Outcome, Task, failure, perform
from edgel.errors import EdgelError
from edgel.extras import require

CONNECT_SECONDS = 10
# A batch with no workers would wait for ever, and say nothing.
FIRST_WORKER_SECONDS = 120


@dataclass(frozen=True)
class Cluster:
    """A connected scheduler, and how many frames its workers take at once."""

    executor: Executor
    slots: int

    def perform(self, task: Task, job: Job) -> Outcome:
        """Run a job on a worker and write its outputs here. Dask runs it again if the worker dies."""
        try:
            # A recording's frame is decoded here, since that may take a camera file from this machine.
            inputs = {role: value() if callable(value) else value for role, value in job.inputs.items()}
            files = {role: path.read_bytes() for role, path in inputs.items() if isinstance(path, Path)}
            future = self.executor.submit(_on_worker, task, replace(job, inputs=inputs), files)
            outcome, written = future.result()
            for role, content in written.items():
                with atomic_path(job.outputs[role]) as scratch:
                    scratch.write_bytes(content)
        except Exception as error:
            return failure(job, str(error) or type(error).__name__)
        return outcome


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    """The cluster whose scheduler listens at ``address``."""
    distributed = require("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise EdgelError(f"no Dask scheduler answers at {address}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=FIRST_WORKER_SECONDS)
        except TimeoutError as error:
            raise EdgelError(f"the Dask scheduler at {address} has no workers") from error
        yield Cluster(client.get_executor(pure=False), sum(client.nthreads().values()))


def _on_worker(task: Task, job: Job, files: dict[str, bytes]) -> tuple[Outcome, dict[str, bytes]]:
    with TemporaryDirectory(prefix="edgel-") as folder:
        inputs: dict[str, Any] = {role: Path(folder, role, job.inputs[role].name) for role in files}
        outputs = {role: Path(folder, f"out-{role}{path.suffix}") for role, path in job.outputs.items()}
        for role, content in files.items():
            inputs[role].parent.mkdir()
            inputs[role].write_bytes(content)
        outcome = perform(task, replace(job, inputs={**job.inputs, **inputs}, outputs=outputs), threads=1)
        if outcome.error is None:
            return outcome, {role: path.read_bytes() for role, path in outputs.items()}
    message = outcome.error.removeprefix(f"{job.label}: ")
    for copies, originals in ((inputs, job.inputs), (outputs, job.outputs)):
        for role, copy in copies.items():
            message = message.replace(str(copy), str(originals[role]))
    return failure(job, message), {}
