"""Plots of a noise model and of precision against recall."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from PIL import ExifTags, Image

from edgel.atomic import PathLike, atomic_path
from edgel.depth.noise.model import Noise
from edgel.errors import EdgelError
from edgel.signature import SOFTWARE

_FORMATS = (".png", ".jpg", ".jpeg", ".svg", ".pdf")


def save_figure(path: PathLike, figure: Figure) -> None:
    """Write a figure in the format of the suffix."""
    if Path(path).suffix.lower() not in _FORMATS:
        raise EdgelError(f"{path}: a plot is saved as {', '.join(_FORMATS)}")
    # Each format has its own place for the mark.
    exif = Image.Exif()
    exif[ExifTags.Base.Software] = SOFTWARE
    key = {".png": "Software", ".svg": "Creator", ".pdf": "Creator"}.get(Path(path).suffix.lower())
    marks: dict[str, Any] = {"metadata": {key: SOFTWARE}} if key else {"pil_kwargs": {"exif": exif}}
    with atomic_path(path) as scratch:
        figure.savefig(scratch, dpi=110, **marks)


def noise_plot(noise: Noise) -> Figure:
    """The standard deviation and the quantisation step, against the reading."""
    figure = Figure((6.4, 4.2), layout="constrained")
    axes = figure.subplots()
    in_metres = noise.metric and noise.kind in ("depth", "range")
    gain, across, up = (1000, "m", "mm") if in_metres else (1, "stored values", "stored values")
    axes.plot(noise.values, gain * np.array(noise.sigmas), "o-", markersize=3, label="standard deviation")
    if any(noise.steps):
        axes.plot(noise.values, gain * np.array(noise.steps), "--", label="quantisation step")
    axes.set(xlabel=f"{noise.kind} ({across})", ylabel=up, ylim=(0, None))
    axes.set_title(f"Blur {noise.blur:.2f} px, noise correlated over {noise.correlation:.2f} px")
    axes.grid(alpha=0.3)
    axes.legend()
    return figure


def precision_recall_plot(
    recall: ArrayLike, precision: ArrayLike, default: tuple[float, float] | None, title: str
) -> Figure:
    """A curve, with the ``(recall, precision)`` of the default threshold marked."""
    figure = Figure((5, 4.6), layout="constrained")
    axes = figure.subplots()
    axes.plot(recall, precision)
    if default is not None:
        axes.plot(*default, "o", label="default threshold")
        axes.legend(loc="lower left")
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1.02), ylim=(0, 1.02))
    axes.set_title(title, parse_math=False)
    axes.grid(alpha=0.3)
    return figure
