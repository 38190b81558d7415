"""How coarsely a vote surface can be sampled (Assheton and Hunter, §3.2)."""

from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy import fft, ndimage

from edgel.edgels import Edgels
from edgel.shape.mixture import Mixture
from edgel.shape.sobel import PhotoEdgels
from edgel.studies import leaves
from edgel.studies.forerunners import BINS, VOTING_SHARE
from edgel.studies.report import MIXTURES_PAPER, Finding

METHOD = (
    f"{MIXTURES_PAPER}, §3.2. Four vote tables are learned from four generated ivy leaves, and each is "
    "correlated with the edgels of cluttered scenes at every pixel. The surface is then read on a coarser "
    "grid, at every phase. A leaf is recalled when the highest sample lies within 8 px of it along both "
    "axes."
)
MIXTURE, KERNEL, UNIFORM, TABLE = "mixture", "kernel density", "uniform spread", "R-table"
SPACINGS = (1, 2, 3, 4, 6, 8, 12, 16)
_EXAMPLES, _NEAR = 4, 8
# Of the square over which the uniform rival spreads each entry, in pixels. The Gaussians match its variance.
_UNIFORM_SIDE = 5
_WIDTH = _UNIFORM_SIDE / 12**0.5
_TABLE_SIDE = leaves.SIDE + 1


@dataclass(frozen=True)
class Measured:
    """By table: the recall at each of ``SPACINGS``, and one scene's vote surface."""

    recall: dict[str, NDArray]
    surfaces: dict[str, NDArray]

    def kept(self, name: str, spacing: int) -> float:
        """The recall at a spacing, as a share of that at every pixel."""
        return float(self.recall[name][SPACINGS.index(spacing)] / self.recall[name][0])


def measure(scenes: int = 100) -> Measured:
    """Vote in each scene, and sample the votes."""
    random = np.random.default_rng(0)
    seen = leaves.offsets([leaves.example(random) for _ in range(_EXAMPLES)])
    mixture = leaves.mixture_of(seen, _WIDTH)
    entries = _channels(mixture, seen, _TABLE_SIDE, _TABLE_SIDE // 2)
    tables = {
        MIXTURE: leaves.vote_table(mixture, 1, _TABLE_SIDE),
        KERNEL: ndimage.gaussian_filter(entries, (0, _WIDTH, _WIDTH)),
        UNIFORM: ndimage.uniform_filter(entries, (1, _UNIFORM_SIDE, _UNIFORM_SIDE)),
        TABLE: entries,
    }
    padded, start = (fft.next_fast_len(leaves.SCENE_SIDE + _TABLE_SIDE, True),) * 2, _TABLE_SIDE // 2
    spectra = fft.rfft2(np.array(list(tables.values()))[..., ::-1, ::-1], padded)
    recall = np.zeros((len(tables), len(SPACINGS)))
    for _ in range(scenes):
        image, centre = leaves.scene(random)
        found = PhotoEdgels(image).edgels()
        voters = found[found.weight > np.quantile(found.weight, 1 - VOTING_SHARE)]
        votes = fft.irfft2(
            (spectra * fft.rfft2(_channels(mixture, voters, len(image), 0), padded)).sum(axis=1), padded
        )
        surfaces = votes[:, start : start + len(image), start : start + len(image)]
        recall += [[_recalled(surface, centre, spacing) for spacing in SPACINGS] for surface in surfaces]
    return Measured(dict(zip(tables, recall / scenes, strict=True)), dict(zip(tables, surfaces, strict=True)))


def _channels(mixture: Mixture, edgels: Edgels, side: int, origin: int) -> NDArray[np.float32]:
    """(BINS, side, side) counts of edgels."""
    counts = np.zeros((BINS, side, side), np.float32)
    y, x = (np.rint(at).astype(int).clip(-origin, side - 1 - origin) + origin for at in (edgels.y, edgels.x))
    np.add.at(counts, (mixture.bin_of(edgels.angle), y, x), 1)
    return counts


def _recalled(surface: NDArray, centre: NDArray, spacing: int) -> float:
    """The share of the grid's phases at which the highest sample is the leaf's."""
    cells = len(surface) // spacing
    phases = surface[: cells * spacing, : cells * spacing].reshape(cells, spacing, cells, spacing)
    row, column = np.divmod(phases.transpose(1, 3, 0, 2).reshape(spacing, spacing, -1).argmax(axis=2), cells)
    y, x = np.indices((spacing, spacing)) + spacing * np.array([row, column])
    return float(np.mean(np.maximum(np.abs(x - centre[0]), np.abs(y - centre[1])) <= _NEAR))


def findings(measured: Measured) -> list[Finding]:
    """The claims of §3.2."""
    spacing = 6
    kept = {name: measured.kept(name, spacing) for name in measured.recall}
    return [
        Finding(
            "Smooth votes can be sampled on a coarser grid.",
            f"At {spacing} px, which is {spacing**2} times fewer samples, the mixture keeps "
            f"{kept[MIXTURE]:.0%} of its recall and the R-table {kept[TABLE]:.0%}.",
            kept[MIXTURE] > kept[TABLE] + 0.05,
        ),
        Finding(
            "The Gaussian is the best kernel for that.",
            f"A Gaussian kernel keeps {kept[KERNEL]:.0%}, and a uniform one of the same variance "
            f"{kept[UNIFORM]:.0%}.",
            kept[KERNEL] > kept[UNIFORM] + 0.02,
        ),
    ]


def draw(measured: Measured, figure: Figure) -> None:
    """Two vote surfaces, and recall by spacing."""
    rough, smooth, recall = figure.subplots(1, 3)
    for axes, name in ((rough, TABLE), (smooth, MIXTURE)):
        axes.imshow(measured.surfaces[name], cmap="magma")
        axes.set(title=f"Votes of the {name}", xticks=[], yticks=[])
    for name, values in measured.recall.items():
        recall.plot(SPACINGS, values, "o-", label=name)
    recall.set(xlabel="spacing of the grid (px)", ylabel="recall", ylim=(0, 1.02))
    recall.legend()
