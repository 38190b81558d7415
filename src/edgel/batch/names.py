"""Output names that neither collide nor overwrite an input."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from edgel.batch.inputs import FRAME_SUFFIXES
from edgel.errors import EdgelError
from edgel.io.folders import folded


def output_names(paths: Sequence[Path]) -> list[str]:
    """A distinct relative name, without a suffix, for each input.

    That is its stem. If stems repeat, the inputs' folders are mirrored; then the suffix, and at last a
    number, tells apart what is left. Case does not count, since on some disks it does not.
    """
    names = [path.stem for path in paths]
    if len(set(map(folded, names))) < len(names):
        folders = [os.path.abspath(path.parent) for path in paths]  # noqa: PTH100 (links keep their names)
        root = os.path.commonpath(folders)
        names = [
            str(Path(folder, name).relative_to(root)) for folder, name in zip(folders, names, strict=True)
        ]
    uses = Counter(map(folded, names))
    taken = {name for name, count in uses.items() if count == 1}
    for index, (path, name) in enumerate(zip(paths, names, strict=True)):
        if uses[folded(name)] > 1:
            plain, number = f"{name}-{path.suffix[1:]}", 1
            names[index] = plain
            while folded(names[index]) in taken:
                number += 1
                names[index] = f"{plain}-{number}"
            taken.add(folded(names[index]))
    return names


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | str | None]) -> None:
    """Refuse outputs that are inputs, under any name or link, that are each other, or that are no files."""
    read = {_identity(Path(path)) for path in inputs if path is not None}
    written: set[object] = set()
    for path in outputs:
        if path is None:
            continue
        if str(path) == "-":
            raise EdgelError("-: an output is a file, and cannot be stdout")
        if os.path.isdir(path):  # noqa: PTH112 (Path's raises on a name that is too long)
            raise EdgelError(f"{path}: this is a folder, and the output is one file: give its name")
        identity = _identity(path)
        if identity in read:
            raise EdgelError(f"{path}: this output would overwrite an input: choose another name")
        if identity in written:
            raise EdgelError(f"{path}: two outputs have this name: choose another for one of them")
        written.add(identity)


def check_not_a_frame(output: Path | None, advice: str) -> None:
    """Refuse a frame's name for other data: in ``-o *.png``, the name that was left out is an input's."""
    if output is not None and output.suffix.lower() in FRAME_SUFFIXES - {".npz"}:
        raise EdgelError(f"{output}: this output is not a picture: {advice}")


def _identity(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino
