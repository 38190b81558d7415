"""The searches that the rigid score is fitted on. None uses the half of ``real_parts`` that is kept back."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import cv2
import numpy as np
from numpy.typing import NDArray
from skimage import data

import edgel
from benchmarks import parts as generated
from benchmarks import real_parts_data as real
from benchmarks.harness import DATA
from benchmarks.inspection import CHOSEN_ON as BOARDS_CHOSEN_ON
from benchmarks.inspection import boards
from edgel.samples.parts import PARTS, Part, gear, scene

NONE = np.empty((0, 2))
# Each real part is also taught from so many of its best other instances, whose boxes are at most this much
# larger.
TEACHERS, ROOMIEST = 3, 1.5
# One that has many is also taught from so many draws of four.
DRAWS = 4
# The scenes of each generated condition, which the benchmark does not use, and the views of photographs.
SCENES, VIEWS = 330, 48
COLOUR_PHOTOGRAPHS = "astronaut", "coffee", "chelsea", "rocket"


@dataclass(frozen=True, eq=False)
class Trial:
    """A model, a picture, the centres of the part in it, and how near to one a match must be."""

    group: str
    name: str
    model: edgel.Model
    image: NDArray
    centres: NDArray
    reach: float = 2.0
    dont_care: NDArray | None = None
    scales: tuple[float, float] | None = None


def trials() -> Iterator[Trial]:
    """All of them."""
    for make in real_parts, industrial, foreign, views, scenes, look_alikes, other_sizes:
        yield from make()


def real_parts() -> Iterator[Trial]:
    """Each case as it is labelled, and taught from other instances, alone and together."""
    for case in _chosen():
        image, reach = real.picture(case.scene), 0.35 * min(case.box[2:]) + 2
        trial = Trial("real", case.name, real.model(case), image, case.centres, reach, case.dont_care)
        yield trial
        for seed in range(DRAWS if len(case.centres) > 2 * TEACHERS and case.example == case.scene else 0):
            several = replace(trial, group="several", model=real.from_several(case, 100 + seed))
            yield several
            for name in data.astronaut, data.gravel, data.page:
                yield replace(several, image=name(), centres=NONE, dont_care=None)
        matches = trial.model.find(image, min_score=0.4, threads=1)
        boxes = matches.box[(case.verdicts(np.c_[matches.x, matches.y]) > 0) & (matches.score < 0.98)]
        boxes = boxes[boxes[:, 2:].prod(axis=1) < ROOMIEST * case.box[2] * case.box[3]]
        boxes = boxes[np.all((boxes[:, :2] > 0) & (boxes[:, :2] + boxes[:, 2:] < image.shape[1::-1]), axis=1)]
        for box in boxes[:TEACHERS]:
            yield replace(trial, group="retaught", model=edgel.learn([image], [box.round()], threads=1))


def industrial() -> Iterator[Trial]:
    """Rods, bare boards, LEDs and crosses. A rod is where the search puts it; the counts are checked."""
    rods = [edgel.learn([real.rod_picture("00")], [box]) for box in real.ROD_BOXES]
    for name, count in real.RODS.items():
        matches = edgel.find_all(rods, image := real.rod_picture(name), limit=count)
        for index, model in enumerate(rods):
            yield Trial(
                "industrial", "rods", model, image, np.c_[matches.x, matches.y][matches.model == index], 8
            )
    for _, good, board, _ in (each for each in boards() if each[0].startswith(BOARDS_CHOSEN_ON)):
        model = edgel.learn([good], [(10, 10, 620, 620)], threads=1)
        yield Trial("industrial", "boards", model, board, np.array([(319.5, 319.5)]), 10)
    leds = (352, 60) + np.argwhere(np.ones((4, 9))) * (363, 129.5)
    crosses = np.c_[(224, 548, 870, 1193), np.full(4, 298)]
    for name, example, picture, centres in (
        ("LEDs", "fipm/Dst3", "fipm/Src3", leds),
        ("crosses", "meiqua/case2/train", "meiqua/case2/test", crosses),
    ):
        example, picture = (edgel.read_image(DATA / f"shape/industrial_{n}.png") for n in (example, picture))
        yield Trial("industrial", name, edgel.learn([example]), picture, centres, 35)


def foreign() -> Iterator[Trial]:
    """Each real part in the other sources' pictures, and in photographs of other things."""
    others = [getattr(data, name)() for name in ("astronaut", "rocket", "page", "gravel")]
    others += [
        edgel.read_image(min((DATA / "field" / each).rglob("*.jpg"))) for each in ("hots", "kinds/chess")
    ]
    others.append(edgel.read_image(DATA / "shape/industrial_fipm/Src3.png")[:600, :800])
    for case in _chosen():
        names = [name for name in real.foreign_pictures(case) if real.source_of(name) in real.CHOSEN_ON]
        images = {name: real.picture(name) for name in names if name[:2] not in ("07", "09", "16", "18")}
        images |= {str(index): image for index, image in enumerate(others[case.name in real.DISCS :])}
        for name, image in images.items():
            yield Trial("foreign", f"{case.name} in {name}", real.model(case), image, NONE)


