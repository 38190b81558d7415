"""A discriminative correlation filter (DCF): it answers 1 on an object and 0 on everything round it.

It is ridge regression on every shift of every frame so far. The normal equations are kept in the Fourier
domain, where they are one small matrix for each frequency, so memory does not grow. The filter is confined to
the object's box, and is brought up to date by a few steps of conjugate gradients from where it was.
"""

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import Floats

Spectra = NDArray[np.complex64]

# The preconditioner is each channel's own power spectrum, mixed with this share of the channels' mean.
_SHARED_POWER = 0.3
_TINY = 1e-20


class CorrelationFilter:
    """A filter over channels on a grid.

    Args:
        channels: How many.
        wanted: (rows, columns) the response to learn, with the object's centre at (rows/2, columns/2).
        penalty: (rows, columns) the cost of a squared weight in each cell. Infinite where there is none.

    Attributes:
        weights: (channels, rows, columns).
    """

    def __init__(self, channels: int, wanted: NDArray[np.floating], penalty: NDArray[np.floating]) -> None:
        self._support = np.isfinite(penalty).astype(np.float32)
        self._penalty = np.where(self._support, penalty, 0).astype(np.float32)
        self._least_penalty = np.float32(penalty.min())
        self._wanted = forward(np.fft.ifftshift(wanted).astype(np.float32)).conj()
        self.weights = np.zeros((channels, *wanted.shape), np.float32)
        self._right_side = np.zeros_like(self.weights)
        self._gram = np.zeros((channels, channels, *self._wanted.shape), np.complex64)
        self._spectra = forward(self.weights)

    def respond(self, channels: Floats) -> Floats:
        """(rows, columns) the response if the object were centred on each cell. Its mean is 0.

        The channels may be larger than those that were learned, by an even number of rows and columns.
        """
        spectra = self._spectra
        if channels.shape != self.weights.shape:
            margins = np.subtract(channels.shape, self.weights.shape) // 2
            spectra = forward(np.pad(self.weights, margins[:, None])).conj()
        product = (forward(channels) * spectra).sum(axis=0)
        product[0, 0] = 0
        return np.fft.fftshift(backward(product))

    def learn(self, channels: Floats, rate: float, steps: int) -> None:
        """Give a centred view of the object this share of all the weight, and improve the filter."""
        spectra = forward(channels)
        spectra[:, 0, 0] = 0  # Dropping the mean is the same as fitting a free bias.
        self._gram *= np.float32(1 - rate)
        self._gram += np.float32(rate) * spectra[:, None] * spectra.conj()
        self._right_side += np.float32(rate) * (
            backward(spectra * self._wanted) * self._support - self._right_side
        )
        power = np.einsum("iiyx->iyx", self._gram).real
        easing = 1 / (
            (1 - _SHARED_POWER) * power + _SHARED_POWER * power.mean(axis=0) + 3 * self._least_penalty
        )
        residual = self._right_side - self._normal(self.weights)
        direction, last = np.zeros_like(residual), 1.0
        for _ in range(steps):
            eased = backward(forward(residual) * easing) * self._support
            size = float(np.vdot(residual, eased))
            if size < _TINY:
                break
            direction, last = eased + size / last * direction, size
            change = self._normal(direction)
            stride = size / max(float(np.vdot(direction, change)), _TINY)
            self.weights += stride * direction
            residual -= stride * change
        self._spectra = forward(self.weights).conj()

    def _normal(self, weights: Floats) -> Floats:
        """The left side of the normal equations."""
        product = (self._gram * forward(weights)).sum(axis=1)
        return (backward(product) + self._penalty * weights) * self._support


def forward(channels: Floats) -> Spectra:
    """The Fourier transform of the last two axes, in single precision."""
    from scipy.fft import rfft2

    return rfft2(channels)


def backward(spectra: Spectra) -> Floats:
    """The inverse of :func:`forward`, for an even number of columns."""
    from scipy.fft import irfft2

    return irfft2(spectra)
