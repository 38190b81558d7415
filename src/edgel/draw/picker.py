"""A window in which the user drags a box round an example."""

from typing import Any

from matplotlib.figure import Figure
from matplotlib.widgets import RectangleSelector

from edgel.draw.overlays import plain_picture
from edgel.errors import EdgelError
from edgel.shape.examples import SMALLEST_SIDE, Box

_INSTRUCTIONS = "Drag a box round the part, then press Enter. Escape clears it."


class BoxPicker:
    """A picture on a figure, and the box that has been dragged on it."""

    def __init__(self, figure: Figure, image: Any, name: str) -> None:
        axes = figure.subplots()
        axes.imshow(plain_picture(image))
        axes.set_title(f"{name}\n{_INSTRUCTIONS}", parse_math=False)
        self._selector = RectangleSelector(axes, interactive=True, props={"color": "lime", "fill": False})

    @property
    def box(self) -> Box | None:
        """COCO ``x, y, w, h`` in whole pixels, or None if there is no box that could hold a shape."""
        # The axes put pixel centres at integers, and a box starts at a pixel's outer corner.
        left, right, top, bottom = (round(side + 0.5) for side in self._selector.extents)
        if not self._selector.get_visible() or min(right - left, bottom - top) < SMALLEST_SIDE:
            return None
        return left, top, right - left, bottom - top


def pick_box(image: Any, name: str) -> Box:
    """Show a picture, and wait until the user has dragged a box and pressed Enter or closed the window."""
    from matplotlib import pyplot

    figure = pyplot.figure("edgel learn", (10, 8), layout="constrained")
    try:
        if figure.canvas.required_interactive_framework is None:
            raise EdgelError(
                "--pick needs a display, and Tk or Qt for Python, and found none: give --box X,Y,W,H instead"
            )
        picker = BoxPicker(figure, image, name)
        figure.canvas.mpl_connect("key_press_event", _close_on_enter)
        pyplot.show(block=True)
    finally:
        pyplot.close(figure)
    if picker.box is None:
        raise EdgelError(f"{name}: no box was dragged")
    return picker.box


def _close_on_enter(event: Any) -> None:
    from matplotlib import pyplot

    if event.key == "enter":
        pyplot.close(event.canvas.figure)
