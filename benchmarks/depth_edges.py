"""Jumps and flying pixels beside the simple rules, PCL and Canny."""

import tempfile
import tracemalloc
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from benchmarks.depth_data import CHOSEN_ON, DEPTH, clean_scenes, mosd, stereo
from benchmarks.depth_reliability import reliability
from benchmarks.depth_rules import RULES
from benchmarks.depth_stereo import stereo_tables
from benchmarks.harness import DATA, in_turns, milliseconds, table
from benchmarks.pcl import Pcl
from edgel import DepthImage, Noise, find_jumps, read_depth
from edgel.depth.scoring import Score, Truth, near
from edgel.samples.rooms import Room, room
from edgel.samples.sensors import Reading, aligned, blended, compressed, lattice, sense, swept

Frames = Sequence[tuple[DepthImage, Truth]]

_SENSORS = {"structured light": "structured_light", "time of flight": "time_of_flight", "stereo": "stereo"}
_FIRST_ROOM, _ROOMS, _SCORED_ROOMS, _VARIED_ROOMS = 7000, 30, 10, 3
_VARIANTS: list[tuple[str, dict[str, Any]]] = [
    ("structured light", {"strength": 0.3}),
    ("structured light", {"strength": 3}),
    ("structured light", {"blur": 1}),
    ("time of flight", {"strength": 0.5}),
    ("time of flight", {"strength": 4}),
    ("time of flight", {"blur": 0.6}),
    ("stereo", {"strength": 0.4}),
    ("stereo", {"strength": 2.5}),
    ("stereo", {"blur": 0}),
    ("stereo", {"blur": 1.5}),
    ("stereo", {"strength": 0.1, "softest": 3}),
    *((name, {"shadows": 12, "holes": 40}) for name in _SENSORS),
]
_RESAMPLINGS: dict[str, tuple[Callable[[NDArray], NDArray], float]] = {
    "aligned to colour, 1.6 times as fine": (partial(aligned, factor=1.6), 2),
    "a lattice of holes, 1.5 times as fine": (partial(lattice, factor=1.5), 3),
    "projected LiDAR, 8% of the pixels": (swept, 6),
    "8 bits, JPEG at quality 75": (compressed, 2),
    "halved and doubled, zeros blended in": (lambda z: blended(blended(z, 0.5), 2), 3),
}
_TIMED = {
    "depth/tum/1_depth.png": 1 / 5000,
    "depth/bop/depth.png": 1e-3,
    "depth/mosd/depth/test30.png": 1e-3,
    "depth/pgm/1.pgm": 1e-3,
    "depth/open3d/00000.png": 1e-3,
    "field/table_points/4-depth.png": 1e-3,
}


def real() -> str:
    """Stereo matchers, a Kinect, and other people's clean scenes."""
    with tempfile.TemporaryDirectory() as folder:
        return "\n\n".join([stereo_tables(), _mosd(Pcl.build(Path(folder))), _clean_frames()])


def generated() -> str:
    """Ray-cast rooms under simulated sensors."""
    rooms = [room(_FIRST_ROOM + index) for index in range(_ROOMS)]
    readings = {name: _sensed(rooms[:_SCORED_ROOMS], name) for name in _SENSORS}
    many = {name: _sensed(rooms, name) for name in list(_SENSORS)[:2]}
    varied = rooms[:_VARIED_ROOMS]
    return "\n\n".join(
        [_rooms(readings), _lines(readings), _variants(varied), _resampled(varied), reliability(many)]
    )


def speed() -> str:
    """Time beside Canny and PCL, and growth with the frame."""
    cv2.setNumThreads(1)
    tables = [_growth(sense(room(_FIRST_ROOM), "time_of_flight").depth.z)]
    if DEPTH.is_dir():
        with tempfile.TemporaryDirectory() as folder:
            tables.insert(0, _speed(Pcl.build(Path(folder))))
    return "\n\n".join(tables)


def _sensed(scenes: Sequence[Room | DepthImage], name: str, **options: Any) -> list[Reading]:
    return [sense(scene, _SENSORS[name], seed, **options) for seed, scene in enumerate(scenes)]


def _frames(readings: Sequence[Reading]) -> Frames:
    return [(reading.depth, Truth(reading.truth, reading.ignore)) for reading in readings]


def _ours(frames: Frames, method: str = "window") -> float:
    return sum((truth.score(find_jumps(depth, method=method).mask) for depth, truth in frames), Score()).f


