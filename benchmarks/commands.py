"""How fast the commands start, and how batches scale in time and memory."""

import os
import statistics
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from benchmarks.harness import DATA, table

FRAME = DATA / "depth" / "tum" / "1_depth.png"
_BATCH = 300
# A child's peak memory starts from its parent's, so a small go-between runs the command and reports it.
_GO_BETWEEN = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def _command(*words: object) -> list[str]:
    return [sys.executable, "-m", "edgel", *map(str, words)]


def _seconds(*words: object, cache: Path) -> float:
    settings = {**os.environ, "NUMBA_CACHE_DIR": str(cache)}
    start = time.perf_counter()
    subprocess.run(_command(*words), check=True, capture_output=True, env=settings)
    return time.perf_counter() - start


def _megabytes(*words: object) -> float:
    return int(subprocess.check_output([sys.executable, "-c", _GO_BETWEEN, *_command(*words)])) / 1024


def _copies(frame: Path, folder: Path, count: int) -> Path:
    frames = folder / f"{frame.stem}-{count}"
    frames.mkdir()
    for number in range(count):
        (frames / f"{number}.png").symlink_to(frame.resolve())
    return frames


def speed() -> str:
    with TemporaryDirectory() as name:
        folder = Path(name)
        seconds = partial(_seconds, cache=folder / "cache")
        one = ("jumps", FRAME, "-o", folder / "edges.png")
        cold = seconds(*one)
        helping, warm = (statistics.median(seconds(*words) for _ in range(5)) for words in (["--help"], one))
        compiling = _seconds("compile", cache=folder / "all")
        frames = _copies(FRAME, folder, _BATCH)
        times = [seconds("jumps", frames, "-o", folder / f"t{n}", "--threads", n) for n in (1, 2)]
        single, double = (_BATCH / (each - warm) for each in times)
        Image.open(FRAME).crop((240, 180, 400, 300)).save(small := folder / "small.png")
        _megabytes("jumps", small, "--json")
        few, many = (
            _megabytes("jumps", _copies(small, folder, n), "-o", folder / f"m{n}") for n in (100, 1000)
        )
    rows = [
        ("`edgel --help`", f"{helping:.2f} s"),
        ("`edgel jumps`, one frame, warm", f"{warm:.2f} s"),
        ("`edgel jumps`, first run", f"{cold:.1f} s, {cold / warm:.1f} times a warm one"),
        ("`edgel compile`, from nothing", f"{compiling:.0f} s"),
        (f"{_BATCH} frames, one thread, after start-up", f"{single:.0f} frames/s"),
        (f"{_BATCH} frames, two threads", f"{double:.0f} frames/s, {double / single:.2f} times"),
        ("Peak memory, 100 and 1,000 frames of 160x120", f"{few:.0f} and {many:.0f} MB"),
    ]
    method = (
        "Whole processes, from start to exit, reading and writing PNG files. The frame is a real 640x480 one "
        "from TUM RGB-D. Compiling uses every core."
    )
    return f"### Commands and batches\n\n{method}\n\n{table(('Run', 'Measured'), rows)}"
