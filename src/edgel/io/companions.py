"""The picture that goes with each frame: its colours, its mask or its labels."""

import re
from pathlib import Path

from edgel.errors import EdgelError
from edgel.io.folders import folded, listed
from edgel.io.photos import IMAGE_SUFFIXES

MASK_AFFIX = re.compile(r"^mask[-_. ]|[-_. ](mask|seg|gt|label|png|jpe?g)$")


class Companions:
    """One file for every frame, or a folder of the frames' names, perhaps with an affix such as ``_mask``."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.files = listed(path, (*IMAGE_SUFFIXES, ".npy")) if path.is_dir() else [path]
        self._exact: dict[str, list[Path]] = {}
        self._loose: dict[str, list[Path]] = {}
        for file in self.files:
            self._exact.setdefault(file.stem, []).append(file)
            self._loose.setdefault(MASK_AFFIX.sub("", folded(file.stem)), []).append(file)

    def of(self, stem: str) -> Path:
        """The picture for the frame of this name."""
        if not self._path.is_dir():
            return self._path
        files = self._exact.get(stem) or self._loose.get(folded(stem), [])
        if len(files) != 1:
            raise EdgelError(f"{self._path}: expected one picture named {stem}, and found {len(files)}")
        return files[0]
