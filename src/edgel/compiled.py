"""The one decorator for compiled kernels.

Numba's cache notices changes to a kernel's own file only, so keep compiled helpers beside their caller.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

# A cast in a kernel. Numba's own type for ``int`` is this one, so a type checker may take it for that.
i64 = cast(Callable[[Any], int], np.int64)

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    # Python's model checks every division for zero, which stops loops from vectorising.
    "error_model": "numpy",
    # Not True: that assumes there are no NaNs, and NaN is how a missing reading is marked.
    "fastmath": {"contract", "arcp", "nsz", "reassoc", "afn"},
}


def kernel(function: Function) -> Function:
    """Compile a serial function that releases the GIL, cached on disk where a folder is writable."""
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:
        return cast(Function, numba.njit(**_OPTIONS)(function))
