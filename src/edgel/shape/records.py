"""The words in which the model file's schema is written.

Each type turns a value into a tree of JSON values and arrays, and back. Reading checks types only: the
classes check their own shapes and ranges as they are built.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

Tree = Any


class FieldType(Protocol):
    """How one value is kept in the file."""

    def written(self, value: Any) -> Tree:
        """The value as JSON values and arrays."""

    def read(self, tree: Tree) -> Any:
        """The value again. A tree of another form raises ``TypeError`` or ``LookupError``."""


@dataclass(frozen=True)
class Scalar:
    """A JSON number, boolean or string."""

    kind: type

    def written(self, value: Any) -> Tree:
        return self.kind(value)

    def read(self, tree: Tree) -> Any:
        if type(tree) is not self.kind and (self.kind, type(tree)) != (float, int):
            raise TypeError(f"expected {self.kind.__name__}")
        return self.kind(tree)


@dataclass(frozen=True)
class Array:
    """A ``.npy`` member of the zip, written with this dtype."""

    dtype: str

    def written(self, value: Any) -> Tree:
        return np.asarray(value, self.dtype, order="C")

    def read(self, tree: Tree) -> Any:
        if not isinstance(tree, np.ndarray):
            raise TypeError("expected an array")
        return tree


@dataclass(frozen=True)
class Several:
    """A JSON list, of one length if that is given. It is read as a tuple."""

    item: FieldType
    length: int | None = None

    def written(self, value: Any) -> Tree:
        return [self.item.written(each) for each in value]

    def read(self, tree: Tree) -> Any:
        if not isinstance(tree, list) or self.length not in (None, len(tree)):
            raise TypeError("expected a list")
        return tuple(map(self.item.read, tree))


@dataclass(frozen=True)
class Maybe:
    """A value, or null."""

    item: FieldType

    def written(self, value: Any) -> Tree:
        return None if value is None else self.item.written(value)

    def read(self, tree: Tree) -> Any:
        return None if tree is None else self.item.read(tree)


@dataclass(frozen=True)
class Record:
    """A JSON object.

    Attributes:
        build: The class that it is read into.
        keys: Its keys in the file, and their types.
        attributes: The class's name for a key, where that differs. Renaming a field goes here, and leaves the
            file as it is.
    """

    build: Callable[..., Any]
    keys: Mapping[str, FieldType]
    attributes: Mapping[str, str] = field(default_factory=dict)

    def written(self, value: Any) -> Tree:
        return {key: kind.written(getattr(value, self._name(key))) for key, kind in self.keys.items()}

    def read(self, tree: Tree) -> Any:
        return self.build(**{self._name(key): kind.read(tree[key]) for key, kind in self.keys.items()})

    def _name(self, key: str) -> str:
        return self.attributes.get(key, key)


@dataclass(frozen=True)
class OneOf:
    """One of several records, named by its key ``type``."""

    records: Mapping[str, Record]

    def written(self, value: Any) -> Tree:
        name = next(name for name, record in self.records.items() if record.build is type(value))
        return {"type": name, **self.records[name].written(value)}

    def read(self, tree: Tree) -> Any:
        return self.records[tree["type"]].read(tree)


NUMBER, WHOLE, FLAG, TEXT = Scalar(float), Scalar(int), Scalar(bool), Scalar(str)
PAIR = Several(NUMBER, 2)
BYTES, INTEGERS, FLOATS, DOUBLES = Array("u1"), Array("<i8"), Array("<f4"), Array("<f8")
