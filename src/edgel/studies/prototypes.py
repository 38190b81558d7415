"""Several tight mixtures for a shape with joints (Assheton and Hunter, §3.3)."""

from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from edgel.edgels import Edgels
from edgel.shape.learn import learn
from edgel.shape.model import Model
from edgel.shape.silhouette import silhouette
from edgel.studies.leaves import offsets
from edgel.studies.report import MIXTURES_PAPER, Finding

METHOD = (
    f"{MIXTURES_PAPER}, §3.3. `edgel.learn` sorts 24 pictures of a striding figure into three prototypes, "
    "and also fits one mixture to them all. New figures, over the whole stride, are then scored by each "
    "mixture: the mean log density of their edgels over a uniform one."
)
PROTOTYPES = 3
# The angle of each leg from the vertical, in degrees.
STRIDES = np.linspace(6, 42, 25)
_LEARNED = np.linspace(6, 42, 24)
_SIDE = 96
# In nats an edgel. With this gain, a mixture makes a figure's edgels e times as likely as clutter does.
_SIGNIFICANT = 1.0


@dataclass(frozen=True)
class Measured:
    """Nats an edgel at each of ``STRIDES``: (PROTOTYPES, strides), narrowest first, and under one mixture."""

    gains: NDArray
    single: NDArray
    pictures: list[NDArray]

    @property
    def handovers(self) -> NDArray:
        """The gains at which the best prototype's curve crosses the next one's."""
        best = self.gains.argmax(axis=0)
        crossings = []
        for at in np.flatnonzero(np.diff(best)):
            old, new = self.gains[best[at : at + 2], at : at + 2]
            crossings.append(np.interp(0, new - old, old))
        return np.array(crossings)


def measure() -> Measured:
    """Learn from one sweep of the stride, and score another."""
    random = np.random.default_rng(0)
    pictures = [_figure(stride, random) for stride in _LEARNED]
    several, single = (learn(pictures, prototypes=count, threads=1) for count in (PROTOTYPES, 1))
    swept = [offsets([_figure(stride, random)]) for stride in STRIDES]
    gains = np.array([_gains(several, index, swept) for index in range(len(several.mixtures))])
    return Measured(gains[np.argsort(gains.argmax(axis=1))], _gains(single, 0, swept), pictures)


def _figure(stride: float, random: np.random.Generator) -> NDArray:
    """A trunk, with legs and arms that swing out together."""
    limbs: list[tuple[complex, float, int, int]] = [(0, 180, 34, 8)]
    limbs += [(0, side * stride, 42, 4) for side in (-1, 1)]
    limbs += [(-28j, side * (20 + 1.5 * stride), 32, 3) for side in (-1, 1)]
    cover = np.zeros((_SIDE, _SIDE))
    for joint, degrees, length, half_width in limbs:
        bar = np.array([-1, 1, 1, -1]) * half_width + np.array([0, 0, 1j, 1j]) * length
        corners = joint + bar * np.exp(1j * np.radians(degrees + random.normal(0, 1)))
        ring = np.column_stack([corners.real, corners.imag]) + (_SIDE - 1) / 2
        cover = np.maximum(cover, silhouette(ring, (_SIDE, _SIDE)))
    return 0.3 + 0.4 * cover + random.normal(0, 0.02, cover.shape)


def _gains(model: Model, prototype: int, swept: list[Edgels]) -> NDArray:
    """Each figure's gain under one mixture, placed as it lies in the nearest of its own examples."""
    own = [index for index, each in enumerate(model.examples) if each.prototype == prototype]
    mixture, middle, gains = model.mixtures[prototype], (_SIDE - 1) / 2, []
    for stride, edgels in zip(STRIDES, swept, strict=True):
        nearest = model.examples[own[np.abs(_LEARNED[own] - stride).argmin()]]
        x, y, turn, scale = nearest.x, nearest.y, np.radians(nearest.angle), nearest.scale
        points = (edgels.x + middle - x + 1j * (edgels.y + middle - y)) * np.exp(1j * turn) / scale
        placed = Edgels(points.real, points.imag, edgels.angle + turn, edgels.sigma, edgels.weight)
        gains.append(mixture.log_density(placed).mean() + np.log(mixture.period * (_SIDE / scale) ** 2))
    return np.array(gains)


def findings(measured: Measured) -> list[Finding]:
    """The claims of §3.3."""
    best, handovers = measured.gains.max(axis=0), measured.handovers
    weakest = handovers.min() if len(handovers) else 0.0
    return [
        Finding(
            "Breaking the motion into prototypes gives tighter models.",
            f"The best prototype gains {best.mean():.2f} nats an edgel, and one mixture "
            f"{measured.single.mean():.2f}.",
            best.mean() > measured.single.mean(),
        ),
        Finding(
            "Where the motion passes from one prototype to the next, they overlap.",
            f"At {len(handovers)} handovers both prototypes gain {weakest:.2f} nats or more, "
            f"and no stride gains less than {best.min():.2f}.",
            weakest > _SIGNIFICANT,
        ),
    ]


def draw(measured: Measured, figure: Figure) -> None:
    """Three of the examples, and each mixture's gain over the stride."""
    examples, gains = figure.subplots(1, 2)
    pictures = measured.pictures
    examples.imshow(np.hstack([pictures[0], pictures[len(pictures) // 2], pictures[-1]]), cmap="gray")
    examples.set(title="Three of the examples", xticks=[], yticks=[])
    for index, curve in enumerate(measured.gains, 1):
        gains.plot(STRIDES, curve, label=f"prototype {index}")
    gains.plot(STRIDES, measured.single, "k--", label="one mixture")
    gains.set(xlabel="angle of the legs (°)", ylabel="gain over uniform (nats an edgel)")
    gains.legend()
