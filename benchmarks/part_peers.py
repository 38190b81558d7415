"""OpenCV's ways to find a turned and scaled part. Most return their one best pose, or None."""

from collections.abc import Iterator
from multiprocessing import Pool

import cv2
import numpy as np
from numpy.typing import NDArray

from edgel.samples.parts import Pose

Picture = NDArray[np.uint8]

# The bank of templates that a method without angles and scales needs.
ANGLES, SCALES = range(-180, 180, 6), np.geomspace(0.83, 1.2, 5)
CANNY = 150, 300
# Seconds. In clutter Guil's transform can run for minutes.
PATIENCE = 10
# A real part's box is shrunk to a square of at most this side, which takes out its glints and saves time.
TEMPLATE_SIDE = 40


def template_loop(template: Picture, image: Picture) -> Pose | None:
    """Normalised correlation with every template of the bank, of either polarity."""
    best, found = 0.0, None
    for angle, scale, turned in _bank(template):
        response = np.abs(cv2.matchTemplate(image, turned, cv2.TM_CCOEFF_NORMED))
        _, score, _, (x, y) = cv2.minMaxLoc(response)
        if score > best:
            middle = (len(turned) - 1) / 2
            best, found = score, Pose(x + middle, y + middle, angle, scale)
    return found


def rotated_template(example: Picture, box: tuple[int, ...], image: Picture) -> tuple[NDArray, NDArray]:
    """The (N, 2) places and the correlations of a box's peaks in a picture that is turned, best first."""
    x, y, width, height = box
    shrink = min(TEMPLATE_SIDE / np.sqrt(width * height), 1)
    template, image = (
        cv2.resize(
            cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) if each.ndim == 3 else each,
            None,
            None,
            shrink,
            shrink,
            cv2.INTER_AREA,
        )
        for each in (example[y : y + height, x : x + width], image)
    )
    size, middle, peaks = np.array(image.shape[::-1]), (np.array(template.shape[::-1]) - 1) / 2, []
    for angle in range(0, 360, 10):
        turn = cv2.getRotationMatrix2D((0, 0), angle, 1)[:, :2]
        canvas = np.ceil(np.abs(turn) @ size).astype(int)
        shift = (canvas - turn @ size) / 2
        turned = cv2.warpAffine(image, np.c_[turn, shift], canvas.tolist(), borderValue=image.mean())
        response = cv2.matchTemplate(turned, template, cv2.TM_CCOEFF_NORMED)
        rows, columns = np.nonzero((response > 0.5) & (response == cv2.dilate(response, np.ones((5, 5)))))
        peaks.append(np.c_[(np.c_[columns, rows] + middle - shift) @ turn, response[rows, columns]])
    left, kept = np.vstack(peaks), []
    while len(left):
        kept.append(best := left[left[:, 2].argmax()])
        left = left[np.hypot(*(left[:, :2] - best[:2]).T) > 0.7 * min(template.shape)]
    found = np.reshape(kept, (-1, 3))
    return (found[:, :2] + 0.5) / shrink - 0.5, found[:, 2]


def ballard(template: Picture, image: Picture) -> Pose | None:
    """Ballard's transform finds positions only, so it too runs once for each template of the bank."""
    hough = cv2.createGeneralizedHoughBallard()
    hough.setLevels(90)
    hough.setDp(2)
    hough.setVotesThreshold(10)
    hough.setMinDist(1000)
    edges, best, found = _edges(image), 0.0, None
    for angle, scale, turned in _bank(template):
        hough.setTemplate(*_edges(turned))
        places, votes = hough.detect(*edges)
        if places is not None and votes[0, 0, 0] / scale > best:
            x, y = places[0, 0, :2].tolist()
            best, found = votes[0, 0, 0] / scale, Pose(x, y, angle, scale)
    return found


def guil(template: Picture, image: Picture) -> Pose | None:
    """Guil's transform, which votes for the angle, then the scale, then the position."""
    with Pool(1) as pool:
        result = pool.apply_async(_guil, (template, image))
        result.wait(PATIENCE)
        return result.get() if result.ready() else None


def _guil(template: Picture, image: Picture) -> Pose | None:
    hough = cv2.createGeneralizedHoughGuil()
    hough.setMinScale(0.8)
    hough.setMaxScale(1.25)
    hough.setScaleStep(0.05)
    hough.setAngleStep(2)
    hough.setAngleThresh(600)
    hough.setScaleThresh(100)
    hough.setPosThresh(10)
    hough.setDp(2)
    hough.setMinDist(1000)
    hough.setTemplate(*_edges(template))
    places, _ = hough.detect(*_edges(image))
    if places is None:
        return None
    x, y, scale, angle = places[0, 0].tolist()
    return Pose(x, y, -angle, scale)


def _bank(template: Picture) -> Iterator[tuple[float, float, Picture]]:
    middle = (len(template) - 1) / 2
    for scale in SCALES.tolist():
        side = 2 * round(scale * len(template) / 2)
        for angle in ANGLES:
            matrix = cv2.getRotationMatrix2D((middle, middle), angle, scale)
            matrix[:, 2] += (side - 1) / 2 - middle
            turned = cv2.warpAffine(template, matrix, (side, side), borderMode=cv2.BORDER_REPLICATE)
            yield angle, scale, np.asarray(turned, np.uint8)


def _edges(image: Picture) -> tuple[NDArray, NDArray, NDArray]:
    return cv2.Canny(image, *CANNY), cv2.Sobel(image, cv2.CV_32F, 1, 0), cv2.Sobel(image, cv2.CV_32F, 0, 1)
