"""Debian's build of PCL's depth edges, where libpcl-dev and a compiler are installed."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Pcl:
    """The compiled timer."""

    program: Path

    @classmethod
    def build(cls, folder: Path) -> "Pcl | None":
        """Compile the timer into a folder, or give None if PCL is not installed."""
        if not (shutil.which("g++") and shutil.which("pkg-config")):
            return None
        flags = subprocess.run(["pkg-config", "--cflags", "pcl_features"], capture_output=True, text=True)
        if flags.returncode:
            return None
        source, program = Path(__file__).with_name("pcl_timer.cpp"), folder / "pcl_timer"
        command = ["g++", "-O2", "-std=c++17", "-w", str(source), "-o", str(program), *flags.stdout.split()]
        subprocess.run([*command, "-lpcl_features", "-lpcl_search", "-lpcl_common"], check=True)
        return cls(program)

    def edges(self, z: NDArray[np.float32]) -> tuple[NDArray[np.bool_], float]:
        """The occluding edges of (H, W) depth in metres, and the milliseconds that they took."""
        depth, mask = self.program.with_name("depth"), self.program.with_name("mask")
        z.tofile(depth)
        command = [self.program, str(z.shape[1]), str(z.shape[0]), depth, mask]
        elapsed = float(subprocess.run(command, capture_output=True, check=True).stdout)
        return np.fromfile(mask, bool).reshape(z.shape), elapsed
