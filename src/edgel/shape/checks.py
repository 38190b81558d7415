"""Checks that the parts of a model run on themselves.

Kernels do not check bounds, and a model may come from a file, so no unchecked model can exist.
"""

import numpy as np
from numpy.typing import DTypeLike

from edgel.errors import EdgelError

# No coordinate, variance or weight of a real model comes near this, and its square fits a float32.
LARGEST = 1e12


def check_array(
    owner: object,
    name: str,
    dtype: DTypeLike,
    shape: tuple[int | None, ...],
    low: float = -LARGEST,
    high: float = LARGEST,
) -> None:
    """Make a frozen dataclass's field a C array of its own, after checking its shape and range.

    ``None`` in ``shape`` stands for any length.
    """
    values = np.asarray(getattr(owner, name))
    if values.ndim != len(shape) or any(n not in (None, m) for n, m in zip(shape, values.shape, strict=True)):
        raise EdgelError(f"{name} has shape {values.shape}; expected {shape}")
    if values.dtype.kind not in "buif" or not np.all((values >= low) & (values <= high)):
        raise EdgelError(f"{name} must hold numbers from {low:g} to {high:g}")
    object.__setattr__(owner, name, np.array(values, dtype, order="C"))


def check_number(name: str, value: float, low: float, high: float) -> None:
    """Refuse a number outside a closed range, NaN included."""
    if not low <= value <= high:
        raise EdgelError(f"{name} must be from {low:g} to {high:g}, not {value}")
