"""Parts with one known defect each, and pictures of them under changing light."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from edgel.samples.parts import Part, Picture, Pose, Ring, Size
from edgel.shape.silhouette import silhouette

# Each defect, and the kind that an inspection should report.
KINDS = {"burr": "extra", "chip": "missing", "extra hole": "extra", "missing hole": "missing"}


@dataclass(frozen=True, eq=False)
class Flawed:
    """A part, what was added to it and cut from it, and where that is, as offsets from its centre."""

    part: Part
    added: Ring | None = None
    cut: Ring | None = None
    place: tuple[float, float] | None = None

    def cover(self, pose: Pose, size: Size) -> NDArray[np.float32]:
        """(H, W) share of each pixel that it covers."""
        cover = self.part.cover(pose, size)
        if self.added is not None:
            cover = np.maximum(cover, silhouette(pose.apply(self.added), size))
        return cover if self.cut is None else np.minimum(cover, 1 - silhouette(pose.apply(self.cut), size))


def flawed(part: Part, defect: str, size: float, rng: np.random.Generator) -> Flawed:
    """A part with one of ``KINDS`` at a random place.

    Args:
        size: The radius of a disc: a burr or chip is centred on a smooth stretch of the rim, and an extra
            hole lies deep in the material. A missing hole is the part's last.
    """
    from scipy.ndimage import distance_transform_edt

    if defect == "missing hole":
        x, y = ((part.rings[-1].min(axis=0) + part.rings[-1].max(axis=0)) / 2).tolist()
        return Flawed(replace(part, rings=part.rings[:-1]), place=(x, y))
    if defect == "extra hole":
        depth = distance_transform_edt(part.picture(1, 0))
        x, y = (
            rng.choice(np.argwhere(depth >= min(size + 4, depth.max())))[::-1] - (part.side - 1) / 2
        ).tolist()
    else:
        corners = part.rings[0] @ (1, 1j)
        corners = np.append(corners, corners[0])
        along = np.append(0, np.cumsum(np.abs(np.diff(corners))))
        at = rng.uniform(0, along[-1], (64, 1)) + np.array([-1, 0, 1]) * (size + 2)
        before, middle, after = np.interp(at % along[-1], along, corners).T
        point = middle[np.argmax(np.abs((before + after) / 2 - middle) < 0.1 * (size + 2))]
        x, y = float(point.real), float(point.imag)
    turns = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    disc = (x, y) + size * np.column_stack([np.cos(turns), np.sin(turns)])
    return Flawed(part, disc, None, (x, y)) if defect == "burr" else Flawed(part, None, disc, (x, y))


def photograph(
    cover: NDArray[np.float32], rng: np.random.Generator, relit: bool = False, ground: NDArray | None = None
) -> Picture:
    """A light part on a dark ground, with some blur and noise.

    Args:
        relit: Other tones, perhaps a dark part on a light ground; light that falls off by up to a half
            across the picture; another gamma, more blur and more noise.
        ground: (H, W) from 0 to 1: clutter, which is kept apart from the part's tone.
    """
    from scipy.ndimage import gaussian_filter

    low, high, blur, noise = 35.0, 220.0, 0.7, 2.0
    if relit:
        low, high, blur, noise = rng.uniform((10, 150, 0.4, 1), (70, 240, 1.2, 4))
    image = cover if ground is None else cover + (1 - cover) * 0.6 * ground
    image = low + (high - low) * (1 - image if relit and rng.random() < 0.3 else image)
    if relit:
        rows, columns = np.indices(cover.shape) / max(cover.shape)
        ramp = np.tensordot(rng.normal(size=2), [rows, columns], 1)
        image = image * (1 - rng.uniform(0, 0.5) * (ramp - ramp.min()) / np.ptp(ramp))
    image = gaussian_filter(image, blur)
    if relit:
        image = 255 * (image / 255) ** rng.uniform(0.6, 1.4)
    return np.rint(image + rng.normal(0, noise, image.shape)).clip(0, 255).astype(np.uint8)
