"""``edgel plane``, from a chessboard and from tables."""

import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from edgel import load_plane
from edgel.draw.plane import X_AXIS, Y_AXIS
from edgel.samples.views import View, corners

VIEW = View()
BOARD = ("board.png", "--corners", "9x6", "--square", 15, "-o", "plane.json")
POINTS = corners()[[0, 8, 22, 45, 53]] + 0.5
PAIRS = np.c_[View(barrel=0).to_pixels(POINTS), POINTS].round(4)


@pytest.mark.parametrize("view", [VIEW, View(30, 10, 100, 2.5), View(15, 200, 190)])
def test_a_chessboard_gives_its_own_axes_however_it_is_turned(edgel, view):
    Image.fromarray(view.chessboard().astype(np.uint16) * 16).save("board.png")
    [summary] = edgel("plane", *BOARD, "--json", "--overlay", "axes.png").records
    plane = load_plane("plane.json")
    assert plane.to_world(view.to_pixels(corners())) == pytest.approx(corners(), abs=0.05)
    assert (summary["rms"], summary["lens"], plane.size) == (plane.rms, "fitted", (640, 480))
    with Image.open("axes.png") as axes:
        drawn = [axes.getpixel(tuple(np.rint(at))) for at in view.to_pixels([(22, 0), (0, 22)])]
    assert drawn == [X_AXIS, Y_AXIS]


@pytest.mark.parametrize(
    ("heading", "order", "separator", "mark"),
    [
        ("", [0, 1, 2, 3], " ", "."),
        ("Table 3\nu;v;x;y\n", [0, 1, 2, 3], ";", ","),
        ("x_mm,y_mm,x_px,y_px\n", [2, 3, 0, 1], ",", "."),
        ("Row\tColumn\tRobot X [mm]\tRobot Y [mm]\n", [1, 0, 2, 3], "\t", "."),
    ],
)
def test_a_table_is_read_by_its_heading(edgel, heading, order, separator, mark):
    rows = (separator.join(str(value).replace(".", mark) for value in row) for row in PAIRS[:, order])
    Path("pairs.csv").write_text(heading + "\n".join(rows))
    assert edgel("plane", "pairs.csv", "-o", "plane.json").out.startswith("RMS 0.000 mm")
    assert load_plane("plane.json").to_world(PAIRS[:, :2]) == pytest.approx(POINTS, abs=1e-3)


def test_a_mistyped_point_is_named(edgel):
    pairs = np.c_[View(barrel=0).to_pixels(corners()), corners()][::4]
    pairs[5, 2] += 5
    np.savetxt("pairs.txt", pairs)
    assert "(35, 30)" in edgel("plane", "pairs.txt", "-o", "plane.json").err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("board.png", "-o", "plane.json"), "--corners 9x6"),
        (("board.png", "--corners", "10x7", *BOARD[3:]), "where four squares meet"),
        ((*BOARD, "--overlay", "board.png"), "overwrite an input"),
        (("line.csv", "-o", "plane.json"), "line.csv: the points are collinear"),
        (("inches.csv", "-o", "plane.json"), "in millimetres"),
    ],
)
def test_bad_input_gets_one_line_and_no_file(edgel, words, cause):
    Image.fromarray(View(pixels_per_mm=1.5, size=(320, 240)).chessboard()).save("board.png")
    Path("line.csv").write_text("\n".join(f"{i},{i * i},{i},0" for i in range(5)))
    np.savetxt("inches.csv", PAIRS, header="u v x_in y_in", comments="")
    assert cause in edgel("plane", *words, status=1).err
    assert not Path("plane.json").exists()


def test_without_opencv_the_package_is_named(edgel, monkeypatch):
    Image.fromarray(VIEW.chessboard()).save("board.png")
    monkeypatch.setitem(sys.modules, "cv2", None)
    assert "opencv-python-headless" in edgel("plane", *BOARD, status=1).err


def test_real_chessboards_fit_with_or_without_their_camera(edgel, data):
    folder = data / "field" / "chessboards"
    for lens in ((), ("--camera", folder / "left_intrinsics.yml")):
        words = ("--corners", "9x6", "--square", 25, "-o", "plane.json", "--json", *lens)
        assert edgel("plane", folder / "left02.jpg", *words).records[0]["rms"] < 0.2
