import struct
import sys
import warnings
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import OpenEXR
import pytest
import tifffile
from PIL import Image
from pypcd4 import PointCloud
from scipy.spatial.transform import Rotation

import edgel
from edgel import DepthImage, EdgelError, read_depth
from edgel.io.depth import DEPTH_SUFFIXES, write_depth
from tests.io import samples
from tests.io.samples import CAMERA, DEPTH_FILES, RECORDINGS, depth_file, metres, millimetres


def without_block(depth):
    z = depth.z.copy()
    z[5:12, 20:40] = np.nan
    return replace(depth, z=z)


@pytest.mark.parametrize("name", DEPTH_FILES | RECORDINGS)
def test_one_frame_in_every_format_gives_the_same_depth_and_edges(tmp_path, name):
    depth = read_depth(*depth_file(tmp_path, name))
    np.testing.assert_array_equal(depth.z, metres())
    expected = edgel.find_jumps(DepthImage(millimetres(), depth.camera, 0.001)).mask
    assert expected.sum() > 50
    np.testing.assert_array_equal(edgel.find_jumps(depth).mask, expected)


@pytest.mark.parametrize("name", DEPTH_FILES | RECORDINGS)
def test_any_name_and_letter_case_and_no_guessed_unit(tmp_path, name):
    path, unit = depth_file(tmp_path, name)
    depth = read_depth(path.rename(tmp_path / f"深さ [1] 100% #2?{path.suffix.upper()}"))
    assert depth.z.shape == (48, 64)
    assert (depth.unit is None) == (unit is not None)


@pytest.mark.parametrize("name", DEPTH_FILES)
def test_saving_like_the_input_changes_only_the_removed_pixels(tmp_path, name):
    path, unit = depth_file(tmp_path, name)
    cleaned = without_block(read_depth(path, unit))
    write_depth(tmp_path / "out" / name, cleaned, like=path)
    np.testing.assert_array_equal(read_depth(tmp_path / "out" / name, unit).z, cleaned.z)
    load = {".npy": np.load, ".tiff": tifffile.imread, ".png": lambda p: cv2.imread(str(p), -1)}.get(
        path.suffix
    )
    if load and name != "float.tiff":
        before, after = load(path), load(tmp_path / "out" / name)
        assert (before.dtype, before.shape) == (after.dtype, after.shape)


@pytest.mark.parametrize("name", [n for n in DEPTH_FILES if n[-3:] in ("pgm", "pfm", "dpt", "npy", "pcd")])
def test_removing_nothing_gives_the_same_bytes(tmp_path, name):
    path, unit = depth_file(tmp_path, name)
    write_depth(tmp_path / "out" / name, read_depth(path, unit), like=path)
    assert (tmp_path / "out" / name).read_bytes() == path.read_bytes()


def saved_like(tmp_path, name):
    path, unit = depth_file(tmp_path, name)
    write_depth(tmp_path / "out" / name, without_block(read_depth(path, unit)), like=path)
    return path, tmp_path / "out" / name


@pytest.mark.parametrize("name", ["ascii.pcd", "binary.pcd", "compressed.pcd"])
def test_a_cloud_keeps_its_other_fields(tmp_path, name):
    before, after = map(PointCloud.from_path, saved_like(tmp_path, name))
    assert before.metadata == after.metadata
    np.testing.assert_array_equal(before.numpy(("ring", "rgba")), after.numpy(("ring", "rgba")))
    assert np.isnan(after.numpy(("x", "y", "z")).reshape(48, 64, 3)[5:12, 20:40]).all()


def test_an_archive_and_a_render_keep_their_other_contents(tmp_path):
    with np.load(saved_like(tmp_path, "arrays.npz")[1]) as arrays:
        assert list(arrays) == ["rgb", "Depth", "focal"]
        np.testing.assert_array_equal(arrays["rgb"], samples.photograph())
    render = OpenEXR.File(str(saved_like(tmp_path, "render.exr")[1]))
    assert render.header()["owner"] == "me"
    np.testing.assert_array_equal(render.channels()["RGB"].pixels, samples.photograph())


