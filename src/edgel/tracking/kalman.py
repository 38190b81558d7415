"""Where an object will be next: a Kalman filter of constant velocity, for one object or many at once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import Window
from edgel.shape.search import Fits, Poses

# The part of a pose that is filtered, in the units of :class:`Poses`: x and y of the box's centre, the angle
# in degrees counter-clockwise on screen, and the logarithm of the scale.
State = NDArray[np.float64]
X, Y, ANGLE, ZOOM = range(4)

# Standard deviations for one frame. Positions are in units of the object's size.
FIRST_SPEED = np.array([0.15, 0.15, 5.0, 0.005])
ACCELERATION = np.array([0.022, 0.022, 0.7, 0.0005])
# Movement that does not last: a stride, a shaking camera.
JITTER = np.array([0.03, 0.03, 1.0, 0.01])
# The weight of the latest frame in the mean square of the innovations.
INNOVATION_RATE = 0.2
# An object is within this many sizes and standard deviations of its prediction, unless it has leapt.
NEAR, GATE = 0.75, 4.0
# Bounds on an object's size, in pixels.
SMALLEST, LARGEST = 3.0, 20_000.0

# The four coordinates are independent, so each has its own 2x2 covariance, of its value and its velocity.
_VALUE, _VELOCITY, _VARIANCE, _COVARIANCE, _VELOCITY_VARIANCE, _INNOVATION = range(6)
_IS_PLACE = np.array([True, True, False, False])


@dataclass(eq=False)
class Motion:
    """States and their velocities, with their covariance. Every method takes any leading axes.

    Attributes:
        table: (6, ..., 4).
        side: An object's size at scale 1, in pixels.
    """

    table: NDArray[np.float64]
    side: float

    @classmethod
    def starting(cls, state: State, side: float) -> "Motion":
        """For objects that have just been seen for the first time."""
        motion = cls(np.zeros((6, *state.shape)), side)
        motion.table[_VALUE] = state
        motion.table[_VARIANCE] = (JITTER * motion.units) ** 2
        motion.table[_VELOCITY_VARIANCE] = (FIRST_SPEED * motion.units) ** 2
        return motion

    @classmethod
    def gathered(cls, motions: Sequence["Motion"], side: float) -> "Motion":
        """Single objects' filters as one. Each becomes a view of its row, and so shares all changes."""
        rows = np.array([motion.table for motion in motions]).reshape(-1, 6, 4)
        for motion, row in zip(motions, rows, strict=True):
            motion.table = row
        return cls(rows.swapaxes(0, 1), side)

    def __getitem__(self, index: int | NDArray) -> "Motion":
        return Motion(self.table[:, index], self.side)

    @property
    def state(self) -> State:
        """The best estimate."""
        return self.table[_VALUE].copy()

    @property
    def velocity(self) -> NDArray[np.complexfloating]:
        """Pixels a frame, as x + iy."""
        return self.table[_VELOCITY, ..., :2] @ (1, 1j)

    @property
    def size(self) -> NDArray[np.float64]:
        """The object's size in the image, in pixels."""
        return self.side * np.exp(self.table[_VALUE, ..., ZOOM])

    @property
    def variance(self) -> State:
        """Of each coordinate."""
        return self.table[_VARIANCE].copy()

    @property
    def spread(self) -> State:
        """The standard deviation of each coordinate, or its recent error if that was more."""
        return np.sqrt(np.maximum(self.table[_VARIANCE], self.table[_INNOVATION]))

    @property
    def units(self) -> State:
        """Turns positions in units of the object's size into pixels."""
        return np.where(_IS_PLACE, self.size[..., None], 1.0)

    def doubt(self, spread: State) -> None:
        """Add these standard deviations to the state's."""
        self.table[_VARIANCE] += spread**2

    def predict(self) -> None:
        """Move on by one frame."""
        value, velocity, variance, covariance, velocity_variance, _ = self.table
        units = self.units
        value += velocity
        variance += 2 * covariance + velocity_variance + (JITTER * units) ** 2
        covariance += velocity_variance
        velocity_variance += (ACCELERATION * units) ** 2

    def error(self, state: State) -> State:
        """A state less the estimate. Angles go the short way round."""
        error = state - self.table[_VALUE]
        error[..., ANGLE] = (error[..., ANGLE] + 180) % 360 - 180
        return error

    def distance(self, state: State) -> NDArray[np.float64]:
        """From the estimate to a state's place, in pixels."""
        return np.linalg.norm((state - self.table[_VALUE])[..., :2], axis=-1)

    def correct(self, state: State, spread: State) -> None:
        """Take in a measured state, whose coordinates have these standard deviations.

        A leap says nothing of the velocity, so the filter starts again from where the object landed.
        """
        leapt = self.distance(state) > NEAR * self.size + GATE * self.spread[..., X]
        value, velocity, variance, covariance, velocity_variance, innovation = self.table
        error, total = self.error(state), variance + spread**2
        innovation += INNOVATION_RATE * (error**2 - innovation)
        value += variance / total * error
        velocity += covariance / total * error
        velocity_variance -= covariance**2 / total
        covariance *= spread**2 / total
        variance *= spread**2 / total
        if leapt.any():
            self.table[:] = np.where(leapt[..., None], Motion.starting(state, self.side).table, self.table)

    def confine(self, area: Window) -> None:
        """Stop an estimate that is half its size outside an area, or that shrinks or grows for ever."""
        value, margin = self.table[_VALUE], np.where(_IS_PLACE, self.size[..., None] / 2, 0)
        low = np.array([*area[:2], -np.inf, math.log(SMALLEST / self.side)]) - margin
        high = np.array([*area[2:], np.inf, math.log(LARGEST / self.side)]) + margin
        self.table[_VELOCITY] *= np.all((value >= low) & (value <= high), axis=-1, keepdims=True)
        value.clip(low, high, out=value)


def states_of(poses: Poses) -> State:
    """(N, 4) states."""
    return np.array([poses.x, poses.y, poses.angle, np.log(poses.scale)], float).T


def spreads_of(fits: Fits) -> State:
    """(N, 4) the standard deviations of their states."""
    spread = np.sqrt(fits.covariance.diagonal(axis1=1, axis2=2))
    spread[:, ZOOM] /= fits.scale
    return spread


def within(state: State, area: Window, margin: float | NDArray = 0.0) -> NDArray[np.bool_]:
    """Whether each state's place is in an area, by at least a margin."""
    place = state[..., :2]
    return np.minimum(place - area[:2], area[2:] - place).min(axis=-1) >= margin
