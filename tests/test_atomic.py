import pytest

from edgel import EdgelError
from edgel.atomic import atomic_path, remove_abandoned


def test_a_replaced_file_has_its_mode_from_the_first_byte(tmp_path):
    file = tmp_path / "private.txt"
    file.write_text("old")
    file.chmod(0o600)
    with atomic_path(file) as scratch:
        assert scratch.stat().st_mode & 0o777 == 0o600
        scratch.write_text("new")
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("new", 0o600)


def test_a_write_protected_file_is_refused(tmp_path):
    file = tmp_path / "kept.txt"
    file.write_text("old")
    file.chmod(0o444)
    with pytest.raises(EdgelError, match="write-protected"), atomic_path(file) as scratch:
        scratch.write_text("new")
    assert file.read_text() == "old"


def test_errors_name_the_file_even_from_a_writer_that_was_given_the_scratch(tmp_path):
    file = tmp_path / "out.txt"
    with pytest.raises(EdgelError) as caught, atomic_path(file) as scratch, atomic_path(scratch):
        raise OSError(28, "No space left on device")
    assert str(caught.value) == f"{file}: cannot write: No space left on device"
    assert not list(tmp_path.iterdir())


def test_only_scratch_files_that_nobody_is_writing_are_removed(tmp_path):
    (tmp_path / ".edgel-partial-0.mp4").write_text("left by a killed run")
    with atomic_path(tmp_path / "film.mp4") as scratch:
        remove_abandoned(tmp_path)
        assert list(tmp_path.iterdir()) == [scratch]
