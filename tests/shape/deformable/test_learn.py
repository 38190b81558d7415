import numpy as np
import pytest

import edgel
from edgel.errors import EdgelError
from edgel.evaluation.detections import judge, overlaps, precision_recall
from edgel.io.labels import read_labels
from edgel.io.photos import read_image
from edgel.samples.kinds import creature, logo, sighting
from edgel.samples.parts import Pose, table
from edgel.studies.forerunners import learn_kernel_density, learn_r_table

SIZE = (200, 160)


def finds(model, shape, seed=60):
    scene = sighting(shape, seed)
    return overlaps(model.find(scene.image).box[:1], scene.boxes).max(initial=0) > 0.6


def test_rough_boxes_are_aligned_and_facings_found():
    rng, flips = np.random.default_rng(0), [False, True, False, False, True, True, False, False]
    poses = [Pose(100, 80, rng.normal(0, 7), rng.uniform(0.85, 1.15), flip) for flip in flips]
    scenes = [sighting(logo(seed), seed, poses=[pose], size=SIZE) for seed, pose in enumerate(poses)]
    boxes = [s.boxes[0] + rng.uniform(-0.15, 0.15, 4) * np.tile(s.boxes[0, 2:], 2) for s in scenes]
    done = []
    model = edgel.learn([s.image for s in scenes], boxes, mirror=True, progress=done.append, threads=1)
    assert [example.mirrored for example in model.examples] == flips
    pairs, sign = list(zip(model.examples, poses, strict=True)), 1 - 2 * np.array(flips)
    errors = np.array(
        [(e.x - p.x, e.y - p.y, e.angle - p.angle, np.log(e.scale / p.scale)) for e, p in pairs]
    )
    errors[:, [0, 2]] *= sign[:, None]
    # The boxes are 9 px, 7° and 6% off. An error that all examples share cannot be seen, and does no harm.
    assert np.all(errors.std(axis=0) < (2, 2, 4.5, 0.035))
    assert done == sorted(done)
    assert len(done) > 3


def test_learning_is_deterministic(examples, model, tmp_path):
    again = edgel.learn([e.image for e in examples], [e.boxes[0] for e in examples], mirror=True, threads=2)
    model.save(tmp_path / "first")
    again.save(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


def test_wrong_and_blank_examples_are_reported(examples):
    images = [e.image for e in examples[:5]] + [sighting([], 9, size=SIZE).image, np.zeros((160, 200))]
    model = edgel.learn(images, [e.boxes[0] for e in examples[:7]], threads=1)
    assert [example.poor for example in model.examples] == [False] * 5 + [True] * 2
    assert finds(model, creature(70))


@pytest.mark.parametrize("option", ["masks", "ignore"])
def test_masked_edges_are_not_learned(option):
    middle, stamp = Pose(100, 80), np.zeros((160, 200), bool)
    stamp[32:50, 112:146] = True
    masks = [creature(seed).cover(middle, SIZE) > 0.5 for seed in range(4)]
    images = [np.where(stamp, 255, mask * 150) for mask in masks]
    chosen = {"masks": masks} if option == "masks" else {"ignore": [stamp] * 4}
    model = edgel.learn(images, [(50, 30, 100, 100)] * 4, threads=1, **chosen)
    (mixture,) = model.mixtures
    assert mixture.weight[(mixture.mean[:, 0] > 8) & (mixture.mean[:, 1] < -27)].sum() < 0.005
    assert finds(model, creature(70))


def test_a_kind_is_learned_and_found_in_depth_images():
    depth, (pose,) = table([creature(0)], size=(240, 200))
    silhouettes = [creature(seed).picture() for seed in range(1, 5)]
    (match,) = edgel.learn(silhouettes, threads=1).find(depth, (0.7, 1.4), (0, 360))
    assert (match.x, match.y) == pytest.approx((pose.x, pose.y), abs=5)
    box = (pose.x - 60, pose.y - 60, 120, 120)
    assert edgel.learn([depth], [box], deformable=True).find(depth)[0].x == pytest.approx(pose.x, abs=2)


def test_one_example_can_stand_for_a_kind():
    assert finds(edgel.learn([creature(0).picture()[14:-14, 14:-14]], deformable=True), creature(70))


@pytest.mark.parametrize("shape", [(4, 4), (50, 60)])
def test_examples_without_edges_are_refused(shape):
    with pytest.raises(EdgelError, match="no edges"):
        edgel.learn([np.zeros(shape)] * 2)


@pytest.mark.parametrize("shape", [(5, 5), (6, 400)])
def test_tiny_and_thin_examples_give_a_model_that_runs(shape):
    images = list(np.random.default_rng(0).random((2, *shape)) > 0.5)
    assert len(edgel.learn(images).find(np.zeros((50, 50)))) == 0


@pytest.mark.parametrize("learn", [learn_r_table, learn_kernel_density])
def test_the_forerunners_find_a_shape_on_a_plain_ground(examples, learn):
    table = learn([e.image for e in examples], [e.boxes[0] for e in examples])
    scene = sighting(creature(70), poses=[Pose(200, 100, 0, 1.3, True)], background=np.full((240, 320), 128))
    boxes, _ = table.find(scene.image, (1, 1.6), mirror=True)
    assert overlaps(boxes[:1], scene.boxes) > 0.7


def test_ten_crops_find_the_uiuc_cars(data):
    labelled = read_labels(data / "shape" / "uiuc_cars" / "annotations.json")
    crops = [read_image(each.path) for each in labelled if each.path.name.startswith("pos")][:10]
    model, judged = edgel.learn(crops, mirror=True, threads=1), []
    for each in (each for each in labelled if each.path.parent.name == "test"):
        found = model.find(read_image(each.path), (0.9, 1.1), min_score=0, threads=1)
        judged.append(judge(found.box, found.score, [thing.box for thing in each.objects]))
    assert precision_recall(judged).equal_error_recall >= 0.97
