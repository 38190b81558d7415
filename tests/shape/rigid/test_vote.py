import numpy as np
import pytest
from scipy import ndimage

from edgel.samples.parts import PARTS, scene
from edgel.shape.rigid import channels, vote
from edgel.shape.rigid.edge_map import CONTRAST, SALIENCE, EdgeMap
from edgel.shape.rigid.peaks import RIM, RUNNER_UP, pick_peaks
from edgel.shape.sobel import PhotoEdgels


def test_the_map_holds_each_edgel_at_its_pixel():
    edgels = PhotoEdgels(scene(PARTS["cam"], size=(130, 130)).image).edgels(1)
    edges = EdgeMap.of(edgels, 1, (0, 0, 129, 129))
    x, y = edges.table[1:, :2].T
    row, column, number = (y + 0.5).astype(int), (x + 0.5).astype(int), np.arange(len(x))
    np.testing.assert_allclose(np.sort(2 * x + edges.frame[0]), np.sort(edgels.x), atol=1e-4)
    assert np.all((edges.starts[row, column] <= number) & (number < edges.starts[row, column + 1]))


def test_salience_is_contrast_relative_to_the_edges_nearby_in_any_window():
    image = np.zeros((60, 200))
    image[:, 20:], image[:, 24:], image[:, 150:] = 100, 120, 140
    edgels = PhotoEdgels(image).edgels().within((0, 20, 200, 40))
    whole, part = (EdgeMap.of(edgels, 0, window).table[1:] for window in ((0, 0, 199, 59), (7, 13, 170, 50)))
    np.testing.assert_allclose(whole[:, SALIENCE:], part[:, SALIENCE:])
    # Beside the strong edge, the contrast nearby is (100² + 20²) / (100 + 20).
    np.testing.assert_allclose(whole[:3, [CONTRAST, SALIENCE]], [(50, 1), (10, 20 / 86.67), (10, 1)], 1e-3)


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("sector", [0, 5, 27])
def test_a_straight_edge_answers_on_its_line_and_in_its_own_channel(signed, sector):
    y, x = np.mgrid[-30:31, -30:31]
    normal = np.exp(1j * np.pi * sector / channels.ORIENTATIONS)
    source = PhotoEdgels(np.tanh(x * normal.real + y * normal.imag))
    drawn = channels.draw_channels(source, 1, (0.0, 0.0), 2.0, (30, 30), signed)
    assert drawn[:, 15, 15].argmax() == sector % len(drawn)
    assert drawn[:, 15, 15].max() >= channels.FULL - 2
    assert not drawn[:, 15 + round(4 * normal.imag), 15 + round(4 * normal.real)].any()


def test_a_vote_is_the_best_sum_of_taps_over_the_scales():
    rng = np.random.default_rng(0)
    flat = np.minimum(rng.integers(0, 60, 9000), channels.FULL).astype(np.uint8)
    offsets, found = rng.integers(0, 4000, (3, 4, vote.TAPS)), np.empty((4, 5000), np.uint16)
    vote._add_votes(flat, offsets, 5000, np.empty(vote.RUN, np.uint16), found)
    sums = flat[offsets[..., None] + np.arange(5000)].sum(axis=2, dtype=int)
    expected = (sums * 2**vote.SCALE_BITS + np.arange(4)[:, None]).max(axis=1)
    assert np.array_equal(found, [*expected, expected.max(axis=0)])


def test_every_local_maximum_near_the_best_of_its_place_is_a_peak():
    volume = np.random.default_rng(1).permutation(40 * 23 * 40).reshape(40, 23, 40).astype(np.uint16)
    found = pick_peaks(np.concatenate([volume, [volume.max(axis=0)]]), 40, 40, 20_000)
    floor = (RUNNER_UP * ndimage.maximum_filter(volume.max(axis=0), 2 * RIM + 1)).clip(20_000)
    expected = np.argwhere(
        ((volume == ndimage.maximum_filter(volume, 3)) & (volume > floor))[:, RIM:-RIM, RIM:-RIM]
    )
    assert len(found) > 500
    assert sorted(found[:, 1:].tolist()) == (expected + np.array((0, RIM, RIM))).tolist()
