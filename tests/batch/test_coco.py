import json
from pathlib import Path

import pytest
from PIL import Image

from edgel import EdgelError
from edgel.batch.coco import CocoIds
from edgel.batch.inputs import Source


def ids_of(ids, image, model=0):
    result = ids.result({"image": image, "model": model, "box": [0, 0, 1, 1], "score": 1})
    return result["image_id"], result["category_id"]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["000007.png", "8.png"], [7, 8]),
        (["7.png", "007.png", "8.png"], ["7", "007", "8"]),
        (["a/0.png", "b/0.png"], ["a/0", "b/0"]),
        (["0.png", "0.jpg"], ["0-png", "0-jpg"]),
    ],
)
def test_each_image_has_an_id_of_its_own(names, expected):
    ids = CocoIds([Source(Path(name)) for name in names], [Path("part.edgel")], None, ())
    assert [ids_of(ids, name) for name in names] == [(id, 1) for id in expected]


@pytest.fixture
def labelled(tmp_path, monkeypatch):
    """Gives the ids for one image, from labels of bottles (44) and cups (47)."""
    monkeypatch.chdir(tmp_path)
    Image.new("L", (40, 30)).save("a.png")
    labels = {
        "images": [{"id": 12, "file_name": "a.png"}],
        "categories": [{"id": 44, "name": "bottle"}, {"id": 47, "name": "cup"}],
        "annotations": [{"id": n, "image_id": 12, "category_id": n, "bbox": [1, 1, 9, 9]} for n in (44, 47)],
    }
    Path("c.json").write_text(json.dumps(labels))

    def make(models, categories=(), image="a.png"):
        return CocoIds(
            [Source(Path(image))], [Path(f"{m}.edgel") for m in models], Path("c.json"), categories
        )

    return make


@pytest.mark.parametrize(
    ("models", "categories", "expected"),
    [
        (["x", "y"], [], [44, 47]),
        (["Cup", "y"], [], [47, 44]),
        (["cup"], [], [47]),
        (["x", "y"], ["47", "bottle"], [47, 44]),
    ],
)
def test_each_model_has_its_category(labelled, models, categories, expected):
    ids = labelled(models, categories)
    assert [ids_of(ids, "a.png", index) for index in range(len(models))] == [(12, id) for id in expected]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["x"],), "give --category"),
        ((["x", "y"], ["cup"]), "once for each model"),
        ((["x"], ["plate"]), "no category 'plate'"),
        ((["cup"], [], "b.png"), "no id"),
    ],
)
def test_ids_are_never_guessed(labelled, arguments, message):
    with pytest.raises(EdgelError, match=message):
        labelled(*arguments)


def test_a_test_set_needs_no_annotations(tmp_path):
    Image.new("L", (9, 9)).save(tmp_path / "a.png")
    document = {"images": [{"id": 7, "file_name": "a.png"}], "categories": [{"id": 3, "name": "nut"}]}
    (tmp_path / "info.json").write_text(json.dumps(document))
    ids = CocoIds([Source(tmp_path / "a.png")], [Path("nut.edgel")], tmp_path / "info.json", [])
    assert ids_of(ids, str(tmp_path / "a.png")) == (7, 3)
