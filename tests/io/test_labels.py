import json
from base64 import b64encode

import numpy as np
import pytest
from faster_coco_eval.core import mask as peer
from PIL import Image, ImageOps
from skimage.measure import points_in_poly

from edgel import EdgelError
from edgel.io.labels import read_examples, read_labels, read_polygon
from edgel.io.labels.objects import fill
from edgel.io.photos import write_image
from tests.io.samples import BOX, CORNERS, LABEL_FILES, box_mask, coco, two_photographs


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    return path


def boxes(labelled):
    return {image.path.name: [tuple(np.round(one.box, 6)) for one in image.objects] for image in labelled}


@pytest.mark.parametrize("windows", [False, True])
@pytest.mark.parametrize("name", LABEL_FILES)
def test_every_format_gives_the_same_example(tmp_path, name, windows):
    text = "\ufeff" + LABEL_FILES[name].replace("\n", " \r\n\r\n") if windows else LABEL_FILES[name]
    path = put(two_photographs(tmp_path) / (name.upper() if windows else name), text)
    for source in (path, tmp_path):
        (image,), (box,), (mask,) = read_examples(source)
        assert image.shape == (48, 64, 3)
        assert box == pytest.approx(BOX)
        np.testing.assert_array_equal(mask, box_mask() if name.endswith("json") else None)


@pytest.mark.parametrize("name", LABEL_FILES)
def test_images_kept_elsewhere(tmp_path, name):
    pictures, labels = (
        two_photographs(tmp_path / "x" / "y"),
        put(tmp_path / "notes" / name, LABEL_FILES[name]),
    )
    for source in (labels, labels.parent):
        assert boxes(read_labels(source, images=pictures))["a.png"] == [BOX]
    with pytest.raises(EdgelError, match="give the images' folder"):
        read_labels(labels)


@pytest.mark.parametrize(
    ("labels", "pictures", "name", "source"),
    [
        ("annotations/instances_val2017.json", "val2017", "coco.json", "annotations/instances_val2017.json"),
        ("Annotations/a.xml", "JPEGImages", "a.xml", "."),
        ("labels/train/a.txt", "images/train", "a.txt", "."),
        ("labels/train/a.txt", "images/train", "a.txt", "labels/train"),
        ("train/labels/a.txt", "train/images", "a.txt", "train/images"),
    ],
)
def test_usual_layouts(tmp_path, labels, pictures, name, source):
    two_photographs(tmp_path / pictures)
    put(tmp_path / labels, LABEL_FILES[name])
    assert boxes(read_labels(tmp_path / source))["a.png"] == [BOX]


