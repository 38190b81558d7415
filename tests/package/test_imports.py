"""Imports run one way."""

import ast
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import edgel

SOURCE = Path(edgel.__file__).parent
# What each part may import, besides itself and the top-level modules.
ALLOWED = {
    "depth": set(),
    "shape": {"depth"},
    "tracking": {"shape"},
    "evaluation": {"depth", "shape"},
    "io": {"depth", "shape"},
    "draw": {"depth", "shape"},
    "samples": {"depth", "shape"},
    "studies": {"depth", "shape", "samples", "evaluation"},
    "batch": {"depth", "shape", "io", "draw"},
    "cli": {"depth", "shape", "tracking", "evaluation", "io", "draw", "samples", "studies", "batch"},
}
PEERS = {"cv2", "skimage", "sklearn", "trimesh", "motmetrics", "faster_coco_eval"}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, path
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_every_part_has_its_place():
    assert {path.parent.name for path in SOURCE.glob("*/__init__.py")} == set(ALLOWED)


@pytest.mark.parametrize("part", [*ALLOWED, "top"])
def test_imports_follow_the_arrows(part):
    top = {path.stem for path in SOURCE.glob("[!_]*.py")}
    files = SOURCE.glob("[!_]*.py") if part == "top" else (SOURCE / part).rglob("*.py")
    for path in files:
        for name in imported(path):
            assert name[0] not in PEERS, path
            if name[0] == "edgel":
                assert name[1:2] and name[1] in {part, "__version__", *top, *ALLOWED.get(part, ())}, path


def test_every_public_name_resolves():
    assert all(callable(getattr(edgel, name)) for name in edgel.__all__)


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "edgel", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "numba", "scipy", "matplotlib", "PIL"}


def test_jumps_does_not_load_scipys_linear_algebra(tmp_path):
    np.save(tmp_path / "z.npy", np.ones((20, 30)))
    command = [sys.executable, "-X", "importtime", "-m", "edgel", "jumps", "z.npy", "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True, cwd=tmp_path)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numba" in loaded
    assert "scipy.linalg" not in loaded
