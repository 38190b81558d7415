"""``python -m benchmarks [SECTION ...]`` measures, and rewrites those sections of docs/benchmarks.md.

Run it on a quiet machine: timings take one thread unless they say otherwise.
"""

import os
import platform
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from multiprocessing import get_context
from pathlib import Path

from benchmarks.harness import DATA, ROOT, section

PAGE = ROOT / "docs" / "benchmarks.md"
SECTIONS = {
    "depth_edges": "Depth edges",
    "depth_surfaces": "Segments, creases and meshes",
    "parts": "Rigid parts",
    "kinds": "Kinds of object",
    "poses": "Articulated shapes",
    "tracking": "Tracking",
    "commands": "Commands and batches",
}
INTRODUCTION = """# Benchmarks

`make benchmarks` writes this page; `python -m benchmarks SECTION` rewrites one section of it. Every figure
for edgel is with default settings. The real data sets are other people's, and are not in this repository:
[data.md](data.md) credits them and says how to lay them out under `EDGEL_DATA`.
"""


def machine() -> str:
    """The hardware and the libraries that decide a timing."""
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    libraries = f"Numba {version('numba')}, OpenCV {version('opencv-contrib-python-headless')}"
    processor = model[1] if model else platform.machine()
    return f"{processor}, {os.cpu_count()} cores, Python {platform.python_version()}, {libraries}"


def main(names: list[str]) -> None:
    if unknown := set(names) - set(SECTIONS):
        sys.exit(f"no section {', '.join(unknown)}: choose from {', '.join(SECTIONS)}")
    if not DATA.is_dir():
        sys.exit(f"{DATA} does not exist: set EDGEL_DATA to the folder of the data sets (see docs/data.md)")
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
    for name in names or SECTIONS:
        print(f"Measuring {name}", file=sys.stderr)
        # A process of its own, so that no section's memory or caches count in the next.
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            report = process.submit(section, name).result().strip()
        old = PAGE.read_text(encoding="utf-8") if PAGE.exists() else ""
        bodies = dict(re.findall(r"^## (.*?)\n(.*?)(?=^## |\Z)", old, re.MULTILINE | re.DOTALL))
        bodies[SECTIONS[name]] = f"Section `{name}`, on {machine()}.\n\n{report}"
        parts = [f"## {title}\n\n{bodies[title].strip()}\n" for title in SECTIONS.values() if title in bodies]
        PAGE.write_text("\n".join([INTRODUCTION, *parts]), encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
