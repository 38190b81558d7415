import numpy as np

import edgel
from edgel.draw.overlays import AXIS, matches_picture, plain_picture


def test_a_crowd_of_small_parts_stays_visible_and_shows_its_axes():
    part = np.full((26, 26), 40, np.uint8)
    part[4:22, 4:11] = part[15:22, 4:20] = 200
    crowd = np.tile(np.rot90(part), (6, 8))
    matches = edgel.learn([part]).find(crowd)
    drawn = matches_picture(crowd, matches)
    assert len(matches) == 48
    assert np.mean(drawn != plain_picture(crowd)) < 0.2
    # Turned by 90°, the example's right points up.
    above = drawn[np.rint(matches.y - 7).astype(int)[:, None], matches.x.astype(int)[:, None] + (0, 1)]
    assert (above == AXIS).all(axis=2).any(axis=1).all()


def test_a_stuck_pixel_does_not_flatten_the_picture():
    ramp = np.tile(np.arange(7000, 7100, dtype=np.uint16), (100, 1))
    ramp[0, 0] = 65535
    assert np.ptp(plain_picture(ramp)[1]) > 240
