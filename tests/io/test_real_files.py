"""Real files, against what their sources state."""

import cv2
import numpy as np
import pytest

from edgel import EdgelError, read_camera, read_depth
from edgel.io.cameras import read_calibration
from edgel.io.depth import write_depth
from edgel.io.labels import read_labels
from edgel.io.recordings import read_recording

CAMERAS = {
    "bop/camera.json": (572.4114, 573.57043, 325.2611, 242.04899),
    "open3d/camera.json": (415.6922, 415.6922, 319.5, 239.5),
    "open3d/camera_primesense.json": (525, 525, 319.5, 239.5),
    "opencv_calibration/calib_ir.yaml": (366.9476, 364.7912, 242.9855, 207.6985),
    "pcd/frame_20121214T142255.814212.xml": (525, 525, 320, 240),
    "realsense_848/depth_camera.yaml": (425.773, 425.773, 427.202, 237.662),
    "realsense_d435/camera_intrinsics.yaml": (921, 921, 642, 359),
    "ros_camera_info/test_calibration.yaml": (1168.68, 1169.01, 295.015, 252.247),
    "sintel/alley_2.cam": (576, 576, 511.5, 217.5),
    "sintel/market_2.cam": (3200, 3200, 511.5, 217.5),
    "middlebury/Teddy/calib.txt": (1500, 1500, 199, 187),
}


def pinhole(camera):
    return pytest.approx((camera.fx, camera.fy, camera.cx, camera.cy), abs=1e-3)


@pytest.mark.parametrize("name", CAMERAS)
def test_cameras(data, name):
    assert pinhole(read_camera(data / "depth" / name)) == CAMERAS[name]


def test_every_file_is_read_or_refused_by_name(data):
    refused = set()
    for path in (path for path in (data / "depth").rglob("*") if path.is_file()):
        try:
            depth = read_depth(path)
        except EdgelError as error:
            assert str(error).startswith(f"{path}: ")
            refused.add(path)
            continue
        if path.suffix in (".png", ".pgm", ".tiff"):
            values = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
            np.testing.assert_array_equal(np.nan_to_num(depth.z), np.where(values == 65535, 0, values))
            assert depth.unit is None
    names = {
        path.name for path in refused if path.suffix not in (".md", ".json", ".yaml", ".txt", ".xml", ".cam")
    }
    assert names == {"milk_unorganized.pcd", "000000080-mask.png", "000000123-mask.png"}


def test_middlebury_is_disparity_with_no_scale_applied(data):
    for path in (data / "depth/middlebury").glob("*/disp0GT.pfm"):
        keys = dict(
            line.replace(" ", "").split("=") for line in path.with_name("calib.txt").read_text().splitlines()
        )
        depth = read_depth(path, camera=path.with_name("calib.txt"))
        assert depth.kind == read_depth(path).kind == "disparity"
        assert np.nanmax(depth.z) == pytest.approx(float(keys["vmax"]), rel=0.1)
        assert depth.camera.baseline == pytest.approx(float(keys["baseline"]) / 1000)
        expected = cv2.imread(str(path), cv2.IMREAD_UNCHANGED) * 0.003922
        np.testing.assert_allclose(np.nan_to_num(depth.z), np.nan_to_num(expected, posinf=0), rtol=1e-5)


def test_sintels_sky_is_no_reading_and_stays_as_it_was(data, tmp_path):
    path = data / "depth/sintel/market_2.dpt"
    depth = read_depth(path)
    assert (depth.z.shape, depth.unit) == ((436, 1024), 1)
    assert np.isnan(depth.z).any()
    write_depth(tmp_path / "a.dpt", depth, like=path)
    assert (tmp_path / "a.dpt").read_bytes() == path.read_bytes()


def test_clouds(data):
    office = read_depth(data / "depth/pcd/office1.pcd")
    assert (pinhole(office.camera), office.unit) == ((525, 525, 320, 240), 1)
    for encoding in ("ascii", "binary"):
        small = read_depth(data / f"depth/pcd/derived_office1_160x120_{encoding}.pcd")
        np.testing.assert_allclose(small.z, office.z[::4, ::4], rtol=1e-6)


def test_realsense(data):
    frames = list(read_recording(data / "depth/realsense_bag/single_depth_color_640x480.bag"))
    assert [(frame.z.shape, frame.unit) for frame in frames] == [((480, 640), 0.001)] * 2
    assert pinhole(frames[0].camera) == (390.431, 390.431, 331.388, 242.187)
    table = read_depth(data / "depth/realsense_d435/000000080-opaque-depth-img.exr")
    assert (table.z.shape, np.nanmedian(table.z)) == ((720, 1280), pytest.approx(0.6, abs=0.01))


def test_azure_kinect(data):
    folder = data / "depth/azure_kinect"
    recorded = read_depth(folder / "recording.mkv")
    extracted = read_depth(folder / "depth.png", camera=folder / "mkv_calibration.json")
    np.testing.assert_array_equal(recorded.z, extracted.z)
    assert (recorded.camera, recorded.unit) == (extracted.camera, 0.001)
    full, binned = recorded.camera, read_calibration(folder / "mkv_calibration.json", size=(320, 288)).camera
    assert pinhole(binned) == (full.fx / 2, full.fy / 2, (full.cx - 0.5) / 2, (full.cy - 0.5) / 2)
    assert binned.fx == pytest.approx(252, abs=1)


def test_masks_and_coco_give_the_same_boxes(data):
    folder = data / "shape/weizmann_horses"
    by_coco = {image.path: image.objects[0].box for image in read_labels(folder / "annotations.json")}
    by_mask = {
        image.path: image.objects[0].box for image in read_labels(folder / "images", masks=folder / "masks")
    }
    assert by_mask == by_coco
