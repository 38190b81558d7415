"""Whatever goes wrong with a user's file becomes one line that starts with its name."""

import logging
import stat
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

from edgel.atomic import PathLike, atomic_path
from edgel.errors import EdgelError

_LONGEST_DETAIL = 120
_inside = ContextVar("inside_a_reader", default=False)


class FileError(EdgelError):
    """An error that already names its file."""


class _MatchesInsideReaders(type):
    def __subclasscheck__(cls, other: type) -> bool:
        return _inside.get()


class _ReaderWarning(Warning, metaclass=_MatchesInsideReaders):
    """A filter category for any warning raised inside a reader, on the reader's thread only.

    ``warnings.catch_warnings`` is not safe among threads, and would hide the host's warnings too.
    """


logging.getLogger("tifffile").addFilter(lambda record: not _inside.get())
logging.getLogger("PIL.TiffImagePlugin").addFilter(lambda record: not _inside.get())


def inside_reader() -> bool:
    """Whether this thread is inside :func:`naming`."""
    return _inside.get()


@contextmanager
def naming(path: PathLike, trouble: str = "damaged") -> Iterator[None]:
    """Put the file's name before any error of the block, and keep the libraries' warnings quiet."""
    if not any(entry[2] is _ReaderWarning for entry in warnings.filters[:1]):
        warnings.simplefilter("ignore", _ReaderWarning)
    token = _inside.set(True)
    try:
        yield
    except FileError:
        raise
    except EdgelError as error:
        raise FileError(f"{path}: {_one_line(str(error))}") from error
    except MemoryError as error:
        raise FileError(f"{path}: damaged, or too large for the memory that is free") from error
    except Exception as error:  # Decoders raise every kind of error on damaged bytes.
        detail = f"no {error}" if isinstance(error, KeyError) else str(error) or type(error).__name__
        raise FileError(f"{path}: {trouble} ({_one_line(detail)[:_LONGEST_DETAIL]})") from error
    finally:
        _inside.reset(token)


@contextmanager
def reading(path: PathLike, what: str) -> Iterator[Path]:
    """:func:`naming`, for a file that must exist and should hold ``what``, such as "an image"."""
    with naming(path, f"truncated, damaged or not {what}"):
        file = Path(path)
        try:
            status = file.stat()
            if not stat.S_ISREG(status.st_mode):
                raise EdgelError(f"this is {'a folder' if file.is_dir() else 'a device or pipe'}, not {what}")
            file.open("rb").close()
        except FileNotFoundError:
            raise EdgelError("no such file") from None
        except OSError as error:
            raise EdgelError(f"cannot read: {error.strerror}") from error
        if status.st_size == 0:
            raise EdgelError("the file is empty")
        yield file


@contextmanager
def writing(path: PathLike) -> Iterator[BinaryIO]:
    """Yield a stream whose bytes become ``path`` if the block succeeds."""
    with atomic_path(path) as scratch, scratch.open("w+b") as stream:
        try:
            yield stream
        except OSError:
            raise  # atomic_path words these.
        except Exception:
            with naming(path, "cannot write"):
                raise


def check_length(needed: int, present: int) -> None:
    """Refuse a header that promises more bytes than the file has."""
    if needed > present:
        raise EdgelError(f"truncated: the header promises {needed} bytes of data, and {present} follow")


def _one_line(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())
