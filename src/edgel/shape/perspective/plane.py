"""A calibrated plane, and its file."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from edgel.atomic import PathLike, atomic_path
from edgel.depth.camera import Camera
from edgel.errors import EdgelError
from edgel.limits import check_pixels
from edgel.shape.checks import LARGEST, check_array
from edgel.shape.perspective.calibration import HOMOGRAPHY_TERMS, LENS_TERMS, Projection, calibrate
from edgel.shape.perspective.homography import Matrix, Points, jacobian, normaliser

FORMAT, VERSION = "edgel plane", 1
MAX_PAIRS = 20_000
# Over twice what the most pairs take.
MAX_FILE_BYTES = 4 * 2**20

_ARRAYS = ("homography", "pixels", "points", "covariance")
_CAMERA = ("fx", "fy", "cx", "cy", "shear", "distortion")


@dataclass(frozen=True, eq=False, repr=False)
class WorldPlane:
    """A flat surface in front of a fixed camera, on which pixels are millimetres.

    Make one with :meth:`from_points` or :func:`edgel.load_plane`.

    Attributes:
        homography: (3, 3) from millimetres to the pixels that a lens with no distortion would give.
        camera: The lens, whether it was given or fitted, or None.
        size: The ``(width, height)`` of the camera's pictures, if known. Other sizes are refused.
        pixels, points: (N, 2) the pairs that it was fitted to.
        covariance: Of the fit's own terms. :meth:`covariance_at` puts it in millimetres.

    Example:
        >>> pixels = [(100, 400), (500, 400), (450, 100), (150, 100)]
        >>> plane = WorldPlane.from_points(pixels, [(0, 0), (200, 0), (200, 150), (0, 150)])
        >>> plane.to_world((300, 100)).round(6)
        array([100., 150.])
    """

    homography: Matrix
    camera: Camera | None
    size: tuple[int, int] | None
    pixels: Points
    points: Points
    covariance: Matrix

    def __post_init__(self) -> None:
        check_array(self, "homography", float, (3, 3))
        check_array(self, "pixels", float, (None, 2))
        check_array(self, "points", float, self.pixels.shape)
        terms = HOMOGRAPHY_TERMS + LENS_TERMS * (np.size(self.covariance) > HOMOGRAPHY_TERMS**2)
        check_array(self, "covariance", float, (terms, terms))
        object.__setattr__(self, "size", _size(self.size))
        if len(self.points) < 4 or np.linalg.det(self.homography) == 0 or not np.isfinite(self.rms):
            raise EdgelError("the plane's homography does not fit its own points")

    @classmethod
    def from_points(
        cls,
        pixels: ArrayLike,
        points: ArrayLike,
        camera: Camera | None = None,
        *,
        size: tuple[int, int] | None = None,
    ) -> "WorldPlane":
        """Fit a plane to 4 or more pairs. They should surround the area where parts will lie.

        Args:
            pixels: (N, 2) where some marks are in the picture, as the camera took it.
            points: (N, 2) where they are on the plane, in millimetres. The axes may be either way round.
            camera: For its lens distortion. Without one, a radial distortion is fitted if there are 9 or
                more pairs and they clearly show it.
            size: The picture's ``(width, height)``. By default the camera's.
        """
        pixels, points, size = _pairs("pixels", pixels), _pairs("points", points), _size(size)
        if len(pixels) != len(points):
            raise EdgelError(f"there are {len(pixels)} pixels but {len(points)} points")
        if not 4 <= len(points) <= MAX_PAIRS:
            raise EdgelError(f"a plane needs from 4 to {MAX_PAIRS:,} pairs of points, not {len(points):,}")
        if camera is not None:
            if not isinstance(camera, Camera) or camera.directions is not None:
                raise EdgelError("camera must be an edgel.Camera with focal lengths, as read_camera gives")
            if size is not None:
                camera.check_size(*size)
            size = size or camera.size
        if size is not None and np.mean(np.any((pixels < -1) | (pixels > size), axis=1)) > 0.5:
            raise EdgelError(f"most of the pixels lie outside the {size[0]}x{size[1]} picture")
        fit, covariance = calibrate(pixels, points, camera, size)
        return cls(fit.homography, fit.camera, size, pixels, points, covariance)

    def __repr__(self) -> str:
        return f"WorldPlane({len(self.points)} points, rms={self.rms:.3g} mm)"

    def to_world(self, pixels: ArrayLike) -> Points:
        """(..., 2) pixels as millimetres. NaN above the horizon, and where the lens model does not reach."""
        return self._projection.to_world(as_points("pixels", pixels))

    def to_pixels(self, points: ArrayLike) -> Points:
        """(..., 2) millimetres as pixels. NaN behind the camera, and where the lens model does not reach."""
        return self._projection.to_pixels(as_points("points", points))

    @cached_property
    def rms(self) -> float:
        """Root mean square distance, in millimetres, of the pairs from the fit. Any 4 pairs fit exactly."""
        return float(np.sqrt(np.square(self.to_world(self.pixels) - self.points).sum(axis=1).mean()))

    @cached_property
    def y_up(self) -> bool:
        """Whether the y axis is counter-clockwise from the x axis on screen, as in a graph."""
        return bool(np.linalg.det(self.homography) < 0)

    def covariance_at(self, points: Points, angles: Points) -> Matrix:
        """(N, 3, 3) the calibration's own doubt in x, y and angle, at (N, 2) points and (N,) degrees."""
        reach = 1e-3 * float(np.ptp(self.points, axis=0).max())
        along = np.stack([np.cos(np.radians(angles)), np.sin(np.radians(angles))], axis=-1)
        ends = np.stack([points, points + reach * along])
        in_pixels = self._projection.derivatives(ends, normaliser(self.points), len(self.covariance))
        here, ahead = np.linalg.solve(jacobian(self.to_pixels, ends, reach), in_pixels)
        turn = np.degrees((along[:, None, ::-1] * (-1, 1)) @ (ahead - here) / reach)
        moves = np.concatenate([here, turn], axis=1)
        return moves @ self.covariance @ moves.transpose(0, 2, 1)

    def check_size(self, width: int, height: int) -> None:
        """Refuse a picture that this plane was not made for."""
        if self.size not in (None, (width, height)):
            made_for = "x".join(map(str, self.size or ()))
            raise EdgelError(
                f"the plane is for pictures of size {made_for}, but this one is {width}x{height}"
            )

    def save(self, path: PathLike) -> None:
        """Write the plane as JSON, whole or not at all."""
        camera = self.camera and {name: getattr(self.camera, name) for name in _CAMERA}
        document = {"format": FORMAT, "version": VERSION, "size": self.size, "camera": camera}
        document |= {name: getattr(self, name).tolist() for name in _ARRAYS}
        lines = ",\n".join(f' "{key}": {json.dumps(value)}' for key, value in document.items())
        with atomic_path(path) as scratch:
            scratch.write_text(f"{{\n{lines}\n}}\n", encoding="utf-8")

    @property
    def _projection(self) -> Projection:
        return Projection(self.homography, self.camera)


