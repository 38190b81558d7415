import warnings

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from edgel import EdgelError, read_image
from edgel.io.labels.locate import picture_size
from edgel.io.photos import read_instances, read_mask, write_image
from edgel.io.software import read_software
from edgel.io.video import VIDEO_SUFFIXES, VideoWriter
from tests.io.samples import box_mask, photograph

DEEP = np.random.default_rng(2).integers(0, 2**16, (48, 64, 3), np.uint16)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(
    ("name", "options"),
    [("a.jpg", {}), ("a.png", {}), ("a.webp", {}), ("a.tif", {}), ("a.tif", {"compression": "tiff_lzw"})],
)
def test_exif_orientation(tmp_path, name, options, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(photograph()).save(tmp_path / name, exif=exif, **options)
    with Image.open(tmp_path / name) as image:
        expected = ImageOps.exif_transpose(image)
    np.testing.assert_array_equal(read_image(tmp_path / name), expected)
    assert picture_size(tmp_path / name) == expected.size == ((64, 48) if orientation < 5 else (48, 64))


@pytest.mark.parametrize("name", ["a.png", "a.tiff", "a.ppm"])
def test_sixteen_bit_colour_keeps_every_bit(tmp_path, name):
    cv2.imwrite(str(tmp_path / name), DEEP[..., ::-1])
    image = read_image(tmp_path / name)
    assert image.dtype == np.uint16
    np.testing.assert_array_equal(image, DEEP)


def test_a_tiff_of_separate_planes(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.moveaxis(DEEP, 2, 0), photometric="rgb", planarconfig="separate")
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif"), DEEP)


@pytest.mark.parametrize(
    ("name", "mode"), [("a.png", "P"), ("a.gif", "P"), ("a.tif", "P"), ("a.tif", "CMYK"), ("a.jpg", "CMYK")]
)
def test_palettes_and_cmyk_become_rgb(tmp_path, name, mode):
    picture = np.where(box_mask()[..., None], np.uint8([255, 0, 0]), np.uint8([0, 102, 255]))
    options = {"quality": 100} if name == "a.jpg" else {}
    Image.fromarray(picture).convert(mode).save(tmp_path / name, **options)
    np.testing.assert_allclose(read_image(tmp_path / name), picture, atol=3)


def test_one_bit(tmp_path):
    Image.fromarray(box_mask()).save(tmp_path / "a.png")
    np.testing.assert_array_equal(read_image(tmp_path / "a.png"), box_mask() * np.uint8(255), strict=True)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("shades", [(0, 0), (1, 1), (0.5, 0.5), (0, 1)])
def test_a_cut_out_keeps_its_whole_outline(tmp_path, shades, channels, dtype):
    white = np.iinfo(dtype).max
    hidden_too = np.tile(np.where(np.arange(64) < 20, *shades) * white, (48, 1))
    write_image(tmp_path / "a.png", np.dstack([hidden_too] * channels + [box_mask() * white]).astype(dtype))
    image = np.atleast_3d(read_image(tmp_path / "a.png"))[..., 0] / white
    assert np.ptp(image[~box_mask()]) == 0
    assert np.abs(image[box_mask()] - image[0, 0]).min() > 0.45
    np.testing.assert_array_equal(read_mask(tmp_path / "a.png"), box_mask())


@pytest.mark.parametrize("mode", ["L", "P", "RGB"])
def test_a_transparent_colour(tmp_path, mode):
    picture = Image.fromarray(np.where(box_mask(), np.uint8(0), np.uint8(3))).convert(mode)
    picture.save(tmp_path / "a.png", transparency=picture.getpixel((0, 0)))
    np.testing.assert_array_equal(np.atleast_3d(read_image(tmp_path / "a.png"))[..., 0], ~box_mask() * 255)


@pytest.mark.parametrize(("name", "value"), [("a.png", 1), ("a.png", 255), ("a.jpg", 255), ("a.bmp", 128)])
def test_masks_of_any_level(tmp_path, name, value):
    Image.fromarray(box_mask() * np.uint8(value)).save(tmp_path / name)
    np.testing.assert_array_equal(read_mask(tmp_path / name), box_mask())


@pytest.mark.parametrize(
    ("name", "array"),
    [
        ("a.PNG", photograph()),
        ("a.bmp", photograph()),
        ("a.webp", photograph()),
        ("a.png", DEEP),
        ("a.tif", DEEP),
        ("a.pgm", DEEP[..., 0]),
        ("a.png", DEEP[..., 0].astype(np.int64)),
        ("a.tiff", DEEP[..., 0].astype(np.int64) * 100 - 5),
        ("a.tiff", DEEP[..., 0] / np.float32(7)),
        ("a.npy", DEEP[..., 0] / np.float32(7)),
    ],
)
def test_writing_is_exact(tmp_path, name, array):
    write_image(tmp_path / name, array)
    np.testing.assert_array_equal(read_image(tmp_path / name), array)
    if name != "a.npy":
        peer = cv2.imread(str(tmp_path / name), cv2.IMREAD_UNCHANGED)
        np.testing.assert_array_equal(peer[..., ::-1] if peer.ndim == 3 else peer, array)


def test_a_mask_is_written_as_0_and_255(tmp_path):
    write_image(tmp_path / "a.png", box_mask())
    np.testing.assert_array_equal(
        cv2.imread(str(tmp_path / "a.png"), -1), box_mask() * np.uint8(255), strict=True
    )


@pytest.mark.parametrize(
    ("name", "array"),
    [
        ("a.jpg", box_mask()),
        ("a.jpg", DEEP),
        ("a.png", DEEP / 2),
        ("a.png", DEEP[..., 0].astype(int) * 2),
        ("a.png", -DEEP[..., 0].astype(int)),
        ("a.xyz", photograph()),
        ("a.png", np.zeros(5, np.uint8)),
    ],
)
def test_a_suffix_that_would_lose_values_is_refused(tmp_path, name, array):
    with pytest.raises(EdgelError, match=f"{name}: "):
        write_image(tmp_path / name, array)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.webp", "a.tif", "a.mp4", "a.mkv", "a.webm", "a.avi"])
def test_the_program_that_made_a_file_is_recorded_if_asked(tmp_path, name):
    for software in (None, "edgel 1"):
        if name.endswith(VIDEO_SUFFIXES):
            with VideoWriter(tmp_path / name, software=software) as writer:
                writer.write(photograph())
        else:
            write_image(tmp_path / name, photograph(), software=software)
        assert read_software(tmp_path / name) == (software or "")
    assert read_software(tmp_path / "missing.png") == ""


@pytest.mark.parametrize("values", [(1, 2), (7, 3000), (128, 255), ((128, 0, 0), (0, 128, 0))])
def test_each_number_or_colour_of_a_mask_is_an_instance(tmp_path, values):
    mask = np.zeros((48, 64, *np.shape(values[0])), np.uint16 if 3000 in values else np.uint8)
    mask[5:15, 5:15], mask[5:15, 15:35] = values
    write_image(tmp_path / "a.png", mask)
    assert sorted(np.bincount(read_instances(tmp_path / "a.png").ravel())[1:]) == [100, 200]


@pytest.mark.parametrize("mode", ["L", "P"])
def test_vocs_void_rim_is_no_object(tmp_path, mode):
    mask = np.pad(np.pad(np.full((20, 20), 15, np.uint8), 3, constant_values=255), 9)
    picture = Image.fromarray(mask)
    if mode == "P":
        picture.putpalette([0, 0, 0] + [192, 128, 128] * 254 + [224, 224, 192])
    picture.save(tmp_path / "a.png")
    np.testing.assert_array_equal(read_instances(tmp_path / "a.png"), mask == 15)


@pytest.mark.parametrize("colour", [(1, 1, 1), (1, 0, 0)])
@pytest.mark.parametrize("soften", ["supersampled", "blurred", "once a JPEG"])
def test_a_soft_rim_is_no_instance(tmp_path, soften, colour):
    disc = (np.hypot(*np.mgrid[-48:48, -64:64]) < 30) * 255.0
    mask = cv2.resize(disc, (64, 48), interpolation=cv2.INTER_AREA).round().astype(np.uint8)
    if soften == "blurred":
        mask = cv2.GaussianBlur(mask, (0, 0), 2)
    elif soften == "once a JPEG":
        mask = cv2.imdecode(cv2.imencode(".jpg", mask)[1], 0)
    write_image(tmp_path / "a.png", mask[..., None] * np.uint8(colour))
    assert np.bincount(read_instances(tmp_path / "a.png").ravel())[1:] == pytest.approx(
        [225 * np.pi], rel=0.06
    )


@pytest.mark.parametrize(
    ("mode", "compression"),
    [
        ("1", "group4"),
        ("1", "packbits"),
        ("P", "tiff_lzw"),
        ("CMYK", "tiff_lzw"),
        ("RGB", "jpeg"),
        ("YCbCr", "jpeg"),
    ],
)
def test_tiff_compressions_read_as_pillow_reads_them(tmp_path, mode, compression):
    picture = np.where(box_mask()[..., None], np.uint8([250, 220, 200]), np.uint8([0, 20, 60]))
    Image.fromarray(picture).convert(mode).save(tmp_path / "a.tif", compression=compression)
    with Image.open(tmp_path / "a.tif") as image:
        expected = image.convert("L" if mode == "1" else "RGB")
    np.testing.assert_allclose(read_image(tmp_path / "a.tif"), expected, atol=2)


def test_reading_leaves_the_programs_warning_filters_alone(tmp_path):
    write_image(tmp_path / "a.jpg", photograph())
    before = list(warnings.filters)
    read_image(tmp_path / "a.jpg")
    assert warnings.filters == before
