"""Camera files: JSON, YAML, XML, ``key=value`` lines, a text matrix, or four numbers."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from edgel.atomic import PathLike
from edgel.depth.camera import COUNTS, Camera, as_camera
from edgel.errors import EdgelError
from edgel.io import tables
from edgel.io.formats import arrays, intrinsics, kinect, sintel
from edgel.io.formats.intrinsics import Calibration
from edgel.io.guard import reading, writing
from edgel.io.notices import notice
from edgel.io.tables import cells

CameraLike = Camera | Calibration | PathLike | Sequence[float] | NDArray | Mapping[str, Any]
# BOP's scene_camera.json, with a record for each frame, is the largest kind: under 1 MB.
_LARGEST_FILE = 16 * 2**20
# Lines of words above a table: a title, the names of the columns, and their units.
_MOST_HEADINGS = 3
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
# A list in brackets may run over several lines.
_ASSIGNMENT = re.compile(r"^[ \t]*([\w.]+)[ \t]*=[ \t\"']*(\[[^=]*\]|[^#\n\"']*)", re.MULTILINE)
_SECTION = re.compile(r"^[ \t]*\[([A-Za-z][^\]\n]*)\][ \t]*$", re.MULTILINE)
# OpenCV writes comments into its JSON. Strings are matched too, so that they are kept.
_JSON_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*+")|//[^\n]*')


def read_camera(source: CameraLike) -> Camera:
    """A camera from a file, the text ``"fx,fy,cx,cy"``, four numbers, a 3x3 matrix or a dict of keys."""
    return read_calibration(source).camera


def read_calibration(source: CameraLike, frame: str = "", size: tuple[int, int] | None = None) -> Calibration:
    """As :func:`read_camera`, with the depth unit where the file defines one.

    Args:
        frame: The depth file's path, or the topic. Its number picks the record in BOP's
            ``scene_camera.json``. ``rect`` in its name or its folder's picks ROS's rectified camera.
        size: The depth image's ``(width, height)``, which picks the Azure Kinect's mode.
    """
    calibration = _calibration(source, frame, size)
    name = source if isinstance(source, str | os.PathLike) else "the calibration"
    if calibration.rectified is None:
        return calibration
    if _is_rectified(frame):
        notice(f"{name}: took the rectified camera (the projection matrix), as the images are named rect.")
        return Calibration(calibration.rectified, calibration.unit)
    other = calibration.rectified
    notice(
        f"{name}: took the raw camera, with its distortion. For rectified images, put rect in their name or "
        f"their folder's, or give the camera {other.fx:g},{other.fy:g},{other.cx:g},{other.cy:g}."
    )
    return Calibration(calibration.camera, calibration.unit)


def check_camera(source: str) -> None:
    """Refuse what is a camera for no frame. A file with a record for each frame is tried with its first."""
    frame = "rect"
    if os.path.lexists(source):
        with reading(source, "a camera file") as file:
            document = next(_documents(file), None)
        first = str(next(iter(document), "")) if isinstance(document, Mapping) else ""
        frame = f"{frame}/{first}" if first.isdecimal() else frame
    _calibration(source, frame, None)


def write_camera(path: PathLike, camera: Camera) -> None:
    """Save a camera as .json or .yaml, with keys that :func:`read_camera` reads back."""
    keys: dict[str, Any] = {"fx": camera.fx, "fy": camera.fy, "cx": camera.cx, "cy": camera.cy}
    if camera.size:
        keys |= {"width": camera.size[0], "height": camera.size[1]}
    if camera.shear:
        keys["skew"] = camera.shear * camera.fx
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


def _calibration(source: CameraLike, frame: str, size: tuple[int, int] | None) -> Calibration:
    if isinstance(source, Calibration):
        return source
    if isinstance(source, Camera):
        return Calibration(source)
    if isinstance(source, str | os.PathLike):
        numbers = _only_numbers(str(source))
        if len(numbers) > 1 and not os.path.lexists(source):
            return Calibration(as_camera(numbers))
        with reading(source, "a camera file") as file:
            for document in _documents(file):
                with suppress(intrinsics.NoIntrinsics):
                    return _interpret(document, frame, size)
            raise intrinsics.NoIntrinsics
    try:
        return _interpret(source, frame, size)
    except EdgelError:
        raise
    except (TypeError, ValueError) as error:
        raise EdgelError(f"a camera is a file or the numbers fx, fy, cx, cy: {error}") from error


def _is_rectified(frame: str) -> bool:
    return intrinsics.is_rectified("/".join(Path(frame).parts[-2:]))


def _interpret(document: Any, frame: str, size: tuple[int, int] | None) -> Calibration:
    if isinstance(document, Mapping) and kinect.MARK in document:
        return kinect.calibration(dict(document), size)
    if isinstance(document, list | tuple | np.ndarray) and not any(isinstance(x, Mapping) for x in document):
        return Calibration(as_camera(document))
    return intrinsics.find(document, Path(frame).stem, _is_rectified(frame))


def _documents(path: Path) -> Iterator[Any]:
    """The file's keys or numbers. Plain text can be read in several ways, which come likeliest first."""
    if path.stat().st_size > _LARGEST_FILE:
        raise EdgelError(f"too large for a camera file: the limit is {_LARGEST_FILE // 2**20} MB")
    data = path.read_bytes()
    if data.startswith(sintel.TAG):
        yield sintel.camera_matrix(data)
    elif data.startswith(b"\x93NUMPY"):
        yield arrays.load(path)
    elif data.startswith(b"PK\x03\x04"):
        yield arrays.small_arrays(path)
    else:
        text = path.read_text(encoding="utf-8-sig", errors="replace").strip()
        if "\0" in text:
            raise EdgelError("not a camera file: expected text in UTF-8")
        if text.startswith("<"):
            # PCL writes several roots, so they are given one.
            yield _from_xml(ElementTree.fromstring(f"<all>{re.sub(r'<[?].*?[?]>', '', text)}</all>"))
        elif path.suffix.lower() == ".json" or re.match(r'{\s*"', text):
            yield json.loads(_JSON_COMMENT.sub(r"\1", text), object_pairs_hook=intrinsics.record)
        else:
            yield from _from_text(text, is_yaml=path.suffix.lower() in (".yaml", ".yml"))


