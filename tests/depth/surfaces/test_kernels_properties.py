from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy import ndimage

import edgel
from edgel.depth import edgels, ledges, mesh
from edgel.depth.surfaces import curvature, gradients, watershed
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


@given(frames(), st.integers(1, 5))
def test_runs_and_smoothing_match_the_slow_versions(frame, spacing):
    grid = Connectivity.of(frame)
    assert np.array_equal(grid.runs, naive.runs(grid.w, *grid.cuts))
    slopes, out = frame.rng.normal(size=(2, 2, *grid.w.shape)).astype(np.float32)
    gradients._smooth(slopes, grid.runs, spacing, out)
    np.testing.assert_allclose(out[1], naive.smooth(slopes[1], grid.runs, spacing), atol=1e-5)


@given(frames())
def test_a_plane_keeps_its_depths_and_slopes_whatever_the_holes(frame):
    y, x = np.indices(frame.inverse.shape)
    plane = 1 + 0.02 * x + 0.03 * y
    frame.inverse = (plane + 0 * frame.inverse).astype(np.float32)
    grid, slopes = Connectivity.of(frame), np.empty((2, *plane.shape), np.float32)
    np.testing.assert_allclose(grid.w, plane + 0 * grid.w, atol=1e-6)
    gradients._slopes(grid.w, grid.runs, slopes)
    gradients._mend_rims(slopes, grid.runs, 2)
    for axis, slope in enumerate((0.02, 0.03)):
        np.testing.assert_allclose(slopes[axis], slope * grid.runs[axis::2].any(axis=0), atol=1e-6)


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
def test_the_watershed_matches_the_slow_version(frame):
    runs, shape = Connectivity.of(frame).runs, frame.inverse.shape
    kinds = frame.rng.choice(np.uint8([0, 0, 0, 1, 1, 2]), shape)
    heights, labels = frame.rng.choice(np.uint8([0, 7, 8, 255]), shape), np.zeros(shape, np.int32)
    count, expected = watershed._label(kinds, runs, labels, 0), naive.label(kinds, runs)
    assert np.array_equal(labels, expected) and count == expected.max()
    watershed._flood(labels.reshape(-1), heights.reshape(-1), runs.reshape(4, -1), shape[1])
    assert np.array_equal(labels, naive.flood(expected, heights, runs))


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


@given(st.integers(0, 10**6), st.integers(5, 9), st.integers(25, 40))
def test_ledges_match_the_slow_version(seed, height, width):
    w = np.random.default_rng(seed).uniform(1, 2, (height, width)).astype(np.float32)
    smooth, taps = np.empty_like(w), np.array([1, 4, 6, 4, 1]) / 16
    ledges._smooth(w, smooth)
    expected = ndimage.convolve(w.astype(float), np.outer(taps, taps), mode="constant", cval=np.nan)
    np.testing.assert_allclose(smooth, expected, atol=1e-5)
    (pixel, side), (offset, heights) = np.empty((2, w.size), np.int32), np.empty((2, w.size), np.float32)
    count = ledges._ledges(w, np.ones_like(w), 0.1, 0.0, pixel, side, offset, heights)
    signed = heights[:count] * (1 - side[:count])
    np.testing.assert_allclose(
        signed, naive.ledge_heights(w.astype(float), 0.1).take(pixel[:count]), atol=1e-4
    )
    assert np.all(np.abs(offset[:count]) <= 0.5)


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
