import sys

import numpy as np
import pytest
from PIL import Image

from edgel import WorldPlane
from edgel.cli import main
from edgel.samples.parts import Pose
from tests.cli.running import Ran
from tests.cli.scenes import PART, save_scene


@pytest.fixture
def edgel(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder. It must succeed unless another status is named."""
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        monkeypatch.setattr(sys, "argv", ["edgel", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            main()
        ran = Ran(stop.value.code, *capsys.readouterr())
        assert ran.status == status, ran.err
        return ran

    return run


@pytest.fixture
def frame(tmp_path):
    """Saves a depth frame in millimetres: a square at 1 m before a wall at 2 m, moved right by ``shift``."""

    def save(name="frame.png", shift=0):
        z = np.random.default_rng(shift).normal(2000, 2, (96, 128))
        z[30:70, 20 + shift % 60 : 60 + shift % 60] -= 1000
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        values = np.rint(z).astype(np.uint16)
        np.save(path, values) if path.suffix == ".npy" else Image.fromarray(values).save(path)
        return values

    return save


@pytest.fixture
def many(frame):
    """Fills the folder ``in`` with enough frames to interrupt a run, and gives their number."""
    for number in range(150):
        frame(f"in/{number}.png", number)
    return 150


@pytest.fixture
def model(edgel):
    Image.fromarray(PART.picture()).save("part.png")
    edgel("learn", "part.png", "-o", "part.edgel")
    return "part.edgel"


@pytest.fixture
def metric_model(edgel):
    """A model learned on ``plane.json``, where a pixel is half a millimetre and y runs down."""
    pixels = np.array([[0, 0], [300, 0], [300, 200], [0, 200], [100, 50]])
    WorldPlane.from_points(pixels, pixels / 2).save("plane.json")
    save_scene("example.png", Pose(150, 120), distractors=0, background=np.full((240, 320), 60))
    box = ["--box", "90,60,120,120", "--origin", "150,120"]
    edgel("learn", "example.png", *box, "--plane", "plane.json", "-o", "metric.edgel")
    return "metric.edgel"
