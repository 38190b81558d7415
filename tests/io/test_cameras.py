import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

from edgel import Camera, EdgelError, read_camera, read_depth
from edgel.io.cameras import read_calibration, write_camera
from tests.io.samples import CAMERA, CAMERA_FILES, depth_file

PINHOLE = (60, 61, 31.5, 22.5)
K = np.array([[60, 0, 31.5], [0, 61, 22.5], [0, 0, 1]])
KEYS = dict(zip(("fx", "fy", "cx", "cy"), PINHOLE, strict=True))
HABITS = {
    "as made": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "blank lines": lambda text: "\n" + text.replace("\n", "  \n\n"),
    "capitals": lambda text: text.upper(),
}


def pinhole(camera):
    return camera.fx, camera.fy, camera.cx, camera.cy


@pytest.mark.parametrize("habit", HABITS)
@pytest.mark.parametrize("name", CAMERA_FILES)
def test_every_format_as_people_save_it(tmp_path, name, habit):
    (tmp_path / name).write_bytes(HABITS[habit](CAMERA_FILES[name]).encode())
    assert pinhole(read_camera(tmp_path / name)) == PINHOLE


@pytest.mark.parametrize(
    "source", ["60,61,31.5,22.5", "60 61; 31.5\t22.5", PINHOLE, K, K.tolist(), KEYS, CAMERA]
)
def test_without_a_file(source):
    assert pinhole(read_camera(source)) == PINHOLE


@pytest.mark.parametrize("text", ["60;61;31,5;22,5", "60,0 0 31,5\n0 61,0 22,5\n0 0 1", "60, 61, 31.5, 22.5"])
def test_decimal_commas(text):
    assert pinhole(read_camera(text)) == PINHOLE


def test_a_negative_focal_length_is_kept():
    assert read_camera("481.2,-480,319.5,239.5").fy == -480


@pytest.mark.parametrize("suffix", [".yaml", ".xml", ".json"])
def test_what_opencv_writes(tmp_path, suffix):
    storage = cv2.FileStorage(str(tmp_path / f"a{suffix}"), cv2.FILE_STORAGE_WRITE)
    storage.write("image_width", 64)
    storage.write("image_height", 48)
    storage.write("camera_matrix", K)
    storage.write("distortion_coefficients", np.array([[0.1, -0.2, 1e-5, 0.002, 0.3]]))
    storage.release()
    assert read_camera(tmp_path / f"a{suffix}") == replace(CAMERA, distortion=(0.1, -0.2, 1e-5, 0.002, 0.3))


@pytest.mark.parametrize("suffix", [".json", ".yaml"])
def test_writing_loses_nothing(tmp_path, suffix):
    camera = Camera(*PINHOLE, (64, 48), (0.1, 1e-7), baseline=0.05, disparity_offset=3, shear=0.25)
    write_camera(tmp_path / f"a{suffix}", camera)
    assert read_camera(tmp_path / f"a{suffix}") == camera


def test_bops_record_for_the_frame_gives_the_unit(tmp_path):
    records = {
        str(n): {"cam_K": (K + np.diag([n, 0, 0])).ravel().tolist(), "depth_scale": 0.1} for n in (1, 2)
    }
    (tmp_path / "scene_camera.json").write_text(json.dumps(records))
    frame = depth_file(tmp_path, "grey.png")[0].rename(tmp_path / "000002.png")
    depth = read_depth(frame, camera=tmp_path / "scene_camera.json")
    assert (depth.camera.fx, depth.unit) == (62, pytest.approx(1e-4))
    with pytest.raises(EdgelError, match="2 cameras"):
        read_camera(tmp_path / "scene_camera.json")


