import numpy as np
import pytest
from scipy import ndimage

from edgel.errors import EdgelError
from edgel.shape.pyramid import Pyramid
from edgel.shape.silhouette import silhouette
from edgel.shape.sobel import GRADIENT_NOISE, WEAKEST, PhotoEdgels, sobel_gradient
from tests.shape.rigid.scenes import photograph

TURNS = np.linspace(0, 2 * np.pi, 720, endpoint=False)
CENTRE, RADIUS = 60.3 + 58.6j, 40
DISC = silhouette((CENTRE + RADIUS * np.exp(1j * TURNS))[:, None].view(float), (120, 120))


def halve(plane):
    padded = np.pad(plane.astype(float), ((1, 2), (1, 2)), "edge")
    taps = np.outer((1, 3, 3, 1), (1, 3, 3, 1)) / 64
    return np.einsum("yxij,ij->yx", np.lib.stride_tricks.sliding_window_view(padded, (4, 4))[::2, ::2], taps)


def gradient(image):
    """(H, W, 2) along the structure tensor's main axis, towards the lighter side."""
    planes = np.atleast_3d(image).astype(float).transpose(2, 0, 1)
    each = np.array([[ndimage.sobel(plane, axis, mode="nearest") / 8 for axis in (1, 0)] for plane in planes])
    values, axes = np.linalg.eigh(np.einsum("ciyx,cjyx->yxij", each, each) / len(planes))
    main = axes[..., 1] * np.sqrt(values[..., 1:])
    return main * np.sign(np.einsum("yxi,ciyx->yx", main, each))[..., None]


def ridge(image, weakest):
    """(N, 3) x, y and magnitude of the gradient's peaks."""
    vectors = gradient(image)
    magnitude, found = np.linalg.norm(vectors, axis=2), []
    for y, x in np.argwhere(magnitude[1:-1, 1:-1] > weakest) + 1:
        dx = int(abs(vectors[y, x, 0]) >= abs(vectors[y, x, 1]))
        dy = 1 - dx
        three = magnitude[y - dy, x - dx], magnitude[y, x], magnitude[y + dy, x + dx]
        if three[0] < three[1] >= three[2]:
            a, b, _ = np.polyfit((-1, 0, 1), three, 2)
            found.append((x - dx * b / (2 * a), y - dy * b / (2 * a), three[1]))
    return np.array(found)


@pytest.mark.parametrize("shape", [(21, 30), (21, 30, 3)])
def test_gradient_and_edgels_agree_with_the_reference(shape):
    rng = np.random.default_rng(0)
    image = np.kron(rng.uniform(0, 255, (7, 10, *shape[2:])), np.ones((3, 3, 1)[: len(shape)]))
    image += rng.normal(0, 1, shape)
    np.testing.assert_allclose(np.dstack(sobel_gradient(image)), gradient(image), atol=0.02)
    source = PhotoEdgels(image)
    found, expected = source.edgels(), ridge(image, WEAKEST * GRADIENT_NOISE * source.noise)
    assert len(found) > 100
    gaps = np.abs(np.c_[found.x, found.y, found.weight][:, None] - expected).max(axis=2)
    assert gaps.min(axis=0).max() < 2e-3
    # The rest are the weaker sides of thin lines.
    assert len(found) < 1.1 * len(expected)


@pytest.mark.parametrize("colour", [1, (1, 0.8, 0.6)])
def test_both_sides_of_a_thin_gap_are_edges_though_one_is_stronger(colour):
    row = np.repeat([150, 73, 40, 166, 220], [10, 1, 1, 1, 10])
    image = np.squeeze(np.tile(row, (9, 1))[..., None] * colour)
    found = PhotoEdgels(image).edgels().within((0, 3.5, 23, 4.5))
    np.testing.assert_allclose(found.x, [9.8, 11.8], atol=0.5)
    np.testing.assert_allclose(np.cos(found.angle), [-1, 1], atol=1e-6)


def test_the_pyramid_agrees_with_the_reference():
    image = np.random.default_rng(1).uniform(0, 1, (23, 34))
    np.testing.assert_allclose(Pyramid(image).planes(2, (0, 0, 9, 6))[0], halve(halve(image)), 1e-5)


