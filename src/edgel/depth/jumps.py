"""Where one surface ends and the next begins."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgel.depth import given
from edgel.depth.calibration import frame_noise
from edgel.depth.camera import Camera
from edgel.depth.cuts import Cuts, find_cuts
from edgel.depth.flying import mark_flying
from edgel.depth.image import DepthImage
from edgel.depth.noise import Noise
from edgel.depth.quantisation import patch_starts
from edgel.depth.scale import Scale, sample, scale_of
from edgel.depth.slopes import slope_laws
from edgel.errors import EdgelError
from edgel.threads import thread_count

METHODS = ("window", "pair")


def find_jumps(depth, camera=None, kind=None, noise=None, *, method="window", threads=None):
    if isinstance(depth, DepthImage):
        if camera is not None or kind is not None:
            depth = replace(depth, camera=camera or depth.camera, kind=kind or depth.kind)
    else:
        depth = DepthImage(depth, camera, kind=kind or "depth")
    z = depth.z
    readings = sample(z)
    scale = scale_of(depth, readings)
    per_pixel = None
    if isinstance(noise, Noise | str):
        model = given.fitted(noise, depth, readings)
    else:
        model = frame_noise(depth, z, readings, scale)
        if noise is not None:
            model, per_pixel = given.with_sigma(model, noise, depth, readings)
    laws = slope_laws(depth.camera or Camera.usual(*z.shape[::-1]), z.shape, depth.kind == "range")
    return Jumps(depth, model, scale, find_cuts(z, scale, model, per_pixel, laws, method, thread_count(threads)), per_pixel)


@dataclass(frozen=True, eq=False)
class Jumps:
    depth: DepthImage
    noise: Noise
    _scale: Scale = field(repr=False)
    _cuts: tuple[Cuts, Cuts] = field(repr=False)
    _sigma: NDArray[np.float32] | None = field(repr=False)

    @property
    def assumed_camera(self):
        return self.depth.camera is None

    @property
    def camera(self):
        return self.depth.camera or Camera.usual(*self.depth.z.shape[::-1])

    def _marked(self, *pixels):
        marks = np.zeros(self.depth.z.shape, bool)
        for some in pixels:
            marks.reshape(-1)[some] = True
        return marks

    @cached_property
    def mask(self):
        return self._marked(*(c.near[c.probability > 0.5] for c in self._cuts))

    @cached_property
    def occluded(self):
        return self._marked(*(c.far[c.probability > 0.5] for c in self._cuts))

    @cached_property
    def probability(self):
        out = np.zeros(self.depth.z.shape, np.float32)
        for c in self._cuts:
            np.maximum.at(out.reshape(-1), c.near, c.probability)
        return out

    @cached_property
    def directions(self):
        out = np.zeros((4, self.depth.z.size), np.float32)
        for axis, c in enumerate(self._cuts):
            np.maximum.at(out, (axis + 2 * (c.far < c.near), c.near), c.probability)
        return out.reshape(4, *self.depth.z.shape)

    def _cut(self, axis):
        c = self._cuts[axis]
        return self._marked((c.near - (c.far < c.near) * (self.depth.z.shape[1] if axis else 1))[c.probability > 0.5])

    @cached_property
    def cut_right(self):
        return self._cut(0)

    @cached_property
    def cut_down(self):
        return self._cut(1)

    @cached_property
    def inverse(self):
        w = self._scale.inverse(self.depth.z)
        if self.depth.kind == "range":
            w *= np.linalg.norm(self.camera.rays(*w.shape[::-1]), axis=-1)
        return w

    @cached_property
    def inverse_sigma(self):
        z = self.depth.z
        sigma = self.noise.sigma(z).astype(np.float32) if self._sigma is None else self._sigma
        return sigma / (z + self._scale.offset) * self.inverse

    @cached_property
    def flying(self):
        out = self._marked()
        sigma = np.hypot(self.inverse_sigma, self.inverse * np.float32(.3 / abs(self.camera.fx)))
        for axis, c in enumerate(self._cuts):
            sure = c.probability > 0.5
            mark_flying(self.inverse, sigma, c.start[sure], c.end[sure], axis, out)
        return out

    def cleaned(self):
        return replace(self.depth, z=np.where(self.flying, np.float32(np.nan), self.depth.z))

    def creases(self):
        from edgel.depth.creases import find_creases

        return find_creases(self)

    def segments(self):
        from edgel.depth.segments import find_segments

        return find_segments(self)

    def mesh(self, colors=None):
        from edgel.depth.mesh import build_mesh

        return build_mesh(self, colors)

    def edgel_source(self, threads=None):
        from edgel.depth.edgels import JumpEdgels

        return JumpEdgels(self)
