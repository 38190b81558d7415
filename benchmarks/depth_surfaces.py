"""Segments, creases, meshes and depth edgels: accuracy beside the usual recipes, and time."""

from collections.abc import Callable, Iterable

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

import edgel
from benchmarks.harness import DATA, milliseconds, table
from edgel.depth.mesh import metric_points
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


def report() -> str:
    """The tables, as Markdown."""
    scenes = [room(seed) for seed in SEEDS]
    return "\n\n".join([_table_tops(), _rooms(scenes), _meshes(scenes), _times()])


def _table_tops() -> str:
    methods: dict[str, Callable[[edgel.DepthImage], NDArray]] = {
        "`segments()`": lambda depth: label_borders(edgel.find_jumps(depth, threads=1).segments()),
        "`segments()`, no camera or unit": lambda depth: label_borders(
            edgel.find_jumps(depth.z, threads=1).segments()
        ),
        "jumps alone": lambda depth: edgel.find_jumps(depth, threads=1).mask,
        "plane removal and clustering": lambda depth: label_borders(_clusters(depth)),
    }
    splits = {split: list(_mosd(split)) for split in ("learn", "test")}
    rows = []
    for name, method in methods.items():
        learn, test = (
            sum((truth.score(method(depth)) for depth, truth in frames), Score())
            for frames in splits.values()
        )
        rows.append([name, learn.f, test.precision, test.recall, test.f])
    return (
        "### Segments on real table tops\n\nmOSD's object borders away from invalid pixels, within 2 px: "
        f"{len(splits['learn'])} learn frames, on which the constants were tuned, and {len(splits['test'])} "
        "test frames. The target is a test F of 0.92. The usual recipe removes what lies within 1 cm of "
        "the largest plane and splits the rest at steps of 2%.\n\n"
        + table(["Method", "Learn F", "Test precision", "Test recall", "Test F"], rows)
    )


def _mosd(split: str) -> Iterable[tuple[edgel.DepthImage, Truth]]:
    folder = DATA / "depth" / "mosd"
    for path in sorted((folder / "depth").glob(f"{split}*.png")):
        labels = edgel.read_image(folder / "label" / path.name)
        yield edgel.read_depth(path, unit=0.001, camera=KINECT), Truth.from_labels(labels // 10, labels > 0)


def _clusters(depth: edgel.DepthImage) -> NDArray:
    points, valid = metric_points(depth), np.isfinite(depth.z)
    some = points[::8, ::8][valid[::8, ::8]]
    triples = some[np.random.default_rng(0).integers(len(some), size=(50, 3))]
    planes = np.linalg.pinv(triples).sum(axis=2)
    inliers = np.abs(planes @ some.T - 1) < 0.01 * np.linalg.norm(planes, axis=1, keepdims=True)
    plane = np.linalg.pinv(some[inliers[inliers.sum(axis=1).argmax()]]).sum(axis=1)
    above = np.abs(points @ plane - 1) > 0.01 * np.linalg.norm(plane)
    seeds = above.copy()
    for p, q in NEIGHBOURS:
        seeds[p] &= ~(np.abs(depth.z[p] - depth.z[q]) > 0.02 * depth.z[p])
    labels = ndimage.label(seeds)[0].astype(np.float32)
    return np.where(above & ~seeds, cv2.dilate(labels, np.ones((3, 3))), labels) + valid


def _rooms(scenes: list[Room]) -> str:
    rows = []
    for sensor in SENSORS:
        segments = creases = Score()
        for scene in scenes:
            jumps = edgel.find_jumps(sense(scene, sensor).depth, threads=1)
            solids = np.where(scene.objects == 1, -scene.surfaces, scene.objects)
            segments += Truth.from_labels(solids).score(label_borders(jumps.segments()))
            creases += _true_creases(scene).score(jumps.creases().mask)
        rows.append([sensor.replace("_", " "), segments.f, creases.precision, creases.recall, creases.f])
    return (
        f"### Segments and creases in rooms\n\n{len(scenes)} ray-cast rooms. Each solid and each wall is a "
        "true segment; a true crease turns by 40° or more. The stereo sensor's noise is several times a "
        "pixel's width, which hides most creases.\n\n"
        + table(["Sensor", "Segments F", "Crease precision", "Crease recall", "Crease F"], rows)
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


def _times() -> str:
    depth = edgel.read_depth(DATA / "depth" / "mosd" / "depth" / "test60.png", unit=0.001, camera=KINECT)
    jumps = edgel.find_jumps(depth, threads=1)
    work: dict[str, Callable[[], object]] = {
        "`segments()`": jumps.segments,
        "plane removal and clustering (NumPy, SciPy)": lambda: _clusters(depth),
        "`creases()`": jumps.creases,
        "`mesh()`": jumps.mesh,
        "edgels, one pyramid level": lambda: jumps.edgel_source().edgels(),
    }
    rows = [[name, f"{milliseconds(call):.1f}"] for name, call in work.items()]
    return "### Time after the jumps\n\nOne cluttered 640x480 mOSD frame, one thread.\n\n" + table(
        ["Step", "ms"], rows
    )
