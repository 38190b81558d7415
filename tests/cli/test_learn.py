import json
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from PIL import ExifTags, Image

from edgel import learn, load_model, read_image
from edgel.samples.parts import Pose, scene
from tests.cli.scenes import PART, pose_of, save_scene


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


def two_parts():
    poses = [Pose(80, 120), Pose(235, 110)]
    Image.fromarray(scene([PART, PART], poses=poses, size=(320, 240)).image).save("two.png")
    numbers = sum(number * (PART.cover(pose, (320, 240)) > 0.5) for number, pose in enumerate(poses, 1))
    Image.fromarray(numbers.astype(np.uint8)).save("numbers.png")
    return numbers


def test_one_mask_gives_its_own_centre(edgel):
    save_scene("scene.png", Pose(100, 90))
    mask = PART.cover(Pose(100, 90), (320, 240)) > 0.5
    Image.fromarray(mask).save("mask.png")
    edgel("learn", "scene.png", "--mask", "mask.png", "-o", "part.edgel")
    rows, columns = np.nonzero(mask)
    middle = [(columns.min() + columns.max()) / 2, (rows.min() + rows.max()) / 2]
    [match] = edgel("find", "part.edgel", "scene.png", "--json").records
    assert pose_of(match)[:2] == pytest.approx(middle, abs=0.1)


def test_a_numbered_mask_is_several_examples_unless_a_box_chooses(edgel):
    numbers = two_parts()
    said = edgel("learn", "two.png", "--mask", "numbers.png", "--rigid", "-o", "both.edgel").err
    assert "read as masks; 2 examples in 1 picture" in said
    assert load_model("both.edgel").box[2] < 128
    assert len(learn([read_image("two.png")], masks=[numbers], deformable=False).examples) == 2
    edgel("learn", "two.png", "--mask", "numbers.png", "--box", "10,50,200,140", "-o", "one.edgel")
    [match] = load_model("one.edgel").find(read_image("two.png"), region=(0, 0, 160, 240), limit=1)
    assert match.outline[:, 0].max() < 145


def test_a_drawing_takes_its_own_units_and_no_box(edgel):
    Path("part.svg").write_text(
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 9 9"><path d="M1 1H5V2H2V4H1Z"/></svg>'
    )
    assert "101.60x76.20 mm" in edgel("learn", "part.svg", "--unit", "in", "--mirror", "-o", "a.edgel").err
    assert load_model("a.edgel").mirror
    assert "--box" in edgel("learn", "part.svg", "--box", "0,0,9,9", "-o", "a.edgel", status=1).err


def test_pick_says_that_there_is_no_display(edgel):
    matplotlib.use("agg")
    save_scene("scene.png", Pose(100, 90))
    assert "needs a display" in edgel("learn", "scene.png", "--pick", "-o", "a.edgel", status=1).err
    assert not Path("a.edgel").exists()
