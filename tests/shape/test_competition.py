"""Several models at once: one name for each object."""

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

import edgel
from edgel.samples.defects import photograph
from edgel.samples.parts import PARTS, Pose
from edgel.shape.silhouette import silhouette

RNG = np.random.default_rng(0)


def printed(letters):
    canvas = Image.new("L", (4 * (40 * len(letters) + 8), 4 * 60))
    for place, letter in enumerate(letters):
        at = 4 * (24 + 40 * place), 4 * 30
        ImageDraw.Draw(canvas).text(at, letter, 255, ImageFont.load_default(4 * 44), "mm", stroke_width=3)
    return photograph(np.asarray(canvas.reduce(4)) / 255, RNG)


def box(x, y, width, height):
    return np.array([(x, y), (x + width, y), (x + width, y + height), (x, y + height)], float)


def names(found):
    return found.model[np.argsort(found.x)].tolist()


def test_a_letter_is_not_also_the_letters_that_it_contains():
    letters = "EFLPRBOQ"
    models, text = [edgel.learn([printed(letter)]) for letter in letters], "FELBRPQOEF"
    assert len(models[1].find(printed(text), angles=(-5, 5))) > 2
    found = edgel.find_all(models, printed(text), angles=(-5, 5))
    assert "".join(letters[index] for index in names(found)) == text
    assert names(edgel.find_all(models, printed("E"), angles=(-5, 5), limit=1)) == [0]


def glyph(letter):
    canvas, font = np.zeros((208, 176), np.uint8), cv2.FONT_HERSHEY_SIMPLEX
    width, height = cv2.getTextSize(letter, font, 6, 16)[0]
    cv2.putText(canvas, letter, (88 - width // 2, 104 + height // 2), font, 6, 255, 16)
    return canvas.reshape(52, 4, 44, 4).mean(axis=(1, 3)) / 255


@pytest.mark.parametrize("letters", ["0123456789", "EFLPRBOQCG"])
def test_a_row_of_characters_is_read_with_one_name_for_each(letters):
    rng, glyphs = np.random.default_rng(35), [glyph(letter) for letter in letters]
    models, order = [edgel.learn([photograph(each, rng)]) for each in glyphs], rng.permutation(20) % 10
    row = np.pad(np.hstack([glyphs[index][:, 2:-2] for index in order]), 20)
    assert names(edgel.find_all(models, photograph(row, rng), angles=(-10, 10))) == order.tolist()


def test_a_small_part_on_a_large_one_is_found_and_so_is_one_in_its_hole():
    large, small, size = PARTS["gear"].resized(220), PARTS["latch"].resized(40), (260, 260)
    cover = 0.6 * large.cover(Pose(130, 130), size)
    for pose in (Pose(128, 130, 20), Pose(80, 128, 70)):
        cover = np.maximum(cover, small.cover(pose, size))
    found = edgel.find_all([edgel.learn([each.picture()]) for each in (large, small)], photograph(cover, RNG))
    assert names(found) == [1, 1, 0]


def test_parts_of_two_types_that_touch_all_round_are_all_found():
    rings = [box(0, 0, 60, 40), box(0, 0, 36, 40)]
    cover = np.zeros((160, 200), np.float32)
    for row in range(3):
        for tone, (x, ring) in enumerate([(20, rings[0]), (80, rings[1]), (116, rings[0])]):
            cover += (0.5 + 0.5 * ((row + tone) % 2)) * silhouette(
                np.add(ring, (x, 20 + 40 * row)), (200, 160)
            )
    models = [edgel.learn_polygon(ring) for ring in rings]
    found = edgel.find_all(models, photograph(cover, RNG), angles=(0, 0), scales=(1, 1))
    assert names(found) == [0, 0, 0, 1, 1, 1, 0, 0, 0]