def _beside_rules(columns: Mapping[str, Frames], extra: Sequence[Sequence[object]] = ()) -> str:
    rows: list[Sequence[object]] = [["**edgel**", *map(_ours, columns.values())]]
    rows += [["edgel, two pixels", *(_ours(frames, "pair") for frames in columns.values())], *extra]
    for rule in RULES:
        scores = [rule.scores([(depth.z, truth) for depth, truth in frames]) for frames in columns.values()]
        if rule.default is not None:
            rows.append([f"{rule.name}, default", *(default for default, _ in scores)])
        rows.append([f"{rule.name}, tuned", *(best for _, best in scores)])
    return table(["F", *columns], rows)


def _rooms(sensors: Mapping[str, Sequence[Reading]]) -> str:
    return (
        "### Jumps in ray-cast rooms\n\n"
        f"Boundary F within 2 px over {_SCORED_ROOMS} rooms, with the noise not given. A tuned rule has the "
        "threshold that is best on these very frames. Jumps under 1 cm or 4σ count neither way. Our "
        "constants were chosen on other rooms.\n\n"
    ) + _beside_rules({name: _frames(some) for name, some in sensors.items()}, [["target", 0.99, 0.99, 0.97]])


def _lines(sensors: Mapping[str, Sequence[Reading]]) -> str:
    rows: list[list[object]] = []
    for name, readings in sensors.items():
        counts = np.zeros(7)
        for reading in readings:
            jumps, line = find_jumps(reading.depth), reading.truth | reading.ignore
            masks = (
                jumps.mask,
                reading.truth,
                jumps.mask & line,
                jumps.flying & reading.flying,
                reading.flying,
            )
            counts += [np.count_nonzero(mask) for mask in (*masks, jumps.flying & reading.good, reading.good)]
        marked, true, nearer, removed, flying, lost, good = counts
        sharp = f"{nearer / marked:.1%}" if name == "structured light" else "not sharp"
        rows.append(
            [
                name,
                marked / true,
                sharp,
                f"{removed / flying:.1%}" if flying else "none",
                f"{lost / good:.3%}",
            ]
        )
    rows.append(["target", "at most 1.3", "at least 95%", "at least 95%", "at most 0.2%"])
    header = [
        "sensor",
        "mask over true line",
        "on the nearer side",
        "mixed pixels removed",
        "good pixels lost",
    ]
    return (
        "### Lines and cleaning\n\nThe same frames. Mixed pixels are those over 5σ from both surfaces.\n\n"
    ) + table(header, rows)


def _variants(rooms: Sequence[Room]) -> str:
    rows = []
    for name, options in _VARIANTS:
        frames = _frames(_sensed(rooms, name, **options))
        best = max(rule.scores([(depth.z, truth) for depth, truth in frames])[1] for rule in RULES)
        change = ", ".join(f"{key} {value}" for key, value in options.items())
        rows.append([name, change, _ours(frames), best, 0.95 if "shadows" in options else best - 0.02])
    return (
        f"### Other noise, blur and shadows\n\n{len(rooms)} rooms. Strength multiplies the noise; the "
        "rest are pixels, and blur grows to the softest across the frame. "
        "The rule is the best of the six, tuned for each row.\n\n"
    ) + table(["sensor", "change", "edgel", "tuned rule", "target"], rows)


def _resampled(rooms: Sequence[Room]) -> str:
    readings, rows = _sensed(rooms, "time of flight", holes=20), []
    for name, (change, tolerance) in _RESAMPLINGS.items():
        frames = []
        for reading in readings:
            depth = DepthImage(change(reading.depth.z))
            seen = near(~np.isnan(depth.z), tolerance / 2)
            frames.append((depth, Truth(reading.truth & seen, reading.ignore, tolerance)))
        best = max(rule.scores([(depth.z, truth) for depth, truth in frames])[1] for rule in RULES)
        rows.append([name, tolerance, _ours(frames), best])
    fattened = _sensed(rooms, "stereo", fatten=5, strength=0.3)
    plain, coloured = (
        sum(
            (
                Truth(r.truth, r.ignore).score(
                    find_jumps(r.depth, color=scene.picture if given else None).mask
                )
                for r, scene in zip(fattened, rooms, strict=True)
            ),
            Score(),
        ).f
        for given in (False, True)
    )
    return (
        f"### Resampled and sparse frames\n\n{len(rooms)} rooms, as a time-of-flight camera sees them, and "
        "then changed. The truth stays that of the whole frame, with jumps down to 1 cm. The rule is the "
        "best of the six, tuned for each row. Constants were chosen on other rooms.\n\n"
        + table(["change", "tolerance, px", "edgel", "tuned rule"], rows)
        + f"\n\nWith stereo outlines fattened by up to 5 px, F is {plain:.3f}, and {coloured:.3f} given the "
        "picture."
    )


