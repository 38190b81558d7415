"""Ivy leaves whose lobes vary in length and lean (Assheton and Hunter, figure 7), and their votes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import Edgels
from edgel.shape.deformable.clutter import dead_leaves
from edgel.shape.em import Prior, fit_mixture, seed_mixture
from edgel.shape.mixture import Mixture
from edgel.shape.silhouette import silhouette
from edgel.shape.sobel import PhotoEdgels
from edgel.studies.forerunners import BINS

# Of an example's picture and of a scene, in pixels.
SIDE, SCENE_SIDE = 72, 176
AREA = float(SIDE**2)
_LOBE_ANGLES = np.radians([-215, -150, -90, -30, 35])
_LOBE_LENGTHS = np.array([10, 14, 17, 14, 10])
# The standard deviations of a lobe's length, as a share, and of its lean, in radians.
_GROWTH, _LEAN = 0.15, 0.09
_NOISE = 0.02
# The edgels of one leaf move together, so a stroke's prior must weigh as much as those of several leaves.
_PRIOR_STRENGTH = 30


def outline(random: np.random.Generator) -> NDArray:
    """(N, 2) corners of a new leaf, around its centre."""
    turn = np.linspace(0, 2 * np.pi, 120, endpoint=False)
    lobes = np.exp(14 * (np.cos(turn[:, None] - random.normal(_LOBE_ANGLES, _LEAN)) - 1))
    radius = 14 * random.normal(1, _GROWTH / 2) + lobes @ (
        _LOBE_LENGTHS * random.normal(1, _GROWTH, len(_LOBE_LENGTHS))
    )
    return radius[:, None] * np.column_stack([np.cos(turn), np.sin(turn)])


def example(random: np.random.Generator) -> NDArray:
    """A (SIDE, SIDE) picture of a new leaf on a plain ground."""
    cover = silhouette(outline(random) + (SIDE - 1) / 2, (SIDE, SIDE))
    return 0.3 + 0.4 * cover + random.normal(0, _NOISE, cover.shape)


def scene(random: np.random.Generator) -> tuple[NDArray, NDArray]:
    """A new leaf, light or dark, on heavy clutter, and the x and y of its centre."""
    centre = random.uniform(SIDE / 2, SCENE_SIDE - SIDE / 2, 2)
    cover = silhouette(outline(random) + centre, (SCENE_SIDE, SCENE_SIDE))
    ground = dead_leaves(int(random.integers(2**31)), SCENE_SIDE, SCENE_SIDE)
    return ground + cover * (0.5 + random.choice([-0.35, 0.35]) - ground), centre


def offsets(pictures: Sequence[NDArray]) -> Edgels:
    """The outline's edgels in square pictures with a plain ground, from their centres, each of weight 1."""
    rows = []
    for picture in pictures:
        found, middle = PhotoEdgels(picture).edgels(), (len(picture) - 1) / 2
        found = found[found.weight > found.weight.max() / 2]
        rows.append([found.x - middle, found.y - middle, found.angle, found.sigma, np.ones(len(found))])
    return Edgels(*np.concatenate(rows, axis=1))


def mixture_of(edgels: Edgels, width: float) -> Mixture:
    """The paper's model alone: EM from strokes of a width in pixels, with no alignment or scoring weights."""
    prior = Prior(2 * width, width, _PRIOR_STRENGTH)
    return fit_mixture(edgels, seed_mixture(edgels, BINS, np.pi, AREA, prior), prior)


def vote_table(mixture: Mixture, cell: float, side: int) -> NDArray[np.float32]:
    """(BINS, side, side) the mixture's density at the middles of cells around the centre. It sums to 1."""
    bins, y, x = np.indices((BINS, side, side), np.float32).reshape(3, -1)
    ones, middle = np.ones_like(x), (side - 1) / 2
    density = np.exp(
        mixture.log_density(Edgels((x - middle) * cell, (y - middle) * cell, bins * np.pi / BINS, ones, ones))
    )
    return (density / density.sum()).reshape(BINS, side, side).astype(np.float32)
