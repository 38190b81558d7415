"""Finds the intrinsics in the nested keys of a parsed camera file, whichever program wrote it.

A term that changes the geometry is applied or refused, never dropped. To read another program's files, add
its spellings to ``SPELLINGS``.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgel.depth.camera import Camera, as_camera, with_skew
from edgel.depth.image import parse_unit
from edgel.errors import EdgelError
from edgel.io.tables import cells, plain_key

Keys = dict[str, Any]

# Without case, punctuation or the words in _FILLER. Of several in one file, the first is taken.
_SPELLINGS = {
    "fx": "fx fu flx focallengthx focalx",  # DLR's trackers, Nerfstudio, PCL
    "fy": "fy fv fly focallengthy focaly",
    "cx": "cx ppx mx cu u0 principalpointx centerx centrex xoffset",  # RealSense, ScanNet
    "cy": "cy ppy my cv v0 principalpointy centery centrey yoffset",
    "matrix": "matrix intrinsicmatrix intrinsicsmatrix k intrinsics intrinsic cam0 mtx",
    "projection": "projectionmatrix p prect",  # ROS, KITTI
    "focal": "focallength",
    "centre": "principalpoint",
    "skew": "skew",
    "width": "width xres w",
    "height": "height yres h",
    "size": "resolution srect",  # Kalibr, KITTI
    "distortion": "distortioncoefficients distortioncoefficient distortioncoeffs distortioncoeff "
    "distortioncoefs distortionparameters distortionparams distortion distcoeffs distcoeff distcoefs "
    "distcoef distcoefficients coefficients coeffs lensdistortion d dist kc",
    "radial": "radialdistortion radial",
    "tangential": "tangentialdistortion tangential",
    "lens": "distortionmodel distortiontype",
    "binning_x": "binningx binninghorizontal binning",
    "binning_y": "binningy binningvertical binning",
    "roi": "roi",
    "values_a_metre": "depthmapfactor rgbddepthmapfactor depthshift",  # ORB-SLAM, ScanNet
    "metres_a_value": "zmultiplicationfactor depthunits",  # PCL, RealSense
}
SPELLINGS = {term: tuple(names.split()) for term, names in _SPELLINGS.items()}
_PINHOLE = ("fx", "fy", "cx", "cy")
_PINHOLE_KEYS = {name for term in (*_PINHOLE, "matrix", "focal") for name in SPELLINGS[term]}
_TERMS = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")
_KNOWN = {*_TERMS, *(name for term in ("distortion", "radial", "tangential") for name in SPELLINGS[term])}
# Keys that look like lens terms or a crop. If one is not understood, it must be zero.
_SUSPECT = re.compile(
    r"^dist(?!ance)|distortion|^(xi|s[1-4]|tau[xy]|k0|k[7-9]|p[34]|d\d|b[12]|kappa|alphac|offset[xy])$"
)
_NOT_A_TERM = re.compile(r"model|type|err|std|dev|flag|fix|zero|num|count|undist|enable|estimate")
# Words that say nothing, as in Camera.fx, img_width and ScanNet's m_calibrationDepthIntrinsic.
_FILLER = {"camera", "cam", "image", "img", "m", "calibration"}
# Words that say which camera a flat key is of, as in fx_depth, Camera1.fx and KITTI's K_02.
_CAMERA_NAME = re.compile(r"depth|colou?r|rgb|ir|left|right|(cam|camera)\d|0\d")
_WORDS = re.compile(r"[A-Z]?[a-z]+\d*|[A-Z]+(?![a-z])\d*|\d+")
_MODEL_KEYS = re.compile(r"model|type$|^projection$|^lens$")
_OTHER_LENS = re.compile(
    r"division|equi|fish|kannala|theta|omni|scaramuzza|sphere|spherical|^(fov|kb[48]|mei|ds|e?ucm)$",
    re.IGNORECASE,
)
# The numbers of the RealSense SDK's rs2_distortion that are not OpenCV's model.
_REALSENSE_LENSES = {"3": "F-Theta", "5": "Kannala-Brandt"}
# Names of OpenCV's model. The RealSense SDK computes its "inverse" and "modified" forms in the same sense.
_OPENCV_LENS = re.compile(r"^$|plumb|rational|rad.*tan|brown|opencv|pinhole|^radial$")
_BOP_CAMERA_KEYS = {"fx", "fy", "cx", "cy", "width", "height", "depthscale"}
# Properties of MATLAB's cameraParameters and cameraIntrinsics, in its own letter case.
_MATLAB_KEYS = {"IntrinsicMatrix", "PrincipalPoint", "ImageSize", "WorldUnits"}
_MILLIMETRE = 0.001
_DEEPEST_NESTING = 4


class NoIntrinsics(EdgelError):
    """The document has no camera at all, as opposed to one that cannot be used."""

    def __init__(
        self, text: str = "no intrinsics found: expected fx, fy, cx and cy, or a camera matrix"
    ) -> None:
        super().__init__(text)


@dataclass(frozen=True)
class Calibration:
    """What a camera file says.

    Attributes:
        unit: Metres per stored depth value, where the file defines that.
        rectified: The camera of the rectified images, where the file has one that differs.
    """

    camera: Camera
    unit: float | None = None
    rectified: Camera | None = None


def is_rectified(name: str) -> bool:
    """Whether a topic or a file is named as ROS names rectified images, such as ``image_rect_raw``."""
    return any(word.lower() in ("rect", "rectified") for word in re.findall(r"[a-zA-Z]+", name))


def names_camera(name: str) -> bool:
    """Whether a name, such as a column's, says which of several cameras is meant."""
    return any(_CAMERA_NAME.fullmatch(word.lower()) for word in _WORDS.findall(name))


