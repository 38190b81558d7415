"""What every benchmark needs: the data, a stopwatch and a table."""

import os
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from importlib import import_module
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("EDGEL_DATA", ROOT.parent / "shared" / "data"))
FIGURES = ROOT / "docs" / "images"


def measure(module: str, part: str) -> str:
    """The Markdown of one part of a module of benchmarks."""
    return getattr(import_module(f"benchmarks.{module}"), part)()


def milliseconds(work: Callable[[], object], repeats: int = 15) -> float:
    """The median time of a call, after one that warms it up."""
    work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def in_turns(*works: Callable[[], object], repeats: int = 15) -> list[float]:
    """The same for several calls, a few of each at a time, so that a busy spell slows them all alike."""
    rounds = [[milliseconds(work, 3) for work in works] for _ in range(repeats)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A Markdown table. Floats get three decimals."""
    lines = [header, ["---"] * len(header), *rows]
    cells = [[f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in line] for line in lines]
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)
