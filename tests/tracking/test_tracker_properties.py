from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import edgel
from edgel.samples.parts import PARTS, Pose

pytestmark = pytest.mark.filterwarnings("error")
PART = PARTS["bracket"].resized(48)
FORMS = {
    "bytes": lambda image: image.astype(np.uint8),
    "mask": lambda image: image > 128,
    "colour": lambda image: np.dstack([image, image / 2, 255 - image]).astype(np.uint16),
    "alpha": lambda image: np.dstack([image] * 4).astype(np.float16),
    "strided": lambda image: np.asfortranarray(image)[::-1][::-1],
    "read-only": lambda image: np.broadcast_to(image[..., None], (*image.shape, 3)),
    "huge": lambda image: image.astype(float) * 1e300,
    "tiny": lambda image: image.astype(float) * 1e-300,
    "holes": lambda image: np.where(np.indices(image.shape).sum(0) % 37 == 0, np.inf, image),
    "invalid": lambda image: image * np.nan,
    "blank": np.zeros_like,
    "depth": lambda image: edgel.DepthImage(2 - image / 1000),
}


@cache
def model(examples):
    return edgel.learn([PART.picture(tone) for tone in (220, 180, 150)[:examples]], threads=1)


@pytest.mark.parametrize("examples", [1, 3])
@settings(max_examples=15)
@given(
    size=st.sampled_from([(120, 90), (121, 67), (52, 50), (9, 200), (1, 1)]),
    forms=st.lists(st.sampled_from(sorted(FORMS)), min_size=2, max_size=7),
    speed=st.tuples(st.floats(-15, 15), st.floats(-15, 15)),
    min_score=st.sampled_from([None, None, 0, 1]),
)
def test_any_sequence_gives_sound_matches(examples, size, forms, speed, min_score):
    tracker, given_up = edgel.Tracker(model(examples), min_score=min_score, threads=1), set()
    for n, form in enumerate(forms):
        image = 30 + 190 * PART.cover(Pose(size[0] / 2 + n * speed[0], size[1] / 2 + n * speed[1]), size)
        found = tracker.update(FORMS[form](image))
        names = [*found.track_id, *tracker.lost, *tracker.ended]
        assert len(set(names)) == len(names) and min(names, default=1) >= 1
        assert given_up.isdisjoint(names)
        given_up.update(tracker.ended)
        assert np.isfinite(found.box).all() and np.isfinite(found.covariance).all()
        assert np.all((found.score >= 0) & (found.score <= 1)) and np.all(np.diff(found.score) <= 0)
