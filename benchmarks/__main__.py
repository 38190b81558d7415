"""``python -m benchmarks [MODULE[.PART] ...] [--print]`` measures, and rewrites docs/benchmarks.md.

A module has up to three parts, ``real``, ``generated`` and ``speed``, each a function that returns Markdown.
Run ``speed`` on a quiet machine: timings take one thread unless they say otherwise.
"""

import argparse
import os
import platform
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from multiprocessing import get_context
from pathlib import Path

from benchmarks.harness import DATA, ROOT, measure

PAGE = ROOT / "docs" / "benchmarks.md"
PARTS = {"real": "Real data", "generated": "Generated scenes", "speed": "Speed and memory"}
MODULES = (
    *("depth_edges", "depth_surfaces", "objects", "real_parts", "parts", "metrology", "inspection"),
    *("kinds", "poses", "tracking", "commands"),
)
INTRODUCTION = """# Benchmarks

[Real data](#real-data) comes first, then [generated scenes](#generated-scenes), whose truth is exact, and
[speed and memory](#speed-and-memory). Every figure for edgel is with default settings, and each table says
whether its data was used in choosing the constants.

`make benchmarks` writes this page, and the command under each group of tables rewrites that group. The real
data sets are other people's, and are not in this repository: [data.md](data.md) credits them and says how to
lay them out under `EDGEL_DATA`.
"""
_GROUP = re.compile(r"^<!-- (\S+) -->\n(.*?)(?=^<!-- |^## |\Z)", re.MULTILINE | re.DOTALL)


def machine() -> str:
    """The hardware and the libraries that decide a timing."""
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    libraries = f"Numba {version('numba')}, OpenCV {version('opencv-contrib-python-headless')}"
    processor = model[1] if model else platform.machine()
    return f"{processor}, {os.cpu_count()} cores, Python {platform.python_version()}, {libraries}"


def groups() -> list[str]:
    """Every ``module.part`` that exists, in the page's order. Importing the modules would load their data."""
    sources = {name: ROOT / "benchmarks" / f"{name}.py" for name in MODULES}
    texts = {name: path.read_text(encoding="utf-8") for name, path in sources.items() if path.exists()}
    return [f"{name}.{part}" for part in PARTS for name in texts if f"\ndef {part}(" in texts[name]]


def rewrite(group: str, report: str) -> None:
    """Replace one group of tables, and leave the others."""
    bodies = dict(_GROUP.findall(PAGE.read_text(encoding="utf-8")))
    where = f", on {machine()}" if group.endswith(".speed") else ""
    bodies[group] = f"{report}\n\nFrom `python -m benchmarks {group}`{where}."
    page = [INTRODUCTION]
    for part, title in PARTS.items():
        names = [name for name in groups() if name.endswith(f".{part}") and name in bodies]
        page += [f"## {title}\n", *(f"<!-- {name} -->\n{bodies[name].strip()}\n" for name in names)]
    PAGE.write_text("\n".join(page), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help="A module, a part, or MODULE.PART. By default all.")
    parser.add_argument("--print", action="store_true", help="Print the tables, and leave the page alone.")
    asked = parser.parse_args()
    known = {group: {group, *group.split(".")} for group in groups()}
    if unknown := set(asked.names).difference(*known.values()):
        sys.exit(f"no benchmark {', '.join(unknown)}: choose from {', '.join(known)}")
    if not DATA.is_dir():
        sys.exit(f"{DATA} does not exist: set EDGEL_DATA to the folder of the data sets (see docs/data.md)")
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
    for group in [group for group, names in known.items() if not asked.names or names & set(asked.names)]:
        print(f"Measuring {group}", file=sys.stderr)
        # A process of its own, so that no group's memory or caches count in the next.
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            report = process.submit(measure, *group.split(".")).result().strip()
        print(report) if asked.print else rewrite(group, report)


if __name__ == "__main__":
    main()
