"""The library inside other programs: threads and forks."""

import multiprocessing
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import edgel
from edgel.samples import parts, rooms, sensors


@pytest.fixture(scope="module")
def both_jobs():
    depth = sensors.sense(rooms.room(0, (320, 240))).depth
    part = parts.PARTS["cam"]
    image = parts.scene(part, size=(320, 240)).image
    models = [edgel.learn([part.picture()]), edgel.learn([part.picture(tone) for tone in (150, 200, 250)])]

    def run(threads=2):
        jumps = edgel.find_jumps(depth, threads=threads)
        found = edgel.find_all(models, image, min_score=0, limit=5, threads=threads)
        return [jumps.probability, jumps.segments(), found.matrix, found.score]

    return run


def same(first, second):
    return all(np.array_equal(a, b) for a, b in zip(first, second, strict=True))


def test_calls_from_several_threads_agree_with_one(both_jobs):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(both_jobs, [1, 2, 3] * 3))
    alone = both_jobs(1)
    assert all(same(result, alone) for result in results)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_after_use_works(both_jobs):
    expected = both_jobs()
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(not same(both_jobs(), expected)), daemon=True
    )
    child.start()
    child.join(120)
    assert child.exitcode == 0
