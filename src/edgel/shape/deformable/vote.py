"""The first stage: every edgel votes, on a coarse grid, at each scale and angle (a Hough transform).

Places, scales and angles lie on one lattice, whatever is searched. So a region or a narrower range gives an
object the peaks that a whole search does.
"""

import math
from dataclasses import replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.edgels import EdgelSource, Floats, Window
from edgel.errors import EdgelError
from edgel.shape.deformable.channels import CHANNELS, CellGrid, mirrored, read
from edgel.shape.deformable.placements import Placements
from edgel.shape.deformable.scene import SceneEdgels
from edgel.shape.deformable.score import size_prior
from edgel.shape.deformable.templates import Templates
from edgel.shape.search import Poses, Search
from edgel.threads import spread

SCALE_STEP = 2**0.25
# Angles lie so close that the corner of the box moves by this many cells, and no farther apart in degrees.
TURN_CELLS, WIDEST_TURN = 2.0, 20.0
# A node of the lattice is used if it lies within so many steps of a range: of scales that were asked for, so
# that each has its nearest; and of default scales or of angles, where a layer more is not worth its time.
NEAREST, NEAR = 0.5, 0.25
# This share of the box's width or height may lie beyond the image.
OVERHANG = 0.35
# A peak may lie this many cells from the fit that it leads to, and so outside a region that holds the fit.
PEAK_ERROR = 1.25
# In pixels to the root of the box's area: nothing smaller holds a shape.
SMALLEST = 10
# The cells of one grid and of a whole search: 1 GB of memory, and some minutes.
MAX_GRID_CELLS, MAX_SEARCH_CELLS = 20_000_000, 2_000_000_000
# Votes are added to this many cells at a time, which stay in the first-level cache.
_RUN = 1024


def vote(templates: Templates, source: EdgelSource, search: Search) -> Poses:
    """The local peaks of the votes that are worth fitting, best first. ``score`` is their evidence."""
    grid, prototypes = templates.coarse, templates.prototypes
    # Unsigned channels look the same after half a turn, so one reading serves two angles.
    halves = 2 if search.angles[1] - search.angles[0] >= 360 else 1
    layers = _plan(source.size, grid, templates.warp.size, search, halves)
    variants = list(product(range(halves), range(1 + templates.mirror), range(len(prototypes))))
    weights = [_varied(prototypes[index].coarse, flip, half) for half, flip, index in variants]
    found = [np.empty((0, 6))]
    if layers:
        windows = np.array([at.window(layer.size) for layer, at, _ in layers])
        scene = SceneEdgels(source, (*windows[:, :2].min(axis=0), *windows[:, 2:].max(axis=0)))
        # Read before the threads start, so that none is read twice.
        for layer, at, _ in layers:
            scene.level(int(layer.level(at.scale)[0]))
        found += spread(lambda each: _peaks_of(scene, templates, *each, weights), layers, search.threads)
    rows = np.vstack(found)
    x, y, angle, scale, winner, score = rows[np.argsort(-rows[:, -1], kind="stable")].T
    half, flip, prototype = np.array(variants, np.int64)[winner.astype(np.int64)].T
    return Poses(x, y, angle + 180 * half, scale, flip > 0, prototype, score)


def correlate(channels: Floats, template: Floats) -> Floats:
    """(H - h + 1, W - w + 1) votes of (CHANNELS, H, W) channels, for the template's top left at each cell."""
    (_, rows, columns), (_, tall, wide) = channels.shape, template.shape
    votes = np.zeros(rows * columns, np.float32)
    _correlate(
        channels.reshape(CHANNELS, -1),
        columns,
        template,
        votes[: (rows - tall) * columns + columns - wide + 1],
    )
    return votes.reshape(rows, columns)[: rows - tall + 1, : columns - wide + 1]


def contrasts(channels: Floats, known: Floats, grid: CellGrid) -> Floats:
    """:func:`channels.contrast` under a template on this grid, wherever it votes."""
    (rows, columns), tall, wide = known.shape, grid.rows, grid.columns
    out = np.zeros((rows - tall + 1, columns - wide + 1), np.float32)
    energy = np.empty((rows + 1, columns), np.float32)
    _contrasts(channels, known, tall, wide, grid.normalisation.energy, energy, out)
    return out


def _varied(template: Floats, flip: int, half: int) -> Floats:
    """A template that is mirrored, or turned by half a turn, or both."""
    template = mirrored(template) if flip else template
    return np.ascontiguousarray(template[:, ::-1, ::-1]) if half else template


