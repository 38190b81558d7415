"""The property tests once more, with the kernels' bounds checked."""

import os
import subprocess
import sys
from pathlib import Path

TESTS = Path(__file__).parents[1]


def test_the_properties_hold_with_bounds_checked(tmp_path):
    # Numba's cache does not know of this setting, so the checked kernels need a cache of their own.
    settings = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_OPT": "1"}
    files = [path for path in TESTS.rglob("test_*_properties.py") if path.parent.name != "io"]
    command = [sys.executable, "-m", "pytest", "-q", "-x", "-p", "no:cacheprovider", *sorted(files)]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-4000:]
