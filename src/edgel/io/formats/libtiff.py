"""Keeps the libtiff inside Pillow from printing beside our own message about a damaged file."""

import ctypes
from contextlib import suppress

from PIL import Image

from edgel.io.guard import inside_reader

# Module, format and arguments.
_Handler = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)
_earlier = None


@_Handler
def _on_error(module: int, text: int, arguments: int) -> None:
    if _earlier and not inside_reader():
        _earlier(module, text, arguments)


def quieten() -> None:
    """Call once. Errors outside our readers still go to the earlier handler."""
    global _earlier
    # Where Pillow does not export libtiff, as on Windows, its line is printed.
    with suppress(OSError, AttributeError):
        set_handler = ctypes.CDLL(Image.core.__file__).TIFFSetErrorHandler
        set_handler.restype = _Handler
        _earlier = set_handler(_on_error)