def _from_text(text: str, is_yaml: bool) -> Iterator[Any]:
    bare = re.sub(r"(#|//).*", "", text).strip()
    if numbers := _only_numbers(bare):
        yield numbers
    if _ASSIGNMENT.search(bare):
        yield _from_assignments(bare)
    if is_yaml or re.search(r"(?m)^\W*\w[\w.]*[\"' ]*:", bare):
        import yaml

        with nullcontext() if is_yaml else suppress(yaml.YAMLError):
            document = _from_yaml(text)
            yield document if isinstance(document, Mapping | list) else {}
    if not is_yaml:
        yield from _from_table(text)


def _from_assignments(text: str) -> dict[str, Any]:
    """One record or, if the sections of an INI file repeat a key, one for each of them."""
    top, *sections = _SECTION.split(text)
    assigned = [_ASSIGNMENT.findall(body) for body in (top, *sections[1::2])]
    pairs = [pair for body in assigned for pair in body]
    if not intrinsics.repeated(pairs):
        return dict(pairs)
    outer, *inner = map(intrinsics.record, assigned)
    return outer | _grouped(zip(sections[::2], inner, strict=True))


def _only_numbers(text: str) -> list[float]:
    words = cells(text, COUNTS)
    return [float(word) for word in words] if all(map(_NUMBER.fullmatch, words)) else []


def _from_table(text: str) -> Iterator[Any]:
    """Names above their numbers, names beside their numbers, or a matrix below a title."""
    rows = tables.read_rows(text, least=3)
    full = [row for row in rows if len(row.places) >= 3 and row.words < 2 * len(row.places)]
    heading = None
    for heading in [row for row in rows if row.words >= 4 and not row.places][-_MOST_HEADINGS:]:
        names = [tables.column_name(cell) for cell in heading.cells]
        below = [row for row in full if row.line > heading.line]
        yield [dict(zip(names, _values(row), strict=False)) for row in below] or {}
    yield _from_pairs([row for row in tables.read_rows(text, least=1) if len(row.cells) > 1])
    if full and not any(re.search("[:=]", cell) for row in full for cell in row.cells):
        numbers = tables.below_title(rows, 3, "a row of a camera matrix, or fx, fy, cx and cy")
        # Four numbers under other names are not the four that are wanted.
        if len(numbers) > 1 or heading is None or len(heading.cells) != len(full[-1].cells):
            yield numbers


def _from_pairs(rows: list[tables.Row]) -> dict[str, Any]:
    """Each row's name and its first number; or a record for each column, if the heading names cameras."""
    for heading in (row for row in rows if not row.places):
        named = [at for at, cell in enumerate(heading.cells) if at and intrinsics.names_camera(cell)]
        if len(named) > 1:
            below = [row for row in rows if row.line > heading.line and len(row.cells) > named[-1]]
            return {
                heading.cells[at]: intrinsics.record(
                    (tables.column_name(row.cells[0]), _values(row)[at]) for row in below
                )
                for at in named
            }
    pairs = []
    for row in rows:
        # The rows' own numbers may come before the name, and a unit after it.
        name = int(row.numbers[0] is not None and len(row.cells) > 2)
        value = next((place for place in row.places if place > name), name + 1)
        pairs.append((tables.column_name(row.cells[name]), _values(row)[value]))
    return intrinsics.record(pairs)


def _values(row: tables.Row) -> list[float | str | None]:
    pairs = zip(row.cells, row.numbers, strict=True)
    return [(cell or None) if number is None else number for cell, number in pairs]


def _from_xml(element: ElementTree.Element) -> Any:
    if not len(element) and (element.text or "").strip():
        return element.text
    return element.attrib | _grouped((child.tag, _from_xml(child)) for child in element) or None


def _grouped(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """A dict, in which a name that comes several times has a list."""
    groups: dict[str, list[Any]] = {}
    for name, value in pairs:
        groups.setdefault(name, []).append(value)
    return {name: values if len(values) > 1 else values[0] for name, values in groups.items()}


# A batch reads the same file for each frame, and parsing YAML holds the GIL for milliseconds.
@lru_cache(maxsize=1)
def _from_yaml(text: str) -> Any:
    import yaml

    # OpenCV's first line is not valid YAML. Tags are ignored, and every value is left as text.
    text = re.sub(r"(?m)^%YAML.*", "", text).expandtabs(4).replace("\N{NO-BREAK SPACE}", " ")
    if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text, yaml.BaseLoader)):
        raise EdgelError("YAML aliases are not read: write the values out")

    def plain(node: yaml.Node | None) -> Any:
        if isinstance(node, yaml.MappingNode):
            return intrinsics.record((str(key.value), plain(value)) for key, value in node.value)
        return list(map(plain, node.value)) if isinstance(node, yaml.SequenceNode) else node and node.value

    # "rostopic echo" prints one document for each message.
    return plain(next(yaml.compose_all(text, yaml.BaseLoader), None))
