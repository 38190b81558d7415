"""``exact=True`` passes every perfect part, and no part that differs."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter, uniform_filter1d

import edgel
from edgel.samples.defects import Flawed
from edgel.samples.parts import PARTS, Part, Pose, scene
from tests.shape.rigid.scenes import CIRCLE, NAMES, SQUARE, assert_at, model, noisy, photograph

SIZE = 240, 200
CAM, BRACKET = PARTS["cam"], PARTS["bracket"]
BURRED = Flawed(BRACKET, CIRCLE * 3 + (-20, 46))
POSE = Pose(120.3, 99.6)


def shot(part, pose=POSE, light=1.0):
    return noisy(gaussian_filter((60 + 130 * part.cover(pose, SIZE)) * light, 0.7), sigma=2)


@pytest.mark.parametrize("blur", [0, 1.5])
@pytest.mark.parametrize("seed", range(6))
def test_a_perfect_part_passes_in_clutter(seed, blur):
    made = scene(PARTS[NAMES[seed]], seed, background=photograph(seed, SIZE), blur=blur)
    assert_at(model(NAMES[seed]).find(made.image, exact=True), made.poses, 0.3, 0.3)


@pytest.mark.parametrize(
    ("part", "options"),
    [
        (Part(CAM.rings[:1]), {}),
        (Part((*CAM.rings, CIRCLE * 4 + (-20, 10))), {}),
        (Part((CAM.rings[0], np.add(CAM.rings[1], (4, 0)))), {}),
        (CAM, {"covered": 0.15}),
        (CAM, {"outside": 0.2}),
    ],
    ids=["no hole", "another hole", "moved hole", "covered", "over the border"],
)
def test_any_real_difference_rejects(part, options):
    image = scene(part, 1, size=SIZE, **options).image
    assert len(model("cam").find(image)) == 1
    assert len(model("cam").find(image, exact=True)) == 0


@pytest.mark.parametrize("angle", [0, 35])
@pytest.mark.parametrize(
    "part",
    [
        BURRED,
        Flawed(BRACKET, None, CIRCLE * 2.5 + (-20, 46)),
        Flawed(BRACKET, SQUARE * (8, 20) + (-20, 60)),
        Part(tuple(ring * (1.06, 1) for ring in BRACKET.rings)),
    ],
    ids=["burr", "chip", "long tab", "wider"],
)
def test_a_variant_is_rejected_at_any_angle(part, angle):
    image = shot(part, replace(POSE, angle=angle))
    assert [len(model("bracket").find(image, exact=exact)) for exact in (False, True)] == [1, 0]


def test_a_faint_mark_that_the_example_lacks_rejects():
    light = 1 - 0.14 * Part((SQUARE * (8, 6) + (-25, 25),)).cover(POSE, SIZE)
    assert len(model("bracket").find(shot(BRACKET, light=light), exact=True)) == 0


def test_a_faint_mark_that_the_part_lacks_rejects():
    light = 1 - 0.14 * Part((SQUARE * (8, 6) + (-25, 25),)).cover(POSE, SIZE)
    marked = edgel.learn([shot(BRACKET, light=light)], [(56, 36, 128, 128)])
    assert [len(marked.find(shot(BRACKET, light=each), exact=True)) for each in (light, 1)] == [1, 0]


def test_a_ragged_print_passes_and_another_figure_does_not():
    def printed(part, seed):
        rough = 0.7 * gaussian_filter(np.random.default_rng(seed).normal(0, 1, SIZE[::-1]), 3)
        return noisy(
            gaussian_filter(60.0 + 130 * (gaussian_filter(part.cover(POSE, SIZE), 3) + rough > 0.5), 1)
        )

    learned = edgel.learn([printed(BRACKET, 0)], [(56, 36, 128, 128)])
    other = Flawed(BRACKET, None, SQUARE * 9 + (-20, 46))
    assert sum(len(learned.find(printed(BRACKET, seed), exact=True)) for seed in range(1, 11)) >= 8
    assert [len(learned.find(printed(other, 1), exact=exact)) for exact in (False, True)] == [1, 0]


@pytest.mark.parametrize("kind", ["hard shadow", "soft shadow", "brushed"])
def test_other_light_and_a_faint_finish_pass(kind):
    rows, columns = np.indices(SIZE[::-1])
    shade = 1 - 0.4 * (columns + 0.4 * rows > 140)
    light = {
        "hard shadow": shade,
        "soft shadow": gaussian_filter(shade, 4),
        "brushed": uniform_filter1d(np.random.default_rng(0).normal(1, 0.13, shade.shape), 15),
    }
    assert_at(model("bracket").find(shot(BRACKET, light=light[kind]), exact=True), [POSE], 0.3, 0.3)


@pytest.mark.parametrize("way", ["tilt", "no reference", "depth", "find_all", "tracker"])
def test_every_kind_of_search_tells_a_burr(way):
    def found(part):
        bracket, image = model("bracket"), shot(part)
        if way == "tracker":
            tracker = edgel.Tracker(bracket, exact=True)
            return [tracker.update(each) for each in (shot(BRACKET),) * 3 + (image,)][-1]
        if way == "find_all":
            return edgel.find_all([model("cam"), bracket], image, exact=True)
        if way == "depth":
            noise = np.random.default_rng(0).normal(0, 0.001, image.shape)
            image = edgel.DepthImage(1 - 0.03 * (part.cover(POSE, SIZE) > 0.5) + noise)
        bracket = replace(bracket, reference=None) if way == "no reference" else bracket
        return bracket.find(image, exact=True, tilt=15 * (way == "tilt"))

    assert [len(found(part)) for part in (BRACKET, BURRED)] == [1, 0]


def test_a_limit_counts_only_the_parts_that_pass():
    image = np.hstack([shot(BURRED), noisy(shot(BRACKET), sigma=8), shot(BURRED)])
    assert_at(model("bracket").find(image, exact=True, limit=1), [replace(POSE, x=POSE.x + 240)], 0.3, 0.3)


def test_a_part_of_dots_needs_no_template():
    dots = np.zeros((100, 100))
    dots[tuple(np.random.default_rng(0).integers(4, 9, (2, 20)) * 8)] = 600
    image = gaussian_filter(dots, 0.9) + 40
    learned = edgel.learn([noisy(image, sigma=1)])
    with pytest.raises(edgel.EdgelError, match="nothing to inspect"):
        learned.inspect(image, learned.find(image)[0])
    assert len(learned.find(noisy(image, 1, 1), exact=True)) == 1


def test_an_outline_passes():
    made = scene(PARTS["latch"], 2, size=SIZE)
    assert len(edgel.learn_polygon(PARTS["latch"].rings[0]).find(made.image, exact=True)) == 1


def test_a_part_on_a_plane_passes():
    pixels = np.array([(0, 0), (240, 0), (240, 200), (0, 200)])
    plane = edgel.WorldPlane.from_points(pixels, pixels / 2)
    example, image = (
        noisy(40 + 160 * CAM.cover(pose, SIZE)) for pose in (Pose(120, 100), Pose(101.3, 95.2, 50))
    )
    learned = edgel.learn([example], [(56, 36, 128, 128)], plane=plane)
    assert len(learned.find(image, plane=plane, exact=True)) == 1
