"""Each kernel against its slow reference, and on input that would take it out of bounds."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from edgel.edgels import Edgels
from edgel.shape.deformable import outline, vote, warp
from edgel.shape.deformable.background import level_out
from edgel.shape.deformable.channels import CellGrid, collect, contrast, mirrored, read
from edgel.shape.deformable.placements import BENDS, Placements
from edgel.shape.deformable.scene import SceneEdgels
from tests.shape.deformable import naive

seeds, sides = st.integers(0, 10_000), st.integers(5, 14)


def placed(x=45.0, y=35.0, scale=0.0, aspect=0.0, turn=0.0, flip=False, bends=()):
    return Placements(np.array([[x, y, scale, aspect, turn, *bends]]), np.array([flip]))


def grid_of(rows, columns):
    return CellGrid(rows, columns, 4.0, 1e-3, False)


@given(seeds, sides, sides, st.floats(-20, 110), st.floats(-1, 1), st.floats(-7, 7), st.booleans())
def test_edgels_are_shared_and_normalised_as_by_the_reference(seed, rows, columns, x, scale, turn, flip):
    source, grid, at = naive.random_source(seed), grid_of(rows, columns), placed(x, 30, scale, 0, turn, flip)
    (sums,), (known,) = collect(SceneEdgels(source), grid, at)
    np.testing.assert_allclose(sums, naive.splat(source.all, grid, at), atol=1e-3)
    if np.sum(sums * known) > 0:
        np.testing.assert_allclose(
            read(SceneEdgels(source), grid, at)[0][0], naive.normalise(sums, known), atol=1e-3
        )
        (sliding,), _ = read(SceneEdgels(source), grid, at, template=grid_of(5, 9))
        np.testing.assert_allclose(sliding, naive.normalise(sums, known, (5, 9)), atol=1e-3)


@pytest.mark.parametrize(("aspect", "bend"), [(0.25, 0), (0, 0.6)])
def test_stretching_and_bending_turn_the_normals(aspect, bend):
    source, grid = naive.random_source(0, 3000), grid_of(16, 18)
    motion = warp.Warp(grid, (60, 50), 0.05)
    amounts = bend * np.random.default_rng(0).normal(size=motion.freedoms - BENDS)
    at = placed(aspect=aspect, turn=0.4, flip=True, bends=amounts)
    (sums,), _ = collect(SceneEdgels(source), grid, at, motion.fields(at))
    expected = naive.splat(source.all, grid, at, lambda points: motion.motions(points)[..., BENDS:] @ amounts)
    assert np.corrcoef(sums[:, 2:-2, 2:-2].ravel(), expected[:, 2:-2, 2:-2].ravel())[0, 1] > 0.975


def test_cells_beyond_the_image_are_unknown():
    _, (known,) = collect(SceneEdgels(naive.random_source(0)), grid_of(5, 7), placed(x=0.5))
    assert known[2].tolist() == pytest.approx([0, 0, 0, 0.5, 1, 1, 0])


def test_a_mirrored_placement_reads_mirrored_channels():
    scene, grid = SceneEdgels(naive.random_source(0)), grid_of(9, 12)
    np.testing.assert_allclose(
        read(scene, grid, placed(flip=True))[0], mirrored(read(scene, grid, placed())[0]), atol=1e-4
    )


@given(st.lists(st.floats(width=32), min_size=4, max_size=4), st.floats(-1e9, 1e9), st.floats(-12, 12))
def test_wild_edgels_and_placements_stay_in_bounds(values, x, scale):
    usual = naive.random_source(0, 20).all
    columns = [
        np.append(c, v) for c, v in zip((usual.x, usual.y, usual.angle, usual.weight), values, strict=True)
    ]
    source = naive.Listed(Edgels(*columns[:3], np.ones(21), columns[3]), (90, 70))
    for at in (placed(), placed(x=x, scale=scale)):
        assert np.isfinite(read(SceneEdgels(source), grid_of(9, 9), at)[0]).all()


@given(seeds, sides, sides, st.integers(0, 50), st.integers(0, 50))
def test_votes_are_a_correlation(seed, tall, wide, down, across):
    rng = np.random.default_rng(seed)
    channels = rng.normal(size=(8, tall + down, wide + across)).astype(np.float32)
    template = level_out(rng.normal(size=(8, tall, wide)))
    np.testing.assert_allclose(
        vote.correlate(channels, template), signal.correlate(channels, template, "valid")[0], atol=1e-3
    )
    known = rng.random(channels.shape[1:], np.float32)
    ring = np.pad(np.ones((tall - 2, wide - 2)), 1)
    expected = contrast(
        channels[None, :, down:, across:] * ring, known[None, down:, across:] * ring, grid_of(tall, wide)
    )
    assert vote.contrasts(channels, known, grid_of(tall, wide))[-1, -1] == pytest.approx(
        expected[0], rel=1e-4
    )


def test_a_peak_is_placed_between_cells():
    y, x = np.mgrid[:9, :11]
    votes, out = (5 - (x - 6.3) ** 2 - (y - 3.8) ** 2).astype(np.float32), np.empty((99, 4))
    frame, anywhere = np.array([100.0, 50, 2, 0]), np.array([0.0, 0, 999, 999])
    assert vote._peaks(votes, np.zeros((9, 11), np.int64), 1.0, frame, anywhere, out) == 1
    assert out[0, :2] == pytest.approx((100 + 2 * 1.3, 50 - 2 * 0.2), abs=1e-4)


@given(seeds, sides, sides)
def test_a_step_climbs_the_posterior_as_the_reference_does(seed, rows, columns):
    rng, grid = np.random.default_rng(seed), grid_of(rows, columns)
    motion = warp.Warp(grid, grid.size, 0.02)
    reading, template = level_out(rng.normal(0, 0.2, (2, 8, rows, columns)))
    # A shift past the side of the flattened grid reads the next row, where templates have nothing to say.
    template[:, :, [1, -2]] = 0
    precision = motion.precision(np.array([2, 2, 0.03, 0.03, 0.03]))
    gain, start = motion.gain(template, precision), rng.normal(0, 0.01, motion.freedoms)
    (step,), _ = motion.step(reading[None], template, gain, precision, start[None])
    odds = np.exp(warp.SHARPNESS * naive.tile_votes(reading, template))
    moves = motion._at_tiles.reshape(-1, motion.freedoms)
    assert step == pytest.approx(naive.settle(odds, moves, gain, precision, start, warp._ROUNDS), abs=2e-3)


@given(st.floats(0.4, 1), st.floats(-1.5, 1.5), st.floats(-7, 7))
def test_coverage_and_error_are_those_of_an_arc_beside_a_circle(share, gap, turn):
    along, around = np.linspace(0, 2 * np.pi * share, 600) + turn, np.arange(60) * np.pi / 30
    x, y = 45 + (25 + gap) * np.cos(along), 35 + (25 + gap) * np.sin(along)
    scene = SceneEdgels(naive.Listed(Edgels(x, y, along, np.ones(600), np.ones(600)), (90, 70)))
    circle = 25 * np.stack([np.cos(around), np.sin(around)], axis=1)
    (coverage,), (error,) = outline.agreement(scene, grid_of(9, 9), placed(), circle[None], around[None])
    assert coverage == pytest.approx(share, abs=0.05)
    assert error == pytest.approx(abs(gap), abs=0.1)
