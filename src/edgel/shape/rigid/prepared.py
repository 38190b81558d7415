"""All that a search derives from a stored part. Each piece is made once, when it is first needed."""

from collections.abc import Sequence
from functools import cached_property

from edgel.edgels import Edgels, EdgelSource
from edgel.shape.mixture import Mixture
from edgel.shape.rigid.appearance import Template
from edgel.shape.rigid.footprint import Footprint
from edgel.shape.rigid.part import Part
from edgel.shape.rigid.picture import Picture
from edgel.shape.rigid.poses import Table
from edgel.shape.rigid.restart import nudges
from edgel.shape.rigid.symmetry import Symmetry
from edgel.shape.rigid.traits import Traits
from edgel.shape.rigid.vote import sample_taps
from edgel.shape.rigid.witness import Witness, pixels_of, templates


class Prepared:
    """A part, ready to be sought. The arguments are the fields of its ``RigidMatcher``."""

    def __init__(
        self, contours: Sequence[Edgels], mirror: bool, picture: Picture | None, faintest: float
    ) -> None:
        self.part, self.picture, self.faintest = Part.of(contours), picture, faintest
        self._contours, self._mirror = contours, mirror
        self._taps: dict[Mixture, Table] = {}
        self._templates: dict[bool, tuple[Template, Template] | None] = {}

    @cached_property
    def footprint(self) -> Footprint:
        """Where it lies, and which edges it explains."""
        return Footprint.of(self.part)

    @cached_property
    def symmetry(self) -> Symmetry:
        """Its motions onto itself."""
        return Symmetry.of(self.part, self._contours, self._mirror)

    @cached_property
    def traits(self) -> Traits:
        """How closely an instance must match it."""
        return Traits.of(self.part)

    @cached_property
    def nudges(self) -> Table:
        """The steps to its second starts."""
        return nudges(self.part)

    def taps(self, mixture: Mixture) -> Table:
        """The samples of a mixture that vote."""
        if mixture not in self._taps:
            self._taps[mixture] = sample_taps(mixture, self.part)
        return self._taps[mixture]

    def witness(self, source: EdgelSource, threads: int) -> Witness | None:
        """Its picture laid over a source, if both have pixels. Colour counts if both have that."""
        if self.picture is None or (pyramid := pixels_of(source)) is None:
            return None
        colour = pyramid.colour and self.picture.pixels.shape[2] > 2
        if colour not in self._templates:
            self._templates[colour] = templates(self.picture, self.part, colour)
        both = self._templates[colour]
        return None if both is None else Witness.of(both, self.picture.extent, pyramid, threads)
