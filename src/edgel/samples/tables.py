"""Ray-cast things to pick, on a table, on shelves or in a bin, with their true masks and boxes."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from edgel.errors import EdgelError
from edgel.samples.rooms import LIGHT, Room, render
from edgel.samples.solids import Ball, Box, Cone, Solid, cast, turn

SETTINGS = ("table", "shelves", "bin")
KINDS = ("carton", "book", "mug", "can", "bowl", "stack", "ball")
# In metres: the height of the table, the side of the pattern's squares, and the room that a thing is given.
_TABLE, _SQUARE, _PITCH = 0.72, 0.045, 0.2
_SHADE = 0.6


@dataclass(frozen=True, eq=False)
class TableTop(Room):
    """A :class:`Room` with things to pick. Row ``k - 1`` of each list is of the thing labelled ``k``.

    Attributes:
        labels: (H, W) int32 label of each thing, from 1. The furniture and the room are 0.
        kinds: What each is.
        sizes: (N, 3) length, width and height in metres, a mug's handle left out.
        centres: (N, 3) middle of that box, in the camera's frame.
        up: (3,) the vertical, in the camera's frame.
    """

    labels: NDArray[np.int32]
    kinds: tuple[str, ...]
    sizes: NDArray[np.float64]
    centres: NDArray[np.float64]
    up: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class _Thing:
    kind: str
    size: NDArray
    solids: list[Box | Ball | Cone]


def table_top(
    seed: int = 0,
    size: tuple[int, int] = (640, 480),
    *,
    setting: str = "table",
    pattern: bool = False,
    roll: float = 0.0,
    pitch: float | None = None,
) -> TableTop:
    """Cartons, books, mugs, cans, bowls and balls in a room, lit by one lamp that casts shadows.

    Args:
        seed: Fixes the things and the view.
        size: The picture's width and height.
        setting: They stand on a ``table``, on two ``shelves``, or in a ``bin`` on the table.
        pattern: Whether the furniture is chequered.
        roll: The camera's turn about its own axis, in degrees.
        pitch: How far it looks down, in degrees. By default, as is usual for the setting.
    """
    if setting not in SETTINGS:
        raise EdgelError(f"setting must be one of {', '.join(SETTINGS)}, not {setting!r}")
    random = np.random.default_rng(seed)
    usual = random.uniform(*{"table": (35, 60), "shelves": (18, 28), "bin": (68, 88)}[setting])
    view = turn(1, random.uniform(-0.35, 0.35)) @ turn(0, np.radians(usual if pitch is None else pitch))
    view = view @ turn(2, np.radians(roll)) @ np.diag([-1.0, -1.0, 1.0])
    furniture, places = _furniture(setting)
    eye = np.mean(places, axis=0) + np.array([0, 0.04, 0]) - view[:, 2] * random.uniform(0.95, 1.15)
    things = []
    for kind, place in zip(random.permutation(KINDS), random.permutation(places), strict=False):
        things += _things(str(kind), place + random.uniform(-0.01, 0.01, 3) * (1, 0, 1), random)

    parts = [*furniture, *(solid for thing in things for solid in thing.solids)]
    solids: list[Solid] = [replace(solid, centre=solid.centre - eye) for solid in parts]
    owners = np.repeat(np.arange(len(things) + 1), [len(furniture), *(len(t.solids) for t in things)])
    colors = np.vstack([(205, 180, 145), random.uniform(30, 255, (len(things), 3))])[owners]
    colors[0] = 190, 195, 205
    scene = render(solids, colors, view, size)

    labels = owners[scene.objects - 1].astype(np.int32)
    points = (scene.camera.rays(*size) * scene.z[..., None]) @ view.T
    picture = scene.picture * np.where(_shadowed(solids[1:], points), _SHADE, 1.0)[..., None]
    if pattern:
        squares = np.floor((points + eye)[..., ::2] / _SQUARE + 0.37).sum(axis=-1) % 2 == 0
        picture[squares & (labels == 0) & (scene.objects > 1)] *= (0.75, 0.3, 0.35)
    return TableTop(
        **{**vars(scene), "picture": picture.astype(np.uint8)},
        labels=labels,
        kinds=tuple(thing.kind for thing in things),
        sizes=np.array([thing.size for thing in things]),
        centres=np.array([thing.solids[0].centre - eye for thing in things]) @ view,
        up=view[1],
    )


def _furniture(setting: str) -> tuple[list[Box], NDArray]:
    """The room and what stands in it, and the (N, 3) places for things."""

    def box(centre: tuple[float, ...], half: tuple[float, ...], hollow: bool = False) -> Box:
        return Box(np.array(centre), np.array(half), np.eye(3), hollow)

    boxes = [box((0, 1.4, -0.9), (2.5, 1.4, 2.0), hollow=True)]
    if setting == "shelves":
        levels = (_TABLE, _TABLE + 0.36)
        boxes += [box((0, level - 0.01, 0), (0.4, 0.01, 0.15)) for level in levels]
        boxes += [box((x, 0.75, 0), (0.01, 0.75, 0.15)) for x in (-0.41, 0.41)]
        boxes.append(box((0, 0.75, 0.16), (0.42, 0.75, 0.01)))
        return boxes, np.array([(x, level, -0.04) for x in (-0.24, 0, 0.24) for level in levels])
    boxes.append(box((0, _TABLE - 0.015, 0), (0.55, 0.015, 0.38)))
    boxes += [box((x, 0.345, z), (0.025, 0.345, 0.025)) for x in (-0.48, 0.48) for z in (-0.3, 0.3)]
    if setting == "table":
        rows = ((-_PITCH, (-1, 1)), (0, (-1.3, 0, 1.3)), (_PITCH, (-0.7, 0.7)))
        return boxes, np.array([(x * _PITCH, _TABLE, z) for z, columns in rows for x in columns])
    boxes.append(box((0, _TABLE + 0.003, 0), (0.32, 0.003, 0.22)))
    boxes += [box((x, _TABLE + 0.08, 0), (0.006, 0.08, 0.226)) for x in (-0.32, 0.32)]
    boxes += [box((0, _TABLE + 0.08, z), (0.326, 0.08, 0.006)) for z in (-0.22, 0.22)]
    return boxes, np.array([(x, _TABLE + 0.006, z) for x in (-_PITCH, 0, _PITCH) for z in (-0.1, 0.1)])


def _things(kind: str, foot: NDArray, random: np.random.Generator) -> list[_Thing]:
    uniform, axes = random.uniform, turn(1, random.uniform(0, np.pi))

    def lifted(height: float) -> NDArray:
        return foot + np.array([0, height, 0])

    def box(name: str, size: NDArray, base: float = 0.0) -> _Thing:
        spin = turn(1, uniform(0, np.pi))
        return _Thing(name, size, [Box(lifted(base + size[2] / 2), size[[0, 2, 1]] / 2, spin)])

    def cone(below: float, above: float, height: float) -> _Thing:
        # A vessel's bottom is as thick as this.
        body = Cone(lifted(height / 2 + 0.002), height / 2 - 0.002, (below, above), kind == "can")
        return _Thing(kind, np.array([2 * above, 2 * above, height]), [body])

    if kind == "carton":
        return [box(kind, uniform((0.08, 0.04, 0.08), (0.13, 0.07, 0.2)))]
    if kind == "book":
        return [box(kind, uniform((0.13, 0.09, 0.012), (0.15, 0.11, 0.025)))]
    if kind == "stack":
        lower = box("carton", uniform((0.13, 0.1, 0.04), (0.15, 0.11, 0.06)))
        return [lower, box("carton", uniform((0.055, 0.04, 0.04), (0.07, 0.05, 0.08)), lower.size[2])]
    radius = uniform(0.033, 0.042)
    if kind == "ball":
        return [_Thing(kind, np.full(3, 2 * radius), [Ball(lifted(radius), radius)])]
    if kind == "bowl":
        return [cone(radius, 2 * radius, uniform(0.045, 0.06))]
    thing = cone(radius, radius, uniform(0.085, 0.12))
    if kind == "mug":
        bars = ((0.014, 0.025, 0.016, 0.005), (0.014, 0.07, 0.016, 0.005), (0.03, 0.0475, 0.005, 0.0275))
        for out, height, half_out, half_height in bars:
            centre = lifted(height) + axes[:, 0] * (radius + out)
            thing.solids.append(Box(centre, np.array([half_out, half_height, 0.007]), axes))
    return [thing]


def _shadowed(solids: list[Solid], points: NDArray) -> NDArray[np.bool_]:
    """Which of (H, W, 3) points a lamp above and beside the eye cannot see."""
    lamp = 0.8 * LIGHT
    moved = [replace(solid, centre=solid.centre - lamp) for solid in solids]  # type: ignore[type-var]
    return cast(moved, points.reshape(-1, 3) - lamp)[0].reshape(points.shape[:2]) < 0.998
