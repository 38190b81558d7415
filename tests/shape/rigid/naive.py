"""Slow, obvious float64 versions of the kernels."""

import numpy as np
from scipy import ndimage

from edgel.shape.rigid import channels, evidence, grid, icp, peaks
from edgel.shape.rigid import part as columns


def halve(plane):
    padded = np.pad(plane.astype(float), ((1, 2), (1, 2)), "edge")
    taps = np.outer((1, 3, 3, 1), (1, 3, 3, 1)) / 64
    return np.einsum("yxij,ij->yx", np.lib.stride_tricks.sliding_window_view(padded, (4, 4))[::2, ::2], taps)


def gradient(image):
    """(H, W, 2) along the structure tensor's main axis, towards the lighter side."""
    planes = np.atleast_3d(image).astype(float).transpose(2, 0, 1)
    each = np.array([[ndimage.sobel(plane, axis, mode="nearest") / 8 for axis in (1, 0)] for plane in planes])
    values, axes = np.linalg.eigh(np.einsum("ciyx,cjyx->yxij", each, each) / len(planes))
    main = axes[..., 1] * np.sqrt(values[..., 1:])
    return main * np.sign(np.einsum("yxi,ciyx->yx", main, each))[..., None]


def ridge(image, weakest):
    """(N, 3) x, y and magnitude of the gradient's peaks."""
    vectors = gradient(image)
    magnitude, found = np.linalg.norm(vectors, axis=2), []
    for y, x in np.argwhere(magnitude[1:-1, 1:-1] > weakest) + 1:
        dx = int(abs(vectors[y, x, 0]) >= abs(vectors[y, x, 1]))
        dy = 1 - dx
        three = magnitude[y - dy, x - dx], magnitude[y, x], magnitude[y + dy, x + dx]
        if three[0] < three[1] >= three[2]:
            a, b, _ = np.polyfit((-1, 0, 1), three, 2)
            found.append((x - dx * b / (2 * a), y - dy * b / (2 * a), three[1]))
    return np.array(found)


def salience(x, y, weight):
    block = np.stack([np.floor(values + 0.5) // grid.BLOCK for values in (x, y)], axis=1)
    near = np.abs(block[:, None] - block).max(axis=2) <= 1
    return np.minimum(weight * (near @ weight) / (near @ weight**2), 1)


def strokes(x, y, bins, table, shape):
    """The channels, before they are rounded to bytes."""
    drawn = np.zeros(shape)
    for px, py, own, (_, _, nx, ny, salient, sigma) in zip(x, y, bins, table, strict=True):
        strength = min(salient / channels.SALIENT, 1) * max(1 - (sigma / channels.USELESS_SIGMA) ** 2, 0.1)
        for turn, down, across in np.ndindex(4, 4, 4):
            index, row, column = np.floor((own, py, px)).astype(int) + np.subtract((turn, down, across), 1)
            offset = complex(column - px, row - py) / complex(nx, ny)
            bell = max(1 - (offset.real**2 + 0.3 * offset.imag**2) / (2.3 * channels.BLUR) ** 2, 0) ** 2
            value = 255 * strength * bell * (1 - ((index - own) / channels.BINS_REACHED) ** 2)
            drawn[index % shape[0], row, column] = max(drawn[index % shape[0], row, column], value)
    return ((drawn - drawn.mean(axis=0)) * channels.FULL / channels.CLEAN_STROKE).clip(0, channels.FULL)


def votes(flat, offsets, length):
    sums = flat[offsets[..., None] + np.arange(length)].sum(axis=2, dtype=int)
    return (sums * 16 + np.arange(offsets.shape[1])[:, None]).max(axis=1)


def block_peaks(volume, least):
    """The set of (value, layer, row, column) that the blocks put forward."""
    is_peak, found = volume == ndimage.maximum_filter(volume, 3, mode="nearest"), set()
    _, height, width = volume.shape
    for top in range(1, height - 1, peaks.BLOCK):
        for left in range(1, width - 1, peaks.BLOCK):
            block = np.s_[
                :, top : min(top + peaks.BLOCK, height - 1), left : min(left + peaks.BLOCK, width - 1)
            ]
            high = volume[block] > max(least, int(peaks.RUNNER_UP * volume[block].max()))
            places = np.argwhere(is_peak[block] & high) + np.array((0, top, left))
            found |= set(
                sorted((int(volume[tuple(at)]), *at.tolist()) for at in places)[-peaks.PEAKS_IN_BLOCK :]
            )
    return found


def pairs(points, index, pose):
    """(P, 2) gap and agreement, for a pose in the grid's own pixels with no preference of sign."""
    turn, found = np.exp(1j * pose[2]), []
    for px, py, qx, qy in points[:, :4].astype(float):
        place = complex(*pose[:2]) + pose[3] * turn * complex(pose[4] * px, py)
        normal, best = turn * complex(pose[4] * qx, qy), (0.0, 0.0, 0.0)
        for step in np.arange(-2, 3) * (1 if abs(normal.real) >= abs(normal.imag) else 1j):
            x, y, nx, ny, salient, _ = index.table[
                index.cells[round((place + step).imag), round((place + step).real)]
            ]
            cosine, offset = (complex(nx, ny) / normal).real, complex(x, y) - place
            excess = max(abs(cosine) - icp.LEAST_COSINE, 0)
            merit = excess * (1 - (offset / normal).real ** 2 / 9) * salient
            if merit > best[0]:
                mean = (normal + np.sign(cosine) * complex(nx, ny)) / 2
                best = (
                    merit,
                    (offset * mean.conjugate()).real,
                    np.sign(cosine) * excess / (1 - icp.LEAST_COSINE),
                )
        found.append(best[1:])
    return np.array(found)


def step(own, weights):
    """The weighted least-squares change in x, y, turn and log scale."""
    root = np.sqrt(weights.astype(float))
    return np.linalg.lstsq((own[icp.JACOBIAN :] * root).T, own[icp.GAP] * root, rcond=None)[0]


def share(points, own, tolerance):
    """The score before the allowance for short contours."""
    gap, agreement, salient, sigma, visible = own[:5].astype(float)
    strength, worth, slack = points[:, [columns.STRENGTH, columns.WORTH, columns.SLACK]].T
    edge = np.minimum(abs(agreement) / evidence.ALIGNED, 1) * np.minimum(
        salient / evidence.SALIENT / strength, 1
    )
    widths = np.array([[0.5], [2]]) * tolerance + sigma + evidence.SLACK_GAIN * slack
    tight, loose = (2 - 2 * abs(gap) / widths).clip(0, 1)
    gain = (
        worth
        * edge
        * ((tight + loose) / 2 - evidence.NEAR_MISS_COST * (1 - loose) * (slack < evidence.SHARP))
    )
    places, best = points[:, 0] + 1j * points[:, 1], 0
    for turn in np.exp(2j * np.pi * np.arange(evidence.DIRECTIONS) / evidence.DIRECTIONS):
        for cut in np.linspace(-1, 1.00001, evidence.CUTS + 1)[1:] * abs(places).max():
            kept = (places / turn).real < cut
            shown = worth[kept] @ visible[kept]
            best = max(best, gain[kept].sum() / (shown + evidence.HIDDEN_COST * (worth.sum() - shown)))
    return best
