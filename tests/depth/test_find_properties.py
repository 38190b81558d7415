"""What holds for any frame at all."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgel import Noise, find_jumps
from edgel.depth.image import KINDS

pytestmark = pytest.mark.filterwarnings("error")
ODD = [0, np.nan, np.inf, -np.inf, -3, 1e-44, 1e-30, 1e8, 3e38]


@st.composite
def frames(draw):
    """Blocks at random depths and in a random unit, with noise, odd values and perhaps repeated pixels."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape, block = draw(st.tuples(st.integers(1, 50), st.integers(1, 50))), draw(st.integers(1, 20))
    y, x = np.indices(shape) // block
    z = random.uniform(1, 4, shape)[y, x] + random.normal(0, draw(st.sampled_from([0, 0.003, 0.3])), shape)
    z *= draw(st.sampled_from([1, 1000, 1e-20, 1e30]))
    odd = random.random(shape) < draw(st.sampled_from([0, 0.05, 0.6, 1]))
    z[odd] = random.choice(draw(st.lists(st.sampled_from(ODD), min_size=1)), odd.sum())
    patch = draw(st.sampled_from([1, 1, 1, 2, 3]))
    # Over 100 rows of three numbers are refused as a list of points.
    return z.repeat(patch, 0).repeat(patch, 1)[:100]


NOISES = [None, None, 0, 0.01, 1e20, Noise((1,), (0.01,), blur=3, correlation=2), Noise((1,), (0,), blur=64)]


@settings(max_examples=200)
@given(
    frames(),
    st.sampled_from(KINDS),
    st.sampled_from(["window", "pair"]),
    st.sampled_from(NOISES),
    st.booleans(),
)
def test_any_frame_gives_consistent_maps(z, kind, method, noise, coloured):
    if isinstance(noise, Noise):
        kind = "depth"
    before = z.copy()
    z.flags.writeable = False
    # Edges 3 px from the frame's own, so that jumps are moved.
    color = np.roll(z > 2, 3, (0, 1)) if coloured else None
    jumps = find_jumps(z, kind=kind, noise=noise, color=color, method=method)
    probability, invalid = jumps.probability, np.isnan(jumps.depth.z)
    assert np.array_equal(z, before, equal_nan=True)
    assert probability.dtype == np.float32 and probability.shape == z.shape
    assert np.all((probability >= 0) & (probability <= 1))
    assert np.array_equal(jumps.mask, probability > 0.5)
    assert np.array_equal(jumps.directions.max(axis=0), probability)
    assert not (jumps.mask | jumps.occluded | jumps.flying | (probability > 0))[invalid].any()
    assert not jumps.cut_right[:, -1].any() and not jumps.cut_down[-1].any()
    assert np.array_equal(np.isnan(jumps.cleaned().z), invalid | jumps.flying)
    assert np.all(jumps.inverse[~invalid] > 0) and np.all(jumps.inverse_sigma[~invalid] >= 0)


@given(st.integers(0, 2**32), st.floats(-3, 3), st.floats(-3, 3), st.sampled_from([0, 0.001, 0.01]))
def test_a_plane_has_no_jumps(seed, across, down, sigma):
    y, x = np.mgrid[-60:60, -80:80] / 525
    z = 2 / (1 + across * x + down * y)
    assert not find_jumps(z + np.random.default_rng(seed).normal(0, sigma, z.shape)).mask.any()
