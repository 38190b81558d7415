"""The list of kernels and their argument types. ``python -m tests.cli.rehearsal`` writes it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numba
import numpy as np

from edgel.errors import EdgelError

FILE = Path(__file__).with_suffix(".json")


@dataclass(frozen=True)
class Kernel:
    """A kernel that Python calls. Those that only other kernels call are compiled with their callers.

    Attributes:
        name: ``module:function``.
        stage: Kernels of one stage are needed together.
        signatures: For each way that it is called, the arguments as :func:`_example` reads them.
    """

    name: str
    stage: str
    signatures: list[list[Any]]

    def compile(self) -> None:
        """Load it from the cache, or else compile it and save it there."""
        with self._listed():
            for arguments in self.signatures:
                named(self.name).compile(tuple(numba.typeof(_example(one)) for one in arguments))

    @property
    def cache_folder(self) -> str | None:
        """Where Numba saves it, if anywhere."""
        with self._listed():
            return named(self.name).stats.cache_path

    @contextmanager
    def _listed(self) -> Iterator[None]:
        """In a checkout, the list may be older than the code."""
        try:
            yield
        except (ImportError, AttributeError, TypeError, numba.NumbaError) as error:
            advice = "run 'python -m tests.cli.rehearsal'"
            raise EdgelError(f"{FILE}: {self.name} has changed: {advice}") from error


def all_kernels() -> list[Kernel]:
    """The slowest to compile come first, so that processes which share them out finish together."""
    return [Kernel(*row) for row in json.loads(FILE.read_bytes())]


def named(name: str) -> Any:
    """What ``module:name`` refers to."""
    module, attribute = name.split(":")
    return getattr(import_module(module), attribute)


def _example(form: Any) -> Any:
    """A value of the type that ``form`` describes.

    A scalar is ``"float32"``, and an array ``"float32 2 C"``, with ``readonly`` after it if it is. A list is
    a tuple, and ``{"module:Class": fields}`` a named tuple.
    """
    if form is None:
        return None
    if isinstance(form, list):
        return tuple(map(_example, form))
    if isinstance(form, dict):
        [(name, fields)] = form.items()
        return named(name)(*map(_example, fields))
    dtype, *layout = form.split()
    if not layout:
        return np.dtype(dtype).type(0)
    rank, order, *readonly = layout
    array = np.zeros((4,) * int(rank), dtype, "F" if order == "F" else "C")
    array.flags.writeable = not readonly
    return array[..., ::2] if order == "A" else array
