"""The package as users get it: a wheel, outside the checkout, with nowhere to write a cache."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from tests.cli.running import in_a_process

ROOT = Path(__file__).parents[2]


def sources(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.py")}


def test_the_wheel_is_whole_and_runs_in_a_read_only_install_and_home(tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    site = tmp_path / "site"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    assert (site / "edgel" / "py.typed").exists()
    assert sources(site) == sources(ROOT / "src")
    # Permissions do not stop root, but a file where a folder should be stops everyone.
    for folder in [path.parent for path in site.rglob("__init__.py")]:
        (folder / "__pycache__").touch()
    (tmp_path / "home").touch()
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA", "XDG"))}
    environment |= {"HOME": str(tmp_path / "home"), "PYTHONPATH": str(site)}
    np.save(tmp_path / "wall.npy", np.random.default_rng(0).normal(2, 0.01, (60, 80)))
    ran = in_a_process("noise", "wall.npy", cwd=tmp_path, env=environment)
    assert ran.status == 0, ran.err
    assert ran.err.count("Compiling") == 1
    assert float(ran.out.split()[-2]) == pytest.approx(0.01, rel=0.3)
