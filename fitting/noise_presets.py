"""Fit the ``azure_kinect`` preset of ``edgel.depth.noise.model`` to pairs of frames of still scenes.

python -m fitting.noise_presets
"""

import numpy as np

from benchmarks.depth_data import DEPTH
from edgel import estimate_noise, read_depth

# In metres.
_BINS = np.arange(0.75, 4.76, 0.5)
_FEWEST = 1000
# The RMS is clipped at this many σ, which leaves out edges and whatever moved.
_CLIP = 3


def clipped_sigma(changes: np.ndarray) -> float:
    """σ of one reading in mm, from differences of two, without what rounding to millimetres adds."""
    sigma = changes.std()
    for _ in range(20):
        sigma = np.sqrt(np.mean(changes[np.abs(changes) <= _CLIP * sigma] ** 2))
    return float(np.sqrt(sigma**2 / 2 - 1 / 12))


def main() -> None:
    frames = [read_depth(path, "mm") for path in sorted((DEPTH / "azure_kinect_pairs").glob("*.png"))]
    first, second = (np.concatenate([frame.z.ravel() for frame in frames[turn::2]]) for turn in (0, 1))
    z, changes = (first + second) / 2, 1000 * (second - first)
    groups = [np.digitize(z, _BINS) == index for index in range(1, len(_BINS))]
    rows = [(z[some].mean(), clipped_sigma(changes[some])) for some in groups if some.sum() >= _FEWEST]
    depths, sigmas = np.transpose(rows)
    for depth, sigma in rows:
        print(f"{sigma:.2f} mm at {depth:.2f} m")
    growth, least = np.polyfit(depths**2, sigmas, 1)
    blur, correlation = np.median([(n.blur, n.correlation) for n in map(estimate_noise, frames)], axis=0)
    print(f"{least:.2f} + {growth:.3f} z² mm, blur {blur:.1f}, correlation {correlation:.1f}")


if __name__ == "__main__":
    main()
