"""What the user says of a frame, laid over what its file says."""

from dataclasses import replace

from edgel.depth.camera import Camera
from edgel.depth.image import DepthImage, parse_unit
from edgel.errors import EdgelError
from edgel.io.formats.intrinsics import Calibration
from edgel.io.formats.stored import Stored


def depth_image(
    stored: Stored, unit: float | str | None, calibration: Calibration | None, kind: str | None
) -> DepthImage:
    """The frame with the user's unit, camera and kind where given, and the file's otherwise."""
    values, metres = stored.values, parse_unit(unit)
    camera = _cropped(calibration.camera, stored) if calibration else stored.camera
    if values.dtype.itemsize == 1 and metres is None and kind is None:
        raise EdgelError(
            "this is an 8-bit grey picture (a photograph, a mask, or depth scaled for viewing). If it holds "
            "depth, say which kind: relative or disparity if bright is near, depth if bright is far"
        )
    if stored.kind == "range" and calibration is None and kind == "depth":
        kind = "range"  # A cloud's rays and distances were worked out together.
    kind = kind or stored.kind or "depth"
    if metres is None and kind in ("depth", "range"):
        # A camera file's unit is that of the sensor's integers. Floats have usually been converted.
        metres = stored.unit or (calibration.unit if calibration and values.dtype.kind != "f" else None)
    if metres is None and kind == "disparity" and values.dtype.kind == "f":
        metres = 1.0  # Only integers need a scale to hold fractions of a pixel.
    return DepthImage(values, camera, metres, kind, stored.time)


def _cropped(camera: Camera, stored: Stored) -> Camera:
    """A camera is for the whole image, of which an EXR may hold a part, unless its size says otherwise."""
    size = stored.values.shape[::-1]
    if stored.window in (None, (0, 0, *size)) or camera.directions is not None:
        return camera
    left, top, *whole = stored.window or ()
    if camera.size not in (None, tuple(whole)):
        return camera
    return replace(camera, cx=camera.cx - left, cy=camera.cy - top, size=size)
