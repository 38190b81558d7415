from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image

from edgel import load_noise


def picture(name):
    return np.array(Image.open(name))


def rim():
    lines = np.zeros((96, 128), bool)
    lines[30:70, 20:60] = True
    lines[31:69, 21:59] = False
    return lines


def test_jumps_writes_the_near_rim_and_the_extra_maps(edgel, frame):
    frame()
    ran = edgel("jumps", "frame.png", "-o", "e.png", "--probability", "p.npy", "--overlay", "o.png")
    assert np.array_equal(picture("e.png"), 255 * rim())
    assert np.array_equal(np.load("p.npy") > 0.5, rim())
    assert picture("o.png").shape == (96, 128, 3)
    assert ran.out == ""
    assert "assumed a 65° field of view" in ran.err


def test_creases_and_the_occluded_side(edgel, frame):
    frame()
    edgel("jumps", "frame.png", "-o", "e.png", "--creases", "c.png", "--occluded", "far.png")
    assert set(np.unique(picture("c.png"))) <= {0, 128, 255}
    assert picture("far.png")[50, [19, 20]].tolist() == [255, 0]


def test_tenths_of_a_millimetre_are_summed_up_in_metres(edgel, frame):
    Image.fromarray(frame() * 10).save("fine.png")
    ran = edgel("jumps", "fine.png", "-o", "e.png", "--unit", "0.0001", "--json")
    assert ran.records[0]["farthest"] == pytest.approx(2, abs=0.02)
    assert " m, noise" in ran.err
    assert np.array_equal(picture("e.png") > 0, rim())


def test_clean_removes_flying_pixels_and_keeps_the_rest_exactly(edgel, frame):
    z = frame()
    z[35:65, 60] = 1500
    Image.fromarray(z).save("mixed.png")
    edgel("clean", "mixed.png", "-o", "clean.png", "--overlay", "o.png")
    z[35:65, 60] = 0
    assert np.array_equal(picture("clean.png"), z)


def test_segment_parts_the_square_from_the_wall(edgel, frame):
    frame()
    edgel("segment", "frame.png", "-o", "labels.png", "--overlay", "o.png")
    assert sorted(picture("labels.png")[50, [40, 100]]) == [1, 2]


def test_mesh_needs_unit_and_camera_and_then_bridges_nothing(edgel, frame):
    frame()
    refusal = edgel("mesh", "frame.png", "-o", "m.ply", status=1).err
    assert "--unit" in refusal
    assert "--camera" in refusal
    assert not Path("m.ply").exists()
    Image.new("RGB", (128, 96), (10, 200, 30)).save("color.png")
    metric = ["--unit", "mm", "--camera", "100,100,63.5,47.5"]
    edgel("mesh", "frame.png", "-o", "m.ply", "--color", "color.png", *metric)
    mesh = trimesh.load("m.ply", process=False)
    assert np.ptp(mesh.triangles[..., 2], axis=1).max() < 0.05
    assert b"property float nx" in Path("m.ply").read_bytes()
    assert np.median(mesh.vertex_normals, axis=0) == pytest.approx([0, 0, -1], abs=0.02)
    assert mesh.visual.vertex_colors[0, :3].tolist() == [10, 200, 30]
    edgel("mesh", "frame.png", "-o", "cloud.ply", "--points", *metric)
    assert isinstance(trimesh.load("cloud.ply"), trimesh.PointCloud)


def test_a_saved_noise_model_is_used_again(edgel, frame):
    frame()
    edgel("noise", "frame.png", "--unit", "mm", "-o", "noise.json", "--plot", "noise.png")
    sigma = float(load_noise("noise.json").sigma(2.0))
    assert sigma == pytest.approx(0.002, rel=0.3)
    ran = edgel("jumps", "frame.png", "--unit", "mm", "--noise", "noise.json", "-o", "e.png", "--json")
    assert ran.records[0]["sigma"] == pytest.approx(sigma, rel=0.02)


