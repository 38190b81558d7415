"""Where an object will be next: a Kalman filter of constant velocity."""

import math

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import Window
from edgel.shape.search import Poses

# x and y of the box's centre in pixels, the angle in degrees, and the logarithm of the scale.
Pose = NDArray[np.float64]
X, Y, ANGLE, ZOOM = range(4)

# Standard deviations for one frame. Positions are in units of the object's size.
FIRST_SPEED = np.array([0.15, 0.15, 5.0, 0.005])
ACCELERATION = np.array([0.022, 0.022, 0.7, 0.0005])
# Movement that does not last: a stride, a shaking camera.
JITTER = np.array([0.03, 0.03, 1.0, 0.01])
# The weight of the latest frame in the mean square error of the predictions.
SURPRISE_RATE = 0.2
# Bounds on an object's size, in pixels.
SMALLEST, LARGEST = 3.0, 20_000.0

_STEP = np.eye(8) + np.eye(8, k=4)


class Motion:
    """A pose and its velocity, with their covariance.

    Args:
        pose: Where the object was first seen.
        side: Its size at scale 1, in pixels.
    """

    def __init__(self, pose: Pose, side: float) -> None:
        self._side = side
        self._state = np.concatenate([pose, np.zeros(4)])
        self._covariance = np.diag(np.concatenate([JITTER * self.units, FIRST_SPEED * self.units]) ** 2)
        self._surprise = np.zeros(4)

    @property
    def pose(self) -> Pose:
        """The best estimate."""
        return self._state[:4].copy()

    @property
    def velocity(self) -> complex:
        """Pixels a frame, as x + iy."""
        return complex(*self._state[4:6])

    @property
    def size(self) -> float:
        """The object's size in the image, in pixels."""
        return self._side * math.exp(self._state[ZOOM])

    @property
    def covariance(self) -> NDArray[np.float64]:
        """(4, 4) of the pose."""
        return self._covariance[:4, :4].copy()

    @property
    def spread(self) -> Pose:
        """The standard deviation of each part of the pose, or its recent error if that was more."""
        return np.sqrt(np.maximum(self._covariance.diagonal()[:4], self._surprise))

    @property
    def units(self) -> Pose:
        """Turns positions in units of its size into pixels."""
        return np.array([self.size, self.size, 1.0, 1.0])

    def doubt(self, spread: Pose) -> None:
        """Add these standard deviations to the pose's."""
        self._covariance[:4, :4] += np.diag(spread**2)

    def predict(self) -> None:
        """Move on by one frame."""
        noise = np.concatenate([JITTER * self.units, ACCELERATION * self.units])
        self._state = _STEP @ self._state
        self._covariance = _STEP @ self._covariance @ _STEP.T + np.diag(noise**2)

    def error(self, pose: Pose) -> Pose:
        """A pose, or (N, 4) poses, less the estimate. Angles go the short way round."""
        error = pose - self._state[:4]
        error[..., ANGLE] = (error[..., ANGLE] + 180) % 360 - 180
        return error

    def correct(self, pose: Pose, spread: Pose) -> None:
        """Take in a measured pose, whose parts have these standard deviations."""
        error = self.error(pose)
        self._surprise += SURPRISE_RATE * (error**2 - self._surprise)
        gain = np.linalg.solve(self._covariance[:4, :4] + np.diag(spread**2), self._covariance[:4]).T
        self._state += gain @ error
        covariance = self._covariance - gain @ self._covariance[:4]
        self._covariance = (covariance + covariance.T) / 2

    def confine(self, area: Window, margin: float) -> None:
        """Stop an estimate that is more than a margin outside an area, or that shrinks or grows for ever."""
        left, top, right, bottom = area
        x, y, _, zoom = self._state[:4].tolist()
        x, y = min(max(x, left - margin), right + margin), min(max(y, top - margin), bottom + margin)
        zoom = min(max(zoom, math.log(SMALLEST / self._side)), math.log(LARGEST / self._side))
        if (x, y, zoom) != tuple(self._state[[X, Y, ZOOM]]):
            self._state[:] = x, y, self._state[ANGLE], zoom, 0, 0, 0, 0


def poses_of(fits: Poses) -> Pose:
    """(N, 4) poses."""
    return np.array([fits.x, fits.y, fits.angle, np.log(fits.scale)], float).T
