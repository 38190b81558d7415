import numpy as np

from edgel.samples.parts import PARTS
from edgel.shape.rigid.chains import link
from edgel.shape.sobel import PhotoEdgels


def test_linking_follows_each_curve_in_order():
    edgels = PhotoEdgels(PARTS["cam"].picture()).edgels()
    order, curve = link(edgels, 1)
    steps = np.abs(np.diff((edgels.x + 1j * edgels.y)[order]))
    assert sorted(order) == list(range(len(edgels)))
    assert np.sum(np.bincount(curve) > 3) == 2
    assert steps[np.diff(curve) == 0].max() < 2.1
