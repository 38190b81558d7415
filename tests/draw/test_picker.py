import numpy as np
from matplotlib.backend_bases import MouseEvent
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from edgel.draw.picker import BoxPicker


def test_a_drag_gives_the_pixels_that_it_encloses():
    canvas = FigureCanvasAgg(Figure())
    picker = BoxPicker(canvas.figure, np.zeros((60, 80), np.uint8), "$a_b$.png")
    canvas.draw()
    assert picker.box is None
    for name, place in (
        ("button_press", (49.6, 39.4)),
        ("motion_notify", (9.4, 19.6)),
        ("button_release", (9.4, 19.6)),
    ):
        x, y = canvas.figure.axes[0].transData.transform(place)
        canvas.callbacks.process(f"{name}_event", MouseEvent(f"{name}_event", canvas, x, y, 1))
    assert picker.box == (10, 20, 40, 20)
