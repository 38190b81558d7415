"""Models, backgrounds and scenes that several test files share."""

from functools import cache

import cv2
import numpy as np
from skimage import data

import edgel
from edgel.samples.parts import PARTS

NAMES = list(PARTS)
SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)], float)
CIRCLE = np.exp(2j * np.pi * np.arange(200) / 200)[:, None].view(float)
PHOTOGRAPHS = ("camera", "astronaut", "coffee", "chelsea", "rocket", "coins", "brick")


@cache
def model(name):
    return edgel.learn([PARTS[name].picture()])


@cache
def photograph(index, size=(640, 480)):
    image = getattr(data, PHOTOGRAPHS[index % len(PHOTOGRAPHS)])()
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.ndim == 3 else image
    return cv2.resize(grey, size, interpolation=cv2.INTER_CUBIC)


def noisy(image, seed=0, sigma=3):
    noise = np.random.default_rng(seed).normal(0, sigma, image.shape)
    return np.rint(image + noise).clip(0, 255).astype(np.uint8)


def warped(image, centre, pose, size):
    """An image resampled by OpenCV so that ``centre`` takes a pose. It shares no code with our scenes."""
    matrix = cv2.getRotationMatrix2D(centre, pose.angle, pose.scale)
    matrix[:, 2] += pose.x - centre[0], pose.y - centre[1]
    return cv2.warpAffine(image.astype(np.float32), matrix, size, borderMode=cv2.BORDER_REPLICATE)


def assert_at(matches, poses, pixels=0.1, degrees=0.15):
    """There is one match at each pose, and no other."""
    assert len(matches) == len(poses), matches
    for pose in poses:
        errors = pose.errors(matches)
        x, y, angle, scale = errors[np.hypot(errors[:, 0], errors[:, 1]).argmin()]
        assert np.hypot(x, y) < pixels
        assert abs(angle) < degrees
        assert abs(scale) < np.radians(degrees) * pose.scale * 2
