"""The unit of work of a batch."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from edgel.errors import EdgelError

# What a task says of one frame. It must survive JSON, in which a resumed run finds it.
Result = dict[str, Any]
# A job's frame and the files that go with it, and the files that it is to write, each by its role.
Inputs = Mapping[str, Any]
Outputs = Mapping[str, Path]


class Task(Protocol):
    """The work on one frame. Its pickle goes to a cluster, and tells one run's settings from another's."""

    def __call__(self, inputs: Inputs, outputs: Outputs, threads: int | None) -> Result:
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
    inputs: Inputs
    outputs: Outputs
    stamp: str = ""
    error: str | None = None


@dataclass(frozen=True)
class Outcome:
    """How one job ended: with a result, perhaps from an earlier run, or with a line that names the frame."""

    label: str
    result: Result | None = None
    error: str | None = None
    reused: bool = False


def failure(job: Job, error: Exception) -> Outcome:
    """An outcome whose message starts with the frame's name."""
    message = explanation(error)
    return Outcome(job.label, error=message if message.startswith(job.label) else f"{job.label}: {message}")


def explanation(error: Exception) -> str:
    """An error's message, with its type where the input is not known to be at fault."""
    return str(error) if isinstance(error, EdgelError) else f"{type(error).__name__}: {error}"
