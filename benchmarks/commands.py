"""How fast the commands start, and how batches scale in time and memory."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import DATA, table

FRAME = DATA / "depth" / "tum" / "1_depth.png"
# A child's peak memory starts from its parent's, so a small go-between runs the command and reports it.
_GO_BETWEEN = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def _command(*words: object) -> list[str]:
    return [sys.executable, "-m", "edgel", *map(str, words)]


def _seconds(*words: object) -> float:
    start = time.perf_counter()
    subprocess.run(_command(*words), check=True, capture_output=True)
    return time.perf_counter() - start


def _megabytes(*words: object) -> float:
    return int(subprocess.check_output([sys.executable, "-c", _GO_BETWEEN, *_command(*words)])) / 1024


def _frames(folder: Path, count: int) -> Path:
    frames = folder / f"frames-{count}"
    frames.mkdir()
    for number in range(count):
        (frames / f"{number}.png").symlink_to(FRAME.resolve())
    return frames


def report() -> str:
    with TemporaryDirectory() as name:
        folder = Path(name)
        one = ("jumps", FRAME, "-o", folder / "edges.png")
        cold_cache = {**os.environ, "NUMBA_CACHE_DIR": str(folder / "cache")}
        start = time.perf_counter()
        subprocess.run(_command(*one), check=True, capture_output=True, env=cold_cache)
        cold = time.perf_counter() - start
        _seconds(*one)
        helping, warm = (statistics.median(_seconds(*words) for _ in range(5)) for words in (["--help"], one))
        frames = _frames(folder, 2000)
        rounds = [
            [_seconds("jumps", frames, "-o", folder / f"t{n}-{turn}", "--threads", n) for n in (1, 2)]
            for turn in range(3)
        ]
        rates = [2000 / statistics.median(times) for times in zip(*rounds, strict=True)]
        few, many = (_megabytes("jumps", _frames(folder, n), "-o", folder / f"m{n}") for n in (100, 10_000))
        studies = _seconds("study", "all", "-o", folder / "studies")
    rows = [
        ("`edgel --help`", f"{helping:.2f} s", "under 0.3 s"),
        ("`edgel jumps`, one frame, warm", f"{warm:.2f} s", "under 1.5 s"),
        ("`edgel jumps`, first run (compiles)", f"{cold:.0f} s", ""),
        ("2,000 frames, one thread", f"{rates[0]:.0f} frames/s", ""),
        (
            "2,000 frames, two threads",
            f"{rates[1]:.0f} frames/s, {rates[1] / rates[0]:.2f} times",
            "1.6 times",
        ),
        ("Peak memory, 100 frames", f"{few:.0f} MB", ""),
        ("Peak memory, 10,000 frames", f"{many:.0f} MB", "as for 100"),
        ("`edgel study all`", f"{studies:.0f} s", "under 180 s"),
    ]
    method = (
        "Whole processes, from start to exit, reading and writing PNG files. The frame is a real 640x480 one "
        "from TUM RGB-D."
    )
    return f"{method}\n\n{table(('Run', 'Measured', 'Target'), rows)}"
