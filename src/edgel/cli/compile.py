"""The command that builds every kernel."""

from contextlib import closing
from itertools import count
from os.path import commonpath

import click

from edgel.cli import options
from edgel.cli.console import counted, progress, say
from edgel.errors import EdgelError

# Each takes about 200 MB. With more, the slowest kernel sets the pace.
_MOST_PROCESSES = 8


@click.command("compile")
@options.threads
def compile_kernels(threads: int | None) -> None:
    """Compile every kernel now, so that no command or program waits for one.

    For an image that will run on another processor, set NUMBA_CPU_NAME=generic both now and then.
    """
    from edgel.cli.kernels.pool import Pool
    from edgel.cli.kernels.signatures import all_kernels
    from edgel.threads import thread_count

    kernels = all_kernels()
    folders = [folder for kernel in kernels if (folder := kernel.cache_folder)]
    if len(folders) < len(kernels):
        raise EdgelError("there is nowhere to save the kernels: set NUMBA_CACHE_DIR to a writable folder")
    workers, done = min(thread_count(threads), _MOST_PROCESSES) - 1, count(1)
    with progress("Compiling", len(kernels)) as update:
        with closing(Pool(workers, lambda: update(next(done)))) as pool:
            pool.add(kernels)
            pool.join()
        # This loads what the workers made, and makes what they could not.
        for kernel in kernels:
            kernel.compile()
    say(f"{counted(len(kernels), 'kernel')} are ready, under {commonpath(folders)}.")