@pytest.mark.parametrize(("scale", "unit"), [(1.0, 0.001), (0.001, None), (5000, None)])
def test_a_depth_scale_of_unknown_sense_is_no_unit(scale, unit):
    assert read_calibration(KEYS | {"width": 64, "height": 48, "depth_scale": scale}).unit == unit


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("60 61 31.5", "not 3 numbers"),
        ("0 -1 0 0.1\n1 0 0 0.2\n0 0 1 0.3\n0 0 0 1", "pose"),
        ("1 0 0 0.1\n0 1 0 0.2\n0 0 1 0.3\n0 0 0 1", "pose"),
        ("fx: 60\nfy: 61\ncx: 31.5", "no intrinsics"),
        ("K: [0, 0, 0, 0, 0, 0, 0, 0, 0]", "not calibrated"),
        ("K: [60, 61, 31, 22]\ndistortion_model: equidistant\nD: [0.1, 0, 0, 0]", "equidistant"),
        ("fx: nan\nfy: 61\ncx: 31.5\ncy: 1", "finite"),
        ("a: &a [1, 1]\nK: [*a, *a]", "aliases"),
    ],
)
def test_what_is_not_a_camera(tmp_path, text, message):
    (tmp_path / "a.txt").write_text(text)
    with pytest.raises(EdgelError, match=f"a.txt: .*{message}"):
        read_camera(tmp_path / "a.txt")


LENS = (-0.3, 0.1, 0.001, 0.002, 0.05)
NAMED_LENS = dict(zip(("K1", "K2", "P1", "P2", "K3"), LENS, strict=True))
ROS = {"K": K.ravel().tolist(), "D": LENS, "P": [50, 0, 30, 0, 0, 50, 20, 0, 0, 0, 1, 0]}


def saved(folder, keys, name="a.json"):
    text = keys if isinstance(keys, str) else json.dumps(keys)
    (folder / name).write_text(text)
    return folder / name


@pytest.mark.parametrize(
    "keys",
    [
        {"camera_matrix": K.tolist(), "dist_coeff": [LENS]},
        {"CameraIntrinsics": {"CameraMatrix": KEYS, "Distortion": NAMED_LENS}},
        {"projection_parameters": KEYS, "distortion_parameters": NAMED_LENS, "model_type": "PINHOLE"},
        {f"Camera1.{key}": value for key, value in (KEYS | NAMED_LENS).items()} | {"Camera.type": "PinHole"},
        {"K": K.tolist(), "RadialDistortion": [-0.3, 0.1, 0.05], "TangentialDistortion": [0.001, 0.002]},
        {"cam0": {"intrinsics": PINHOLE, "distortion_model": "radtan", "distortion_coeffs": LENS}},
        {"K": [9, 9, 9, 9], "D": [1, 1], "depth_K": K.tolist(), "depth_dist_coeffs": LENS},
        {"fisheye": {"K": [9, 9, 9, 9]}, "depth": KEYS | {"coeffs": LENS, "model": "Brown Conrady"}},
        '{"url": "a//b", // flags: +fix_k4\n' + json.dumps(KEYS | {"dist": LENS, "fisheye_model": 0})[1:],
    ],
)
def test_distortion_is_applied_however_it_is_spelt(tmp_path, keys):
    camera = read_camera(saved(tmp_path, keys))
    assert (pinhole(camera), camera.distortion[:5]) == (PINHOLE, LENS)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"fisheye_model": 1}, "fisheye"),
        ({"is_fisheye": True}, "fisheye"),
        ({"Camera.type": "KannalaBrandt8"}, "Kannala"),
        ({"camera_model": "OPENCV_FISHEYE"}, "FISHEYE"),
        ({"distortion": {"type": "equidistant", "coeffs": LENS[:4]}}, "equidistant"),
        ({"distortion_model": "division", "D": LENS}, "division"),
        ({"lens_distortion_terms": LENS}, "cannot be applied"),
        ({"xi": 0.9}, "cannot be applied"),
        ({"D": ["a", "b"]}, "cannot be applied"),
    ],
)
def test_a_term_that_cannot_be_applied_is_refused(tmp_path, keys, cause):
    with pytest.raises(EdgelError, match=cause):
        read_camera(saved(tmp_path, KEYS | keys))


@pytest.mark.parametrize(
    "text",
    [
        "".join(f"P{n}: 60 0 31.5 {-40 * n} 0 61 22.5 0 0 0 1 0\n" for n in range(4))
        + "R0_rect: 1 0 0 0 1 0 0 0 1",
        "fx_color = 9\nfy_color = 9\nmx_color = 9\nmy_color = 9\n"
        "fx_depth = 60\nfy_depth = 61\nmx_depth = 31.5\nmy_depth = 22.5",
        '{"img_width": 64, "img_height": 48, "fx": 60, "fy": 61, "x_offset": 31.5, "y_offset": 22.5}',
        "sep=;\nCalibration of 3 May 2024;;;;\nname;cy;cx;fx (px);fy (px)\nleft;22,5;31,5;60;61",
        "Camera 2\n\n60,0,31.5,checked\n0,61,22.5,\n0,0,1,",
        "fx,fy,cx,cy\npx,px,px,px\n60,61,31.5,22.5",
        "term,value\nfx,60\nfy,61\ncx,31.5\ncy,22.5",
    ],
)
def test_data_sets_and_spreadsheets(tmp_path, text):
    assert pinhole(read_camera(saved(tmp_path, text, "a.txt"))) == PINHOLE


