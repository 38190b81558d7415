"""Every command on small generated scenes, to see which kernels they call and with what types.

``python -m tests.cli.rehearsal`` rewrites the list that ``edgel compile`` builds from. A new kernel that
only some option or some kind of input reaches needs a line in ``STAGES``.
"""

import json
import os
import pkgutil
import subprocess
import sys
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from types import CodeType

import numpy as np
from numba import types
from numba.core import event
from numba.extending import is_jitted
from scipy.ndimage import affine_transform, gaussian_filter

import edgel
from edgel.cli import app
from edgel.cli.kernels import signatures
from edgel.io.cameras import write_camera
from edgel.io.depth import write_depth
from edgel.io.photos import write_image
from edgel.samples import parts, rooms, sensors


def library_only():
    """What a program can call, and no command does."""
    jumps = edgel.find_jumps(edgel.read_depth("room.png", "mm", "camera.json"))
    return jumps.contours(), jumps.planes(), jumps.directions


METRIC = "--unit mm --camera camera.json"
# A kernel belongs to the first stage that calls it, so the plainest use of each command comes first.
STAGES = {
    "jumps": ["jumps room.png -o e.png"],
    "probability": ["jumps room.png --probability p.npy --overlay o.png"],
    "clean": ["clean room.png -o c.png --overlay o.png", "clean blurred.npy --json"],
    "colour": ["jumps room.png --color color.png --json", "clean room.png --color shifted.png --json"],
    "other frames": [
        "jumps room.png --method pair --json",
        "jumps room.png --noise 5 --json",
        f"jumps room.png --noise kinect2 {METRIC} --json",
        "jumps room.npy --kind relative --json",
        "jumps room.npy --kind range --json",
        "jumps lattice.png --json",
        "jumps repeated.png --json",
        "jumps aligned.npy --json",
        "noise room.png room.npy",
    ],
    "segment": ["segment room.png -o s.png --overlay o.png", "jumps room.png --creases k.png"],
    "mesh": [f"mesh room.png {METRIC} -o m.ply", f"mesh room.png {METRIC} --color color.png -o m.ply"],
    "objects": [
        f"objects room.png {METRIC} --overlay o.png --json",
        f"objects room.png {METRIC} --color color.png --json",
    ],
    "score edges": ["eval room.png truth.png --maps maps"],
    "learn a part": ["learn part.png -o part.edgel"],
    "find a part": ["find part.edgel 0.png --overlay o.png"],
    "other pictures": [
        "find part.edgel rgb.png deep.png float.tiff --json --threads 2",
        "find part.edgel 0.png --polarity keep --region 50,50,200,150 --scales 1 --min-score 0 --threads 2",
        "find part.edgel 0.png --also part.edgel",
        "learn corners.txt --polygon --mirror -o polygon.edgel",
        "find polygon.edgel 0.png",
    ],
    "shapes in depth": ["find part.edgel room.png --depth"],
    "track a part": ["track part.edgel 0.png 1.png 2.png"],
    "several views": [
        "learn 0.png 1.png 2.png --box 95,70,110,96 --limit 1 --rigid -o views.edgel",
        "find views.edgel 0.png --exact",
    ],
    "inspect": ["inspect part.edgel part.png --overlay o.png"],
    "tilt": ["find part.edgel 0.png --tilt 20 --angles -10,10"],
    "demo": [
        "demo demo",
        "track demo/bracket.edgel demo/slanted.png demo/slanted.png --plane demo/plane.json",
    ],
    "learn a kind": ["learn 0.png 1.png 2.png --box 95,70,110,96 -o kind.edgel"],
    "find a kind": ["find kind.edgel 0.png", "find kind.edgel rgb.png room.npy"],
    "other kinds": [
        "learn part.png --deformable --mirror -o one.edgel",
        "find one.edgel 0.png --also kind.edgel --also part.edgel",
    ],
    "track a kind": [
        "track kind.edgel 0.png 1.png 2.png rgb.png --scales 0.9,1.1 --min-score 0.1",
        "track kind.edgel 0.png 1.png 2.png --scales 0.3,0.4",
    ],
    "library": [library_only],
}


