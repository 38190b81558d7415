import json
import signal
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from edgel.io.depth import write_depth
from edgel.io.video import read_video
from edgel.samples.parts import PARTS, Pose, table
from tests.cli.running import started, visible, wait_for
from tests.cli.scenes import PART, pose_of, save_scene
from tests.io.samples import bag, image_message


def test_find_prints_json_or_a_table_and_its_ranges(edgel, model):
    save_scene("scene.png", Pose(150, 110, 37, 1.15))
    ran = edgel("find", model, "scene.png", "--json", "--overlay", "seen.png", "-o", "found.jsonl")
    [match] = ran.records
    assert pose_of(match) == pytest.approx([150, 110, 37, 1.15], abs=0.1)
    assert np.shape(match["covariance"]) == (4, 4)
    assert "scales 0.8 to 1.25 and every angle" in ran.err
    assert Path("found.jsonl").read_text() == ran.out
    assert np.ptp(np.array(Image.open("seen.png")), axis=2).any()
    header, row = edgel("find", model, "scene.png").out.splitlines()
    assert header.split()[:3] == ["x", "y", "angle"]
    assert float(row.split()[2]) == pytest.approx(37, abs=0.1)


@pytest.mark.parametrize("option", [("--angles", "-20,20"), ("--region", "0,0,60,60"), ("--scales", "0.8")])
def test_find_keeps_to_the_ranges(edgel, model, option):
    save_scene("scene.png", Pose(150, 110, 90, 1.2))
    assert edgel("find", model, "scene.png", *option).out == ""


def test_wrong_ranges_are_refused(edgel, model):
    assert "LOW,HIGH" in edgel("find", model, "part.png", "--angles", "a,b", status=1).err
    assert "low to high" in edgel("find", model, "part.png", "--scales", "2,1", status=1).err


def test_a_polygon_and_a_second_model(edgel, model):
    other = PARTS["clip"]
    np.savetxt("clip.txt", other.rings[0])
    edgel("learn", "clip.txt", "--polygon", "--origin", "0,0", "-o", "clip.edgel")
    save_scene("scene.png", Pose(160, 120, -60), part=other)
    [match] = edgel("find", model, "scene.png", "--also", "clip.edgel", "--json").records
    assert (match["model"], match["model_file"]) == (1, "clip.edgel")
    assert pose_of(match) == pytest.approx([160, 120, -60, 1], abs=0.1)


def test_a_picture_finds_its_part_in_depth(edgel, model):
    depth, [pose] = table([PART], seed=2)
    write_depth("table.png", depth)
    [match] = edgel("find", model, "table.png", "--depth", "--json").records
    assert pose_of(match) == pytest.approx([pose.x, pose.y, pose.angle, pose.scale], abs=1.5)


def test_the_three_real_clips(edgel, data):
    edgel("learn", data / "shape/industrial_fipm/Dst8.png", "-o", "clip.edgel")
    assert len(edgel("find", "clip.edgel", data / "shape/industrial_fipm/Src8.png", "--json").records) == 3


def test_a_search_that_reads_nothing_keeps_earlier_results(edgel, model):
    for name in ("found.jsonl", "coco.json"):
        Path(name).write_text("earlier")
    edgel("find", model, "a.png", "b.png", "-o", "found.jsonl", "--coco", "coco.json", status=1)
    assert Path("found.jsonl").read_text() == Path("coco.json").read_text() == "earlier"


def test_an_output_holds_what_its_name_says(edgel, model):
    save_scene("scene.png", Pose(150, 120))
    assert ".jsonl" in edgel("find", model, "scene.png", "-o", "found.csv", status=1).err
    edgel("find", model, "scene.png", "-o", "a.png", "--overlay", "b.png", status=1)
    edgel("track", model, "scene.png", "-o", "seen.mp4")
    assert len(list(read_video("seen.mp4"))) == 1


def test_depth_is_not_taken_for_a_photograph_in_silence(edgel, model, frame):
    np.savez("frame.npz", depth=frame())
    assert "give --depth" in edgel("find", model, "frame.png").err
    assert "give --depth" not in edgel("find", model, "frame.png", "--depth").err
    assert "give --depth" not in edgel("find", model, "*.npz").err


def test_a_camera_does_not_turn_a_16_bit_photograph_into_depth(edgel, model):
    Image.fromarray(save_scene("8.png", Pose(150, 110, 37)).astype(np.uint16) * 256).save("16.png")
    ran = edgel("find", model, "16.png", "--camera", "300,300,160,120", "--json")
    assert ran.records == edgel("find", model, "16.png", "--json").records
    assert pose_of(ran.records[0]) == pytest.approx([150, 110, 37, 1], abs=0.1)
    assert "--camera is used for depth only" in ran.err


def test_an_interrupted_find_keeps_its_rows(edgel, model):
    save_scene("in/0.png", Pose(150, 120))
    edgel("find", model, "in")
    for number in range(1, 500):
        Path(f"in/{number}.png").hardlink_to("in/0.png")
    with started("find", model, "in", "-o", "out/m.jsonl") as run:
        wait_for(lambda: Path("out/m.jsonl").exists() and Path("out/m.jsonl").read_text().count("\n") >= 3)
        run.send_signal(signal.SIGINT)
        run.communicate()
    images = [json.loads(line)["image"] for line in Path("out/m.jsonl").read_text().splitlines()]
    assert 3 <= len(images) < 500
    assert images == [f"in/{number}.png" for number in range(len(images))]
    assert list(visible(Path("out"))) == ["m.jsonl"]


def test_on_a_plane_the_pose_and_its_doubt_come_in_millimetres(edgel, metric_model):
    save_scene("scene.png", Pose(170, 110, 30), seed=1)
    command = ["find", metric_model, "scene.png"]
    assert "give --plane, or the scale" in edgel(*command, status=1).err
    [match] = edgel(*command, "--plane", "plane.json", "--json").records
    assert match["world"] == pytest.approx([85, 55, -30], abs=0.2)
    header, row = map(str.split, edgel(*command, "--plane", "plane.json").out.splitlines())
    columns = dict(zip(header, row, strict=True))
    assert float(columns["y_mm"]) == pytest.approx(55, abs=0.1)
    assert float(columns["sd_x_mm"]) == pytest.approx(match["world_covariance"][0][0] ** 0.5, abs=1e-3)
    assert "overwrite an input" in edgel(*command, "--plane", "plane.json", "-o", "plane.json", status=1).err


def test_tilt_finds_a_foreshortened_part(edgel, model):
    Image.fromarray(save_scene("scene.png", Pose(160, 120))).resize((240, 240)).save("scene.png")
    [match] = edgel("find", model, "scene.png", "--tilt", 45, "--angles", "-20,20", "--json").records
    assert np.diag(match["homography"])[:2] / match["homography"][2][2] == pytest.approx([0.75, 1], abs=0.03)


def test_a_recordings_results_have_its_time_stamps(edgel, model):
    depth, _ = table([PART], seed=2)
    kind, fields = image_message(np.nan_to_num(depth.z), "32FC1")
    bag(Path("run.bag"), [("/depth", (kind, fields | {"stamp": (second, 500_000_000)})) for second in (7, 8)])
    for command in (["jumps"], ["find", model], ["track", model]):
        assert [record["time"] for record in edgel(*command, "run.bag", "--json").records] == [7.5, 8.5]
