import json
import os
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imsave
from PIL import Image

from edgel.io.video import VideoWriter
from edgel.samples.parts import Pose
from tests.cli.running import visible
from tests.cli.scenes import save_scene


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_not_overwritten_even_through_a_link(edgel, frame, link):
    z = frame()
    link("frame.png", "other.png")
    for output in ("frame.png", "other.png"):
        assert "overwrite an input" in edgel("clean", "frame.png", "-o", output, status=1).err
    assert np.array_equal(Image.open("frame.png"), z)


def test_two_outputs_cannot_share_a_name(edgel, frame):
    frame()
    assert "two outputs" in edgel("jumps", "frame.png", "-o", "e.png", "--overlay", "e.png", status=1).err


@pytest.mark.parametrize("suffix", [".png", ".npy"])
@pytest.mark.parametrize(
    "words",
    [
        "jumps -o",
        "jumps --probability",
        "jumps --overlay",
        "clean -o",
        "segment -o",
        "mesh -o",
        "noise -o",
        "noise --plot",
        "learn -o",
    ],
)
def test_a_forgotten_output_name_costs_no_frame(edgel, frame, words, suffix):
    frame(f"0{suffix}")
    frame(f"1{suffix}", 1)
    before = visible(Path())
    [line] = edgel(*words.split(), f"0{suffix}", f"1{suffix}", status=1).err.splitlines()
    assert line.startswith(f"edgel: 0{suffix}: ")
    assert visible(Path()) == before


def test_near_depth_on_an_empty_ground_is_not_taken_for_probabilities(edgel, frame):
    z = frame("1.npy") / 1200
    np.save("0.npy", np.where(z < 1, z, 0))
    assert "would replace a depth frame" in edgel("jumps", "--probability", "0.npy", "1.npy", status=1).err


@pytest.mark.parametrize(("name", "mode"), [("0.png", "L"), ("0.png", "RGB"), ("0.jpg", "RGB")])
def test_a_photograph_is_replaced_only_on_request(edgel, model, name, mode):
    Image.fromarray(save_scene("1.png", Pose(150, 120))).convert(mode).save(name)
    before = visible(Path())
    for words in (["find", model, "-o", name, "1.png"], ["show", model, "-o", name]):
        assert "would replace a photograph" in edgel(*words, status=1).err
    assert visible(Path()) == before
    edgel("find", model, "-o", name, "1.png", "--overwrite")
    assert Path(name).read_bytes() != before[name]


def test_videos_models_and_labels_are_not_replaced_by_results(edgel, model):
    with VideoWriter("film.mp4") as film:
        film.write(save_scene("scene.png", Pose(150, 120)))
    Path("other.edgel").write_bytes(Path(model).read_bytes())
    Path("labels.json").write_text(json.dumps({"images": [], "annotations": []}))
    before = visible(Path())
    for command, name in (("track", "film.mp4"), ("find", "other.edgel"), ("find", "labels.json")):
        assert "would replace" in edgel(command, model, "scene.png", "-o", name, status=1).err
    assert "would replace" in edgel("learn", "part.png", "-o", "labels.json", status=1).err
    assert visible(Path()) == before


@pytest.mark.parametrize(
    "words",
    [
        "jumps frame.png -o a.png --overlay a.jpg --probability p.npy --creases c.pgm",
        "segment frame.png -o a.npy --overlay a.tiff",
        "clean frame.png -o a.png --overlay a.webp",
        "noise frame.png -o a.json --plot a.svg",
        "find part.edgel part.png -o a.json --coco c.json --overlay a.png",
        "track part.edgel part.png -o a.txt --video a.mp4",
        "learn part.png -o part.edgel",
    ],
)
def test_a_command_may_replace_its_own_outputs(edgel, model, frame, words):
    frame()
    edgel(*words.split())
    first = visible(Path())
    Path(".edgel-partial-0.mp4").write_bytes(b"left by a killed run")
    edgel(*words.split())
    assert sorted(visible(Path())) == sorted(first)


@pytest.mark.parametrize("command", ["find", "track"])
def test_rows_are_not_streamed_into_a_write_protected_file(edgel, model, command):
    Path("rows.jsonl").write_text("earlier")
    Path("rows.jsonl").chmod(0o444)
    ran = edgel(command, model, "part.png", "-o", "rows.jsonl", "--overwrite", status=1)
    assert "rows.jsonl: cannot write: it is write-protected" in ran.err
    assert Path("rows.jsonl").read_text() == "earlier"


POINTS = "u,v,x,y\n0,0,0,0\n90,0,30,0\n90,90,30,30\n0,90,0,30\n"
TEXT_COMMANDS = (
    "find part.edgel scene.png -o",
    "inspect part.edgel scene.png -o",
    "noise frame.png -o",
    "plane points.csv -o",
)


@pytest.mark.parametrize("name", ["out.json", "out.txt"])
@pytest.mark.parametrize("words", [*TEXT_COMMANDS, "find part.edgel scene.png --coco"])
def test_text_is_replaced_only_by_its_like(edgel, frame, model, words, name):
    frame(), save_scene("scene.png", Pose(100, 100)), Path("points.csv").write_text(POINTS)
    command = [*words.replace("part.edgel", str(model)).split(), name]
    edgel(*command), edgel(*command)
    other = '{"format": "edgel-noise"}' if "plane" in words else '{"format": "edgel plane"}'
    for text in POINTS, "525 0 319.5\n0 525 239.5\n0 0 1\n", '{"fx": 1} // by OpenCV', other:
        Path(name).write_text(text)
        assert "would replace" in edgel(*command, status=1).err
        assert Path(name).read_text() == text


def test_a_grey_photograph_and_a_users_plot_are_no_outputs_of_ours(edgel, frame):
    frame()
    picture = np.random.default_rng(0).integers(0, 256, (30, 30), np.uint8)
    Path("other").mkdir(), Image.fromarray(picture).save("other/grey.png"), imsave("plot.png", picture)
    assert "a photograph" in edgel("clean", "frame.png", "-o", "other/grey.png", status=1).err
    assert "a photograph" in edgel("noise", "frame.png", "--plot", "plot.png", status=1).err
    for name in ("own.png", "own.svg", "own.jpg", "own.pdf") * 2:
        edgel("noise", "frame.png", "--plot", name)


@pytest.mark.parametrize("name", ["loop", "loop.png", "loop/a.png"])
def test_an_output_that_links_to_itself_gets_one_line(edgel, frame, name):
    frame(), Path("loop").symlink_to("loop"), Path("loop.png").symlink_to("loop.png")
    (line,) = edgel("jumps", "frame.png", "-o", name, status=1).err.splitlines()
    assert "cannot write" in line
