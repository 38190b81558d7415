"""Pixels that lie on no surface."""

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import i64, kernel
from edgel.depth.jumps.cuts import Cuts, sides
from edgel.depth.jumps.detect import margin_for
from edgel.depth.jumps.speckles import find_speckles

Floats = NDArray[np.float32]
Mask = NDArray[np.bool_]
f32 = np.float32

# A pixel inside a transition flies if it is this many σ from both surfaces, as they are seen to continue.
_INSIDE = 3.6
# The same for the pixel at either end. Most of those are sound, so it takes more to condemn one.
_AT_END = 4.5
# Under blur, tails go on for ever. A pixel within this share of a surface's depth is on it.
_ON_SURFACE = 0.003
# A blur of over this many pixels leaves no level top to a thin thing, only a ridge. That keeps the pixels
# which are this share of the way up to its crest.
_RIDGE_BLUR, _RIDGE = 1.0, 0.55
# Even a perfect sensor's surfaces curve. In pixel footprints.
_ROUGHNESS = 0.3
# Up to this many pixels beyond an end show where its surface is heading, while they bend by less than 8σ.
_RUN, _STRAIGHT = 4, 8.0
# A round body turns away at its rim. Its last pixel may fall further by this many times the slope before.
_LIMB = 0.5
# A pixel continues a surface if it and the next two along some direction bend by less than this many σ.
_SUPPORTED = 6.0
_WIDEST_HOLE = 24
# No sensor's σ is under this share of the depth. A render's is, though its fine detail passes for noise.
_NOISELESS = 3.5e-4
# That is tested on one row and column in this many.
_SAMPLING = 7
# A jump is large from this share of the depth, and mixed if its cut holds less than this share of it.
_LARGE, _WHOLE = 0.1, 0.8
# Thin things make up to this share of large jumps look mixed. It takes this many jumps to tell.
_THIN_SHARE, _FEWEST_JUMPS = 0.15, 300


def find_flying(w: Floats, noise: Floats, cuts: tuple[Cuts, ...], footprint: float, blur: float) -> Mask:
    """The flying pixels of an (h, w) inverse depth, given its noise as a share and its cuts on each axis."""
    floor = max(_ROUGHNESS * footprint, _ON_SURFACE * (margin_for(blur) > 0))
    sigma = np.empty_like(w)
    _absolute(w.reshape(-1), noise.reshape(-1), f32(floor), sigma.reshape(-1))
    render = _is_render(w, noise, cuts)
    speckles = find_speckles(w, sigma, footprint, clumps=not render)
    if render:
        return speckles
    on_line = np.logical_or(*sides(cuts, w.shape))
    flying, ridges = np.zeros((2, w.size), bool)
    flat = w.reshape(-1)
    for axis, some in enumerate(cuts):
        # A line that meets a jump at a slant crosses its mixed pixels too, though it may doubt the jump.
        taken = np.flatnonzero(on_line.take(some.near) | on_line.take(some.far))
        line = (int(w.shape[1]) if axis else 1, int(w.shape[1 - axis]), some.start[taken], some.end[taken])
        _mark_transitions(flat, sigma.reshape(-1), *line, flying)
        if blur > _RIDGE_BLUR:
            _mark_ridges(flat, *line, ridges)
    _mark_unsupported(w, sigma, np.flatnonzero(on_line), flying)
    return (flying > ridges).reshape(w.shape) | speckles


def _is_render(w: Floats, noise: Floats, cuts: tuple[Cuts, ...]) -> bool:
    """Whether a frame has neither noise nor mixing, so that whatever lies inside a jump is really there."""
    sampled, valid = noise[::_SAMPLING, ::_SAMPLING], w[::_SAMPLING, ::_SAMPLING] > 0
    if np.count_nonzero(valid & (sampled < _NOISELESS)) <= np.count_nonzero(valid) / 2:
        return False
    mixed = count = 0
    for some, stride in zip(cuts, (1, w.shape[1]), strict=True):
        near, far, start, end = (pixels[some.sure] for pixels in (some.near, some.far, some.start, some.end))
        height = np.abs(w.take(end) - w.take(start))
        large = (np.abs(far - near) == stride) & (height > _LARGE * w.take(near))
        mixed += int(np.sum(large & (w.take(near) - w.take(far) < _WHOLE * height)))
        count += int(large.sum())
    return count >= _FEWEST_JUMPS and mixed < _THIN_SHARE * count


