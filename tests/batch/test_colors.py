import pytest

from edgel import EdgelError
from edgel.batch.colors import ColorFolder

TUM = ["1305031102.143102.png", "1305031102.175304.png", "1305031102.275326.png"]


def folder(path, names, frames=()):
    for name in (*names, *frames):
        (path / name).touch()
    return ColorFolder(path, {(path / name).resolve() for name in frames})


@pytest.mark.parametrize(
    ("frame", "pictures"),
    [
        ("7.png", ["7.jpg", "007.jpg", "17.jpg"]),
        ("000007.png", ["7.jpg", "70.jpg"]),
        ("frame-000007.depth.png", ["frame-000007.color.png", "frame-000008.color.png"]),
        ("a_Depth_7.png", ["a_Color_7.png", "b_Color_7.png"]),
        ("1305031102.160407.png", [TUM[1], TUM[0], TUM[2]]),
    ],
)
def test_a_frame_finds_its_picture_even_among_the_frames(tmp_path, frame, pictures):
    assert folder(tmp_path, pictures, [frame]).of(frame.removesuffix(".png")).name == pictures[0]


@pytest.mark.parametrize(
    ("stem", "pictures", "message"),
    [
        ("7", ["8.png"], "found 0"),
        ("7_depth", ["7_color.png", "7_rgb.png"], "found 2"),
        ("1305031102.226738", TUM, "within 20 ms"),
    ],
)
def test_a_missing_or_doubtful_picture_is_not_guessed(tmp_path, stem, pictures, message):
    with pytest.raises(EdgelError, match=message):
        folder(tmp_path, pictures).of(stem)
