"""The densities of depths on one surface, from the supplement to Lejeune, Verly and Van Droogenbroeck.

They are float64 and broadcast like NumPy's own functions. A ray is ``K⁻¹(u, v, 1)``, of shape (..., 3), as
:meth:`edgel.Camera.rays` gives it. ``bounds`` is ``(z_min, z_max)``, the range that the sensor can report.

Example:
    >>> p, q = (0, 0, 1), (1 / 525, 0, 1)
    >>> one = pair_density(2.0, 2.004, 0.003, 0.003, p, q, (0.5, 8))
    >>> two = jump_density(2.0, 2.004, (0.5, 8))
    >>> round(float(one / two))
    231
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgel.errors import EdgelError

Reals = NDArray[np.float64]
Bounds = tuple[float, float]


def ratio_law(ray_p: ArrayLike, ray_q: ArrayLike) -> tuple[Reals, Reals]:
    """Location ``l`` and scale ``s`` of the Cauchy law of ``z_p / z_q`` on a randomly oriented plane.

    The inverse depths' ratio ``w_q / w_p`` is the same number, so it has the same law.
    """
    p, q = np.asarray(ray_p, float), np.asarray(ray_q, float)
    if p.shape[-1:] != (3,) or q.shape[-1:] != (3,):
        raise EdgelError(f"rays must have shape (..., 3), not {p.shape} and {q.shape}")
    length, across = np.sum(p * p, axis=-1), np.linalg.norm(np.cross(p, q), axis=-1)
    if np.any(across == 0):
        raise EdgelError("two pixels must have different rays")
    return np.sum(p * q, axis=-1) / length, across / length


def cauchy_density(z_p: ArrayLike, z_q: ArrayLike, ray_p: ArrayLike, ray_q: ArrayLike) -> Reals:
    """``f(z_p | z_q)`` for two noiseless depths on one plane."""
    location, scale = ratio_law(ray_p, ray_q)
    given = _positive(z_q, "a depth")
    return scale * given / (np.pi * (np.subtract(z_p, location * given) ** 2 + (scale * given) ** 2))


def reciprocal_density(z: ArrayLike, bounds: Bounds) -> Reals:
    """``f(z) = 1 / (z ln(z_max / z_min))``: the prior of a lone depth, 0 outside the bounds."""
    return _inside(z, bounds) / (_log_range(bounds) * np.clip(z, *bounds))


def bounded_cauchy_density(
    z_p: ArrayLike, z_q: ArrayLike, ray_p: ArrayLike, ray_q: ArrayLike, bounds: Bounds
) -> Reals:
    """``f(z_p | z_q)`` when depths cannot leave the bounds (§2)."""
    unbounded = cauchy_density(z_p, z_q, ray_p, ray_q)
    return _inside(z_p, bounds) * unbounded * np.pi / bounded_normaliser(z_q, ray_p, ray_q, bounds)


def bounded_normaliser(z_q: ArrayLike, ray_p: ArrayLike, ray_q: ArrayLike, bounds: Bounds) -> Reals:
    """The constant ``C`` of §2: π times the share of ``f(z_p | z_q)`` that lies within the bounds."""
    _log_range(bounds)
    location, scale = ratio_law(ray_p, ray_q)
    low, high = (np.arctan((bound / _positive(z_q, "a depth") - location) / scale) for bound in bounds)
    return high - low


def bounded_prior_density(z_p: ArrayLike, ray_p: ArrayLike, ray_q: ArrayLike, bounds: Bounds) -> Reals:
    """``f(z_p) = C / (K z_p)``: the exact prior that goes with the bounded Cauchy law (§2)."""
    from scipy.integrate import quad_vec

    def normaliser(z: ArrayLike) -> Reals:
        return bounded_normaliser(z, ray_q, ray_p, bounds)

    span = _log_range(bounds)
    total = quad_vec(lambda rise: normaliser(bounds[0] * math.exp(rise)), 0, span)[0]
    return reciprocal_density(z_p, bounds) * normaliser(np.clip(z_p, *bounds)) * span / total


def jump_density(z_p: ArrayLike, z_q: ArrayLike, bounds: Bounds) -> Reals:
    """``f(z_p, z_q)`` across a jump, where the two depths are independent."""
    return reciprocal_density(z_p, bounds) * reciprocal_density(z_q, bounds)


def pair_density(
    z_p: ArrayLike,
    z_q: ArrayLike,
    sigma_p: ArrayLike,
    sigma_q: ArrayLike,
    ray_p: ArrayLike,
    ray_q: ArrayLike,
    bounds: Bounds,
) -> Reals:
    """``f(z_p, z_q)`` for two depths on one plane, with Gaussian noise: a Voigt times the prior (§3)."""
    from scipy.special import voigt_profile

    location, scale = ratio_law(ray_p, ray_q)
    given = _positive(z_q, "a depth")
    sigma = np.hypot(sigma_p, np.multiply(location, sigma_q))
    return voigt_profile(np.subtract(z_p, location * given), sigma, scale * given) * reciprocal_density(
        given, bounds
    )


def planar_density(
    w: ArrayLike, sigma: ArrayLike, rays: ArrayLike, bounds: Bounds, *, correlated: bool = True
) -> Reals:
    """``f(w)`` for N noisy inverse depths along a line of pixels on one plane (§3).

    The arguments are those of :func:`log_planar_density`.
    """
    return np.exp(log_planar_density(w, sigma, rays, bounds, correlated=correlated))


def log_planar_density(
    w: ArrayLike, sigma: ArrayLike, rays: ArrayLike, bounds: Bounds, *, correlated: bool = True
) -> Reals:
    """The logarithm of :func:`planar_density`, which stays finite however badly the plane fits.

    Args:
        w: (..., N) inverse depths ``1 / z``, for any N from 1 up.
        sigma: Their standard deviations, ``σ_z / z²``. It broadcasts against ``w``.
        rays: (..., N, 3) rays of pixels on one straight line, at any spacing.
        bounds: They set the prior's normaliser only: readings beyond them are not cut off.
        correlated: False gives the supplement's Voigt variance, which leaves out the correlation of the
            line's two fitted ends.
    """
    from scipy.special import voigt_profile

    values, lines = np.atleast_1d(_positive(w, "an inverse depth")), np.asarray(rays, float)
    count = values.shape[-1]
    if count == 0 or lines.shape[-2:] != (count, 3):
        raise EdgelError(f"{count} inverse depths need rays of shape (..., {count}, 3), not {lines.shape}")
    if count == 1:
        return -np.log(values[..., 0] * _log_range(bounds))
    location, scale = ratio_law(lines[..., -1, :], lines[..., 0, :])
    values, spread, along = np.broadcast_arrays(values, _positive(sigma, "sigma"), _fractions(lines))
    design = np.stack([1 - along, along], axis=-1) / spread[..., None]
    covariance = np.linalg.inv(design.mT @ design)
    ends = covariance @ design.mT @ (values / spread)[..., None]
    residuals = values / spread - (design @ ends)[..., 0]
    log_gaussian = -np.sum(residuals**2 / 2 + np.log(math.sqrt(2 * math.pi) * spread), axis=-1)

    s11, s12, s22 = covariance[..., 0, 0], covariance[..., 0, 1], covariance[..., 1, 1]
    variance = s11 - 2 * location * s12 + location**2 * s22 if correlated else s11 - s12**2 / s22 + s22
    # Across a large jump the fitted line can end behind the camera, where the prior has no value.
    first, last = ends[..., 0, 0], np.maximum(ends[..., 1, 0], np.sqrt(s22))
    voigt = voigt_profile(first - location * last, np.sqrt(variance), scale * last)
    volume = 2 * math.pi * np.sqrt(s11 * s22 - s12**2)
    return log_gaussian + np.log(volume * voigt / (last * _log_range(bounds)))


def _fractions(rays: Reals) -> Reals:
    """The supplement's α: how far each pixel lies from the first towards the last."""
    offsets = rays - rays[..., :1, :]
    whole = offsets[..., -1:, :]
    return np.sum(offsets * whole, axis=-1) / np.sum(whole * whole, axis=-1)


def _log_range(bounds: Bounds) -> float:
    if len(bounds) != 2 or not 0 < bounds[0] < bounds[1] < math.inf:
        raise EdgelError(f"bounds must be (z_min, z_max) with 0 < z_min < z_max, not {bounds}")
    return math.log(bounds[1] / bounds[0])


def _inside(z: ArrayLike, bounds: Bounds) -> NDArray[np.bool_]:
    return np.clip(z, *bounds) == z


def _positive(values: ArrayLike, name: str) -> Reals:
    array = np.asarray(values, float)
    if np.any(wrong := (array <= 0) | np.isinf(array)):
        raise EdgelError(f"{name} must be positive and finite, not {array[wrong].flat[0]}")
    return array
