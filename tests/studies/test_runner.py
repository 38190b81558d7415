import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from edgel import Camera, DepthImage, EdgelError
from edgel.studies import STUDIES, histograms
from edgel.studies.runner import run_study

CAMERA = Camera(2000, 2000, 79.5, 59.5)


def slope(degrees):
    return 2 / (1 + np.tan(np.radians(degrees)) * CAMERA.rays(160, 120)[..., 0])


def test_a_study_writes_its_figure_and_report(tmp_path):
    report = run_study("bounded", tmp_path / "new")
    text = report.path.read_text(encoding="utf-8")
    assert {path.name for path in (tmp_path / "new").iterdir()} == {"bounded.md", "bounded.png"}
    assert STUDIES["bounded"] in text and "(bounded.png)" in text and "| disagrees |" in text
    assert all(finding.claim in text and finding.measured in text for finding in report.findings)
    assert np.asarray(Image.open(report.figure)).std() > 10


def test_histograms_read_the_users_frames_in_any_unit_or_kind(tmp_path):
    frames = [DepthImage(1000 * slope(40), CAMERA), DepthImage(50 / slope(40), CAMERA, kind="disparity")]
    angles = np.degrees(histograms.measure(frames).angles)
    assert np.quantile(angles, (0.25, 0.75)) == pytest.approx((0, 40), abs=1.5)
    assert "2 given frames" in run_study("histograms", tmp_path, frames).findings[0].measured


@pytest.mark.parametrize(
    ("name", "frames", "words"),
    [
        ("sobol", [], "choose from sobel"),
        ("histograms", [DepthImage(np.zeros((50, 50)))], "100 or more"),
        ("histograms", [DepthImage(np.ones((1, 1)))], "100 or more"),
        ("histograms", [DepthImage(np.ones((200, 200)))], "varied depth"),
        ("histograms", [DepthImage(slope(10), kind="relative")], "unknown shift"),
    ],
)
def test_bad_requests_write_nothing(tmp_path, name, frames, words):
    with pytest.raises(EdgelError, match=words):
        run_study(name, tmp_path, frames)
    assert not list(tmp_path.iterdir())


def test_the_list_of_studies_does_not_import_numpy():
    code = "import sys, edgel.studies; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
