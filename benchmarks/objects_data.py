"""Labelled table tops and bins, how objects are scored on them, and the usual recipe."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.optimize import linear_sum_assignment

from benchmarks.harness import DATA
from edgel import Camera, DepthImage, read_depth, read_image
from edgel.depth.scoring import NEIGHBOURS

FIELD = DATA / "field"
# HOTS's arrangements of objects, in two parts.
HOTS = (
    ("mix_1", "mix_2", "office_5", "table_7"),
    ("mix_3", "office_6", "office_8", "office_9", "table_8"),
)
_XTION, _KINECT = Camera(570.342, 570.342, 319.5, 239.5), Camera(525, 525, 319.5, 239.5)
_PHOXI = Camera(552.5, 552.5, 255.5, 191.75)
# The usual recipe: the plane's thickness in metres, a step as a share of the depth, and the fewest pixels.
_THICKNESS, _STEP, _FEWEST = 0.01, 0.02, 200


@dataclass(frozen=True)
class Labelled:
    """A frame, its picture if it has one, and its truth: (H, W) labels, or (N, 2) points on objects."""

    name: str
    depth: DepthImage
    color: NDArray | None
    truth: NDArray


def hots(scenes: tuple[str, ...]) -> Iterator[Labelled]:
    """Xtion frames of one table, labelled on the picture."""
    for path in sorted((FIELD / "hots/depth").glob("*.png")):
        if path.name.startswith(scenes):
            color = read_image(FIELD / "hots/rgb" / f"{path.stem}.jpg")
            truth = cv2.imread(str(FIELD / "hots/label" / path.name), cv2.IMREAD_UNCHANGED)
            yield Labelled(path.stem, read_depth(path, "mm", _XTION), color, truth)


def mosd(part: str) -> Iterator[Labelled]:
    """Kinect frames of the part ``learn`` or ``test``. The room is cropped away."""
    for path in sorted((DATA / "depth/mosd/depth").glob(f"{part}*.png")):
        truth = read_image(DATA / "depth/mosd/label" / path.name) // 10
        yield Labelled(path.stem, read_depth(path, "mm", _KINECT), None, truth)


def table_points() -> Iterator[Labelled]:
    """RealSense frames that are aligned to their pictures, with a point on most objects."""
    folder = FIELD / "table_points"
    for row in json.loads((folder / "frames.json").read_text()):
        depth = read_depth(folder / f"{row['name']}-depth.png", "mm", Camera(*row["camera"]))
        color = read_image(folder / f"{row['name']}-color.jpg")
        yield Labelled(row["name"], depth, color, np.array(row["points"]))


def bins() -> Iterator[Labelled]:
    """Two PhoXi frames of a bin, with a mask of what is in it."""
    for name in ("phoxi_1", "phoxi_2"):
        depth = DepthImage(np.load(FIELD / "assorted" / f"{name}.npy"), _PHOXI, 1.0)
        mask = cv2.imread(str(FIELD / "assorted" / f"{name}_mask.png"), cv2.IMREAD_GRAYSCALE)
        mask = cv2.resize(mask, depth.shape[::-1], interpolation=cv2.INTER_NEAREST) > 127
        yield Labelled(name, depth, read_image(FIELD / "assorted" / f"{name}.jpg"), mask)


def overlaps(labels: NDArray, truth: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """For each true label from 1 and each found one: the pixels that they share, and their two areas."""
    shape = int(truth.max()) + 1, int(labels.max()) + 1
    shared = np.bincount((truth.astype(int) * shape[1] + labels).ravel(), minlength=shape[0] * shape[1])
    shared = shared.reshape(shape)
    return shared[1:, 1:], shared.sum(axis=1)[1:, None], shared.sum(axis=0)[None, 1:]


def overlap_f(labels: NDArray, truth: NDArray) -> tuple[float, float]:
    """A frame's overlap F (Xie and others, 2020), and the share of its objects whose own F is over 0.75."""
    shared, true, found = overlaps(labels, truth)
    each = 2 * shared / np.maximum(true + found, 1)
    pairs = linear_sum_assignment(-each)
    return 2 * shared[pairs].sum() / (true.sum() + found.sum()), np.sum(each[pairs] > 0.75) / np.sum(true > 0)


def own_objects(labels: NDArray, points: NDArray) -> int:
    """How many (x, y) points have a label that no other has. It is the commonest but 0 within 5 px."""
    y, x = np.indices(labels.shape)
    around = [labels[(np.hypot(x - px, y - py) <= 5) & (labels > 0)] for px, py in points]
    claims = Counter(int(np.bincount(some).argmax()) for some in around if some.size)
    return sum(count == 1 for count in claims.values())


def plane_removal(depth: DepthImage) -> NDArray[np.int32]:
    """The usual recipe: the largest plane by RANSAC, and clusters of what stands over it."""
    points = depth.points()
    some = points[::8, ::8][np.isfinite(points[::8, ::8, 2])]
    triples = some[np.random.default_rng(0).integers(len(some), size=(100, 3))]
    planes = np.linalg.pinv(triples).sum(axis=2)
    near = np.abs(planes @ some.T - 1) < _THICKNESS * np.linalg.norm(planes, axis=1, keepdims=True)
    inliers = some[near[near.sum(axis=1).argmax()]]
    plane = np.linalg.pinv(inliers).sum(axis=1)
    above = 1 - points @ plane > _THICKNESS * np.linalg.norm(plane)
    seeds = above.copy()
    for p, q in NEIGHBOURS:
        seeds[p] &= ~(np.abs(depth.z[p] - depth.z[q]) > _STEP * depth.z[p])
    labels = ndimage.label(seeds)[0]
    labels *= (np.bincount(labels.ravel()) >= _FEWEST)[labels]
    grown = cv2.dilate(labels.astype(np.float32), np.ones((3, 3))).astype(np.int32)
    return np.where(above & ~seeds, grown, labels)