@pytest.mark.parametrize("mark", [0, np.nan, np.inf])
def test_removed_floats_take_the_mark_that_the_file_uses(tmp_path, mark):
    np.save(tmp_path / "a.npy", np.nan_to_num(metres(), nan=mark))
    write_depth(tmp_path / "b.npy", without_block(read_depth(tmp_path / "a.npy")), like=tmp_path / "a.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "b.npy")[5:12, 20:40], mark)


def test_saving_like_another_frame_is_refused(tmp_path):
    path, _ = depth_file(tmp_path, "grey.png")
    with pytest.raises(EdgelError, match="values differ"):
        write_depth(tmp_path / "out.png", DepthImage(millimetres() + 1), like=path)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("suffix", DEPTH_SUFFIXES)
def test_every_format_that_is_read_is_written(tmp_path, suffix):
    write_depth(tmp_path / f"a{suffix}", DepthImage(metres(), CAMERA, 1.0))
    unit = "mm" if suffix in (".png", ".pgm") else "m"
    np.testing.assert_array_equal(read_depth(tmp_path / f"a{suffix}", unit).z, metres())


@pytest.mark.parametrize(
    ("name", "depth", "message"),
    [
        ("a.png", DepthImage(metres()), "fractions"),
        ("a.png", DepthImage(metres() * 50, unit=1), "1 to 65534"),
        ("a.pcd", DepthImage(metres(), unit=1), "unit and camera"),
        ("a.dpt", DepthImage(millimetres()), "metres"),
        ("a.jpg", DepthImage(millimetres()), "saved as"),
    ],
)
def test_a_format_that_would_spoil_the_values_is_refused(tmp_path, name, depth, message):
    with pytest.raises(EdgelError, match=message):
        write_depth(tmp_path / name, depth)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("compression", ["NO", "RLE", "ZIPS", "PXR24", "B44", "DWAB"])
@pytest.mark.parametrize("layout", ["rows", "tiles", "parts"])
def test_exr_layouts_are_read_and_saved_without_further_loss(tmp_path, compression, layout):
    header = {"compression": getattr(OpenEXR, f"{compression}_COMPRESSION"), "type": OpenEXR.scanlineimage}
    if layout == "tiles":
        header |= {"type": OpenEXR.tiledimage, "tiles": OpenEXR.TileDescription()}
    parts = [OpenEXR.Part(dict(header), {"Y": metres() * 2}, "grey")] if layout == "parts" else []
    OpenEXR.File([*parts, OpenEXR.Part(header, {"Z": metres()}, "far")]).write(str(tmp_path / "a.exr"))
    depth = read_depth(tmp_path / "a.exr")
    np.testing.assert_allclose(depth.z, metres(), rtol=1e-4)
    write_depth(tmp_path / "b.exr", without_block(depth), like=tmp_path / "a.exr")
    np.testing.assert_array_equal(read_depth(tmp_path / "b.exr").z, without_block(depth).z)


def test_a_pgm_whose_first_pixel_looks_like_white_space(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P5 2 1 65535  \n\x01\x02")
    assert read_depth(tmp_path / "a.pgm").z.tolist() == [[0x200A, 0x0102]]


def test_the_users_unit_and_camera_win(tmp_path):
    depth = read_depth(depth_file(tmp_path, "ros1.bag")[0], unit="1/5000", camera="1,2,3,4")
    assert (depth.unit, depth.camera.fy) == (0.0002, 2)
    assert depth.z[0, 0] == pytest.approx(millimetres()[0, 0] / 5000)


def test_a_camera_for_another_size_is_an_error_with_both(tmp_path):
    with pytest.raises(EdgelError, match=r"grey.png: .*640x480.*64x48"):
        read_depth(depth_file(tmp_path, "grey.png")[0], camera=replace(CAMERA, size=(640, 480)))


def test_a_stereo_calibration_means_disparity_unless_the_user_says_otherwise(tmp_path):
    path, calibration = depth_file(tmp_path, "little.pfm")[0], tmp_path / "calib.txt"
    calibration.write_text(samples.CAMERA_FILES["calib.txt"])
    depth = read_depth(path, camera=calibration)
    assert (depth.kind, depth.camera.baseline, depth.camera.disparity_offset) == ("disparity", 0.16, 8.5)
    assert read_depth(path, camera=calibration, kind="depth").kind == read_depth(path).kind == "depth"


def test_a_depth_cameras_baseline_does_not_mean_disparity(tmp_path):
    assert (
        read_depth(depth_file(tmp_path, "grey.png")[0], camera=replace(CAMERA, baseline=0.05)).kind == "depth"
    )


def test_eight_bits_are_depth_only_on_the_users_word(tmp_path):
    Image.fromarray(samples.photograph()[..., 0]).convert("RGBA").save(tmp_path / "a.png")
    with pytest.raises(EdgelError, match="8-bit grey"):
        read_depth(tmp_path / "a.png")
    np.testing.assert_array_equal(
        read_depth(tmp_path / "a.png", kind="relative").z, samples.photograph()[..., 0]
    )


def test_an_archives_camera_and_only_image(tmp_path):
    np.savez(tmp_path / "a.npz", frame=metres(), K=[[60, 0, 31.5], [0, 61, 22.5], [0, 0, 1]], pose=np.eye(4))
    assert read_depth(tmp_path / "a.npz").camera == replace(CAMERA, size=None)


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("a.png", lambda p: Image.fromarray(samples.photograph()).save(p), "colourised"),
        ("a.png", lambda p: Image.fromarray(samples.photograph()).quantize().save(p), "colourised"),
        ("a.jpg", lambda p: Image.fromarray(samples.photograph()).save(p), "colourised"),
        ("a.png", lambda p: Image.fromarray(samples.box_mask()).save(p), "mask"),
        ("a.exr", lambda p: samples.exr(p, {"RGB": samples.photograph().astype("f2")}), "colour"),
        ("a.pcd", lambda p: samples.pcd(p, samples.points().reshape(1, -1, 3)), "unorganised"),
        ("a.npy", lambda p: np.save(p, np.ones((500, 3))), "unorganised"),
        ("a.npy", lambda p: np.save(p, np.array([{}])), "pickled"),
        ("a.npy", lambda p: np.save(p, np.ones((5, 48, 64))), "5, 48, 64"),
        ("a.npz", lambda p: np.savez(p, left=metres(), right=metres()), "left, right"),
        ("a.tif", lambda p: tifffile.imwrite(p, np.ones((5, 48, 64))), "stack"),
        ("a.mkv", lambda p: samples.video(p, [samples.photograph()]), "ordinary video"),
        ("a.ply", lambda p: p.write_text("ply"), "mesh"),
        ("a.doc", lambda p: p.write_text("hello"), "not a depth file"),
        ("a.png", lambda p: p.write_text("version https://git-lfs.github.com/spec/v1"), "not an image"),
        ("a.png", lambda p: None, "no such file"),
        ("a.bag", lambda p: None, "no such file"),
        ("a.png", lambda p: p.touch(), "empty"),
        ("a.png", lambda p: p.mkdir(), "folder"),
    ],
)
def test_a_wrong_file_is_called_what_it_is(tmp_path, name, write, message):
    write(tmp_path / name)
    with pytest.raises(EdgelError) as caught:
        read_depth(tmp_path / name)
    assert str(caught.value).startswith(f"{tmp_path / name}: ")
    assert message in str(caught.value).removeprefix(str(tmp_path))


