import json
import signal
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

from edgel import load_model
from edgel.io.depth import write_depth
from edgel.io.video import VideoWriter, read_video
from edgel.samples.parts import PARTS, Pose, scene, table
from tests.cli.running import EDGEL, wait_for

PART = PARTS["latch"]


def save_scene(name, pose, seed=0, part=PART):
    Path(name).parent.mkdir(exist_ok=True)
    image = scene(part, seed, poses=[pose], size=(320, 240)).image
    Image.fromarray(image).save(name)
    return image


def pose_of(record):
    return [record[name] for name in ("x", "y", "angle", "scale")]


@pytest.fixture
def model(edgel):
    Image.fromarray(PART.picture()).save("part.png")
    edgel("learn", "part.png", "-o", "part.edgel")
    return "part.edgel"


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
    assert match["model"] == 1
    assert pose_of(match) == pytest.approx([160, 120, -60, 1], abs=0.1)


def test_a_picture_finds_its_part_in_depth(edgel, model):
    depth, [pose] = table([PART], seed=2)
    write_depth("table.png", depth)
    [match] = edgel("find", model, "table.png", "--depth", "--json").records
    assert pose_of(match) == pytest.approx([pose.x, pose.y, pose.angle, pose.scale], abs=1.5)


def test_from_coco_labels_to_ap_and_coco_results(edgel):
    labels = {"images": [], "annotations": [], "categories": [{"id": 7, "name": "latch"}]}
    for number in range(5):
        x, y = 110 + 20 * number, 140 - 10 * number
        save_scene(f"images/{number}.png", Pose(x, y), number)
        labels["images"].append({"id": 100 + number, "file_name": f"images/{number}.png"})
        box = [x - 55, y - 48, 110, 96]
        labels["annotations"].append({"id": number, "image_id": 100 + number, "category_id": 7, "bbox": box})
    Path("labels.json").write_text(json.dumps(labels))
    assert "from 4 examples" in edgel("learn", "labels.json", "--limit", 4, "-o", "kind.edgel").err
    assert edgel("eval", "kind.edgel", "labels.json", "--json", "--plot", "pr.png").records[0]["AP"] > 0.95
    edgel("find", "kind.edgel", "images", "--coco", "found.json", "--ids", "labels.json", "--limit", 1)
    results = json.loads(Path("found.json").read_text())
    assert [(row["image_id"], row["category_id"]) for row in results] == [(100 + n, 7) for n in range(5)]
    edgel("show", "kind.edgel")
    assert np.array(Image.open("kind.edgel.png")).std() > 10


def test_track_writes_mot_rows_from_frames_and_json_from_a_video(edgel, model):
    with VideoWriter("film.mp4") as film:
        for number in range(12):
            film.write(save_scene(f"frames/{number}.png", Pose(100 + 5 * number, 120, 2 * number)))
    Path("frames/5.png").write_bytes(b"")
    edgel("track", model, "frames", "-o", "tracks.csv", "--video", "seen.mp4", status=1)
    rows = np.loadtxt("tracks.csv", delimiter=",")
    assert rows[:, :2].tolist() == [[frame, 1] for frame in range(1, 13) if frame != 6]
    assert rows[0, 2:6] == pytest.approx([37.5, 57.5, 128, 128], abs=0.5)
    assert len(list(read_video("seen.mp4"))) == 11
    records = edgel("track", model, "film.mp4", "--json").records
    assert [record["x"] for record in records] == pytest.approx(list(range(100, 160, 5)), abs=0.5)


def test_an_interrupted_track_keeps_its_rows(edgel, model):
    save_scene("frames/0.png", Pose(150, 120))
    edgel("track", model, "frames")
    for number in range(1, 200):
        Path(f"frames/{number}.png").hardlink_to("frames/0.png")
    # A shell's background jobs ignore Ctrl-C, and pass that on.
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    command = [*EDGEL, "track", model, "frames", "-o", "t.csv"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, preexec_fn=listen) as run:
        wait_for(lambda: Path("t.csv").exists() and Path("t.csv").read_text().count("\n") >= 50)
        run.send_signal(signal.SIGINT)
        assert b"Traceback" not in run.stderr.read()
    frames = np.loadtxt("t.csv", delimiter=",")[:, 0]
    assert run.returncode != 0
    assert frames.tolist() == list(range(1, len(frames) + 1))
    assert 50 <= len(frames) < 200


def test_the_three_real_clips(edgel, data):
    edgel("learn", data / "shape/industrial_fipm/Dst8.png", "-o", "clip.edgel")
    assert len(edgel("find", "clip.edgel", data / "shape/industrial_fipm/Src8.png", "--json").records) == 3


def test_the_demo_runs_twice_and_spares_other_files(edgel):
    for _ in range(2):
        out = edgel("demo", "my demo").out
    assert "edgel find 'my demo/part.edgel' 'my demo/scene.png'" in out
    assert len(list(Path("my demo").glob("*-overlay.png"))) == 3
    assert len(edgel("find", "my demo/part.edgel", "my demo/scene.png", "--json").records) == 3
    Path("part.png").write_bytes(b"mine")
    assert "overwrite" in edgel("demo", ".", status=1).err


def test_a_study_writes_its_figure_and_report(edgel):
    assert "sobel: agrees" in edgel("study", "sobel", "-o", "out").out
    assert sorted(path.name for path in Path("out").iterdir()) == ["sobel.md", "sobel.png"]
    assert "choose from" in edgel("study", "nonsense", "-o", "out", status=1).err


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


def test_a_mask_turns_with_its_photograph(edgel):
    upright = Image.fromarray(save_scene("scene.png", Pose(100, 90)))
    mask = Image.fromarray(PART.cover(Pose(100, 90), (320, 240)) > 0.5)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    upright.rotate(90, expand=True).save("phone.png", exif=exif)
    mask.rotate(90, expand=True).save("mask.png")
    edgel("learn", "phone.png", "--mask", "mask.png", "--origin", "100,90", "-o", "part.edgel")
    [match] = edgel("find", "part.edgel", "scene.png", "--json").records
    assert pose_of(match) == pytest.approx([100, 90, 0, 1], abs=0.1)


def test_a_folder_of_masks_gives_the_boxes_however_the_pictures_are_named(edgel):
    Path("masks").mkdir()
    for number in range(3):
        pose = Pose(100 + 40 * number, 120)
        save_scene(f"images/Part{number}.png", pose, number)
        Image.fromarray(PART.cover(pose, (320, 240)) > 0.5).save(f"masks/part{number}_mask.png")
    edgel("learn", "images", "--mask", "masks", "-o", "folder.edgel")
    edgel("learn", "images/*.png", "--mask", "masks", "-o", "pattern.edgel")
    assert load_model("folder.edgel").box == load_model("pattern.edgel").box
    assert load_model("folder.edgel").box[2] < 128
