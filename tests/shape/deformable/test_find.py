import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree
from skimage import data as pictures

import edgel
from edgel.errors import EdgelError
from edgel.evaluation.detections import judge, overlaps, precision_recall
from edgel.samples.kinds import creature, logo, sighting
from edgel.samples.parts import Pose
from edgel.shape.deformable.appearance import Cue
from edgel.shape.deformable.channels import FINE
from edgel.shape.deformable.descriptor import Descriptors
from edgel.shape.deformable.matcher import Weights

NEW = creature(99)


def seen(*poses, seed=50, **options):
    return sighting([NEW] * len(poses), seed, poses=poses, **options)


def test_new_members_are_found_at_the_default_threshold(model):
    scenes = [sighting(creature(seed), seed, scales=(0.5, 1.9)) for seed in range(20, 40)]
    found = [model.find(scene.image) for scene in scenes]
    curve = precision_recall(
        judge(f.box, f.score, s.boxes, iou=0.7) for f, s in zip(found, scenes, strict=True)
    )
    recall, false_per_image = curve.at(0)
    assert recall >= 0.9
    assert false_per_image <= 0.1


def test_pictures_without_the_kind_give_nothing(model):
    images = [
        getattr(pictures, name)() for name in ("grass", "gravel", "brick", "coffee", "chelsea", "coins")
    ]
    assert sum(len(model.find(image)) for image in [*images, sighting(logo(), 7).image]) == 0


def test_a_match_describes_the_object(model):
    pose = Pose(170, 110, 4, 1.4, True)
    (match,) = model.find(seen(pose).image)
    assert (match.x, match.y) == pytest.approx((170, 110), abs=5)
    assert match.scale * model.box[2] == pytest.approx(1.4 * 97, rel=0.1)
    assert match.mirrored
    corners = pose.apply(NEW.rings[0])
    assert np.median(KDTree(corners).query(match.outline)[0]) < 2.5
    assert np.quantile(KDTree(match.outline).query(corners)[0], 0.9) < 7
    assert np.median(np.linalg.norm(np.diff(match.outline, axis=0), axis=1)) < 8
    assert match.coverage > 0.7
    assert 0.2 < match.error < 3
    assert np.all(np.linalg.eigvalsh(match.covariance) > 0)
    assert np.all(np.sqrt(match.covariance.diagonal()) < (5, 5, 5, 0.15))


@pytest.mark.parametrize(("angle", "flip"), [(37, False), (-100, True), (180, False)])
def test_any_angle_can_be_searched(model, angle, flip):
    (match,) = model.find(seen(Pose(150, 120, angle, 1.2, flip)).image, (1, 1.5), (0, 360))
    assert abs((match.angle - angle + 180) % 360 - 180) < 8
    assert match.mirrored == flip


def test_ranges_region_and_limit_are_honoured(model):
    image = seen(Pose(80, 80, 0, 0.8), Pose(230, 140, 0, 1.5)).image
    both = model.find(image)
    assert len(both) == 2
    assert len(model.find(image, limit=1)) == 1
    assert model.find(image, (1.2, 2)).x == pytest.approx([230], abs=8)
    local = model.find(image, region=(60, 60, 40, 40))
    assert local.x == pytest.approx([80], abs=5)
    assert local.score[0] == pytest.approx(both.score[both.x.argmin()], abs=0.04)
    ranked = model.find(image, (1, 1), (3, 3), min_score=0)
    assert len(ranked) > 2
    assert (*ranked.scale, *ranked.angle) == pytest.approx([1] * len(ranked) + [3] * len(ranked))


@pytest.mark.parametrize("scale", [0.4, 3.5])
def test_an_object_far_from_the_examples_size_is_found(model, scale):
    side = round(140 * max(scale, 1))
    scene = seen(Pose(side / 2, side / 2, 0, scale), size=(side, side))
    assert overlaps(model.find(scene.image, (0.3, 4)).box, scene.boxes).round().tolist() == [[1]]


def test_the_score_falls_smoothly_as_an_object_fades(model):
    clutter, pose = seen(size=(160, 140)).image.astype(float), Pose(80, 70)
    cover = NEW.cover(pose, (160, 140))
    images = (clutter + cover * share * (255 - clutter) for share in np.linspace(0.1, 0.7, 25))
    scores = np.array(
        [model.find(image, min_score=0, region=(70, 60, 20, 20)).score.max(initial=0) for image in images]
    )
    scores = scores[scores > 0.6]
    assert scores.min() < 0.7 < 0.78 < scores.max()
    assert np.abs(np.diff(scores)).max() < 0.08


