"""One match for each object. Parts may overlap, so it is edges that are shared out, and not areas."""

import numpy as np

from edgel.shape.rigid.align import FLIP, SCALE
from edgel.shape.rigid.descent import Candidate
from edgel.shape.rigid.part import Part

# A fit that has this share of its edges from one better fit is the same object.
SAME_EDGES = 0.45
# One that has this share from several is made of their pieces, unless it is as good as they: parts that touch.
BORROWED_EDGES, AS_GOOD = 0.5, 0.9
# Fits this many cells apart, at scales within this ratio, are the inner and outer edges of one object.
SAME_PLACE, SAME_SCALE = 1.5, 1.4
# A part that is its own mirror image is reported unmirrored.
MIRROR_HANDICAP = 0.97


def distinct(candidates: list[Candidate], part: Part, size: tuple[int, int]) -> list[Candidate]:
    """The candidates that better ones do not explain, best first."""
    if len(candidates) < 2:
        return candidates
    ranked = sorted(
        candidates, key=lambda each: -each.score * (MIRROR_HANDICAP if each.pose[FLIP] < 0 else 1)
    )
    step = max(part.cell * min(each.pose[SCALE] for each in ranked) / 3, 1)
    owners = np.zeros((int(size[1] / step) + 3, int(size[0] / step) + 3), np.int32)
    around = (np.arange(-1, 2)[:, None] * owners.shape[1] + np.arange(-1, 2)).reshape(-1, 1)
    kept: list[Candidate] = []
    poses = np.empty((len(ranked), 6))
    for each in ranked:
        scale, others = each.pose[SCALE], poses[: len(kept)]
        near = np.hypot(*(others[:, :2] - each.pose[:2]).T) < SAME_PLACE * part.cell * scale
        if near.any() and np.abs(np.log(others[near, SCALE] / scale)).min() < np.log(SAME_SCALE):
            continue
        rows, columns = (
            np.clip(v / step + 1, 1, n - 2).astype(int)
            for v, n in zip((each.seen.imag, each.seen.real), owners.shape, strict=True)
        )
        cells = rows * owners.shape[1] + columns
        shares = np.bincount(owners.ravel()[cells], minlength=2)[1:] / max(len(cells), 1)
        if shares.max() > SAME_EDGES or (
            shares.sum() > BORROWED_EDGES and each.score < AS_GOOD * kept[shares.argmax()].score
        ):
            continue
        poses[len(kept)] = each.pose
        kept.append(each)
        claimed = (cells + around).ravel()
        owners.ravel()[claimed[owners.ravel()[claimed] == 0]] = len(kept)
    return kept