def png_header(side):
    body = b"IHDR" + struct.pack(">IIBB3x", side, side, 16, 0)
    return b"\x89PNG\r\n\x1a\n\0\0\0\x0d" + body + struct.pack(">I", zlib.crc32(body)) + b"\0\0\0\x09IDATx"


HEADERS = {
    "png": png_header,
    "pgm": lambda side: b"P5 %d %d 65535\n" % (side, side),
    "pfm": lambda side: b"Pf\n%d %d\n-1\n" % (side, side),
    "dpt": lambda side: struct.pack("<4sii", b"PIEH", side, side),
    "npy": lambda side: (
        b"\x93NUMPY\x01\0\x46\0"
        + (b"{'descr':'<f4','fortran_order':False,'shape':(%d,%d)}" % (side, side)).ljust(0x46)
    ),
    "pcd": lambda side: (
        b"FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nWIDTH %d\nHEIGHT %d\nDATA binary\n" % (side, side)
    ),
}


@pytest.mark.parametrize("suffix", HEADERS)
@pytest.mark.parametrize(("side", "message"), [(13_000, "limit"), (2**30, "limit"), (10_000, "truncated")])
def test_a_header_that_claims_too_much(tmp_path, suffix, side, message):
    (tmp_path / f"a.{suffix}").write_bytes(HEADERS[suffix](side))
    with pytest.raises(EdgelError, match=f"{suffix}: .*{message}"):
        read_depth(tmp_path / f"a.{suffix}")


