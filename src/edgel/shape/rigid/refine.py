"""From rough poses to one exact fit for each object."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import EdgelSource
from edgel.shape.nms import suppress_by_edges
from edgel.shape.rigid.coarse_to_fine import Screening
from edgel.shape.rigid.covariance import finish
from edgel.shape.rigid.footprint import Footprint
from edgel.shape.rigid.part import Part, normals, places
from edgel.shape.rigid.poses import FLIP, ZOOM, Freedom, Table, arms, placed
from edgel.shape.rigid.symmetry import Symmetry
from edgel.shape.rigid.verify import Candidates, Verifier
from edgel.shape.rigid.windows import Windows
from edgel.shape.search import Search

# Clutter reaches this score everywhere. To rank what is under it, so many of the best poses are followed too.
CLUTTER_SCORE, RANKED = 0.4, 40
# The wrong one of a part's nearly symmetric poses may score only this share of what a match needs.
NEARLY = 0.8
# A fit that scores less than this is doubtful, and may not lie on a better one.
CONVINCING = 0.8
# A part that is its own mirror image is reported unmirrored.
MIRROR_HANDICAP = 0.97
# A scored fit may leave the default scales by this ratio.
OVERSHOOT = 1.1


@dataclass(frozen=True, eq=False)
class Refined:
    """Fits of the pivot as parallel arrays. ``origin`` is the start that each came from."""

    poses: Table
    score: Table
    coverage: Table
    covariance: Table
    error: Table
    origin: NDArray[np.intp]


class Refinement:
    """One search's fits of a part in an image.

    Poses are handled an octave of scale at a time, so that no range of a search changes a pose's levels.
    """

    def __init__(
        self, part: Part, footprint: Footprint, source: EdgelSource, freedom: Freedom, search: Search
    ) -> None:
        self._part, self._footprint, self._freedom, self._search = part, footprint, freedom, search
        self._windows = Windows(source, part.radius, search.threads)

    def objects(self, starts: Table, symmetry: Symmetry) -> Refined:
        """One fit for each object, best first, from starts that are good to about a cell of the vote."""
        found, least = self.candidates(starts), self._search.min_score
        if found is None:
            return self._finished(None)
        if len(symmetry.motions) > 1:
            found = self._distinct(found[found.score >= NEARLY * least], 0.0)
            turned = [symmetry.resolved(each, found[at]) for each, at in self._octaves(found.poses)]
            found = Candidates.join(turned or [found])
        return self._finished(self._distinct(found[found.score >= least], least))

    def candidates(self, starts: Table) -> Candidates | None:
        """Every pose that the quick fits leave hope for, scored, or None if there is none."""
        least, limit = self._search.min_score, self._search.limit
        spare = 0 if least >= CLUTTER_SCORE else max(RANKED, 2 * (limit or 0))
        found = []
        for verifier, at in self._octaves(starts):
            needed = max(least, CLUTTER_SCORE)
            screening = Screening(self._part, self._windows, verifier.scale, self._freedom, needed, spare)
            poses, origin = screening.screen(starts[at])
            if len(poses):
                found.append(verifier.verify(poses, at[origin]))
        return Candidates.join(found) if found else None

    def each(self, starts: Table, groups: NDArray[np.intp]) -> Refined:
        """The best fit of each group of starts that are within a few pixels, if it scores enough."""
        if not len(starts):
            return self._finished(None)
        found = Candidates.join([verifier.verify(starts[at], at) for verifier, at in self._octaves(starts)])
        found = found[np.argsort(-found.score, kind="stable")]
        found = found[np.unique(groups[found.origin], return_index=True)[1]]
        return self._finished(found[found.score >= self._search.min_score])

    def _octaves(self, poses: Table) -> Iterator[tuple[Verifier, NDArray[np.intp]]]:
        octave = np.rint(poses[:, ZOOM] / np.log(2))
        freedom = self._freedom.widened(OVERSHOOT) if self._search.open_scales else self._freedom
        for each in np.unique(octave).tolist():
            yield (
                Verifier(self._part, self._footprint, self._windows, 2**each, freedom),
                np.flatnonzero(octave == each),
            )

    def _distinct(self, found: Candidates, least: float) -> Candidates:
        """The candidates that better ones do not explain, best first."""
        rank = (found.score + found.merit / 2) * np.where(found.poses[:, FLIP] < 0, MIRROR_HANDICAP, 1)
        found = found[np.argsort(-rank, kind="stable")]
        if len(found) < 2:
            return found
        edges: list[Table] = [np.empty((0, 4))] * len(found)
        for verifier, at in self._octaves(found.poses):
            points, poses = verifier.points(self._part.levels(verifier.scale).middle), found.poses[at]
            facing = arms(poses[:, None], normals(points))
            both = np.stack([placed(poses, places(points)), facing / np.abs(facing)], axis=2).view(float)
            for index, own in zip(at, both, strict=True):
                edges[index] = own[found.seen[index, : len(own)]]
        hulls = placed(found.poses, self._part.hull)[..., None].view(float)
        reach = np.maximum(self._part.cell * np.exp(found.poses[:, ZOOM]) / 2, 1)
        return found[suppress_by_edges(hulls, edges, found.score, reach, least, CONVINCING).kept]

    def _finished(self, found: Candidates | None) -> Refined:
        free = len(self._freedom.free)
        if found is None:
            none = np.empty(0)
            return Refined(
                self._freedom.bounds[:0], none, none, np.empty((0, free, free)), none, none.astype(np.intp)
            )
        poses, covariance, error = (
            found.poses.copy(),
            np.empty((len(found), free, free)),
            np.empty(len(found)),
        )
        for verifier, at in self._octaves(found.poses):
            poses[at], covariance[at], error[at] = finish(verifier, found[at])
        return Refined(poses, found.score, found.coverage, covariance, error, found.origin)
