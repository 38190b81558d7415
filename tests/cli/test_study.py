from pathlib import Path


def test_a_study_writes_its_figure_and_report(edgel):
    assert "sobel: agrees" in edgel("study", "sobel", "-o", "out").out
    assert sorted(path.name for path in Path("out").iterdir()) == ["sobel.md", "sobel.png"]
    assert "choose from" in edgel("study", "nonsense", "-o", "out", status=1).err
