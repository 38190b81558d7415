"""Scenes of solids on a table, and how found objects match the true ones."""

from functools import cache

import numpy as np

import edgel
from edgel.samples.rooms import render
from edgel.samples.sensors import sense
from edgel.samples.solids import Box, turn
from edgel.samples.tables import table_top

SIZE = (320, 240)


@cache
def generated(seed=0, size=(420, 315), **options):
    return table_top(seed, size, **options)


def carton(x, z, size, base=0.0, angle=0.0):
    """Of length, width and height in metres. The table's top is at 0."""
    half = np.array(size)[[0, 2, 1]] / 2
    return Box(np.array([x, base + half[1], z]), half, turn(1, angle))


def staged(*solids, pitch=45, distance=0.8, table=(1.6, 1.4), size=SIZE):
    """Solids on a table, which is solid 2 of the scene. They follow, from 3."""
    view = turn(0, np.radians(pitch)) @ np.diag([-1.0, -1.0, 1.0])
    room = Box(np.array([0, 0.7, 0]), np.array([3, 1.45, 3]), np.eye(3), hollow=True)
    parts = [room, carton(0, 0, (*table, 0.02), -0.02), *solids]
    moved = [type(part)(**vars(part) | {"centre": part.centre + distance * view[:, 2]}) for part in parts]
    colors = np.vstack(
        [(120, 120, 130), (200, 180, 150), np.resize([(40, 90, 220), (230, 40, 40)], (len(solids), 3))]
    )
    return render(moved, colors, view, size)


def found_in(scene, sensor="structured_light", color=None, missing=None, **bounds):
    depth = sense(scene, sensor).depth
    if missing is not None:
        depth = edgel.DepthImage(np.where(missing, np.nan, depth.z), depth.camera, 1.0)
    return edgel.find_jumps(depth, color=color, threads=1).objects(**bounds)


def overlap(first, second):
    return (first & second).sum() / (first | second).sum()


def matched(objects, truth, least=0.7):
    """By true label, the object that overlaps it by at least so much."""
    labels = np.unique(truth[truth > 0]).tolist()
    return {label: one for label in labels for one in objects if overlap(one.mask, truth == label) >= least}
