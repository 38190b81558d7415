from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image

from tests.cli.running import visible


def test_outputs_are_kept_out_of_the_inputs_folder(edgel, frame):
    frame("in/0.npy")
    frame("in/1.npy")
    Path("in/0.png").write_bytes(b"its colour picture")
    assert "overwrite" in edgel("jumps", "in/*.npy", "-o", "in", status=1).err
    assert "give a folder" in edgel("jumps", "in/*.npy", "-o", "edges.png", status=1).err
    assert Path("in/0.png").read_bytes() == b"its colour picture"


def test_mirrored_outputs_are_kept_out_of_the_inputs_folders(edgel, frame):
    frame("runs/a/0.npy")
    frame("runs/b/0.npy")
    Path("runs/a/0.png").write_bytes(b"its colour picture")
    assert "overwrite" in edgel("jumps", "runs/*/0.npy", "-o", "runs", status=1).err
    assert Path("runs/a/0.png").read_bytes() == b"its colour picture"


@pytest.mark.parametrize(
    "words",
    [
        ("-o", "out", "--camera", "absent.yaml"),
        ("-o", "out", "--camera", "notes.txt"),
        ("-o", "out", "--camera", "1,2,3"),
        ("-o", "notes.txt/out"),
        ("-o", "out.mp4"),
        ("-o", "-"),
    ],
)
def test_a_setting_that_suits_no_frame_is_refused_once(edgel, frame, words):
    frame("in/0.png")
    frame("in/1.png")
    Path("notes.txt").write_text("lens: wide")
    assert len(edgel("jumps", "in", *words, status=1).err.splitlines()) == 1
    assert sorted(path.name for path in Path().iterdir()) == ["in", "notes.txt"]


def test_a_folder_of_subfolders_gets_a_pattern_that_works(edgel, frame):
    frame("runs/a/0.png")
    pattern = edgel("jumps", "runs", "-o", "out", status=1).err.split('"')[1]
    assert len(edgel("jumps", pattern, "--json").records) == 1


@pytest.mark.parametrize("inputs", [["data/**/*"], ["data/0.png", "data/cleaned/0.png", "data/a/1.png"]])
def test_a_run_does_not_take_its_own_outputs_for_inputs(edgel, frame, inputs):
    frame("data/0.png")
    frame("data/a/1.png", 1)
    edgel("clean", "data/**/*", "-o", "data/cleaned")
    assert "2 frames done" in edgel("clean", *inputs, "-o", "data/cleaned").err
    assert sorted(visible(Path("data/cleaned"))) == ["0.png", "1.png"]
    assert "overwrite the inputs" in edgel("clean", "data/cleaned", "-o", "data/cleaned", status=1).err


def test_each_frame_gets_its_own_colours(edgel, frame):
    for shift, folder in enumerate("ab"):
        frame(f"depth/{folder}/0.png", shift)
        Path("rgb", folder).mkdir(parents=True)
        Image.new("RGB", (256, 192), (100 * shift, 7, 9)).save(f"rgb/{folder}/0.png")
    mesh = ["mesh", "depth/*/0.png", "-o", "out", "--unit", "mm", "--camera", "99,99,64,48", "--color"]
    assert "give --color a folder" in edgel(*mesh, "rgb/a/0.png", status=1).err
    assert "no pictures here" in edgel(*mesh, "depth", status=1).err
    edgel(*mesh, "rgb")
    colors = [trimesh.load(f"out/{folder}/0.ply").visual.vertex_colors[0, :3] for folder in "ab"]
    assert np.array_equal(colors, [[0, 7, 9], [100, 7, 9]])
