"""Fit the two sets of priors in ``edgel.depth.jumps.priors``, on real and generated frames together.

    python -m fitting.jump_priors

It is a coordinate search from the present values, for the mean F over groups of frames. A weight moves only
for a clear gain, and only if no group loses much by it. Then run ``fitting.jump_calibration``.
"""

from collections.abc import Iterator
from dataclasses import asdict, replace

import numpy as np

from benchmarks.depth_data import CHOSEN_ON, MATCHERS, Labelled, clean_scenes, mosd, stereo
from benchmarks.harness import DATA
from edgel import DepthImage, read_depth
from edgel.depth.jumps.cuts import marked
from edgel.depth.jumps.detect import find_cuts
from edgel.depth.jumps.priors import INDEPENDENT, SMOOTHED, Priors, priors_for
from edgel.depth.jumps.tolerance import Tolerance
from edgel.depth.noise.estimate import frame_noise
from edgel.depth.noise.readings import Readings
from edgel.depth.scoring import Score, Truth
from edgel.samples.rooms import room
from edgel.samples.sensors import aligned, sense

# The benchmarks use other rooms.
_ROOMS = range(100, 103)
_SENSED = {
    "structured_light": [{}, {"blur": 1}, {"shadows": 12, "holes": 40}],
    "time_of_flight": [{}, {"blur": 0.6}, {"strength": 4}, {"shadows": 12, "holes": 40}],
    "stereo": [
        *({}, {"blur": 1.5}, {"strength": 0.4}, {"strength": 2.5}, {"shadows": 12, "holes": 40}),
        {"strength": 0.1, "softest": 3},
    ],
}
# Factors tried for a weight. Lengths and bars take smaller steps.
_FACTORS, _GENTLE = (2.0, 1.4), ("width", "face", "soft", "alone", "redundancy")
# The first two decide how many pairs pass the screen: F would gain a little from more, and speed lose a lot.
# The others are set so that the benchmark's probabilities come true, which F hardly notices.
_HELD = ("bar", "roughness", "jump", "alone", "crease")
# Model-labelled parts of real frames that hold no jump, as (top, bottom, left, right).
_EMPTY = {
    "depth/tum/1_depth.png": (320, 385, 30, 350),
    "depth/azure_kinect/depth.png": (0, 290, 0, 220),
    "depth/open3d/00000.png": (400, 480, 290, 640),
    "field/table_points/8-depth.png": (0, 110, 470, 640),
    "field/assorted/kitti_lidar.png": (230, 370, 300, 720),
}
_CLEAR_GAIN, _MOST_LOSS = 0.0004, 0.002


class _Empty:
    """The truth of a region with no jump. F falls by 0.01 for each 1% of its pixels that is marked."""

    def __init__(self, region: np.ndarray) -> None:
        self.region = region

    def score(self, found: np.ndarray) -> Score:
        false, area = int((found & self.region).sum()), int(self.region.sum())
        return Score(area - false, false, area - false, false)


def _empty(name: str, top: int, bottom: int, left: int, right: int) -> Labelled:
    depth = read_depth(DATA / name)
    region = np.zeros(depth.shape, bool)
    region[top:bottom, left:right] = True
    return Labelled(depth, _Empty(Readings.of(depth).reduced(region)))


def groups() -> Iterator[tuple[str, list[Labelled]]]:
    """The frames that the detector may be fitted on, by source."""
    rooms = [room(seed) for seed in _ROOMS]

    def sensed(scenes: list, sensor: str, factor: float = 1, **options: float) -> list[Labelled]:
        readings = (sense(scene, sensor, seed, **options) for seed, scene in enumerate(scenes))
        return [
            Labelled(
                DepthImage(aligned(r.depth.z, factor)) if factor > 1 else r.depth, Truth(r.truth, r.ignore)
            )
            for r in readings
        ]

    for sensor, variants in _SENSED.items():
        for options in variants:
            yield f"{sensor} {options}", sensed(rooms, sensor, **options)
    yield "aligned", sensed(rooms, "stereo", 1.6, strength=0.3)
    for sensor in ("structured_light", "time_of_flight"):
        yield f"clean scenes, {sensor}", sensed([some[-1] for some in clean_scenes().values()], sensor)
    yield "real, no jumps", [_empty(name, *box) for name, box in _EMPTY.items()]
    yield "mOSD", list(mosd("learn", 5))
    for matcher in MATCHERS:
        yield matcher, stereo(matcher, CHOSEN_ON)


def scores(frames: dict[str, list], priors: Priors) -> np.ndarray:
    """Each group's F."""

    def score(readings: Readings, noise: object, truth: Truth) -> Score:
        cuts = find_cuts(readings.w, Tolerance.of(readings, noise, priors.roughness), priors, True, 1)
        return truth.score(marked(readings.w.shape, *(some.near[some.sure] for some in cuts)))

    return np.array([sum((score(*frame) for frame in some), Score()).f for some in frames.values()])


def fit(frames: dict[str, list], priors: Priors) -> Priors:
    """The priors after one sweep with each of the factors."""
    first = best = scores(frames, priors)
    for factor in _FACTORS:
        for name in (name for name in asdict(priors) if name not in _HELD):
            step = factor**0.35 if name in _GENTLE else factor
            for change in (step, 1 / step):
                tried = replace(priors, **{name: float(f"{getattr(priors, name) * change:.3g}")})
                found = scores(frames, tried)
                if found.mean() > best.mean() + _CLEAR_GAIN and np.all(found > first - _MOST_LOSS):
                    priors, best = tried, found
                    break
    for name, before, after in zip(frames, first, best, strict=True):
        print(f"{before:.3f} to {after:.3f}  {name}")
    return priors


def main() -> None:
    families: dict[Priors, dict[str, list]] = {INDEPENDENT: {}, SMOOTHED: {}}
    for name, frames in groups():
        for frame in frames:
            readings = Readings.of(frame.depth)
            noise = frame_noise(readings)
            families[priors_for(noise, readings)].setdefault(name, []).append((readings, noise, frame.truth))
    for priors, frames in families.items():
        print(fit(frames, priors), flush=True)


if __name__ == "__main__":
    main()
