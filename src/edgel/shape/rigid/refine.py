"""From rough poses to one exact fit for each object."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import EdgelSource
from edgel.shape.nms import suppress_by_edges
from edgel.shape.rigid.coarse_to_fine import QUICK_POINTS, Screening
from edgel.shape.rigid.covariance import finish
from edgel.shape.rigid.exact import whole
from edgel.shape.rigid.part import normals, places
from edgel.shape.rigid.poses import FLIP, SWELL, ZOOM, Freedom, Table, arms, placed
from edgel.shape.rigid.prepared import Prepared
from edgel.shape.rigid.restart import FAR_WIDTHS, is_slender, restart
from edgel.shape.rigid.score import BELIEVED
from edgel.shape.rigid.verify import MOST_SWELL, Candidates, Verifier
from edgel.shape.rigid.windows import Indices, edge_windows
from edgel.shape.search import Search

# Clutter reaches this score everywhere. To rank what is under it, so many of the best poses are followed too.
CLUTTER_SCORE, RANKED = 0.4, 40
# The wrong one of a part's nearly symmetric poses may score this much under what a match needs.
NEARLY = 0.3
# A fit that scores less than this is doubtful, and may not lie on a better one.
CONVINCING = 0.8
# A part that is its own mirror image is reported unmirrored.
MIRROR_HANDICAP = 0.97
# A fit that sees less than this share of a slender part may be too short. It is tried again so many times.
WHOLE, LENGTHENINGS = 0.97, 2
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

    def __init__(self, prepared: Prepared, source: EdgelSource, freedom: Freedom, search: Search) -> None:
        self._prepared, self._part, self._freedom, self._search = prepared, prepared.part, freedom, search
        self._windows = edge_windows(source, prepared.part.radius, search.threads)
        self._witness = prepared.witness(source, search.threads)
        low, high = freedom.bounds[:, ZOOM].tolist()
        self._usual = (low, high) if search.open_scales and low < high else None
        self._leeway = 0.0 if prepared.symmetry.exact.all() else NEARLY

    def objects(self, starts: Table) -> Refined:
        """One fit for each object, best first, from starts that are good to about a cell of the vote."""
        found, least = self.candidates(starts), self._search.min_score
        if found is None:
            return self._finished(None)
        found = self.turned(found[found.score >= least - self._leeway])
        found = found[found.score >= least]
        for _ in range(LENGTHENINGS * is_slender(self._prepared.nudges)):
            found = self._lengthened(self.distinct(found, None))
        return self._finished(self.distinct(found[found.score >= least], least))

    def _lengthened(self, found: Candidates) -> Candidates:
        """The fits, and second ones for those of a slender part that miss some of it, such as an end.

        Thin gaps make packed parts seem narrower. A fit that shrinks to match loses one end and little else.
        """
        short = found[found.coverage < WHOLE]
        more = [
            verifier.verify(_stretched(verifier, short.poses[at], self._prepared.nudges), short.origin[at])
            for verifier, at in self._octaves(short.poses)
        ]
        return Candidates.join([found, *more])

    def turned(self, found: Candidates) -> Candidates:
        """Each object in the best of the poses that the part's symmetries allow."""
        symmetry = self._prepared.symmetry
        if len(symmetry.motions) == 1 or not len(found):
            return found
        # Its score says little until a fit is the right way round, so only plain duplicates go first.
        found = self.distinct(found, None)
        return Candidates.join(
            [symmetry.resolved(each, found[at]) for each, at in self._octaves(found.poses)]
        )

    def candidates(self, starts: Table) -> Candidates | None:
        """Every pose that the quick fits leave hope for, scored, or None if there is none."""
        least, limit = self._search.min_score, self._search.limit
        spare = 0 if least >= CLUTTER_SCORE else max(RANKED, 2 * (limit or 0))
        needed, found = min(least, BELIEVED) - self._leeway, []
        for verifier, at in self._octaves(starts):
            screening = Screening(
                self._part,
                self._prepared.nudges,
                self._windows,
                self._witness,
                verifier.scale,
                self._freedom,
                spare,
            )
            poses, origin = screening.screen(starts[at])
            if len(poses):
                found.append(verifier.verify(poses, at[origin], needed))
        return Candidates.join(found) if found else None

    def each(self, starts: Table, groups: Indices) -> Refined:
        """The best fit of each group of starts that are within a few pixels, if it scores enough."""
        if not len(starts):
            return self._finished(None)
        found = Candidates.join([verifier.verify(starts[at], at) for verifier, at in self._octaves(starts)])
        found = found[np.argsort(-found.score, kind="stable")]
        found = found[np.unique(groups[found.origin], return_index=True)[1]]
        return self._finished(found[found.score >= self._search.min_score])

    def _octaves(self, poses: Table) -> Iterator[tuple[Verifier, Indices]]:
        octave, own = np.rint(poses[:, ZOOM] / np.log(2)), self._prepared
        freedom = self._freedom if self._usual is None else self._freedom.widened(OVERSHOOT)
        for each in np.unique(octave).tolist():
            image = self._windows, self._witness
            verifier = Verifier(own.part, own.footprint, own.traits, *image, 2**each, freedom, self._usual)
            yield verifier, np.flatnonzero(octave == each)

    def distinct(self, found: Candidates, least: float | None) -> Candidates:
        """The candidates that better ones do not explain, best first. No least score doubts none."""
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
        score = np.ones(len(found)) if least is None else found.score
        rules = least or 0.0, CONVINCING
        return found[suppress_by_edges(hulls, edges, score, reach, *rules, found.polarity).kept]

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
        kept = np.ones(len(found), bool)
        for verifier, at in self._octaves(found.poses):
            poses[at], covariance[at], error[at], levels = finish(verifier, found[at])
            for level in np.unique(levels).tolist() if self._search.exact else ():
                some = at[levels == level]
                kept[some] = whole(verifier, level, poses[some])
            if self._usual is not None:
                # A fit that the wider range still holds back has a wrong pose.
                kept[at] &= (
                    np.abs(poses[at, ZOOM, None] - verifier.freedom.bounds[:, ZOOM]).min(axis=1) > 1e-6
                )
        found = found[kept]
        return Refined(poses[kept], found.score, found.coverage, covariance[kept], error[kept], found.origin)


def _stretched(verifier: Verifier, starts: Table, nudges: Table) -> Table:
    """The best second start of each pose on the fine level, where a swell may stand for a part's width."""
    level, freedom = verifier.part.levels(verifier.scale).fine, verifier.freedom.swelling(MOST_SWELL)
    points = verifier.part.points_for(level, verifier.scale, QUICK_POINTS, strong=True)
    poses = restart(points, verifier.windows, level, starts, freedom, nudges, FAR_WIDTHS)[0]
    poses[:, SWELL] = 0
    return poses
