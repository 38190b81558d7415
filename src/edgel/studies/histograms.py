"""The priors of surface orientation and of depth, against what a camera sees (supplement, §1)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy import stats

from edgel.depth.densities import ratio_law, reciprocal_density
from edgel.depth.find import find_jumps
from edgel.depth.image import DepthImage
from edgel.errors import EdgelError
from edgel.samples.rooms import room
from edgel.samples.sensors import sense
from edgel.studies.report import RANGE_PAPER, Finding

METHOD = (
    f"{RANGE_PAPER}, §1. Frames are sampled every 8 pixels. The orientation θ is that of the chord between "
    "two samples with no jump between them, and is 0 when it faces the camera. Depth is taken over each "
    "frame's median, so that frames in any unit pool. Distances are Kolmogorov-Smirnov: the largest gap in "
    "the share below any value. The paper notes that a camera's histograms neither prove nor refute its "
    "priors."
)
STRIDE = 8
# The distance up to which a histogram is said to follow a law.
CLOSE = 0.1
_ROOMS = 8
_FEWEST_SAMPLES = 100


@dataclass(frozen=True)
class Measured:
    """Orientations in radians, depths between their 1st and 99th percentiles, and where they came from."""

    angles: NDArray
    depths: NDArray
    source: str

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and greatest depth."""
        return float(self.depths.min()), float(self.depths.max())


def measure(frames: Sequence[DepthImage] = ()) -> Measured:
    """Sample the frames, or else generated rooms."""
    source = f"{len(frames)} given frame{'s' * (len(frames) > 1)}" if frames else f"{_ROOMS} generated rooms"
    frames = frames or [sense(room(seed), "time_of_flight", seed).depth for seed in range(_ROOMS)]
    angles, depths = (np.concatenate(part) for part in zip(*map(_samples, frames), strict=True))
    low, high = np.quantile(depths, (0.01, 0.99)) if len(angles) >= _FEWEST_SAMPLES else (1, 1)
    if low == high:
        raise EdgelError(
            f"histograms need {_FEWEST_SAMPLES} or more samples of varied depth, {STRIDE} px apart"
        )
    return Measured(angles, depths[(depths >= low) & (depths <= high)], source)


def _samples(frame: DepthImage) -> tuple[NDArray, NDArray]:
    if frame.kind == "relative":
        raise EdgelError("relative depth has an unknown shift, so its orientations cannot be measured")
    jumps = find_jumps(frame)
    z = 1 / jumps.inverse[::STRIDE, ::STRIDE].astype(float)
    rays = jumps.camera.rays(frame.shape[1], frame.shape[0])[::STRIDE, ::STRIDE]
    broken = jumps.flying | np.isnan(jumps.inverse)
    along_rows = _angles(z, rays, broken | jumps.cut_right)
    along_columns = _angles(z.T, rays.swapaxes(0, 1), (broken | jumps.cut_down).T)
    z = z[np.isfinite(z)]
    return np.concatenate([along_rows, along_columns]), z / np.median(z) if len(z) else z


def _angles(z: NDArray, rays: NDArray, cut: NDArray) -> NDArray:
    """The angle whose tangent has the standard Cauchy law if surfaces face every way alike."""
    crossed = np.diff((np.cumsum(cut[::STRIDE], axis=1) - cut[::STRIDE])[:, ::STRIDE]) > 0
    location, scale = ratio_law(rays[:, :-1], rays[:, 1:])
    angles = np.arctan((z[:, :-1] / z[:, 1:] - location) / scale)
    return angles[~crossed & np.isfinite(angles)]


def distances(measured: Measured) -> dict[str, float]:
    """How far each histogram lies from the paper's law and from a rival."""
    low, high = measured.bounds
    shares = {
        "uniform angle": measured.angles / np.pi + 0.5,
        "cosine": np.sin(measured.angles) / 2 + 0.5,
        "reciprocal": np.log(measured.depths / low) / np.log(high / low),
        "uniform depth": (measured.depths - low) / (high - low),
    }
    return {law: stats.kstest(share, "uniform").statistic for law, share in shares.items()}


def findings(measured: Measured) -> list[Finding]:
    """The two priors of §1."""
    gap = distances(measured)
    return [
        Finding(
            "Surface orientation is uniform.",
            f"On {measured.source} the distance is {gap['uniform angle']:.2f}. It is {gap['cosine']:.2f} "
            "from cos θ / 2, which allows for a slanted surface covering fewer pixels.",
            gap["uniform angle"] < CLOSE,
        ),
        Finding(
            "Depth has the reciprocal law.",
            f"The distance is {gap['reciprocal']:.2f}, and {gap['uniform depth']:.2f} from a uniform law.",
            gap["reciprocal"] < CLOSE,
        ),
    ]


def draw(measured: Measured, figure: Figure) -> None:
    """The supplement's figure 1."""
    orientation, depth = figure.subplots(1, 2)
    degrees = np.linspace(-90, 90, 61)
    orientation.hist(
        np.degrees(measured.angles), degrees.tolist(), density=True, color="0.8", label=measured.source
    )
    orientation.plot(degrees, np.full_like(degrees, 1 / 180), label="uniform")
    orientation.plot(degrees, np.cos(np.radians(degrees)) * np.pi / 360, "--", label="cos θ / 2")
    orientation.set(xlabel="orientation θ (°)", ylabel="density")
    z = np.linspace(*measured.bounds, 51)
    depth.hist(measured.depths, z.tolist(), density=True, color="0.8", label=measured.source)
    depth.plot(z, reciprocal_density(z, measured.bounds), label="reciprocal")
    depth.set(xlabel="depth over the frame's median", ylabel="density")
    orientation.legend()
    depth.legend()
