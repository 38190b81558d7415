import numpy as np
import pytest
from scipy import ndimage

import edgel
from edgel.edgels import EdgelSource
from edgel.samples.parts import PARTS, table
from edgel.samples.sensors import sense
from tests.depth.surfaces.scenes import X, Y, fold, jumps_of

CENTRE, RADIUS = 80.3 + 59.6j, 40
OUTSIDE = np.abs(X + 1j * Y - CENTRE) - RADIUS


def disc(cover, height=0.1):
    return jumps_of(1 / (1 + Y / 1000 + height * cover)).edgel_source()


def errors(found):
    inward = CENTRE - (found.x + 1j * found.y)
    return np.abs(inward) - RADIUS, np.angle(inward * np.exp(-1j * found.angle))


def rms(values):
    return np.sqrt(np.mean(values**2))


@pytest.mark.parametrize(
    ("cover", "position", "angle"),
    [
        (OUTSIDE < 0, 0.15, 0.05),
        (np.clip(0.5 - OUTSIDE, 0, 1), 0.1, 0.02),
        (ndimage.gaussian_filter(np.clip(0.5 - OUTSIDE, 0, 1), 1.2), 0.15, 0.03),
    ],
    ids=["sharp", "mixed", "blurred"],
)
def test_edgels_lie_on_the_outline_and_point_to_the_nearer_side(cover, position, angle):
    found = disc(cover).edgels()
    off, turned = errors(found)
    assert rms(off) < position and rms(turned) < angle and rms(turned / found.sigma) < 1
    assert found.weight.min() > 0.8


@pytest.mark.parametrize("level", [0, 1, 2, 3])
def test_each_level_halves_the_edgels(level):
    source = disc(OUTSIDE < 0)
    found = source.edgels(level)
    assert isinstance(source, EdgelSource) and source.size == (160, 120) and source.edgels(level) is found
    assert len(found) == pytest.approx(4 * np.sqrt(2) * RADIUS / 2**level, rel=0.1)
    assert np.abs(errors(found)[0]).max() < 0.7
    assert np.array_equal(source.edgels(level, (0, 0, 80, 200)).x, found.x[found.x <= 80])


def test_an_outline_beside_a_shadow_stays_on_the_nearer_surface():
    found = disc(np.where((OUTSIDE >= 0) & (OUTSIDE < 5), np.nan, OUTSIDE < 0), 0.4).edgels()
    assert len(found) > 200 and rms(errors(found)[0]) < 0.2


def test_the_two_sides_of_a_thin_pole_face_each_other():
    found = jumps_of(np.where((X == 60) | (X == 61), 1.0, 2.0)).edgel_source().edgels(2)
    assert len(found) == 60
    np.testing.assert_allclose(found.x, 60.5 - np.cos(found.angle), atol=0.05)


def test_a_gentle_side_wall_gives_edgels_but_a_crease_gives_none():
    found = disc(np.clip(0.5 - OUTSIDE / 4, 0, 1), 0.04).edgels()
    assert len(found) > 200 and rms(errors(found)[0]) < 0.3
    assert len(jumps_of(fold(80, 0.3)[0]).edgel_source().edgels()) == 0


@pytest.mark.parametrize("sensor", ["structured_light", "time_of_flight", "stereo"])
def test_a_silhouette_finds_a_flat_part_on_a_table(sensor):
    part = PARTS["cam"]
    depth, (pose,) = table([part], 3)
    (match,) = edgel.learn([part.picture(255, 0)]).find(sense(depth, sensor).depth, threads=1)
    assert np.hypot(match.x - pose.x, match.y - pose.y) < 1.5
