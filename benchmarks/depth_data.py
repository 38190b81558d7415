"""Frames with true edges, for the depth benchmarks and for fitting the detector."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from benchmarks.harness import DATA
from edgel import Camera, DepthImage, read_camera, read_depth, read_image
from edgel.depth.scoring import Score, Truth, near

Mask = NDArray[np.bool_]

DEPTH, FIELD = DATA / "depth", DATA / "field"
MATCHERS = {"SGBM": "sgbm", "block matching": "bm"}
# Constants were chosen on the first three scenes only.
CHOSEN_ON, HELD_OUT = ("Adirondack", "Motorcycle", "Teddy"), ("ArtL", "Jadeplant", "Pipes")
_KINECT = Camera(525, 525, 319.5, 239.5)


class StereoTruth:
    """The edges of a true disparity map, for a matcher that has readings at the ``valid`` pixels.

    An edge is the nearer side of a step over 1 px that one of the neighbouring slopes fails to explain. Steps
    of half that, and gaps in the truth, count neither way. Distances are 2 px along each axis.
    """

    def __init__(self, disparity: NDArray, valid: Mask) -> None:
        gap, nearest = ndimage.distance_transform_edt(np.isnan(disparity), return_indices=True)
        filled, steps = disparity[tuple(nearest)], np.zeros(disparity.shape)
        for values, largest in ((filled, steps), (filled.T, steps.T)):
            rise = np.diff(values)
            changes = np.abs(np.diff(rise, prepend=0, append=0))
            size = np.minimum(np.abs(rise), np.maximum(changes[:, :-1], changes[:, 1:]))
            np.maximum(largest[:, :-1], size * (rise < 0), out=largest[:, :-1])
            np.maximum(largest[:, 1:], size * (rise > 0), out=largest[:, 1:])
        self.disparity, self.jumps = disparity, steps > 1
        self.edges = self.jumps & square(valid, 2)
        self.right = square(self.edges, 2)
        self.wrong = ~square((steps > 0.5) | (gap > 2), 2)

    def score(self, found: Mask) -> Score:
        """Lines are not thinned, but earn no more hits than there are true pixels."""
        true, recalled = int(self.edges.sum()), int((self.edges & square(found, 2)).sum())
        hits = min(int((found & self.right).sum()), true)
        return Score(hits, int((found & self.wrong).sum()), recalled, true - recalled, hits)


@dataclass(frozen=True)
class Labelled:
    """A frame, its truth, and perhaps its picture."""

    depth: DepthImage
    truth: Truth | StereoTruth
    color: NDArray | None = None

    def verdicts(self) -> tuple[Mask, Mask]:
        """Where a mark is right, and where it is wrong."""
        if isinstance(self.truth, StereoTruth):
            return self.truth.right, self.truth.wrong
        right = near(self.truth.edges, self.truth.tolerance)
        return right, ~right & ~near(self.truth.ignore, self.truth.tolerance)


def square(mask: Mask, reach: int) -> Mask:
    """The pixels within ``reach`` of a mask along each axis."""
    return ndimage.maximum_filter(mask, 2 * reach + 1)


@cache
def stereo(matcher: str, scenes: tuple[str, ...]) -> list[Labelled]:
    """Middlebury scenes as one of the ``MATCHERS`` sees them."""
    frames = []
    for folder in (FIELD / "middlebury_stereo" / scene for scene in scenes):
        depth = read_depth(folder / f"{MATCHERS[matcher]}_disp16.png", 1 / 16, kind="disparity")
        true = read_depth(folder / "truth_disp256.png", 1 / 256, kind="disparity").z
        frames.append(Labelled(depth, StereoTruth(true, depth.z > 0), read_image(folder / "im0.jpg")))
    return frames


def mosd(part: str, every: int = 1) -> Iterator[Labelled]:
    """Kinect frames of the part ``learn`` or ``test``, with their objects' borders."""
    for path in sorted((DEPTH / "mosd/depth").glob(f"{part}*.png"))[::every]:
        labels = np.array(Image.open(DEPTH / "mosd/label" / path.name))
        yield Labelled(read_depth(path, "mm", _KINECT), Truth.from_labels(labels // 10, labels > 0))


def clean_scenes() -> dict[str, list[DepthImage]]:
    """Noiseless frames of other people's scenes, in metres."""
    icl = Camera(481.2, -480, 319.5, 239.5)
    sintel = read_depth(DEPTH / "sintel/alley_2.dpt", camera=read_camera(DEPTH / "sintel/alley_2.cam"))
    return {
        "Middlebury": [_middlebury(DEPTH / "middlebury" / name) for name in ("Jadeplant", "Pipes", "Teddy")],
        "Sintel": [sintel],
        "ICL-NUIM": [read_depth(DEPTH / f"icl_nuim/{index}.png", 1 / 5000, icl) for index in (2, 3, 4)],
    }


def _middlebury(folder: Path) -> DepthImage:
    camera = read_camera(folder / "calib.txt")
    disparity = read_depth(folder / "disp0GT.pfm", kind="disparity").z
    assert camera.baseline is not None
    return DepthImage(camera.baseline * camera.fx / (disparity + camera.disparity_offset), camera, 1.0)
