import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

from edgel import Camera, EdgelError, read_camera, read_depth
from edgel.io.cameras import read_calibration, write_camera
from tests.io.samples import CAMERA, CAMERA_FILES, depth_file

PINHOLE = (60, 61, 31.5, 22.5)
K = np.array([[60, 0, 31.5], [0, 61, 22.5], [0, 0, 1]])
KEYS = dict(zip(("fx", "fy", "cx", "cy"), PINHOLE, strict=True))
HABITS = {
    "as made": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "blank lines": lambda text: "\n" + text.replace("\n", "  \n\n"),
    "capitals": lambda text: text.upper(),
}


def pinhole(camera):
    return camera.fx, camera.fy, camera.cx, camera.cy


@pytest.mark.parametrize("habit", HABITS)
@pytest.mark.parametrize("name", CAMERA_FILES)
def test_every_format_as_people_save_it(tmp_path, name, habit):
    (tmp_path / name).write_bytes(HABITS[habit](CAMERA_FILES[name]).encode())
    assert pinhole(read_camera(tmp_path / name)) == PINHOLE


@pytest.mark.parametrize(
    "source", ["60,61,31.5,22.5", "60 61; 31.5\t22.5", PINHOLE, K, K.tolist(), KEYS, CAMERA]
)
def test_without_a_file(source):
    assert pinhole(read_camera(source)) == PINHOLE


@pytest.mark.parametrize("text", ["60;61;31,5;22,5", "60,0 0 31,5\n0 61,0 22,5\n0 0 1", "60, 61, 31.5, 22.5"])
def test_decimal_commas(text):
    assert pinhole(read_camera(text)) == PINHOLE


def test_a_negative_focal_length_is_kept():
    assert read_camera("481.2,-480,319.5,239.5").fy == -480


@pytest.mark.parametrize("suffix", [".yaml", ".xml", ".json"])
def test_what_opencv_writes(tmp_path, suffix):
    storage = cv2.FileStorage(str(tmp_path / f"a{suffix}"), cv2.FILE_STORAGE_WRITE)
    storage.write("image_width", 64)
    storage.write("image_height", 48)
    storage.write("camera_matrix", K)
    storage.write("distortion_coefficients", np.array([[0.1, -0.2, 1e-5, 0.002, 0.3]]))
    storage.release()
    assert read_camera(tmp_path / f"a{suffix}") == replace(CAMERA, distortion=(0.1, -0.2, 1e-5, 0.002, 0.3))


@pytest.mark.parametrize("suffix", [".json", ".yaml"])
def test_writing_loses_nothing(tmp_path, suffix):
    camera = Camera(*PINHOLE, (64, 48), (0.1, 1e-7), baseline=0.05, disparity_offset=3)
    write_camera(tmp_path / f"a{suffix}", camera)
    assert read_camera(tmp_path / f"a{suffix}") == camera


def test_bops_record_for_the_frame_gives_the_unit(tmp_path):
    records = {
        str(n): {"cam_K": (K + np.diag([n, 0, 0])).ravel().tolist(), "depth_scale": 0.1} for n in (1, 2)
    }
    (tmp_path / "scene_camera.json").write_text(json.dumps(records))
    frame = depth_file(tmp_path, "grey.png")[0].rename(tmp_path / "000002.png")
    depth = read_depth(frame, camera=tmp_path / "scene_camera.json")
    assert (depth.camera.fx, depth.unit) == (62, pytest.approx(1e-4))
    with pytest.raises(EdgelError, match="2 cameras"):
        read_camera(tmp_path / "scene_camera.json")


@pytest.mark.parametrize(("scale", "unit"), [(1.0, 0.001), (0.001, None), (5000, None)])
def test_a_depth_scale_of_unknown_sense_is_no_unit(scale, unit):
    assert read_calibration(KEYS | {"width": 64, "height": 48, "depth_scale": scale}).unit == unit


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("60 61 31.5", "not 3 numbers"),
        ("0 -1 0 0.1\n1 0 0 0.2\n0 0 1 0.3\n0 0 0 1", "pose"),
        ("1 0 0 0.1\n0 1 0 0.2\n0 0 1 0.3\n0 0 0 1", "pose"),
        ("fx: 60\nfy: 61\ncx: 31.5", "no intrinsics"),
        ("K: [0, 0, 0, 0, 0, 0, 0, 0, 0]", "not calibrated"),
        ("K: [60, 61, 31, 22]\ndistortion_model: equidistant\nD: [0.1, 0, 0, 0]", "equidistant"),
        ("fx: nan\nfy: 61\ncx: 31.5\ncy: 1", "finite"),
        ("a: &a [1, 1]\nK: [*a, *a]", "aliases"),
    ],
)
def test_what_is_not_a_camera(tmp_path, text, message):
    (tmp_path / "a.txt").write_text(text)
    with pytest.raises(EdgelError, match=f"a.txt: .*{message}"):
        read_camera(tmp_path / "a.txt")
