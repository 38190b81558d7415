"""Model files: whole when they are sound, and a clear error or a harmless model when they are not."""

import io
import json
import zipfile
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import edgel
from edgel.samples.parts import PARTS, Pose, scene

PART = PARTS["latch"].resized(64)
SCENES = [scene(PART, seed, poses=[Pose(60, 50, 3 * seed)], size=(120, 100)).image for seed in range(4)]


@pytest.fixture(scope="module", params=["part", "kind"])
def saved(request, tmp_path_factory):
    rigid = request.param == "part"
    model = edgel.learn([PART.picture()]) if rigid else edgel.learn(SCENES, [(30, 22, 60, 56)] * 4)
    path = tmp_path_factory.mktemp("models") / "shape.edgel"
    model.save(path)
    return model, path


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewritten(path, members):
    other = path.with_name("changed.edgel")
    with zipfile.ZipFile(other, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return other


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def assert_harmless(path):
    with suppress(edgel.EdgelError):
        matches = edgel.load_model(path).find(SCENES[0], min_score=0, limit=3)
        assert np.all((matches.score >= 0) & (matches.score <= 1))


def test_a_loaded_model_finds_the_same_and_saves_the_same(saved):
    model, path = saved
    loaded = edgel.load_model(path)
    assert len(model.find(SCENES[1])) == 1
    assert np.array_equal(loaded.find(SCENES[1]).matrix, model.find(SCENES[1]).matrix)
    loaded.save(path.with_name("again.edgel"))
    assert path.with_name("again.edgel").read_bytes() == path.read_bytes()


def test_a_later_format_is_refused_by_its_number(saved):
    members = members_of(saved[1])
    members["model.json"] = json.dumps(json.loads(members["model.json"]) | {"version": 99})
    with pytest.raises(edgel.EdgelError, match=r"format 99.*upgrade"):
        edgel.load_model(rewritten(saved[1], members))


def test_pickles_and_boastful_headers_are_refused(saved):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)})
    for content in (npy(np.array([print], object)), header.getvalue()):
        members = members_of(saved[1]) | {"model.mixtures.0.weight.npy": content}
        with pytest.raises(edgel.EdgelError, match="damaged"):
            edgel.load_model(rewritten(saved[1], members))


@given(share=st.floats(0, 0.999))
def test_a_truncated_file_is_named(saved, share):
    content, cut = saved[1].read_bytes(), saved[1].with_name("cut.edgel")
    cut.write_bytes(content[: int(share * len(content))])
    with pytest.raises(edgel.EdgelError, match=r"cut\.edgel"):
        edgel.load_model(cut)


@given(data=st.data())
def test_any_array_may_be_changed(saved, data):
    members = members_of(saved[1])
    name = data.draw(st.sampled_from([n for n in members if n.endswith(".npy") and ".examples." not in n]))
    array = np.load(io.BytesIO(members[name]))
    factor = data.draw(st.sampled_from([0, -1, 1e-9, 1e3, 1e9, np.nan]))
    changed = data.draw(st.sampled_from([array * factor, array[1:], array[:0], array.ravel(), array[::-1]]))
    assert_harmless(rewritten(saved[1], members | {name: npy(changed)}))


@given(data=st.data())
def test_any_number_may_be_changed(saved, data):
    members = members_of(saved[1])
    index = json.loads(members["model.json"])

    def leaves(node):
        for key in set(node) - {"examples"} if isinstance(node, dict) else range(len(node)):
            yield from leaves(node[key]) if isinstance(node[key], dict | list) else [(node, key)]

    numbers = [(node, key) for node, key in leaves(index) if not isinstance(node[key], str)]
    numbers.sort(key=lambda leaf: (str(leaf[1]), leaf[0][leaf[1]] or 0))
    node, key = numbers[data.draw(st.integers(0, len(numbers) - 1))]
    node[key] = data.draw(st.sampled_from([0, -1, 1, 1e-9, 5e4, 10**30, np.nan, None, "1", []]))
    assert_harmless(rewritten(saved[1], members | {"model.json": json.dumps(index)}))
