"""Whatever goes wrong with a user's file becomes one line that starts with its name."""

import logging
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

import numpy as np

from edgel.atomic import PathLike, atomic_path
from edgel.errors import EdgelError

_LONGEST_DETAIL = 120
_inside = ContextVar("inside_a_reader", default=False)


class FileError(EdgelError):
    """An error that already names its file."""


# These libraries log the damage that they then raise an error for. Only a reader's own thread is quietened.
for _library in ("tifffile", "imagecodecs", "ezdxf", "PIL.TiffImagePlugin"):
    logging.getLogger(_library).addFilter(lambda record: not _inside.get())


@contextmanager
def naming(path: PathLike, trouble: str = "damaged") -> Iterator[None]:
    """Put the file's name before any error of the block, and keep the libraries' logs quiet."""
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
        # Damaged numbers overflow on their way to being refused.
        with np.errstate(all="ignore"):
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
