"""Batches on a scheduler and workers that the tests start on 127.0.0.1."""

import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from edgel.batch import cluster
from tests.cli.running import finished, visible, wait_for

distributed = pytest.importorskip("distributed")

LOOPBACK = "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0 --scheduler-file scheduler.json"


@pytest.fixture
def dask(tmp_path):
    """Starts a scheduler and some workers, and gives the address and the processes."""
    # In another folder, where the command's relative names mean nothing.
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    with ExitStack() as stack:

        def process(words):
            command = [sys.executable, "-m", "dask", *words.split(), *LOOPBACK.split()]
            started = stack.enter_context(subprocess.Popen(command, cwd=elsewhere, stderr=subprocess.DEVNULL))
            stack.callback(started.kill)
            return started

        def start(count):
            scheduler = process("scheduler --port 0")
            workers = [process("worker --nthreads 1 --no-nanny") for _ in range(count)]
            file = str(elsewhere / "scheduler.json")
            with distributed.Client(scheduler_file=file, timeout=120, set_as_default=False) as client:
                client.wait_for_workers(count, timeout=120)
                return client.scheduler.address, scheduler, workers

        yield start


@contextmanager
def when(count, action):
    """Act once this many outputs are in ``remote``."""
    thread = threading.Thread(target=lambda: (wait_for(lambda: finished("remote") >= count), action()))
    thread.start()
    yield
    thread.join()


def test_a_run_survives_a_worker_and_stops_without_the_last_one_or_the_scheduler(
    edgel, many, dask, monkeypatch
):
    Path("in/3.png").write_bytes(b"")
    Path("camera.txt").write_text("100 100 64 48")
    command = ["jumps", "in", "--camera", "camera.txt", "--json"]
    local = edgel(*command, "-o", "local", status=1)
    address, scheduler, workers = dask(2)

    def remotely():
        return edgel(*command, "-o", "remote", "--scheduler", address, status=1)

    def lose_the_last_worker():
        monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 1)
        workers[1].kill()

    with when(10, workers[0].kill), when(50, lose_the_last_worker):
        ran = remotely()
    assert "edgel: in/3.png: the file is empty" in ran.err
    assert "has no workers" in ran.err.splitlines()[-1]
    assert len(ran.records) > 20
    assert local.out.startswith(ran.out)
    assert visible(Path("remote")).items() < visible(Path("local")).items()

    monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 60)
    threading.Timer(1, scheduler.kill).start()
    assert "scheduler" in remotely().err.splitlines()[-1]

    done = finished("remote")
    resumed = edgel(*command, "-o", "remote", status=1)
    assert f"{done} of them by an earlier run" in resumed.err
    assert resumed.out == local.out
    assert visible(Path("remote")) == visible(Path("local"))
