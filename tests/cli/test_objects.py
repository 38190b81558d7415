import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image

from edgel import read_image
from edgel.io.cameras import write_camera
from edgel.io.labels import read_labels
from edgel.samples.sensors import sense
from tests.depth.objects.scenes import carton, staged
from tests.io.samples import bag, image_message, info_message

METRIC = ("--unit", "mm", "--camera", "camera.yaml")


@cache
def table(count):
    """A tall box, and perhaps a low one."""
    scene = staged(*[carton(-0.1, 0, (0.1, 0.08, 0.15)), carton(0.15, 0, (0.15, 0.1, 0.04))][:count])
    return scene, np.rint(1000 * sense(scene).depth.z).astype(np.uint16)


@pytest.fixture
def save(edgel):
    write_camera("camera.yaml", table(1)[0].camera)

    def save(name, count=2):
        scene, values = table(count)
        for path, pixels in ((Path("depth", name), values), (Path("color", name), scene.picture)):
            path.parent.mkdir(exist_ok=True)
            Image.fromarray(pixels).save(path)

    return save


def test_the_table_and_the_json_give_the_boxes_in_order(edgel, save):
    save("a.png")
    header, *lines = edgel("objects", "depth/a.png", *METRIC).out.splitlines()
    rows = edgel("objects", "depth/a.png", *METRIC, "--json", "-o", "rows.jsonl").records
    np.testing.assert_allclose(
        [row["size"] for row in rows], [(0.1, 0.08, 0.15), (0.15, 0.1, 0.04)], atol=0.006
    )
    for line, row in zip(lines, rows, strict=True):
        cells = dict(zip(header.split(), line.split(), strict=True))
        assert (int(cells["label"]), cells["frame"]) == (row["label"], row["frame"])
        assert [float(cells[key]) for key in ("z", "top")] == pytest.approx(
            [row["pose"][2][3], row["height"]], abs=1e-3
        )
    assert [json.loads(line) for line in Path("rows.jsonl").read_text().splitlines()] == rows
    assert len(edgel("objects", "depth/a.png", *METRIC, "--json", "--region", "0,0,160,240").records) == 1


def test_a_batch_saves_labels_overlays_clouds_and_instances_and_resumes(edgel, save):
    save("a.png"), save("b.png", 1)
    command = ["objects", "depth", *METRIC, "--color", "color", "-o", "labels", "--overlay", "drawn"]
    command += ["--clouds", "clouds", "--coco", "instances.json", "--json"]
    rows = edgel(*command).records
    assert sorted(path.name for path in Path("clouds").glob("*.ply")) == ["a-1.ply", "a-2.ply", "b-1.ply"]
    labels, cloud = read_image("labels/a.png"), trimesh.load("clouds/a-2.ply")
    np.testing.assert_allclose(cloud.vertices.mean(axis=0), rows[1]["centroid"], atol=1e-4)
    assert np.median(cloud.colors[:, 0]) > 3 * np.median(cloud.colors[:, 2])
    assert np.any(read_image("drawn/a.png") != read_image("color/a.png"), axis=2)[labels > 0].mean() > 0.95
    first, second = read_labels("instances.json")
    assert (first.path.name, len(first.objects), len(second.objects)) == ("a.png", 2, 1)
    for label, annotation in enumerate(json.loads(Path("instances.json").read_text())["annotations"][:2], 1):
        counts = annotation["segmentation"]["counts"]
        assert np.array_equal(
            np.repeat(np.arange(len(counts)) % 2, counts).reshape(320, 240).T, labels == label
        )

    save("a.png", 1)
    assert "1 of them by an earlier run" in edgel(*command).err
    assert sorted(path.name for path in Path("clouds").glob("*.ply")) == ["a-1.ply", "b-1.ply"]


def test_a_users_cloud_is_neither_replaced_nor_removed(edgel, save):
    save("a.png", 1)
    Path("clouds").mkdir()
    Path("clouds/a-2.ply").write_text("mine")
    edgel("objects", "depth/a.png", *METRIC, "--clouds", "clouds")
    save("a.png", 2)
    assert "--overwrite" in edgel("objects", "depth/a.png", *METRIC, "--clouds", "clouds", status=1).err
    assert Path("clouds/a-2.ply").read_text() == "mine"


def test_a_recording_brings_its_own_camera_and_unit(edgel):
    frames = [("/depth/image_raw", image_message(table(count)[1], "16UC1")) for count in (2, 1)]
    bag(Path("run.bag"), [("/depth/camera_info", info_message(table(1)[0].camera)), *frames])
    rows = edgel("objects", "run.bag", "--json", "--clouds", "clouds").records
    assert [row["label"] for row in rows] == [1, 2, 1] and Path("clouds/000001-1.ply").exists()


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (METRIC[:2], "--camera"),
        (METRIC[2:], "--unit"),
        ((*METRIC, "--depths", "2,1"), "depths"),
        ((*METRIC, "--clouds", "a.ply"), "folder"),
    ],
)
def test_a_batch_stops_once_and_names_the_option(edgel, save, words, named):
    save("a.png"), save("b.png")
    (line,) = edgel("objects", "depth", *words, status=1).err.splitlines()
    assert named in line


def test_a_protected_cloud_stays_and_a_half_written_one_goes(edgel, save):
    save("a.png", 2)
    edgel("objects", "depth/a.png", *METRIC, "--clouds", "clouds")
    Path("clouds/a-2.ply").chmod(0o444)
    Path("clouds/.edgel-partial-0.ply").touch()
    save("a.png", 1)
    edgel("objects", "depth/a.png", *METRIC, "--clouds", "clouds")
    assert sorted(path.name for path in Path("clouds").glob("*.ply")) == ["a-1.ply", "a-2.ply"]
