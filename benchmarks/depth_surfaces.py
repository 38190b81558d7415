"""Segments, creases, normals and meshes: accuracy beside the usual recipes, and time."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import NDArray

import edgel
from benchmarks.depth_data import mosd
from benchmarks.harness import DATA, milliseconds, table
from benchmarks.objects_data import FIELD, own_objects, plane_removal, table_points
from edgel.depth.scoring import NEIGHBOURS, Score, Truth, label_borders, near
from edgel.samples.rooms import Room, room
from edgel.samples.sensors import SENSORS, sense

KINECT = edgel.Camera(525, 525, 319.5, 239.5)
# Rooms that no constant was tuned on.
SEEDS = (101, 102, 103)
# Faces that meet at a smaller angle count neither way.
SHARP_CREASE = np.radians(40)
# The usual meshing rule drops a triangle whose depths differ by more than a share of the nearest.
STEP_RULES = (0.02, 0.04)
SKIRT = 0.05
# The corners of the road in the KITTI frame's picture, model-labelled.
ROAD = ((150, 370), (560, 200), (630, 200), (740, 370))


def real() -> str:
    """Segments on labelled table tops, and on frames that are resampled or sparse."""
    return "\n\n".join([_table_tops(), _resampled()])


def generated() -> str:
    """Segments, creases, normals and meshes against ray-cast truth."""
    scenes = [room(seed) for seed in SEEDS]
    return "\n\n".join([_rooms(scenes), _meshes(scenes)])


def _table_tops() -> str:
    methods: dict[str, Callable[[edgel.DepthImage], NDArray]] = {
        "`segments()`": lambda depth: label_borders(edgel.find_jumps(depth, threads=1).segments()),
        "`segments()`, no camera or unit": lambda depth: label_borders(
            edgel.find_jumps(depth.z, threads=1).segments()
        ),
        "jumps alone": lambda depth: edgel.find_jumps(depth, threads=1).mask,
        "plane removal and clustering": lambda depth: label_borders(plane_removal(depth) + (depth.z > 0)),
    }
    splits = {split: list(mosd(split)) for split in ("learn", "test")}
    rows = []
    for name, method in methods.items():
        learn, test = (
            sum((frame.truth.score(method(frame.depth)) for frame in frames), Score())
            for frames in splits.values()
        )
        rows.append([name, learn.f, test.precision, test.recall, test.f])
    return (
        "### Segments on real table tops\n\nmOSD's object borders away from invalid pixels, within 2 px: "
        f"{len(splits['learn'])} learn frames, on which the constants were tuned, and {len(splits['test'])} "
        "test frames. The usual recipe keeps what stands 1 cm over the largest plane, and splits it at "
        "steps of 2%.\n\n" + table(["Method", "Learn F", "Test precision", "Test recall", "Test F"], rows)
    )


def _resampled() -> str:
    camera = edgel.Camera(707.05, 707.05, 604.08, 180.51)
    street = edgel.read_depth(FIELD / "assorted" / "kitti_lidar.png", 1 / 256, camera)
    road = cv2.fillConvexPoly(np.zeros(street.shape, np.uint8), np.array(ROAD), 1).view(bool) & (street.z > 0)
    frames, rows = list(table_points()), []
    for name, method in {
        "`segments()`": lambda depth: edgel.find_jumps(depth, threads=1).segments(),
        "plane removal and clustering": lambda depth: plane_removal(depth) + 1,
    }.items():
        # The largest segment is the table.
        labels = [method(frame.depth) for frame in frames]
        counts = [
            own_objects(some * (some > 1), frame.truth) for some, frame in zip(labels, frames, strict=True)
        ]
        share = np.bincount(method(street)[road])[1:].max() / road.sum()
        rows.append([name, f"{sum(counts)} of {sum(len(frame.truth) for frame in frames)}", f"{share:.1%}"])
    return (
        "### Segments in resampled and sparse frames\n\nFour RealSense table tops that are aligned to their "
        "pictures, and a KITTI LiDAR sweep that is projected into a camera. The points on objects and the "
        "road's outline are model-labelled. All were looked at while the constants were chosen.\n\n"
        + table(["Method", "Points with a segment of their own", "Road in one segment"], rows)
    )


def _rooms(scenes: list[Room]) -> str:
    rows = []
    for sensor in SENSORS:
        segments = creases = Score()
        errors = []
        for scene in scenes:
            jumps = edgel.find_jumps(sense(scene, sensor).depth, threads=1)
            solids = np.where(scene.objects == 1, -scene.surfaces, scene.objects)
            segments += Truth.from_labels(solids).score(label_borders(jumps.segments()))
            creases += _true_creases(scene).score(jumps.creases().mask)
            cosines = np.sum(jumps.normals() * scene.normals, axis=-1)
            errors.append(np.degrees(np.arccos(np.minimum(np.nanmedian(cosines), 1))))
        rows.append(
            [
                sensor.replace("_", " "),
                segments.f,
                creases.precision,
                creases.recall,
                creases.f,
                f"{np.mean(errors):.1f}°",
            ]
        )
    return (
        f"### Segments, creases and normals in rooms\n\n{len(scenes)} ray-cast rooms, none used in choosing "
        "the constants. Normals have their median error. Each solid and each wall is a "
        "true segment; a true crease turns by 40° or more. The stereo sensor's noise is several times a "
        "pixel's width, which hides most creases.\n\n"
        + table(["Sensor", "Segments F", "Crease precision", "Crease recall", "Crease F", "Normals"], rows)
    )


def _true_creases(scene: Room) -> Truth:
    sharp, slight = np.zeros((2, *scene.z.shape), bool)
    for steps, (p, q) in zip(scene.steps, NEIGHBOURS, strict=True):
        meet = scene.surfaces[p] != scene.surfaces[q]
        crease = (
            meet
            & (steps[p] == 0)
            & (np.sum(scene.normals[p] * scene.normals[q], axis=-1) < np.cos(SHARP_CREASE))
        )
        sharp[p] |= crease
        slight[p] |= meet & ~crease & (np.abs(steps[p]) < 0.02)
    return Truth(sharp, slight | (sharp & near(scene.jumps, 3)))


def _meshes(scenes: list[Room]) -> str:
    rows = []
    for sensor in SENSORS:
        totals = np.zeros((1 + len(STEP_RULES), 3))
        for scene in scenes:
            depth = sense(scene, sensor).depth
            jumps = edgel.find_jumps(depth, threads=1)
            ours = np.flatnonzero(np.isfinite(depth.z) & ~jumps.flying)[jumps.mesh().faces.T]
            grid = _all_triangles(*depth.shape)
            spans = np.ptp(depth.z.take(grid), axis=0) / depth.z.take(grid).min(axis=0)
            meshes = [ours, *(grid[:, spans < rule] for rule in STEP_RULES)]
            whole = _judged(scene, grid)[1]
            totals += [(*_judged(scene, faces), whole) for faces in meshes]
        rows.append(
            [sensor.replace("_", " "), *(f"{bad:.0f}, {good / whole:.1%}" for bad, good, whole in totals)]
        )
    return (
        "### Meshes\n\nThe same rooms. Each cell gives the triangles that join two solids truly over 5% "
        "apart in depth, and the share of those within one face that are kept. The rules drop a triangle "
        "by its depths' range. A mixed pixel that reads as the other surface counts against every "
        "method.\n\n"
        + table(["Sensor", "`mesh()`", *(f"Range over {rule:.0%}" for rule in STEP_RULES)], rows)
    )


def _all_triangles(height: int, width: int) -> NDArray:
    corner = np.arange(height * width).reshape(height, width)[:-1, :-1].ravel()
    return np.hstack([corner + np.array([[0], [width], [1]]), corner + np.array([[width + 1], [1], [width]])])


def _judged(scene: Room, faces: NDArray) -> tuple[int, int]:
    """Of (3, M) triangles of flat pixel indices: how many bridge a jump, and how many lie within one face."""
    z = scene.z.take(faces)
    bridging = (np.ptp(scene.objects.take(faces), axis=0) > 0) & (np.ptp(z, axis=0) > SKIRT * z.min(axis=0))
    return int(bridging.sum()), int(np.sum(np.ptp(scene.surfaces.take(faces), axis=0) == 0))


def speed() -> str:
    """Each result's time, once the jumps are found."""
    depth = edgel.read_depth(DATA / "depth" / "mosd" / "depth" / "test60.png", unit=0.001, camera=KINECT)
    jumps = edgel.find_jumps(depth, threads=1)
    work: dict[str, Callable[[], object]] = {
        "`segments()`": jumps.segments,
        "plane removal and clustering (NumPy, SciPy)": lambda: plane_removal(depth),
        "`creases()`": jumps.creases,
        "`planes()`": jumps.planes,
        "`normals()`": jumps.normals,
        "`contours()`": jumps.contours,
        "`mesh()`": jumps.mesh,
        "edgels, one pyramid level": lambda: jumps.edgel_source().edgels(),
    }
    rows = [[name, f"{milliseconds(call):.1f}"] for name, call in work.items()]
    return "### Time after the jumps\n\nOne cluttered 640x480 mOSD frame, one thread.\n\n" + table(
        ["Step", "ms"], rows
    )
