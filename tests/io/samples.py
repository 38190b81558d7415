"""Small files in each format, written by other libraries than the readers under test where there is one."""

import json
import struct
from fractions import Fraction

import av
import cv2
import numpy as np
import OpenEXR
import tifffile
from PIL import Image
from pypcd4 import Encoding, PointCloud
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from edgel import Camera

WIDTH, HEIGHT = 64, 48
CAMERA = Camera(60.0, 61.0, 31.5, 22.5, (WIDTH, HEIGHT))


def millimetres():
    """A noisy sloping wall, a box before it, and a hole. No flip or transposition leaves it the same."""
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    z = 2000 + 3 * x + y + np.random.default_rng(0).normal(0, 2, x.shape)
    z[8:25, 10:35] -= 800
    z[35:39, 50:55] = 0
    return np.rint(z).astype(np.uint16)


def metres():
    z = millimetres() * np.float32(0.001)
    return np.where(z > 0, z, np.float32(np.nan))


def points(camera=CAMERA):
    return camera.rays(WIDTH, HEIGHT) * metres()[..., None]


def photograph():
    return np.random.default_rng(1).integers(0, 256, (HEIGHT, WIDTH, 3), np.uint8)


def exr(path, channels, compression=OpenEXR.ZIP_COMPRESSION, **header):
    OpenEXR.File({"compression": compression, "type": OpenEXR.scanlineimage, **header}, channels).write(
        str(path)
    )


def pcd(path, xyz, encoding=Encoding.BINARY, viewpoint=(0, 0, 0, 1, 0, 0, 0)):
    flat = xyz.reshape(-1, 3).astype(np.float32)
    columns = [np.arange(len(flat), dtype=np.uint16), *flat.T, np.arange(len(flat), dtype=np.uint32) * 999]
    cloud = PointCloud.from_points(columns, ("ring", "x", "y", "z", "rgba"), [c.dtype for c in columns])
    cloud.metadata.height, cloud.metadata.width = xyz.shape[:2]
    cloud.metadata.viewpoint = viewpoint
    cloud.save(path, encoding)


def rvl(values):
    """Run-length and variable-length coding, one nibble at a time."""
    numbers, flat, at, previous = [], values.ravel().tolist(), 0, 0
    while at < len(flat):
        start = next((i for i in range(at, len(flat)) if flat[i]), len(flat))
        end = next((i for i in range(start, len(flat)) if not flat[i]), len(flat))
        numbers += [start - at, end - start]
        for value in flat[start:end]:
            numbers.append(2 * (value - previous) if value >= previous else 2 * (previous - value) - 1)
            previous = value
        at = end
    digits = ""
    for number in numbers:
        groups = [int(digit) for digit in reversed(f"{number:o}")]
        digits += "".join(f"{group + 8:x}" for group in groups[:-1]) + str(groups[-1])
    words = [int(digits[i : i + 8].ljust(8, "0"), 16) for i in range(0, len(digits), 8)]
    return struct.pack(f"<II{len(words)}I", values.shape[1], values.shape[0], *words)


def image_message(values, encoding, padding=0):
    rows = np.pad(values.view(np.uint8).reshape(len(values), -1), ((0, 0), (0, padding)))
    fields = {
        "height": values.shape[0],
        "width": values.shape[1],
        "encoding": encoding,
        "step": rows.shape[1],
    }
    return "sensor_msgs/msg/Image", fields | {
        "is_bigendian": values.dtype.byteorder == ">",
        "data": rows.ravel(),
    }


def compressed_message(values, encoding="16UC1", codec="png", terms=(0, 0)):
    body = rvl(values) if codec == "rvl" else cv2.imencode(".png", values)[1].tobytes()
    data = np.frombuffer(struct.pack("<iff", 0, *terms) + body, np.uint8)
    return "sensor_msgs/msg/CompressedImage", {"format": f"{encoding}; compressedDepth {codec}", "data": data}