def test_categories_crowds_and_empty_images(tmp_path):
    document = coco()
    document["categories"].append({"id": 5, "name": "Nut"})
    document["annotations"] += [
        {"image_id": 7, "category_id": 5, "bbox": [n, 1, 2, 3], "iscrowd": n // 2} for n in range(3)
    ]
    path = put(two_photographs(tmp_path) / "a.json", document)
    for category in (None, "bolt"):
        with pytest.raises(EdgelError, match="Nut, clip"):
            read_labels(path, category=category)
    for category in ("nut", 5):
        first, second = read_labels(path, category=category)
        assert (first.id, second.id, second.objects) == (7, 8, ())
        assert [(one.category_id, one.ignore) for one in first.objects] == [(5, False), (5, False), (5, True)]
    images, _, _ = read_examples(path, category="nut")
    assert len(images) == 2
    assert images[0] is images[1]


@pytest.mark.parametrize("seed", range(4))
def test_packed_run_lengths_agree_with_a_public_encoder(tmp_path, seed):
    mask = np.random.default_rng(seed).random((48, 64)) < 0.1 * 3**seed
    mask &= box_mask() if seed else True
    packed = peer.encode(np.asfortranarray(mask, np.uint8))
    shape = {"size": [48, 64], "counts": packed["counts"].decode()}
    _, (box,), (found,) = read_examples(
        put(two_photographs(tmp_path) / "a.json", coco(segmentation=shape, bbox=None))
    )
    np.testing.assert_array_equal(found, mask)
    assert box == tuple(peer.toBbox(packed))


def test_a_polygon_covers_the_pixels_whose_centres_it_holds():
    corners = np.random.default_rng(0).uniform(-10, 70, (9, 2))
    centres = np.mgrid[:48, :64][::-1].reshape(2, -1).T + 0.5
    np.testing.assert_array_equal(fill(corners, 64, 48), points_in_poly(centres, corners).reshape(48, 64))


def test_yolo_names_polygons_and_images_without_a_file(tmp_path):
    two_photographs(tmp_path / "images")
    outline = " ".join(map(str, (np.array(CORNERS) / (64, 48)).ravel()))
    put(tmp_path / "labels" / "a.txt", f"0 0,5 0,5 0,1 0,1 0,93\n1 {outline}\n")
    labelled = read_labels(put(tmp_path / "data.yaml", "names:\n  0: nut\n  1: clip\n"), category="clip")
    assert boxes(labelled) == {"a.png": [BOX], "b.png": []}
    np.testing.assert_array_equal(labelled[0].objects[0].mask(64, 48), box_mask())


@pytest.mark.parametrize("line", ["0 20 14 20 12", "clip 0.5 0.5 0.1 0.1", "0 0.5 0.5"])
def test_a_wrong_yolo_line_is_named(tmp_path, line):
    with pytest.raises(EdgelError, match=r"a.txt: line 2: "):
        read_labels(put(two_photographs(tmp_path) / "a.txt", f"\n{line}\n"))


def test_labelme_shapes(tmp_path):
    shapes = [
        {"label": "a", "shape_type": "rectangle", "points": [[30, 20], [10, 8]]},
        {"label": "a", "shape_type": "circle", "points": [[20, 20], [23, 24]]},
        {"label": "a", "shape_type": "point", "points": [[1, 1]]},
        *({"label": "a", "points": np.add(CORNERS, n).tolist(), "group_id": 1} for n in (0, 20)),
    ]
    labelled = read_labels(put(two_photographs(tmp_path) / "a.json", {"shapes": shapes}))
    assert boxes(labelled) == {"a.png": [BOX, (15, 15, 10, 10), (10, 8, 40, 32)]}


def test_crops_in_subfolders_are_categories(tmp_path):
    for category in ("nut", "clip"):
        two_photographs(tmp_path / category)
    found = [(image.path.parent.name, len(image.objects)) for image in read_labels(tmp_path, category="nut")]
    assert found == [("clip", 0), ("clip", 0), ("nut", 1), ("nut", 1)]
    assert read_examples(tmp_path / "clip")[1] == [(0, 0, 64, 48)] * 2


def test_images_with_masks(tmp_path):
    two_photographs(tmp_path / "images")
    write_image(tmp_path / "masks" / "A_mask.bmp", box_mask())
    with pytest.raises(EdgelError, match=r"b.png has no mask"):
        read_labels(tmp_path / "images", masks=tmp_path / "masks")
    write_image(tmp_path / "masks" / "b.png", box_mask() & False)
    assert boxes(read_labels(tmp_path)) == {"a.png": [BOX], "b.png": []}


def test_labels_for_another_size_are_refused(tmp_path):
    write_image(two_photographs(tmp_path) / "a.png", np.zeros((24, 32), np.uint8))
    with pytest.raises(EdgelError, match=r"64x48.*32x24"):
        read_labels(put(tmp_path / "a.json", coco()))


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("label", ["polygon", "runs", "mask", "upright mask"])
def test_exif_turns_image_mask_and_box_alike(tmp_path, label, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    path = two_photographs(tmp_path) / "a.png"
    Image.fromarray(box_mask() * np.uint8(255)).save(path, exif=exif)
    if label.endswith("mask"):
        with Image.open(path) as image:
            write_image(tmp_path / "m.png", ImageOps.exif_transpose(image) if label != "mask" else box_mask())
        (image,), (box,), (mask,) = read_examples(path, masks=tmp_path / "m.png")
    else:
        runs = {"size": [48, 64], "counts": [488, *[12, 36] * 19, 12, 28 + 34 * 48]}
        shape = runs if label == "runs" else [np.ravel(CORNERS).tolist()]
        (image,), (box,), (mask,) = read_examples(put(tmp_path / "a.json", coco(segmentation=shape)))
    x, y, width, height = map(int, box)
    assert (image.shape, width, height) == ((64, 48), 12, 20)
    assert image[y : y + height, x : x + width].all()
    np.testing.assert_array_equal(mask, image > 0)


@pytest.mark.parametrize(
    "content",
    [
        "10 8\n30 8\n30 20\n10 20",
        "\ufeffX;Y\r\n10;8\r\n\r\n30;8 # top\r\n30;20\r\n10;20\r\n",
        "y;x\n8,0;10\n8;30,0\n20;30\n20;10",
        CORNERS,
        {"shapes": [{"points": CORNERS}]},
        [{"x": x, "y": y} for x, y in CORNERS],
    ],
)
def test_a_polygon_file(tmp_path, content):
    assert read_polygon(put(tmp_path / "a", content)).tolist() == CORNERS


@pytest.mark.parametrize("text", ["1 2\n3 4", "1,2\n#N/A,4\n5,6\n7,9", "1 2\n3 nan\n5 6", "{}", " "])
def test_what_is_not_a_polygon(tmp_path, text):
    with pytest.raises(EdgelError, match=r"a.txt: "):
        read_polygon(put(tmp_path / "a.txt", text))


def yolo_set(folder, name, row="0 0.5 0.5 0.25 0.25"):
    write_image(folder / "images" / "train" / f"{name}.png", box_mask())
    put(folder / "labels" / "train" / f"{name}.txt", row)


@pytest.mark.parametrize("given", ["cats.yaml", "cats", "cats/labels/train"])
def test_a_yolo_data_file_is_only_about_the_folders_it_names(tmp_path, given):
    for name in ("bolts", "cats"):
        yolo_set(tmp_path / name, name)
        put(tmp_path / f"{name}.yaml", f"path: {name}\ntrain: images/train\nnames: [{name}]")
    if given.endswith("train"):
        (tmp_path / "cats.yaml").rename(tmp_path / "cats" / "data.yaml")
    (image,) = read_labels(tmp_path / given)
    assert (image.path.name, image.objects[0].category, image.format) == ("cats.png", "cats", "YOLO")


@pytest.mark.parametrize(
    "where", ["path: /gone\ntrain: images/train", "train: ../images/train", "train: a.txt"]
)
def test_a_yolo_data_set_that_has_moved_or_lists_its_images(tmp_path, where):
    yolo_set(tmp_path, "a")
    put(tmp_path / "a.txt", "./images/train/a.png")
    assert boxes(read_labels(put(tmp_path / "d.yaml", f"{where}\nnames: [p]"))) == {
        "a.png": [(24, 18, 16, 12)]
    }


@pytest.mark.parametrize("keypoints", ["0.4 0.4 0.6 0.6", "0.4 0.4 2 0 0 0"])
def test_yolo_keypoints_are_never_read_as_a_polygon(tmp_path, keypoints):
    yolo_set(tmp_path / "x" / "y" / "set", "a", f"0 0.5 0.5 0.25 0.25 {keypoints}")
    data = put(
        tmp_path / "cfg" / "a.yaml", "path: ../x/y/set\ntrain: images/train\nkpt_shape: [2, 2]\nnames: [p]"
    )
    assert boxes(read_labels(data)) == {"a.png": [(24, 18, 16, 12)]}
    with pytest.raises(EdgelError, match="polygons, or boxes with keypoints"):
        read_labels(tmp_path / "x" / "y" / "set")


def embedded(folder, pixels):
    write_image(folder / "scratch.png", pixels)
    data = (folder / "scratch.png").read_bytes()
    (folder / "scratch.png").unlink()
    return b64encode(data).decode()


def test_labelme_masks_and_embedded_pictures(tmp_path):
    triangle = np.tri(10, 12, dtype=bool)
    shape = {
        "label": "p",
        "shape_type": "mask",
        "points": [[20, 30], [31, 39]],
        "mask": embedded(tmp_path, triangle),
    }
    put(
        tmp_path / "x" / "a.json",
        {"shapes": [shape], "imagePath": "a.png", "imageData": embedded(tmp_path, box_mask())},
    )
    (image,), (box,), (mask,) = read_examples(tmp_path)
    np.testing.assert_array_equal(image > 0, box_mask())
    np.testing.assert_array_equal(mask, np.pad(triangle, ((30, 8), (20, 32))))
    assert box == (20, 30, 10, 10)


def test_cvats_masks_are_objects_and_its_turned_boxes_are_turned(tmp_path):
    runs = {"size": [48, 64], "counts": [488, *[12, 36] * 19, 12, 28 + 34 * 48]}
    document = coco(segmentation=runs, iscrowd=1)
    document["annotations"] = crowd = document["annotations"][:1]
    path = two_photographs(tmp_path) / "a.json"
    np.testing.assert_array_equal(read_examples(put(path, document))[2], [box_mask()])
    crowd.append(crowd[0] | {"segmentation": [], "iscrowd": 0, "bbox": [10, 10, 20, 10]})
    assert read_examples(put(path, document))[1] == [(10, 10, 20, 10)]
    for annotation in crowd:
        annotation["attributes"] = {"occluded": False, "rotation": 90}
    np.testing.assert_allclose(read_examples(put(path, document))[1], [BOX, (15, 5, 10, 20)])


def test_the_other_categories_are_kept_apart(tmp_path):
    put(two_photographs(tmp_path) / "a.txt", "0 0.5 0.5 0.25 0.25\n1 0.25 0.25 0.125 0.125")
    image = read_labels(tmp_path, category=0)[0]
    assert [one.box for one in (*image.objects, *image.others)] == [(24, 18, 16, 12), (12, 9, 8, 6)]


@pytest.mark.parametrize(("picture", "mask"), [("images/a.png", "masks/a.png"), ("a.png", "a_mask.png")])
def test_a_mask_of_numbered_instances_is_several_objects(tmp_path, picture, mask):
    numbers = np.zeros((48, 64), np.uint8)
    numbers[:, :9], numbers[20:30, 9:64] = 1, 2
    write_image(tmp_path / picture, box_mask())
    write_image(tmp_path / mask, numbers)
    _, found, masks = read_examples(tmp_path)
    assert found == [(0, 0, 9, 48), (9, 20, 55, 10)]
    np.testing.assert_array_equal(masks, [numbers == 1, numbers == 2])


@pytest.mark.parametrize("name", ["_annotations.csv", "via.json", "boxes.txt", "gt/a.png", "ann/a.mat"])
def test_pictures_with_labels_that_cannot_be_read_are_not_crops(tmp_path, name):
    put(two_photographs(tmp_path) / "README.txt", "Crops.")
    assert {image.format for image in read_labels(tmp_path)} == {"crops"}
    put(tmp_path / name, "{}")
    with pytest.raises(EdgelError, match="looks like labels"):
        read_labels(tmp_path)


@pytest.mark.parametrize("name", ["airplanes.csv", "camera1_boxes.csv", "camera_0.csv", "sheet.ods"])
def test_labels_are_not_taken_for_a_camera_or_a_plane_by_a_part_of_their_name(tmp_path, name):
    write_image(tmp_path / "camera_0.png", np.eye(20, dtype=np.uint8))
    put(tmp_path / "camera_info.yaml", "fx: 1")
    assert len(read_labels(tmp_path)) == 1
    put(tmp_path / name, "1,2,3,4")
    with pytest.raises(EdgelError, match=f"{name} looks like labels"):
        read_labels(tmp_path)


def test_a_boxs_own_rotation_is_applied_and_another_mode_refused(tmp_path):
    write_image(tmp_path / "0.png", np.eye(100, dtype=np.uint8))
    images, box = [{"id": 1, "file_name": "0.png"}], {"image_id": 1, "bbox": [40, 30, 40, 20]}
    sides = "<bndbox><xmin>41</xmin><ymin>31</ymin><xmax>80</xmax><ymax>50</ymax></bndbox>"
    put(tmp_path / "0.xml", f"<annotation><object>{sides}<rotation>90</rotation></object></annotation>")
    for name, more in ("turned", {"rotation": 90}), ("corners", {"bbox_mode": 0}):
        (tmp_path / f"{name}.json").write_text(json.dumps({"images": images, "annotations": [box | more]}))
    for name in "0.xml", "turned.json":
        assert read_labels(tmp_path / name)[0].objects[0].box == pytest.approx((50, 20, 20, 40))
    with pytest.raises(EdgelError, match="bbox_mode"):
        read_labels(tmp_path / "corners.json")
