"""Imports run one way."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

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
    "draw": {"depth", "shape", "evaluation"},
    "samples": {"depth", "shape"},
    "studies": {"depth", "shape", "samples", "evaluation"},
    "batch": {"depth", "shape", "tracking", "io", "draw"},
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


def modules():
    """Each module, and those that it imports anywhere: at its top, in a function, or for typing alone."""
    paths = {
        ("edgel", *path.relative_to(SOURCE).with_suffix("").parts): path for path in SOURCE.rglob("*.py")
    }
    paths = {name[:-1] if name[-1] == "__init__" else name: path for name, path in paths.items()}
    del paths["edgel",]
    return {
        name: {tuple(to) if tuple(to) in paths else tuple(to[:-1]) for to in imported(path)} & set(paths)
        for name, path in paths.items()
    }


def test_no_modules_import_each_other():
    graph = modules()
    assert ("edgel", "errors") in graph["edgel", "limits"]
    TopologicalSorter(graph).prepare()


def test_no_folders_of_a_package_import_each_other():
    graph = {}
    for name, others in modules().items():
        if len(name) > 3:
            graph.setdefault(name[:3], set()).update(to[:3] for to in others if len(to) > 3)
    graph = {name: others - {name} for name, others in graph.items()}
    assert ("edgel", "depth", "noise") in graph["edgel", "depth", "jumps"]
    TopologicalSorter(graph).prepare()


def test_the_methods_know_nothing_of_labels():
    users = {name[1] for name, others in modules().items() if ("edgel", "depth", "scoring") in others}
    assert "cli" in users
    assert not users & {"depth", "shape", "tracking"}


def test_every_public_name_resolves():
    assert all(callable(getattr(edgel, name)) for name in edgel.__all__)


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "edgel", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"numpy", "numba", "scipy", "matplotlib", "PIL"}