def cloud_message(xyz, order="<"):
    """With a field before x, and padding after each point and each row."""
    height, width = xyz.shape[:2]
    rows = np.pad(np.pad(xyz, ((0, 0), (0, 0), (1, 1))).reshape(height, -1), ((0, 0), (0, 2)))
    fields = [(name, 4 * index, 7, 1) for index, name in enumerate(("intensity", "x", "y", "z"))]
    layout = {
        "height": height,
        "width": width,
        "fields": fields,
        "point_step": 20,
        "row_step": 20 * width + 8,
    }
    data = rows.astype(f"{order}f4").view(np.uint8).ravel()
    return "sensor_msgs/msg/PointCloud2", layout | {
        "is_bigendian": order == ">",
        "data": data,
        "is_dense": False,
    }


def info_message(camera=CAMERA, **changes):
    k = np.array([camera.fx, 0, camera.cx, 0, camera.fy, camera.cy, 0, 0, 1])
    fields = {"width": camera.size[0], "height": camera.size[1], "distortion_model": "plumb_bob"}
    fields |= {"d": np.array(camera.distortion), "k": k, "r": np.zeros(9), "p": np.zeros(12)}
    return "sensor_msgs/msg/CameraInfo", fields | {
        "binning_x": 0,
        "binning_y": 0,
        "roi": (0, 0, 0, 0),
    } | changes


def bag(path, messages, storage="sqlite3"):
    """``messages`` are (topic, (type, fields)). A name in .bag gives ROS 1, and any other a ROS 2 folder."""
    ros1 = path.suffix == ".bag"
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    plugin = rosbag2.StoragePlugin[storage.upper()]
    writer = rosbag1.Writer(path) if ros1 else rosbag2.Writer(path, version=8, storage_plugin=plugin)
    serialise, connections = store.serialize_ros1 if ros1 else store.serialize_cdr, {}
    with writer:
        for time, (topic, (name, fields)) in enumerate(messages, 1):
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, name, typestore=store)
            writer.write(connections[topic], time, serialise(_message(store, name, fields, ros1), name))
    return path


def _message(store, name, fields, ros1):
    fields = {key.upper() if ros1 and len(key) == 1 else key: value for key, value in fields.items()}
    if name.startswith("sensor_msgs"):
        stamp = store.types["builtin_interfaces/msg/Time"](*fields.pop("stamp", (1, 2)))
        fields["header"] = store.types["std_msgs/msg/Header"](*([7] if ros1 else []), stamp, "lens")
    if "fields" in fields:
        fields["fields"] = [store.types["sensor_msgs/msg/PointField"](*field) for field in fields["fields"]]
    if "roi" in fields:
        fields["roi"] = store.types["sensor_msgs/msg/RegionOfInterest"](*fields["roi"], False)
    return store.types[name](**fields)


def video(
    path,
    frames,
    codec="libx264",
    pixels="yuv420p",
    layout="rgb24",
    display=(),
    options=None,
    start=0,
    aspect=1,
):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, 10)
        stream.height, stream.width = frames[0].shape[:2]
        stream.pix_fmt = pixels
        stream.codec_context.sample_aspect_ratio = Fraction(aspect)
        if display:
            stream.set_display_rotation(*display)
        for number, pixels in enumerate(frames, start):
            frame = av.VideoFrame.from_ndarray(pixels, layout)
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def _depth_bag(path, message=None, storage="sqlite3"):
    message = message or image_message(millimetres(), "16UC1")
    bag(path, [("/depth/camera_info", info_message()), ("/depth/image", message)], storage)


def _bare_storage(path, storage):
    _depth_bag(path.with_name(storage), storage=storage)
    next(path.with_name(storage).glob(f"*{path.suffix}")).rename(path)


def _rgb(plane):
    return np.dstack([plane] * 3)


def _text(rows):
    return "\n".join(" ".join(map(str, row)) for row in rows).encode() + b"\n"