def load_plane(path: PathLike) -> WorldPlane:
    """Read a plane that :meth:`WorldPlane.save` or ``edgel plane`` wrote, checking all of it."""
    try:
        if Path(path).exists() and not Path(path).is_file():
            raise EdgelError("this is a folder, device or pipe, not a plane file")
        if Path(path).stat().st_size > MAX_FILE_BYTES:
            raise EdgelError(f"not a plane file: it is over the limit of {MAX_FILE_BYTES >> 20} MiB")
        document = json.loads(Path(path).read_bytes())
        if document["format"] != FORMAT:
            raise EdgelError("not a plane file: 'edgel plane' makes one")
        if document["version"] != VERSION:
            raise EdgelError(f"plane version {document['version']!r}; this edgel reads {VERSION}: upgrade it")
        size, lens = document["size"], document["camera"]
        camera = None if lens is None else Camera(size=size, **{name: lens[name] for name in _CAMERA})
        return WorldPlane(camera=camera, size=size, **{name: document[name] for name in _ARRAYS})
    except OSError as error:
        raise EdgelError(f"{path}: {error.strerror or error}") from error
    except EdgelError as error:
        raise EdgelError(f"{path}: {error}") from error
    except (LookupError, RecursionError, TypeError, ValueError) as error:
        raise EdgelError(f"{path}: not a plane file, or a damaged one: 'edgel plane' makes one") from error


def check_plane(plane: Any, size: tuple[int, int] | None) -> None:
    """Refuse what is no plane, or is one for pictures of another size."""
    if not isinstance(plane, WorldPlane):
        raise EdgelError(f"plane must be a WorldPlane, as load_plane gives, not {type(plane).__name__}")
    if size is not None:
        plane.check_size(*size)


def as_points(name: str, values: Any) -> Points:
    """Checked (..., 2) coordinates."""
    try:
        points = np.asarray(values, float)
    except (TypeError, ValueError):
        raise EdgelError(f"{name} must be numbers of shape (N, 2)") from None
    if points.shape[-1:] != (2,):
        raise EdgelError(f"{name} must have shape (N, 2), not {points.shape}")
    return points


def _pairs(name: str, values: Any) -> Points:
    # OpenCV gives corners as (N, 1, 2).
    points = as_points(name, values).reshape(-1, 2)
    if not np.all(np.abs(points) <= LARGEST):
        raise EdgelError(f"{name} must be finite numbers")
    return points


def _size(size: Any) -> tuple[int, int] | None:
    if size is None:
        return None
    try:
        width, height = map(int, size)
    except (TypeError, ValueError, OverflowError):
        raise EdgelError(f"size must be the numbers (width, height), not {size!r}") from None
    check_pixels(width, height)
    return width, height
