"""Where one surface ends and the next begins."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgel.depth.camera import Camera
from edgel.depth.color import aligned_picture
from edgel.depth.image import DepthImage
from edgel.depth.jumps.calibration import in_place, probabilities, settled
from edgel.depth.jumps.cuts import Cuts, Placed, marked, parted, sides
from edgel.depth.jumps.detect import find_cuts
from edgel.depth.jumps.flying import find_flying
from edgel.depth.jumps.guided import Moved, is_displaced, moved
from edgel.depth.jumps.priors import SMOOTHED, priors_for
from edgel.depth.jumps.tolerance import Tolerance
from edgel.depth.noise import supplied
from edgel.depth.noise.estimate import frame_noise
from edgel.depth.noise.model import Noise
from edgel.depth.noise.readings import Readings
from edgel.depth.surfaces.frame import CutFrame
from edgel.depth.surfaces.linking import linked
from edgel.errors import EdgelError
from edgel.threads import thread_count

if TYPE_CHECKING:
    from edgel.depth.mesh import Mesh
    from edgel.depth.objects.table import Objects
    from edgel.depth.surfaces.contours import Contour
    from edgel.depth.surfaces.creases import Creases
    from edgel.depth.surfaces.plane_fit import Plane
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
        color: A picture that is aligned with the frame, of any size with the same aspect. Jumps that
            lie a few pixels off its edges are moved onto them. It makes no jump of its own.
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
    image, threads = _as_image(depth, camera, kind), thread_count(threads)
    picture = None if color is None else aligned_picture(color, image.z.shape)
    readings, sigmas = Readings.of(image), None
    if isinstance(noise, Noise | str):
        model = supplied.fitted(noise, readings)
    elif noise is None:
        model = frame_noise(readings)
    else:
        model, sigmas = supplied.with_sigma(frame_noise(readings), noise, readings)
    priors = priors_for(model, readings)
    tolerance = Tolerance.of(readings, model, priors.roughness, sigmas)
    cuts = find_cuts(readings.w, tolerance, priors, method == "window", threads)
    guide = None if picture is None else readings.reduced(picture)
    if guide is None or not is_displaced(guide, cuts, model.correlation > 0):
        return Jumps(image, model, picture, readings, tolerance, method, cuts, cuts, None)
    sharp = moved(readings.w, guide, tolerance, cuts, threads)
    found = find_cuts(sharp.w, replace(tolerance, sigma=sharp.sigma), SMOOTHED, method == "window", threads)
    return Jumps(image, model, picture, readings, tolerance, method, found, cuts, sharp)


def _as_image(depth: DepthImage | ArrayLike, camera: Any, kind: str | None) -> DepthImage:
    if not isinstance(depth, DepthImage):
        return DepthImage(depth, camera, kind="depth" if kind is None else kind)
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
    _readings: Readings = field(repr=False)
    _tolerance: Tolerance = field(repr=False)
    _method: str = field(repr=False)
    _cuts: tuple[Cuts, ...] = field(repr=False)
    # The cuts in the readings as they are, and what the picture made of those if it moved them.
    _unmoved: tuple[Cuts, ...] = field(repr=False)
    _moved: Moved | None = field(repr=False)

    @property
    def assumed_camera(self) -> bool:
        """Whether a usual field of view stood in for the intrinsics."""
        return self.depth.camera is None

    @property
    def camera(self) -> Camera:
        """The caller's camera, or the one that was assumed."""
        return self.depth.camera or Camera.usual(*self.depth.z.shape[::-1])

    @cached_property
    def mask(self) -> Mask:
        """Lines one pixel thick on the nearer side of each jump: where ``probability`` is over one half."""
        return marked(self.depth.z.shape, *(cuts.near[cuts.sure] for cuts in self._placed))

    @cached_property
    def occluded(self) -> Mask:
        """The first valid pixel on the farther side of each jump."""
        return marked(self.depth.z.shape, *(cuts.far[cuts.sure] for cuts in self._placed))

    @cached_property
    def probability(self) -> Floats:
        """The probability that a jump lies at the pixel or beside it, given on its nearer side only."""
        largest = np.zeros(self.depth.z.size, np.float32)
        for cuts, probability in zip(self._placed, self._probabilities, strict=True):
            np.maximum.at(largest, cuts.near, probability[cuts.cut])
        return largest.reshape(self.depth.z.shape)

    @cached_property
    def directions(self) -> Floats:
        """(4, H, W) probabilities of a jump whose farther side is to the right, below, to the left, above."""
        size = self.depth.z.size
        ways = np.zeros(4 * size, np.float32)
        for axis, (cuts, placed) in enumerate(zip(self._cuts, self._placed, strict=True)):
            way = (axis + 2 * (cuts.far < cuts.near))[placed.cut]
            np.maximum.at(ways, way * size + placed.near, self._probabilities[axis][placed.cut])
        return ways.reshape(4, *self.depth.z.shape)

    @cached_property
    def cut_right(self) -> Mask:
        """Whether a jump parts each pixel from the one to its right. At a hole, the nearer rim has it."""
        return self._readings.on_borders(self._surfaces.cut_right, 0)

    @cached_property
    def cut_down(self) -> Mask:
        """The same for the pixel below."""
        return self._readings.on_borders(self._surfaces.cut_down, 1)

    @cached_property
    def flying(self) -> Mask:
        """Pixels that lie on no surface: between the two sides of a jump, in mid-air, or in a trail."""
        return self._enlarged(self._flying)

    @cached_property
    def inverse(self) -> Floats:
        """Inverse depth to an unknown factor, for any kind of frame. On a plane it is affine in the ray."""
        return self._along_axis(self._readings.scale.inverse(self.depth.z), self.camera)

    @cached_property
    def inverse_sigma(self) -> Floats:
        """The sensor's noise in ``inverse``."""
        return self._readings.enlarged(self._sensor_noise) * self.inverse

    def cleaned(self) -> DepthImage:
        """The frame with no reading at its flying pixels."""
        return replace(self.depth, z=np.where(self.flying, np.float32(np.nan), self.depth.z))

    def creases(self) -> "Creases":
        """Where a surface folds with no jump, convex and concave."""
        from edgel.depth.surfaces.creases import find_creases

        creases = find_creases(self._surfaces)
        return type(creases)(*(self._enlarged(getattr(creases, part.name)) for part in fields(creases)))

    def segments(self) -> NDArray[np.int32]:
        """(H, W) labels of the regions that jumps and concave creases bound. 0 is none."""
        from edgel.depth.surfaces.segments import find_segments

        return self._enlarged(find_segments(self._surfaces))

    def mesh(self, colors: ArrayLike | None = None) -> "Mesh":
        """Triangles that bridge no jump, coloured from an (H, W, 3) picture if one is given."""
        from edgel.depth.mesh import build_mesh

        sampling = self._readings.sampling
        sparse = (
            None if sampling is None or sampling.scattered is None else (self._surfaces, sampling.sources)
        )
        return build_mesh(self._image, colors, self.normals, sparse)

    def normals(self) -> Floats:
        """(H, W, 3) unit normals towards the camera, never smoothed across a jump or a crease; or NaN."""
        from edgel.depth.surfaces.normals import find_normals

        return self._enlarged(find_normals(self._surfaces), np.nan)

    def planes(self) -> list["Plane"]:
        """The planes, the one with most pixels first."""
        from edgel.depth.surfaces.planes import find_planes

        return [replace(plane, mask=self._enlarged(plane.mask)) for plane in find_planes(self._surfaces)]

    def contours(self) -> list["Contour"]:
        """The jumps as ordered polylines, the longest first."""
        from edgel.depth.surfaces.contours import find_contours

        sampling, line = self._readings.sampling, sides(self._cuts, self._readings.w.shape)[0]
        return find_contours(
            self._surfaces, line, None if sampling is None else sampling.sources, self.depth.shape[1]
        )

    def objects(
        self,
        *,
        region: Sequence[float] | None = None,
        depths: Sequence[float] | None = None,
        min_size: float = 0.0,
    ) -> "Objects":
        """The things that stand on the frame's supports, the one to pick first coming first.

        It needs a camera and a unit. With ``color``, it finds flat, dark and shiny things too.

        Args:
            region: COCO ``x, y, w, h``: where the middle of an object's mask may lie.
            depths: ``low, high``: how far ahead its centroid may lie, in metres.
            min_size: The least longest side of its box, in metres.
        """
        from edgel.depth.objects.bounds import Bounds
        from edgel.depth.objects.find import find_objects

        picture = None if self.color is None else self._readings.reduced(self.color)
        bounds = Bounds(region, depths, min_size)
        return find_objects(self._surfaces, picture, bounds, self._image, self._readings.enlarged)

    def edgel_source(self, threads: int | None = None) -> "EdgelSource":
        """The jumps as edgels, which is how ``learn`` and ``find`` read them. One thread makes them."""
        from edgel.depth.edgels import JumpEdgels

        return JumpEdgels(
            self.directions, self.inverse, self.inverse_sigma, abs(self.camera.fx), self.noise.blur
        )

    @cached_property
    def _placed(self) -> tuple[Placed, ...]:
        return tuple(cuts.placed(self._readings.sampling, axis) for axis, cuts in enumerate(self._cuts))

    @cached_property
    def _probabilities(self) -> list[Floats]:
        cuts, readings = self._cuts, self._readings
        odds, placed = [some.odds for some in cuts], None
        if self._method == "window":
            odds = settled([some.near for some in cuts], odds, readings.w.shape)
            if self._moved is not None and self.color is not None:
                placed = in_place(cuts, self._moved.w, self._moved.sigma, readings.reduced(self.color))
            elif self.noise.correlation:
                placed = in_place(cuts, readings.w, self._tolerance.sigma, None)
        return probabilities(cuts, odds, placed)

    @cached_property
    def _sensor_noise(self) -> Floats:
        return self._tolerance.sensor_noise(self._readings.w)

    @cached_property
    def _flying(self) -> Mask:
        footprint, blur = self._tolerance.footprint, self.noise.blur
        flying = find_flying(self._readings.w, self._sensor_noise, self._unmoved, footprint, blur)
        if self._moved is not None:
            flying = flying & ~self._moved.confirmed | self._moved.astray
        return flying if self._readings.trails is None else flying | self._readings.trails

    @cached_property
    def _surfaces(self) -> CutFrame:
        """What the surface stage works on: the dense grid, whose results are then enlarged."""
        readings, camera = self._readings, self._readings.camera
        w = self._along_axis(readings.w, camera)
        maps = (w, self._sensor_noise * w, self._flying, *parted(self._cuts, w.shape))
        return linked(CutFrame(readings.grid(), camera, self.noise, *maps))

    @cached_property
    def _image(self) -> CutFrame:
        """The same at the image's own pixels."""
        if self._readings.sampling is None:
            return self._surfaces
        maps = (self.inverse, self.inverse_sigma, self.flying, self.cut_right, self.cut_down)
        return CutFrame(self.depth, self.camera, self.noise, *maps)

    def _along_axis(self, w: Floats, camera: Camera) -> Floats:
        if self.depth.kind != "range":
            return w
        return w * np.linalg.norm(camera.rays(w.shape[1], w.shape[0]), axis=-1)

    def _enlarged(self, plane: NDArray, missing: float = 0) -> NDArray:
        """An (h, w, ...) map of the grid over the image, with ``missing`` where that has no reading."""
        if self._readings.sampling is None:
            return plane
        plane = self._readings.enlarged(plane)
        plane[np.isnan(self.depth.z)] = missing
        return plane
