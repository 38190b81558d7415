"""The package as users get it: a wheel, outside the checkout, with nowhere to write a cache."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

from tests.cli.running import in_a_process

ROOT = Path(__file__).parents[2]


def test_the_demo_runs_from_a_wheel_in_a_read_only_install_and_home(tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    site = tmp_path / "site"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    assert (site / "edgel" / "py.typed").exists()
    # Permissions do not stop root, but a file where a folder should be stops everyone.
    for folder in [path.parent for path in site.rglob("__init__.py")]:
        (folder / "__pycache__").touch()
    (tmp_path / "home").touch()
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA", "XDG"))}
    environment |= {"HOME": str(tmp_path / "home"), "PYTHONPATH": str(site), "NUMBA_OPT": "0"}
    ran = in_a_process("demo", cwd=tmp_path, env=environment)
    assert ran.status == 0, ran.err
    assert ran.err.count("Compiling") == 1
    assert "3 matches" in ran.err
