"""The example's picture, laid over a photograph."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from edgel.edgels import EdgelSource
from edgel.shape.pyramid import Pyramid
from edgel.shape.rigid.appearance import Pixels, Template, level_for
from edgel.shape.rigid.part import Part
from edgel.shape.rigid.picture import Picture
from edgel.shape.rigid.poses import SIGN, Freedom, Table
from edgel.shape.rigid.score import GAIN, GRADIENT_NCC, RELATIVE_GAIN, ROUGH_NCC
from edgel.shape.rigid.windows import Indices, Windows
from edgel.shape.sobel import PhotoEdgels
from edgel.shape.texture import TextureEdgels

# Samples across a square of the part's area: to align by, and to judge by.
ROUGH_ACROSS, FINE_ACROSS = 11, 28
# Under this rough NCC the picture has nothing to say for a pose.
WORTH_A_LOOK = 0.35
# Images whose ranges differ by less than the first log of a ratio may be of one exposure; by the second, not.
OTHER_EXPOSURE = 0.3, 0.7


def pixels_of(source: EdgelSource) -> Pyramid | None:
    """The pixels of a source that is a photograph."""
    source = source.photo if isinstance(source, TextureEdgels) else source
    return source.pyramid if isinstance(source, PhotoEdgels) else None


def templates(picture: Picture, part: Part, colour: bool) -> tuple[Template, Template] | None:
    """The rough and the fine template, in colour or in grey."""
    rough, fine = (
        Template.of(picture, part, across, 3 if colour else 1) for across in (ROUGH_ACROSS, FINE_ACROSS)
    )
    return None if rough is None or fine is None else (rough, fine)


@dataclass(frozen=True, eq=False)
class Witness:
    """A part's two templates and one photograph.

    Attributes:
        exposure: The log of the photograph's range over that of the example's, where they clearly differ.
    """

    rough: Template
    fine: Template
    windows: Windows[Pixels]
    exposure: float

    @classmethod
    def of(cls, both: tuple[Template, Template], extent: float, pyramid: Pyramid, threads: int) -> "Witness":
        """Templates from an image of some range of values, with a photograph's pixels."""
        windows = Windows(partial(Pixels.of, pyramid), pyramid.size(0), both[0].radius, threads)
        ratio = math.log(pyramid.extent / extent)
        return cls(*both, windows, ratio * float(np.interp(abs(ratio), OTHER_EXPOSURE, (0, 1))))

    def align(self, poses: Table, scale: float, freedom: Freedom, steps: int) -> tuple[Table, Table]:
        """Poses of about one scale after some steps towards a higher NCC, and the NCC before the last."""

        def work(pixels: Pixels, at: Indices) -> tuple[Table, Table]:
            run = poses[at]
            for _ in range(steps):
                correlation, run = self.rough.correlate(pixels, run)
                run = run.clip(*freedom.bounds)
            return run, correlation

        aligned, correlation = self.windows.apply(level_for(self.rough.step * scale), poses, work)
        return aligned, correlation * _sign(poses)

    def likeness(self, poses: Table, scale: float, freedom: Freedom) -> Table:
        """(N, 4) what the picture shows at its best alignment near each pose."""
        likeness = np.zeros((len(poses), 4))
        poses, likeness[:, ROUGH_NCC] = self.align(poses, scale, freedom, 2)
        like = likeness[:, ROUGH_NCC] > WORTH_A_LOOK
        if like.any():
            chosen = poses[like]
            correlation, likeness[like, GAIN] = self.windows.apply(
                level_for(self.fine.step * scale),
                chosen,
                lambda pixels, at: self.fine.compare(pixels, self.fine.correlate(pixels, chosen[at])[1]),
            )
            likeness[like, GRADIENT_NCC] = correlation * _sign(chosen)
        likeness[~like, GAIN] = -np.inf
        likeness[:, RELATIVE_GAIN] = likeness[:, GAIN] - self.exposure
        return likeness


def _sign(poses: Table) -> Table:
    """A negative of the example counts only where reversed edges are asked for."""
    return np.where(poses[:, SIGN] == -1, -1.0, 1.0)