def repeated(pairs: Iterable[tuple[str, Any]]) -> str | None:
    """The first key of a pinhole that is given two values, as it is where one camera follows another."""
    first: Keys = {}
    own = ((key, value) for key, value in pairs if _bare(key) in _PINHOLE_KEYS)
    return next((key for key, value in own if first.setdefault(key, value) != value), None)


def record(pairs: Iterable[tuple[str, Any]]) -> Keys:
    """Keys and values as a dict, in which no camera takes the place of an earlier one."""
    pairs = list(pairs)
    if key := repeated(pairs):
        raise EdgelError(f"it gives {key} twice, as for two cameras: keep one, or give fx,fy,cx,cy")
    return dict(pairs)


def find(document: Any, frame: str = "", rectified: bool = False) -> Calibration:
    """The one camera in a document. Of several, the depth camera, or the one listed under ``frame``.

    If the images are ``rectified``, a lens that cannot be used is no obstacle beside a projection matrix.
    """
    if isinstance(document, Mapping) and frame.isdecimal():
        document = document.get(str(int(frame)), document)  # BOP's scene_camera.json
    found = dict(_search(document, (), {}))
    if not found:
        raise NoIntrinsics
    chosen = {place: keys for place, keys in found.items() if "depth" in plain_key(place)} or found
    choices = {_calibration(keys, place, rectified) for place, keys in chosen.items()}
    if len(choices) > 1:
        places = ", ".join(place or "the top" for place in list(chosen)[:4])
        raise EdgelError(f"there are {len(chosen)} cameras (at {places}): keep one, or give fx,fy,cx,cy")
    return choices.pop()


def _search(node: Any, place: tuple[str, ...], outer: Keys) -> Iterator[tuple[str, Keys]]:
    """Each place that has a pinhole, with its keys and those of the records round it."""
    if isinstance(node, list) and node and isinstance(node[0], Mapping):
        node = dict(enumerate(node))
    if not isinstance(node, Mapping) or len(place) > _DEEPEST_NESTING:
        return
    keys = {_bare(key): value for key, value in node.items()}
    if "camk" in map(plain_key, node):
        keys["camk"] = True
    if "RadialDistortion" in node and _MATLAB_KEYS & node.keys():
        keys |= {"matlab": True, "resolution": _numbers(node.get("ImageSize"))[::-1]}
    inner = [*_by_camera(node).items(), *node.items()]
    if _has_pinhole(keys):
        yield "/".join(place), outer | keys
        inner = [(name, value) for name, value in inner if "depth" in plain_key(name)]
    else:
        outer = outer | keys
    for name, value in inner:
        yield from _search(value, (*place, str(name)), outer)


def _bare(key: object) -> str:
    words = [word.lower() for word in _WORDS.findall(str(key))]
    return "".join(word for word in words if word not in _FILLER) or plain_key(key)


