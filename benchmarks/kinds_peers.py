"""The methods that kinds are compared with. Each learns from a draw, and returns a detector."""

from collections.abc import Callable, Iterator

import cv2
import numpy as np
from numpy.typing import NDArray
from sklearn.svm import LinearSVC

from benchmarks.kinds_data import Draw, Photo
from edgel.evaluation.detections import intersections, overlaps
from edgel.shape.deformable.matcher import BEYOND_IMAGE, SMALLEST_SIDE
from edgel.studies.forerunners import VoteTable, learn_kernel_density, learn_r_table

Found = tuple[NDArray[np.float64], NDArray[np.float64]]
Detector = Callable[[Photo], Found]

SCALE_STEP = 2**0.25
# The window has this many pixels to the root of its area. HOG's has 8 cells, and one of margin.
CORRELATION_SIDE, HOG_SIDE, CELL = 32, 48, 6
SVM_COST, RANDOM_NEGATIVES, MINED_NEGATIVES = 0.01, 600, 1500
_MOST_PEAKS = 200


def r_table(draw: Draw) -> Detector:
    return _voter(learn_r_table([photo.source for photo in draw.examples], draw.boxes), draw)


def kernel_density(draw: Draw) -> Detector:
    return _voter(learn_kernel_density([photo.source for photo in draw.examples], draw.boxes), draw)


def correlation(draw: Draw) -> Detector:
    """Normalised correlation with the mean crop."""
    window = np.maximum(np.rint(_size(draw) * CORRELATION_SIDE / np.sqrt(_size(draw).prod())), 2).astype(int)
    crops = [
        _crop(photo, box, window, 0).astype(np.float32)
        for photo, box in zip(draw.examples, draw.boxes, strict=True)
    ]
    mean = np.mean([(crop - crop.mean()) / (crop.std() + 1) for crop in crops], axis=0)

    def detect(photo: Photo) -> Found:
        peaks = []
        for level, zoom in _pyramid(photo, draw, window, 2):
            templates = [mean, mean[:, ::-1].copy()][: 1 + draw.mirror]
            scores = np.max(
                [cv2.matchTemplate(level.astype(np.float32), t, cv2.TM_CCOEFF_NORMED) for t in templates],
                axis=0,
            )
            y, x = np.nonzero((scores == cv2.dilate(scores, np.ones((5, 5)))) & (scores > 0.2))
            peaks.append(np.column_stack([_boxes(np.column_stack([x, y]) - 2, window, zoom), scores[y, x]]))
        return _suppressed(peaks)

    return detect


