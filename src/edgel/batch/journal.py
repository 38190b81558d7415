"""Records of what batches wrote: which files they may replace, and which frames need not be done again.

Each output has a small record of its own in a hidden folder beside it, so memory stays flat. The record is
written before the output takes its name, so a run that is killed leaves no output without one.
"""

import hashlib
import json
import os
import pickle
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgel import __version__
from edgel.atomic import atomic_path
from edgel.batch.jobs import Job, Outputs, Result, Task
from edgel.batch.outputs import Kind, is_damaged
from edgel.errors import EdgelError

FOLDER = ".edgel-done"


def file_stamp(paths: Iterable[Path]) -> str:
    """Text that changes whenever one of the files does. Copying can fake the mtime, but not the ctime."""
    states = [path.stat() for path in paths]
    return ";".join(f"{state.st_size},{state.st_mtime_ns},{state.st_ctime_ns}" for state in states)


def has_record(path: Path) -> bool:
    """Whether a batch has written a file of this name."""
    return _read(_record_path(path)) is not None


def check_replaceable(path: Path, kind: Kind) -> None:
    """Refuse to replace a file that no batch wrote as it now is, or cleaned depth by anything else."""
    if not os.path.isfile(path):  # noqa: PTH113 (Path's raises on a name that is too long)
        return
    record = _read(_record_path(path))
    if record is None:
        reason = "there is no record that edgel wrote this file"
    elif not any(_is_version(path, version) for version in record.versions) and not is_damaged(path):
        reason = "this file has changed since edgel wrote it"
    elif record.kind == "depth" != kind:
        reason = "this is a cleaned depth frame"
    else:
        return
    raise EdgelError(f"{path}: {reason}: choose another folder, or give --overwrite to replace it")


@dataclass(frozen=True)
class _Record:
    """One output, or one frame that has none.

    Attributes:
        versions: The size, time and hash of the file that was written, and then of the one that it replaced.
        state: All that the output depends on.
        result: What the task said of the frame.
    """

    kind: str | None
    versions: list[list[Any]]
    state: list[str]
    result: Result


class Journal:
    """The records of one run.

    Args:
        kinds: By role, the outputs that go to folders. Files that the user named have no records.
        folder: Where to note frames that have no such output, if anywhere.
        overwrite: Whether any file may be replaced.
    """

    def __init__(self, task: Task, kinds: Mapping[str, Kind], folder: Path | None, overwrite: bool) -> None:
        self._settings = hashlib.sha256(pickle.dumps((__version__, task))).hexdigest()
        self._kinds, self._folder, self._overwrite = kinds, folder, overwrite

    def recall(self, job: Job) -> Result | None:
        """The job's earlier result, if its settings, its inputs and its outputs are all unchanged."""
        result = None
        for role in job.outputs or [None]:
            place = self._place(job, role)
            record = None if place is None else _read(place)
            if record is None or record.state != self._state(job):
                return None
            if role is not None and not _is_version(job.outputs[role], record.versions[0]):
                return None
            result = record.result
        return result

    def check(self, job: Job) -> None:
        """Refuse a job whose outputs would replace files that are not a batch's own."""
        if not self._overwrite:
            for role, kind in self._kinds.items():
                check_replaceable(job.outputs[role], kind)

    def record(self, job: Job, written: Outputs, result: Result) -> None:
        """Note that the scratch files in ``written`` are about to become the job's outputs."""
        for role in job.outputs or [None]:
            if (place := self._place(job, role)) is None:
                continue
            files = [] if role is None else [written[role], job.outputs[role]]
            versions = [_version(file) for file in files if file.exists()]
            record = _Record(self._kinds.get(role or ""), versions, self._state(job), result)
            with atomic_path(place) as scratch:
                scratch.write_text(json.dumps(vars(record)), encoding="utf-8")

    def _place(self, job: Job, role: str | None) -> Path | None:
        if role is not None:
            return _record_path(job.outputs[role]) if role in self._kinds else None
        # No file's name holds a slash, so this is no output's record.
        return None if self._folder is None else self._folder / FOLDER / _hashed(f"/{job.label}")

    def _state(self, job: Job) -> list[str]:
        return [self._settings, job.label, job.stamp, *(f"{role}={at}" for role, at in job.outputs.items())]


def _record_path(output: Path) -> Path:
    return output.parent / FOLDER / _hashed(output.name)


def _hashed(name: str) -> str:
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:32]


def _read(path: Path) -> _Record | None:
    try:
        return _Record(**json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def _version(path: Path) -> list[Any]:
    status = path.stat()
    with path.open("rb") as stream:
        return [status.st_size, status.st_mtime_ns, hashlib.file_digest(stream, "sha256").hexdigest()]


def _is_version(path: Path, version: list[Any]) -> bool:
    """The hash is needed only for a file that was copied or touched."""
    size, time, digest = version
    try:
        status = path.stat()
        return status.st_size == size and (status.st_mtime_ns == time or _version(path)[2] == digest)
    except OSError:
        return False