def test_four_numbers_under_other_names_are_no_camera(tmp_path):
    with pytest.raises(EdgelError, match="no intrinsics"):
        read_camera(saved(tmp_path, "width,height,near,far\n640,480,1,9", "a.csv"))


def test_an_npz_gives_its_lens_as_a_camera_file_and_as_a_frame(tmp_path):
    np.savez(tmp_path / "a.npz", mtx=K, dist=[LENS], depth=np.ones((48, 64)), rvecs=np.ones((9, 3, 1)))
    assert (
        read_camera(tmp_path / "a.npz")
        == read_depth(tmp_path / "a.npz").camera
        == Camera(*PINHOLE, None, LENS)
    )


def test_orb_slams_depth_factor_is_the_unit():
    assert read_calibration(KEYS | {"RGBD.DepthMapFactor": 5000}).unit == 1 / 5000


def test_ros_binning_and_crop():
    roi = {"x_offset": 10, "y_offset": 20, "width": 128, "height": 96}
    keys = {"K": [120, 122, 73, 65], "width": 200, "height": 200, "binning_x": 2, "binning_y": 2, "roi": roi}
    assert read_camera(keys) == CAMERA


def test_the_frames_name_chooses_between_raw_and_rectified_and_it_is_said(tmp_path, caplog):
    camera, frame = saved(tmp_path, ROS), depth_file(tmp_path, "grey.png")[0]
    assert read_depth(frame, camera=camera).camera == Camera(*PINHOLE, None, LENS)
    assert "raw camera" in caplog.text and "50,50,30,20" in caplog.text
    assert read_depth(frame.rename(tmp_path / "depth_rect_1.png"), camera=camera).camera == Camera(
        50, 50, 30, 20
    )
    assert "took the rectified" in caplog.text


@pytest.mark.parametrize("lens", [(), LENS])
@pytest.mark.parametrize("keys", [KEYS | {"skew": 2}, {"K": [60, 2, 31.5, 0, 61, 22.5, 0, 0, 1]}])
def test_a_skewed_cameras_rays_lead_back_to_their_pixels(keys, lens):
    rays = read_camera(keys | {"D": lens}).rays(64, 48).reshape(-1, 3).astype(float)
    x, y = cv2.projectPoints(rays, np.zeros(3), np.zeros(3), np.eye(3), np.array(lens))[0][:, 0].T
    pixels = np.indices((48, 64)).reshape(2, -1)
    np.testing.assert_allclose([61 * y + 22.5, 60 * x + 2 * y + 31.5], pixels, atol=0.01)


@pytest.mark.parametrize(
    "keys",
    [
        {"FocalLength": [60, 61], "PrincipalPoint": [32.5, 23.5], "Skew": 0},
        {"IntrinsicMatrix": [[60, 0, 0], [0, 61, 0], [32.5, 23.5, 1]], "EstimateTangentialDistortion": True},
        {"K": [[60, 0, 32.5], [0, 61, 23.5], [0, 0, 1]], "NumRadialDistortionCoefficients": 3},
    ],
)
def test_matlab_counts_from_1_and_gives_rows_first(tmp_path, keys):
    keys = keys | {
        "RadialDistortion": [-0.3, 0.1, 0.05],
        "TangentialDistortion": LENS[2:4],
        "ImageSize": [48, 64],
    }
    assert read_camera(saved(tmp_path, keys)) == replace(CAMERA, distortion=LENS)


