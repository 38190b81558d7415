"""Finds the image that a label file names, after the data set has moved or come from Windows."""

from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

from edgel.errors import EdgelError
from edgel.io.depth import DEPTH_SUFFIXES, read_depth
from edgel.io.folders import folded, listed
from edgel.io.formats.orientation import upright_size
from edgel.io.photos import IMAGE_SUFFIXES, stored_layout

# Shapes are learned from depth frames too.
PICTURE_SUFFIXES = frozenset((*IMAGE_SUFFIXES, *DEPTH_SUFFIXES))


class Pictures:
    """The images in the user's folder, or else in the places where data sets keep them."""

    def __init__(self, labels: Path, images: Path | None, split: str = "") -> None:
        """``labels`` is the label files' folder, and ``split`` a subfolder's name such as ``val2017``."""
        roots = (labels, labels.resolve().parent)
        usual = [root / name for root in roots for name in ("", "images", "JPEGImages", "img")]
        self._folders = [
            place for folder in ([images] if images else usual) for place in (folder, folder / split)
        ]
        self._stems: dict[Path, dict[str, list[Path]]] = {}

    def get(self, *names: str) -> Path | None:
        """The image under the first of the names that is found: as written, then by its stem alone."""
        for name in filter(None, names):
            written = PureWindowsPath(name)
            for folder in self._folders:
                path = folder / written.as_posix()
                if path.suffix.lower() in PICTURE_SUFFIXES and path.is_file():
                    return path
            stem = written.stem if written.suffix.lower() in PICTURE_SUFFIXES else written.name
            below = [folder / written.parent.as_posix() for folder in self._folders]
            for folder in (*below, *self._folders):
                paths = self._index(folder).get(folded(stem), [])
                if paths:
                    return min(paths, key=lambda path: path.suffix.lower() != written.suffix.lower())
        return None

    def find(self, *names: str) -> Path:
        """As :meth:`get`, but an image that is not found is an error."""
        path = self.get(*names)
        if path is None:
            name = next(filter(None, names))
            raise EdgelError(
                f"its image {name} is not in or near {self._folders[0]}: give the images' folder"
            )
        return path

    def _index(self, folder: Path) -> dict[str, list[Path]]:
        if folder not in self._stems:
            self._stems[folder] = by_stem(listed(folder, PICTURE_SUFFIXES) if folder.is_dir() else ())
        return self._stems[folder]


def by_stem(paths: Iterable[Path]) -> dict[str, list[Path]]:
    """The files under each folded stem."""
    stems: dict[str, list[Path]] = {}
    for path in paths:
        stems.setdefault(folded(path.stem), []).append(path)
    return stems


def picture_layout(path: Path) -> tuple[tuple[int, int], int]:
    """The stored ``(width, height)`` of a photograph or a depth frame, and its EXIF orientation."""
    if path.suffix.lower() in (".npz", ".exr", ".dpt", ".pcd"):
        height, width = read_depth(path).shape
        return (width, height), 1
    return stored_layout(path)


def picture_size(path: Path) -> tuple[int, int]:
    """The upright ``(width, height)``."""
    return upright_size(*picture_layout(path))
