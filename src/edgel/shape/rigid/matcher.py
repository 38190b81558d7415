"""The search for a rigid part."""

from collections.abc import Sequence
from dataclasses import dataclass

from edgel.edgels import EdgelSource
from edgel.shape.mixture import Mixture
from edgel.shape.search import Fits, Poses, Range, Search


@dataclass(frozen=True, eq=False)
class RigidMatcher:
    def check(self, mixtures: Sequence[Mixture]) -> None:
        raise NotImplementedError

    def default_scales(self, size: tuple[int, int]) -> Range:
        return 0.8, 1.25

    def vote(self, mixtures: Sequence[Mixture], source: EdgelSource, search: Search) -> Poses:
        raise NotImplementedError

    def refine(self, mixtures: Sequence[Mixture], source: EdgelSource, peaks: Poses, search: Search) -> Fits:
        raise NotImplementedError
