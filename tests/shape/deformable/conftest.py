import pytest

import edgel
from edgel.samples.kinds import creature, sighting


@pytest.fixture(scope="session")
def examples():
    return [sighting(creature(seed), seed, size=(200, 160), scales=(0.8, 1.2)) for seed in range(8)]


@pytest.fixture(scope="session")
def model(examples):
    return edgel.learn([e.image for e in examples], [e.boxes[0] for e in examples], mirror=True, threads=1)
