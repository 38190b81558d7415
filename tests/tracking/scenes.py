"""Small clips with exact truth."""

from functools import cache

import numpy as np

import edgel
from edgel.samples.parts import PARTS, Part, Pose
from edgel.samples.video import Actor, video
from edgel.shape.silhouette import silhouette

SIZE = (400, 300)


@cache
def part_model(name):
    return edgel.learn([PARTS[name].picture()], threads=1)


def follow(model, frames, **options):
    """For each frame: the matches, and the identities that are lost."""
    tracker = edgel.Tracker(model, threads=1, **options)
    return [(tracker.update(getattr(frame, "image", frame)), tracker.lost) for frame in frames]


def clip(name, path, frames, hidden=(), seed=0):
    return list(video([Actor(PARTS[name], path, hidden)], frames, seed, size=SIZE))


def plain(part: Part, pose: Pose, size=SIZE):
    """One part on an even ground, with a little noise."""
    noise = np.random.default_rng(round(abs(pose.x * 7 + pose.scale * 1000))).normal(0, 2, size[::-1])
    return (40 + 170 * part.cover(pose, size) + noise).astype(np.uint8)


def gap(match, pose):
    return float(np.hypot(match.x - pose.x, match.y - pose.y))


def walker(ground, x, y, height, phase, tones=(225, 190)):
    """A figure with swinging legs and arms painted on a copy of the ground, and its box."""
    swing, turns = np.sin(phase), np.linspace(0, 2 * np.pi, 12, endpoint=False)

    def limb(top, bottom, reach, width):
        return [(-width, top), (width, top), (reach + width * 0.7, bottom), (reach - width * 0.7, bottom)]

    legs = [limb(0.0, 0.48, 0.16 * side * swing, 0.055) for side in (-1, 1)]
    arms = [limb(-0.3, 0.03, 0.17 * side * swing, 0.03) for side in (-1, 1)]
    head = np.stack([0.06 * np.cos(turns), 0.07 * np.sin(turns) - 0.41], axis=1)
    image = ground.astype(np.float32)
    for rings, tone in ((legs, tones[1]), ([*arms, head, limb(-0.33, 0.05, 0, 0.1)], tones[0])):
        for ring in rings:
            image += silhouette(np.array(ring) * height + (x, y), ground.shape[::-1]) * (tone - image)
    return image.astype(np.uint8), (x - 0.2 * height + 0.5, y - height / 2 + 0.5, 0.4 * height, height)
