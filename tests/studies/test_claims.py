"""Each study's claim, on its own seeded measurement. Every figure is drawn too, but not rendered."""

from importlib import import_module

import numpy as np
import pytest
from matplotlib.figure import Figure

from edgel.studies import bins, edges, grid, histograms, mixtures, pairs, sobel


def run(name, *arguments):
    study = import_module(f"edgel.studies.{name}")
    measured, figure = study.measure(*arguments), Figure()
    study.draw(measured, figure)
    assert figure.axes and all(axes.has_data() for axes in figure.axes)
    return measured, [finding.agrees for finding in study.findings(measured)]


def test_the_sobel_constant_is_exact_for_weak_edges_and_a_tenth_high_for_strong_ones():
    measured, verdicts = run("sobel")
    assert measured.constant[0] == pytest.approx(np.sqrt(12) / 8, rel=0.01)
    assert measured.constant[sobel.NOISE_RATIOS == 0.8] == pytest.approx(0.476, rel=0.01)
    assert verdicts == [True, True, False, True]


def test_a_bins_edgels_spread_as_the_noise_over_the_curvature():
    measured, verdicts = run("bins")
    for width in (0.1, 0.5):
        expected = np.hypot(measured.predicted, bins.RADIUS * width / np.sqrt(12))
        assert measured.arcs(width).std() == pytest.approx(expected, rel=0.12)
    assert all(verdicts)


def test_rotation_translates_oriented_edgels():
    assert run("rotation")[1] == [True, True, True]


def test_a_gaussian_serves_for_small_variation_only():
    measured, verdicts = run("variation")
    assert verdicts == [True] and measured.gain[-1] > 0.05


def test_a_mixture_is_as_likely_as_the_kernel_estimate_and_far_smaller():
    measured, _ = run("mixtures", (8,), 20)
    likelihood, found = measured.likelihood, measured.found
    assert likelihood[mixtures.MIXTURE] == pytest.approx(likelihood[mixtures.KERNEL], abs=0.1)
    assert likelihood[mixtures.MIXTURE] > likelihood[mixtures.TABLE] + 1
    assert measured.components < measured.entries / 5
    assert 0.3 < found[mixtures.MIXTURE] < found[mixtures.PRODUCT]


def test_smooth_votes_survive_a_coarser_grid():
    measured, verdicts = run("grid", 40)
    assert verdicts[0] and measured.kept(grid.MIXTURE, 3) > 0.85 > measured.kept(grid.TABLE, 4)


def test_prototypes_take_turns_and_overlap():
    measured, verdicts = run("prototypes")
    assert verdicts == [True, True] and len(set(measured.gains.argmax(axis=0))) == len(measured.gains) > 1


def test_rooms_are_nearer_to_the_reciprocal_law_than_to_uniform_orientation():
    measured, verdicts = run("histograms")
    gap = histograms.distances(measured)
    assert gap["reciprocal"] < gap["uniform depth"] and gap["cosine"] < gap["uniform angle"]
    assert not verdicts[0]


def test_the_voigt_holds_on_random_planes_but_its_tail_is_too_heavy_for_rooms():
    measured, verdicts = run("pairs")
    planes, rooms = pairs.tails(measured[pairs.PLANES]), pairs.tails(measured[pairs.ROOMS])
    assert planes["measured"] == pytest.approx(planes["Voigt"], rel=0.1)
    assert rooms["Gaussian"] < rooms["measured"] < rooms["Voigt"] / 5
    assert verdicts == [True, False]


def test_the_bounded_forms_matter_only_near_the_bounds():
    measured, verdicts = run("bounded")
    assert measured.prior_ratio[[0, 2000, -1]] == pytest.approx([0.5, 1, 0.5], abs=0.01)
    assert verdicts == [True, True, False]


def test_the_planar_density_needs_the_correlation_of_its_ends():
    measured, verdicts = run("planar")
    assert np.abs(measured.ours - 1).max() < 0.02 < 0.1 < np.abs(measured.paper - 1).max()
    assert verdicts == [True, False]


def test_the_detector_finds_each_sensors_jumps():
    measured, verdicts = run("edges", (320, 240))
    assert verdicts[0]
    for sensor in edges.SENSORS:
        result = measured.sweeps[sensor, edges.WINDOW]
        assert result.ods.f > 0.9 and result.ois.f > result.ods.f - 0.005
