"""Meshes and point clouds as binary PLY."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgel.atomic import PathLike
from edgel.errors import EdgelError
from edgel.io.guard import writing


def write_ply(
    path: PathLike,
    vertices: ArrayLike,
    faces: ArrayLike | None = None,
    colors: ArrayLike | None = None,
    normals: ArrayLike | None = None,
) -> None:
    """Save (N, 3) vertices, with (M, 3) triangles, (N, 3) uint8 colours and (N, 3) normals if given.

    A normal that is not known (NaN) is saved as zeros, which viewers take for none.
    """
    with writing(path) as stream:
        if Path(path).suffix.lower() != ".ply":
            raise EdgelError("a mesh or a cloud is saved as .ply")
        points = _triples(vertices, "vertices", "uif")
        header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(points)}"]
        header += [f"property float {axis}" for axis in "xyz"]
        extras = [("normal", "<f4", 0 if normals is None else 3), ("rgb", "u1", 0 if colors is None else 3)]
        rows = np.empty(len(points), [("xyz", "<f4", 3), *extras])
        rows["xyz"] = points
        if normals is not None:
            directions = _triples(normals, "normals", "uif")
            if len(directions) != len(points):
                raise EdgelError(f"normals must be of shape {points.shape}, not {directions.shape}")
            header += [f"property float n{axis}" for axis in "xyz"]
            rows["normal"] = np.nan_to_num(directions)
        if colors is not None:
            rgb = _triples(colors, "colors", "u")
            if rgb.dtype != np.uint8 or len(rgb) != len(points):
                raise EdgelError(f"colors must be uint8 of shape {points.shape}, not {rgb.dtype} {rgb.shape}")
            header += [f"property uchar {channel}" for channel in ("red", "green", "blue")]
            rows["rgb"] = rgb
        triangles = _triangles(faces, len(points))
        if len(triangles):
            header += [f"element face {len(triangles)}", "property list uchar int vertex_indices"]
        stream.write("\n".join([*header, "end_header", ""]).encode())
        stream.write(rows.tobytes())
        stream.write(triangles.tobytes())


def _triples(values: ArrayLike, name: str, kinds: str) -> NDArray:
    array = np.asarray(values)
    if array.shape[1:] != (3,) or array.dtype.kind not in kinds:
        raise EdgelError(f"{name} cannot be {array.dtype} of shape {array.shape}: expected shape (N, 3)")
    return array


def _triangles(faces: ArrayLike | None, vertex_count: int) -> NDArray:
    indices = np.zeros((0, 3), int) if faces is None or not np.size(faces) else _triples(faces, "faces", "ui")
    if ((indices < 0) | (indices >= vertex_count)).any():
        raise EdgelError(
            f"faces must index the {vertex_count} vertices, not {indices.min()} to {indices.max()}"
        )
    rows = np.empty(len(indices), [("corners", "u1"), ("indices", "<i4", 3)])
    rows["corners"], rows["indices"] = 3, indices
    return rows
