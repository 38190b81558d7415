import json
import os
import resource
import signal
import subprocess
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest

from edgel.batch.jobs import Job
from edgel.batch.names import output_names
from edgel.batch.run import LOOK_AHEAD, run_batch
from tests.cli.running import EDGEL, in_a_process, visible, wait_for


def finished(folder):
    return sum(record.stat().st_size > 0 for record in Path(folder).glob(".edgel-done/*"))


@pytest.fixture
def many(frame):
    for number in range(150):
        frame(f"in/{number}.png", number)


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


def test_inputs_of_one_name_get_their_own_outputs(edgel, frame):
    for shift, name in enumerate(["a/0.png", "b/0.png", "b/0.npy"]):
        frame(name, shift)
    edgel("jumps", "*/0.*", "-o", "out")
    outputs = visible(Path("out"))
    assert sorted(outputs) == ["a/0.png", "b/0-npy.png", "b/0-png.png"]
    assert len(set(outputs.values())) == 3


def test_names_differ_even_where_case_does_not_count():
    names = output_names([Path(name) for name in ("x.png", "X.png", "x.npy", "x-png.tif")])
    assert len({name.lower() for name in names}) == 4


def test_outputs_are_kept_out_of_the_inputs_folder(edgel, frame):
    frame("in/0.npy")
    frame("in/1.npy")
    Path("in/0.png").write_bytes(b"its colour picture")
    assert "overwrite" in edgel("jumps", "in/*.npy", "-o", "in", status=1).err
    assert "give a folder" in edgel("jumps", "in/*.npy", "-o", "edges.png", status=1).err
    assert Path("in/0.png").read_bytes() == b"its colour picture"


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


def test_jobs_are_drawn_only_as_they_finish():
    drawn = []

    def jobs():
        for number in range(100):
            drawn.append(number)
            yield Job(str(number), {"number": number}, {})

    for done, outcome in enumerate(run_batch(lambda inputs, *_: dict(inputs), jobs(), threads=2)):
        assert outcome.result == {"number": done}
        assert len(drawn) <= done + 2 * LOOK_AHEAD


def test_a_run_killed_with_signal_9_resumes(edgel, many):
    edgel("jumps", "in", "-o", "whole")
    with subprocess.Popen([*EDGEL, "jumps", "in", "-o", "out"], stderr=subprocess.DEVNULL) as process:
        wait_for(lambda: finished("out") >= 10)
        process.kill()
    done = finished("out")
    assert process.returncode == -signal.SIGKILL
    assert done < 150
    Path("out/.edgel-partial-0.png").write_bytes(b"half a file")
    assert f"150 frames done, {done} of them by an earlier run" in edgel("jumps", "in", "-o", "out").err
    assert visible(Path("out")) == visible(Path("whole"))


def test_a_full_disk_is_reported_and_spoils_nothing(edgel, frame):
    for number in range(3):
        frame(f"in/{number}.png", number)
    edgel("clean", "in", "-o", "out")
    before = visible(Path("out"))
    # Past this size, writes fail just as they do on a full disk.
    no_room = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (2000, 2000))
    ran = in_a_process("clean", "in", "-o", "out", "--unit", "mm", preexec_fn=no_room)
    assert ran.status == 1
    assert ran.err.count("cannot write") == 3
    assert "Traceback" not in ran.err
    assert visible(Path("out")) == before


def test_a_cluster_that_loses_a_worker_gives_the_local_results(edgel, many, tmp_path):
    distributed = pytest.importorskip("distributed")
    Path("in/75.png").write_bytes(b"")
    Path("camera.txt").write_text("100 100 64 48")
    command = ["jumps", "in", "--camera", "camera.txt", "--json"]
    local = edgel(*command, "-o", "local", status=1)
    # The cluster runs in another folder, where the relative names mean nothing.
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    loopback += ["--scheduler-file", "scheduler.json"]

    with ExitStack() as stack:

        def start(*words, **options):
            process = stack.enter_context(subprocess.Popen(words, **options))
            stack.callback(process.kill)
            return process

        dask = partial(start, EDGEL[0], "-m", "dask", cwd=elsewhere, stderr=subprocess.DEVNULL)
        dask("scheduler", "--port", "0", *loopback)
        workers = [dask("worker", "--nthreads", "1", "--no-nanny", *loopback) for _ in range(2)]
        file = str(elsewhere / "scheduler.json")
        with distributed.Client(scheduler_file=file, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            address = client.scheduler.address
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        run = start(*EDGEL, *command, "-o", "remote", "--scheduler", address, **pipes)
        wait_for(lambda: finished("remote") >= 20 or run.poll() is not None)
        os.kill(workers[0].pid, signal.SIGKILL)
        assert finished("remote") < 149
        out, err = run.communicate(timeout=200)

    assert run.returncode == 1
    assert "edgel: in/75.png: the file is empty" in err
    assert out == local.out
    assert visible(Path("remote")) == visible(Path("local"))


def test_mirrored_outputs_are_kept_out_of_the_inputs_folders(edgel, frame):
    frame("runs/a/0.npy")
    frame("runs/b/0.npy")
    Path("runs/a/0.png").write_bytes(b"its colour picture")
    assert "overwrite" in edgel("jumps", "runs/*/0.npy", "-o", "runs", status=1).err
    assert Path("runs/a/0.png").read_bytes() == b"its colour picture"


@pytest.mark.parametrize(
    "words",
    [
        ("-o", "out", "--camera", "absent.yaml"),
        ("-o", "out", "--camera", "notes.txt"),
        ("-o", "out", "--camera", "1,2,3"),
        ("-o", "notes.txt/out"),
        ("-o", "out.mp4"),
        ("-o", "-"),
    ],
)
def test_a_setting_that_suits_no_frame_is_refused_once(edgel, frame, words):
    frame("in/0.png")
    frame("in/1.png")
    Path("notes.txt").write_text("lens: wide")
    assert len(edgel("jumps", "in", *words, status=1).err.splitlines()) == 1
    assert sorted(path.name for path in Path().iterdir()) == ["in", "notes.txt"]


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


def test_a_folder_of_subfolders_gets_a_pattern_that_works(edgel, frame):
    frame("runs/a/0.png")
    pattern = edgel("jumps", "runs", "-o", "out", status=1).err.split('"')[1]
    assert len(edgel("jumps", pattern, "--json").records) == 1
