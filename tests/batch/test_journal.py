import shutil
from functools import partial
from pathlib import Path

import pytest
from PIL import Image

from tests.cli.running import finished, started, visible, wait_for


def test_only_unchanged_work_is_reused(edgel, frame):
    for number in range(4):
        frame(f"in/{number}.png", number)
    Path("camera.txt").write_text("100 100 64 48")
    run = partial(edgel, "jumps", "in", "-o", "out", "--json", "--camera", "camera.txt")
    first, second = run(), run()
    assert "4 of them by an earlier run" in second.err
    assert first.out == second.out
    frame("in/0.png", 30)
    Path("out/1.png").write_bytes(b"spoilt")
    Path("out/2.png").unlink()
    assert "1 of them by an earlier run" in run().err
    Path("camera.txt").write_text("200 200 64 48")
    for extra in ([], ["--noise", "5"], ["--noise", "5", "--overlay", "pictures"]):
        assert "earlier run" not in run(*extra).err


def test_a_run_killed_with_signal_9_resumes_and_is_tidied(edgel, many):
    edgel("jumps", "in", "-o", "whole")
    with started("jumps", "in", "-o", "out"):
        wait_for(lambda: finished("out") >= 10)
    done = finished("out")
    assert done < many
    Path("out/.edgel-partial-0.png").write_bytes(b"half a file")
    assert f"{many} frames done, {done} of them by an earlier run" in edgel("jumps", "in", "-o", "out").err
    assert visible(Path("out")) == visible(Path("whole"))


@pytest.fixture
def two(frame):
    for number in range(2):
        frame(f"depth/{number}.png", number)


@pytest.mark.parametrize("frames", ["depth", "depth/1.png"])
def test_files_that_no_batch_wrote_are_replaced_only_on_request(edgel, two, frames):
    Path("rgb").mkdir()
    Image.new("RGB", (128, 96), "teal").save("rgb/1.png")
    before = visible(Path("rgb"))
    [line] = edgel("jumps", frames, "-o", "rgb", status=1).err.splitlines()
    assert "rgb/1.png" in line
    assert "--overwrite" in line
    assert visible(Path("rgb")) == before
    edgel("jumps", frames, "-o", "rgb", "--overwrite")
    assert Image.open("rgb/1.png").mode == "L"
    edgel("jumps", frames, "-o", "rgb", "--noise", "9")


def test_an_output_that_the_user_changed_is_theirs(edgel, two):
    edgel("jumps", "depth", "-o", "out")
    Image.open("out/0.png").rotate(180).save("out/0.png")
    before = visible(Path("out"))
    assert "has changed" in edgel("jumps", "depth", "-o", "out", status=1).err
    assert visible(Path("out")) == before


def test_the_records_follow_a_folder_that_is_copied_or_named_by_another_option(edgel, two):
    edgel("jumps", "depth", "-o", "masks", "--overlay", "seen")
    shutil.copytree("seen", "copy", copy_function=shutil.copyfile)
    edgel("segment", "depth", "--overlay", "copy")
    assert visible(Path("copy")) != visible(Path("seen"))


def test_cleaned_frames_are_not_replaced_by_masks(edgel, two):
    edgel("clean", "depth", "-o", "out")
    assert "cleaned depth" in edgel("jumps", "depth", "-o", "out", status=1).err


def test_write_protection_holds_against_overwrite_and_does_not_stop_a_resume(edgel, two):
    edgel("jumps", "depth", "-o", "out")
    Path("out/0.png").chmod(0o444)
    Path("out/1.png").chmod(0o600)
    assert "2 of them by an earlier run" in edgel("jumps", "depth", "-o", "out").err
    before = visible(Path("out"))
    assert "write-protected" in edgel("segment", "depth", "-o", "out", "--overwrite", status=1).err
    assert [visible(Path("out"))[name] == before[name] for name in ("0.png", "1.png")] == [True, False]
    assert Path("out/1.png").stat().st_mode & 0o777 == 0o600
