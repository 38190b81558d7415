"""The command line, in this process for speed or in its own where that matters."""

import json
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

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


def finished(folder):
    """How many outputs have appeared in a folder."""
    return sum(1 for _ in Path(folder).glob("[!.]*"))


@contextmanager
def started(*words):
    """A command that is running in its own process, which is killed if the block does not end it."""

    def listen():
        # A shell's background jobs ignore Ctrl-C, and pass that on.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*EDGEL, *map(str, words)], preexec_fn=listen, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()
