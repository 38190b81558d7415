"""The real photographs of parts, their split by source, and how matches in them are counted."""

import json
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

import edgel
from benchmarks.harness import DATA

FOLDER = DATA / "field" / "real_parts"
# The numbers of each repository's pictures.
SOURCES = {
    "circuit boards": range(1, 4),
    "SimpleCV": range(4, 7),
    "rods": range(7, 9),
    "screws": range(9, 11),
    "caps": range(11, 13),
    "pill counting": range(13, 16),
    "OpenPnP": range(16, 23),
    "shelves": range(23, 26),
}
# The sources that constants may be chosen on. They hold 135 of the 269 parts.
CHOSEN_ON = ("SimpleCV", "rods", "screws", "OpenPnP")
# Parts that are plain discs or rings, and the pictures that hold discs: pads, tablets, coins, caps, holes.
DISCS = (
    "atm_pad",
    "led_pad",
    "tablet",
    "coin",
    "cap_orange",
    "cap_blue",
    "tablet_round",
    "sprocket",
    "sprocket_metal",
)
WITH_DISCS = (1, 2, 3, 5, 6, 7, 8, 11, 12, 14, 15, 18, 19, 20)
ROD_BOXES = (36, 43, 69, 188), (122, 42, 61, 141)
RODS = {"00": 3, "01": 3, "12": 3, "21": 2, "31": 2, "33": 2, "44": 1, "47": 2, "48": 2, "49": 1}
RODS |= {"50": 3, "51": 3, "90": 2, "92": 3, "98": 2}


@dataclass(frozen=True, eq=False)
class Case:
    """A part that is taught by a box in one picture, and its centres in another or the same."""

    name: str
    example: str
    box: tuple[int, int, int, int]
    scene: str
    centres: NDArray
    dont_care: NDArray

    @property
    def source(self) -> str:
        """The repository that its pictures are from."""
        return source_of(self.example)

    def counts(self, points: NDArray) -> NDArray:
        """Found, false and true parts, from (N, 2) places of matches, best first."""
        verdicts = self.verdicts(points)
        return np.array([np.sum(verdicts > 0), np.sum(verdicts < 0), len(self.centres)])

    def verdicts(self, points: NDArray) -> NDArray:
        """1 for each match that is right, -1 for a false one, and 0 for one that counts neither way."""
        reach, free, verdicts = 0.35 * min(self.box[2:]) + 2, self.centres, np.zeros(len(points), int)
        for index, point in enumerate(points):
            gaps = np.hypot(*(free - point).T)
            if gaps.size and gaps.min() <= reach:
                free, verdicts[index] = np.delete(free, gaps.argmin(), axis=0), 1
            elif not np.any(np.hypot(*(self.dont_care - point).T) <= reach):
                verdicts[index] = -1
        return verdicts


def source_of(name: str) -> str:
    """The repository that a picture is from."""
    return next(source for source, numbers in SOURCES.items() if int(name[:2]) in numbers)


@cache
def cases() -> list[Case]:
    """All the cases."""
    places = ("centres", "dont_care")
    return [
        Case(**row | {"box": tuple(row["box"])} | {key: np.reshape(row[key], (-1, 2)) for key in places})
        for row in json.loads((FOLDER / "cases.json").read_text())
    ]


def picture_names() -> list[str]:
    """All the pictures' files."""
    return sorted(path.name for path in FOLDER.glob("[0-9]*"))


def foreign_pictures(case: Case) -> list[str]:
    """The other sources' pictures, but for those that hold the same plain shape as a case's part."""
    alike = WITH_DISCS if case.name in DISCS else ()
    return [n for n in picture_names() if source_of(n) != case.source and int(n[:2]) not in alike]


@cache
def picture(name: str) -> NDArray:
    """One of the pictures."""
    return edgel.read_image(FOLDER / name)


@cache
def model(case: Case) -> edgel.Model:
    """A case's part, learned with default settings."""
    return edgel.learn([picture(case.example)], [case.box], threads=1)


def from_several(case: Case, seed: int) -> edgel.Model:
    """The part from the case's own box, and three of its size round other labelled centres."""
    size, image = np.array(case.box[2:]), picture(case.scene)
    corners = np.rint(case.centres - (size - 1) / 2)
    others = np.random.default_rng(seed).permutation(corners[np.abs(corners - case.box[:2]).max(axis=1) > 8])
    boxes = [case.box, *((*corner, *size) for corner in others[:3])]
    return edgel.learn([image] * 4, boxes, deformable=False, threads=1)


def rod_picture(name: str) -> NDArray:
    """A picture of connecting rods, widened so that its pixels are square."""
    image = edgel.read_image(DATA / "field" / "rods" / f"{name}.png")
    return cv2.resize(image, None, fx=4 / 3, fy=1, interpolation=cv2.INTER_CUBIC)


def f_score(counts: NDArray) -> float:
    """From found, false and true parts."""
    return float(2 * counts[0] / counts.sum())
