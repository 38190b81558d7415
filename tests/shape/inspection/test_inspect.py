"""Inspection against defects of known place and size."""

import io
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

import edgel
from edgel.samples.defects import KINDS, Flawed, flawed, photograph
from edgel.samples.parts import PARTS, Part, Pose, scene
from edgel.shape.perspective.homography import transform
from edgel.shape.silhouette import silhouette

SIZE = (192, 192)
POSE = Pose(95.3, 96.6, 25)
BRACKET = PARTS["bracket"]


@cache
def model_of(name):
    return edgel.learn([PARTS[name].picture()], threads=1)


def shot(part, pose=POSE, seed=0, **options):
    return photograph(part.cover(pose, SIZE), np.random.default_rng(seed), **options)


def inspected(model, image, tolerance=None, **options):
    return model.inspect(image, model.find(image, threads=1, **options)[0], tolerance)


def holds(defect, x, y):
    left, top, width, height = defect.box
    return left - 1.5 <= x <= left + width + 0.5 and top - 1.5 <= y <= top + height + 0.5


def block(x, y, width, height):
    return np.array([(x, y), (x + width, y), (x + width, y + height), (x, y + height)], float)


def kinds(report):
    return sorted(defect.kind for defect in report.defects)


@pytest.mark.parametrize("name", PARTS)
def test_a_good_part_has_no_defects_under_any_light(name):
    for seed in range(4):
        pose = Pose(95 + seed / 3, 96, 47 * seed, 0.85 + seed / 9)
        report = inspected(model_of(name), shot(PARTS[name], pose, seed, relit=True))
        assert report.good
        assert np.nanmedian(np.abs(report.deviation)) < 0.4


@pytest.mark.parametrize("defect", KINDS)
@pytest.mark.parametrize("seed", range(3))
def test_each_defect_is_found_once_in_its_place(defect, seed):
    part = flawed(PARTS["lever"], defect, 2, np.random.default_rng(seed))
    (found,) = inspected(model_of("lever"), shot(part, seed=seed, relit=True)).defects
    assert found.kind == KINDS[defect]
    assert holds(found, *POSE.apply(np.array([part.place]))[0])


@pytest.mark.parametrize("mirrored", [False, True])
def test_sizes_and_deviations_are_signed_distances(mirrored):
    model, pose = edgel.learn([BRACKET.picture(35, 220)], mirror=True), replace(POSE, mirrored=mirrored)
    image = shot(Flawed(BRACKET, block(-20, 44, 14, 5), block(-50, -10, 8, 14)), pose)
    match = model.find(image)[0]
    report = model.inspect(image, match)
    assert [(each.kind, round(each.size)) for each in report.defects] == [("missing", 4), ("extra", 3)]
    assert report.deviation.shape == (len(match.outline),)
    for place, expected in (((-13, 46), 3), ((-46, -3), -4), ((30, 46), 0)):
        nearest = np.hypot(*(match.outline - pose.apply(np.array([place]))).T).argmin()
        assert report.deviation[nearest] == pytest.approx(expected, abs=0.3)


def test_a_tolerance_passes_what_is_within_it():
    image = shot(Flawed(BRACKET, block(-20, 44, 14, 5)))
    assert [inspected(model_of("bracket"), image, each).good for each in (2, "2.5px", 3.5)] == [0, 0, 1]


def test_a_tolerance_hides_no_hole_that_is_longer():
    image = shot(Flawed(BRACKET, None, block(-34, 20, 6, 6)))
    assert [kinds(inspected(model_of("bracket"), image, each)) for each in (6, 9)] == [["extra"], []]


def test_a_broken_part_does_not_excuse_itself():
    report = inspected(model_of("bracket"), shot(Flawed(BRACKET, None, block(22, 0, 40, 60))), min_score=0.4)
    assert set(kinds(report)) == {"missing"}
    assert report.defects[0].size > 10 and report.tolerance < 1


def test_a_burr_in_a_hole_is_extra():
    assert kinds(inspected(model_of("bracket"), shot(Flawed(BRACKET, block(-31, -39, 4, 4))))) == ["extra"]


@pytest.mark.parametrize("seed", range(3))
def test_clutter_is_no_defect_and_hides_none(seed):
    ground = scene([], seed, size=SIZE, distractors=70, noise=0, tone=128).image / 255
    assert inspected(model_of("bracket"), shot(BRACKET, ground=ground)).good
    burred = Flawed(BRACKET, block(-20, 44, 6, 5))
    assert kinds(inspected(model_of("bracket"), shot(burred, ground=ground))) == ["extra"]


