"""Model files of every released version open whole, and find what their own release found."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import edgel
from edgel.samples.parts import PARTS, Pose, scene

STORED = Path(__file__).parent / "stored"
LATCH, GEAR = (PARTS[name].resized(64) for name in ("latch", "gear"))
POSES = [Pose(60, 50, 3), Pose(170, 130, -2, 1.14), Pose(60, 150)]
SCENE = scene([LATCH, LATCH, GEAR], 1, poses=POSES, size=(240, 200)).image
# The x, y, angle and scale that the release which wrote each file gives in that scene.
RELEASED = {
    "part_v1.edgel": [(60.0, 50.0, 3.0, 1.0), (170.0, 130.0, -2.0, 1.14)],
    "kind_v1.edgel": [(59.3, 49.8, -1.7, 1.01), (168.8, 129.0, -0.2, 1.15)],
    "latent_v1.edgel": [(59.4, 50.0, -2.5, 1.0), (169.2, 129.4, -1.2, 1.14)],
}


def poses(model):
    return np.array(sorted((match.x, match.y, match.angle, match.scale) for match in model.find(SCENE)))


def test_a_part_of_version_1_is_found_exactly():
    assert len(edgel.load_model(STORED / "part_v1.edgel").find(SCENE, exact=True)) == 2


@pytest.mark.parametrize("name", RELEASED)
def test_a_file_of_version_1_finds_what_it_found_and_saves_as_version_2(name, tmp_path):
    model = edgel.load_model(STORED / name)
    # A kind has no exact pose.
    limits = (0.3, 0.3, 0.5, 0.02) if name.startswith("part") else (0.5, 0.5, 1, 0.03)
    assert np.all(np.abs(poses(model) - RELEASED[name]) < limits)
    model.save(tmp_path / name)
    with zipfile.ZipFile(tmp_path / name) as archive:
        assert json.loads(archive.read("model.json"))["version"] == 2
    assert np.array_equal(poses(edgel.load_model(tmp_path / name)), poses(model))
