"""What a depth sensor makes of a clean scene, and the answers to score it by."""

import io
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from edgel.depth.image import DepthImage
from edgel.errors import EdgelError
from edgel.samples.rooms import SMALLEST_JUMP, Room, nearer_steps

SENSORS = ("structured_light", "time_of_flight", "stereo", "perfect")
# A jump under this many σ counts neither way.
PLAIN_JUMP = 4.0
# A pixel this many σ from both surfaces ought to be removed.
PLAINLY_FLYING = 5.0

# A Kinect 1 reports eighths of a pixel of disparity, with f = 580 px and a 75 mm baseline. In 1/m.
_DISPARITY_STEP = 1 / (8 * 580 * 0.075)
# A RealSense D435 matches to 0.08 px, with f = 390 px and a 50 mm baseline. In 1/m.
_STEREO_SIGMA = 0.08 / (390 * 0.05)
# Of the Gaussians that blur stereo depth and smooth its noise, in pixels.
_STEREO_BLUR, _STEREO_CORRELATION = 0.8, 1.5
# The share of pixels beside a jump that see both surfaces.
_MIXED_SHARE = 0.35
# In metres. A lesser jump casts no shadow.
_SHADOWED_JUMP = 0.05
# In pixels, the length of the bumps on a fattened outline.
_RAGGED = 2.5
# A blur that varies is blended from this many fixed ones.
_BLURS = 5
_MILLIMETRE = 0.001


@dataclass(frozen=True, eq=False)
class Reading:
    """A simulated frame with its answers. Every array is (H, W).

    Attributes:
        depth: The frame, in metres.
        truth: Pixels on the nearer side of a jump of at least 1 cm and 4σ.
        ignore: Pixels on the nearer side of a lesser one, which count neither way.
        sigma: The noise's true standard deviation, in metres.
        flying: Mixed pixels over 5σ from both surfaces.
        good: Valid pixels that neither mixing nor blur has moved by more than σ.
    """

    depth: DepthImage
    truth: NDArray[np.bool_]
    ignore: NDArray[np.bool_]
    sigma: NDArray[np.float32]
    flying: NDArray[np.bool_]
    good: NDArray[np.bool_]


def sense(
    scene: Room | DepthImage,
    sensor: str = "structured_light",
    seed: int = 0,
    *,
    strength: float = 1.0,
    blur: float | None = None,
    shadows: int = 0,
    holes: int = 0,
    softest: float | None = None,
    fatten: float = 0.0,
    speckles: int = 0,
) -> Reading:
    """A room, or any clean depth in metres, as a sensor would report it.

    Args:
        sensor: ``structured_light`` (a Kinect 1's noise and quantised disparity), ``time_of_flight`` (a
            Kinect 2's noise, with mixed pixels), ``stereo`` (blur and correlated noise) or ``perfect``.
        seed: Fixes the noise.
        strength: Multiplies the noise.
        blur: Of the inverse depth, in pixels. By default 0.8 for stereo and none for the others.
        shadows: The greatest width, in pixels, of the bands with no reading behind the jumps.
        holes: The number of round patches with no reading in smooth surfaces.
        softest: If given, blur grows from ``blur`` at the left to this at the right, as a network's varies.
        fatten: The most pixels by which nearer surfaces spread, raggedly, as a stereo matcher's do.
        speckles: The number of clumps in mid-air, 1 to 3 px across.
    """
    if sensor not in SENSORS:
        raise EdgelError(f"sensor must be one of {', '.join(SENSORS)}, not {sensor!r}")
    random = np.random.default_rng(seed)
    steps = scene.steps if isinstance(scene, Room) else clean_steps(scene.z)
    missing = np.isnan(scene.z)
    clean = _filled(scene.z, missing)
    if blur is None:
        blur = _STEREO_BLUR if sensor == "stereo" else 0.0

    seen = _mixed(clean, steps, random) if sensor == "time_of_flight" else clean
    seen = _blurred(_fattened(seen, steps, fatten, random), blur, softest)
    seen = _speckled(seen, speckles, random)
    z = _noisy(seen, sensor, strength, random)
    missing |= _shadows(steps, shadows, random) | _holes(steps, holes, random) | ~(z > 0)

    sigma = _sigma(clean, sensor) * np.float32(strength)
    size = nearer_steps(steps)
    truth = (
        size >= np.maximum(SMALLEST_JUMP, PLAIN_JUMP * _sigma(clean + size / 2, sensor) * strength)
    ) & ~missing
    ignore = (size > 0) & ~truth
    if not isinstance(scene, Room):
        # What lies behind the rim of a gap in the clean frame is not known.
        ignore |= ndimage.binary_dilation(np.isnan(scene.z)) & ~truth
    moved = np.abs(seen - clean) > sigma + 1e-5 * clean
    flying = moved & ~missing & _far_from_surfaces(z, clean, sensor, strength)
    depth = DepthImage(np.where(missing, np.nan, z / _MILLIMETRE), scene.camera, _MILLIMETRE)
    return Reading(depth, truth, ignore, sigma, flying, ~moved & ~missing)


