"""Small pictures of one part, saved as files."""

from pathlib import Path

from PIL import Image

from edgel.samples.parts import PARTS, scene

PART = PARTS["latch"]


def save_scene(name, pose, seed=0, part=PART, **setting):
    Path(name).parent.mkdir(exist_ok=True)
    image = scene(part, seed, poses=[pose], size=(320, 240), **setting).image
    Image.fromarray(image).save(name)
    return image


def pose_of(record):
    return [record[name] for name in ("x", "y", "angle", "scale")]