@kernel
def _absolute(w: Floats, noise: Floats, floor: np.float32, sigma: Floats) -> None:
    """σ in inverse depth, from the noise and a floor under it, which are shares."""
    for i in range(len(w)):
        sigma[i] = np.sqrt(noise[i] * noise[i] + floor * floor) * w[i]


@kernel
def _heading(w: Floats, sigma: Floats, at: int, stride: int, room: int) -> tuple[bool, float, float]:
    """Whether a surface is seen beyond ``at``, its value if continued to ``at``, and its slope outwards."""
    skipped = 0
    while skipped < min(room - 1, _WIDEST_HOLE) and np.isnan(w[at + (skipped + 1) * stride]):
        skipped += 1
    count, total, moment = 0, 0.0, 0.0
    while count < min(room - skipped, _RUN):
        here = at + (skipped + count + 1) * stride
        bend = w[here] - 2 * w[here - stride] + w[here - 2 * stride] if count >= 2 else 0 * w[here]
        if not abs(bend) <= _STRAIGHT * sigma[here]:
            break
        count += 1
        total += w[here]
        moment += count * w[here]
    if count < 3:
        return False, w[at], 0.0
    middle = (count + 1) / 2
    slope = (moment - middle * total) / (count * (count * count - 1) / 12)
    if skipped:
        # Across a hole the slope only says how far the surface may have moved.
        unexplained = abs(total / count - w[at]) - abs(slope) * (skipped + middle)
        return (True, total / count, 0.0) if unexplained > _AT_END * sigma[at] else (False, w[at], 0.0)
    return True, total / count - slope * middle, slope


@kernel
def _mark_transitions(
    w: Floats, sigma: Floats, stride: int, size: int, starts: NDArray, ends: NDArray, marks: Mask
) -> None:
    """Mark the pixels of some transitions that are far from the surfaces at both ends."""
    for index in range(len(starts)):
        start, end = i64(starts[index]), i64(ends[index])
        length = (end - start) // stride
        behind = start // stride % size
        ahead = size - 1 - behind - length
        before, first, fall = _heading(w, sigma, start, -stride, behind)
        after, last, climb = _heading(w, sigma, end, stride, ahead)
        sign = 1 if w[end] > w[start] else -1
        for step in range(0 if before else 1, length + 1 if after else length):
            at = start + step * stride
            bar = _INSIDE if 0 < step < length else _AT_END
            left, right = first - fall * min(step, 1), last - climb * min(length - step, 1)
            clear_left = (w[at] - left) * sign > bar * sigma[start] + _LIMB * max(-fall * sign, 0) * (
                sign < 0
            )
            clear_right = (right - w[at]) * sign > bar * sigma[end] + _LIMB * max(climb * sign, 0) * (
                sign > 0
            )
            if clear_left and clear_right:
                marks[at] = True


@kernel
def _mark_ridges(w: Floats, stride: int, size: int, starts: NDArray, ends: NDArray, marks: Mask) -> None:
    """Mark the upper pixels of the transitions whose nearer side falls away again within their own length."""
    for index in range(len(starts)):
        start, end = i64(starts[index]), i64(ends[index])
        crest, foot, way = (end, start, stride) if w[end] > w[start] else (start, end, -stride)
        length, place = (end - start) // stride, crest // stride % size
        level, thin = w[foot] + _RIDGE * (w[crest] - w[foot]), False
        for step in range(1, min(length, size - 1 - place if way > 0 else place) + 1):
            thin |= w[crest + step * way] < level
        while thin and w[crest] > level:
            marks[crest] = True
            crest -= way


@kernel
def _mark_unsupported(w: Floats, sigma: Floats, pixels: NDArray[np.intp], flying: Mask) -> None:
    """Mark those of some pixels that lie between their neighbours and continue a surface in no direction.

    Where mixed pixels crowd, a line through them finds no surface at its ends to judge them by.
    """
    height, width = w.shape
    for pixel in pixels:
        y, x = pixel // width, pixel % width
        if not (2 <= y < height - 2 and 2 <= x < width - 2):
            continue
        here, bar = w[y, x], _SUPPORTED * sigma[y, x]
        nearer = farther = supported = False
        for down in range(-1, 2):
            for right in range(-1, 2):
                if down or right:
                    rise, later = w[y + down, x + right] - here, w[y + 2 * down, x + 2 * right] - here
                    nearer, farther = nearer or rise > bar, farther or rise < -bar
                    supported = supported or abs(later - 2 * rise) <= bar
        if nearer and farther and not supported:
            flying[pixel] = True