def test_a_silhouette_with_stepped_sides_is_a_part_and_no_pattern():
    ground = scene([], 1, size=SIZE, distractors=70, noise=0, tone=128).image / 255
    model = edgel.learn([BRACKET.cover(Pose(63.5, 63.5), (128, 128)) > 0.5])
    assert inspected(model, shot(BRACKET, ground=ground)).good


def test_an_example_much_finer_than_the_picture_is_judged_at_the_pictures_resolution():
    model = edgel.learn([BRACKET.cover(Pose(279.5, 279.5, 0, 5), (560, 560))])
    report = inspected(model, shot(BRACKET), scales=(0.2, 0.2))
    assert report.good and np.abs(report.deviation).max() < 0.4
    hole = BRACKET.rings[1]
    wide = hole.mean(axis=0) + (hole - hole.mean(axis=0)) * (1 + 4 / np.ptp(hole[:, 0]))
    (found,) = inspected(model, shot(Flawed(BRACKET, None, wide)), scales=(0.2, 0.2)).defects
    assert (found.kind, found.size) == ("missing", pytest.approx(2, abs=0.4))


def test_neither_a_speck_on_the_ground_nor_a_part_that_touches_is_a_defect():
    for other in (block(15, -30, 6, 6), block(-20, 46, 30, 100)):
        assert inspected(model_of("bracket"), shot(Flawed(BRACKET, other))).good


def test_a_sprue_is_extra_by_its_whole_length():
    (found,) = inspected(model_of("bracket"), shot(Flawed(BRACKET, block(-20, 44, 8, 32)))).defects
    assert (found.kind, found.size) == ("extra", pytest.approx(30, abs=1))


@pytest.mark.parametrize("name", ["lever", "clip", "cam"])
def test_good_parts_that_touch_have_no_defects(name):
    rng, size = np.random.default_rng(0), (360, 360)
    for _ in range(4):
        angle, other, towards = rng.uniform(0, 360, 3)
        own = PARTS[name].cover(Pose(180, 180, angle), size)
        places = 180 * (1 + 1j) + np.arange(140, 0, -1) * np.exp(1j * towards)
        covers = (own + PARTS[name].cover(Pose(at.real, at.imag, other), size) for at in places)
        image = photograph(np.minimum(next(both for both in covers if both.max() > 1.6), 1), rng)
        match = min(model_of(name).find(image, threads=1), key=lambda m: np.hypot(m.x - 180, m.y - 180))
        assert model_of(name).inspect(image, match).good


@pytest.mark.parametrize(("stretch", "good"), [(1.005, True), (1.06, False)])
def test_a_stretched_part_does_not_pass_for_a_rough_one(stretch, good):
    part = replace(BRACKET, rings=[ring * (stretch, 1) for ring in BRACKET.rings])
    assert inspected(model_of("bracket"), shot(part), min_score=0.3).good == good


def test_a_shadow_that_crosses_part_and_ground_is_no_defect():
    shade = gaussian_filter(silhouette([(-5, -5), (130, -5), (60, 200), (-5, 200)], SIZE), 1)
    assert inspected(model_of("bracket"), shot(BRACKET) * (1 - 0.45 * shade)).good


def shaded(part, seed, blur):
    """Half in a shadow with a curved edge, on a ground so dark that the shadow hardly shows there."""
    rng = np.random.default_rng(seed)
    centre = 96 * (1 + 1j) + rng.uniform(120, 180) * np.exp(1j * rng.uniform(0, 7))
    rows, columns = np.indices(SIZE)
    shade = gaussian_filter(1.0 * (np.abs(columns + 1j * rows - centre) < 150), blur)
    image = gaussian_filter((55 + 135 * part.cover(POSE, SIZE)) * (1 - 0.45 * shade), 0.7)
    return image + rng.normal(0, 2, SIZE)


@pytest.mark.parametrize("blur", [0, 2.5])
@pytest.mark.parametrize("name", ["gear", "lever"])
def test_a_shadow_on_a_dark_ground_is_no_defect_and_hides_none(name, blur):
    for seed in range(6):
        assert inspected(model_of(name), shaded(PARTS[name], seed, blur)).good
    holed = flawed(PARTS[name], "extra hole", 3, np.random.default_rng(0))
    assert kinds(inspected(model_of(name), shaded(holed, 0, blur))) == ["extra"]


def test_light_streaks_of_the_ground_that_meet_the_rim_are_no_burrs():
    for seed in range(6):
        rng = np.random.default_rng(seed)
        bars = [
            Pose(*POSE.apply(np.array([(x, 46)]))[0], rng.uniform(-20, 70)).apply(block(-2, -12, 4, 24))
            for x in (-30, -5, 20)
        ]
        bars.append(block(150, 20, 4, 150))
        assert inspected(model_of("bracket"), shot(BRACKET, ground=1.1 * silhouette(bars, SIZE))).good


