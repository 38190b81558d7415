from pathlib import Path

from edgel.batch.names import output_names
from tests.cli.running import visible


def test_inputs_of_one_name_get_their_own_outputs(edgel, frame):
    for shift, name in enumerate(["a/0.png", "b/0.png", "b/0.npy"]):
        frame(name, shift)
    edgel("jumps", "*/0.*", "-o", "out")
    outputs = visible(Path("out"))
    assert sorted(outputs) == ["a/0.png", "b/0-npy.png", "b/0-png.png"]
    assert len(set(outputs.values())) == 3


def test_names_differ_even_where_case_does_not_count():
    names = output_names([Path(name) for name in ("x.png", "X.png", "x.npy", "x-png.tif")])
    assert len({name.lower() for name in names}) == 4