def _clean_frames() -> str:
    columns = {
        f"{source}, {name}": _frames(_sensed(some, name))
        for source, some in clean_scenes().items()
        for name in list(_SENSORS)[:2]
    }
    return (
        "### Clean frames with noise added\n\nThese have no edge labels. The truth is each step of the clean "
        "frame that neither neighbouring slope explains, which is itself a simple rule, and counts any face "
        "one pixel wide as a jump. Teddy, the Sintel frame and one of "
        "ICL-NUIM's were used in fitting.\n\n"
    ) + _beside_rules(columns)


def _mosd(pcl: Pcl | None) -> str:
    frames = [(frame.depth, frame.truth) for frame in mosd("test")]
    extra = []
    if pcl is not None:
        extra.append(
            ["PCL itself", sum((truth.score(pcl.edges(depth.z)[0]) for depth, truth in frames), Score()).f]
        )
    return (
        "### Jumps on table tops (mOSD)\n\nObject borders away from invalid pixels, in "
        f"{len(frames)} real test frames. A third of them are contact lines with no jump, and real jumps "
        "inside an object count as false. The constants were chosen on the learning frames.\n\n"
    ) + _beside_rules({"mOSD": frames}, extra)


def _mask(values: NDArray, noise: Noise | None = None) -> NDArray[np.bool_]:
    return find_jumps(values, noise=noise, threads=1).mask


def _speed(pcl: Pcl | None) -> str:
    rows = []
    for name, unit in _TIMED.items():
        z = read_depth(DATA / name, unit).z
        stored = np.round(np.nan_to_num(z) / unit).astype(np.uint16)
        eight_bits = (stored * (255 / stored.max())).astype(np.uint8)
        works = partial(_mask, stored), partial(_mask, stored, find_jumps(stored).noise)
        ours, given, canny = in_turns(*works, partial(cv2.Canny, eight_bits, 50, 150), repeats=31)
        theirs = "not installed" if pcl is None else f"{pcl.edges(z)[1]:.1f}"
        times = (f"{ours:.1f}", f"{given:.1f}", f"{canny:.2f}", theirs)
        rows.append([name, *times, f"{ours / canny:.1f}", f"{given / canny:.1f}"])
    frame = stereo("SGBM", CHOSEN_ON)[1]
    coloured = milliseconds(lambda: find_jumps(frame.depth, color=frame.color, threads=1).mask)
    header = [
        "frame",
        "edgel",
        "noise given",
        "cv2.Canny",
        "PCL OrganizedEdgeBase",
        "over Canny",
        "noise given",
    ]
    return (
        "### Finding jumps\n\n`find_jumps(values).mask` on real 640x480 frames of 16 bits, in milliseconds "
        "on one thread. The targets are 5 times Canny, and 3.5 times with the noise given.\n\n"
        + table(header, rows)
        + f"\n\nMoving the jumps of a 741x497 stereo frame onto its picture takes {coloured:.0f} ms in all."
    )


def _growth(z: NDArray[np.float32]) -> str:
    rows = []
    for tiles in ((1, 1), (2, 2), (4, 4), (6, 7)):
        large = np.tile(z, tiles)
        elapsed = milliseconds(partial(_mask, large), 3)
        tracemalloc.start()
        jumps = find_jumps(large, threads=1)
        _ = jumps.mask, jumps.probability, jumps.flying
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        rows.append(
            [f"{large.size / 1e6:.1f}", f"{1e6 * elapsed / large.size:.1f}", f"{peak / large.size:.0f}"]
        )
    return (
        "### Growth of `find_jumps`\n\nOne room, tiled. Time is for the mask. Memory is the peak with the "
        "probability and the flying pixels too; its target is 64 bytes a pixel.\n\n"
    ) + table(["megapixels", "ns a pixel", "bytes a pixel"], rows)
