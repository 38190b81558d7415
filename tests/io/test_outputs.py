import json
import subprocess
import sys
from pathlib import Path

import motmetrics
import numpy as np
import pytest
import trimesh
from faster_coco_eval import COCO

from edgel import EdgelError, Noise, load_noise, save_noise
from edgel.io.ply import write_ply
from edgel.io.results import JsonLinesWriter, MotWriter, write_coco_results
from tests.io.samples import BOX, coco

VERTICES = np.array([[0, 0, 1], [1, 0, 1], [0, 1, 2], [1, 1, 2.5]])
FACES = np.array([[0, 1, 2], [2, 1, 3]])
COLOURS = np.arange(12, dtype=np.uint8).reshape(4, 3) * 20
NOISE = Noise(
    values=(0.5, 4.0), sigmas=(0.001, 0.02), steps=(0.001, 0.04), blur=0.8, correlation=1.5, metric=True
)


@pytest.mark.parametrize("colours", [None, COLOURS])
@pytest.mark.parametrize("faces", [None, FACES])
def test_trimesh_loads_the_ply(tmp_path, faces, colours):
    write_ply(tmp_path / "a.ply", VERTICES, faces, colours)
    loaded = trimesh.load(tmp_path / "a.ply", process=False)
    np.testing.assert_array_equal(loaded.vertices, VERTICES)
    np.testing.assert_array_equal(getattr(loaded, "faces", None), faces)
    if colours is not None:
        np.testing.assert_array_equal(loaded.visual.vertex_colors[:, :3], colours)


@pytest.mark.parametrize("arguments", [(VERTICES.T,), (VERTICES, FACES + 1), (VERTICES, None, COLOURS[1:])])
def test_a_wrong_mesh_leaves_no_file(tmp_path, arguments):
    with pytest.raises(EdgelError, match=r"a.ply: "):
        write_ply(tmp_path / "a.ply", *arguments)
    assert not list(tmp_path.iterdir())


def test_a_public_evaluator_reads_the_coco_results(tmp_path):
    result = {"image_id": 7, "category_id": np.int64(3), "bbox": np.float32(BOX), "score": np.float32(0.5)}
    write_coco_results(tmp_path / "a.json", [result, result])
    assert [one["bbox"] for one in COCO(coco()).loadRes(str(tmp_path / "a.json")).anns.values()] == [
        list(BOX)
    ] * 2
    write_coco_results(tmp_path / "a.json", [])
    assert json.loads((tmp_path / "a.json").read_text()) == []


def test_a_public_evaluator_reads_the_mot_rows_before_the_file_is_closed(tmp_path):
    with MotWriter(tmp_path / "a.csv") as writer:
        writer.write(0, [(4, BOX, 0.75)])
        table = motmetrics.io.loadtxt(tmp_path / "a.csv")
    assert table.loc[(1, 4), ["X", "Y", "Width", "Height", "Confidence"]].tolist() == [*BOX, 0.75]


def test_json_lines_are_strict(tmp_path):
    with JsonLinesWriter(tmp_path / "a.jsonl") as writer:
        writer.write([{"m": np.array([[1, np.nan]]), "ok": np.True_}, {}])
        assert (tmp_path / "a.jsonl").read_text() == '{"m": [[1.0, null]], "ok": true}\n{}\n'


def test_a_full_disk_leaves_whole_rows(tmp_path):
    code = """if True:
        import resource, sys
        from edgel.io.results import JsonLinesWriter
        resource.setrlimit(resource.RLIMIT_FSIZE, (25, 25))
        with JsonLinesWriter(sys.argv[1]) as writer:
            for n in range(9):
                writer.write([{"n": n}])"""
    run = subprocess.run([sys.executable, "-B", "-c", code, tmp_path / "a"], capture_output=True, check=False)
    assert b"cannot write" in run.stderr
    assert (tmp_path / "a").read_text() == '{"n": 0}\n{"n": 1}\n'


def test_a_full_disk_leaves_no_part_of_a_picture_a_frame_or_a_video(tmp_path):
    code = """if True:
        import resource, sys
        import numpy as np
        from edgel import Camera, DepthImage, EdgelError
        from edgel.io.depth import DEPTH_SUFFIXES, write_depth
        from edgel.io.photos import write_image
        from edgel.io.video import VideoWriter

        def write_video(path, picture):
            with VideoWriter(path) as writer:
                writer.write(picture)

        picture = np.random.default_rng(0).integers(1, 256, (60, 80), np.uint8)
        depth = DepthImage(picture, Camera(9, 9, 9, 9), 0.01)
        jobs = [(write_depth, suffix, depth) for suffix in DEPTH_SUFFIXES]
        jobs += [(write_image, ".jpg", picture), (write_image, ".bmp", picture)]
        jobs += [(write_video, ".mp4", picture)]
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        for write, suffix, content in jobs:
            try:
                write("a" + suffix, content)
            except EdgelError as error:
                print(error)"""
    run = subprocess.run([sys.executable, "-B", "-c", code], capture_output=True, check=True, cwd=tmp_path)
    assert (run.stdout.count(b": cannot write"), run.stderr) == (13, b"")
    assert not list(tmp_path.iterdir())


def test_noise_is_saved_exactly(tmp_path):
    save_noise(tmp_path / "a.json", NOISE)
    assert load_noise(tmp_path / "a.json") == NOISE


def test_a_noise_file_of_version_1_still_loads():
    assert load_noise(Path(__file__).parent / "fixtures" / "noise_v1.json") == NOISE


@pytest.mark.parametrize(
    "change",
    [{"version": 3}, {"format": "x"}, {"sigmas": [1]}, {"sigmas": [-1, 1]}, {"blur": "a"}, {"more": 1}],
)
def test_a_wrong_noise_file(tmp_path, change):
    save_noise(tmp_path / "a.json", NOISE)
    (tmp_path / "a.json").write_text(json.dumps(json.loads((tmp_path / "a.json").read_text()) | change))
    with pytest.raises(EdgelError, match=r"a.json: "):
        load_noise(tmp_path / "a.json")


def test_ply_holds_normals_beside_colours(tmp_path):
    normals, colours = [[0, 0, -1], [0.6, 0, -0.8], [0, 1, 0]], np.uint8(np.eye(3) * 255)
    write_ply(tmp_path / "a.ply", np.eye(3), [[0, 1, 2]], colours, normals)
    mesh = trimesh.load(tmp_path / "a.ply", process=False)
    np.testing.assert_allclose(mesh.vertex_normals, normals, atol=1e-6)
    np.testing.assert_array_equal(mesh.visual.vertex_colors[:, :3], colours)


def test_rows_carry_a_place_on_the_plane_and_spare_a_protected_file(tmp_path):
    with MotWriter(tmp_path / "a.csv") as writer:
        writer.write(0, [(3, (1, 2, 3, 4), 0.5, (10.25, -7, 90))])
    (tmp_path / "a.csv").chmod(0o444)
    with pytest.raises(EdgelError, match="write-protected"):
        MotWriter(tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == "1,3,2.00,3.00,3.00,4.00,0.5000,10.250,-7.000,0\n"
