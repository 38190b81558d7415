"""Where one surface ends and the next begins."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgel.depth.camera import Camera
from edgel.depth.color import aligned_picture
from edgel.depth.image import DepthImage
from edgel.depth.jumps.chain import settled
from edgel.depth.jumps.detect import Cuts, find_cuts
from edgel.depth.jumps.flying import find_flying
from edgel.depth.jumps.tolerance import Tolerance
from edgel.depth.noise import supplied
from edgel.depth.noise.estimate import frame_noise
from edgel.depth.noise.frame import Frame
from edgel.depth.noise.model import Noise
from edgel.depth.surfaces.frame import CutFrame
from edgel.depth.surfaces.linking import linked
from edgel.errors import EdgelError
from edgel.threads import thread_count

if TYPE_CHECKING:
    from edgel.depth.mesh import Mesh
    from edgel.depth.surfaces.creases import Creases
    from edgel.edgels import EdgelSource

METHODS = ("window", "pair")

Floats = NDArray[np.float32]
Mask = NDArray[np.bool_]


def find_jumps(
    depth: DepthImage | ArrayLike,
    camera: Camera | ArrayLike | None = None,
    kind: str | None = None,
    noise: supplied.NoiseLike | None = None,
    *,
    color: ArrayLike | None = None,
    method: str = "window",
    threads: int | None = None,
) -> "Jumps":
    """Find where the surfaces in a depth frame end.

    Args:
        depth: A frame, or its (H, W) readings in any unit. 0, NaN and inf mean no reading.
        camera: A :class:`~edgel.Camera` or a 3x3 matrix, which replaces the frame's own. With none at all, a
            usual field of view is assumed.
        kind: Replaces the frame's own. An array is ``depth`` by default.
        noise: By default, estimated from the frame. Or a :class:`~edgel.Noise`, a preset's name, or σ in
            the unit of the readings: a number, a function of an array of readings, or an (H, W) map. With
            σ alone, blur, correlation and quantisation are still estimated.
        color: A picture that is aligned with the frame, of any size with the same aspect.
        method: ``window`` weighs the ways to cut four pixels into planes, and follows contours. ``pair``
            is the supplement's posterior from two pixels, which cannot tell a jump from a steep surface.
        threads: By default, one for each CPU that the process may use. Results do not depend on it.

    Example:
        >>> z = np.full((40, 60), 3.0)
        >>> z[10:30, 20:40] = 1.0
        >>> int(find_jumps(z).mask.sum())
        76
    """
    if method not in METHODS:
        raise EdgelError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    frame = Frame.of(_as_image(depth, camera, kind))
    picture = None if color is None else aligned_picture(color, frame.depth.z.shape)
    sigma_map = None
    if isinstance(noise, Noise | str):
        model = supplied.fitted(noise, frame)
    elif noise is None:
        model = frame_noise(frame)
    else:
        model, sigma_map = supplied.with_sigma(frame_noise(frame), noise, frame)
    tolerance = Tolerance.of(frame, model, sigma_map)
    cuts = find_cuts(frame, tolerance, method == "window", thread_count(threads))
    return Jumps(frame.depth, model, picture, frame, tolerance, cuts, method)


def _as_image(depth: DepthImage | ArrayLike, camera: Any, kind: str | None) -> DepthImage:
    if not isinstance(depth, DepthImage):
        return DepthImage(depth, camera, kind="depth" if kind is None else kind)  # type: ignore[arg-type]
    if camera is None and kind is None:
        return depth
    return replace(
        depth, camera=depth.camera if camera is None else camera, kind=depth.kind if kind is None else kind
    )


@dataclass(frozen=True, eq=False)
class Jumps:
    """The jumps in one frame. Its maps are (H, W), and each is made when first asked for.

    Attributes:
        depth: The frame, with the caller's camera or none.
        noise: The noise model that was used. Pass it back in for later frames.
        color: The caller's picture as (H, W, 3) bytes, or none.
    """

    depth: DepthImage
    noise: Noise
    color: NDArray[np.uint8] | None = field(repr=False)
    _frame: Frame = field(repr=False)
    _tolerance: Tolerance = field(repr=False)
    _cuts: tuple[Cuts, ...] = field(repr=False)
    _method: str = field(repr=False)

    @property
    def assumed_camera(self) -> bool:
        """Whether a usual field of view stood in for the intrinsics."""
        return self.depth.camera is None

    @property
    def camera(self) -> Camera:
        """The caller's camera, or the one that was assumed."""
        return self._frame.camera

    @cached_property
    def mask(self) -> Mask:
        """Lines one pixel thick on the nearer side of each jump: where ``probability`` is over one half."""
        return self._marked(*(cuts.near[cuts.sure] for cuts in self._placed))

    @cached_property
    def occluded(self) -> Mask:
        """The first valid pixel on the farther side of each jump."""
        return self._marked(*(cuts.far[cuts.sure] for cuts in self._placed))

    @cached_property
    def probability(self) -> Floats:
        """The probability that a jump lies within a pixel, given on its nearer side only."""
        largest = np.zeros(self.depth.z.size, np.float32)
        for cuts, probability in zip(self._placed, self._probabilities, strict=True):
            np.maximum.at(largest, cuts.near, probability)
        return largest.reshape(self.depth.z.shape)

    @cached_property
    def directions(self) -> Floats:
        """(4, H, W) probabilities of a jump whose farther side is to the right, below, to the left, above."""
        size = self.depth.z.size
        sides = np.zeros(4 * size, np.float32)
        for axis, (cuts, probability) in enumerate(zip(self._placed, self._probabilities, strict=True)):
            np.maximum.at(sides, (axis + 2 * (cuts.far < cuts.near)) * size + cuts.near, probability)
        return sides.reshape(4, *self.depth.z.shape)

    @property
    def cut_right(self) -> Mask:
        """Whether a jump parts each pixel from the one to its right. At a hole, the nearer rim has it."""
        return self._surfaces.cut_right

    @property
    def cut_down(self) -> Mask:
        """The same for the pixel below."""
        return self._surfaces.cut_down

    @cached_property
    def flying(self) -> Mask:
        """Pixels that lie on no surface: between the two sides of a jump, or alone."""
        return self._frame.enlarged(find_flying(self._frame, self._tolerance, self._cuts))

    @cached_property
    def inverse(self) -> Floats:
        """Inverse depth to an unknown factor, for any kind of frame. On a plane it is affine in the ray."""
        w = self._frame.scale.inverse(self.depth.z)
        if self.depth.kind == "range":
            w *= np.linalg.norm(self.camera.rays(w.shape[1], w.shape[0]), axis=-1)
        return w

    @cached_property
    def inverse_sigma(self) -> Floats:
        """The sensor's noise in ``inverse``."""
        return self._frame.enlarged(self._tolerance.sensor_noise(self._frame)) * self.inverse

    def cleaned(self) -> DepthImage:
        """The frame with no reading at its flying pixels."""
        return replace(self.depth, z=np.where(self.flying, np.float32(np.nan), self.depth.z))

    def creases(self) -> "Creases":
        """Where a surface folds with no jump, convex and concave."""
        from edgel.depth.surfaces.creases import find_creases

        return find_creases(self._surfaces)

    def segments(self) -> NDArray[np.int32]:
        """(H, W) labels of the regions that jumps and concave creases bound. 0 is none."""
        from edgel.depth.surfaces.segments import find_segments

        return find_segments(self._surfaces)

    def mesh(self, colors: ArrayLike | None = None) -> "Mesh":
        """Triangles that bridge no jump, coloured from an (H, W, 3) picture if one is given."""
        from edgel.depth.mesh import build_mesh

        return build_mesh(self._surfaces, colors)

    def edgel_source(self, threads: int | None = None) -> "EdgelSource":
        """The jumps as edgels, which is how ``learn`` and ``find`` read them. One thread makes them."""
        from edgel.depth.edgels import JumpEdgels

        return JumpEdgels(
            self.directions, self.inverse, self.inverse_sigma, abs(self.camera.fx), self.noise.blur
        )

    @cached_property
    def _placed(self) -> tuple[Cuts, ...]:
        return tuple(cuts.enlarged(self._frame, axis) for axis, cuts in enumerate(self._cuts))

    @cached_property
    def _probabilities(self) -> list[Floats]:
        near, odds = [cuts.near for cuts in self._placed], [cuts.odds for cuts in self._placed]
        if self._method == "window":
            odds = settled(near, odds, self.depth.z.shape)
        # Rounding must not put a pixel of the mask at one half exactly.
        least = np.nextafter(np.float32(0.5), np.float32(1))
        return [
            np.maximum(some / (1 + some), least * cuts.sure)
            for some, cuts in zip(odds, self._placed, strict=True)
        ]

    @cached_property
    def _surfaces(self) -> CutFrame:
        right, down = (
            self._marked((cuts.near - stride * (cuts.far < cuts.near))[cuts.sure])
            for cuts, stride in zip(self._placed, (1, self.depth.z.shape[1]), strict=True)
        )
        frame = CutFrame(
            self.depth, self.camera, self.noise, self.inverse, self.inverse_sigma, self.flying, right, down
        )
        return linked(frame, self.mask, self.occluded)

    def _marked(self, *pixels: NDArray) -> Mask:
        marks = np.zeros(self.depth.z.size, bool)
        for some in pixels:
            marks[some] = True
        return marks.reshape(self.depth.z.shape)