def _nodes(low: float, high: float, step: float, reach: float) -> NDArray[np.float64]:
    """The multiples of a step within ``reach`` steps of a range, moved into it; or else its middle."""
    nodes = step * np.arange(math.ceil(low / step - reach), math.floor(high / step + reach) + 1)
    return np.unique(np.clip(nodes, low, high)) if len(nodes) else np.array([(low + high) / 2])


def _turns(grid: CellGrid, size: tuple[float, float], search: Search, halves: int) -> NDArray[np.float64]:
    widest = min(math.degrees(TURN_CELLS * grid.cell / (math.hypot(*size) / 2)), WIDEST_TURN)
    count = round(180 / widest)
    step = 180 / count
    return np.radians(step * np.arange(count) if halves == 2 else _nodes(*search.angles, step, NEAR))


def _on_lattice(point: NDArray, cell: float, turn: float, layer: CellGrid) -> NDArray[np.float64]:
    """The centre, nearest to a point, for a layer whose cells are in step with one on the image's origin."""
    axes = np.array([[math.cos(turn), -math.sin(turn)], [math.sin(turn), math.cos(turn)]])
    half = (np.array([layer.columns, layer.rows]) - 1) / 2
    return cell * (np.rint(axes @ point / cell - half) + half) @ axes


def _scales(image: tuple[int, int], size: tuple[float, float], search: Search) -> NDArray[np.float64]:
    scales = search.scales
    side = math.sqrt(size[0] * size[1])
    if scales[1] * side < SMALLEST:
        raise EdgelError(
            f"at scale {scales[1]:g} the shape is {scales[1] * side:.2g} px across; it needs {SMALLEST} px"
        )
    low, high = max(scales[0], SMALLEST / side), min(scales[1], max(image) / max(size) / (1 - 2 * OVERHANG))
    if low > high:
        return np.empty(0)
    reach = NEAR if search.open_scales else NEAREST
    return np.exp(_nodes(math.log(low), math.log(high), math.log(SCALE_STEP), reach))


def _plan(
    image: tuple[int, int], grid: CellGrid, size: tuple[float, float], search: Search, halves: int
) -> list[tuple[CellGrid, Placements, Window]]:
    """For each scale and angle: a grid over the image, its placement, and where the centre may lie."""
    turns, layers = _turns(grid, size, search, halves), []
    for scale in _scales(image, size, search).tolist():
        for turn in turns.tolist():
            cos, sin, cell = abs(math.cos(turn)), abs(math.sin(turn)), scale * grid.cell
            inset_x = (0.5 - OVERHANG) * scale * (cos * size[0] + sin * size[1])
            inset_y = (0.5 - OVERHANG) * scale * (sin * size[0] + cos * size[1])
            left, top, right, bottom = inset_x, inset_y, image[0] - 1 - inset_x, image[1] - 1 - inset_y
            if search.region is not None:
                reach = PEAK_ERROR * cell
                left, top = max(left, search.region[0] - reach), max(top, search.region[1] - reach)
                right, bottom = min(right, search.region[2] + reach), min(bottom, search.region[3] + reach)
            if left <= right and top <= bottom:
                columns = grid.columns + 3 + math.ceil((cos * (right - left) + sin * (bottom - top)) / cell)
                rows = grid.rows + 3 + math.ceil((sin * (right - left) + cos * (bottom - top)) / cell)
                layer = replace(grid, rows=rows, columns=columns)
                centre = _on_lattice(np.array([left + right, top + bottom]) / 2, cell, turn, layer)
                state = np.array([[*centre, math.log(scale), 0, turn]])
                layers.append((layer, Placements(state, np.zeros(1, bool)), (left, top, right, bottom)))
    cells = [layer.rows * layer.columns for layer, _, _ in layers]
    if max(cells, default=0) > MAX_GRID_CELLS or sum(cells) > MAX_SEARCH_CELLS:
        raise EdgelError(
            f"a search of {sum(cells):.1e} poses is too large; raise the smallest scale from "
            f"{search.scales[0]:g}, narrow the angles or give a region"
        )
    return layers


