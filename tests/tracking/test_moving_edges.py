import numpy as np
from scipy.ndimage import affine_transform

from edgel.samples.parts import scene
from edgel.shape.sobel import PhotoEdgels
from edgel.tracking.egomotion import camera_motion
from edgel.tracking.moving_edges import MovingEdges
from tests.tracking.scenes import SIZE, walker


def test_the_cameras_motion_is_measured_or_refused():
    first, other = (scene([], seed, size=SIZE, distractors=60).image for seed in (0, 1))
    back = np.array([[1.004, -0.005, 17.3], [0.005, 1.004, -9.6], [0, 0, 1]])
    second = affine_transform(first.T, back, mode="nearest").T
    before = {level: PhotoEdgels(first).edgels(level) for level in range(4)}
    corners = np.array([(0, 0, 1), (*SIZE, 1)]).T
    np.testing.assert_allclose(
        camera_motion(PhotoEdgels(second).edgels, before, SIZE) @ corners, back @ corners, atol=0.3
    )
    assert camera_motion(PhotoEdgels(other).edgels, before, SIZE) is None


def test_moving_edges_tell_a_walker_from_its_legs_and_from_the_ground():
    ground, history = scene([], 0, size=(420, 300), distractors=60).image, []
    for n in range(3):
        image, box = walker(ground[:, 5 * n : 5 * n + 400], 150 + 9 * n, 150, 120, n)
        moving = MovingEdges(PhotoEdgels(image), history)
        history = moving.history
    whole, legs = (moving.cue(np.add(box, (0, cut, 0, -cut))) for cut in (0, 55))
    assert whole.mobility == 1
    assert whole.wholeness > max(legs.wholeness + 0.25, 0.4)
    assert moving.cue(np.add(box, (130, 0, 0, 0))).mobility < 0.2
