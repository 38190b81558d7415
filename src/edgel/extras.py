"""Optional dependencies."""

from importlib import import_module
from types import ModuleType

from edgel.errors import EdgelError


def require(module: str, extra: str) -> ModuleType:
    """Import a module that comes with an extra, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise EdgelError(
            f'this needs the {extra!r} extra: run pip install ".[{extra}]" in the edgel folder ({error})'
        ) from error
