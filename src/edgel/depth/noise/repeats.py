"""Frames that were enlarged by repeating pixels.

Nearest-neighbour resizing repeats whole rows and columns, which are dropped again. Aligning depth to a colour
camera repeats pixels at places that shift with depth, so there the terraces are tilted back into slopes.
"""

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.depth.noise.sampling import Sampling

Floats = NDArray[np.float32]
f32 = np.float32

_FEWEST_BLOCKS, _WIDEST_BLOCK = 8, 16
# No enlargement worth undoing leaves this many lines in a row unrepeated.
_PROBE = 8
# Lines repeated along one axis only may be a drawn staircase, unless they are as narrow as this.
_WIDEST_STRIP = 4
# Blocks are the scene's own if this share of their borders are steps of over 1%, and few of the rest differ.
_RELIEF, _STEP, _FEW = 0.1, 0.01, 0.05
# From a terrace's middle to the next one's, beyond half its own length. In pixels.
_NEXT_TERRACE = f32(0.75)


def blocks_of(w: Floats) -> Sampling | None:
    """The blocks of equal pixels, if an (H, W) inverse depth was enlarged by repeating rows and columns."""
    # Equal bits, so that missing pixels are equal too. A few lines from the middle dismiss most frames.
    bits = w.view(np.int32)
    y, x = (max(size // 2 - _PROBE, 0) for size in w.shape)
    probes = (bits[y : y + _PROBE], bits[::_PROBE, x : x + _PROBE].T)
    if all(len({line.tobytes() for line in lines}) == len(lines) for lines in probes):
        return None
    starts = [np.flatnonzero(np.append(True, _fresh(lines))) for lines in (bits, bits.T)]
    widths = [_block_width(some, size) for some, size in zip(starts, w.shape, strict=True)]
    if not all(widths) and not 0 < max(widths) <= _WIDEST_STRIP:
        return None
    rows, columns = (
        np.append(some, size) if width else np.arange(size + 1)
        for some, width, size in zip(starts, widths, w.shape, strict=True)
    )
    sources = (rows[:-1] + rows[1:] - 1)[:, None] // 2 * w.shape[1] + (columns[:-1] + columns[1:] - 1) // 2
    return None if _is_relief(w.take(sources)) else Sampling(rows, columns, sources)


def _fresh(lines: NDArray) -> NDArray[np.bool_]:
    return (lines[1:] != lines[:-1]).any(axis=1)


def _block_width(starts: NDArray[np.intp], size: int) -> int:
    """About how many lines each block spans, or 0 if they are not repeated evenly."""
    if not _FEWEST_BLOCKS < len(starts) < size * 0.8:
        return 0
    widths = np.diff(starts)[1:]
    usual = int(np.sort(widths)[len(widths) // 2])
    # Blocks that happen to be equal merge, and a factor such as 2.5 alternates between two widths.
    even = np.mean(np.abs(widths - usual) <= 1) > 0.8 and np.mean(widths > 1) > 0.25
    return usual if even and usual <= _WIDEST_BLOCK else 0


def _is_relief(w: Floats) -> bool:
    """Whether blocks are level plates, as a noiseless tray of boxes has: they are equal or far apart."""
    changes = np.concatenate([np.abs(lines[1:] / lines[:-1] - 1).ravel() for lines in (w, w.T)])
    steps, slight = np.sum(changes > _STEP), np.sum((changes > 0) & (changes <= _STEP))
    return bool(steps > _RELIEF * len(changes) and slight < _FEW * steps)


def tilted(w: Floats) -> Floats:
    """An (H, W) inverse depth in which each short run of equal pixels has the gentler slope beside it.

    At a jump one side is level, so jumps stay as sharp as they were.
    """
    flat, result = w.reshape(-1), w.copy()
    for stride in (1, w.shape[1]):
        if len(flat) > 6 * stride:
            back3, back2, back, here, on, on2, on3 = (flat[shift * stride :] for shift in range(7))
            _tilt(back3, back2, back, here, on, on2, on3, result.reshape(-1)[3 * stride : -3 * stride])
    return result


@kernel
def _tilt(
    back3: Floats, back2: Floats, back: Floats, w: Floats, on: Floats, on2: Floats, on3: Floats, out: Floats
) -> None:
    for x in range(len(out)):
        here, b1, b2, b3, a1, a2, a3 = w[x], back[x], back2[x], back3[x], on[x], on2[x], on3[x]
        before, after = f32(b1 == here) + f32((b1 == here) & (b2 == here)), f32(a1 == here)
        after += f32((a1 == here) & (a2 == here))
        fall = here - (b1 if b1 != here else b2 if b2 != here else b3)
        rise = (a1 if a1 != here else a2 if a2 != here else a3) - here
        gentler = (fall if abs(fall) < abs(rise) else rise) if fall * rise > 0 else f32(0)
        out[x] += gentler * (before - after) / (before + after + f32(1) + f32(2) * _NEXT_TERRACE)