def test_exr_tiff_and_ros_headers_that_claim_too_much(tmp_path):
    exr, _ = depth_file(tmp_path, "render.exr")
    exr.write_bytes(exr.read_bytes().replace(struct.pack("<2i", 63, 47), struct.pack("<2i", 20_000, 20_000)))
    tiff, _ = depth_file(tmp_path, "double.tiff")
    with tifffile.TiffFile(tiff, mode="r+") as file:
        file.pages.first.tags["ImageWidth"].overwrite(2**30)
    name, fields = samples.image_message(millimetres(), "16UC1")
    bag = samples.bag(tmp_path / "a.bag", [("/depth", (name, fields | {"width": 2**30}))])
    for path in (exr, tiff, bag):
        with pytest.raises(EdgelError, match="over the limit"):
            read_depth(path)


def test_a_cloud_with_padding_fields_and_a_header_from_windows(tmp_path):
    lines = [
        "FIELDS _ x y z _",
        "SIZE 1 4 4 4 1",
        "TYPE U F F F U",
        "COUNT 4 1 1 1 4",
        "WIDTH 64",
        "HEIGHT 48",
    ]
    header = "".join(f"{line} \r\n" for line in [*lines, "DATA binary"]).encode()
    (tmp_path / "a.pcd").write_bytes(header + np.pad(samples.points(), ((0, 0), (0, 0), (1, 1))).tobytes())
    np.testing.assert_array_equal(read_depth(tmp_path / "a.pcd").z, metres())


def cloud_points(depth):
    return depth.camera.rays(64, 48) * depth.z[..., None]


def test_a_pinhole_cloud_gives_its_intrinsics(tmp_path):
    camera = read_depth(depth_file(tmp_path, "binary.pcd")[0]).camera
    assert camera.directions is None
    assert (camera.fx, camera.fy, camera.cx, camera.cy) == pytest.approx((60, 61, 31.5, 22.5))


def test_a_cloud_through_a_distorting_lens_keeps_its_points(tmp_path):
    camera = replace(CAMERA, distortion=(-0.2, 0.05))
    samples.pcd(tmp_path / "a.pcd", samples.points(camera))
    depth = read_depth(tmp_path / "a.pcd")
    assert depth.kind == "depth"
    np.testing.assert_allclose(cloud_points(depth), samples.points(camera), rtol=1e-5)
    np.testing.assert_allclose(depth.camera.directions, camera.rays(64, 48), atol=2e-3)


def test_a_spinning_lidars_cloud_is_range(tmp_path):
    up, around = np.meshgrid(np.linspace(0.3, -0.3, 48), np.linspace(3, -3, 64), indexing="ij")
    rays = np.dstack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)])
    samples.pcd(tmp_path / "a.pcd", rays * metres()[..., None])
    depth = read_depth(tmp_path / "a.pcd")
    assert depth.kind == "range"
    np.testing.assert_allclose(depth.z, metres(), rtol=1e-6)
    np.testing.assert_allclose(depth.camera.directions, rays, atol=1e-2)


