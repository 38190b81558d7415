import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=HealthCheck,
)
settings.load_profile("seeded")

DATA = Path(os.environ.get("EDGEL_DATA", Path(__file__).resolve().parents[2] / "shared" / "data")).resolve()


def pytest_collection_modifyitems(items):
    # It compiles every kernel again, so the other workers run the rest meanwhile.
    items.sort(key=lambda item: item.path.stem != "test_bounds")


@pytest.fixture(scope="session")
def data():
    """The folder of real files. A test that asks for it is skipped where it is absent."""
    if not DATA.is_dir():
        pytest.skip("the real data is not beside this checkout")
    return DATA
