"""A plane's projection into a picture, fitted to pairs of points by least squares in pixels."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from edgel.depth import lens
from edgel.depth.camera import Camera
from edgel.errors import EdgelError
from edgel.shape.perspective.homography import Matrix, Points, firmness, fit_homography, normaliser, transform

Vector = NDArray[np.float64]

# A homography has 8 parameters. A lens that is fitted with it adds a radial term and that term's centre.
HOMOGRAPHY_TERMS, LENS_TERMS = 8, 3
# Below this firmness, points are a strip about 100 times as long as wide, or worse.
LEAST_FIRMNESS = 3e-3
# A lens is fitted to this many pairs or more, and kept if it leaves less than this share of their variance.
FEWEST_FOR_A_LENS, LENS_GAIN = 9, 0.4
# A homography that fits to this many pixels leaves nothing for a lens to explain.
EXACT = 0.02
# The prior standard deviation of the centre of distortion, as a share of the picture's longer side.
CENTRE_DOUBT = 0.05
MOST_STEPS = 30


@dataclass(frozen=True, eq=False)
class Projection:
    """From a plane to a picture: a homography to the pixels of a perfect lens, and then the real lens."""

    homography: Matrix
    camera: Camera | None

    def to_pixels(self, points: Points) -> Points:
        """NaN for a point behind the camera or outside the lens model."""
        ideal = transform(self.homography, points)
        if self.camera is None or not self.camera.distortion:
            return ideal
        return _pixels(self.camera, lens.distort(_rays(self.camera, ideal), self.camera.distortion))

    def to_world(self, pixels: Points) -> Points:
        """NaN for a pixel above the horizon or outside the lens model."""
        return transform(np.linalg.inv(self.homography), _undistorted(self.camera, pixels))

    def moved(self, change: Vector, unit: Matrix) -> "Projection":
        """After a small change to the homography, in the plane's coordinates under ``unit``, and the lens."""
        nudge = np.eye(3) + np.append(change[:HOMOGRAPHY_TERMS], 0).reshape(3, 3)
        camera = self.camera
        if camera is not None and len(change) > HOMOGRAPHY_TERMS:
            radial, x, y = change[HOMOGRAPHY_TERMS:]
            # OpenCV's k4 alone, which divides. It holds further outside the points than k1, which multiplies.
            terms = (0, 0, 0, 0, 0, sum(camera.distortion) + radial)
            camera = replace(
                camera, cx=camera.cx + x * camera.fx, cy=camera.cy + y * camera.fy, distortion=terms
            )
        return Projection(self.homography @ np.linalg.inv(unit) @ nudge @ unit, camera)

    def derivatives(self, points: Points, unit: Matrix, terms: int) -> Matrix:
        """(..., 2, terms) how the pixels of some points move with each term of :meth:`moved`."""
        step, here = 1e-6, self.to_pixels(points)
        # A change to the homography moves the points, so one pass through the lens serves all eight.
        nudges = (
            np.linalg.inv(unit) @ (np.eye(3) + step * np.eye(9)[:HOMOGRAPHY_TERMS].reshape(-1, 3, 3)) @ unit
        )
        moved = [
            *self.to_pixels(transform(nudges, points.reshape(1, -1, 2))).reshape(len(nudges), *points.shape)
        ]
        moved += [
            self.moved(change, unit).to_pixels(points) for change in step * np.eye(terms)[HOMOGRAPHY_TERMS:]
        ]
        return (np.stack(moved, axis=-1) - here[..., None]) / step


def calibrate(
    pixels: Points, points: Points, camera: Camera | None, size: tuple[int, int] | None
) -> tuple[Projection, Matrix]:
    """The projection that takes points to their pixels, and the covariance of the terms of its ``moved``.

    With no camera, a radial distortion is fitted too where the pairs clearly show one.
    """
    ideal = _undistorted(camera, pixels)
    if not np.isfinite(ideal).all():
        raise EdgelError("some pixels lie outside the camera's lens model: is it the right camera?")
    for name, values in (("points", points), ("pixels", ideal)):
        if firmness(values) < LEAST_FIRMNESS:
            raise EdgelError(f"the {name} are collinear: a plane needs 4 of which no 3 lie on one line")
    start = Projection(fit_homography(points, ideal), camera)
    if not np.isfinite(start.to_pixels(points)).all():
        raise EdgelError("no view of a plane gives these pairs: are the pixels and points in the same order?")
    plain, variance, covariance = _refined(start, pixels, points, np.zeros(HOMOGRAPHY_TERMS))
    if camera is not None or len(points) < FEWEST_FOR_A_LENS or variance < EXACT**2:
        return plain, covariance
    # With no size, the picture is taken to start at (0, 0) and to have the pixels in its middle.
    width, height = size or np.maximum(pixels.max(axis=0) + pixels.min(axis=0), np.ptp(pixels, axis=0))
    side, doubt = max(width, height), CENTRE_DOUBT if size else 4 * CENTRE_DOUBT
    start = replace(plain, camera=Camera(side, side, (width - 1) / 2, (height - 1) / 2, size))
    prior = np.r_[np.zeros(HOMOGRAPHY_TERMS + 1), doubt**-2, doubt**-2]
    curved, left, with_lens = _refined(start, pixels, points, prior)
    return (curved, with_lens) if left < LENS_GAIN * variance else (plain, covariance)


def _refined(
    fit: Projection, pixels: Points, points: Points, prior: Vector
) -> tuple[Projection, float, Matrix]:
    """Gauss-Newton, with a prior precision on each term: the fit, a pixel's variance, and the covariance."""
    unit, terms = normaliser(points), len(prior)
    freedom, travelled = max(pixels.size - terms, 1), np.zeros(terms)
    gaps = (pixels - fit.to_pixels(points)).ravel()
    for _ in range(MOST_STEPS):
        variance = float(gaps @ gaps) / freedom
        design = np.nan_to_num(fit.derivatives(points, unit, terms).reshape(-1, terms))
        inverse = np.linalg.pinv(design.T @ design + variance * np.diag(prior), hermitian=True)
        step = inverse @ (design.T @ gaps - variance * prior * travelled)
        cost = gaps @ gaps + variance * prior @ travelled**2
        for share in (1, 0.3, 0.1):
            trial = fit.moved(share * step, unit)
            left = (pixels - trial.to_pixels(points)).ravel()
            if left @ left + variance * prior @ (travelled + share * step) ** 2 < (1 - 1e-6) * cost:
                fit, gaps, travelled = trial, left, travelled + share * step
                break
        else:
            break
    return fit, variance, variance * inverse


def _undistorted(camera: Camera | None, pixels: Points) -> Points:
    if camera is None or not camera.distortion:
        return pixels
    rays, exact = lens.undistort_points(_rays(camera, pixels), camera.distortion)
    return np.where(exact[..., None], _pixels(camera, rays), np.nan)


def _rays(camera: Camera, pixels: Points) -> lens.Points:
    x, y = (pixels[..., 0] - camera.cx) / camera.fx, (pixels[..., 1] - camera.cy) / camera.fy
    return x - camera.shear * y + 1j * y


def _pixels(camera: Camera, rays: lens.Points) -> Points:
    x, y = rays.real + camera.shear * rays.imag, rays.imag
    return np.stack([camera.cx + camera.fx * x, camera.cy + camera.fy * y], axis=-1)
