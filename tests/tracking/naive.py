"""Slow and obvious float64 versions of the tracker's kernels."""

import numpy as np

from edgel.tracking import colour, egomotion
from edgel.tracking.cells import BINS


def orientations(grid, edgels, pose):
    channels = np.zeros((BINS, grid.rows, grid.columns))
    cell, turn = grid.cell * np.exp(pose[3]), np.radians(pose[2])
    for x, y, angle, length in zip(edgels.x, edgels.y, edgels.angle, edgels.weight, strict=True):
        dx, dy = x - pose[0], y - pose[1]
        u = (dx * np.cos(turn) - dy * np.sin(turn)) / cell + grid.columns // 2
        v = (dx * np.sin(turn) + dy * np.cos(turn)) / cell + grid.rows // 2
        if 0 <= u < grid.columns - 1 and 0 <= v < grid.rows - 1:
            off = ((angle + turn) / np.pi * BINS - np.arange(BINS) + BINS / 2) % BINS - BINS / 2
            tents = (
                np.maximum(1 - np.abs(d), 0)
                for d in (off, np.arange(grid.rows) - v, np.arange(grid.columns) - u)
            )
            channels += length / cell * np.einsum("b,r,c->brc", *tents)
    return channels


def ridge(views, shares, wanted, penalty):
    """Weighted least squares over every circular shift of every view, less its mean."""
    rows, columns = wanted.shape
    support = np.broadcast_to(np.isfinite(penalty), views[0].shape)
    left, right = np.diag(np.broadcast_to(penalty, support.shape)[support]), 0
    for view, share in zip(views, shares, strict=True):
        view = view - view.mean(axis=(1, 2), keepdims=True, dtype=float)
        shifts = [(rows // 2 - row, columns // 2 - column) for row, column in np.ndindex(rows, columns)]
        design = np.array([np.roll(view, shift, (1, 2))[support] for shift in shifts])
        left, right = left + share * design.T @ design, right + share * design.T @ wanted.ravel()
    weights = np.zeros(support.shape)
    weights[support] = np.linalg.solve(left, right)
    return weights


def tones(image, grid, x, y):
    """Of an upright grid of cells 2 px wide, whose quarters lie on whole pixels."""
    top, left = round(y - grid.rows - 0.5), round(x - grid.columns - 0.5)
    red, green, blue = (
        image[top : top + 2 * grid.rows, left : left + 2 * grid.columns].astype(float).transpose(2, 0, 1)
    )
    gain = colour.CHROMA_GAIN
    values = np.array([(red + green + blue) / 3, gain * (red - green), gain * ((red + green) / 2 - blue)])
    values = (values - values.mean(axis=(1, 2), keepdims=True)) / values.std(axis=(1, 2)).max()
    values = values.clip(-colour.STRONGEST_TONE, colour.STRONGEST_TONE)
    return values.reshape(3, grid.rows, 2, grid.columns, 2).mean(axis=(2, 4))


def gaps(now, before, shift):
    """At level 0, for edgels that each have a pixel to themselves."""
    found = []
    for x, y, angle, sigma, weight in zip(
        now.x + shift[0], now.y + shift[1], now.angle, now.sigma, now.weight, strict=True
    ):
        near = np.maximum(np.abs(np.rint(before.x) - np.rint(x)), np.abs(np.rint(before.y) - np.rint(y))) <= 1
        near &= np.abs(np.log(before.weight / weight)) <= np.log(egomotion.CONTRAST)
        near &= np.cos(before.angle - angle) > np.cos(egomotion.TURN + sigma)
        across = ((before.x - x) * np.cos(angle) + (before.y - y) * np.sin(angle))[near]
        found.append(min(across, key=abs, default=np.inf))
    return np.array(found)
