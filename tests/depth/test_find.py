"""The detector as a user meets it."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from edgel import Camera, DepthImage, EdgelError, Noise, find_jumps, read_depth
from edgel.depth.scoring import Score, Truth, thin
from edgel.samples.rooms import room
from edgel.samples.sensors import sense

Y, X = np.mgrid[:120, :160]
BOX = (abs(X - 80) < 30) & (abs(Y - 60) < 20)
OUTLINE = BOX & ~ndimage.binary_erosion(BOX)
rooms = cache(room)


def noisy(z, sigma=0.002):
    return z + sigma * np.random.default_rng(2).standard_normal(z.shape)


def f_score(readings, prepare=lambda depth: depth):
    scores = (Truth(r.truth, r.ignore).score(find_jumps(prepare(r.depth)).mask) for r in readings)
    return sum(scores, Score()).f


@pytest.mark.parametrize(
    ("sensor", "options", "least"),
    [
        ("structured_light", {}, 0.99),
        ("time_of_flight", {}, 0.99),
        ("stereo", {}, 0.97),
        ("perfect", {}, 0.99),
        ("time_of_flight", {"strength": 4}, 0.98),
        ("stereo", {"strength": 2.5, "blur": 0}, 0.97),
        ("structured_light", {"shadows": 12, "holes": 40}, 0.95),
    ],
)
def test_rooms_with_no_noise_given(sensor, options, least):
    assert f_score(sense(rooms(seed), sensor, seed, **options) for seed in range(3)) >= least


def test_lines_are_thin_and_on_the_nearer_side():
    reading = sense(rooms(0), "structured_light")
    mask = find_jumps(reading.depth).mask
    assert mask.sum() <= 1.1 * reading.truth.sum()
    assert (reading.truth | reading.ignore)[mask].mean() >= 0.95


def test_cleaning_removes_mixed_pixels_and_keeps_good_ones():
    reading = sense(rooms(1), "time_of_flight")
    cleaned = find_jumps(reading.depth).cleaned()
    removed = np.isnan(cleaned.z)
    assert removed[reading.flying].mean() >= 0.95
    assert removed[reading.good].mean() <= 0.002
    assert np.array_equal(cleaned.z[~removed], reading.depth.z[~removed])
    assert (cleaned.unit, cleaned.kind, cleaned.camera) == (reading.depth.unit, "depth", reading.depth.camera)


@pytest.mark.parametrize("kind", ["range", "disparity", "relative"])
def test_every_kind_finds_the_same_jumps(kind):
    def converted(depth):
        lengths = np.linalg.norm(depth.camera.rays(640, 480), axis=-1)
        values = {"range": depth.z * lengths, "disparity": 90 / depth.z - 5, "relative": 7 / depth.z - 3}
        return DepthImage(values[kind], replace(depth.camera, disparity_offset=5), kind=kind)

    assert f_score([sense(rooms(0), "structured_light")], converted) >= 0.99


def test_sides_and_directions_of_a_box():
    jumps = find_jumps(noisy(np.where(BOX, 1.0, 2.0)))
    assert jumps.assumed_camera and jumps.depth.camera is None
    assert np.array_equal(jumps.mask, OUTLINE)
    assert np.array_equal(jumps.occluded, ndimage.binary_dilation(BOX) & ~BOX)
    for side, (shift, axis) in zip(jumps.directions, ((-1, 1), (-1, 0), (1, 1), (1, 0)), strict=True):
        assert np.array_equal(side > 0.5, BOX & ~np.roll(BOX, shift, axis))
    assert np.array_equal(jumps.cut_right, np.roll(BOX, -1, 1) != BOX)
    assert np.array_equal(jumps.cut_down, np.roll(BOX, -1, 0) != BOX)
    assert jumps.probability[OUTLINE].min() > 0.99
    assert not jumps.flying.any()


@pytest.mark.parametrize("blur", [0, 1.2])
def test_the_cuts_round_a_disc_do_not_leak(blur):
    jumps = find_jumps(
        noisy(ndimage.gaussian_filter(np.where(np.hypot(X - 80, Y - 60) < 40, 1.0, 1.5), blur))
    )
    links = np.ones((240, 320), bool)
    links[::2, 1::2], links[1::2, ::2], links[1::2, 1::2] = ~jumps.cut_right, ~jumps.cut_down, False
    labels = ndimage.label(links)[0]
    assert labels[120, 160] != labels[0, 0]


@pytest.mark.parametrize("missing", [0, np.nan, np.inf])
@pytest.mark.parametrize("width", [1, 5, 12])
def test_a_jump_across_a_shadow_is_marked_at_the_nearer_rim(missing, width):
    z = noisy(np.where(BOX, 1.0, 1.5))
    z[ndimage.binary_dilation(BOX, iterations=width) & ~BOX] = missing
    assert np.array_equal(find_jumps(z).mask, OUTLINE)


@pytest.mark.parametrize("sigma", [0, 0.002])
def test_a_grazing_floor_with_holes_has_no_edges(sigma):
    y, x = np.mgrid[:240, :320]
    z = noisy(0.4 * 262 / (y + 12.0), sigma)
    z[(x % 40 - 20) ** 2 + (y % 40 - 20) ** 2 < 70] = 0
    assert not find_jumps(z).mask.any()


def test_a_tilted_wall_through_a_wide_lens_has_no_edges():
    camera = Camera(110, 110, 80, 60, distortion=(-0.25, 0.06, 0.001, -0.001))
    z = noisy(2 / (camera.rays(160, 120) @ (0.6, 0.2, 1)))
    assert not find_jumps(z, camera).mask.any()
    assert np.array_equal(find_jumps(np.where(BOX, noisy(np.ones_like(z)), z), camera).mask, OUTLINE)


def test_a_thin_side_is_kept_in_a_render_and_removed_from_a_sensors_frame():
    z = np.where(X % 32 < 16, 1.0, 1.5) + 0.0001 * Y
    z[:, 16] -= 0.25
    assert not find_jumps(z).flying.any()
    assert find_jumps(noisy(z)).flying[:, 16].all()
    z[:, 48::32] -= 0.25
    assert find_jumps(z).flying[:, 16::32].all()


@pytest.mark.parametrize(("width", "marked"), [(1, True), (3, False)])
def test_the_side_of_a_book_is_no_jump_if_it_can_be_seen(width, marked):
    z = 2 + 0.11 * np.clip((X - 100) / width, 0, 1) + (X < 40)
    jumps = find_jumps(noisy(z), Camera(525, 525, 80, 60))
    assert np.all(jumps.mask[:, 90:].any(axis=1) == marked)


def test_a_faint_line_is_followed_over_rows_that_hide_it():
    z = 2 + 0.018 * ((X >= 80) & (Y % 3 > 0)) + 0.009 * ((X >= 80) & (Y % 3 == 0)) * (1 + (X > 80))
    jumps = find_jumps(z + 1e-5 * X * Y / 100, Camera(525, 525, 80, 60), noise=Noise((1.0,), (0.003,)))
    assert jumps.mask[Y[:, 0] % 3 > 0, 79].mean() > 0.8


def test_a_ramp_among_sharp_edges_is_found():
    z = noisy(
        np.where(X % 40 < 20, 1.0, 1.5) * (X < 110) + (X >= 110) * (1 + 2 * np.clip((X - 130) / 6, 0, 1))
    )
    jumps = find_jumps(z)
    assert jumps.noise.blur == 0
    assert np.all(jumps.mask[:, 120:].sum(axis=1) == 1)
    assert jumps.flying[:, 131:136].all()


def test_the_overshoot_of_bicubic_resizing_is_no_edge():
    small = Image.fromarray(np.float32(noisy(np.where(X < 80, 1.0, 2.0))))
    jumps = find_jumps(np.asarray(small.resize((480, 360), Image.Resampling.BICUBIC)))
    assert np.all(jumps.mask.sum(axis=1) == 1)


def test_an_outlier_flies_and_draws_no_line():
    z = noisy(np.full(BOX.shape, 2.0))
    z[30, 40], z[70, 90] = 1, 4
    jumps = find_jumps(z)
    assert not jumps.mask.any()
    assert np.argwhere(jumps.flying).tolist() == [[30, 40], [70, 90]]


def test_a_dark_noisy_patch_draws_no_speckle():
    y, x = np.mgrid[:240, :320]
    assert (
        find_jumps(noisy(np.full(y.shape, 2.0), np.where((x > 250) & (y > 170), 0.04, 0.002))).mask.sum() < 10
    )


def test_threads_make_no_difference():
    depth = sense(rooms(0), "stereo", shadows=5).depth
    assert np.array_equal(*(find_jumps(depth, threads=count).directions for count in (1, 3)))


@pytest.mark.parametrize(
    "options",
    [{"method": "best"}, {"kind": "height"}, {"camera": (1, 2, 3)}, {"threads": 0}, {"kind": ""}],
)
def test_bad_options_are_refused(options):
    with pytest.raises(EdgelError):
        find_jumps(np.ones((5, 5)), **options)


# Model-labelled: flat regions as (top, bottom, left, right), and the least length of outline in the frame.
REAL = {
    "tum/1_depth.png": ([(320, 385, 30, 350), (120, 210, 255, 370)], 2500),
    "azure_kinect/depth.png": ([(0, 290, 0, 220), (30, 315, 425, 575)], 1200),
    "bop/depth.png": ([(350, 385, 160, 500)], 3000),
    "open3d/00000.png": ([(400, 480, 290, 640)], 3000),
    "kinect2/sample_depth.png": ([(20, 60, 100, 280)], 500),
    "iphone_lidar/arkit_depth.png": ([(130, 185, 80, 250)], 500),
    "realsense_d435/000000080-opaque-depth-img.exr": ([(650, 720, 0, 1280), (0, 100, 0, 1280)], 1500),
}


@pytest.mark.parametrize("name", REAL)
def test_real_frames_have_thin_outlines_and_empty_floors(data, name):
    mask = find_jumps(read_depth(data / "depth" / name)).mask
    flats, length = REAL[name]
    assert length < mask.sum() < 1.15 * thin(mask).sum()
    assert sum(mask[top:bottom, left:right].sum() for top, bottom, left, right in flats) <= 10
