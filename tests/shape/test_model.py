from dataclasses import replace

import numpy as np
import pytest

import edgel
from edgel.samples.parts import PARTS, Pose, scene
from edgel.shape.matches import place
from edgel.shape.search import Fits

PART = PARTS["bracket"]
POSES = [Pose(110, 120, 30, 0.9), Pose(300, 130, -100, 1.1)]


@pytest.fixture(scope="module")
def model():
    return edgel.learn([PART.picture()])


@pytest.fixture(scope="module")
def image():
    return scene([PART, PART], poses=POSES, size=(420, 260)).image


def test_matches_are_a_sequence_and_parallel_arrays(model, image):
    matches = model.find(image)
    assert len(matches) == 2
    assert matches.score[0] >= matches.score[1]
    assert [match.x for match in matches] == matches.x.tolist()
    assert matches[-1].y == matches[matches.score < matches.score[0]][0].y
    assert (matches.box.shape, matches.matrix.shape, matches.covariance.shape) == (
        (2, 4),
        (2, 2, 3),
        (2, 4, 4),
    )
    assert len(model.find(image, limit=1)) == 1
    assert not model.find(np.zeros((50, 50)))


def test_a_box_in_a_larger_picture_keeps_that_picture_s_coordinates():
    picture = np.pad(PART.picture(), ((20, 50), (70, 9)), mode="edge")
    [match] = edgel.learn([picture], boxes=[(70, 20, 128, 128)]).find(picture)
    assert (match.x, match.y) == pytest.approx((133.5, 83.5), abs=0.01)
    assert match.box == pytest.approx((70, 20, 128, 128), abs=0.05)
    assert match.matrix == pytest.approx(np.eye(2, 3), abs=0.05)
    assert match.outline.min(axis=0) == pytest.approx((133.5 - 46, 83.5 - 48), abs=1)


def test_the_origin_is_carried_by_the_pose(image):
    matches = edgel.learn([PART.picture()], origin=(34.5, 33.5)).find(image)
    holes = np.vstack([pose.apply(np.array([[-29.0, -30.0]])) for pose in POSES])
    assert np.column_stack([matches.x, matches.y])[matches.x.argsort()] == pytest.approx(holes, abs=0.1)


def test_the_covariance_follows_the_origin():
    spread = np.diag([0.01, 0.02, 0.5, 1e-4])
    x, y, angle, scale = np.random.default_rng(0).multivariate_normal((50, 60, 40, 1.2), spread, 20_000).T
    ones = np.ones(len(x))
    fits = Fits(
        x,
        y,
        angle,
        scale,
        ones > 0,
        ones,
        ones,
        ones,
        spread * ones[:, None, None],
        ones,
        ones,
        ones[:, None],
        np.zeros((len(x), 1, 2)),
    )
    matches = place(fits, (0, 0, 101, 101), (120, 10))
    measured = np.cov([matches.x, matches.y, matches.angle, matches.scale])
    assert measured == pytest.approx(matches.covariance.mean(axis=0), rel=0.05, abs=0.003)


def test_several_models_in_one_pass(model):
    parts = [PART, PARTS["cam"]]
    matches = edgel.find_all([model, edgel.learn([parts[1].picture()])], scene(parts, poses=POSES).image)
    assert matches.x[matches.model.argsort()] == pytest.approx([110, 300], abs=0.1)


def test_a_polygon_keeps_its_own_coordinates():
    corners = PARTS["latch"].rings[0]
    [match] = edgel.learn_polygon(corners).find(scene(PARTS["latch"], poses=POSES[:1]).image)
    assert corners @ match.matrix[:, :2].T + match.matrix[:, 2] == pytest.approx(
        POSES[0].apply(corners), abs=0.1
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"images": PART.picture()}, "must be a list"),
        ({"images": []}, "no examples"),
        ({"boxes": (0, 0, 128, 128)}, "one entry for each"),
        ({"boxes": [(500, 0, 128, 128)]}, "outside the 128x128"),
        ({"boxes": [(0, 0, np.nan, 128)]}, "at least"),
        ({"masks": [np.ones((3, 4))]}, r"\(3, 4\).*\(128, 128\)"),
        ({"masks": [np.zeros((128, 128))]}, "empty"),
        ({"prototypes": 2}, "prototypes"),
        ({"latent": 1}, "at least 3"),
        ({"threads": 0}, "threads"),
    ],
)
def test_learn_names_what_is_wrong(arguments, cause):
    with pytest.raises(edgel.EdgelError, match=cause):
        edgel.learn(**{"images": [PART.picture()], **arguments})


@pytest.mark.parametrize(
    "arguments",
    [
        {"scales": (0, 1)},
        {"scales": (1e-6, 1e6)},
        {"angles": 5},
        {"angles": (0, np.inf)},
        {"min_score": 2},
        {"limit": -1},
        {"region": (0, 0, 0, 5)},
        {"polarity": "dark"},
    ],
)
def test_find_names_what_is_wrong(model, image, arguments):
    with pytest.raises(edgel.EdgelError, match=next(iter(arguments))):
        model.find(image, **arguments)


def test_a_model_cannot_be_built_with_nonsense(model):
    with pytest.raises(edgel.EdgelError, match="positive definite"):
        replace(model.mixtures[0], covariance=-model.mixtures[0].covariance)
    with pytest.raises(edgel.EdgelError, match="bin"):
        replace(model.mixtures[0], bin=model.mixtures[0].bin + 1000)
