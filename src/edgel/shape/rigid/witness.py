"""The example's picture, laid over a photograph."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from edgel.edgels import EdgelSource
from edgel.shape.pyramid import Pyramid
from edgel.shape.rigid.appearance import Pixels, Template, level_for
from edgel.shape.rigid.part import Part
from edgel.shape.rigid.picture import Picture
from edgel.shape.rigid.poses import SIGN, Freedom, Table
from edgel.shape.rigid.score import DIRECTIONS, GAIN, LIKENESS, NO_CONTRAST, RELATIVE_GAIN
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

    def align(
        self, poses: Table, scale: float, freedom: Freedom, steps: int, least: float
    ) -> Sequence[Table]:
        """Poses of about one scale aligned by the rough template, and their NCC."""
        return self.windows.apply(
            level_for(self.rough.step * scale),
            poses,
            lambda pixels, at: self.rough.align(pixels, poses[at], freedom, steps, least),
            cost=1,
        )

    def likeness(self, starts: Table, scale: float, freedom: Freedom) -> tuple[Table, Table]:
        """The picture's best alignment from each start, and (N, LIKENESS) what it shows there."""
        likeness = np.zeros((len(starts), LIKENESS))
        poses, correlation = self.align(starts, scale, freedom, 2, 0.0)
        like = correlation > WORTH_A_LOOK
        if like.any():
            chosen = poses[like]

            def work(pixels: Pixels, at: Indices) -> tuple[Table, Table]:
                aligned = self.fine.align(pixels, chosen[at], freedom, 1, 0.0)[0]
                return aligned, self.fine.compare(pixels, aligned)

            poses[like], likeness[like, :RELATIVE_GAIN] = self.windows.apply(
                level_for(self.fine.step * scale), chosen, work
            )
        likeness[poses[:, SIGN] == -1, :DIRECTIONS] *= -1
        likeness[~like, GAIN] = NO_CONTRAST
        likeness[:, RELATIVE_GAIN] = likeness[:, GAIN] - self.exposure
        return poses, likeness