# By file name: how to write the frame, and the unit that the user must give for it.
DEPTH_FILES = {
    "grey.png": (lambda p: cv2.imwrite(str(p), millimetres()), "mm"),
    "equal_channels.png": (lambda p: cv2.imwrite(str(p), _rgb(millimetres())), "mm"),
    "binary.pgm": (lambda p: cv2.imwrite(str(p), millimetres()), "mm"),
    "low_maximum.pgm": (
        lambda p: p.write_bytes(b"P5 \n# depth\n64 48 \n4095 \r\n" + millimetres().astype(">u2").tobytes()),
        "mm",
    ),
    "plain.pgm": (lambda p: p.write_bytes(b"P2\n64 48\n9000\n" + _text(millimetres())), "mm"),
    "lzw.tif": (lambda p: cv2.imwrite(str(p), millimetres()), "mm"),
    "big_endian.tiff": (lambda p: tifffile.imwrite(p, millimetres(), byteorder=">"), "mm"),
    "signed.tiff": (lambda p: tifffile.imwrite(p, millimetres().astype(np.int16), tile=(16, 16)), "mm"),
    "float.tiff": (lambda p: Image.fromarray(metres()).save(p, compression="tiff_lzw"), "m"),
    "double.tiff": (lambda p: tifffile.imwrite(p, metres().astype(float), compression="zlib"), "m"),
    "channel.npy": (lambda p: np.save(p, millimetres()[..., None]), "mm"),
    "batch.npy": (lambda p: np.save(p, np.asfortranarray(metres().astype(">f8")[None, None])), "m"),
    "arrays.npz": (lambda p: np.savez_compressed(p, rgb=photograph(), Depth=metres(), focal=5.0), "m"),
    "little.pfm": (lambda p: cv2.imwrite(str(p), metres()), "m"),
    "scaled.pfm": (
        lambda p: p.write_bytes(b"PF \n64 48 \n0.003922 \n" + _rgb(metres())[::-1].astype(">f4").tobytes()),
        "m",
    ),
    "equal_channels.exr": (lambda p: exr(p, {name: metres() for name in "RGB"}), "m"),
    "render.exr": (lambda p: exr(p, {"RGB": photograph().astype("f2"), "Z": metres()}, owner="me"), "m"),
    "layers.exr": (
        lambda p: exr(p, {"View.Normal.Z": metres() * 0, "View.Depth.Z": metres()}, OpenEXR.PIZ_COMPRESSION),
        "m",
    ),
    "sintel.dpt": (
        lambda p: p.write_bytes(struct.pack("<fii", 202021.25, 64, 48) + metres().tobytes()),
        None,
    ),
    "ascii.pcd": (lambda p: pcd(p, points(), Encoding.ASCII), None),
    "binary.pcd": (lambda p: pcd(p, points()), None),
    "compressed.pcd": (lambda p: pcd(p, points(), Encoding.BINARY_COMPRESSED), None),
}
RECORDINGS = {
    "ros1.bag": (_depth_bag, None),
    "png.bag": (lambda p: _depth_bag(p, compressed_message(millimetres())), None),
    "rvl.bag": (lambda p: _depth_bag(p, compressed_message(millimetres(), codec="rvl")), None),
    "cloud.bag": (lambda p: bag(p, [("/points", cloud_message(points()))]), None),
    "ros2.db3": (lambda p: _bare_storage(p, "sqlite3"), None),
    "ros2.mcap": (lambda p: _bare_storage(p, "mcap"), None),
    "ffv1.mkv": (lambda p: video(p, [millimetres()], "ffv1", "gray16le", "gray16le"), "mm"),
}


def depth_file(folder, name):
    """The path of the frame in that format, and its unit."""
    write, unit = (DEPTH_FILES | RECORDINGS)[name]
    write(folder / name)
    return folder / name, unit


