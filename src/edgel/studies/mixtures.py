"""The mixture against the vote tables that came before it (Assheton and Hunter, §1 and §2.1.2)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy import ndimage

from edgel.edgels import Edgels, EdgelSource
from edgel.shape.learn import learn
from edgel.shape.sobel import PhotoEdgels
from edgel.studies import leaves
from edgel.studies.forerunners import (
    BINS,
    CELLS,
    VoteTable,
    kernel_log_density,
    learn_kernel_density,
    learn_r_table,
)
from edgel.studies.report import MIXTURES_PAPER, Finding

METHOD = (
    f"{MIXTURES_PAPER}, §1 and §2.1.2. Each method learns from the same generated ivy leaves, in 8 "
    "orientation bins. Likelihood is that of the edgels of new leaves; each method's width and the rivals' "
    "share of clutter are chosen on a separate set. A detection is right when the strongest peak lies "
    "within 8 px of a new leaf in clutter. The four tables vote through one accumulator. `edgel.learn` "
    "adds scoring weights and refinement, and its model of backgrounds is the one that this clutter is "
    "drawn from."
)
MIXTURE, KERNEL, UNIFORM, TABLE, PRODUCT = (
    "mixture",
    "kernel density",
    "uniform spread",
    "R-table",
    "edgel.learn",
)
_NEAR = 8.0
# In pixels: a kernel's or a stroke's standard deviation, and the side of a uniform spread.
# Edgels lie on whole rows or columns, which a square of even side would count once too often.
_BANDWIDTHS, _SIDES = (0.7, 1.0, 1.5, 2.2), (3, 5, 7, 9)
_CLUTTER_SHARES = np.array([0.003, 0.01, 0.03, 0.1, 0.3, 0.6, 0.9])
_HELD_OUT = 30
# Scores count as the same within these: nats an edgel, and the standard error of a share of 100 scenes.
_SAME_LIKELIHOOD, _SAME_SHARE = 0.1, 0.05
_FLAT = 1 / (np.pi * leaves.AREA)


@dataclass(frozen=True)
class Measured:
    """By method, at each number of examples: nats an edgel over a uniform density, and the share found.

    ``components`` and ``entries`` are the sizes of the mixture and of the R-table from the most examples.
    """

    counts: tuple[int, ...]
    likelihood: dict[str, NDArray]
    found: dict[str, NDArray]
    components: int
    entries: int
    scene: NDArray


def measure(counts: tuple[int, ...] = (2, 4, 8, 16), scenes: int = 100) -> Measured:
    """Learn from growing numbers of leaves, and try each model on new ones."""
    random = np.random.default_rng(0)
    pictures = [leaves.example(random) for _ in range(max(counts))]
    tuning, held_out = (leaves.offsets([leaves.example(random) for _ in range(_HELD_OUT)]) for _ in range(2))
    images, centres = zip(*(leaves.scene(random) for _ in range(scenes)), strict=True)
    sources = [PhotoEdgels(image) for image in images]
    likelihood, found = [], []
    for count in counts:
        seen = leaves.offsets(pictures[:count])
        mixtures = [leaves.mixture_of(seen, width) for width in _BANDWIDTHS]
        mixture = max(mixtures, key=lambda each: each.log_density(tuning).mean())
        rivals = {name: _best(family, tuning, held_out) for name, family in _rivals(seen).items()}
        likelihood.append({MIXTURE: mixture.log_density(held_out).mean(), **rivals})
        table = learn_r_table(pictures[:count])
        tables = {
            MIXTURE: replace(
                table, votes=leaves.vote_table(mixture, leaves.SIDE / CELLS, table.votes.shape[1])
            ),
            KERNEL: learn_kernel_density(pictures[:count]),
            UNIFORM: replace(table, votes=ndimage.uniform_filter(table.votes, (1, 3, 3))),
            TABLE: table,
        }
        places = {name: [_peak(each, source) for source in sources] for name, each in tables.items()}
        places[PRODUCT] = _matched(pictures[:count], sources)
        found.append(
            {name: np.mean(np.hypot(*np.subtract(at, centres).T) < _NEAR) for name, at in places.items()}
        )
    return Measured(
        counts,
        {name: np.array([row[name] for row in likelihood]) - np.log(_FLAT) for name in likelihood[0]},
        {name: np.array([row[name] for row in found]) for name in found[0]},
        len(mixture),
        len(seen),
        images[0],
    )


def _rivals(seen: Edgels) -> dict[str, list[Callable[[Edgels], NDArray]]]:
    """Each rival's densities, with no clutter, at the widths that it may choose from."""
    return {
        KERNEL: [partial(_kernel_density, seen, width) for width in _BANDWIDTHS],
        UNIFORM: [partial(_square_density, seen, side) for side in _SIDES],
        TABLE: [partial(_square_density, seen, 1)],
    }


