"""One match for each object. Parts may overlap, so it is mainly edges that are shared out, and not areas."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edgel.shape.rigid.coarse_to_fine import Candidate
from edgel.shape.rigid.part import Part
from edgel.shape.rigid.poses import FLIP, SCALE, TURN, Table, X, Y

# A fit that has this share of its edges from one better fit is the same object.
SAME_EDGES = 0.45
# One with this share from several is made of their pieces, unless it is as good as they: parts that touch.
BORROWED_EDGES, AS_GOOD = 0.5, 0.9
# What a borrowed edge takes from a doubtful fit's claim to be a match.
BORROWED_COST = 0.5
# Fits this many cells apart, if convincing and if not, at scales within this ratio, are the inner and outer
# edges of one object.
SAME_PLACE, SAME_SCALE = (1.5, 4.0), 1.4
# A fit with this share of its edges under or beside a better one needs this score to be a second object.
UNDER, CONVINCING = 0.5, 0.8
# A part that is its own mirror image is reported unmirrored.
MIRROR_HANDICAP = 0.97


def distinct(
    candidates: Sequence[Candidate], part: Part, size: tuple[int, int], min_score: float
) -> list[Candidate]:
    """The candidates that better ones do not explain, best first."""
    # Ranked mostly by the finest level, at which poses of one object differ most.
    ranked = sorted(
        candidates,
        key=lambda each: -(each.score + 2 * each.merit) * (MIRROR_HANDICAP if each.pose[FLIP] < 0 else 1),
    )
    if len(ranked) < 2:
        return ranked
    claims = _Claims(size, max(part.cell * min(each.pose[SCALE] for each in ranked) / 3, 1))
    kept: list[Candidate] = []
    poses = np.empty((len(ranked), 6))
    for each in ranked:
        shares = claims.shares(each.seen)
        borrowed = shares.sum() > BORROWED_EDGES and each.score < AS_GOOD * kept[shares.argmax()].score
        borrowed |= each.score < CONVINCING and each.score * (1 - BORROWED_COST * shares.sum()) < min_score
        if not (borrowed or shares.max() > SAME_EDGES or _in_the_place_of(each, poses[: len(kept)], part)):
            poses[len(kept)] = each.pose
            kept.append(each)
            claims.claim(each.seen, len(kept))
    return kept


def _in_the_place_of(each: Candidate, others: Table, part: Part) -> bool:
    pivots, scale = others[:, X] + 1j * others[:, Y], each.pose[SCALE]
    distance = np.abs(pivots - complex(*each.pose[:2]))
    near = distance < 2 * part.radius * others[:, SCALE]
    if not near.any():
        return False
    others, pivots, distance = others[near], pivots[near], distance[near]
    alike = np.abs(np.log(others[:, SCALE] / scale)) < np.log(SAME_SCALE)
    convincing = each.score >= CONVINCING
    if np.any(alike & (distance < SAME_PLACE[not convincing] * part.cell * scale)):
        return True
    if convincing or not len(each.seen):
        return False
    local = (each.seen[::4, None] - pivots) * np.exp(-1j * others[:, TURN]) / others[:, SCALE]
    return bool(part.holds(others[:, FLIP] * local.real + 1j * local.imag).mean(axis=0).max() > UNDER)


class _Claims:
    """A coarse map of which fit, numbered from 1, first saw an edge at each place."""

    def __init__(self, size: tuple[int, int], step: float) -> None:
        self._step, self._width, self._height = step, int(size[0] / step) + 3, int(size[1] / step) + 3
        self._owners = np.zeros(self._width * self._height, np.int32)
        self._around = (np.arange(-1, 2)[:, None] * self._width + np.arange(-1, 2)).reshape(-1, 1)

    def shares(self, places: NDArray[np.complex128]) -> Table:
        """The share of some places that each fit has claimed."""
        return np.bincount(self._owners[self._cells(places)], minlength=2)[1:] / max(len(places), 1)

    def claim(self, places: NDArray[np.complex128], owner: int) -> None:
        """Give a fit what is still free at and beside some places."""
        cells = (self._cells(places) + self._around).ravel()
        self._owners[cells[self._owners[cells] == 0]] = owner

    def _cells(self, places: NDArray[np.complex128]) -> NDArray[np.intp]:
        columns = (places.real / self._step + 1).clip(1, self._width - 2).astype(np.intp)
        return (places.imag / self._step + 1).clip(1, self._height - 2).astype(
            np.intp
        ) * self._width + columns
