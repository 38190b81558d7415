import numpy as np
import pytest

from edgel import EdgelError
from edgel.io.video import VideoWriter, read_video
from tests.io.samples import box_mask, photograph, video

COLOURS = [(20 * n, 200 - 10 * n, 90) for n in range(12)]


def flat(colour, shape=(33, 47)):
    return np.full((*shape, 3), colour, np.uint8)


@pytest.mark.parametrize("suffix", [".mp4", ".MOV", ".mkv", ".avi", ".webm"])
def test_frames_of_odd_size_come_back_in_order(tmp_path, suffix):
    path = tmp_path / f"пример 100%d{suffix}"
    with VideoWriter(path, 12.5) as writer:
        for colour in COLOURS:
            writer.write(flat(colour))
        assert not path.exists()
    frames = read_video(path)
    assert (frames.count, frames.rate) == (12, 12.5)
    np.testing.assert_allclose(list(frames), [flat(colour, (34, 48)) for colour in COLOURS], atol=6)


def test_ctrl_c_leaves_a_playable_file(tmp_path):
    with pytest.raises(KeyboardInterrupt), VideoWriter(tmp_path / "a.mp4") as writer:
        for _ in range(5):
            writer.write(flat(9)[..., 0])
        raise KeyboardInterrupt
    assert len(list(read_video(tmp_path / "a.mp4"))) == 5


@pytest.mark.parametrize(
    ("frames", "message"),
    [([], "no frames"), ([flat(0), flat(0, (8, 8))], "47x33.*8x8"), ([flat(0) / 2], "uint8")],
)
def test_an_error_leaves_no_file(tmp_path, frames, message):
    with pytest.raises(EdgelError, match=f"a.mp4: .*{message}"), VideoWriter(tmp_path / "a.mp4") as writer:
        for frame in frames:
            writer.write(frame)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_the_display_matrix_turns_and_then_mirrors(tmp_path, turns, mirrored):
    path = video(
        tmp_path / "a.mp4", [np.dstack([box_mask() * np.uint8(255)] * 3)], display=(90 * turns, mirrored)
    )
    expected = np.rot90(box_mask(), turns)[:, :: -1 if mirrored else 1]
    np.testing.assert_array_equal(next(read_video(path))[..., 1] > 128, expected)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts", ".flv", ".mov"])
@pytest.mark.parametrize("start", [7, 600])
def test_a_video_that_starts_late_is_whole(tmp_path, suffix, start):
    frames = read_video(video(tmp_path / f"a{suffix}", [photograph()] * 20, start=start))
    assert (frames.count, len(list(frames))) == (pytest.approx(20, abs=2), 20)


def test_frames_that_an_edit_list_hides_are_not_missed(tmp_path):
    frames = read_video(video(tmp_path / "a.mp4", [photograph()] * 30, start=-12))
    assert frames.count == len(list(frames)) == 18


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_a_truncated_video_ends_in_an_error(tmp_path, name):
    frames = [np.roll(photograph(), n, axis=1) ^ (7 * n) for n in range(30)]
    path = video(tmp_path / name, frames, "mpeg4", options={"movflags": "faststart"})
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(EdgelError, match=f"{name}: truncated"):
        list(read_video(path))


def test_a_playlist_cannot_open_other_files(tmp_path):
    video(tmp_path / "real.mp4", [photograph()])
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile real.mp4\n")
    with pytest.raises(EdgelError, match="not a video"):
        read_video(tmp_path / "a.mp4")


def test_a_name_is_never_a_protocol(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    video(tmp_path / "real.mp4", [photograph()] * 2).rename("concat:a.mp4")
    assert len(list(read_video("concat:a.mp4"))) == 2


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_pixels_are_made_square_before_the_frame_is_turned(tmp_path, suffix):
    frames = [np.dstack([box_mask() * np.uint8(255)] * 3)]
    path = video(tmp_path / f"a{suffix}", frames, display=(90, False), aspect=2)
    np.testing.assert_array_equal(
        next(read_video(path))[..., 1] > 128, np.rot90(box_mask().repeat(2, axis=1))
    )