def aligned(z: NDArray, factor: float) -> NDArray:
    """An (H, W) frame as a sensor ``factor`` times as coarse gives it, once aligned to a colour camera.

    Pixels repeat, at places that shift with depth and across the frame.
    """
    y, x = np.indices(z.shape)
    parallax = np.nan_to_num(np.nanmedian(z) / z)
    rows, columns = (
        np.rint((np.floor((places + shift) / factor) + 0.5) * factor - np.rint(shift) - 0.5)
        for places, shift in ((y, x / 200), (x, parallax))
    )
    return z[rows.astype(int).clip(0, len(z) - 1), columns.astype(int).clip(0, z.shape[1] - 1)]


def lattice(z: NDArray, factor: float) -> NDArray:
    """The same, if each reading is given to one pixel only: a lattice of rows and columns stays empty."""
    kept = np.ix_(*(np.arange(0, size, factor).astype(int) for size in z.shape))
    sparse = np.full_like(z, np.nan)
    sparse[kept] = z[kept]
    return sparse


def swept(z: NDArray, across: float = 2.5, down: float = 5.0) -> NDArray:
    """What a spinning LiDAR sees of a frame: readings some pixels apart, on rings that curve outwards."""
    height, width = z.shape
    x = np.arange(0, width, across)
    y = np.arange(0, height, down)[:, None] * np.hypot(1, x / width - 0.5)
    rows, columns = y[y < height].astype(int), np.broadcast_to(x, y.shape)[y < height].astype(int)
    sparse = np.full_like(z, np.nan)
    sparse[rows, columns] = z[rows, columns]
    return sparse


def compressed(z: NDArray, quality: int = 75) -> NDArray[np.uint8]:
    """A frame scaled to 8 bits, saved as a JPEG and read again."""
    file = io.BytesIO()
    Image.fromarray(np.rint(np.nan_to_num(z) * (250 / np.nanmax(z))).astype(np.uint8)).save(
        file, "JPEG", quality=quality
    )
    return np.array(Image.open(file))


def blended(z: NDArray, factor: float) -> NDArray[np.float32]:
    """A frame resized bilinearly by ``factor``, with 0 for no reading and no care taken of those zeros."""
    size = round(z.shape[1] * factor), round(z.shape[0] * factor)
    stored = Image.fromarray(np.nan_to_num(z).astype(np.float32))
    return np.array(stored.resize(size, Image.Resampling.BILINEAR))


def clean_steps(z: NDArray[np.float32]) -> NDArray[np.float32]:
    """Like ``Room.steps``, from noiseless depth alone: what of a step neither neighbouring slope explains."""
    steps = np.zeros((2, *z.shape), np.float32)
    for depth, out in ((z, steps[0]), (z.T, steps[1].T)):
        rise = np.diff(1 / depth, axis=1, append=np.nan)
        before, after = np.roll(rise, 1, axis=1), np.roll(rise, -1, axis=1)
        excess = rise - np.clip(rise, np.fmin(before, after), np.fmax(before, after))
        # A slope that stops is no step.
        excess *= excess * rise > 0
        out[:] = np.nan_to_num(-excess * depth * np.roll(depth, -1, axis=1))
    return np.where(np.abs(steps) > SMALLEST_JUMP / 2, steps, 0)


def _sigma(z: NDArray, sensor: str) -> NDArray[np.float32]:
    """Axial noise in metres: Nguyen 2012 for structured light, Fankhauser 2015 for time of flight."""
    if sensor == "structured_light":
        return _MILLIMETRE * (1.2 + 1.9 * (z - 0.4) ** 2)
    if sensor == "time_of_flight":
        return _MILLIMETRE * (1.5 - 0.5 * z + 0.3 * z**2)
    return z**2 * (_STEREO_SIGMA if sensor == "stereo" else 0.0)


def _noisy(z: NDArray, sensor: str, strength: float, random: np.random.Generator) -> NDArray:
    if sensor == "perfect":
        return z
    noise = random.standard_normal(z.shape, np.float32)
    if sensor == "stereo":
        noise = ndimage.gaussian_filter(noise, _STEREO_CORRELATION, mode="wrap")
        noise *= 2 * np.sqrt(np.pi) * _STEREO_CORRELATION
    with np.errstate(divide="ignore"):
        if sensor == "time_of_flight":
            z = z + strength * _sigma(z, sensor) * noise
        else:
            inverse = 1 / z + strength * _sigma(z, sensor) / z**2 * noise
            quantised = sensor == "structured_light"
            z = 1 / (np.round(inverse / _DISPARITY_STEP) * _DISPARITY_STEP if quantised else inverse)
    return np.round(z / _MILLIMETRE) * _MILLIMETRE