def test_eval_scores_edges_against_lines_or_regions(edgel, frame):
    region = frame() < 1500
    Image.fromarray(rim()).save("lines.png")
    Image.fromarray(region).save("region.png")
    scores = edgel("eval", "frame.png", "lines.png", "--json", "--maps", "maps", "--plot", "pr.png").records[
        0
    ]
    assert scores["ODS"] == scores["OIS"] == scores["F"] == 1
    assert picture("maps/frame.png")[50, 20].tolist() == [0, 0, 0]
    assert "--regions" in edgel("eval", "frame.png", "region.png", status=1).err
    assert edgel("eval", "frame.png", "region.png", "--regions", "--json").records[0]["F"] == 1


@pytest.mark.parametrize("command", ["jumps", "clean", "segment", "mesh", "noise", "learn", "show"])
@pytest.mark.parametrize("damage", ["missing", "empty", "truncated"])
def test_a_bad_file_gives_one_line_that_names_it_and_no_output(edgel, frame, command, damage):
    frame()
    if damage != "missing":
        Path("bad.png").write_bytes(Path("frame.png").read_bytes()[: 3000 * (damage == "truncated")])
    before = sorted(Path().iterdir())
    output = {"noise": "out.json", "learn": "out.edgel"}.get(command, "out.png")
    [line] = edgel(command, "bad.png", "-o", output, status=1).err.splitlines()
    assert line.startswith("edgel: bad.png: ")
    assert sorted(Path().iterdir()) == before


def test_a_name_stays_text(edgel):
    [line] = edgel("jumps", "a\n\x1b[31mb.png", "-o", "e.png", status=1).err.splitlines()
    assert "a\\n\\x1b[31mb.png" in line


@pytest.mark.parametrize("name", ["tum/1_depth.png", "azure_kinect/depth.png"])
def test_real_frames_give_thin_sparse_edges(edgel, data, name):
    edgel("jumps", data / "depth" / name, "-o", "e.png")
    edges = picture("e.png") > 0
    assert 0.005 < edges.mean() < 0.05
    assert (edges[1:, 1:] & edges[:-1, 1:] & edges[1:, :-1] & edges[:-1, :-1]).sum() < 0.05 * edges.sum()


def test_a_real_recording_is_cleaned_frame_by_frame(edgel, data):
    ran = edgel("clean", data / "depth/realsense_bag/single_depth_color_640x480.bag", "-o", "out", "--json")
    assert [record["assumed_camera"] for record in ran.records] == [False, False]
    assert picture("out/000001.png").dtype == np.uint16


def test_a_real_recording_of_one_frame_goes_to_one_file(edgel, data):
    edgel("clean", data / "depth/azure_kinect/recording.mkv", "-o", "clean.png")
    assert picture("clean.png").shape == (576, 640)


@pytest.mark.parametrize("command", ["jumps", "clean", "segment"])
def test_a_picture_alone_is_enough_but_nothing_is_not(edgel, frame, command):
    frame()
    edgel(command, "frame.png", "--overlay", "seen.png")
    assert picture("seen.png").shape == (96, 128, 3)
    assert "-o" in edgel(command, "frame.png", status=2).err


def test_a_mesh_goes_only_to_a_ply_name(edgel, frame):
    frame()
    ran = edgel("mesh", "frame.png", "--unit", "mm", "--camera", "99,99,64,48", "-o", "m.obj", status=1)
    assert ".ply" in ran.err
    assert not Path("m.obj").exists()


def test_a_batch_of_meshes_without_a_unit_stops_once(edgel, frame):
    for number in range(5):
        frame(f"in/{number}.png")
    Path("in/0.png").write_bytes(b"")
    [line] = edgel("mesh", "in", "-o", "out", "--camera", "99,99,64,48", status=1).err.splitlines()
    assert "--unit" in line
    assert not Path("out").exists()
