"""Fit the weights in ``edgel.shape.rigid.score`` to the trials of ``fitting.part_trials``.

    python -m fitting.part_score [CACHE]

Every candidate that a search verifies is kept with its measures. Those of one true part, or of one false
place, make a bag, whose best member counts. The loss is logistic in the log of the sum of shortfalls, and is
bounded, so that a hopeless bag pulls no weight. Searching takes minutes: the file ``CACHE`` keeps the result.
"""

import pickle
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from edgel.shape.rigid import score
from edgel.shape.rigid.matcher import SCALES
from edgel.shape.rigid.poses import from_public, to_public
from edgel.shape.rigid.refine import CLUTTER_SCORE
from edgel.shape.rigid.traits import Traits
from edgel.shape.sources import as_source
from fitting.part_trials import Trial, trials

TABLES = "BY_EDGES", "BY_PICTURE", "EDGES_STRICTNESS", "PICTURE_STRICTNESS"
# What a miss and a false match cost in each group of trials, and in the generated ones. A view may
# be of an arc or a pole that is elsewhere too.
COSTS = {
    "real": (2, 1.5),
    "retaught": (0.6, 0.6),
    "several": (0.6, 0.6),
    "foreign": (0, 0.6),
    "industrial": (3, 8),
    "look-alikes": (0, 8),
    "other sizes": (0, 4),
    "codes": (3, 0.6),
    "views": (1.5, 0),
}
GENERATED_COSTS = 4, 1.5
# Log odds for each unit of the log of the sum, and the most loss of a bag.
STEEPNESS, MOST_LOSS = 12, 4
# The measures are much alike and the real parts are few, so each weight is drawn to one value, this firmly.
USUAL_WEIGHT, RIDGE = 0.45, 20
# And no shortfall counts for less than this.
LEAST_WEIGHT = 0.2
# A false candidate is at least this many radii from every true part, which would else suppress it.
CLEAR, SAME_PLACE = 0.7, 0.7


@dataclass(frozen=True, eq=False)
class Bag:
    """The candidates for one true part or at one false place."""

    group: str
    name: str
    true: bool
    poses: NDArray
    edges: NDArray
    likeness: NDArray
    traits: Traits
    smoothness: float


def bags_of(trial: Trial) -> list[Bag]:
    """Search, and sort the candidates into bags."""
    source, matcher, pivot = as_source(trial.image), trial.model.matcher, trial.model.matcher.part.pivot
    search = trial.model.plan(source.size, trial.scales, min_score=CLUTTER_SCORE, threads=1)
    refinement, freedom = matcher.refinement(source, search)
    found = refinement.candidates(
        from_public(matcher.vote(trial.model.mixtures, source, search), pivot, freedom)
    )
    own = matcher.prepared.traits, matcher.prepared.witness(source, 1).fine.smoothness
    if found is None:
        return [Bag(trial.group, trial.name, True, *np.empty((3, 0)), *own) for _ in trial.centres]
    found = found.join([found, refinement.turned(found[found.score >= CLUTTER_SCORE])])
    public = to_public(found.poses, pivot, found.score)
    places, centres = public.x + 1j * public.y, trial.centres @ (1, 1j)
    members = [(True, np.abs(places - centre) <= trial.reach) for centre in centres]
    taken = np.append(centres, [] if trial.dont_care is None else trial.dont_care @ (1, 1j))
    left = np.all(np.abs(places[:, None] - taken) > max(trial.reach, CLEAR * matcher.part.radius), axis=1)
    left &= found.score > CLUTTER_SCORE - 0.1
    for index in np.argsort(-found.score):
        if left[index]:
            members.append(
                (False, left & (np.abs(places - places[index]) < SAME_PLACE * matcher.part.radius))
            )
            left = left & ~members[-1][1]
    return [
        Bag(trial.group, trial.name, true, found.poses[at], found.edges[at], found.likeness[at], *own)
        for true, at in members
    ]