def test_kittis_raw_calibration_gives_the_rectified_camera_that_all_share(tmp_path):
    text = "calib_time: 09-Jan-2012 13:57:47\ncorner_dist: 9.950000e-02\n" + "".join(
        f"S_0{n}: 70 50\nK_0{n}: 8{n} 0 30 0 80 20 0 0 1\nD_0{n}: -0.3 0.2 0 0 0\n"
        f"S_rect_0{n}: 6.4e+01 4.8e+01\n"
        f"R_rect_0{n}: 1 0 0 0 1 0 0 0 1\nP_rect_0{n}: 60 0 31.5 -3{n} 0 61 22.5 0.2 0 0 1 0.002\n"
        for n in range(4)
    )
    assert read_camera(saved(tmp_path, text, "calib_cam_to_cam.txt")) == CAMERA


def test_the_header_of_a_scannet_sequence_gives_its_depth_camera_and_unit(tmp_path):
    text = (
        "m_versionNumber = 4\nm_sensorName = StructureSensor\nm_colorWidth = 96\nm_colorHeight = 54\n"
        "m_depthWidth = 64\nm_depthHeight = 48\nm_depthShift = 1000\n"
        "m_calibrationColorIntrinsic = 75 0 49 0 0 75 27 0 0 0 1 0 0 0 0 1 \n"
        "m_calibrationDepthIntrinsic = 60 0 31.5 0 0 61 22.5 0 0 0 1 0 0 0 0 1 \n"
        "m_calibrationDepthExtrinsic = 1 0 0 0 0 1 0 0 0 0 1 0 0 0 0 1 \nm_frames.size = 467\n"
    )
    calibration = read_calibration(saved(tmp_path, text, "_info.txt"))
    assert (calibration.camera, calibration.unit) == (CAMERA, 0.001)


LINES = "fx{0}60\nfy{0}61\ncx{0}31.5\ncy{0}22.5\n"
ELEMENT = "<camera><fx>{}</fx><fy>61</fy><cx>31.5</cx><cy>22.5</cy>{}</camera>"


@pytest.mark.parametrize(
    "text",
    [
        f"[depth]\n{LINES.format('=')}[color]\n{LINES.format('=9')}",
        "name,color,depth\nfx,90,60\nfy,90,61\ncx,50,31.5\ncy,40,22.5",
        "Parameter;Unit;Value\nfx;px;60,0\nfy;px;61,0\ncx;px;31,5\ncy;px;22,5",
        ",name,value\n0,fx,60\n1,fy,61\n2,cx,31.5\n3,cy,22.5",
    ],
)
def test_the_depth_camera_among_sections_and_columns(tmp_path, text):
    (tmp_path / "camera.txt").write_text(text)
    assert pinhole(read_camera(tmp_path / "camera.txt")) == PINHOLE


@pytest.mark.parametrize(
    "text",
    [
        *(LINES.format(mark) + LINES.format(mark + "9") for mark in ("=", ": ", ",")),
        f"<rig>{ELEMENT.format(60, '')}{ELEMENT.format(90, '')}</rig>",
    ],
)
def test_a_later_camera_never_takes_the_place_of_an_earlier_one(tmp_path, text):
    (tmp_path / "camera.txt").write_text(text)
    with pytest.raises(EdgelError, match=r"(two|2) cameras"):
        read_camera(tmp_path / "camera.txt")


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        (json.dumps(KEYS | {"distortion": -0.2}), [-0.2]),
        (json.dumps(KEYS | {"distortion": True, "d": 0.8}), []),
        (json.dumps(KEYS | {"lens": {"k1": -0.2, "k2": 0.1}}), [-0.2, 0.1]),
        (
            json.dumps(KEYS | {"distortion": {"radial": [-0.2, 0.1], "tangential": [0.01, 0]}}),
            [-0.2, 0.1, 0.01],
        ),
        (LINES.format("=") + "dist=[-0.2, 0.1,\n 0.01, 0]", [-0.2, 0.1, 0.01]),
        (ELEMENT.format(60, '<distortion k1="-0.2"/>'), [-0.2]),
    ],
)
def test_a_lens_in_an_unusual_place_is_applied(tmp_path, text, terms):
    (tmp_path / "camera.txt").write_text(text)
    assert np.trim_zeros(list(read_camera(tmp_path / "camera.txt").distortion), "b") == terms


@pytest.mark.parametrize(
    "more", [{"kappa": -1500}, {"d0": 0.2}, {"model": "division", "k1": 0.1}, {"ppx": 31.5, "model": 5}]
)
def test_another_programs_lens_is_refused(more):
    with pytest.raises(EdgelError, match="lens"):
        read_camera(KEYS | more)
