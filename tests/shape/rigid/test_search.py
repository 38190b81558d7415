import pickle
from dataclasses import replace

import numpy as np
import pytest

import edgel
from edgel.samples.parts import DARK, MID_GREY, PARTS, Part, Pose, gear, scene
from edgel.shape.sobel import PhotoEdgels
from tests.shape.rigid.scenes import CIRCLE, SQUARE, assert_at, model, noisy, photograph

SMALL = (320, 240)
POSE = Pose(170.3, 115.8, 40, 1.1)


def picture(part, *poses, **options):
    return scene([part] * len(poses), poses=poses, **{"size": SMALL, **options}).image


@pytest.fixture(scope="module")
def lever():
    return picture(PARTS["lever"], POSE)


@pytest.mark.parametrize("angles", [(30, 50), (-350, -300), (40, 300), (-100, 260)])
def test_a_range_of_angles_that_holds_the_part(lever, angles):
    assert_at(model("lever").find(lever, angles=angles), [POSE])


@pytest.mark.parametrize(
    "options", [{"angles": (100, 340)}, {"scales": (0.7, 0.95)}, {"region": (0, 0, 160, 240)}]
)
def test_a_part_outside_the_search_is_not_found(lever, options):
    assert len(model("lever").find(lever, **options)) == 0


def test_equal_ends_fix_a_parameter(lever):
    (match,) = model("lever").find(lever, scales=(1.1, 1.1), angles=(40, 40))
    assert (match.angle, match.scale) == pytest.approx((40, 1.1), abs=1e-9)
    assert np.all(np.linalg.eigvalsh(match.covariance) > 0)
    assert match.covariance[2, 2] < 1e-9


def test_ranked_candidates_stay_in_the_ranges(lever):
    matches = model("lever").find(lever, scales=(0.9, 1.05), angles=(170, 200), min_score=0)
    assert len(matches) > 5
    assert np.all((matches.scale > 0.9 - 1e-9) & (matches.scale < 1.05 + 1e-9))
    assert np.all(np.abs(matches.angle % 360 - 185) < 15 + 1e-9)


def test_a_region_holds_the_centre_of_a_box_that_is_far_from_the_part():
    learned = edgel.learn([np.pad(PARTS["lever"].picture(), ((0, 0), (0, 200)), "edge")])
    x, y = POSE.apply(np.array([(100.0, 0)]))[0]
    matches = learned.find(picture(PARTS["lever"], POSE), region=(x - 2, y - 2, 5, 5))
    assert_at(matches, [replace(POSE, x=x, y=y)], 0.15)


def test_a_small_region_reads_only_its_own_windows():
    class Watched:
        def __init__(self, source):
            self.source, self.size, self.areas = source, source.size, []

        def edgels(self, level=0, window=None):
            self.areas.append((window[2] - window[0]) * (window[3] - window[1]))
            return self.source.edgels(level, window)

    source = Watched(PhotoEdgels(np.pad(picture(PARTS["lever"], POSE), ((0, 1500), (0, 1500)))))
    assert_at(model("lever").find(source, region=(150, 100, 40, 40)), [POSE])
    assert max(source.areas) < 300**2


