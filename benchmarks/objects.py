"""``jumps.objects()`` on table tops, shelves and bins, beside plane removal with clustering."""

import tracemalloc
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

import edgel
from benchmarks import objects_data as data
from benchmarks.harness import in_turns, milliseconds, table
from edgel.depth.objects.table import Objects
from edgel.depth.scoring import NEIGHBOURS
from edgel.samples.rooms import Room, room
from edgel.samples.sensors import SENSORS, Reading, sense
from edgel.samples.solids import Box
from edgel.samples.tables import table_top

Method = Callable[[data.Labelled], NDArray]

# Scenes that no constant was chosen on.
SEEDS = (101, 102, 103)
# A thing is judged if it has so many pixels, and is found if an object overlaps it by this F.
_VISIBLE, _FOUND = 300, 0.75
# One thing hides another if it is plainly in front along so many pixels. Less counts neither way.
_HIDING = 8
# In metres: how near the truth a side must be, unless 3σ is more.
_TOLERANCE = 0.005
# A side is seen if the true points span all of it but so many pixels' widths.
_UNSEEN = 2


def _objects(depth: edgel.DepthImage, color: NDArray | None = None) -> Objects:
    return edgel.find_jumps(depth, color=color, threads=1).objects()


METHODS: dict[str, Method] = {
    "`objects()`, depth alone": lambda frame: _objects(frame.depth).labels,
    "`objects()`, with colour": lambda frame: _objects(frame.depth, frame.color).labels,
    "plane removal and clustering": lambda frame: data.plane_removal(frame.depth),
}


def real() -> str:
    """The labelled table tops and bins."""
    return "\n\n".join([_table_tops(), _points_and_bins()])


def _table_tops() -> str:
    sets = [*(list(data.hots(part)) for part in data.HOTS), *(list(data.mosd(p)) for p in ("learn", "test"))]
    rows = []
    for name, method in METHODS.items():
        first, second, learn, test = (
            np.array([data.overlap_f(method(frame), frame.truth) for frame in frames])
            if frames[0].color is not None or "colour" not in name
            else None
            for frames in sets
        )
        cells = (first, second, np.vstack([first, second]), learn, test)
        rows.append([name, *("" if c is None else "{:.3f} ({:.0%})".format(*c.mean(axis=0)) for c in cells)])
    first, second, learn, test = map(len, sets)
    header = [f"HOTS A ({first})", f"HOTS B ({second})", "All HOTS", f"mOSD learn ({learn})"]
    return (
        "### Objects on real table tops\n\nOverlap F, averaged over frames, and in brackets the share of "
        "objects whose own F is over 0.75. Constants were chosen on HOTS A and mOSD learn. HOTS B (other "
        "arrangements on the same table) and mOSD test were watched meanwhile, so neither is strictly held "
        "out. mOSD has no pictures. The usual recipe keeps what stands 1 cm over the largest plane, splits "
        "it at steps of 2%, and drops clusters under 200 pixels.\n\n"
        + table(["Method", *header, f"mOSD test ({test})"], rows)
    )


def _points_and_bins() -> str:
    tables, bins, rows = list(data.table_points()), list(data.bins()), []
    for name, method in METHODS.items():
        row = [name, sum(data.own_objects(method(frame), frame.truth) for frame in tables)]
        for frame in bins:
            found, seen = method(frame) > 0, frame.depth.z > 0
            outside = seen & (cv2.dilate(frame.truth.view(np.uint8), np.ones((11, 11))) == 0)
            row.append(f"{found[seen & frame.truth].mean():.1%}, {found[outside].mean():.1%}")
        rows.append(row)
    points = f"Points with an object of their own, of {sum(len(frame.truth) for frame in tables)}"
    return (
        "### Objects under other sensors\n\nFour RealSense table tops have a model-labelled point on most "
        "objects. For two PhoXi bins, a cell gives the share of the labelled contents that objects cover, "
        "and the share of the bin and its surroundings, over 5 px from those. All six frames were used in "
        "choosing the constants.\n\n" + table(["Method", points, "Bin 1", "Bin 2"], rows)
    )


def generated() -> str:
    """Masks, boxes and occlusion against ray-cast truth."""
    settings = {
        "table": [table_top(seed) for seed in SEEDS],
        "chequered table, camera rolled": [table_top(s, pattern=True, roll=70.0 * (s - 100)) for s in SEEDS],
        "shelves": [table_top(seed, setting="shelves") for seed in SEEDS],
        "bin": [table_top(seed, setting="bin") for seed in SEEDS],
        "room": [room(seed) for seed in SEEDS],
    }
    by_setting = {name: Counter[str]() for name in settings}
    by_sensor = {sensor: Counter[str]() for sensor in SENSORS}
    for name, scenes in settings.items():
        for scene in scenes:
            for sensor in SENSORS:
                reading = sense(scene, sensor)
                objects = _objects(reading.depth, scene.picture if "chequered" in name else None)
                counts = judged(scene, reading, objects)
                by_setting[name].update(counts)
                by_sensor[sensor].update(counts)
    groups = {**by_setting, **by_sensor, "all": sum(by_sensor.values(), Counter[str]())}
    rows = [
        [name.replace("_", " "), f"{n['found']} of {n['things']}", n["false"]]
        + [f"{n[f'right {what}']} of {n[what]}" for what in ("sides", "pairs")]
        for name, n in groups.items()
    ]
    return (
        f"### Objects in ray-cast scenes\n\n{len(SEEDS)} scenes of each setting under each sensor, none used "
        "in choosing the constants. Only the chequered table has its picture. A thing is found if an object "
        "overlaps it by an F of 0.75, and an object is false if most of it lies on furniture or walls. A "
        "found box's side counts if it is seen from end to end, and is right within 5 mm or 3σ. "
        "The pairs are those of "
        "found things where one truly hides the other, or is said to.\n\n"
        + table(["Scenes", "Found", "False", "Sides right", "`occluded_by` right"], rows)
    )


