import pickle
import sqlite3
import tracemalloc
from contextlib import closing
from dataclasses import replace

import cv2
import imagecodecs
import numpy as np
import pytest

from edgel import EdgelError, read_depth
from edgel.io.formats import messages
from edgel.io.recordings import is_recording, read_recording
from tests.io.samples import (
    CAMERA,
    bag,
    cloud_message,
    compressed_message,
    image_message,
    info_message,
    metres,
    millimetres,
    photograph,
    points,
)

DEPTH = image_message(millimetres(), "16UC1")
COMPRESSED = messages.COMPRESSED_IMAGE
COLOUR = image_message(photograph(), "rgb8")


@pytest.mark.parametrize(("name", "storage"), [("a.bag", "mcap"), ("a", "sqlite3"), ("a.b", "mcap")])
def test_frames_come_in_order_with_their_own_camera(tmp_path, name, storage):
    camera = replace(CAMERA, distortion=(0.1, 0, 0, 0, 0.2))
    others = [("/cam/rgb/image", COLOUR), ("/cam/rgb/camera_info", info_message(replace(CAMERA, fx=9)))]
    others += [("/cam/ir/image", DEPTH), ("/cam/depth/camera_info", info_message(camera))]
    frames = [("/cam/depth/image", image_message(millimetres() + n, "16UC1")) for n in range(3)]
    path = bag(tmp_path / name, frames + others, storage)
    assert is_recording(path)
    assert not is_recording(tmp_path)
    recording = read_recording(path)
    assert (recording.count, recording.topic) == (3, "/cam/depth/image")
    found = [(round(frame.z[0, 0] * 1000) - millimetres()[0, 0], frame.camera) for frame in recording]
    assert found == [(n, camera) for n in range(3)]


@pytest.mark.parametrize("name", ["a.bag", "a"])
@pytest.mark.parametrize(
    "message",
    [
        image_message(millimetres().astype(">u2"), "16UC1", padding=6),
        image_message(metres(), "32FC1"),
        compressed_message(millimetres(), codec="rvl"),
        compressed_message(millimetres(), codec=""),
        (COMPRESSED, compressed_message(millimetres())[1] | {"format": "16UC1"}),
        (
            COMPRESSED,
            {"format": "16UC1; png compressed ", "data": cv2.imencode(".png", millimetres())[1].ravel()},
        ),
        cloud_message(points()),
        cloud_message(points(), ">"),
    ],
)
def test_encodings(tmp_path, name, message):
    np.testing.assert_array_equal(read_depth(bag(tmp_path / name, [("/d", message)])).z, metres())


@pytest.mark.parametrize("codec", ["png", "rvl"])
def test_compressed_floats_are_coded_as_inverse_depth(tmp_path, codec):
    terms = (100 * 101, 1 - 100 * 101 / 10)
    codes = np.nan_to_num(terms[0] / metres() + terms[1]).astype(np.uint16)
    path = bag(tmp_path / "a.bag", [("/d/compressedDepth", compressed_message(codes, "32FC1", codec, terms))])
    np.testing.assert_allclose(read_depth(path).z, metres(), atol=1e-3)


def test_realsense_units_and_its_extra_field(tmp_path):
    sensor = "/device_0/sensor_0"
    image = (f"{sensor}/Depth_0/image/data", image_message(millimetres(), "mono16"))
    units = (f"{sensor}/option/Depth Units/value", ("std_msgs/msg/Float32", {"data": 0.0001}))
    assert read_depth(bag(tmp_path / "a.bag", [image, units])).unit == 0.0001
    spelt = (f"{sensor}/option/Depth_Units/value", ("std_msgs/msg/String", {"data": "0.000100"}))
    assert read_depth(bag(tmp_path / "c", [image, spelt])).unit == 0.0001
    assert read_depth(bag(tmp_path / "b.bag", [image])).unit is None
    one_pixel = bytes(16) + b"\1\0\0\0" * 2 + b"\6\0\0\0mono16\0" + b"\2\0\0\0" * 2 + b"\7\0"
    assert messages.depth(one_pixel + b"unit", False, messages.IMAGE).values.tolist() == [[7]]