def _peaks_of(
    scene: SceneEdgels,
    templates: Templates,
    layer: CellGrid,
    at: Placements,
    centres: Window,
    weights: list[Floats],
) -> NDArray[np.float64]:
    """Rows of x, y, angle, scale, the winning template and its evidence."""
    (channels,), (known,) = read(scene, layer, at, template=templates.coarse)
    contrast = contrasts(channels, known, templates.coarse)
    best, winner = correlate(channels, weights[0]), np.zeros(contrast.shape, np.int64)
    for index, template in enumerate(weights[1:], 1):
        votes = correlate(channels, template)
        winner[votes > best] = index
        best = np.maximum(best, votes)
    peaks = np.empty((contrast.size, 4))
    x, y, log_scale, _, turn = at.state[0].tolist()
    cell, cos, sin = layer.cell * math.exp(log_scale), math.cos(turn), math.sin(turn)
    frame, bounds = np.array([x, y, cell * cos, cell * sin]), np.array(centres, float)
    least = templates.least_vote - float(size_prior(math.exp(log_scale), templates.size_spread))
    count = _peaks(best / contrast, winner, least, frame, bounds, peaks)
    rows = np.empty((count, 6))
    rows[:, :2], rows[:, 4:] = peaks[:count, :2], peaks[:count, 2:]
    rows[:, 2:4] = math.degrees(turn), math.exp(log_scale)
    return rows


@kernel
def _correlate(channels: Floats, columns: int, template: Floats, votes: Floats) -> None:
    """Add up shifted copies of the flattened channels. The template's ring is 0, and is skipped."""
    _, tall, wide = template.shape
    for start in range(0, len(votes), _RUN):
        run = votes[start : start + _RUN]
        for j in range(1, tall - 1):
            for i in range(1, wide - 1):
                at = start + j * columns + i
                for b in range(0, CHANNELS, 4):
                    c0, c1, c2, c3 = (
                        channels[b, at:],
                        channels[b + 1, at:],
                        channels[b + 2, at:],
                        channels[b + 3, at:],
                    )
                    w0, w1, w2, w3 = (
                        template[b, j, i],
                        template[b + 1, j, i],
                        template[b + 2, j, i],
                        template[b + 3, j, i],
                    )
                    for k in range(len(run)):
                        run[k] += w0 * c0[k] + w1 * c1[k] + w2 * c2[k] + w3 * c3[k]


@kernel
def _contrasts(
    channels: Floats, known: Floats, tall: int, wide: int, unseen: float, energy: Floats, out: Floats
) -> None:
    """``energy`` has room for each cell's, and for one more row."""
    rows, columns = known.shape
    for row in range(rows):
        line, share = energy[row], known[row]
        for i in range(columns):
            line[i] = np.float32(unseen) * (np.float32(1) - share[i])
        for channel in range(CHANNELS):
            values = channels[channel, row]
            for i in range(columns):
                line[i] += values[i] * values[i]
    per_cell, band = np.float32(1 / ((tall - 2) * (wide - 2))), energy[rows]
    for row in range(len(out)):
        for i in range(columns):
            band[i] = 0
        for j in range(1, tall - 1):
            line = energy[row + j]
            for i in range(columns):
                band[i] += line[i]
        target = out[row]
        for j in range(1, wide - 1):
            line = band[j:]
            for i in range(len(target)):
                target[i] += line[i]
        for i in range(len(target)):
            target[i] = np.sqrt(target[i] * per_cell + np.float32(1e-6))


@kernel
def _peaks(
    votes: Floats, winner: NDArray, least: float, frame: NDArray, centres: NDArray, out: NDArray
) -> int:
    """Write x, y, the winning template and the votes of each local peak that may be a centre; count them.

    ``frame`` is the middle of the grid in the image, and a cell's side times the turn's cosine and sine.
    """
    rows, columns = votes.shape
    count = 0
    for j in range(1, rows - 1):
        for i in range(1, columns - 1):
            middle = votes[j, i]
            if not middle >= least:
                continue
            west, east, north, south = votes[j, i - 1], votes[j, i + 1], votes[j - 1, i], votes[j + 1, i]
            if middle <= max(west, north) or middle < max(east, south):
                continue
            u = i - (columns - 1) / 2 + 0.5 * (east - west) / ((middle - east) + (middle - west))
            v = j - (rows - 1) / 2 + 0.5 * (south - north) / ((middle - south) + (middle - north))
            x, y = frame[0] + frame[2] * u + frame[3] * v, frame[1] - frame[3] * u + frame[2] * v
            if centres[0] <= x <= centres[2] and centres[1] <= y <= centres[3]:
                out[count, 0], out[count, 1], out[count, 2], out[count, 3] = x, y, winner[j, i], middle
                count += 1
    return count
