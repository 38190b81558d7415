import resource
from functools import partial
from pathlib import Path

from edgel.batch.jobs import Job
from edgel.batch.run import LOOK_AHEAD, run_batch
from tests.cli.running import in_a_process, visible


def test_jobs_are_drawn_only_as_they_finish():
    drawn = []

    def jobs():
        for number in range(100):
            drawn.append(number)
            yield Job(str(number), {"number": number}, {})

    for done, outcome in enumerate(run_batch(lambda inputs, *_: dict(inputs), jobs(), threads=2)):
        assert outcome.result == {"number": done}
        assert len(drawn) <= done + 2 * LOOK_AHEAD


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


def test_a_frame_that_fails_touches_none_of_its_outputs_and_names_the_real_one(edgel, frame):
    frame()
    Path("e.png").write_bytes(b"earlier")
    ran = edgel("jumps", "frame.png", "-o", "e.png", "--overlay", "seen.xyz", status=1)
    assert "seen.xyz: " in ran.err
    assert "partial" not in ran.err
    assert Path("e.png").read_bytes() == b"earlier"
    assert sorted(visible(Path())) == ["e.png", "frame.png"]