def write_scenes():
    room = rooms.room(seed=3, size=(160, 120))
    reading = sensors.sense(room, "structured_light")
    write_depth("room.png", reading.depth)
    write_image("color.png", room.picture)
    write_image("shifted.png", np.roll(room.picture, (4, 4), (0, 1)))
    write_image("truth.png", reading.truth)
    write_camera("camera.json", room.camera)
    z = edgel.read_image("room.png")
    np.save("room.npy", z.astype(np.float64))
    write_image("repeated.png", z.repeat(2, 0).repeat(2, 1))
    grain = np.random.default_rng(0).normal(0, 0.002, z.shape)
    np.save("aligned.npy", affine_transform(room.z + grain, [[0.6, 0.05], [0.05, 0.6]], order=0))
    np.save("blurred.npy", gaussian_filter(room.z, 2) + grain)
    z[::3], z[:, ::3] = 0, 0
    write_image("lattice.png", z)

    part = parts.PARTS["latch"]
    write_image("part.png", part.picture())
    np.savetxt("corners.txt", part.rings[0])
    for number in range(3):
        image = parts.scene(part, number, poses=[parts.Pose(148 + 2 * number, 118)], size=(320, 240)).image
        write_image(f"{number}.png", image)
    write_image("rgb.png", np.dstack([image, image, image // 2]))
    write_image("deep.png", image.astype(np.uint16) * 200)
    write_image("float.tiff", image / np.float32(255))


def source_kernels():
    """Every kernel in the package, by name."""
    modules = pkgutil.walk_packages(edgel.__path__, "edgel.")
    found = (vars(import_module(m.name)).values() for m in modules if not m.name.endswith("__main__"))
    return {name_of(value.py_func): value for values in found for value in values if is_jitted(value)}


def name_of(thing):
    return f"{thing.__module__}:{thing.__name__}"


def with_callees(kernel):
    """The kernel, and all that it calls."""
    found = [kernel]
    for caller in found:
        names = {name for code in codes(caller.py_func.__code__) for name in code.co_names}
        callees = map(caller.py_func.__globals__.get, sorted(names))
        found += [callee for callee in callees if is_jitted(callee) and callee not in found]
    return found


def codes(code):
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes(constant)


def form(kind):
    """A Numba type as ``signatures.json`` writes it."""
    if isinstance(kind, types.Array):
        return f"{kind.dtype} {kind.ndim} {kind.layout}{'' if kind.mutable else ' readonly'}"
    if isinstance(kind, types.BaseTuple):
        fields = [form(field) for field in kind]
        return {name_of(kind.instance_class): fields} if hasattr(kind, "instance_class") else fields
    return None if kind == types.none else np.dtype(str(kind)).name


def rehearse():
    """The rows of the list, or else the names of the kernels that had to be compiled."""
    kernels, stages = source_kernels(), {}
    with event.install_recorder("numba:compile") as compilations:
        write_scenes()
        for stage, lines in STAGES.items():
            for line in lines:
                if callable(line):
                    line()
                else:
                    app.main(line.split(), "edgel", standalone_mode=False)
            for name, kernel in kernels.items():
                if kernel.signatures:
                    # Parts and kinds both need the kernels of edgel.shape itself, and not each other's.
                    shared = kernel.py_func.__module__.rpartition(".")[0] == "edgel.shape"
                    stages.setdefault(name, f"{stage}, shared" if shared else stage)

    compiled = sorted({name_of(one.data["dispatcher"].py_func) for _, one in compilations.buffer})
    if compiled:
        # Compiling also loads the kernels that only other kernels call, so the list takes a second run.
        return [], compiled

    def length(name):
        return sum(len(c.co_code) for k in with_callees(kernels[name]) for c in codes(k.py_func.__code__))

    rows = [
        [name, stages[name], sorted(([form(t) for t in one] for one in kernels[name].signatures), key=str)]
        for name in sorted(stages, key=lambda name: (-length(name), name))
    ]
    return rows, []


def in_a_new_process():
    """:func:`rehearse` where no kernel has been loaded yet."""
    command = [sys.executable, "-m", "tests.cli.rehearsal", "--report"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


if __name__ == "__main__":
    if "--report" in sys.argv:
        with TemporaryDirectory() as folder, redirect_stdout(sys.stderr):
            os.chdir(folder)
            report = rehearse()
        print(json.dumps(report))
    else:
        rows, compiled = in_a_new_process()
        if compiled:
            rows, _ = in_a_new_process()
        signatures.FILE.write_text("[\n" + ",\n".join(map(json.dumps, rows)) + "\n]\n")