def things_of(scene: Room) -> NDArray:
    """(H, W) labels of what could be picked. Of a room's solids, those are not the poles or the table."""
    if hasattr(scene, "labels"):
        return scene.labels
    return scene.objects * ((scene.objects > 1) & ((scene.objects < 10) | (scene.objects > 16)))


def judged(scene: Room, reading: Reading, objects: Objects) -> Counter[str]:
    """The counts of one frame."""
    truth = things_of(scene)
    shared, true, found = data.overlaps(objects.labels, truth)
    visible = true[:, 0] >= _VISIBLE
    rows, columns = np.nonzero((2 * shared > _FOUND * (true + found)) & visible[:, None])
    matched = {int(row) + 1: objects[int(column)] for row, column in zip(rows, columns, strict=True)}
    counts = Counter(things=visible.sum(), found=len(matched), false=np.sum(2 * shared.sum(axis=0) < found))
    for label, thing in matched.items():
        for side, size in _seen_sides(scene, truth == label, thing.pose[:3, :3]):
            tolerance = max(_TOLERANCE, 3 * np.median(reading.sigma[truth == label]))
            counts.update({"sides": 1, "right sides": int(abs(thing.size[side] - size) <= tolerance)})
    plain, any_step = (_hiding(scene, truth, least) for least in (np.maximum(4 * reading.sigma, 0.01), 1e-4))
    for near, first in matched.items():
        for far, second in matched.items():
            said, hides = first.label in second.occluded_by, plain[near, far] >= _HIDING
            if near != far and (hides or (said and not any_step[near, far])):
                counts.update({"pairs": 1, "right pairs": int(said == hides)})
    return counts


def _seen_sides(scene: Room, mask: NDArray, axes: NDArray) -> Iterable[tuple[int, float]]:
    """Each side of a cuboid that is seen from end to end: the found axis along it, and its length."""
    owners = np.unique(scene.objects[mask])
    box = scene.solids[owners[0] - 1]
    if len(owners) == 1 and isinstance(box, Box):
        points = scene.camera.rays(*mask.shape[::-1])[mask] * scene.z[mask, None]
        pitch = np.median(scene.z[mask]) / scene.camera.fx
        for axis, length in zip(box.axes.T @ scene.view, 2 * box.half, strict=True):
            if np.ptp(points @ axis) > length - _UNSEEN * pitch:
                yield int(np.abs(axis @ axes).argmax()), length


def _hiding(scene: Room, truth: NDArray, least: NDArray | float) -> NDArray:
    """For each pair of labels, along how many pixels the first is in front by ``least`` or more."""
    lengths, least = np.zeros((truth.max() + 1,) * 2, int), np.broadcast_to(least, truth.shape)
    for steps, (p, q) in zip(scene.steps, NEIGHBOURS, strict=True):
        for near, far, step in ((truth[p], truth[q], steps[p]), (truth[q], truth[p], -steps[p])):
            np.add.at(lengths, (near[step >= least[p]], far[step >= least[p]]), 1)
    return lengths


def speed() -> str:
    """Beside Canny on real frames, and as a frame grows."""
    cv2.setNumThreads(1)
    return "\n\n".join([_beside_canny(), _growth()])


def _beside_canny() -> str:
    sets = {
        "HOTS": list(data.hots(data.HOTS[1]))[::6],
        "mOSD": list(data.mosd("test"))[5::11],
        "RealSense table tops": list(data.table_points())[:3],
    }
    rows = []
    for name, frames in sets.items():
        times = []
        for frame in frames:
            grey = cv2.convertScaleAbs(np.nan_to_num(frame.depth.z), alpha=255 / np.nanmax(frame.depth.z))
            works = [partial(cv2.Canny, grey, 50, 150), partial(data.plane_removal, frame.depth)]
            works += [partial(_objects, frame.depth, color) for color in (None, frame.color)]
            times.append(in_turns(*works, repeats=3))
        canny, peer, alone, colored = np.mean(times, axis=0)
        cells = [f"{ms:.1f} ({ms / canny:.0f}x)" for ms in (peer, alone, colored)]
        rows.append([name, f"{canny:.2f}", *cells[:2], cells[2] if frames[0].color is not None else ""])
    header = ["Frames", "`cv2.Canny`", "Plane removal and clustering", "Jumps and objects", "With colour"]
    return (
        "### Time of objects\n\nMilliseconds for a real 640x480 frame on one thread, from the readings to "
        "the table of objects, with the noise estimated.\n\n" + table(header, rows)
    )


def _growth() -> str:
    rows = []
    for size in ((640, 480), (1280, 960), (2024, 1518)):
        scene = table_top(SEEDS[0], size)
        work, pixels = partial(_objects, sense(scene).depth, scene.picture), size[0] * size[1]
        time = milliseconds(work, 3)
        tracemalloc.start()
        count, peak = len(work()), tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        per_pixel = f"{1e6 * time / pixels:.0f}", f"{peak / pixels:.0f}"
        rows.append(["{}x{}".format(*size), count, f"{time:.0f}", f"{peak / 1e6:.0f}", *per_pixel])
    return "### Objects in larger frames\n\nOne ray-cast table with its picture, jumps included.\n\n" + table(
        ["Size", "Objects", "ms", "Peak MB", "ns a pixel", "Bytes a pixel"], rows
    )
