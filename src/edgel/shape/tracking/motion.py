"""Where an object will be next: a Kalman filter of constant velocity."""

import numpy as np
from numpy.typing import NDArray

# x and y of the box's centre in pixels, the angle in degrees, and the logarithm of the scale.
Pose = NDArray[np.float64]
X, Y, ANGLE, ZOOM = range(4)

# Standard deviations for one frame. Positions are in units of the object's size.
FIRST_SPEED = np.array([0.15, 0.15, 6.0, 0.01])
ACCELERATION = np.array([0.02, 0.02, 1.0, 0.001])
# Movement that does not last: a stride, a shaking camera.
JITTER = np.array([0.03, 0.03, 1.0, 0.01])

_STEP = np.eye(8) + np.eye(8, k=4)


class Motion:
    """A pose and its velocity, with their covariance.

    Args:
        pose: Where the object was first seen.
        side: Its size at scale 1, in pixels.
    """

    def __init__(self, pose: Pose, side: float) -> None:
        self._side = side
        self._state = np.r_[pose, np.zeros(4)]
        self._covariance = np.diag(np.r_[JITTER * self._units, FIRST_SPEED * self._units] ** 2)

    @property
    def pose(self) -> Pose:
        """The best estimate."""
        return self._state[:4].copy()

    @property
    def size(self) -> float:
        """The object's size in the image, in pixels."""
        return self._side * float(np.exp(self._state[ZOOM]))

    @property
    def covariance(self) -> NDArray[np.float64]:
        """(4, 4) of the pose."""
        return self._covariance[:4, :4].copy()

    @property
    def spread(self) -> Pose:
        """The standard deviation of each part of the pose."""
        return np.sqrt(self._covariance.diagonal()[:4])

    @property
    def _units(self) -> Pose:
        return np.array([self.size, self.size, 1.0, 1.0])

    def predict(self) -> None:
        """Move on by one frame."""
        noise = np.concatenate([JITTER * self._units, ACCELERATION * self._units])
        self._state = _STEP @ self._state
        self._covariance = _STEP @ self._covariance @ _STEP.T + np.diag(noise**2)

    def correct(self, pose: Pose, spread: Pose) -> None:
        """Take in a measured pose, whose parts have these standard deviations."""
        error = pose - self._state[:4]
        error[ANGLE] = (error[ANGLE] + 180) % 360 - 180
        gain = np.linalg.solve(self._covariance[:4, :4] + np.diag(spread**2), self._covariance[:4]).T
        self._state += gain @ error
        covariance = self._covariance - gain @ self._covariance[:4]
        self._covariance = (covariance + covariance.T) / 2
