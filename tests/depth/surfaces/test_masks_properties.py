import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from edgel.depth.surfaces import masks


@st.composite
def some_mask(draw):
    shape = draw(st.integers(1, 20)), draw(st.integers(1, 20))
    return np.random.default_rng(draw(st.integers(0, 10**6))).random(shape) < draw(
        st.sampled_from([0.1, 0.6, 0.9])
    )


@given(some_mask(), st.integers(1, 3))
def test_morphology_and_components_match_scipy(mask, steps):
    assert np.array_equal(masks.dilated(mask, steps), ndimage.binary_dilation(mask, iterations=steps))
    assert np.array_equal(
        masks.eroded(mask, steps), ndimage.binary_erosion(mask, iterations=steps, border_value=1)
    )
    (labels, count), expected = masks.components(mask), ndimage.label(mask)
    assert np.array_equal(labels, expected[0]) and count == expected[1]


@given(some_mask(), st.integers(1, 6))
def test_a_label_spreads_by_its_geodesic_distance(free, steps):
    seeds = np.zeros(free.shape, np.int32)
    seeds[0, 0] = 7
    expected = ndimage.binary_dilation(seeds > 0, iterations=steps, mask=free)
    assert np.array_equal(masks.grown(seeds, free, steps), 7 * expected)
