import json
from pathlib import Path

import pytest

from tests.cli.running import visible


def test_results_keep_natural_order_past_bad_files(edgel, frame):
    for number in (1, 2, 10, 11):
        frame(f"in/кадр {number}.PNG", number)
    Path("in/кадр 3.png").write_bytes(b"not a picture")
    ran = edgel("jumps", "in", "absent.png", "-o", "out", "--json", "--threads", 3, status=1)
    assert [record["frame"] for record in ran.records] == [f"in/кадр {n}.PNG" for n in (1, 2, 10, 11)]
    assert "edgel: in/кадр 3.png: " in ran.err
    assert "edgel: absent.png: " in ran.err
    assert "4 frames done; 2 failed" in ran.err
    assert len(visible(Path("out"))) == 4


def test_a_camera_file_may_have_a_record_for_each_frame(edgel, frame):
    frame("in/000003.png")
    frame("in/000004.png")
    records = {n: {"cam_K": [100 + n, 0, 64, 0, 100, 48, 0, 0, 1], "depth_scale": n} for n in (3, 4)}
    Path("scene_camera.json").write_text(json.dumps(records))
    ran = edgel("jumps", "in", "--camera", "scene_camera.json", "--json")
    assert [record["unit"] for record in ran.records] == pytest.approx([0.003, 0.004])


def test_like_failures_in_a_row_are_summed_up_and_the_batch_goes_on(edgel, frame):
    frame("in/10.png")
    for number in (*range(10), 11):
        Path(f"in/{number}.png").touch()
    lines = edgel("jumps", "in", "-o", "out", status=1).err.splitlines()
    assert [line for line in lines if line.startswith("edgel: ")] == [
        *(f"edgel: in/{number}.png: the file is empty" for number in range(3)),
        "edgel: and likewise 7 more frames in a row, up to in/9.png",
        "edgel: in/11.png: the file is empty",
    ]
    assert lines[-1] == "1 frame done; 11 failed."