@pytest.mark.parametrize("level", [0, 1, 2])
def test_edgels_lie_on_the_edge_and_face_the_lighter_side(level):
    found = PhotoEdgels(DISC).edgels(level)
    inward = CENTRE - (found.x + 1j * found.y)
    assert 5.5 < len(found) * 2**level / RADIUS < 6
    assert np.abs(np.abs(inward) - RADIUS).max() < 0.1 * 2**level
    assert np.abs(np.angle(inward / np.exp(1j * found.angle))).max() < 0.05


def test_sigma_is_the_spread_of_the_angle():
    image = 100.0 * (np.arange(40) > 20) + np.random.default_rng(2).normal(0, 5, (3000, 40))
    source = PhotoEdgels(image)
    on_edge = source.edgels().within((20, 0, 21, 3000))
    assert source.noise == pytest.approx(5, rel=0.12)
    assert np.std(on_edge.angle / on_edge.sigma) == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize(
    "image",
    [
        (DISC * 255).astype(np.uint8),
        (DISC * 60000).astype(">u2"),
        DISC.astype(np.float16),
        DISC * np.float64(1e-200),
        DISC * np.float64(1e200),
        DISC + np.float64(1e9),
        np.dstack([DISC, 1 - DISC, 0 * DISC]),
        np.dstack([0 * DISC] * 3 + [DISC]),
        np.dstack([DISC] * 3 + [0 * DISC]),
        np.where(np.arange(120) < 8, np.nan, DISC),
        np.asfortranarray(DISC),
    ],
)
def test_any_type_range_or_colour_gives_the_same_edge(image):
    found = PhotoEdgels(image).edgels()
    assert len(found) > 5.5 * RADIUS
    assert np.abs(np.abs(found.x + 1j * found.y - CENTRE) - RADIUS).max() < 0.1


def test_a_flat_image_has_no_edges_at_its_border():
    assert not any(len(PhotoEdgels(np.full((33, 47), 200, np.uint8)).edgels(level)) for level in range(8))


@pytest.mark.parametrize("level", [0, 1, 3])
@pytest.mark.parametrize("window", [(100.5, 37, 300, 222.2), (-50, -50, 90, 1e30), (700, 0, 800, 10)])
def test_a_window_is_part_of_the_whole_whatever_the_threads(level, window):
    image = photograph(1, (641, 777))
    alone, whole = (
        PhotoEdgels(image).edgels(level, window),
        PhotoEdgels(image, 3).edgels(level).within(window),
    )
    np.testing.assert_allclose(
        np.c_[alone.x, alone.y, alone.weight], np.c_[whole.x, whole.y, whole.weight], 1e-5
    )


@pytest.mark.parametrize(
    "image", [np.zeros(5), np.zeros((0, 5)), np.zeros((5, 5, 7)), "a.png", None, [[1], [1, 2]]]
)
def test_what_is_no_image_is_refused(image):
    with pytest.raises(EdgelError):
        PhotoEdgels(image)


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
@pytest.mark.parametrize("noise", [0, 1])
def test_hot_and_dead_pixels_change_no_edge(dtype, noise):
    clean = (7000 + 40 * DISC + np.random.default_rng(3).normal(0, noise, DISC.shape)).round().astype(dtype)
    stuck = clean.copy()
    stuck[0, 0] = stuck[60, 60] = stuck[60, 61] = 65535
    stuck[30, 62] = 0
    for level in 0, 2:
        found, expected = (PhotoEdgels(image).edgels(level) for image in (stuck, clean))
        assert found.weight.max() == pytest.approx(expected.weight.max(), rel=0.01)
        assert np.sum(found.weight > 8) == np.sum(expected.weight > 8) > 50


def test_a_saturated_patch_hides_no_faint_edge():
    image = (7000 + 40 * DISC + np.random.default_rng(4).normal(0, 1, DISC.shape)).astype(np.uint16)
    image[:10, :10] = 65535
    assert np.sum(PhotoEdgels(image).edgels().within((15, 15, 119, 119)).weight > 8) > 5.5 * RADIUS
