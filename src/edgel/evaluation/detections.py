"""How good detections are, against labelled boxes. Boxes are COCO ``x, y, w, h``."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgel.errors import EdgelError

# COCO reads the precision at these recalls.
RECALLS = np.linspace(0, 1, 101)


@dataclass(frozen=True, eq=False)
class Judged:
    """One image's detections, without those that fell on an ignore region.

    Attributes:
        score: (N,) best first.
        box: (N, 4) their boxes.
        truth: (M, 4) the objects that there were to find.
        claimed: (N,) which of those each detection found, or -1.
    """

    score: NDArray[np.float64]
    box: NDArray[np.float64]
    truth: NDArray[np.float64]
    claimed: NDArray[np.int64]

    @property
    def hit(self) -> NDArray[np.bool_]:
        """(N,) whether each detection found an object that no better one had."""
        return self.claimed >= 0

    @property
    def objects(self) -> int:
        """How many there were to find."""
        return len(self.truth)

    def outcomes(self, min_score: float) -> tuple[NDArray[np.float64], ...]:
        """The boxes of the hits, the false matches and the missed objects at a threshold."""
        kept = self.score >= min_score
        missed = np.delete(self.truth, self.claimed[kept & self.hit], axis=0)
        return self.box[kept & self.hit], self.box[kept & ~self.hit], missed


@dataclass(frozen=True, eq=False)
class Curve:
    """Precision and recall as the threshold falls through ``score``; each is (N,)."""

    score: NDArray[np.float64]
    precision: NDArray[np.float64]
    recall: NDArray[np.float64]
    objects: int
    images: int

    @property
    def average_precision(self) -> float:
        """COCO's AP: the mean, over 101 recalls, of the best precision at that recall or more."""
        best = np.maximum.accumulate(np.append(self.precision, 0)[::-1])[::-1]
        return float(best[np.searchsorted(self.recall, RECALLS)].mean())

    @property
    def equal_error_recall(self) -> float:
        """The recall where it equals the precision: with as many detections as there are objects."""
        return float(self.recall[: self.objects].max(initial=0))

    def at(self, min_score: float) -> tuple[float, float]:
        """The recall, and the false matches per image, at a threshold."""
        kept = int(np.sum(self.score >= min_score))
        recall = float(self.recall[:kept].max(initial=0))
        return recall, (kept - round(recall * self.objects)) / self.images

    def precision_at(self, min_score: float) -> float | None:
        """The precision at a threshold, or None if nothing is found."""
        kept = int(np.sum(self.score >= min_score))
        return float(self.precision[kept - 1]) if kept else None

    def f_at(self, min_score: float) -> float:
        """The harmonic mean of precision and recall at a threshold."""
        kept = int(np.sum(self.score >= min_score))
        return 2 * self.at(min_score)[0] * self.objects / (kept + self.objects)

    @property
    def best_threshold(self) -> float | None:
        """The threshold of the highest F, midway between two scores. None if no object is ever found."""
        if not self.recall.any():
            return None
        # Below the last score nothing is known, so the threshold stays at it.
        below = np.append(self.score[1:], self.score[-1])
        f = self.recall / (np.arange(1, len(self.score) + 1) + self.objects)
        # No threshold parts equal scores.
        f[:-1][self.score[:-1] == below[:-1]] = 0
        return float((self.score + below)[f.argmax()] / 2)


def judge(
    boxes: ArrayLike, scores: ArrayLike, truth: ArrayLike, ignore: ArrayLike = (), iou: float = 0.5
) -> Judged:
    """Match one image's detections to its objects, by COCO's rules.

    Args:
        boxes, scores: (N, 4) and (N,) the detections.
        truth: (M, 4) the objects.
        ignore: (R, 4) regions. A detection that misses, with ``iou`` of its area in one, does not count.
        iou: The least intersection over union of a hit.
    """
    found, objects, regions = _boxes(boxes), _boxes(truth), _boxes(ignore)
    score = np.asarray(scores, float)
    if score.shape != (len(found),):
        raise EdgelError(f"scores have shape {score.shape}; expected ({len(found)},), one for each box")
    if not 0 < iou <= 1:
        raise EdgelError(f"iou must be above 0 and at most 1, not {iou}")
    order = np.argsort(-score, kind="stable")
    found, score = found[order], score[order]
    claimed = assign(overlaps(found, objects), iou)
    excused = np.any(intersections(found, regions) >= iou * _areas(found)[:, None], axis=1)
    counted = (claimed >= 0) | ~excused
    return Judged(score[counted], found[counted], objects, claimed[counted])


def assign(closeness: NDArray[np.floating], least: float) -> NDArray[np.int64]:
    """(N,) which of M objects each of N ranked detections gets, or -1. Each takes the closest one left."""
    claimed, free = np.full(len(closeness), -1), np.ones(closeness.shape[1], bool)
    for index in np.flatnonzero(np.any(closeness >= least, axis=1)):
        offers = np.where(free, closeness[index], -np.inf)
        if offers.max() >= least:
            claimed[index], free[offers.argmax()] = offers.argmax(), False
    return claimed


def precision_recall(images: Iterable[Judged]) -> Curve:
    """The curve over all images, those without the object included."""
    images = list(images)
    objects = sum(image.objects for image in images)
    if objects == 0:
        raise EdgelError("there are no labelled objects to score against")
    score = np.concatenate([image.score for image in images])
    order = np.argsort(-score, kind="stable")
    hits = np.cumsum(np.concatenate([image.hit for image in images])[order])
    return Curve(score[order], hits / np.arange(1, len(hits) + 1), hits / objects, objects, len(images))


def intersections(first: NDArray[np.floating], second: NDArray[np.floating]) -> NDArray[np.float64]:
    """(N, M) the area that each of (N, 4) boxes shares with each of (M, 4)."""
    low = np.maximum(first[:, None, :2], second[:, :2])
    high = np.minimum((first[:, :2] + first[:, 2:])[:, None], second[:, :2] + second[:, 2:])
    return np.maximum(high - low, 0).prod(axis=2)


def overlaps(first: NDArray[np.floating], second: NDArray[np.floating]) -> NDArray[np.float64]:
    """(N, M) intersection over union."""
    shared = intersections(first, second)
    return shared / (_areas(first)[:, None] + _areas(second) - shared)


def _areas(boxes: NDArray[np.floating]) -> NDArray[np.float64]:
    return np.maximum(boxes[:, 2] * boxes[:, 3], np.finfo(float).tiny)


def _boxes(boxes: ArrayLike) -> NDArray[np.float64]:
    values = np.asarray(boxes, float)
    if values.size and (values.ndim != 2 or values.shape[1] != 4 or not np.isfinite(values).all()):
        raise EdgelError(f"boxes must be finite and of shape (N, 4), not {values.shape}")
    return values.reshape(-1, 4)
