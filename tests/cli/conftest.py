import sys

import numpy as np
import pytest
from PIL import Image

from edgel.cli import main
from tests.cli.running import Ran
from tests.cli.scenes import PART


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
