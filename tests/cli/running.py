"""The command line, in this process for speed or in its own where that matters."""

import json
import subprocess
import sys
import time
from dataclasses import dataclass

EDGEL = [sys.executable, "-m", "edgel"]


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def records(self):
        return [json.loads(line) for line in self.out.splitlines()]


def in_a_process(*words, **options):
    done = subprocess.run([*EDGEL, *map(str, words)], capture_output=True, text=True, timeout=400, **options)
    return Ran(done.returncode, done.stdout, done.stderr)


def wait_for(condition, seconds=200):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def visible(folder):
    """Each file's bytes by its relative name, without the journal."""
    files = (path for path in folder.rglob("*") if path.is_file() and ".edgel-done" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
