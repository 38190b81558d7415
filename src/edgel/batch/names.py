"""Names for the outputs of many inputs, which do not collide."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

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
