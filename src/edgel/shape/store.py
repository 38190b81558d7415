"""The model file: a zip of ``model.json`` and the ``.npy`` arrays that it names. No pickle.

The JSON mirrors the model's dataclasses field by field, so their field names are the format. Reading is
driven by their annotations, and each checks itself as it is built.
"""

import io
import json
import math
import zipfile
import zlib
from dataclasses import fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

from edgel.atomic import PathLike, atomic_path
from edgel.errors import EdgelError
from edgel.limits import MAX_MODEL_BYTES

FORMAT = "edgel model"
VERSION = 1
_INDEX = "model.json"
# What zipfile, zlib, json and the dataclasses raise at a damaged file.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, RuntimeError, TypeError, ValueError)

Stored = TypeVar("Stored")


def write(path: PathLike, model: object) -> None:
    """Save a model. The same model always gives the same bytes."""
    members: dict[str, bytes] = {}
    tree = _encoded(model, "model", members)
    members[_INDEX] = json.dumps({"format": FORMAT, "version": VERSION, "model": tree}, indent=1).encode()
    _check_size(sum(map(len, members.values())))
    with atomic_path(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


def read(path: PathLike, kind: type[Stored]) -> Stored:
    """Load a model, or say in one line what is wrong with the file."""
    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(sum(member.file_size for member in archive.infolist()))
            members = {name: archive.read(name) for name in archive.namelist()}
        index = json.loads(members[_INDEX])
        if index["format"] != FORMAT:
            raise EdgelError("not an edgel model")
        if index["version"] != VERSION:
            raise EdgelError(f"model format {index['version']!r}; this edgel reads {VERSION}: upgrade it")
        return _decoded(index["model"], kind, members)
    except OSError as error:
        raise EdgelError(f"{path}: {error.strerror or error}") from error
    except EdgelError as error:
        raise EdgelError(f"{path}: {error}") from error
    except (*_DAMAGE, OverflowError) as error:
        raise EdgelError(f"{path}: not an edgel model, or a damaged one") from error


def _check_size(size: int) -> None:
    if size > MAX_MODEL_BYTES:
        raise EdgelError(f"a model of {size >> 20} MiB is over the limit of {MAX_MODEL_BYTES >> 20} MiB")


def _encoded(value: Any, name: str, members: dict[str, bytes]) -> Any:
    if is_dataclass(value):
        parts = {f.name: _encoded(getattr(value, f.name), f"{name}.{f.name}", members) for f in fields(value)}
        return {"type": type(value).__name__, **parts}
    if isinstance(value, tuple):
        return [_encoded(item, f"{name}.{index}", members) for index, item in enumerate(value)]
    if isinstance(value, np.ndarray):
        buffer = io.BytesIO()
        np.lib.format.write_array(buffer, value, version=(1, 0), allow_pickle=False)
        members[f"{name}.npy"] = buffer.getvalue()
        return f"{name}.npy"
    return value.item() if isinstance(value, np.generic) else value


def _decoded(tree: Any, kind: Any, members: dict[str, bytes]) -> Any:
    if isinstance(kind, UnionType):
        options = [option for option in get_args(kind) if option is not NoneType]
        if tree is None and NoneType in get_args(kind):
            return None
        kind = options[0] if len(options) == 1 else {o.__name__: o for o in options}[tree["type"]]
    if isinstance(kind, type) and is_dataclass(kind):
        hints = get_type_hints(kind)
        return kind(**{f.name: _decoded(tree[f.name], hints[f.name], members) for f in fields(kind)})
    if get_origin(kind) is tuple:
        items = get_args(kind)
        items = items[:1] * len(tree) if items[-1] is Ellipsis else items
        return tuple(_decoded(item, each, members) for item, each in zip(tree, items, strict=True))
    if kind in (bool, int, float, str):
        if type(tree) is not kind and (kind, type(tree)) != (float, int):
            raise TypeError(f"expected {kind.__name__}")
        return kind(tree)
    # Each member is used once, so a small file cannot unfold into a large model.
    return _array(members.pop(tree))


def _array(content: bytes) -> np.ndarray:
    buffer = io.BytesIO(content)
    np.lib.format.read_magic(buffer)
    shape, _, dtype = np.lib.format.read_array_header_1_0(buffer)
    if math.prod(shape) * dtype.itemsize > len(content):
        raise ValueError("the array is shorter than its header says")
    return np.load(io.BytesIO(content), allow_pickle=False)