@pytest.mark.parametrize("polarity", ["keep", "reverse"])
def test_polarity_is_refused(model, polarity):
    with pytest.raises(EdgelError, match="for a rigid part"):
        model.find(np.zeros((99, 99)), polarity=polarity)


def test_an_object_partly_outside_is_found_with_less_coverage(model):
    whole, cut = (model.find(seen(Pose(x, 120, 0, 1.2)).image)[0] for x in (160, 290))
    assert cut.x == pytest.approx(290, abs=8)
    assert cut.coverage < whole.coverage - 0.1


def test_contrast_and_its_sign_do_not_matter(model):
    scene = seen(Pose(150, 120))
    images = (scene.image, 255 - scene.image, scene.image * 1e-3 + 7)
    found = [model.find(image)[0] for image in images]
    assert overlaps(found[0].box[None], scene.boxes) > 0.8
    assert [match.score for match in found] == pytest.approx([found[0].score] * 3, abs=0.01)


def test_a_look_alike_scores_below_the_kind_itself(model):
    plain, pose = np.full((240, 320), 128), [Pose(150, 120)]
    scores = [
        model.find(sighting(creature(99, odd), poses=pose, background=plain).image, min_score=0)[0].score
        for odd in (0, 2, 4)
    ]
    assert 1 > scores[0] > scores[1] > scores[2]


def test_threads_files_and_pickles_change_nothing(model, tmp_path):
    image = seen(Pose(150, 120)).image
    model.save(tmp_path / "kind.edgel")
    expected = model.find(image, min_score=0, threads=1)
    for other in (model, edgel.load_model(tmp_path / "kind.edgel"), pickle.loads(pickle.dumps(model))):
        found = other.find(image, min_score=0, threads=3)
        assert np.array_equal(found.score, expected.score)
        assert np.array_equal(found.outline, expected.outline)


def test_the_mixture_carries_the_shape(model):
    image, (mixture,) = seen(Pose(150, 120), background=np.full((240, 320), 128)).image, model.mixtures
    moved = replace(model, mixtures=(replace(mixture, mean=mixture.mean + np.array([0, 7])),))
    assert model.find(image)[0].y - moved.find(image)[0].y == pytest.approx(7, abs=2)


@pytest.mark.parametrize("shape", [(1, 1), (2, 300), (300, 3), (30, 30), (101, 67)])
@pytest.mark.parametrize("value", [0, np.nan, None])
def test_odd_images_give_no_match(model, shape, value):
    image = np.random.default_rng(0).random(shape) if value is None else np.full(shape, value)
    assert len(model.find(image)) == 0
    assert np.isfinite(model.find(image, min_score=0).covariance).all()


def test_absurd_searches_are_refused_or_empty(model):
    image = np.zeros((240, 320), np.uint8)
    with pytest.raises(EdgelError, match="px across"):
        model.find(image, (0.001, 0.01))
    with pytest.raises(EdgelError, match="too large"):
        model.find(np.broadcast_to(np.uint8(0), (9000, 9000)), (0.11, 1))
    assert len(model.find(image, (1e6, 1e8))) == len(model.find(image, region=(1e9, 0, 5, 5))) == 0


DETAILS = Descriptors(np.ones((1, 8, 27, 27)), np.ones((1, 4, 6, 8)))


@pytest.mark.parametrize(
    "change",
    [
        {"size": (1e5, 1.0)},
        {"size": (np.nan, 9.0)},
        {"flexibility": 9.0},
        {"aspect_spread": 0.0},
        {"size": (50.0, 200.0)},
        {"weights": ()},
        {"size_spread": 0.0},
        {"least_vote": np.nan},
        {"discriminants": (Cue("edges", np.ones(7), 0, (-1, 1)),)},
        {"fine": replace(FINE, cells=30)},
        {"weights": (Weights(np.ones((3, 2)), np.ones((3, 2)), DETAILS),)},
    ],
)
def test_a_damaged_matcher_cannot_exist(model, change):
    with pytest.raises(EdgelError):
        replace(model, matcher=replace(model.matcher, **change))