def test_a_rough_surface_and_compression_are_no_defects_and_hide_no_hole():
    def rough(part, seed):
        grain = gaussian_filter(np.random.default_rng(seed).normal(0, 0.25, SIZE), (0.6, 2))
        file = io.BytesIO()
        cover = 0.85 * part.cover(POSE, SIZE) * (1 + grain)
        Image.fromarray(photograph(cover, np.random.default_rng(seed))).save(file, "JPEG", quality=60)
        return np.array(Image.open(file))

    model = edgel.learn([rough(BRACKET, 0)])
    assert all(inspected(model, rough(BRACKET, seed)).good for seed in (1, 2, 3))
    assert kinds(inspected(model, rough(Flawed(BRACKET, None, block(-30, 20, 5, 5)), 4))) == ["extra"]


def test_a_part_that_is_cut_by_the_border_is_not_passed():
    assert kinds(inspected(model_of("bracket"), shot(BRACKET, Pose(150, 96)))) == ["missing"]


def test_a_piece_of_a_pattern_is_inspected_all_over():
    tracks = [block(-5, 30, 120, 9), block(60, 70, 150, 9), block(20, 110, 9, 90), block(90, 120, 30, 30)]
    good = silhouette(tracks, SIZE)
    bad = np.maximum(good, silhouette(block(140, 40, 5, 5), SIZE)) * (
        1 - silhouette(block(100, 60, 3, 30), SIZE)
    )
    model = edgel.learn([photograph(good, np.random.default_rng(0))], boxes=[(10, 10, 170, 170)])
    report = inspected(model, photograph(bad, np.random.default_rng(1)))
    assert kinds(report) == ["extra", "missing"]


def test_a_mask_leaves_out_the_examples_ground_and_ignore_its_stamp():
    ground = scene([], 1, size=SIZE, distractors=90, noise=0, tone=128).image / 255
    stamp = block(-36, 22, 10, 14)
    ignore = silhouette(POSE.apply(block(-40, 18, 30, 22)), SIZE) > 0
    example = shot(Flawed(BRACKET, None, stamp), ground=ground)
    model = edgel.learn([example], masks=[BRACKET.cover(POSE, SIZE) > 0.5], ignore=[ignore])
    other = Pose(90, 99, -70)
    assert inspected(model, shot(Flawed(BRACKET, None, np.add(stamp, (12, 0))), other)).good
    assert kinds(inspected(model, shot(Flawed(BRACKET, None, np.add(stamp, (40, 0))), other))) == ["extra"]


def test_a_hole_in_a_mask_is_inspected_only_if_it_is_a_hole_of_the_part():
    stamp = block(-36, 22, 10, 14)
    mask = (BRACKET.cover(POSE, SIZE) > 0.5) & (silhouette(POSE.apply(block(-40, 18, 30, 22)), SIZE) == 0)
    model = edgel.learn([shot(Flawed(BRACKET, None, stamp))], masks=[mask])
    assert inspected(model, shot(Flawed(BRACKET, None, np.add(stamp, (12, 0))))).good
    assert kinds(inspected(model, shot(Part(BRACKET.rings[:-1])))) == ["missing"]


def test_several_examples_teach_where_a_good_part_varies():
    def tabbed(length, burr=None):
        rim = np.vstack([BRACKET.rings[0], [(-46, 10), (-52 - length, 10), (-52 - length, -4), (-46, -4)]])
        return Flawed(Part((rim, *BRACKET.rings[1:])), burr)

    poses = [Pose(95, 96, 50 * n) for n in range(5)]
    images = [shot(tabbed(length), pose) for length, pose in zip((0, -1, 1, 0.5, -0.6), poses, strict=True)]
    one, several = edgel.learn(images[:1]), edgel.learn(images, deformable=False)
    assert not inspected(one, shot(tabbed(2))).good
    assert inspected(several, shot(tabbed(2))).good
    assert not inspected(several, shot(tabbed(8))).good
    assert kinds(inspected(several, shot(tabbed(2, block(-20, 44, 6, 4))))) == ["extra"]


@pytest.mark.parametrize("scale", [0.5, 1.5])
def test_a_polygon_at_another_scale(scale):
    latch, pose = PARTS["latch"], replace(POSE, scale=scale)
    model, scales = edgel.learn_polygon(latch.rings[0]), (scale, scale)
    assert inspected(model, shot(latch, pose), scales=scales).good
    chipped = flawed(latch, "chip", 2.5 / scale, np.random.default_rng(0))
    assert kinds(inspected(model, shot(chipped, pose), scales=scales)) == ["missing"]


