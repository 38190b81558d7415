"""Files, folders and patterns as one list of files."""

import glob
import os
import re
import unicodedata
from collections.abc import Collection, Iterable
from pathlib import Path

from edgel.atomic import PathLike
from edgel.errors import EdgelError
from edgel.io.guard import naming


def expand(inputs: PathLike | Iterable[PathLike], suffixes: Collection[str]) -> list[Path]:
    """The files that the inputs name, each once, in the order given.

    A folder stands for its files with one of ``suffixes`` (in any letter case), and a pattern for its
    matches with one, in natural order and without hidden files. ``**`` looks into subfolders. A name that
    exists is never taken as a pattern, and a file that is named outright may have any suffix.
    """
    names = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    if not names:
        raise EdgelError("no input files were given")
    wanted = {suffix.lower() for suffix in suffixes}
    files: list[Path] = []
    for name in names:
        with naming(name, "cannot read"):
            files += _expand_one(Path(name), wanted)
    return list(dict.fromkeys(files))


def listed(folder: Path, suffixes: Collection[str], deep: bool = False) -> list[Path]:
    """A folder's visible files with one of ``suffixes``, in natural order; subfolders' too if ``deep``."""
    paths = folder.rglob("*") if deep else folder.iterdir()
    return _chosen((p for p in paths if not any(n[0] == "." for n in p.relative_to(folder).parts)), suffixes)


def folded(name: str) -> str:
    """A name without its letter case, and with accents composed: macOS stores them apart."""
    return unicodedata.normalize("NFC", name).casefold()


def natural_key(path: Path) -> tuple[list[list[str | int]], str]:
    """Sorts ``frame2`` before ``frame10``, and time stamps by their value."""
    return [_pieces(part) for part in path.parts], str(path)


def _pieces(name: str) -> list[str | int]:
    pieces: list[str | int] = []
    # Digits after a whole number of nine digits or more and a point are a fraction of a second.
    padded = re.sub(r"(?<=\d{9}\.)\d+", lambda digits: digits[0].ljust(9, "0"), name.casefold())
    for index, piece in enumerate(re.split(r"(\d+)", padded)):
        pieces.append(int(piece) if index % 2 else piece)
    return pieces


def _chosen(paths: Iterable[Path], suffixes: Collection[str]) -> list[Path]:
    return sorted((p for p in paths if p.suffix.lower() in suffixes and not p.is_dir()), key=natural_key)


def _expand_one(path: Path, suffixes: set[str]) -> list[Path]:
    if path.is_dir():
        files = listed(path, suffixes)
    elif path.exists():
        return [path]
    elif not re.search(r"[*?[]", str(path)):
        raise EdgelError("no such file or folder")
    else:
        # Folders that exist are literal, even with brackets in their names.
        root = next(parent for parent in path.parents if parent.is_dir())
        pattern = _any_case(str(path.relative_to(root)))
        matches = glob.glob(pattern, root_dir=root, recursive=True)  # noqa: PTH207 (it skips hidden files)
        files = _chosen((root / match for match in matches), suffixes)
    if not files and path.is_dir() and listed(path, suffixes, deep=True):
        raise EdgelError(
            f'the files are in subfolders: name one, or take them all with "{path / "**" / "*"}"'
        )
    if not files:
        raise EdgelError(f"no files found there that end in {', '.join(sorted(suffixes))}")
    return files


def _any_case(pattern: str) -> str:
    return re.sub(
        r"\[.*?\]|([a-zA-Z])", lambda m: f"[{m[1].lower()}{m[1].upper()}]" if m[1] else m[0], pattern
    )
