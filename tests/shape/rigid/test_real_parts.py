"""Photographs from production lines. Their counts and places are model-labelled."""

import numpy as np
import pytest

import edgel


@pytest.fixture
def find(data):
    def run(example, image, box=None, **options):
        example, image = (edgel.read_image(data / f"shape/industrial_{name}") for name in (example, image))
        return edgel.learn([example], [box]).find(image, **options)

    return run


def test_the_36_leds(find):
    matches = find("fipm/Dst3.png", "fipm/Src3.png")
    assert len(matches) == 36
    columns, rows = np.rint((matches.x - 352) / 363), np.rint((matches.y - 60) / 129.5)
    assert set(zip(columns, rows, strict=True)) == set(np.ndindex(4, 9))


def test_the_3_clips(find):
    assert sorted(find("fipm/Dst8.png", "fipm/Src8.png").angle) == pytest.approx([-13, 25, 68], abs=1)


def whole(matches):
    return matches[(np.abs(matches.y - 1550) < 1000) & (np.abs(matches.x - 1945) < 1000)]


def test_the_15_whole_cells_of_which_the_middle_column_is_upside_down(find):
    cells = whole(find("fipm/Dst6.png", "fipm/Src6.jpg"))
    assert len(cells) == 15
    np.testing.assert_allclose(np.abs(cells.angle), 180 * (np.abs(cells.x - 1945) < 100), atol=0.5)


def test_searched_upright_only_the_upright_cells_are_found(find):
    cells = whole(find("fipm/Dst6.png", "fipm/Src6.jpg", angles=(-10, 10)))
    assert len(cells) == 10 and np.all(np.abs(cells.x - 1945) > 100)


def test_a_turned_housing(find):
    (match,) = find("meiqua/case1/train.png", "meiqua/case1/test.png", (130, 110, 270, 270))
    assert (match.angle, match.scale) == pytest.approx((-20, 1), abs=0.5)


def test_a_cross_that_is_damaged_blurred_or_reversed(find):
    """The damaged and the blurred one have lines drawn over them, and only rank next."""
    ranked = find("meiqua/case2/train.png", "meiqua/case2/test.png", min_score=0, limit=4)
    assert sorted(ranked.x) == pytest.approx([224, 548, 870, 1193], abs=5)
    assert ranked.x[:2] == pytest.approx([224, 1193], abs=5) and ranked.score[1] > 0.55


def test_a_circle_of_unknown_size_ranks_the_road_sign_first(find):
    """Its pictogram counts against it."""
    (match,) = find(
        "meiqua/case0/templ/circle.png", "meiqua/case0/1.jpg", scales=(0.05, 1), min_score=0, limit=1
    )
    assert (match.x, match.y) == pytest.approx((317, 187), abs=10)