def hog_svm(draw: Draw) -> Detector:
    """OpenCV's HOG and a linear SVM, trained on random negatives and then on its own false peaks too."""
    window = CELL * np.maximum(
        np.rint(_size(draw) * HOG_SIDE / np.sqrt(_size(draw).prod()) / CELL), 1
    ).astype(int)
    padded, rng = window + 2 * CELL, np.random.default_rng(0)
    hog = cv2.HOGDescriptor(padded.tolist(), (2 * CELL,) * 2, (CELL,) * 2, (CELL,) * 2, 9)
    # A finer stride costs four times as much, and only the small images of cars can afford it.
    stride = (CELL // 2 if draw.scales else CELL,) * 2

    def train(negatives: list[NDArray]) -> None:
        crops = [
            _crop(photo, box, window, CELL) for photo, box in zip(draw.examples, draw.boxes, strict=True)
        ]
        crops += [crop[:, ::-1].copy() for crop in crops] * draw.mirror
        features = np.array([np.ravel(hog.compute(crop)) for crop in crops + negatives])
        svm = LinearSVC(C=SVM_COST, class_weight="balanced").fit(
            features, np.arange(len(features)) < len(crops)
        )
        hog.setSVMDetector(np.append(svm.coef_, svm.intercept_).astype(np.float32))

    def detect(photo: Photo) -> Found:
        peaks = []
        for level, zoom in _pyramid(photo, draw, window, 2 * CELL):
            corners, scores = hog.detect(level, hitThreshold=-1.0, winStride=stride)
            peaks.append(
                np.column_stack([_boxes(np.reshape(corners, (-1, 2)) - CELL, window, zoom), np.ravel(scores)])
            )
        return _suppressed(peaks)

    negatives = []
    for index in range(RANDOM_NEGATIVES):
        photo = draw.negatives[index % len(draw.negatives)]
        room = np.array(photo.image.shape[1::-1])
        size = window * np.min(room / window) * (1 if draw.scales else rng.uniform(0.2, 1))
        box = np.concatenate([rng.random(2) * (room - size), size])
        negatives += [_crop(photo, box, window, CELL)] * _is_false(photo, box)
    train(negatives)
    mined = [
        (score, photo, box) for photo in draw.negatives for box, score in zip(*detect(photo), strict=True)
    ]
    mined = [peak for peak in mined if _is_false(*peak[1:])]
    mined.sort(key=lambda peak: -peak[0])
    train(negatives + [_crop(photo, box, window, CELL) for _, photo, box in mined[:MINED_NEGATIVES]])
    return detect


def _is_false(photo: Photo, box: NDArray) -> bool:
    return bool(overlaps(box[None], photo.boxes).max(initial=0) < 0.3)


def _size(draw: Draw) -> NDArray[np.float64]:
    return np.exp(np.log([box[2:] for box in draw.boxes]).mean(axis=0))


def _scales(photo: Photo, draw: Draw) -> tuple[float, float]:
    """The draw's scales, or else those that edgel searches by default."""
    low = SMALLEST_SIDE / np.sqrt(_size(draw).prod())
    return draw.scales or (low, max(low, BEYOND_IMAGE * np.min(photo.image.shape[1::-1] / _size(draw))))


def _voter(table: VoteTable, draw: Draw) -> Detector:
    return lambda photo: table.find(photo.source, _scales(photo, draw), draw.mirror)


def _grey(photo: Photo) -> NDArray:
    return photo.image if photo.image.ndim == 2 else cv2.cvtColor(photo.image[..., :3], cv2.COLOR_RGB2GRAY)


def _crop(photo: Photo, box: NDArray, window: NDArray, margin: int) -> NDArray:
    size = box[2:] * (window + 2 * margin) / window
    patch = cv2.getRectSubPix(
        _grey(photo), np.rint(size).astype(int).tolist(), (box[:2] + (box[2:] - 1) / 2).tolist()
    )
    return cv2.resize(patch, (window + 2 * margin).tolist(), interpolation=cv2.INTER_AREA)


def _pyramid(photo: Photo, draw: Draw, window: NDArray, border: int) -> Iterator[tuple[NDArray, NDArray]]:
    """The image at each scale with a border, and its pixels to a pixel of the original."""
    (low, high), grey = np.log(_scales(photo, draw)), _grey(photo)
    count = max(int(np.ceil((high - low) / np.log(SCALE_STEP))), 1)
    for scale in np.exp(low + (high - low) * (np.arange(count) + 0.5) / count):
        size = np.rint(grey.shape[::-1] * window / (scale * _size(draw))).astype(int)
        if np.all(size + border >= window):
            level = cv2.resize(grey, size.tolist(), interpolation=cv2.INTER_AREA)
            yield np.pad(level, border, "edge"), size / grey.shape[::-1]


def _boxes(corners: NDArray, window: NDArray, zoom: NDArray) -> NDArray[np.float64]:
    return np.hstack([corners / zoom, np.tile(window / zoom, (len(corners), 1))])


def _suppressed(peaks: list[NDArray]) -> Found:
    """The best peaks that lie mostly outside every better one."""
    rows = np.vstack([np.empty((0, 5)), *peaks])
    rows = rows[np.argsort(-rows[:, 4], kind="stable")[:_MOST_PEAKS]]
    shared, kept = intersections(rows[:, :4], rows[:, :4]), np.zeros(len(rows), bool)
    same = shared > 0.45 * np.minimum.outer(shared.diagonal(), shared.diagonal())
    for index in range(len(rows)):
        kept[index] = not np.any(same[index] & kept)
    return rows[kept, :4], rows[kept, 4]
