"""A picture of what was learned."""

import math

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from edgel.edgels import Edgels
from edgel.shape.deformable.matcher import DeformableMatcher
from edgel.shape.mixture import Mixture
from edgel.shape.model import Model
from edgel.shape.rigid.matcher import RigidMatcher

_COLUMNS = 7
_MOST_EXAMPLES = 20
_PANEL_INCHES = 2.4
# Ellipses reach this many standard deviations each way.
_REACH = 1.5
# The example is drawn at this share of its brightness.
_DIMMED = 0.6


def model_plot(model: Model) -> Figure:
    """Each mixture's Gaussians, coloured by orientation, and the aligned examples, over a part's picture."""
    mixtures = _titled_mixtures(model)
    # The worst examples are the ones worth seeing.
    worst = sorted(range(len(model.examples)), key=lambda index: model.examples[index].score)
    shown = sorted(worst[:_MOST_EXAMPLES]) if len(model.examples) > 1 else []
    count = len(mixtures) + 1 + len(shown)
    # A square of nodes keeps its shape, so that rows and columns are the two latent axes.
    side_by_side = math.isqrt(len(mixtures))
    columns = side_by_side if side_by_side > 3 and side_by_side**2 == len(mixtures) else min(count, _COLUMNS)
    rows = math.ceil(count / columns)
    side = _PANEL_INCHES * (2 if count <= 3 else 1)
    tall = float(np.clip(model.box[3] / model.box[2], 0.4, 1.5))
    figure = Figure((side * columns, (side * tall + 0.4) * rows), layout="constrained")
    panels = (_panel(figure.add_subplot(rows, columns, index + 1), model) for index in range(count))
    for title, mixture in mixtures:
        _draw_mixture(next(panels), mixture, title)
    together = next(panels)
    together.set_title("aligned examples" if shown else "the example's edgels")
    for example in model.examples:
        _draw_edgels(together, example.edgels, max(0.15, 1 / math.sqrt(len(model.examples))))
    for index in shown:
        axes, example = next(panels), model.examples[index]
        _draw_edgels(axes, example.edgels, 1)
        notes = ", mirrored" * example.mirrored + ", poor" * example.poor
        axes.set_title(f"{index + 1}: {example.score:.2f}{notes}", color="red" if example.poor else "black")
    return figure


def _titled_mixtures(model: Model) -> list[tuple[str, Mixture]]:
    if len(model.mixtures) == 1:
        return [(f"{len(model.mixtures[0])} Gaussians in {model.mixtures[0].bins} bins", model.mixtures[0])]
    if not isinstance(model.matcher, DeformableMatcher) or not model.matcher.family.dimensions:
        return [(f"prototype {index}", mixture) for index, mixture in enumerate(model.mixtures)]
    titles = (f"latent {', '.join(f'{z:.2f}' for z in place)}" for place in model.matcher.family.latent)
    return list(zip(titles, model.mixtures, strict=True))


def _panel(axes: Axes, model: Model) -> Axes:
    left, top, width, height = model.box
    margin = 0.08 * max(width, height)
    axes.set(xlim=(-width / 2 - margin, width / 2 + margin), ylim=(height / 2 + margin, -height / 2 - margin))
    axes.set(aspect="equal", xticks=[], yticks=[], facecolor="black")
    if isinstance(model.matcher, RigidMatcher) and (picture := model.matcher.picture) is not None:
        low = np.array(picture.corner) - picture.step / 2
        high = low + picture.step * np.array(picture.pixels.shape[1::-1])
        # Grey and dimmed, so that the colours are the model's alone.
        shown = picture.pixels.mean(axis=2)
        axes.imshow(shown, "gray", vmin=0, vmax=255 / _DIMMED, extent=(low[0], high[0], high[1], low[1]))
    axes.add_patch(
        Rectangle((-width / 2, -height / 2), width, height, fill=False, color="grey", linestyle=":")
    )
    axes.plot(model.origin[0] - left - (width - 1) / 2, model.origin[1] - top - (height - 1) / 2, "w+")
    return axes


def _draw_mixture(axes: Axes, mixture: Mixture, title: str) -> None:
    variances, directions = np.linalg.eigh(mixture.covariance)
    minor, major = 2 * _REACH * np.sqrt(variances).T
    colors = _hues(mixture.bin * mixture.period / mixture.bins, mixture.weight / np.sqrt(minor * major))
    turns = np.degrees(np.arctan2(directions[:, 1, 1], directions[:, 0, 1]))
    ellipses = EllipseCollection(major, minor, turns, units="xy", offsets=mixture.mean, linewidths=1)
    ellipses.set(offset_transform=axes.transData, edgecolor=colors, facecolor=colors * (1, 1, 1, 0.35))
    axes.add_collection(ellipses)
    axes.set_title(title)


def _draw_edgels(axes: Axes, edgels: Edgels, opacity: float) -> None:
    if len(edgels):
        colors = _hues(edgels.angle, edgels.weight) * (1, 1, 1, opacity)
        axes.scatter(edgels.x, edgels.y, 4, colors, linewidths=0)


def _hues(angle: np.ndarray, strength: np.ndarray) -> np.ndarray:
    """RGBA whose hue is the orientation and whose opacity is the strength."""
    colors = colormaps["hsv"](angle / np.pi % 1)
    colors[:, 3] = np.clip(strength / (np.quantile(strength, 0.9) or 1), 0.1, 1)
    return colors
