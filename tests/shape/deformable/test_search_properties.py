"""What is found depends on how well it fits, and on nothing else in the picture or the search."""

import numpy as np
import pytest

from edgel.samples.kinds import creature
from edgel.samples.parts import Pose
from tests.shape.deformable.scenes import painted, rows_of

POSES, SIZE = rows_of(8, 6, pitch=76, scale=0.6)


def score_at(found, pose):
    return found.score[np.hypot(found.x - pose.x, found.y - pose.y) < 8].max(initial=0)


@pytest.mark.parametrize("seed", range(3))
def test_what_is_found_alone_is_found_in_a_crowd_a_narrower_range_and_a_region(model, seed):
    rng = np.random.default_rng(seed)
    place = rng.integers(len(POSES))
    pose = Pose(POSES[place].x + rng.normal(), POSES[place].y, rng.normal(0, 3), rng.uniform(0.55, 0.65))
    # Fainter and odder than all the rest, so that it comes last in any ranking.
    faint = creature(200 + seed, 1.5), pose, (175, 175, 175)
    others = [(creature(0, 0.3), each, (0, 0, 0)) for index, each in enumerate(POSES) if index != place]
    alone, crowd = (painted([faint, *rest], SIZE, seed, mottle=10)[0] for rest in ([], others))
    expected = score_at(model.find(alone), pose)
    assert expected > 0

    everything = model.find(crowd)
    assert len(everything) == len(POSES)
    scale, (left, top), (low, high) = pose.scale * 100 / model.box[2], rng.uniform(4, 40, 2), rng.random(2)
    narrow = (scale / (1.05 + low / 2), scale * (1.05 + high / 2)), (pose.angle - 2, pose.angle + 9 * high)
    region = pose.x - left, pose.y - top, 44, 44
    for found in (everything, model.find(crowd, *narrow), model.find(crowd, region=region)):
        assert score_at(found, pose) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_a_threshold_or_a_limit_only_cuts_the_ranking(model, seed):
    poses, size = rows_of(4, 3, scale=0.6)
    things = [(creature(seed + i, i / 2), pose, (90, 90, 90)) for i, pose in enumerate(poses)]
    image, _ = painted(things, size, seed, mottle=200)
    ranked = model.find(image, min_score=0)
    assert 2 < np.sum(ranked.score >= model.min_score) < len(ranked)
    for least, limit in ((None, None), (ranked.score[-2], None), (ranked.score[1], None), (0, 2)):
        found = model.find(image, min_score=least, limit=limit)
        expected = ranked[ranked.score >= (model.min_score if least is None else least)][:limit]
        assert np.array_equal(found.score, expected.score)
        assert found.box == pytest.approx(expected.box, abs=1e-3)