def test_a_drawing_on_a_slanted_plane_is_judged_in_millimetres(tmp_path):
    corners = " ".join(f"{x + 50},{y + 50}" for x, y in BRACKET.rings[0])
    svg = '<svg xmlns="http://www.w3.org/2000/svg" width="50mm" height="50mm" viewBox="0 0 100 100">'
    (tmp_path / "part.svg").write_text(f'{svg}<polygon points="{corners}"/></svg>')
    model = edgel.learn_drawing(tmp_path / "part.svg")
    plane = edgel.WorldPlane.from_points([(50, 30), (270, 20), (310, 230), (10, 220)], block(0, 0, 90, 90))

    def seen(*rings):
        covers = [
            silhouette(plane.to_pixels(Pose(45, 45, 30, 0.5).apply(ring)), (320, 256)) for ring in rings
        ]
        return photograph(np.max(covers, axis=0), np.random.default_rng(0))

    assert inspected(model, seen(BRACKET.rings[0]), plane=plane).good
    image = seen(BRACKET.rings[0], block(-20, 44, 12, 5))
    report = inspected(model, image, plane=plane)
    assert (report.unit, kinds(report)) == ("mm", ["extra"])
    assert report.defects[0].size == pytest.approx(1.5, abs=0.15)
    assert np.nanmax(report.deviation) == pytest.approx(1.5, abs=0.15)
    assert [inspected(model, image, each, plane=plane).good for each in (1, "1.9mm", "2px")] == [0, 1, 0]


def test_depth_frames():
    def frame(part, seed):
        noise = np.random.default_rng(seed).normal(0, 0.001, SIZE)
        return edgel.DepthImage(1 - 0.03 * (part.cover(POSE, SIZE) > 0.5) + noise)

    assert inspected(model_of("bracket"), frame(BRACKET, 0)).good
    chipped = Flawed(BRACKET, None, block(-50, -10, 9, 10))
    assert kinds(inspected(model_of("bracket"), frame(chipped, 1))) == ["missing"]


def test_a_saved_model_inspects_alike(tmp_path):
    model_of("bracket").save(tmp_path / "part.edgel")
    image = shot(Flawed(BRACKET, block(-20, 44, 6, 5)))
    before, after = (
        inspected(m, image) for m in (model_of("bracket"), edgel.load_model(tmp_path / "part.edgel"))
    )
    assert [each.box for each in before.defects] == [each.box for each in after.defects] != []


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("image", [np.zeros(SIZE), np.full(SIZE, np.nan), np.zeros((3, 3))])
def test_a_picture_without_the_part_is_never_good(image):
    match = model_of("bracket").find(shot(BRACKET))[0]
    assert set(kinds(model_of("bracket").inspect(image, match))) == {"missing"}


def test_bad_input_is_refused():
    model, image = model_of("bracket"), shot(BRACKET)
    found = model.find(image)
    for tolerance in (0, -1, np.nan, "2 inches", ""):
        with pytest.raises(edgel.EdgelError, match="positive length"):
            model.inspect(image, found[0], tolerance)
    with pytest.raises(edgel.EdgelError, match="plane or from a drawing"):
        model.inspect(image, found[0], "1mm")
    with pytest.raises(edgel.EdgelError, match="one match"):
        model.inspect(image, found)
    with pytest.raises(edgel.EdgelError, match="another model"):
        model_of("gear").inspect(image, found[0])
    with pytest.raises(edgel.EdgelError, match="Learn the part again"):
        edgel.load_model(Path(__file__).parents[1] / "stored" / "part_v1.edgel").inspect(image, found[0])


@pytest.mark.filterwarnings("error")
def test_a_part_is_inspected_with_its_horizon_in_the_picture():
    # The ground is at infinity 75 px of the model below the part's centre.
    view = np.array([[1, 0, 96], [0, 1, 96], [0, 0, 1]]) @ np.array(
        [[0.5, 0, 0], [0, 0.5, 0], [0, -1 / 75, 1]]
    )
    homography = view @ np.array([[1, 0, -63.5], [0, 1, -63.5], [0, 0, 1]])
    part = Part(tuple(transform(view, ring) - 96 for ring in BRACKET.rings))
    match = model_of("bracket").find(shot(BRACKET))[0]
    outline = transform(homography, transform(np.linalg.inv(match.homography), match.outline))
    slanted = replace(match, placement=homography, outline=outline)
    report = model_of("bracket").inspect(shot(part, Pose(96, 96)), slanted)
    assert np.nanmedian(np.abs(report.deviation)) < 0.3
