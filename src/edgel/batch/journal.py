"""Which frames are finished, so that a run that was killed can go on."""

import hashlib
import json
import os
import pickle
from collections.abc import Iterable
from pathlib import Path

from edgel import __version__
from edgel.batch.jobs import Job, Result, Task
from edgel.errors import EdgelError

FOLDER = ".edgel-done"


def file_stamp(paths: Iterable[Path]) -> str:
    """Text that changes whenever one of the files does. Copying can fake the mtime, but not the ctime."""
    states = [path.stat() for path in paths]
    return ";".join(f"{state.st_size},{state.st_mtime_ns},{state.st_ctime_ns}" for state in states)


class Journal:
    """One small record per finished frame: memory stays flat, and a torn record is ignored."""

    def __init__(self, folder: Path, task: Task) -> None:
        self.folder = folder / FOLDER
        self._settings = hashlib.sha256(pickle.dumps((__version__, task))).hexdigest()

    def recall(self, job: Job) -> Result | None:
        """The job's earlier result, if its settings, its inputs and its outputs are all unchanged."""
        try:
            record = json.loads(self._path(job).read_bytes())
            return record["result"] if record["state"] == self._state(job) else None
        except (OSError, ValueError, LookupError, TypeError):
            return None

    def record(self, job: Job, result: Result) -> None:
        """Note that the job's outputs are written."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._path(job).write_bytes(json.dumps({"state": self._state(job), "result": result}).encode())
        except OSError as error:
            raise EdgelError(f"{self.folder}: cannot write: {error.strerror}") from error

    def _path(self, job: Job) -> Path:
        return self.folder / hashlib.sha256(os.fsencode(job.label)).hexdigest()[:32]

    def _state(self, job: Job) -> list[str]:
        outputs = [f"{role}={path}" for role, path in job.outputs.items()]
        return [self._settings, job.stamp, file_stamp(job.outputs.values()), *outputs]
