"""What a sensor does to a reading: how far it scatters, rounds and smears it."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgel.depth.image import KINDS
from edgel.errors import EdgelError

DISTANCES = ("depth", "range")
# In pixels. Past this a frame has no edges left to place.
MOST_BLUR = 64.0
# Stands for 0 among logarithms. What is interpolated to under 1e-100 is 0 again.
_TINY, _LEAST_LOG = 1e-300, math.log(1e-100)


@dataclass(frozen=True)
class Noise:
    """A sensor's noise, as a table over its readings.

    Between entries σ follows a power law. Beyond them it errs on the high side: constant towards the
    sensor, and growing with the square of the distance away from it. A table of one entry is a constant.

    Attributes:
        values: Rising readings, in the unit and kind of ``DepthImage.z``.
        sigmas: The standard deviation at each, rounding included.
        steps: The quantisation step at each, or nothing.
        blur: The standard deviation, in pixels, of the Gaussian that smears a step.
        correlation: The same for the Gaussian that smooths the noise.
        kind: The kind of frame that it describes.
        metric: Whether the unit is known, so that distances are metres.
        ringing: The standard deviation of the ripples beside strong steps, such as JPEG leaves.
    """

    values: tuple[float, ...]
    sigmas: tuple[float, ...]
    steps: tuple[float, ...] = ()
    blur: float = 0.0
    correlation: float = 0.0
    kind: str = "depth"
    metric: bool = False
    ringing: float = 0.0

    def __post_init__(self) -> None:
        try:
            for name in ("values", "sigmas", "steps"):
                object.__setattr__(self, name, tuple(map(float, getattr(self, name))))
            for name in ("blur", "correlation", "ringing"):
                object.__setattr__(self, name, float(getattr(self, name)))
        except (TypeError, ValueError, OverflowError) as error:
            raise EdgelError(f"a noise model is made of numbers and lists of them: {error}") from error
        if not isinstance(self.kind, str) or self.kind not in KINDS:
            raise EdgelError(f"a noise model's kind must be one of {', '.join(KINDS)}, not {self.kind!r}")
        if not isinstance(self.metric, bool):
            raise EdgelError(f"a noise model's metric must be true or false, not {self.metric!r}")
        count = len(self.values)
        if count == 0 or len(self.sigmas) != count or len(self.steps) not in (0, count):
            raise EdgelError(
                "a noise model needs as many sigmas and steps as values, and at least one: "
                f"not {len(self.sigmas)} and {len(self.steps)} for {count}"
            )
        lowest = -math.inf if self.kind == "relative" else 0.0
        if not all(map(operator.lt, (lowest, *self.values), (*self.values, math.inf))):
            raise EdgelError("a noise model's values must be finite and rising, and distances positive")
        sizes = (*self.sigmas, *self.steps, self.ringing)
        if not all(map(math.isfinite, sizes)) or min(sizes) < 0:
            raise EdgelError("a noise model's sigmas, steps and ringing must be finite and not negative")
        if not (0 <= self.blur <= MOST_BLUR and 0 <= self.correlation <= MOST_BLUR):
            raise EdgelError(
                f"blur and correlation must be 0 to {MOST_BLUR:g} px, not {self.blur} and {self.correlation}"
            )

    def sigma(self, z: ArrayLike) -> NDArray[np.float64]:
        """The standard deviation of readings of any shape, in their own unit."""
        return self.sigma_and_step(z)[0]

    def step(self, z: ArrayLike) -> NDArray[np.float64]:
        """The quantisation step at readings of any shape; 0 if there is none."""
        return self.sigma_and_step(z)[1]

    def sigma_and_step(self, z: ArrayLike) -> NDArray[np.float64]:
        """Both, stacked along a new first axis."""
        readings = np.asarray(z, float)
        table = np.array((self.values, self.sigmas, self.steps or (0.0,) * len(self.values)))
        if self.kind not in DISTANCES or len(self.values) == 1:
            return np.array([np.interp(readings, table[0], sizes) for sizes in table[1:]]) + 0 * readings
        at, logs = np.log(np.maximum(readings, _TINY)), np.log(np.maximum(table, _TINY))
        found = np.array([np.interp(at, logs[0], sizes) for sizes in logs[1:]])
        return np.exp(found + 2 * np.maximum(at - logs[0, -1], 0)) * (found > _LEAST_LOG)


def _published(
    millimetres: Callable[[NDArray], NDArray], step: float = 0.0, blur: float = 0.0, correlation: float = 0.0
) -> Noise:
    """A preset from σ in mm at z in m, and a step in 1/m."""
    z = np.geomspace(0.25, 16, 25)
    steps = np.maximum(step * z**2, 0.001)
    sigmas = np.hypot(millimetres(z) / 1000, steps / math.sqrt(12))
    return Noise(tuple(z), tuple(sigmas), tuple(steps), blur, correlation, metric=True)


# The published laws for σ are quoted at second hand. Blur and correlation are typical of real frames.
PRESETS = {
    # Nguyen, Izadi and Lovell 2012. Disparity comes in eighths of a pixel; f = 580 px, baseline 75 mm.
    "kinect1": _published(lambda z: 1.2 + 1.9 * (z - 0.4) ** 2, step=1 / (8 * 580 * 0.075), correlation=1.2),
    # Fankhauser and others 2015.
    "kinect2": _published(lambda z: 1.5 - 0.5 * z + 0.3 * z**2, correlation=1.0),
    # Our own fit, to the differences between consecutive frames of three still scenes (NFOV binned) from the
    # test vectors of catid/Zdepth, by fitting/noise_presets.py.
    "azure_kinect": _published(lambda z: 1.08 + 0.041 * z**2, blur=0.3, correlation=1.5),
    # Ahn and others 2019.
    "d435": _published(lambda z: 1.063 + 0.7278 * z + 3.949 * z**2, blur=0.8, correlation=1.5),
}
