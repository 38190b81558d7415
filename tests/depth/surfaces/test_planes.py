import numpy as np
import pytest

import edgel
from edgel.depth.surfaces.blocks import Blocks
from tests.depth.surfaces.scenes import CAMERA, RAYS, X, Y, fold, jumps_of

NORMAL = np.array([0.2, -0.6, -0.77]) / np.linalg.norm([0.2, -0.6, -0.77])
BOOK = (np.abs(X - 80) < 25) & (np.abs(Y - 60) < 18)


def slanted(offset):
    return -offset / (RAYS @ NORMAL)


@pytest.mark.parametrize("noise", [0, 0.001, 0.01])
def test_a_plane_has_its_equation_and_its_noise(noise):
    (plane,) = jumps_of(slanted(0.8), noise).planes()
    np.testing.assert_allclose([*plane.normal, plane.offset], [*NORMAL, 0.8], atol=1e-4 + noise / 5)
    assert plane.mask.mean() > 0.99
    assert plane.rms == pytest.approx(noise * np.sqrt(np.mean((RAYS @ NORMAL) ** 2)), rel=0.1, abs=1e-5)


def test_the_fit_is_least_squares_in_inverse_depth():
    frame = jumps_of(slanted(0.8), 0.002)._surfaces
    blocks = Blocks.of(frame)
    weights = 1 / blocks.spread(blocks.scatter, X.shape).ravel()
    expected = np.linalg.lstsq(RAYS.reshape(-1, 3) * weights[:, None], frame.inverse.ravel() * weights)[0]
    np.testing.assert_allclose(blocks.fit(np.ones(len(blocks.w), bool)), expected, rtol=1e-6)


@pytest.mark.parametrize("noise", [0.0002, 0.002])
def test_a_step_of_seven_sigma_parts_two_planes_and_two_segments_whatever_its_size(noise):
    jumps = jumps_of(slanted(0.8) - 7 * noise * BOOK, noise)
    table, book = jumps.planes()
    assert np.mean(book.mask == BOOK) > 0.99 and np.mean(table.mask == ~BOOK) > 0.98
    assert np.mean(jumps.segments() == 1 + BOOK) > 0.99


def test_a_slow_warp_is_one_plane_and_one_segment():
    jumps = jumps_of(slanted(0.8) * (1 + 0.008 * np.sin(X / 40) * np.cos(Y / 35)))
    assert jumps.planes()[0].mask.mean() > 0.98 and jumps.segments().max() == 1


def test_a_plane_seen_on_both_sides_of_a_pole_is_one():
    pole = np.abs(X - 70) < 12
    wall, front = jumps_of(np.where(pole, 0.5, slanted(0.8))).planes()
    assert np.mean(wall.mask == ~pole) > 0.99 and front.offset == pytest.approx(0.5, abs=0.005)


@pytest.mark.parametrize("degrees", [-60, 30])
def test_a_fold_is_two_planes_at_its_angle(degrees):
    first, second = jumps_of(fold(degrees, 0.4)[0]).planes()
    assert np.degrees(np.arccos(first.normal @ second.normal)) == pytest.approx(abs(degrees), abs=1)
    assert np.mean(first.mask | second.mask) > 0.98


def test_without_a_unit_lengths_are_in_the_readings_own():
    (plane,) = edgel.find_jumps(1000 * slanted(0.8), CAMERA).planes()
    assert plane.offset == pytest.approx(800, rel=1e-4)