def _by_camera(node: Mapping) -> dict[str, Keys]:
    """The flat keys that name a camera, as a record for each."""
    records: dict[str, Keys] = {}
    for key, value in node.items():
        words = [word.lower() for word in _WORDS.findall(str(key))]
        name = next(filter(_CAMERA_NAME.fullmatch, words), None)
        if name and len(words) > 1:
            records.setdefault(name, {})["_".join(word for word in words if word != name)] = value
        elif re.fullmatch(r"[Pp]\d", str(key)) and _numbers(value).size == 12:  # KITTI's P0 to P3
            records[str(key)] = {"p": value}
    return records


def _get(keys: Keys, term: str, default: Any = None) -> Any:
    return next((keys[name] for name in SPELLINGS[term] if keys.get(name) is not None), default)


def _listed(keys: Keys, term: str, lone: bool = False) -> NDArray[np.float64]:
    """The first list of numbers under one of a term's spellings. A ``lone`` one counts, if no flag."""
    lists = (_numbers(keys.get(name)) for name in SPELLINGS[term])
    return next((some for some in lists if some.size > 1 or (lone and (some % 1).any())), np.zeros(0))


def _has_pinhole(keys: Keys) -> bool:
    named = all(_get(keys, term) is not None for term in _PINHOLE) or bool(_pairs(keys))
    return named or _listed(keys, "matrix").size > 0 or _listed(keys, "projection").size == 12


def _numbers(value: Any) -> NDArray[np.float64]:
    """The numbers of a list, of a matrix in OpenCV's or ROS's form, or of text. Anything else has none."""
    if isinstance(value, Mapping):
        value = {plain_key(key): inner for key, inner in value.items()}.get("data")
    if isinstance(value, str):
        value = cells(value, ())
    try:
        return np.asarray(() if value is None else value, np.float64).ravel()
    except (TypeError, ValueError):
        return np.zeros(0)


def _calibration(keys: Keys, place: str, rectified: bool) -> Calibration:
    projection = _listed(keys, "projection")
    straight = _placed(as_camera(projection), keys) if projection.size == 12 and projection.any() else None
    # KITTI's raw cameras took none of its depth maps.
    pinhole = None if "prect" in keys else _pinhole(keys)
    if pinhole is None:
        if straight is None:
            raise EdgelError("the camera matrix is all zeros: the camera was not calibrated")
        return Calibration(straight, _unit(keys))
    try:
        raw = _placed(replace(pinhole, distortion=_distortion(keys, place)), keys)
    except EdgelError:
        if straight is None or not rectified:
            raise
        raw = straight
    return Calibration(raw, _unit(keys), None if straight == raw else straight)


def _pinhole(keys: Keys) -> Camera | None:
    named, matrix = [_get(keys, term) for term in _PINHOLE], _listed(keys, "matrix")
    if all(value is not None for value in named):
        camera = Camera(*named)
    elif matrix.any():
        camera = as_camera(matrix)
    elif pairs := _pairs(keys):
        camera = as_camera(pairs)
    else:
        return None
    if skew := float(_get(keys, "skew", 0)):
        camera = with_skew(camera, skew)
    # MATLAB counts pixels from 1.
    return replace(camera, cx=camera.cx - 1, cy=camera.cy - 1) if "matlab" in keys else camera


def _pairs(keys: Keys) -> list[float]:
    """The pinhole from a pair of focal lengths and a principal point, or nothing."""
    focal, centre = _listed(keys, "focal"), _listed(keys, "centre")
    return [*focal, *centre] if focal.size == centre.size == 2 else []


def _placed(camera: Camera, keys: Keys) -> Camera:
    """With the image's size, after the crop and the binning, which are applied as by ROS's image_geometry."""
    region = _get(keys, "roi")
    roi = {plain_key(key): value for key, value in region.items()} if isinstance(region, Mapping) else {}
    size = [_get(keys, "width", 0), _get(keys, "height", 0)]
    if not all(size) and _listed(keys, "size").size == 2:
        size = list(_listed(keys, "size"))
    binning = np.array([float(_get(keys, term, 0)) or 1 for term in ("binning_x", "binning_y")])
    corner = [float(roi.get(name, 0)) for name in ("xoffset", "yoffset")]
    crop = np.array([float(roi.get(name, 0)) for name in ("width", "height")])
    width, height = np.where(crop > 0, crop, np.array(size, float)) // binning
    fx, fy = np.array([camera.fx, camera.fy]) / binning
    cx, cy = (np.array([camera.cx, camera.cy]) - corner) / binning
    known = (width, height) if width > 0 and height > 0 else None
    return replace(camera, fx=fx, fy=fy, cx=cx, cy=cy, size=known, **_stereo(keys))