def _kernel_density(seen: Edgels, width: float, new: Edgels) -> NDArray:
    return np.exp(kernel_log_density(seen, new, BINS, np.pi, width, 0, leaves.AREA))


def _square_density(seen: Edgels, side: float, new: Edgels) -> NDArray:
    from scipy.spatial import KDTree

    def points(edgels: Edgels) -> NDArray:
        return np.column_stack(
            [edgels.x, edgels.y, leaves.SIDE * (np.rint(edgels.angle * BINS / np.pi) % BINS)]
        )

    entries = KDTree(points(seen)).query_ball_point(points(new), side / 2, p=np.inf, return_length=True)
    return entries / (len(seen) * side**2 * np.pi / BINS)


def _best(family: list[Callable[[Edgels], NDArray]], tuning: Edgels, held_out: Edgels) -> float:
    """The held-out mean log density, at the width and share of clutter that suit the tuning set."""

    def likelihoods(density: Callable[[Edgels], NDArray], edgels: Edgels) -> NDArray:
        return np.log(density(edgels)[:, None] * (1 - _CLUTTER_SHARES) + _FLAT * _CLUTTER_SHARES).mean(axis=0)

    width, share = divmod(
        int(np.argmax([likelihoods(density, tuning) for density in family])), len(_CLUTTER_SHARES)
    )
    return float(likelihoods(family[width], held_out)[share])


def _peak(table: VoteTable, source: EdgelSource) -> NDArray:
    box = table.find(source, (1, 1))[0][0]
    return box[:2] + (box[2:] - 1) / 2


def _matched(pictures: list[NDArray], sources: list[PhotoEdgels]) -> list[NDArray]:
    model = learn(pictures, threads=1)
    found = [model.find(source, (1, 1), (0, 0), min_score=0, limit=1, threads=1) for source in sources]
    return [np.array([matches[0].x, matches[0].y] if len(matches) else [np.inf, np.inf]) for matches in found]


def findings(measured: Measured) -> list[Finding]:
    """The claims of §1 and §2.1.2, from the fewest examples and from the most."""

    def span(scores: dict[str, NDArray], name: str) -> str:
        return f"{name} {scores[name][0]:.2f} to {scores[name][-1]:.2f}"

    likelihood, found = measured.likelihood, measured.found
    shortfall = likelihood[KERNEL] - likelihood[MIXTURE]
    examples = f"from {measured.counts[0]} to {measured.counts[-1]} examples"
    return [
        Finding(
            "A mixture can replace the kernel density estimate.",
            f"Nats an edgel, {examples}: {span(likelihood, MIXTURE)}; {span(likelihood, KERNEL)}. It needs "
            f"{measured.components} components for {measured.entries} entries.",
            bool(shortfall[-1] < _SAME_LIKELIHOOD),
        ),
        Finding(
            "It may be of use with few examples (§4).",
            f"From {measured.counts[0]} it is {abs(shortfall[0]):.2f} nats an edgel "
            f"{'behind' if shortfall[0] > 0 else 'ahead of'} the kernel estimate.",
            bool(shortfall[0] < _SAME_LIKELIHOOD),
        ),
        Finding(
            "Gaussians describe edgels better than a uniform spread or a bare list.",
            f"Nats an edgel: {span(likelihood, UNIFORM)}; {span(likelihood, TABLE)}.",
            bool(likelihood[MIXTURE].mean() > max(likelihood[UNIFORM].mean(), likelihood[TABLE].mean())),
        ),
        Finding(
            "The mixture's votes find the shape as well as the other tables' do.",
            f"The share found, {examples}: {'; '.join(span(found, name) for name in found)}.",
            bool(
                found[MIXTURE].mean()
                > max(found[name].mean() for name in (KERNEL, UNIFORM, TABLE)) - _SAME_SHARE
            ),
        ),
    ]


def draw(measured: Measured, figure: Figure) -> None:
    """One scene, and both scores by the number of examples."""
    scene, likelihood, found = figure.subplots(1, 3)
    scene.imshow(measured.scene, cmap="gray")
    scene.set(title="One of the scenes", xticks=[], yticks=[])
    for axes, scores, label in (
        (likelihood, measured.likelihood, "held-out gain over uniform (nats an edgel)"),
        (found, measured.found, "share of leaves found"),
    ):
        for name, values in scores.items():
            axes.plot(measured.counts, values, "o-", label=name)
        axes.set(xlabel="examples", ylabel=label, xticks=measured.counts)
    found.legend()
