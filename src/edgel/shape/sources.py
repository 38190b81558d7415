"""Whatever the user passes as an image, seen as a pyramid of edgels."""

from typing import Any

from edgel.edgels import EdgelSource
from edgel.shape.sobel import PhotoEdgels


def as_source(image: Any, threads: int = 1) -> EdgelSource:
    """The edgels of a photograph, a ``DepthImage`` or its ``Jumps``. A source passes through."""
    if hasattr(image, "edgel_source"):
        return image.edgel_source(threads)
    return image if isinstance(image, EdgelSource) else PhotoEdgels(image, threads)
