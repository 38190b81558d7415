"""The model file: a zip of ``model.json`` and the ``.npy`` arrays that it names. No pickle.

:mod:`edgel.shape.schema` says what the JSON holds.
"""

import io
import json
import math
import zipfile
import zlib
from typing import TypeVar

import numpy as np

from edgel.atomic import PathLike, atomic_path
from edgel.errors import EdgelError
from edgel.limits import MAX_MODEL_BYTES
from edgel.shape.records import Record, Tree
from edgel.shape.schema import FORMAT, MODEL, VERSION, migrated

_INDEX = "model.json"
# What zipfile, zlib, json and the dataclasses raise at a damaged file.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, RuntimeError, TypeError, ValueError)

Loaded = TypeVar("Loaded")


def write(path: PathLike, model: object) -> None:
    """Save a model. The same model always gives the same bytes."""
    members: dict[str, bytes] = {}
    tree = _packed(Record(type(model), MODEL).written(model), "model", members)
    members[_INDEX] = json.dumps({"format": FORMAT, "version": VERSION, "model": tree}, indent=1).encode()
    _check_size(sum(map(len, members.values())))
    with atomic_path(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


def read(path: PathLike, kind: type[Loaded]) -> Loaded:
    """Load a model, or say in one line what is wrong with the file."""
    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(sum(member.file_size for member in archive.infolist()))
            members = {name: archive.read(name) for name in archive.namelist()}
        index = json.loads(members.pop(_INDEX))
        if index["format"] != FORMAT:
            raise EdgelError("not an edgel model")
        tree = _unpacked(index.get("model"), members)
        return Record(kind, MODEL).read(migrated(tree, index["version"]))
    except OSError as error:
        raise EdgelError(f"{path}: {error.strerror or error}") from error
    except EdgelError as error:
        raise EdgelError(f"{path}: {error}") from error
    except (*_DAMAGE, AttributeError, OverflowError) as error:
        raise EdgelError(f"{path}: not an edgel model, or a damaged one") from error


def _check_size(size: int) -> None:
    if size > MAX_MODEL_BYTES:
        raise EdgelError(f"a model of {size >> 20} MiB is over the limit of {MAX_MODEL_BYTES >> 20} MiB")


def _packed(tree: Tree, name: str, members: dict[str, bytes]) -> Tree:
    """The tree with each array moved to ``members``, and its name left in its place."""
    if isinstance(tree, dict):
        return {key: _packed(item, f"{name}.{key}", members) for key, item in tree.items()}
    if isinstance(tree, list):
        return [_packed(item, f"{name}.{index}", members) for index, item in enumerate(tree)]
    if isinstance(tree, np.ndarray):
        buffer = io.BytesIO()
        np.lib.format.write_array(buffer, tree, version=(1, 0), allow_pickle=False)
        members[f"{name}.npy"] = buffer.getvalue()
        return f"{name}.npy"
    return tree


def _unpacked(tree: Tree, members: dict[str, bytes]) -> Tree:
    """The reverse. Each member is used once, so a small file cannot unfold into a large model."""
    if isinstance(tree, dict):
        return {key: _unpacked(item, members) for key, item in tree.items()}
    if isinstance(tree, list):
        return [_unpacked(item, members) for item in tree]
    return _array(members.pop(tree)) if tree in members else tree


def _array(content: bytes) -> np.ndarray:
    buffer = io.BytesIO(content)
    np.lib.format.read_magic(buffer)
    shape, _, dtype = np.lib.format.read_array_header_1_0(buffer)
    if math.prod(shape) * dtype.itemsize > len(content):
        raise ValueError("the array is shorter than its header says")
    return np.load(io.BytesIO(content), allow_pickle=False)
