"""Finds the intrinsics in the nested keys of a parsed camera file, whichever program wrote it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgel.depth.camera import Camera, as_camera
from edgel.depth.image import parse_unit
from edgel.errors import EdgelError
from edgel.io.tables import cells

# Keys are compared without case or punctuation.
MATRIX_KEYS = ("cameramatrix", "intrinsicmatrix", "camk", "k", "intrinsics", "intrinsic", "cam0", "mtx")
_PINHOLE_KEYS = (
    ("fx", "fy", "cx", "cy"),
    ("fx", "fy", "ppx", "ppy"),  # RealSense
    ("fu", "fv", "ppx", "ppy"),  # DLR's trackers
    ("flx", "fly", "cx", "cy"),  # Nerfstudio
    ("camerafx", "camerafy", "cameracx", "cameracy"),  # ORB-SLAM
    ("focallengthx", "focallengthy", "principalpointx", "principalpointy"),  # PCL
)
_SIZE_KEYS = (
    ("width", "height"),
    ("imagewidth", "imageheight"),
    ("xres", "yres"),
    ("w", "h"),
    ("camerawidth", "cameraheight"),
)
_DISTORTION_KEYS = (
    "distortioncoefficients",
    "distortioncoeffs",
    "distortion",
    "distcoeffs",
    "coeffs",
    "d",
    "dist",
)
_DISTORTION_TERMS = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")
_FISHEYE = re.compile("equi|fish|kannala|theta|fov")
_BOP_CAMERA_KEYS = {"fx", "fy", "cx", "cy", "width", "height", "depthscale"}
_MILLIMETRE = 0.001
_DEEPEST_NESTING = 4


@dataclass(frozen=True)
class Calibration:
    """A camera, and the metres per stored depth value where its file defines that."""

    camera: Camera
    unit: float | None = None


def plain_key(key: object) -> str:
    """A key without its case and punctuation."""
    return re.sub(r"[\W_]", "", str(key).lower())


def is_fisheye(model: str) -> bool:
    """Whether a lens model's name is that of one which ``Camera`` cannot express."""
    return _FISHEYE.search(model.lower()) is not None


def find(document: Any, frame: str = "") -> Calibration:
    """The one camera in a document. Of several, the depth camera, or the one listed under ``frame``."""
    if isinstance(document, Mapping) and frame.isdecimal():
        document = document.get(str(int(frame)), document)  # BOP's scene_camera.json
    found = dict(_search(document, (), {}))
    if not found:
        raise EdgelError("no intrinsics found: expected fx, fy, cx and cy, or a camera matrix")
    for_depth = {place: one for place, one in found.items() if "depth" in plain_key(place)}
    choices = for_depth or found
    if len(set(choices.values())) > 1:
        places = ", ".join(place or "the top" for place in list(choices)[:4])
        raise EdgelError(f"there are {len(choices)} cameras (at {places}): keep one, or give fx,fy,cx,cy")
    return next(iter(choices.values()))


def _search(node: Any, place: tuple[str, ...], outer: dict[str, Any]) -> Iterator[tuple[str, Calibration]]:
    if len(place) > _DEEPEST_NESTING:
        return
    if isinstance(node, list) and node and isinstance(node[0], Mapping):
        node = dict(enumerate(node))
    if not isinstance(node, Mapping):
        return
    keys = {plain_key(key): value for key, value in node.items()}
    camera = _pinhole(keys)
    if camera is not None:
        around = outer | keys
        camera = replace(camera, size=_size(around), distortion=_distortion(around), **_stereo(keys))
        yield "/".join(place), Calibration(camera, _unit(around))
        return
    for key, value in node.items():
        yield from _search(value, (*place, str(key)), keys)


def _pinhole(keys: dict[str, Any]) -> Camera | None:
    for names in _PINHOLE_KEYS:
        if all(name in keys for name in names):
            return Camera(*(keys[name] for name in names))
    for name in MATRIX_KEYS:
        numbers = _numbers(keys.get(name))
        if numbers.size > 1:
            if not numbers.any():
                raise EdgelError("the camera matrix is all zeros: the camera was not calibrated")
            return as_camera(numbers)
    return None


def _numbers(value: Any) -> NDArray[np.float64]:
    """The numbers of a list, of a matrix in OpenCV's or ROS's form, or of text."""
    if isinstance(value, Mapping):
        value = {plain_key(key): inner for key, inner in value.items()}.get("data")
    if isinstance(value, str):
        value = cells(value, ())
    if isinstance(value, list) and value and isinstance(value[0], Mapping):
        value = None
    return np.asarray(() if value is None else value, np.float64).ravel()


def _size(keys: dict[str, Any]) -> tuple[int, int] | None:
    sizes = [(keys[width], keys[height]) for width, height in _SIZE_KEYS if width in keys and height in keys]
    sizes += [tuple(keys["resolution"])] if isinstance(keys.get("resolution"), list) else []
    if not sizes:
        return None
    width, height = (int(float(length)) for length in sizes[0])
    return (width, height) if width > 0 and height > 0 else None


def _distortion(keys: dict[str, Any]) -> tuple[float, ...]:
    listed = [_numbers(keys[name]) for name in _DISTORTION_KEYS if name in keys]
    named = [float(keys.get(term, keys.get(f"camera{term}", 0))) for term in _DISTORTION_TERMS]
    terms = tuple(listed[0]) if listed and listed[0].size else tuple(named)
    model = " ".join(str(keys.get(name, "")) for name in ("distortionmodel", "model", "cameramodel")).strip()
    if is_fisheye(model):
        raise EdgelError(f"the {model} lens model is not supported: rectify the depth, and give fx,fy,cx,cy")
    return terms


def _stereo(keys: dict[str, Any]) -> dict[str, Any]:
    """Middlebury's baseline is in millimetres. Other files' have no agreed unit."""
    if "baselinemetres" in keys:
        return {"baseline": float(keys["baselinemetres"]), "disparity_offset": keys.get("disparityoffset", 0)}
    if "cam0" in keys and "baseline" in keys:
        return {"baseline": float(keys["baseline"]) * _MILLIMETRE, "disparity_offset": keys.get("doffs", 0)}
    return {}


def _unit(keys: dict[str, Any]) -> float | None:
    """``depth_scale`` is millimetres a value, metres a value or values a metre, by who wrote it."""
    if "zmultiplicationfactor" in keys:
        return parse_unit(keys["zmultiplicationfactor"])
    if "depthscale" not in keys:
        return None
    scale = float(keys["depthscale"])
    # BOP's camera.json has only common keys, so its scale must also be one that the other senses rule out.
    if "camk" in keys or (keys.keys() == _BOP_CAMERA_KEYS and 0.05 <= scale <= 10):
        return parse_unit(scale * _MILLIMETRE)
    return parse_unit(scale) if "fu" in keys else None
