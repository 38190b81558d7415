import json

import numpy as np
import pytest
from PIL import Image

from edgel import learn
from edgel.draw.defects import GOOD, INKS, REJECTED
from edgel.samples.defects import flawed, photograph
from edgel.samples.parts import PARTS, Pose

POSE, SIZE = Pose(96, 96, 40), (192, 192)


@pytest.fixture
def burr(tmp_path):
    """Saves a model and pictures of a good part, a burred one and none, and gives the burr's place."""
    rng, part = np.random.default_rng(0), PARTS["lever"]
    learn([part.picture()]).save(tmp_path / "part.edgel")
    (tmp_path / "line").mkdir()
    burred = flawed(part, "burr", 3, rng)
    for name, cover in {
        "a": part.cover(POSE, SIZE),
        "b": burred.cover(POSE, SIZE),
        "c": np.zeros(SIZE),
    }.items():
        Image.fromarray(photograph(cover, rng)).save(tmp_path / "line" / f"{name}.png")
    return POSE.apply(np.array([burred.place]))[0]


def inks(path):
    return {colour for _, colour in Image.open(path).getcolors(10**6)}


def test_the_status_tells_good_from_rejected_from_unreadable(edgel, burr, tmp_path):
    assert "part at (96, 96): good" in edgel("inspect", "part.edgel", "line/a.png").out
    assert "extra, 2." in edgel("inspect", "part.edgel", "line/b.png", status=3).out
    edgel("inspect", "part.edgel", "line/b.png", "--tolerance", "4px")
    assert "no part found" in edgel("inspect", "part.edgel", "line/c.png", status=3).out
    assert "1 part found, not 2" in edgel("inspect", "part.edgel", "line/a.png", "--count", 2, status=3).out
    (tmp_path / "line" / "d.png").write_text("no picture")
    edgel("inspect", "part.edgel", "line", status=1)


def test_a_batch_saves_verdicts_and_drawings_and_a_rerun_still_rejects(edgel, burr, tmp_path):
    words = "inspect", "part.edgel", "line", "-o", "all.jsonl", "--overlay", "drawn", "--json"
    edgel(*words, status=3)
    again = edgel(*words, status=3)
    rows = [json.loads(line) for line in (tmp_path / "all.jsonl").read_text().splitlines()]
    assert rows == again.records and "earlier run" in again.err
    assert [(row["good"], len(row["parts"])) for row in rows] == [(True, 1), (False, 1), (False, 0)]
    (defect,) = rows[1]["parts"][0]["defects"]
    assert np.add(defect["box"][:2], np.divide(defect["box"][2:], 2)) == pytest.approx(burr, abs=2.5)
    assert GOOD in inks("drawn/a.png") and inks("drawn/b.png") >= {REJECTED, INKS["extra"]}


def test_a_wrong_tolerance_is_refused_once(edgel, burr):
    ran = edgel("inspect", "part.edgel", "line", "--tolerance", "1mm", status=1)
    assert ran.err.count("\n") == 1 and "plane or from a drawing" in ran.err
