import os
from contextlib import closing

from edgel.cli.kernels.pool import Pool
from edgel.cli.kernels.signatures import all_kernels, named
from tests.cli import rehearsal
from tests.cli.running import in_a_process, wait_for

ADVICE = "run 'python -m tests.cli.rehearsal'"


def test_after_compile_no_command_compiles_anything():
    assert in_a_process("compile").status == 0
    rows, compiled = rehearsal.in_a_new_process()
    assert compiled == [], ADVICE
    # A cache that was warm already would hide a gap in the list.
    listed = {kernel.name: kernel.signatures for kernel in all_kernels()}
    assert {name: signatures for name, _, signatures in rows} == listed, ADVICE


def test_compile_reaches_every_kernel_in_the_source():
    built = {callee for kernel in all_kernels() for callee in rehearsal.with_callees(named(kernel.name))}
    missed = [name for name, kernel in rehearsal.source_kernels().items() if kernel not in built]
    assert missed == [], f"add a command that calls them to the rehearsal, and {ADVICE}"


def test_a_worker_fills_the_cache(tmp_path, monkeypatch):
    monkeypatch.setitem(os.environ, "NUMBA_CACHE_DIR", str(tmp_path))
    kernel, finished = all_kernels()[-1], []
    with closing(Pool(1, lambda: finished.append(True))) as pool:
        pool.add([kernel])
        wait_for(lambda: finished)
    assert list(tmp_path.rglob(f"*.{kernel.name.split(':')[1]}-*.nbc"))
