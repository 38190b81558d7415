import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from edgel import learn, load_model
from edgel.draw.overlays import FALSE, HIT, MISSED
from edgel.samples.parts import Pose
from tests.cli.scenes import save_scene

RADIUS = np.hypot(*(np.mgrid[:32, :32] - 15.5))
WASHER = np.uint8(40 + 160 * np.clip(12 - RADIUS, 0, 1) * np.clip(RADIUS - 5, 0, 1))
PLACES = [[32 * column, 32 * row, 32, 32] for row in range(10) for column in range(12)]


def save_labels(boxes_by_picture):
    images = [{"id": number, "file_name": name} for number, name in enumerate(boxes_by_picture)]
    objects = [
        {"image_id": number, "category_id": 1, "bbox": box}
        for number, boxes in enumerate(boxes_by_picture.values())
        for box in boxes
    ]
    labels = {"images": images, "annotations": objects, "categories": [{"id": 1, "name": "part"}]}
    Path("labels.json").write_text(json.dumps(labels))


@pytest.fixture
def washers(edgel):
    Image.fromarray(np.tile(WASHER, (10, 12))).save("tray.png")
    learn([WASHER]).save("washer.edgel")


def test_eval_counts_what_find_finds_however_many(edgel, washers):
    save_labels({"tray.png": PLACES})
    [figures] = edgel("eval", "washer.edgel", "labels.json", "--angles", "0", "--json").records
    assert len(edgel("find", "washer.edgel", "tray.png", "--angles", "0", "--json").records) == 120
    assert [figures[name] for name in ("objects", "recall", "precision", "F", "AP")] == [120, 1, 1, 1, 1]


def test_maps_show_hits_false_matches_and_misses(edgel, washers):
    Image.fromarray(np.pad(np.tile(WASHER, (1, 2)), ((0, 40), (0, 0)), "edge")).save("pair.png")
    save_labels({"pair.png": [PLACES[0], PLACES[12]]})
    edgel("eval", "washer.edgel", "labels.json", "--angles", "0", "--maps", "maps")
    drawn = np.array(Image.open("maps/pair.png"))
    assert [tuple(drawn[y, x]) for x, y in ((16, 1), (48, 1), (16, 63))] == [HIT, FALSE, MISSED]


def test_a_threshold_that_finds_nothing_has_no_precision_and_the_best_is_saved(edgel, washers):
    noisy = np.clip(np.tile(WASHER, (1, 3)) + np.random.default_rng(0).normal(0, 25, (32, 96)), 0, 255)
    Image.fromarray(noisy.astype(np.uint8)).save("noisy.png")
    save_labels({"noisy.png": PLACES[:3]})
    replace(load_model("washer.edgel"), min_score=1.0).save("strict.edgel")
    command = ("labels.json", "--angles", "0", "--json")
    [before] = edgel("eval", "strict.edgel", *command, "--save-best", "best.edgel", "-o", "pr.jpg").records
    assert (before["precision"], before["F"], before["best_F"]) == (None, 0, 1)
    [after] = edgel("eval", "best.edgel", *command, "-o", "pr.jpg").records
    assert (after["threshold"], after["F"]) == (before["best_threshold"], 1)
    assert "input" in edgel("eval", "best.edgel", *command, "--save-best", "best.edgel", status=1).err


def test_labels_alone_are_split_by_picture(edgel):
    boxes = {}
    for number in range(6):
        x, y = 110 + 20 * number, 140 - 10 * number
        save_scene(f"images/{number}.png", Pose(x, y), number)
        boxes[f"images/{number}.png"] = [[x - 55, y - 48, 110, 96]]
    save_labels(boxes)
    ran = edgel("eval", "labels.json", "--hold-out", 0.34, "--json")
    assert "read as COCO; 4 examples in 4 pictures" in ran.err
    assert (ran.records[0]["images"], ran.records[0]["AP"]) == (2, 1)
    assert "--hold-out" in edgel("eval", "a.edgel", "labels.json", "--hold-out", 0.5, status=1).err
