import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import edgel
from edgel.depth.objects import binning


@settings(max_examples=60)
@given(st.integers(0, 10**6), st.integers(1, 70), st.integers(1, 70), st.booleans())
@pytest.mark.filterwarnings("error")
def test_any_frame_gives_sound_objects_and_planes(seed, height, width, halved):
    random = np.random.default_rng(seed)
    y, x = np.mgrid[:height, :width]
    z = 1 / (1 + random.uniform(0, 0.01) * y) + random.normal(0, random.choice([0, 0.001, 0.1]), x.shape)
    picture = np.full((height, width, 3), 128, np.uint8)
    for _ in range(random.integers(6)):
        patch = np.hypot(x - random.integers(width), y - random.integers(height)) < random.integers(1, 15)
        z[patch] *= random.choice([0, 0.8, 0.99, 1, 3, 1e-9, 1e7])
        picture[patch] = random.integers(256, size=3)
    z[random.random(z.shape) < random.choice([0, 0, 0.1, 0.9, 1])] = 0
    depth = edgel.DepthImage(z, edgel.Camera(150, random.choice([150, -150]), width / 2, height / 2), 1.0)
    jumps = edgel.find_jumps(depth, color=picture if seed % 2 else None, threads=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(binning, "_FEWEST_PIXELS", 16 if halved else 10**6)
        objects = jumps.objects()
    assert np.unique(np.append(objects.labels, 0)).tolist() == list(range(len(objects) + 1))
    assert (
        np.isfinite(objects.pose).all() and np.all(objects.size >= 0) and np.isfinite(objects.centroid).all()
    )
    assert all(one.label not in one.occluded_by for one in objects)
    planes = jumps.planes()
    assert np.all(sum(plane.mask.astype(int) for plane in planes) <= (z > 0))
    assert all(np.linalg.norm(plane.normal) == pytest.approx(1) and plane.offset > 0 for plane in planes)
    normals = jumps.normals()
    assert np.array_equal(np.isfinite(normals).all(axis=2), np.isfinite(depth.z) & ~jumps.flying)
    assert all(np.isfinite(contour.points).all() for contour in jumps.contours())
