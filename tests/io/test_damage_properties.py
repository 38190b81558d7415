"""A damaged file gives a result or one line that names it, and nothing on stdout or stderr."""

import warnings

import cv2
import numpy as np
import pytest
from ezdxf.addons import r12writer
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from edgel import EdgelError, read_camera, read_depth, read_image
from edgel.io import drawings
from edgel.io.labels import read_examples
from edgel.io.video import read_video
from tests.io import samples

PHOTOGRAPHS = ("a.png", "a.jpg", "a.bmp", "a.tif", "a.webp", "a.gif", "a.ppm", "a.jp2")
WORDS = (
    b"\0\0\0\0",
    b"\xff\xff\xff\xff",
    b"\xff\xff\xff\x7f",
    b"-1",
    b"99999999999",
    b"nan",
    b"\n",
    b"[",
    b" ",
)
# Headers and indexes sit at the two ends, so damage is aimed there more often than chance would.
PLACES = st.integers(0, 400) | st.integers(-400, -1) | st.integers(0, 10**6)
EDITS = st.tuples(PLACES, st.sampled_from(WORDS) | st.binary(min_size=1, max_size=4), st.booleans())


def damaged(data, edits, cut):
    data = bytearray(data)
    for place, word, inserted in edits:
        start = place % len(data)
        data[start : start + (0 if inserted else len(word))] = word
    return bytes(data[:cut])


def check_damage(path, read, capfd, silent=True):
    whole = path.read_bytes()
    read(path)
    capfd.readouterr()

    @given(st.lists(EDITS, max_size=3), st.none() | PLACES)
    def check(edits, cut):
        path.write_bytes(damaged(whole, edits, cut))
        with warnings.catch_warnings(record=True) as shown:
            warnings.simplefilter("always")
            try:
                read(path)
            except EdgelError as error:
                assert str(error).startswith(str(path.parent))
                assert str(error).isprintable()
        assert not [str(warning.message) for warning in shown]
        assert tuple(capfd.readouterr()) == ("", "") or not silent

    check()


@pytest.mark.parametrize("name", samples.DEPTH_FILES | samples.RECORDINGS)
def test_depth(tmp_path, capfd, name):
    # Only OpenEXR can find damage inside a PIZ block, and it prints what it finds.
    check_damage(samples.depth_file(tmp_path, name)[0], read_depth, capfd, silent=name != "layers.exr")


@pytest.mark.parametrize("name", samples.DEPTH_FILES | samples.RECORDINGS)
def test_half_a_depth_file_is_never_read(tmp_path, capfd, name):
    path, _ = samples.depth_file(tmp_path, name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(EdgelError, match=f"{name}: .*truncated"):
        read_depth(path)
    assert tuple(capfd.readouterr()) == ("", "")


@pytest.mark.parametrize("name", PHOTOGRAPHS)
def test_photographs(tmp_path, capfd, name):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(samples.photograph()).save(tmp_path / name, exif=exif)
    check_damage(tmp_path / name, read_image, capfd)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_photographs_of_sixteen_bit_colour(tmp_path, capfd, name):
    cv2.imwrite(str(tmp_path / name), samples.photograph() * np.uint16(257))
    check_damage(tmp_path / name, read_image, capfd)


@pytest.mark.parametrize("name", samples.CAMERA_FILES)
def test_cameras(tmp_path, capfd, name):
    (tmp_path / name).write_text(samples.CAMERA_FILES[name])
    check_damage(tmp_path / name, read_camera, capfd)


@pytest.mark.parametrize("name", samples.LABEL_FILES)
def test_labels(tmp_path, capfd, name):
    (samples.two_photographs(tmp_path) / name).write_text(samples.LABEL_FILES[name])
    check_damage(tmp_path / name, read_examples, capfd)


@pytest.mark.parametrize("name", ["a.mp4", "a.avi", "a.mkv"])
def test_video(tmp_path, capfd, name):
    frames = [np.roll(samples.photograph(), shift, axis=0) for shift in range(4)]
    check_damage(samples.video(tmp_path / name, frames), lambda path: list(read_video(path)), capfd)


@pytest.mark.parametrize("name", ["a.dxf", "a.svg"])
def test_drawings(tmp_path, capfd, monkeypatch, name):
    monkeypatch.setattr(drawings, "learn_outline", lambda *_: None)
    if name == "a.svg":
        page = 'width="9mm" height="9mm" viewBox="0 0 9 9"'
        (tmp_path / name).write_text(
            f'<svg {page}><path d="M0 0H8A4 4 0 0 1 0 8z"/><circle cx="3" cy="3" r="1"/></svg>'
        )
    else:
        with r12writer(tmp_path / name) as writer:
            writer.add_polyline_2d([(0, 0, 0), (8, 0, 1), (0, 8, 0)], "xyb", closed=True)
            writer.add_circle((3, 3), 1)
    check_damage(tmp_path / name, lambda path: drawings.learn_drawing(path, "mm"), capfd)
