from pathlib import Path


def test_the_demo_runs_twice_and_spares_other_files(edgel):
    for _ in range(2):
        out = edgel("demo", "my demo").out
    assert "edgel find 'my demo/part.edgel' 'my demo/scene.png'" in out
    assert len(list(Path("my demo").glob("*-overlay.png"))) == 5
    assert len(edgel("find", "my demo/part.edgel", "my demo/scene.png", "--json").records) == 3
    Path("part.png").write_bytes(b"mine")
    assert "overwrite" in edgel("demo", ".", status=1).err
