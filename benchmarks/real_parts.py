"""Rigid parts in real photographs, beside a rotated ``matchTemplate``."""

import cv2
import numpy as np
from numpy.typing import NDArray

import edgel
from benchmarks import real_parts_data as data
from benchmarks.harness import DATA, table
from benchmarks.part_peers import rotated_template
from benchmarks.real_parts_data import CHOSEN_ON, cases, f_score, model, picture
from edgel.shape.sources import as_source

THRESHOLDS = np.arange(0.5, 0.96, 0.01)
# A picture with more area than this many of a part's boxes is sampled, by the tile of a 4x4 grid.
MOST_BOXES, TILES = 700, 4
PILL_DRAWS = 5
# The example, the picture, the angles, and the parts that lie wholly in it (model-labelled).
INDUSTRIAL = {
    "LEDs": ("Dst3.png", "Src3.png", None, 36),
    "clips": ("Dst8.png", "Src8.png", None, 3),
    "cells, upright": ("Dst6.png", "Src6.jpg", (-10, 10), 10),
    "cells, any angle": ("Dst6.png", "Src6.jpg", None, 15),
}


def real() -> str:
    """The section of the benchmark page."""
    cv2.setNumThreads(1)
    return "\n\n".join(section() for section in (front_lit, absent, counts))


def front_lit() -> str:
    """Every case, by source."""
    own = {case: case.counts(_places(model(case).find(picture(case.scene), threads=1))) for case in cases()}
    peaks = {case: rotated_template(picture(case.example), case.box, picture(case.scene)) for case in cases()}
    peer = max(
        (
            {case: case.counts(places[score >= least]) for case, (places, score) in peaks.items()}
            for least in THRESHOLDS
        ),
        key=lambda each: f_score(sum(each.values())),
    )
    groups = {f"{name}{'' if name in CHOSEN_ON else ' (kept back)'}": (name,) for name in data.SOURCES}
    groups |= {"**Chosen on**": CHOSEN_ON, "**Kept back**": tuple(set(data.SOURCES) - set(CHOSEN_ON))}
    rows = []
    for label, sources in (groups | {"**All**": tuple(data.SOURCES)}).items():
        ours, theirs = (sum(each[case] for case in cases() if case.source in sources) for each in (own, peer))
        rows.append([label, ours[2], *ours[:2], f_score(ours), *theirs[:2], f_score(theirs)])
    exact = sum(case.counts(_places(model(case).find(picture(case.scene), exact=True))) for case in cases())
    return (
        "### Rigid parts in photographs\n\n"
        "`real_parts` has 31 screws, pills, caps, components and cartons, mostly front-lit, each taught by "
        "one box. Its centres are model-labelled. The score's weights were fitted on four of its eight "
        "sources; the other four were only looked at, a few times. The peer is `matchTemplate` in grey, "
        "every 10°, at the one threshold that is best for the whole set.\n\n"
        + table(["Source", "Parts", "Found", "False", "F", "Peer found", "Peer false", "Peer F"], rows)
        + f"\n\nWith `exact=True`, whose constants were chosen on all of these, {exact[0]} are found and "
        f"{exact[1]} are false. Many of the parts differ in their print, their glints or their tracks."
    )


def absent() -> str:
    """Each part in the other sources' pictures."""
    totals, rng = {chosen: np.zeros(3) for chosen in (True, False)}, np.random.default_rng(0)
    for name in data.picture_names():
        source = as_source(picture(name))
        for case in (case for case in cases() if name in data.foreign_pictures(case)):
            sampled = np.prod(source.size) > max(MOST_BOXES * case.box[2] * case.box[3], 2e6)
            size = np.divide(source.size, TILES)
            region = (*size * rng.integers(TILES, size=2), *size) if sampled else None
            false = len(model(case).find(source, region=region, threads=1)) * (TILES**2 if sampled else 1)
            totals[case.source in CHOSEN_ON and data.source_of(name) in CHOSEN_ON] += 1, sampled, false
    rows = [
        [label, *total.astype(int), total[2] / total[0]]
        for label, total in (
            ("chosen on", totals[True]),
            ("either kept back", totals[False]),
            ("all", sum(totals.values())),
        )
    ]
    return (
        "Each part was also sought in the other sources' pictures. The discs and rings "
        f"({', '.join(f'`{name}`' for name in data.DISCS)}) were not sought in the pictures that hold discs "
        f"({', '.join(map(str, data.WITH_DISCS))}). For a small part in a 12-megapixel picture, one tile of "
        "16 was searched, and its matches count 16 times.\n\n"
        + table(["Part and picture", "Pairs", "Of them sampled", "False matches", "For each pair"], rows)
    )


def counts() -> str:
    """Sets whose parts are counted."""
    rods = [edgel.learn([data.rod_picture("00")], [box]) for box in data.ROD_BOXES]
    found = np.array(
        [sum(len(rod.find(data.rod_picture(name), threads=1)) for rod in rods) for name in data.RODS]
    )
    true = np.array(list(data.RODS.values()))
    rows = [
        [
            "rods of two types, among washers and screws",
            true.sum(),
            np.minimum(found, true).sum(),
            np.maximum(found - true, 0).sum(),
        ]
    ]
    pill = next(case for case in cases() if case.name == "pill")
    models = [data.from_several(pill, seed) for seed in range(PILL_DRAWS)]
    draws = np.array([pill.counts(_places(each.find(picture(pill.scene), threads=1))) for each in models])
    rows.append(
        [
            f"pills from four examples, {PILL_DRAWS} draws",
            draws[0, 2],
            *(", ".join(map(str, d)) for d in draws.T[:2]),
        ]
    )
    for name, (example, scene, angles, count) in INDUSTRIAL.items():
        taught, image = (edgel.read_image(DATA / "shape/industrial_fipm" / each) for each in (example, scene))
        boxes = edgel.learn([taught]).find(image, angles=angles, threads=1).box
        whole = np.sum(
            np.hstack([boxes[:, :2], image.shape[1::-1] - boxes[:, :2] - boxes[:, 2:]]).min(axis=1) > -1
        )
        rows.append([f"{name}, wholly in view", count, min(whole, count), max(whole - count, 0)])
    return (
        "All of these were used in choosing constants. The rods are widened by 4/3, so that their pixels are "
        "square. The LEDs, clips and cells are `industrial_fipm`.\n\n"
        + table(["Set", "Parts", "Found", "More"], rows)
    )


def _places(matches: edgel.Matches) -> NDArray:
    return np.c_[matches.x, matches.y]
