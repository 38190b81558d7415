"""``python -m benchmarks.pictures`` redraws the README's pictures, from generated scenes."""

from skimage.data import coffee

import edgel
from benchmarks.harness import FIGURES
from edgel.draw.overlays import jumps_picture, matches_picture
from edgel.io.photos import write_image
from edgel.samples import parts, rooms, sensors


def main() -> None:
    size = (600, 400)
    jumps = edgel.find_jumps(sensors.sense(rooms.room(3, size), "structured_light").depth)
    write_image(FIGURES / "depth.png", jumps_picture(jumps, jumps.creases()))
    bracket, lever, gear = (parts.PARTS[name] for name in ("bracket", "lever", "gear"))
    scene = parts.scene(
        [bracket, lever, bracket, gear, bracket],
        4,
        background=coffee().mean(axis=2),
        covered=0.2,
        distractors=6,
    )
    write_image(
        FIGURES / "parts.png",
        matches_picture(scene.image, edgel.learn([bracket.picture()]).find(scene.image)),
    )


if __name__ == "__main__":
    main()