class Problem:
    """The shortfalls of all the bags that have a member."""

    def __init__(self, bags: list[Bag]) -> None:
        self.bags = [bag for bag in bags if len(bag.poses)]
        usual, counts = tuple(np.log(SCALES)), [len(bag.poses) for bag in self.bags]
        terms = [
            score.shortfalls(b.edges, b.likeness, score.overshoot(b.poses, usual), b.traits)
            for b in self.bags
        ]
        self.by_edges, self.by_picture = (np.concatenate(each) for each in zip(*terms, strict=True))
        self.traits = np.repeat(
            [(b.traits.plainness, b.traits.clarity, b.traits.slack, b.smoothness) for b in self.bags],
            counts,
            0,
        )
        self.starts, self.bag = np.cumsum([0, *counts[:-1]]), np.repeat(np.arange(len(counts)), counts)
        self.sign = np.array([1 if bag.true else -1 for bag in self.bags])
        self.cost = np.array([COSTS.get(bag.group, GENERATED_COSTS)[not bag.true] for bag in self.bags])

    def sums(self, weights: NDArray) -> tuple[NDArray, NDArray]:
        """The log of each bag's least sum of shortfalls, and its gradient."""
        edges, picture, edge_traits, picture_traits = split(weights)
        by_edges = self.by_edges[np.arange(len(self.bag)), (self.by_edges @ edges).argmin(axis=1)]
        first, second = by_edges @ edges + 1e-3, self.by_picture @ picture + 1e-3
        logs = np.log([first, second]) + np.array(
            [self.traits[:, :-1] @ edge_traits, self.traits @ picture_traits]
        )
        least, best = np.minimum.reduceat(logs.min(axis=0), self.starts), np.empty(len(self.bags), int)
        winners = np.flatnonzero(logs.min(axis=0) == least[self.bag])
        best[self.bag[winners]] = winners
        pictured, traits = logs[:, best].argmin(axis=0)[:, None], self.traits[best]
        slopes = by_edges[best] / first[best, None], self.by_picture[best] / second[best, None]
        return least, np.hstack(
            [
                (1 - pictured) * slopes[0],
                pictured * slopes[1],
                (1 - pictured) * traits[:, :-1],
                pictured * traits,
            ]
        )

    def loss(self, weights: NDArray) -> tuple[float, NDArray]:
        """With its gradient."""
        least, slopes = self.sums(weights)
        wrong, drift = STEEPNESS * self.sign * least, weights - USUAL_WEIGHT
        loss = self.cost @ (np.logaddexp(0, wrong) - np.logaddexp(0, wrong - MOST_LOSS))
        pull = self.cost * (expit(wrong) - expit(wrong - MOST_LOSS)) * STEEPNESS * self.sign
        return loss + RIDGE * drift @ drift / 2, pull @ slopes + RIDGE * drift

    def fitted(self, start: NDArray) -> NDArray:
        """The weights of least loss."""
        shortfalls = len(score.BY_EDGES) + len(score.BY_PICTURE)
        bounds = [(LEAST_WEIGHT if index < shortfalls else None, None) for index in range(len(start))]
        return minimize(self.loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x.round(2)


def split(weights: NDArray) -> list[NDArray]:
    """One run of weights for each table."""
    return np.split(weights, np.cumsum([len(getattr(score, name)) for name in TABLES[:-1]]))


def present() -> NDArray:
    """The weights that the score has now."""
    return np.concatenate([list(getattr(score, name).values()) for name in TABLES])


def report(bags: list[Bag], problem: Problem, weights: NDArray) -> None:
    """Print what is believed in each group."""
    believed = [bag for bag, log in zip(problem.bags, problem.sums(weights)[0], strict=True) if log <= 0]
    for group in dict.fromkeys(bag.group for bag in bags):
        true, found = ([bag.true for bag in each if bag.group == group] for each in (bags, believed))
        print(f"{group}: {sum(found)} of {sum(true)}, {len(found) - sum(found)} false")


def main() -> None:
    """Fit, and print the tables."""
    cache = Path(sys.argv[1]) if sys.argv[1:] else None
    if cache and cache.exists():
        bags = [Bag(**fields) for fields in pickle.loads(cache.read_bytes())]
    else:
        bags = [bag for trial in trials() for bag in bags_of(trial)]
        if cache:
            cache.write_bytes(pickle.dumps([vars(bag) for bag in bags]))
    problem = Problem(bags)
    weights = problem.fitted(present())
    report(bags, problem, weights)
    for name, values in zip(TABLES, split(weights), strict=True):
        print(name, "=", dict(zip(getattr(score, name), values.tolist(), strict=True)))


if __name__ == "__main__":
    main()
