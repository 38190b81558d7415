"""Whatever the user passes as an image, seen as a pyramid of edgels."""

from dataclasses import dataclass
from typing import Any

from edgel.depth.image import DepthImage
from edgel.edgels import Edgels, EdgelSource, Window
from edgel.shape.sobel import PhotoEdgels


@dataclass(frozen=True, eq=False)
class OutlineEdgels:
    """The edgels of a drawn outline. Its tones mean nothing, so a model of it keeps no picture."""

    drawn: PhotoEdgels

    @property
    def size(self) -> tuple[int, int]:
        """Width and height of the full image."""
        return self.drawn.size

    def edgels(self, level: int = 0, window: Window | None = None) -> Edgels:
        """Edgels about ``2**level`` pixels apart along each edge, all of them or those in a window."""
        return self.drawn.edgels(level, window)


def as_source(image: Any, threads: int = 1) -> EdgelSource:
    """The edgels of a photograph, a ``DepthImage`` or its ``Jumps``. A source passes through."""
    if isinstance(image, DepthImage):
        # Deferred, so that a search in photographs never loads the depth code.
        from edgel.depth.find import find_jumps

        image = find_jumps(image, threads=threads)
    if hasattr(image, "edgel_source"):
        return image.edgel_source()
    return image if isinstance(image, EdgelSource) else PhotoEdgels(image, threads)


def as_outline(silhouette: Any, threads: int = 1) -> EdgelSource:
    """A silhouette as an example that is learned by its edges alone."""
    return OutlineEdgels(PhotoEdgels(silhouette, threads))
