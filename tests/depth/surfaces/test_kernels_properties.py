from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import edgel
from edgel.depth import edgels, mesh
from edgel.depth.surfaces import curvature, gradients, ramps, watershed
from edgel.depth.surfaces.connectivity import Connectivity
from tests.depth.surfaces import naive


@st.composite
def frames(draw):
    """What the surfaces read of a ``Jumps``, filled at random."""
    shape = draw(st.integers(1, 14)), draw(st.integers(1, 14))
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    holes, flying, cut_right, cut_down = rng.random((4, *shape)) < draw(st.sampled_from([0.02, 0.1, 0.4]))
    w = np.where(holes, np.nan, rng.uniform(1, 2, shape)).astype(np.float32)
    return SimpleNamespace(
        depth=edgel.DepthImage(w),
        camera=edgel.Camera(20, 20, 0, 0),
        inverse=w,
        sigma=w / 100,
        flying=flying & ~holes,
        cut_right=cut_right,
        cut_down=cut_down,
        rng=rng,
    )


@given(frames())
def test_runs_are_the_steps_to_a_cut_or_a_hole(frame):
    grid = Connectivity.of(frame)
    assert np.array_equal(grid.runs, naive.runs(grid.w, *grid.cuts))


@given(frames())
def test_a_plane_keeps_its_depths_and_slopes_whatever_the_holes(frame):
    y, x = np.indices(frame.inverse.shape)
    plane = 1 + 0.02 * x + 0.03 * y
    frame.inverse = (plane + 0 * frame.inverse).astype(np.float32)
    grid = Connectivity.of(frame)
    np.testing.assert_allclose(grid.w, plane + 0 * grid.w, atol=1e-6)
    # A pixel with no neighbour along an axis has no slope, which smoothing would spread.
    measured = [grid.runs[axis::2].any(axis=0)[grid.w > 0].all() for axis in range(2)]
    for slopes in gradients.smoothed_slopes(grid, 0.5, (2, 5)):
        for along, slope, whole in zip(slopes, (0.02, 0.03), measured, strict=True):
            assert np.all((along[grid.w > 0] > slope * whole - 1e-6) & (along[grid.w > 0] < slope + 1e-6))


@given(st.integers(0, 10**6))
def test_the_turn_is_the_chord_between_the_normals(seed):
    values = np.random.default_rng(seed).uniform(-2, 2, (5, 6)).astype(np.float32)
    values[3:] /= 4
    noise, ridge, significance = np.zeros((3, 6), np.float32)
    curvature._compare(*values, noise, np.float32(1), np.float32(0), ridge, significance)
    np.testing.assert_allclose(
        significance, [naive.chord(*column) for column in values.T.astype(float)], atol=1e-4
    )


@given(frames())
def test_each_pixel_is_flooded_from_a_seed_over_the_lowest_pass(frame):
    runs, shape = Connectivity.of(frame).runs, frame.inverse.shape
    kinds = frame.rng.choice(np.uint8([0, 0, 0, 1, 1, 2]), shape)
    heights, labels = frame.rng.choice(np.uint8([0, 7, 8, 255]), shape), np.zeros(shape, np.int32)
    links, ends = np.empty(labels.size + 256, np.int32), np.arange(256) + labels.size
    count, expected = watershed._label(kinds, runs, links, labels, 0), naive.label(kinds, runs)
    assert np.array_equal(labels, expected) and count == expected.max()
    watershed._flood(labels.reshape(-1), heights.reshape(-1), runs.reshape(4, -1), shape[1], links, ends)
    lowest = naive.passes(expected > 0, expected > 0, heights, runs)
    assert np.array_equal(labels > 0, np.isfinite(lowest))
    for label in range(1, count + 1):
        own = labels == label
        assert np.array_equal(naive.passes(expected == label, ~own, heights, runs)[own], lowest[own])


@given(frames())
def test_each_square_gets_its_triangles_all_wound_one_way(frame):
    kept = np.isfinite(frame.inverse)
    faces = mesh._faces(frame, kept)
    corners = np.argwhere(kept)[faces]
    counts = np.zeros(np.subtract(kept.shape, 1), int)
    np.add.at(counts, tuple(corners.min(axis=1).T), 1)
    assert np.array_equal(counts, naive.faces_by_square(kept, frame.cut_right, frame.cut_down))
    np.testing.assert_allclose(np.linalg.det(corners[:, 1:] - corners[:, :1]), 1)


@given(st.integers(0, 10**6), st.integers(1, 12))
def test_the_line_fit_matches_an_eigen_decomposition(seed, count):
    rng = np.random.default_rng(seed)
    normals = np.eye(2)[rng.integers(2, size=count)]
    cracks = np.column_stack([rng.normal(0, 2, (count, 2)), normals, rng.uniform(0.1, 1, count)])
    assert edgels._fit_line(cracks)[:3] == pytest.approx(naive.line(cracks), abs=1e-6)


@given(st.floats(30, 50), st.floats(-0.002, 0.002), st.sampled_from([-1, 1]), st.booleans())
def test_a_gentle_step_on_any_slope_is_one_ramp_at_its_middle(middle, slope, way, down):
    x = np.arange(80) * np.ones((30, 1))
    w = (1 + slope * x - way * 0.02 * np.tanh((x - middle) / 1.5)).astype(np.float32)
    w = np.ascontiguousarray(w.T) if down else w
    pixel, side, offset, weight = ramps.find_ramps(w, np.full_like(w, 1e-3), 500)
    assert len(pixel) == 26 and np.all(side == down + (1 - way)) and np.all(weight > 0.3)
    np.testing.assert_allclose(np.divmod(pixel, w.shape[1])[1 - down] + way * offset, middle, atol=0.1)


@given(
    arrays.arrays(
        np.float32,
        arrays.array_shapes(min_dims=2, max_dims=2, max_side=30),
        elements=st.sampled_from([0, 1, 1.015625, 3, 2.0**-60, 2.0**29, np.nan, np.inf]),
    ),
    st.sampled_from(["depth", "range", "disparity"]),
)
@pytest.mark.filterwarnings("error")
def test_any_frame_gives_sound_results(z, kind):
    z.setflags(write=False)
    camera = edgel.Camera(30, -30, 10, 10, baseline=0.1)
    jumps = edgel.find_jumps(edgel.DepthImage(z, camera, 1.0, kind), threads=1)
    unusable = np.isnan(jumps.depth.z) | jumps.flying
    labels, creases, surface = jumps.segments(), jumps.creases(), jumps.mesh()
    assert not labels[unusable].any() and not creases.mask[unusable].any()
    assert np.all(np.diff(np.bincount(labels.ravel())[1:]) <= 0)
    assert np.isfinite(surface.vertices).all() and np.all(surface.faces < len(surface.vertices))
    for level in (0, 2, 99):
        found = jumps.edgel_source().edgels(level)
        assert np.isfinite([found.x, found.y, found.angle, found.sigma, found.weight]).all()
