"""The unit of work of a batch."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from edgel.errors import EdgelError

# What a task says of one frame. It must survive JSON, in which a resumed run finds it.
Result = dict[str, Any]


class Task(Protocol):
    """The work on one frame. Its pickle goes to a cluster, and tells one run's settings from another's."""

    def __call__(self, inputs: Mapping[str, Any], outputs: Mapping[str, Path], threads: int | None) -> Result:
        """Read the inputs, write the outputs, and say what was found."""


@dataclass(frozen=True)
class Job:
    """One frame.

    Attributes:
        label: What messages and results call it.
        inputs: By role, a path or a frame that is already decoded.
        outputs: By role, the files to write.
        stamp: Text that changes whenever the inputs do.
        error: Why it cannot be run, if that is known already.
    """

    label: str
    inputs: Mapping[str, Any]
    outputs: Mapping[str, Path]
    stamp: str = ""
    error: str | None = None


@dataclass(frozen=True)
class Outcome:
    """How one job ended: with a result, perhaps from an earlier run, or with a line that names the frame."""

    label: str
    result: Result | None = None
    error: str | None = None
    reused: bool = False


def perform(task: Task, job: Job, threads: int | None) -> Outcome:
    """Run one job. Whatever goes wrong with it, the batch goes on."""
    try:
        return Outcome(job.label, task(job.inputs, job.outputs, threads))
    except EdgelError as error:
        message = str(error)
    except Exception as error:
        message = f"{type(error).__name__}: {error}"
    return failure(job, message)


def failure(job: Job, message: str) -> Outcome:
    """An outcome whose message starts with the frame's name."""
    return Outcome(job.label, error=message if message.startswith(job.label) else f"{job.label}: {message}")
