"""Jobs on a Dask cluster. Files travel with them, so the workers need no shared folder."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from edgel.atomic import atomic_path
from edgel.batch.jobs import Job, Result, Task, explanation
from edgel.errors import EdgelError
from edgel.extras import require
from edgel.io.guard import reading

CONNECT_SECONDS = 10
# How long a run waits with no sign of a worker. That is time for one to be restarted, and less than a minute.
PATIENCE_SECONDS = 35
# Workers report to the scheduler every 0.5 to 5 s, so a longer silence is worth a word.
_WORRY_SECONDS = 8
_POLL_SECONDS = 0.5
_CLOSE_SECONDS = 3

_log = logging.getLogger("edgel")


class ClusterLost(EdgelError):
    """No further frame can be done."""


class Cluster:
    """A connected scheduler.

    Dask itself waits for ever for a worker, and for minutes for a machine that has gone silent. So a thread
    watches the workers' heartbeats, and jobs give up when there are none.
    """

    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self._abandoned, self._staffed = threading.Event(), threading.Event()
        self._worried = threading.Lock()
        self._worker_seen = self._scheduler_seen = time.monotonic()
        # A daemon, since a call to a frozen scheduler never returns.
        threading.Thread(target=self._watch, daemon=True).start()

    @property
    def slots(self) -> int:
        """How many frames the workers take at once. It waits for the first worker."""
        while not self._staffed.wait(_POLL_SECONDS):
            self._check()
        return max(1, sum(self._client.nthreads().values()))

    def perform(self, task: Task, job: Job) -> Result:
        """Run a job on a worker and write its outputs here. Dask runs it again if the worker dies."""
        # A recording's frame is decoded here, since that may take a camera file from this machine.
        inputs = {role: value() if callable(value) else value for role, value in job.inputs.items()}
        files = {role: _content(path) for role, path in inputs.items() if isinstance(path, Path)}
        answer, written = self._call(task, replace(job, inputs=inputs), files)
        if isinstance(answer, str):
            raise EdgelError(answer)
        for role, content in written.items():
            with atomic_path(job.outputs[role]) as scratch:
                scratch.write_bytes(content)
        return answer

    def abandon(self) -> None:
        """Release the threads that are waiting for results."""
        self._abandoned.set()

    def _call(self, *arguments: Any) -> tuple[Result | str, dict[str, bytes]]:
        self._check()
        # Even fetching a finished result can hang, so that is left to a thread that nobody waits for.
        answers: list[Any] = []

        def fetch() -> None:
            try:
                answers.append(self._client.submit(_on_worker, *arguments, pure=False).result())
            except BaseException as error:
                answers.append(error)

        thread = threading.Thread(target=fetch, daemon=True)
        thread.start()
        while not answers:
            self._check()
            thread.join(_POLL_SECONDS)
        if isinstance(answers[0], BaseException):
            self._check()
            raise EdgelError(str(answers[0]) or type(answers[0]).__name__)
        self._worker_seen = self._scheduler_seen = time.monotonic()
        return answers[0]

    def _watch(self) -> None:
        latest = 0.0
        with suppress(Exception):  # The client was closed, which the jobs find out for themselves.
            while not self._abandoned.is_set():
                workers = self._client.scheduler_info()["workers"].values()
                self._scheduler_seen = time.monotonic()
                if (beat := max((worker["last_seen"] for worker in workers), default=0.0)) > latest:
                    latest, self._worker_seen = beat, time.monotonic()
                    self._staffed.set()
                self._abandoned.wait(_POLL_SECONDS)

    def _check(self) -> None:
        now, connected = time.monotonic(), self._client.status == "running"
        answers = connected and now - self._scheduler_seen < _WORRY_SECONDS
        trouble = f"the Dask scheduler at {self._address} {'has no workers' if answers else 'is gone'}"
        if self._abandoned.is_set() or not connected or now - self._worker_seen > PATIENCE_SECONDS:
            raise ClusterLost(f"{trouble}: when the cluster is back, the same command goes on from here")
        if now - self._worker_seen > _WORRY_SECONDS and self._worried.acquire(blocking=False):
            _log.warning("No word from any Dask worker: waiting up to %d s in all.", PATIENCE_SECONDS)


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    """The cluster whose scheduler listens at ``address``."""
    distributed = require("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise EdgelError(f"no Dask scheduler answers at {address}: {error}") from error
    cluster = Cluster(client, address)
    try:
        yield cluster
    finally:
        cluster.abandon()
        # Closing a client that has lost its scheduler logs a time-out that never happened.
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
        with suppress(OSError):  # That includes a time-out.
            client.close(timeout=_CLOSE_SECONDS)


def _content(path: Path) -> bytes:
    with reading(path, "a file") as file:
        return file.read_bytes()


def _on_worker(task: Task, job: Job, files: dict[str, bytes]) -> tuple[Result | str, dict[str, bytes]]:
    """The result and the outputs' bytes, or an error's message in the names that the user knows."""
    with TemporaryDirectory(prefix="edgel-") as folder:
        inputs = {role: Path(folder, role, job.inputs[role].name) for role in files}
        outputs = {role: Path(folder, f"out-{role}{path.suffix}") for role, path in job.outputs.items()}
        for role, content in files.items():
            inputs[role].parent.mkdir()
            inputs[role].write_bytes(content)
        try:
            result = task({**job.inputs, **inputs}, outputs, 1)
            return result, {role: path.read_bytes() for role, path in outputs.items()}
        except Exception as error:
            message = explanation(error)
    for copies, originals in ((inputs, job.inputs), (outputs, job.outputs)):
        for role, copy in copies.items():
            message = message.replace(str(copy), str(originals[role]))
    return message, {}
