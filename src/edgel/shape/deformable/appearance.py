"""Evidence beyond the outline: tone, colour, the signs of edges, and what sets look-alikes apart.

Each *cue* is a linear discriminant on one feature of a fit. Features are taken relative to the patch round
the fit, so they do not change with the exposure or the picture's number type.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import Floats
from edgel.errors import EdgelError
from edgel.shape.checks import check_array, check_number
from edgel.shape.deformable.placements import SCALE, Placements
from edgel.shape.deformable.scene import SceneEdgels

# A patch has so many samples a side, of which the box spans so many. Colour is laid out on fewer.
SAMPLES, INSIDE, COLOUR_CELLS = 20, 16, 5
# The histogram's bins of lightness, and along each of the two opponent colours.
TONE_BINS, HUE_BINS = 4, 5
# The number of values in each feature but "edges", which has those of the coarse grid.
LENGTHS = {
    "signs": 2 * SAMPLES**2,
    "tone": SAMPLES**2,
    "colour": 2 * COLOUR_CELLS**2,
    "histogram": TONE_BINS * HUE_BINS**2,
}
NAMES = ("edges", *LENGTHS)
# Chroma is compressed from this share of the lightness up. A patch with under the second is grey.
_SATURATED, _GREY = 0.3, 1e-3
_LARGEST_EVIDENCE = 1e3
_STEPS = (np.arange(SAMPLES) - (SAMPLES - 1) / 2) / INSIDE
_POINTS = np.stack(np.meshgrid(_STEPS, _STEPS), axis=-1).reshape(-1, 2)
# The middle of a box is more surely the object than its corners are.
_MIDDLE = np.exp(-8 * np.sum(_POINTS**2, axis=1)).astype(np.float32)
_POOLING = np.repeat(np.eye(COLOUR_CELLS, dtype=np.float32), SAMPLES // COLOUR_CELLS, axis=1)


@dataclass(frozen=True, eq=False)
class Cue:
    """It adds ``weights · feature + offset``, kept within ``bounds``, to a fit's evidence."""

    name: str
    weights: Floats
    offset: float
    bounds: tuple[float, float]

    def __post_init__(self) -> None:
        if self.name not in NAMES:
            raise EdgelError(f"a cue must be one of {', '.join(NAMES)}, not {self.name!r}")
        check_array(self, "weights", np.float32, (LENGTHS.get(self.name),))
        check_number("a cue's offset", self.offset, -1e12, 1e12)
        check_number("the least that a cue adds", self.bounds[0], -_LARGEST_EVIDENCE, 0)
        check_number("the most that a cue adds", self.bounds[1], 0, _LARGEST_EVIDENCE)

    def evidence(self, features: Floats) -> NDArray[np.float64]:
        """(N,) from (N, D) features. One that is missing, such as colour in a grey picture, adds 0."""
        values = np.clip(np.einsum("nd,d->n", features, self.weights) + np.float64(self.offset), *self.bounds)
        return np.where(np.isnan(values), 0, values)


class Patches:
    """The pixels round N placements of a box. Features are (N, D), and NaN where the picture lacks them."""

    def __init__(self, scene: SceneEdgels, at: Placements, size: Sequence[float], channels: Floats) -> None:
        self._scene, self._at, self._size, self._channels = scene, at, np.array(size), channels

    def features(self, names: Iterable[str]) -> dict[str, Floats]:
        """The features of these names."""
        makers: dict[str, Callable[[], Floats]] = {
            "edges": lambda: self._channels,
            "signs": self._signs,
            "tone": self._tone,
            "colour": self._colour,
            "histogram": self._histogram,
        }
        with np.errstate(all="ignore"):
            return {name: makers[name]().reshape(len(self._at), -1) for name in names}

    @cached_property
    def _rgb(self) -> Floats:
        """(3, N, SAMPLES²), in units of each patch's mean lightness."""
        at, rgb = self._at, np.full((3, len(self._at), len(_POINTS)), np.nan, np.float32)
        points = (_POINTS * self._size) @ at.linear.transpose(0, 2, 1) + at.state[:, None, :SCALE]
        levels = np.log2(np.maximum(at.scale * np.sqrt(self._size.prod()) / INSIDE, 1)).astype(np.int64)
        for level in np.unique(levels).tolist():
            pixels = self._scene.pixels(level, points[levels == level])
            if pixels is not None:
                rgb[:, levels == level] = pixels[: 3 if len(pixels) >= 3 else 1]
        return rgb / np.abs(rgb).mean(axis=(0, 2))[:, None]

    @cached_property
    def _lightness(self) -> Floats:
        return self._rgb.mean(axis=0)

    @cached_property
    def _chroma(self) -> Floats:
        """(2, N, SAMPLES²) red against green, and yellow against blue."""
        red, green, blue = self._rgb
        chroma = np.stack([red - green, (red + green) / 2 - blue]) / (np.abs(self._lightness) + _SATURATED)
        chroma[:, np.abs(chroma).max(axis=(0, 2)) < _GREY] = np.nan
        return chroma

    def _tone(self) -> Floats:
        centred = self._lightness - self._lightness.mean(axis=1, keepdims=True)
        return centred / (np.sqrt(np.mean(centred**2, axis=1, keepdims=True)) + 0.05)

    def _signs(self) -> Floats:
        """The gradient of the lightness, with its strength compressed."""
        lightness = self._lightness.reshape(-1, SAMPLES, SAMPLES)
        down, across = np.array(np.gradient(lightness, axis=(1, 2)))
        strength = np.sqrt(down**2 + across**2)
        strength += strength.mean(axis=(1, 2), keepdims=True) + 1e-5
        return np.stack([across / strength, down / strength], axis=1)

    def _colour(self) -> Floats:
        """Where each colour lies, against the patch's mean, which the light's own colour shifts."""
        chroma = self._chroma - self._chroma.mean(axis=2, keepdims=True)
        chroma = (chroma / (np.abs(chroma) + _SATURATED)).swapaxes(0, 1).reshape(-1, 2, SAMPLES, SAMPLES)
        return _POOLING @ chroma @ _POOLING.T

    def _histogram(self) -> Floats:
        """The square root of the colour histogram (the Hellinger kernel), shared linearly among bins."""
        first, second = self._chroma / (np.sqrt(np.sum(self._chroma**2, axis=0)) + _SATURATED)
        hues = _shares(first, -0.6, 0.6, HUE_BINS)[:, :, None] * _shares(second, -0.6, 0.6, HUE_BINS)[:, None]
        tones = _shares(self._lightness / (np.abs(self._lightness) + 1), 0.25, 0.65, TONE_BINS) * _MIDDLE
        return np.sqrt(tones @ hues.reshape(len(hues), HUE_BINS**2, -1).swapaxes(1, 2))


def _shares(values: Floats, low: float, high: float, bins: int) -> Floats:
    """(N, bins, P) from (N, P)."""
    place = np.clip((values - low) / (high - low), 0, 1) * (bins - 1)
    return np.maximum(1 - np.abs(place[:, None] - np.arange(bins, dtype=np.float32)[:, None]), 0)
