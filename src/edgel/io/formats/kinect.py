"""The Azure Kinect's factory calibration, which is normalised to the whole sensor."""

from typing import Any

from edgel.depth.camera import Camera
from edgel.errors import EdgelError
from edgel.io.formats.intrinsics import Calibration

MARK = "CalibrationInformation"
UNIT = 0.001
# By depth image size: the side of the binned sensor, and the left and top of the crop (from the SDK).
_MODES = {
    (640, 576): (1024, 192, 180),
    (320, 288): (512, 96, 90),
    (1024, 1024): (1024, 0, 0),
    (512, 512): (512, 0, 0),
}
_DEFAULT_MODE = (640, 576)


def calibration(document: dict[str, Any], size: tuple[int, int] | None) -> Calibration:
    """The depth camera in the mode that gives images of ``size``."""
    size = size or _DEFAULT_MODE
    if size not in _MODES:
        sizes = ", ".join(f"{width}x{height}" for width, height in _MODES)
        raise EdgelError(
            f"the Azure Kinect's depth camera is for {sizes} but the image is {size[0]}x{size[1]}"
        )
    side, left, top = _MODES[size]
    cameras = {camera["Location"]: camera for camera in document[MARK]["Cameras"]}
    parameters = cameras["CALIBRATION_CameraLocationD0"]["Intrinsics"]["ModelParameters"]
    cx, cy, fx, fy, k1, k2, k3, k4, k5, k6, _, _, p2, p1 = parameters[:14]
    # The file's origin is the sensor's corner, half a pixel from the first pixel's centre.
    centre = (cx * side - left - 0.5, cy * side - top - 0.5)
    return Calibration(Camera(fx * side, fy * side, *centre, size, (k1, k2, p1, p2, k3, k4, k5, k6)), UNIT)