def views() -> Iterator[Trial]:
    """Boxes of photographs, seen again a little aslant, out of focus and in other light."""
    for seed in range(VIEWS):
        rng, image = np.random.default_rng(seed), getattr(data, COLOUR_PHOTOGRAPHS[seed % 4])()
        size, height, width = rng.integers(50, 150, 2), *image.shape[:2]
        corners = rng.uniform(0.25, 0.75, (4, 2)) * (width, height) - size / 2
        x, y = max(
            corners.astype(int).tolist(), key=lambda at: image[at[1] :, at[0] :][: size[1], : size[0]].std()
        )
        centre = np.array((x, y)) + (size - 1) / 2
        linear = cv2.getRotationMatrix2D((0, 0), rng.uniform(-180, 180), rng.uniform(0.85, 1.2))[:, :2]
        linear = linear @ (np.eye(2) + rng.normal(0, 0.025, (2, 2)))
        seen = cv2.warpAffine(
            image, np.c_[linear, 160 - linear @ centre], (320, 320), None, 1, cv2.BORDER_REPLICATE
        )
        light = (
            rng.uniform(0.6, 1.1)
            * rng.uniform(0.93, 1.07, 3)
            * (1 + np.linspace(-0.3, 0.3, 320)[:, None, None])
        )
        seen = 255 * (cv2.GaussianBlur(seen, (0, 0), rng.uniform(0.3, 2)) * light / 255) ** rng.uniform(
            0.8, 1.25
        )
        seen = (seen + rng.normal(0, 3, seen.shape)).clip(0, 255).astype(np.uint8)
        model = edgel.learn([image], [(x, y, *size.tolist())], threads=1)
        yield Trial("views", f"view {seed}", model, seen, np.array([(160, 160)]), 6)


def scenes() -> Iterator[Trial]:
    """The generated benchmark's conditions with other seeds, and parts that show only by their smoothness."""
    for condition in generated.CONDITIONS:
        hard = "%" in condition or "mixed" in condition
        for name, made in generated.scenes(condition, SCENES if hard else SCENES // 3, first_seed=0):
            yield Trial(condition, name, generated.model(name), made.image, _centre(made.poses[0]))
    for seed, name in enumerate(2 * list(PARTS)):
        texture = (data.grass, data.gravel)[seed // len(PARTS)]()[:300, :400]
        made = scene(PARTS[name], seed, background=texture, tone=texture.mean(), distractors=0)
        yield Trial("texture", name, generated.model(name), made.image, _centre(made.poses[0]))


def look_alikes() -> Iterator[Trial]:
    """Parts that are stretched, mirrored or have a tooth more, and 2D codes among others of their size."""
    unlike = [("gear", gear(10)), ("gear", gear(12))]
    for name in "cam", "latch":
        unlike += [
            (name, Part(tuple(r * by for r in PARTS[name].rings))) for by in ((-1, 1), (1.1, 0.9), (0.9, 1.1))
        ]
    for seed, (name, part) in enumerate(2 * unlike):
        yield Trial(
            "look-alikes", name, generated.model(name), scene(part, seed, size=(320, 240)).image, NONE
        )
    for seed, (modules, pixels) in enumerate(2 * [(10, 6), (12, 4), (16, 4), (21, 3), (21, 5), (25, 4)]):
        example, image, centres = generated.codes(modules, pixels, seed, 0.5 if seed < 6 else 0.15)
        yield Trial("codes", f"code {modules}", edgel.learn([example]), image, centres[:1], 3)


def other_sizes() -> Iterator[Trial]:
    """Parts an eighth off the one size that is asked for, as on a plane, and parts far too large."""
    for seed, name in enumerate(2 * list(PARTS)):
        pose = generated.parts.Pose(160, 120, 31 * seed, (1.125, 1 / 1.125)[seed // len(PARTS)])
        image = scene(PARTS[name], seed, poses=[pose], size=(320, 240), distractors=0).image
        yield Trial("other sizes", name, generated.model(name), image, NONE, scales=(1, 1))
    for seed, name in enumerate(6 * list(PARTS)):
        # One end of a large part may look like the other end of a small one, with the rest covered.
        pose = generated.parts.Pose(160, 160, 47 * seed, 1.6 + 0.02 * seed)
        image = scene(PARTS[name], seed, poses=[pose], size=(320, 320), distractors=3).image
        yield Trial("other sizes", name, generated.model(name), image, NONE)
    for box, size in product(real.ROD_BOXES, (1.125, 1 / 1.125)):
        image = real.rod_picture("00")
        yield Trial("other sizes", "rod", edgel.learn([image], [box]), image, NONE, scales=(size, size))


def _chosen() -> list[real.Case]:
    return [case for case in real.cases() if case.source in real.CHOSEN_ON]


def _centre(pose: generated.parts.Pose) -> NDArray:
    return np.array([(pose.x, pose.y)])