def _distortion(keys: Keys, place: str) -> tuple[float, ...]:
    """OpenCV's terms, from a list or by name, and perhaps from a record of their own."""
    for name in (*SPELLINGS["distortion"], "lens"):
        if isinstance(keys.get(name), Mapping) and not _numbers(keys[name]).size:
            keys = keys | {name: None} | {_bare(key): value for key, value in keys[name].items()}
    radial, tangential = ([*_listed(keys, term, lone=True), 0, 0, 0] for term in ("radial", "tangential"))
    apart = (*radial[:2], *tangential[:2], *radial[2:-3])
    named = tuple(float(keys.get(term) or 0) for term in _TERMS)
    # One number under so short a name may as well be a distance.
    alone = _listed(
        {key: value for key, value in keys.items() if key not in ("d", "dist")}, "distortion", True
    )
    terms = next(
        (some for some in (tuple(_listed(keys, "distortion")), named, apart, tuple(alone)) if any(some)), ()
    )
    _check_lens(keys, place, bool(terms))
    return terms


def _check_lens(keys: Keys, place: str, distorted: bool) -> None:
    """Refuse a lens that is not OpenCV's usual one, however the file says so."""
    models = [value for key, value in keys.items() if _MODEL_KEYS.search(key) and isinstance(value, str)]
    flags = [value for key, value in keys.items() if "fisheye" in key and not isinstance(value, Mapping)]
    other = [model for model in models if _OTHER_LENS.search(model.strip())]
    other += ["fisheye"] if any(map(_is_set, flags)) or "fisheye" in place.lower() else []
    if "ppx" in keys and (number := str(keys.get("model"))) in _REALSENSE_LENSES:
        other.append(_REALSENSE_LENSES[number])
    lens = str(_get(keys, "lens", ""))
    other += [lens] if distorted and not _OPENCV_LENS.search(lens.lower()) else []
    if other:
        raise EdgelError(
            f"the {other[0]} lens model is not supported: rectify the images, and give their fx,fy,cx,cy"
        )
    for key, value in keys.items():
        is_anothers = _CAMERA_NAME.search(key)
        suspect = _SUSPECT.search(key) and not _NOT_A_TERM.search(key) and not is_anothers
        damaged = key in _KNOWN and isinstance(value, list) and value and not _numbers(value).size
        unknown = key not in _KNOWN and suspect and _numbers(value).any()
        if damaged or unknown:
            raise EdgelError(
                f"its term {key} cannot be applied: give the lens as distortion: [k1, k2, p1, p2, k3], or "
                "give fx,fy,cx,cy to leave it out"
            )


def _is_set(flag: Any) -> bool:
    return str(flag).strip().lower() not in ("", "0", "0.0", "false", "no", "off", "none", "null")


def _stereo(keys: Keys) -> Keys:
    """Middlebury's baseline is in millimetres. Other files' have no agreed unit."""
    if "baselinemetres" in keys:
        return {"baseline": float(keys["baselinemetres"]), "disparity_offset": keys.get("disparityoffset", 0)}
    if "cam0" in keys and "baseline" in keys:
        return {"baseline": float(keys["baseline"]) * _MILLIMETRE, "disparity_offset": keys.get("doffs", 0)}
    return {}


def _unit(keys: Keys) -> float | None:
    """``depth_scale`` is millimetres a value, metres a value or values a metre, by who wrote it."""
    if _numbers(_get(keys, "metres_a_value")).size:
        return parse_unit(_get(keys, "metres_a_value"))
    if (values := float(_get(keys, "values_a_metre", 0))) > 1:
        return 1 / values
    if "depthscale" not in keys:
        return None
    scale = float(keys["depthscale"])
    # BOP's camera.json has only common keys, so its scale must also be one that the other senses rule out.
    if "camk" in keys or (keys.keys() == _BOP_CAMERA_KEYS and 0.05 <= scale <= 10):
        return parse_unit(scale * _MILLIMETRE)
    return parse_unit(scale) if "fu" in keys else None
