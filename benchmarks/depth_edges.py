"""Jumps and flying pixels beside the simple rules, PCL and Canny."""

import tempfile
import tracemalloc
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from benchmarks.depth_reliability import reliability
from benchmarks.depth_rules import RULES
from benchmarks.harness import DATA, in_turns, milliseconds, table
from benchmarks.pcl import Pcl
from edgel import Camera, DepthImage, find_jumps, read_camera, read_depth
from edgel.depth.scoring import Score, Truth
from edgel.samples.rooms import Room, room
from edgel.samples.sensors import Reading, sense

Frames = Sequence[tuple[DepthImage, Truth]]

_DEPTH = DATA / "depth"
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
    *((name, {"shadows": 12, "holes": 40}) for name in _SENSORS),
]
_TIMED = {
    "tum/1_depth.png": 1 / 5000,
    "bop/depth.png": 1e-3,
    "mosd/depth/test30.png": 1e-3,
    "pgm/1.pgm": 1e-3,
}


def report() -> str:
    """Every table, as Markdown."""
    cv2.setNumThreads(1)
    rooms = [room(_FIRST_ROOM + index) for index in range(_ROOMS)]
    readings = {name: _sensed(rooms, name) for name in _SENSORS}
    scored = {name: some[:_SCORED_ROOMS] for name, some in readings.items()}
    sections = [_rooms(scored), _lines(scored), _variants(rooms[:_VARIED_ROOMS])]
    sections.append(reliability({name: readings[name] for name in list(_SENSORS)[:2]}))
    if _DEPTH.is_dir():
        with tempfile.TemporaryDirectory() as folder:
            pcl = Pcl.build(Path(folder))
            sections += [_clean_frames(), _mosd(pcl), _speed(pcl)]
    return "\n\n".join([*sections, _growth(readings["time of flight"][0].depth.z)])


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
        "constants were chosen on other rooms, but with the real and the clean frames below in view, so only "
        "the rooms are held out.\n\n"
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
        f"### Other noise, blur and shadows\n\n{len(rooms)} rooms. Strength multiplies the noise; blur and "
        "shadows are in pixels. The rule is the best of the six, tuned for each row.\n\n"
    ) + table(["sensor", "change", "edgel", "tuned rule", "target"], rows)


def _middlebury(folder: Path) -> DepthImage:
    camera = read_camera(folder / "calib.txt")
    disparity = read_depth(folder / "disp0GT.pfm", kind="disparity").z
    assert camera.baseline is not None
    return DepthImage(camera.baseline * camera.fx / (disparity + camera.disparity_offset), camera, 1.0)


def _clean_frames() -> str:
    icl = Camera(481.2, -480, 319.5, 239.5)
    scenes = {
        "Middlebury": [_middlebury(_DEPTH / "middlebury" / name) for name in ("Jadeplant", "Pipes", "Teddy")],
        "Sintel": [
            read_depth(_DEPTH / "sintel/alley_2.dpt", camera=read_camera(_DEPTH / "sintel/alley_2.cam"))
        ],
        "ICL-NUIM": [read_depth(_DEPTH / f"icl_nuim/{index}.png", 1 / 5000, icl) for index in (2, 3, 4)],
    }
    columns = {
        f"{source}, {name}": _frames(_sensed(some, name))
        for source, some in scenes.items()
        for name in list(_SENSORS)[:2]
    }
    return (
        "### Clean frames with noise added\n\nThese have no edge labels. The truth is each step of the clean "
        "frame that neither neighbouring slope explains, which is itself a simple rule, and counts any face "
        "one pixel wide as a jump.\n\n"
    ) + _beside_rules(columns)


def _mosd(pcl: Pcl | None) -> str:
    frames = []
    for path in sorted((_DEPTH / "mosd/depth").glob("test*.png")):
        labels = np.array(Image.open(_DEPTH / "mosd/label" / path.name))
        depth = read_depth(path, "mm", Camera(525, 525, 319.5, 239.5))
        frames.append((depth, Truth.from_labels(labels // 10, labels > 0)))
    extra = []
    if pcl is not None:
        extra.append(
            ["PCL itself", sum((truth.score(pcl.edges(depth.z)[0]) for depth, truth in frames), Score()).f]
        )
    return (
        f"### mOSD\n\nObject borders away from invalid pixels, in {len(frames)} real test frames. "
        "A third of them are contact lines with no jump, and real jumps inside an object count as false. The "
        "target is PCL's rule at its default.\n\n"
    ) + _beside_rules({"mOSD": frames}, extra)


def _mask(values: NDArray) -> NDArray[np.bool_]:
    return find_jumps(values, threads=1).mask


def _speed(pcl: Pcl | None) -> str:
    rows = []
    for name, unit in _TIMED.items():
        z = read_depth(_DEPTH / name, unit).z
        stored = np.round(np.nan_to_num(z) / unit).astype(np.uint16)
        eight_bits = (stored * (255 / stored.max())).astype(np.uint8)
        ours, canny = in_turns(partial(_mask, stored), partial(cv2.Canny, eight_bits, 50, 150), repeats=41)
        theirs = "not installed" if pcl is None else f"{pcl.edges(z)[1]:.1f}"
        rows.append([name, f"{ours:.1f}", f"{canny:.2f}", theirs, f"{ours / canny:.1f}"])
    return (
        "### Speed\n\n`find_jumps(values).mask` on real 640x480 frames of 16 bits, noise estimation "
        "included, in milliseconds on one thread. The target is 6 times Canny.\n\n"
    ) + table(["frame", "edgel", "cv2.Canny", "PCL OrganizedEdgeBase", "over Canny"], rows)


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
        "### Growth\n\nOne room, tiled. Time is for the mask. Memory is the peak with the probability and "
        "the flying pixels too; its target is 64 bytes a pixel.\n\n"
    ) + table(["megapixels", "ns a pixel", "bytes a pixel"], rows)