@pytest.mark.parametrize("moved", [False, True])
@pytest.mark.parametrize("origin", [(0, 0, 0), (1, -2, 0.5)])
def test_a_viewpoint_whether_or_not_the_points_were_moved_by_it(tmp_path, moved, origin):
    turn = Rotation.from_rotvec([0.3, 0.2, -0.4])
    xyz = samples.points() @ turn.as_matrix().T + origin if moved else samples.points()
    samples.pcd(tmp_path / "a.pcd", xyz, viewpoint=(*origin, *np.roll(turn.as_quat(), 1)))
    np.testing.assert_allclose(cloud_points(read_depth(tmp_path / "a.pcd")), samples.points(), atol=1e-5)


def test_a_cloud_that_cannot_be_in_metres_has_no_unit(tmp_path):
    samples.pcd(tmp_path / "a.pcd", samples.points() * 1000)
    assert read_depth(tmp_path / "a.pcd").unit is None


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    path, _ = depth_file(tmp_path, "render.exr")
    monkeypatch.setitem(sys.modules, "OpenEXR", None)
    with pytest.raises(EdgelError, match=r"render.exr: .*pip install.*exr"):
        read_depth(path)


def test_threads_read_alike_and_the_hosts_warnings_still_show(tmp_path):
    files = [depth_file(tmp_path, name) for name in DEPTH_FILES | RECORDINGS]
    with warnings.catch_warnings(record=True) as shown, ThreadPoolExecutor(4) as pool:
        warnings.simplefilter("always")
        for depth in pool.map(lambda file: read_depth(*file), files * 3):
            np.testing.assert_array_equal(depth.z, metres())
        warnings.warn("the host's", stacklevel=1)
    assert [str(warning.message) for warning in shown] == ["the host's"]


def test_blenders_depth_pass_is_preferred_and_its_half_float_sky_is_no_reading(tmp_path):
    z = np.float16([[2, 3, 65504]] * 2)
    samples.exr(tmp_path / "a.exr", {"View.Denoising Depth.Z": z / 2, "View.Depth.Z": z})
    np.testing.assert_array_equal(read_depth(tmp_path / "a.exr").z, [[2, 3, np.nan]] * 2)


@pytest.mark.parametrize("size", [None, (320, 240)])
def test_an_exrs_data_window_moves_the_camera(tmp_path, size):
    windows = {"dataWindow": ((100, 50), (163, 97)), "displayWindow": ((0, 0), (319, 239))}
    samples.exr(tmp_path / "a.exr", {"Z": metres()}, **{k: tuple(np.int32(v)) for k, v in windows.items()})
    whole = edgel.Camera(300, 300, 159.5, 119.5, size)
    rays = read_depth(tmp_path / "a.exr", camera=whole).camera.rays(64, 48)
    np.testing.assert_allclose(rays, whole.rays(320, 240)[50:98, 100:164])
    assert read_depth(tmp_path / "a.exr", camera=CAMERA).camera == CAMERA


def test_float_disparity_is_in_pixels_and_needs_no_unit(tmp_path):
    write_depth(tmp_path / "disp0.pfm", DepthImage(np.full((48, 64), 7.5)))
    depth = read_depth(tmp_path / "disp0.pfm", camera=replace(CAMERA, baseline=0.2, disparity_offset=2.5))
    np.testing.assert_allclose(depth.points()[..., 2], 0.2 * 60 / 10)
    with pytest.raises(EdgelError, match="fractions"):
        write_depth(tmp_path / "a.png", depth)


@pytest.mark.parametrize("mark", [0, np.nan])
def test_an_array_of_points_is_read_and_cleaned_in_place(tmp_path, mark):
    xyz = np.where(np.isnan(samples.points()), np.float32(mark), samples.points())
    np.save(tmp_path / "a.npy", xyz)
    depth = read_depth(tmp_path / "a.npy")
    np.testing.assert_allclose(depth.points(), samples.points(), atol=1e-5)
    write_depth(tmp_path / "b.npy", replace(depth, z=depth.z * (np.arange(64) > 0)), like=tmp_path / "a.npy")
    xyz[:, 0] = mark
    np.testing.assert_array_equal(np.load(tmp_path / "b.npy"), xyz)