CAMERA_FILES = {
    "numbers.txt": "60 61 31.5 22.5\n",
    "table.csv": "fx,fy,cx,cy\n60,61,31.5,22.5\n",
    "matrix.txt": "# K\n6.0e+01 0 31.5\n0 61 22.5\n0 0 1\n",
    "scannet.txt": "60 0 31.5 0\n0 61 22.5 0\n0 0 1 0\n0 0 0 1\n",
    "keys.yaml": "fx: 60  # pixels\nfy: 61\ncx: 31.5\ncy: 22.5\n",
    "keys.ini": "[camera]\nfx = 60\nfy = 61\ncx = 31.5\ncy = 22.5\n",
    "keys.json": json.dumps({"fx": 60, "fy": 61, "cx": 31.5, "cy": 22.5}, indent=1),
    "realsense.json": json.dumps({"fx": 60, "fy": 61, "ppx": 31.5, "ppy": 22.5, "coeffs": [0] * 5}),
    "nested.json": json.dumps(
        {"color": {"K": [9, 9, 9, 9]}, "depth": {"K": [[60, 0, 31.5], [0, 61, 22.5], [0, 0, 1]]}}
    ),
    "open3d.json": json.dumps({"intrinsic_matrix": [60, 0, 0, 0, 61, 0, 31.5, 22.5, 1]}, indent=1),
    "bop.json": json.dumps({"cam_K": [60, 0, 31.5, 0, 61, 22.5, 0, 0, 1], "depth_scale": 0.1}),
    "ros.yaml": "camera_name: d\ncamera_matrix:\n  rows: 3\n  cols: 3\n"
    "  data: [60, 0, 31.5, 0, 61, 22.5, 0, 0, 1]\n",
    "echo.yaml": "header:\n  seq: 1\nD: []\nK: [60.0, 0.0, 31.5, 0.0, 61.0, 22.5, 0.0, 0.0, 1.0]\n"
    "---\nD: []\n",
    "opencv.yml": "%YAML:1.0\n---\nK: !!opencv-matrix\n   rows: 3\n   cols: 3\n   dt: d\n"
    "   data: [ 60., 0., 3.15e+01, 0., 61.,\n       22.5, 0., 0., 1. ]\n",
    "opencv.xml": '<?xml version="1.0"?>\n<opencv_storage>\n<camera_matrix type_id="opencv-matrix">\n'
    "<rows>3</rows><data>\n60. 0. 31.5 0. 61. 22.5 0. 0. 1.</data></camera_matrix>\n</opencv_storage>\n",
    "calib.txt": "cam0=[60 0 31.5; 0 61 22.5; 0 0 1]\ncam1=[60 0 40; 0 61 22.5; 0 0 1]\n"
    "doffs=8.5\nbaseline=160\n",
}

BOX = (10.0, 8.0, 20.0, 12.0)
CORNERS = [[10, 8], [30, 8], [30, 20], [10, 20]]


def box_mask():
    mask = np.zeros((HEIGHT, WIDTH), bool)
    mask[8:20, 10:30] = True
    return mask


def coco(**annotation):
    images = [
        {"id": i, "file_name": n, "width": WIDTH, "height": HEIGHT} for i, n in ((7, "a.png"), (8, "b.png"))
    ]
    annotations = [{"id": 1, "image_id": 7, "category_id": 3, "bbox": list(BOX)} | annotation]
    return {"images": images, "annotations": annotations, "categories": [{"id": 3, "name": "clip"}]}


# By file name: one clip at BOX in the image a.png.
LABEL_FILES = {
    "coco.json": json.dumps(coco(segmentation=[np.ravel(CORNERS).tolist()]), indent=1),
    "a.xml": "<annotation>\n<filename>a.png</filename>\n<size><width>64</width><height>48</height></size>\n"
    "<object>\n<name>clip</name>\n<difficult>0</difficult>\n"
    "<bndbox><xmin>11</xmin><ymin>9</ymin><xmax>30</xmax><ymax>20</ymax></bndbox>\n</object>\n</annotation>\n",
    "a.txt": f"0 {20 / 64} {14 / 48} {20 / 64} {12 / 48}\n",
    "a.json": json.dumps(
        {
            "shapes": [{"label": "clip", "points": CORNERS, "shape_type": "polygon"}],
            "imagePath": "..\\old\\a.png",
        }
        | {"imageWidth": WIDTH, "imageHeight": HEIGHT},
        indent=1,
    ),
}


def two_photographs(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("a.png", "b.png"):
        Image.fromarray(photograph()).save(folder / name)
    return folder