@pytest.mark.parametrize(
    ("polarity", "expected"), [("keep", [1, 0, 0]), ("reverse", [1, 1, 0]), ("ignore", [1, 1, 1])]
)
def test_polarity(polarity, expected):
    stripes = np.broadcast_to(255.0 * (np.arange(320) // 25 % 2), (240, 320))
    images = [
        picture(PARTS["cam"], POSE),
        picture(PARTS["cam"], POSE, tone=DARK),
        picture(PARTS["cam"], POSE, tone=MID_GREY, background=stripes, distractors=0),
    ]
    assert [len(model("cam").find(image, polarity=polarity, min_score=0.7)) for image in images] == expected


def test_mirror_images_are_found_when_asked_for():
    poses = [Pose(80, 120, 50, 0.9, True), Pose(230, 110, -20, 1.1)]
    matches = edgel.learn([PARTS["lever"].picture()], mirror=True).find(picture(PARTS["lever"], *poses))
    assert_at(matches, poses)
    assert np.array_equal(matches.mirrored, matches.x < 150)


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize(
    ("part", "angles", "expected"),
    [
        (gear(8, keyway=False), None, 10),
        (gear(8, keyway=False), (120, 180), 145),
        (Part((SQUARE * (45, 25), CIRCLE * 10)), None, -80),
        (Part((CIRCLE * 45, CIRCLE * 20)), None, 0),
        (Part((CIRCLE * 45, CIRCLE * 20)), (20, 40), 30),
    ],
)
def test_a_symmetric_part_gives_one_match_nearest_the_middle_of_the_range(part, angles, expected, mirror):
    learned = edgel.learn([part.picture()], mirror=mirror)
    matches = learned.find(picture(part, replace(POSE, angle=100), distractors=0), angles=angles)
    assert_at(matches, [replace(POSE, angle=expected)])
    assert not matches[0].mirrored
    assert np.all(np.linalg.eigvalsh(matches[0].covariance) > 0)


@pytest.mark.parametrize("angle", [-131, 17, 94])
def test_a_pin_hole_gives_a_disc_its_angle(angle):
    part, pose = Part((CIRCLE * 48, CIRCLE * 18, CIRCLE * 3.5 + (33, 0))), replace(POSE, angle=angle)
    assert_at(edgel.learn([part.picture()]).find(picture(part, pose)), [pose], 0.1, 0.5)


def test_a_tray_of_many_parts():
    part, rng = PARTS["latch"].resized(60), np.random.default_rng(0)
    poses = [Pose(32 + 52 * x, 32 + 52 * y, rng.uniform(-180, 180)) for x in range(12) for y in range(9)]
    assert_at(edgel.learn([part.picture()]).find(picture(part, *poses, size=(640, 480))), poses, 0.15, 0.5)


def test_tiles_that_touch_on_every_side():
    part = Part((SQUARE * (40, 30), CIRCLE * 9 + (15, 8)))
    poses = [Pose(80 + 80 * x, 60 + 60 * y) for x in range(3) for y in range(3)]
    tones = [(140, 230)[index % 2] for index in range(9)]
    image = 30 + sum((tone - 30) * part.cover(pose, SMALL) for tone, pose in zip(tones, poses, strict=True))
    assert_at(edgel.learn([part.picture()]).find(noisy(image)), poses)


def test_parts_that_overlap():
    poses = [Pose(130, 120, 10), Pose(175, 128, 150)]
    assert_at(model("clip").find(picture(PARTS["clip"], *poses)), poses)


def test_several_models_in_one_pass():
    made = scene([PARTS["gear"], PARTS["cam"]], 5)
    matches = edgel.find_all([model("gear"), model("lever"), model("cam")], made.image)
    assert_at(matches, made.poses)
    assert sorted(matches.model) == [0, 2]


def test_a_mask_keeps_the_part_s_rim_and_drops_the_clutter():
    centre = Pose(63.5, 63.5)
    example = picture(PARTS["cam"], centre, background=photograph(6, (128, 128)), tone=MID_GREY + 60)
    masked = edgel.learn([example], masks=[PARTS["cam"].cover(centre, (128, 128)) > 0.5], origin=(63.5, 63.5))
    matches = masked.find(picture(PARTS["cam"], POSE))
    assert_at(matches, [POSE])
    assert matches[0].coverage > 0.95
    assert len(matches[0].outline) > 0.9 * len(model("cam").matcher.contours[0])


def test_a_binary_silhouette_finds_a_part_that_differs_only_in_hue():
    cover = PARTS["lever"].cover(POSE, SMALL)[..., None]
    image = noisy(cover * (180, 90, 90) + (1 - cover) * (90, 135, 135))
    assert_at(edgel.learn([PARTS["lever"].picture() > 128]).find(image), [POSE], 0.15)


def test_threads_files_and_pickles_change_nothing(tmp_path):
    image = scene([PARTS["gear"]] * 3, 1, size=(1400, 500)).image
    model("gear").save(tmp_path / "gear.edgel")
    first = model("gear").find(image, threads=1)
    assert len(first) == 3
    for other in edgel.load_model(tmp_path / "gear.edgel"), pickle.loads(pickle.dumps(model("gear"))):
        again = other.find(image, threads=3)
        assert np.array_equal(again.matrix, first.matrix)
        assert np.array_equal(again.score, first.score)


def test_the_vote_comes_from_the_mixture(lever):
    (mixture,) = model("lever").mixtures
    scrambled = replace(mixture, mean=np.random.default_rng(0).permutation(mixture.mean))
    search, matcher = model("lever").plan(SMALL), model("lever").matcher
    true, false = (matcher.vote([each], PhotoEdgels(lever), search) for each in (mixture, scrambled))
    assert np.hypot(true.x[0] - POSE.x, true.y[0] - POSE.y) < 6
    assert false.score.max() < 0.7 * true.score.max()


@pytest.mark.parametrize(
    "image",
    [
        np.zeros((50, 50)),
        noisy(np.full((90, 90), 100)),
        noisy(np.full((700, 700), 128), sigma=70),
        np.full((9, 9), np.nan),
    ],
)
@pytest.mark.filterwarnings("error")
def test_an_example_without_edges_is_an_error(image):
    with pytest.raises(edgel.EdgelError, match="no edges"):
        edgel.learn([image])


def test_an_absurd_search_is_refused_at_once():
    huge = np.broadcast_to(np.uint8(0), (12000, 12000))
    with pytest.raises(edgel.EdgelError, match="over the limit"):
        model("lever").find(huge, scales=(0.02, 15))
