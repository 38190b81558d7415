import numpy as np

from edgel.samples.parts import PARTS, Pose
from edgel.samples.video import Actor, video
from tests.tracking.scenes import SIZE


def test_video_is_repeatable_and_says_how_much_can_be_seen():
    actor = Actor(PARTS["cam"], lambda n: Pose((200, 200, 399.5, 600, 200)[n], 150), hidden={1}, absent={4})
    first, second = (list(video([actor], 5, 7, size=SIZE)) for _ in range(2))
    assert all(np.array_equal(a.image, b.image) for a, b in zip(first, second, strict=True))
    np.testing.assert_allclose([frame.visible[0] for frame in first], (1, 0, 0.5, 0, 0), atol=0.15)
    assert np.mean(np.abs(first[0].image.astype(int) - first[3].image) > 15) > 0.3
