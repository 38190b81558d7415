"""Camera files: JSON, YAML, XML, ``key=value`` lines, a text matrix, or four numbers."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from edgel.atomic import PathLike
from edgel.depth.camera import COUNTS, Camera, as_camera
from edgel.errors import EdgelError
from edgel.io.formats import arrays, intrinsics, kinect, sintel
from edgel.io.formats.intrinsics import Calibration
from edgel.io.guard import reading, writing
from edgel.io.tables import cells

CameraLike = Camera | Calibration | PathLike | Sequence[float] | NDArray | Mapping[str, Any]
# BOP's scene_camera.json, with a record for each frame, is the largest kind: under 1 MB.
_LARGEST_FILE = 16 * 2**20
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_ASSIGNMENT = re.compile(r"^[ \t]*([\w.]+)[ \t]*=[ \t\"']*([^#\n\"']*)", re.MULTILINE)


def read_camera(source: CameraLike) -> Camera:
    """A camera from a file, the text ``"fx,fy,cx,cy"``, four numbers, a 3x3 matrix or a dict of keys."""
    return read_calibration(source).camera


def read_calibration(source: CameraLike, frame: str = "", size: tuple[int, int] | None = None) -> Calibration:
    """As :func:`read_camera`, with the depth unit where the file defines one.

    Args:
        frame: The stem of the depth file, which picks the record in BOP's ``scene_camera.json``.
        size: The depth image's ``(width, height)``, which picks the Azure Kinect's mode.
    """
    if isinstance(source, Calibration):
        return source
    if isinstance(source, Camera):
        return Calibration(source)
    if isinstance(source, str | os.PathLike):
        numbers = _only_numbers(str(source))
        if len(numbers) > 1 and not os.path.lexists(source):
            return Calibration(as_camera(numbers))
        with reading(source, "a camera file") as file:
            return _interpret(_parse(file), frame, size)
    try:
        return _interpret(source, frame, size)
    except EdgelError:
        raise
    except (TypeError, ValueError) as error:
        raise EdgelError(f"a camera is a file or the numbers fx, fy, cx, cy: {error}") from error


def check_camera(source: str) -> None:
    """Refuse what is a camera for no frame. A file with a record for each frame is tried with its first."""
    frame = ""
    if os.path.lexists(source):
        with reading(source, "a camera file") as file:
            document = _parse(file)
        frame = str(next(iter(document), "")) if isinstance(document, Mapping) else ""
    read_calibration(source, frame)


def write_camera(path: PathLike, camera: Camera) -> None:
    """Save a camera as .json or .yaml, with keys that :func:`read_camera` reads back."""
    keys: dict[str, Any] = {"fx": camera.fx, "fy": camera.fy, "cx": camera.cx, "cy": camera.cy}
    if camera.size:
        keys |= {"width": camera.size[0], "height": camera.size[1]}
    if camera.distortion:
        keys["distortion"] = list(camera.distortion)
    if camera.baseline:
        keys |= {"baseline_metres": float(camera.baseline), "disparity_offset": camera.disparity_offset}
    suffix = Path(path).suffix.lower()
    with writing(path) as stream:
        if camera.directions is not None:
            raise EdgelError("this camera is a table of rays, which only a .pcd file can hold")
        if suffix == ".json":
            stream.write(json.dumps(keys, indent=2).encode() + b"\n")
        elif suffix in (".yaml", ".yml"):
            import yaml

            stream.write(yaml.safe_dump(keys, sort_keys=False).encode())
        else:
            raise EdgelError("a camera is saved as .json or .yaml")


def _interpret(document: Any, frame: str, size: tuple[int, int] | None) -> Calibration:
    if isinstance(document, Mapping) and kinect.MARK in document:
        return kinect.calibration(dict(document), size)
    if isinstance(document, list | tuple | np.ndarray) and not any(isinstance(x, Mapping) for x in document):
        return Calibration(as_camera(document))
    return intrinsics.find(document, frame)


def _parse(path: Path) -> Any:
    if path.stat().st_size > _LARGEST_FILE:
        raise EdgelError(f"too large for a camera file: the limit is {_LARGEST_FILE // 2**20} MB")
    data = path.read_bytes()
    if data.startswith(sintel.TAG):
        return sintel.camera_matrix(data)
    if data.startswith(b"\x93NUMPY"):
        return arrays.load(path)
    if path.suffix.lower() == ".json":
        return json.loads(data)
    text = path.read_text(encoding="utf-8-sig", errors="replace").strip()
    if "\0" in text:
        raise EdgelError("not a camera file: expected text in UTF-8")
    if text.startswith("<"):
        # PCL writes several roots, so they are given one.
        return _from_xml(ElementTree.fromstring(f"<all>{re.sub(r'<[?].*?[?]>', '', text)}</all>"))
    bare = re.sub(r"(#|//).*", "", text).strip()
    return _only_numbers(bare) or dict(_ASSIGNMENT.findall(bare)) or _from_table(bare) or _from_yaml(text)


def _only_numbers(text: str) -> list[float]:
    words = cells(text, COUNTS)
    return [float(word) for word in words] if all(map(_NUMBER.fullmatch, words)) else []


def _from_table(text: str) -> dict[str, float]:
    """A line of names above a line of numbers."""
    heading, _, rest = text.partition("\n")
    names, numbers = cells(heading, ()), _only_numbers(rest)
    return dict(zip(names, numbers, strict=True)) if len(names) == len(numbers) else {}


def _from_xml(element: ElementTree.Element) -> Any:
    return {child.tag: _from_xml(child) for child in element} if len(element) else element.text


# A batch reads the same file for each frame, and parsing YAML holds the GIL for milliseconds.
@lru_cache(maxsize=1)
def _from_yaml(text: str) -> Any:
    import yaml

    # OpenCV's first line is not valid YAML. The base loader ignores tags, and leaves every value as text.
    text = re.sub(r"(?m)^%YAML.*", "", text).expandtabs(4).replace("\N{NO-BREAK SPACE}", " ")
    if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text, yaml.BaseLoader)):
        raise EdgelError("YAML aliases are not read: write the values out")
    # "rostopic echo" prints one document for each message.
    return next(yaml.load_all(text, yaml.BaseLoader), None)