def test_several_depth_topics_are_listed(tmp_path):
    other = image_message(metres() * 2, "32FC1")
    path = bag(tmp_path / "a.bag", [("/left/depth", DEPTH), ("/right/depth", other), ("/rgb", COLOUR)])
    with pytest.raises(EdgelError, match=r"a.bag: .*/left/depth, /right/depth"):
        read_recording(path)
    with pytest.raises(EdgelError, match=r"not a depth topic.*/rgb \(rgb8\)"):
        read_recording(path, "/rgb")
    np.testing.assert_array_equal(next(read_recording(path, "right/depth")).z, metres() * 2)


def test_another_cameras_info_is_not_borrowed(tmp_path):
    path = bag(tmp_path / "a.bag", [("/cam/depth/image", DEPTH), ("/cam/rgb/camera_info", info_message())])
    assert read_depth(path).camera is None


def test_a_rectified_image_takes_the_projection_with_its_crop_and_binning(tmp_path):
    projection = np.array([120.0, 0, 73, 0, 0, 122, 65, 0, 0, 0, 1, 0])
    whole = replace(CAMERA, size=(200, 200), distortion=(0.3,))
    info = info_message(whole, p=projection, binning_x=2, binning_y=2, roi=(10, 20, 96, 128))
    path = bag(tmp_path / "a", [("/depth/image_rect", DEPTH), ("/depth/camera_info", info)])
    assert read_depth(path).camera == CAMERA


def test_a_bad_frame_is_named_and_the_rest_go_on(tmp_path):
    short = (DEPTH[0], DEPTH[1] | {"data": DEPTH[1]["data"][:99]})
    recording = read_recording(bag(tmp_path / "a.bag", [("/d", DEPTH), ("/d", short), ("/d", DEPTH)]))
    next(recording)
    with pytest.raises(EdgelError, match=r"a.bag: frame 1: truncated"):
        next(recording)
    (last,) = recording.deferred()
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(last))().z, metres())


@pytest.mark.parametrize(("name", "storage"), [("a.bag", "mcap"), ("a", "sqlite3"), ("a", "mcap")])
def test_memory_is_far_less_than_the_recording(tmp_path, name, storage):
    large = np.tile(millimetres(), (5, 5))
    path = bag(tmp_path / name, [("/d", image_message(large, "16UC1"))] * 200, storage)
    tracemalloc.start()
    count = sum(1 for _ in read_recording(path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 200
    assert peak < 200 * large.nbytes / 4


@pytest.mark.parametrize("name", ["a.bag", "a"])
def test_a_frames_time_is_its_stamp_or_else_when_it_was_recorded(tmp_path, name):
    stamped = [
        ("/d", (DEPTH[0], DEPTH[1] | {"stamp": stamp})) for stamp in [(1_700_000_000, 250_000_000), (0, 0)]
    ]
    assert [frame.time for frame in read_recording(bag(tmp_path / name, stamped))] == [1_700_000_000.25, 2e-9]


def test_a_cloud_is_read_if_organised_and_there_is_no_depth_image(tmp_path):
    cloud, listed = (
        ("/points", cloud_message(2 * points())),
        ("/list", cloud_message(points().reshape(1, -1, 3))),
    )
    path = bag(tmp_path / "a", [cloud, listed, ("/d", DEPTH)])
    assert read_recording(path).topic == "/d"
    np.testing.assert_allclose(next(read_recording(path, "/points")).points(), 2 * points(), atol=1e-5)
    with pytest.raises(EdgelError, match=r"no depth topic.*/list \(unorganised cloud\)"):
        read_recording(bag(tmp_path / "b", [listed]))


@pytest.mark.parametrize(
    ("info", "cause"),
    [
        (info_message(replace(CAMERA, size=(128, 96))), "128x96"),
        (info_message(distortion_model="equidistant"), "equidistant"),
        (info_message(k=np.zeros(9)), "not calibrated"),
    ],
)
def test_a_camera_that_cannot_be_used_is_left_out_and_it_is_said(tmp_path, caplog, info, cause):
    path = bag(tmp_path / "a", [("/depth/image", DEPTH), ("/depth/camera_info", info)])
    assert read_depth(path, camera=CAMERA).camera == CAMERA and not caplog.text
    assert read_depth(path).camera is None and cause in caplog.text


def test_compressed_messages_are_read_without_the_bags_folder(tmp_path):
    file = next(bag(tmp_path / "a", [("/d", DEPTH)]).glob("*.db3"))
    with closing(sqlite3.connect(file)) as database, database:
        database.create_function("packed", 1, imagecodecs.zstd_encode)
        database.execute("UPDATE messages SET data = packed(data)")
    np.testing.assert_array_equal(read_depth(file).z, metres())
