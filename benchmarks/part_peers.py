"""OpenCV's ways to find a turned and scaled part. Each returns its one best pose, or None."""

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
