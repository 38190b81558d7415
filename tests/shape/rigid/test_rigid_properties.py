"""No image, search or damaged model may crash a kernel or give a senseless match."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import edgel
from edgel.samples.parts import PARTS, Pose, scene
from edgel.shape.sobel import PhotoEdgels
from tests.shape.rigid.scenes import model

pytestmark = pytest.mark.filterwarnings("error")

IMAGE = scene(PARTS["latch"], poses=[Pose(60, 70, 20)], size=(150, 131)).image
SHAPES = st.tuples(st.integers(1, 24), st.integers(1, 24), st.integers(1, 4))
IMAGES = arrays.arrays(st.sampled_from(["?", "u1", ">i2", "u8", "f2", "f4", "f8"]), SHAPES)


def check(matches):
    assert np.all((matches.score >= 0) & (matches.score <= 1) & (matches.coverage <= 1))
    assert np.all(np.diff(matches.score) <= 0)
    for values in matches.matrix, matches.covariance, matches.error, matches.outline:
        assert np.isfinite(values).all()


@given(IMAGES, st.integers(0, 5))
def test_any_array_gives_finite_edgels_inside_it(image, level):
    image.flags.writeable = False
    found = PhotoEdgels(image).edgels(level)
    assert np.isfinite([found.angle, found.sigma, found.weight]).all()
    assert len(found.within((0, 0, image.shape[1], image.shape[0]))) == len(found)


@given(IMAGES, st.integers(1, 4))
def test_any_example_is_learned_or_refused(image, zoom):
    image = image.repeat(zoom, axis=0).repeat(zoom, axis=1)
    try:
        learned = edgel.learn([image], mirror=zoom == 2)
    except edgel.EdgelError as error:
        assert "no edges" in str(error) or "at least" in str(error)
    else:
        check(learned.find(image, min_score=0))


@given(
    st.floats(0.15, 30),
    st.floats(1, 4),
    st.floats(-400, 400),
    st.floats(0, 400),
    st.none() | st.tuples(*[st.floats(-100, 200)] * 2, *[st.floats(0.01, 1e9)] * 2),
    st.sampled_from(["keep", "reverse", "ignore"]),
)
def test_any_search_keeps_to_its_ranges(scale, ratio, angle, span, region, polarity):
    scales, angles = (scale, scale * ratio), (angle, angle + span)
    matches = model("latch").find(IMAGE, scales, angles, 0, region=region, polarity=polarity)
    check(matches)
    assert np.all((matches.scale >= scale * 0.999999) & (matches.scale <= scale * ratio * 1.000001))
    assert np.all((matches.angle - angle + 1e-6) % 360 <= span + 2e-6)


@given(
    st.sampled_from(["x", "y", "angle", "sigma", "weight"]),
    st.integers(0, 2),
    st.sampled_from([0, 1e-9, 0.01, -1, 6, 1500, 1e30, np.nan]),
    st.sampled_from([0, 1, 1e9]),
    st.integers(1, 6),
)
def test_an_edited_model_is_refused_or_searched_safely(field, level, factor, stretch, levels):
    learned = model("latch")
    contours, (mixture,) = list(learned.matcher.contours), learned.mixtures
    contours[level] = replace(contours[level], **{field: getattr(contours[level], field) * factor})
    try:
        matcher = replace(learned.matcher, contours=tuple(contours * 2)[:levels])
    except edgel.EdgelError as error:
        assert field in str(error)
    else:
        edited = replace(learned, matcher=matcher, mixtures=(replace(mixture, mean=mixture.mean * stretch),))
        check(edited.find(IMAGE, min_score=0))
