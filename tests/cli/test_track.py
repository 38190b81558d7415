import signal
from pathlib import Path

import numpy as np
import pytest

from edgel.io.video import VideoWriter, read_video
from edgel.samples.parts import Pose
from tests.cli.running import started, wait_for
from tests.cli.scenes import save_scene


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


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_track_keeps_its_rows_and_its_video(edgel, model, stop):
    save_scene("frames/0.png", Pose(150, 120))
    edgel("track", model, "frames")
    for number in range(1, 500):
        Path(f"frames/{number}.png").hardlink_to("frames/0.png")
    with started("track", model, "frames", "-o", "t.csv", "--video", "seen.mp4") as run:
        wait_for(lambda: Path("t.csv").exists() and Path("t.csv").read_text().count("\n") >= 10)
        run.send_signal(stop)
        assert "Traceback" not in run.communicate()[1]
    frames = np.loadtxt("t.csv", delimiter=",")[:, 0]
    assert run.returncode == 128 + stop
    assert frames.tolist() == list(range(1, len(frames) + 1))
    assert len(frames) - 1 <= len(list(read_video("seen.mp4"))) <= len(frames) < 500


def test_tracks_on_a_plane_are_in_millimetres(edgel, metric_model):
    for number in range(3):
        save_scene(f"frames/{number}.png", Pose(140 + 6 * number, 120))
    command = ["track", metric_model, "frames", "--plane", "plane.json", "--exact"]
    records = edgel(*command, "--json").records
    assert [record["world"][0] for record in records] == pytest.approx([70, 73, 76], abs=0.1)
    assert records[0]["model_file"] == metric_model
    rows = np.loadtxt(edgel(*command).out.splitlines(), delimiter=",")
    assert rows[-1, 7:] == pytest.approx([76, 60, 0], abs=0.1)