def _filled(z: NDArray, missing: NDArray) -> NDArray:
    if not missing.any():
        return z
    return z[tuple(ndimage.distance_transform_edt(missing, return_distances=False, return_indices=True))]


def _mixed(z: NDArray, steps: NDArray, random: np.random.Generator) -> NDArray:
    """Some pixels on each side of a jump take a random share of the depth across it."""
    seen = z.copy()
    for step, (down, right) in zip(steps, ((0, 1), (1, 0)), strict=True):
        y, x = np.nonzero(step)
        flip = random.integers(2, size=len(y))
        mine, other = (y + down * flip, x + right * flip), (y + down * (1 - flip), x + right * (1 - flip))
        share = random.random(len(y)) * (random.random(len(y)) < 2 * _MIXED_SHARE)
        seen[mine] = np.where(share > 0, z[mine] + share * (z[other] - z[mine]), seen[mine])
    return seen


def _fattened(z: NDArray, steps: NDArray, most: float, random: np.random.Generator) -> NDArray:
    rims = nearer_steps(steps) > _SHADOWED_JUMP
    if not most or not rims.any():
        return z
    field = ndimage.gaussian_filter(random.standard_normal(z.shape), _RAGGED)
    distance, nearest = ndimage.distance_transform_edt(~rims, return_indices=True)
    rim = z[tuple(nearest)]
    covered = distance <= most * np.clip(0.6 + 0.3 * field / (field.std() or 1), 0, 1)
    return np.where(covered & (z > rim + _SHADOWED_JUMP), rim, z)


def _blurred(z: NDArray, blur: float, softest: float | None) -> NDArray:
    if softest is None:
        return 1 / ndimage.gaussian_filter(1 / z, blur, mode="nearest") if blur else z
    widths = np.linspace(blur, softest, _BLURS)
    shares = 1 - np.abs(np.linspace(0, _BLURS - 1, z.shape[1]) - np.arange(_BLURS)[:, None])
    parts = (share.clip(0) / _blurred(z, width, None) for width, share in zip(widths, shares, strict=True))
    return (1 / sum(parts, np.zeros_like(z))).astype(z.dtype)


def _speckled(z: NDArray, count: int, random: np.random.Generator) -> NDArray:
    seen = z.copy()
    for y, x in random.integers(z.shape, size=(count, 2)):
        tall, wide = random.integers(1, 4, 2)
        seen[y : y + tall, x : x + wide] = random.uniform(0.3, 0.8) * z[y, x]
    return seen


def _far_from_surfaces(z: NDArray, clean: NDArray, sensor: str, strength: float) -> NDArray[np.bool_]:
    """Where a reading is over 5σ from every true depth around it."""
    far = np.ones(z.shape, bool)
    for around in np.lib.stride_tricks.sliding_window_view(np.pad(clean, 1, "edge"), z.shape):
        for surface in around:
            far &= np.abs(z - surface) > PLAINLY_FLYING * strength * _sigma(surface, sensor)
    return far


def _shadows(steps: NDArray, widest: int, random: np.random.Generator) -> NDArray[np.bool_]:
    """Bands on the farther side of each large jump. They end at the next jump."""
    dark = np.zeros(steps.shape[1:], bool)
    if not widest:
        return dark
    field = ndimage.gaussian_filter(random.standard_normal(dark.shape), 25)
    widths = np.clip(widest * (0.6 + 0.3 * field / (field.std() or 1)), 1, widest)
    height, width = steps.shape[1:]
    rims = nearer_steps(steps) > 0
    for step, (down, right) in zip(steps, ((0, 1), (1, 0)), strict=True):
        y, x = np.nonzero(np.abs(step) > _SHADOWED_JUMP)
        way = np.sign(step[y, x]).astype(int)
        y, x = y + down * (way < 0), x + right * (way < 0)
        left = widths[y, x]
        for distance in range(1, widest + 1):
            behind = (
                np.clip(y + down * way * distance, 0, height - 1),
                np.clip(x + right * way * distance, 0, width - 1),
            )
            left = np.where(rims[behind], 0, left)
            dark[behind[0][left >= distance], behind[1][left >= distance]] = True
    return dark


def _holes(steps: NDArray, count: int, random: np.random.Generator) -> NDArray[np.bool_]:
    dark = np.zeros(steps.shape[1:], bool)
    if count:
        clearance = ndimage.distance_transform_edt(~steps.any(axis=0))
        y, x = np.arange(steps.shape[1])[:, None], np.arange(steps.shape[2])
        for row, column in random.integers(dark.shape, size=(count, 2)):
            radius = min(random.uniform(1, 14), clearance[row, column] - 4)
            dark |= np.hypot(y - row, x - column) < radius
    return dark
