import pytest

from edgel import EdgelError
from edgel.io.folders import expand


def made(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return [folder / name for name in names]


@pytest.mark.parametrize("pattern", ["", "*", "*.png", "F*"])
def test_natural_order_any_case_and_no_hidden_files(tmp_path, pattern):
    folder = tmp_path / "take [2]"
    frames = made(folder, "f1.png", "F2.PNG", "f010.png", "f11.png")
    made(folder, "._f1.png", "f.txt", "folder.png/f0.png")
    assert expand([folder / pattern], [".png"]) == frames


def test_time_stamps_are_ordered_by_value(tmp_path):
    frames = made(tmp_path, "1305031102.05.png", "1305031102.160407.png", "1305031102.2.png")
    assert expand(tmp_path, [".png"]) == frames


def test_a_name_that_exists_is_not_a_pattern(tmp_path):
    literal, first, second = made(tmp_path, "a[12].png", "a1.png", "a2.png")
    assert expand([literal], [".png"]) == [literal]
    assert expand([tmp_path / "a[1-2].png"], [".png"]) == [first, second]


def test_inputs_keep_their_order_and_come_once(tmp_path):
    first, second, other = made(tmp_path, "x/1.png", "x/y/2.png", "z.dat")
    assert expand([other, second, str(tmp_path / "**" / "*.png")], [".png"]) == [other, second, first]


@pytest.mark.parametrize("name", ["", "*.png", "missing.png", "x" * 5000])
def test_finding_nothing_is_an_error(tmp_path, name):
    with pytest.raises(EdgelError, match=f"^{tmp_path}"):
        expand([tmp_path / name], [".png"])
