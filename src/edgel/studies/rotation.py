"""How oriented edgels move when their curve turns (Assheton and Hunter, §3.1 and figures 8 to 10)."""

from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from edgel.studies.ellipses import ellipse, facing, strong_edgels
from edgel.studies.report import MIXTURES_PAPER, Finding

METHOD = (
    f"{MIXTURES_PAPER}, §3.1. An upright ellipse with half-axes of 30 and 45 px is turned about its centre, "
    "and then by up to 10° about its foot. In each picture we locate the edgels of the left side that are "
    "vertical in that picture."
)
HALF_WIDTH, HALF_HEIGHT = 30.0, 45.0
# In degrees, counter-clockwise on screen.
WHOLE_TURN, SMALL_TURN = np.linspace(0, 90, 19), np.linspace(-10, 10, 11)
# Points are x + iy, with y down, from the upright ellipse's centre.
FOOT = HALF_HEIGHT * 1j
LEFT = complex(-HALF_WIDTH)
OSCULATING_CENTRE = LEFT + HALF_HEIGHT**2 / HALF_WIDTH
_REACH = 64


@dataclass(frozen=True)
class Measured:
    """Where the vertical edgels lie at each angle of ``WHOLE_TURN`` and of ``SMALL_TURN``."""

    whole: NDArray[np.complex128]
    small: NDArray[np.complex128]


def measure() -> Measured:
    """Draw the turned ellipses and follow one orientation."""
    return Measured(_vertical_section(WHOLE_TURN, 0), _vertical_section(SMALL_TURN, FOOT))


def turned(point: complex | NDArray, degrees: NDArray, pivot: complex) -> NDArray:
    """A point after a turn about a pivot."""
    return pivot + (point - pivot) * np.exp(-1j * np.radians(degrees))


def _vertical_section(degrees: NDArray, pivot: complex) -> NDArray:
    y, x = np.ogrid[-_REACH:_REACH, -_REACH:_REACH]
    upright = turned(x + 1j * y, -degrees[:, None, None], pivot)
    edgels, picture = strong_edgels(ellipse(upright.real, upright.imag, HALF_WIDTH, HALF_HEIGHT))
    weight = facing(edgels, 0)
    mean_x, mean_y = (
        np.bincount(picture, weight * at) / np.bincount(picture, weight) for at in (edgels.x, edgels.y)
    )
    return mean_x - _REACH + 1j * (mean_y - _REACH)


def findings(measured: Measured) -> list[Finding]:
    """The claims of §3.1.2."""
    height = -measured.whole.imag
    motion = measured.small - measured.small[len(SMALL_TURN) // 2]
    circle, material = (
        np.abs(motion - (turned(point, SMALL_TURN, FOOT) - point)).max()
        for point in (OSCULATING_CENTRE, LEFT)
    )
    travel = abs(motion[-1] - motion[0])
    crooked = np.abs((motion / (motion[-1] - motion[0])).imag).max() * travel
    return [
        Finding(
            "While a point of the curve moves down, the vertical section moves up and then down.",
            f"It rises {height.max():.1f} px by {WHOLE_TURN[height.argmax()]:.0f}°, and is "
            f"{abs(height[-1]):.1f} px from its first height at 90°.",
            height.max() > 5 > abs(height[-1]),
        ),
        Finding(
            "The section moves as the centre of the osculating circle does.",
            f"To {circle:.2f} px over a path of {travel:.1f} px. The curve's own point strays "
            f"{material:.1f} px.",
            circle < 0.05 * travel,
        ),
        Finding(
            "For small turns that motion is a straight translation.",
            f"The path leaves its chord by {crooked:.2f} px.",
            crooked < 0.05 * travel,
        ),
    ]


def draw(measured: Measured, figure: Figure) -> None:
    """Figure 8's heights, the turning curve, and the three motions."""
    heights, curves, motions = figure.subplots(1, 3)
    heights.plot(WHOLE_TURN, -measured.whole.imag, "o-", label="the vertical section")
    heights.plot(WHOLE_TURN, -turned(LEFT, WHOLE_TURN, 0).imag, "C2", label="the point that began vertical")
    heights.set(xlabel="turn about the centre (°)", ylabel="height (px)")
    around = np.linspace(0, 2 * np.pi, 200)[:, None]
    outline = turned(HALF_WIDTH * np.cos(around) + 1j * HALF_HEIGHT * np.sin(around), SMALL_TURN[::5], FOOT)
    curves.plot(outline.real, outline.imag, color="0.7")
    paths = {
        "the vertical section": measured.small,
        "the osculating circle's centre": turned(OSCULATING_CENTRE, SMALL_TURN, FOOT),
        "the point that began vertical": turned(LEFT, SMALL_TURN, FOOT),
    }
    for (label, path), style in zip(paths.items(), ("o", "-", "-"), strict=True):
        motion = path - path[len(path) // 2]
        curves.plot(path.real, path.imag, style, markersize=3)
        motions.plot(motion.real, motion.imag, style, label=label)
    for axes, title in ((curves, "Turned by ±10° about its foot"), (motions, "The same paths, overlaid")):
        axes.set(title=title, aspect="equal", xlabel="x (px)", ylabel="y (px)")
        axes.invert_yaxis()
    figure.legend(*motions.get_legend_handles_labels(), loc="outside lower center", ncols=3)
