"""One object: its identity, its motion and the model's last fit to it."""

import math
from collections.abc import Sequence

import numpy as np

from edgel.shape.search import Fits
from edgel.tracking.association import joined
from edgel.tracking.kalman import Motion


class Track:
    """An object that is followed by the model's fits alone.

    Args:
        fits, row: The fit with which it starts. Tracks share a frame's fits, so that a crowd costs no copies.

    Attributes:
        identity: 0 until it is first reported.
        evidence: That it is an instance of the model. It ends at 0. A part's score settles that at once.
        missed: For how many frames it has not been seen.
        unfitted: For how many frames it has taken no fit.
    """

    def __init__(self, fits: Fits, row: int, motion: Motion) -> None:
        self.fits, self.row, self.motion = fits, row, motion
        self.identity = self.missed = self.unfitted = self.age = 0
        self.evidence = math.inf

    @property
    def believed(self) -> bool:
        """Whether it is taken for an instance of the model."""
        return True

    @property
    def may_leap(self) -> bool:
        """Whether a believed fit anywhere in the frame may be its own, if there is none in its gate."""
        return self.identity > 0

    @property
    def fit(self) -> Fits:
        """Its last fit, alone."""
        return self.fits if len(self.fits) == 1 else self.fits[self.row, None]

    @property
    def score(self) -> float:
        """That fit's."""
        return float(self.fits.score[self.row])

    def take(self, fits: Fits, row: int = 0) -> None:
        """Note a frame in which a fit was its own."""
        self.fits, self.row, self.missed, self.unfitted = fits, row, 0, 0

    def miss(self) -> None:
        """Note a frame in which it was not seen."""
        # It may be lost for long, and must not keep the other objects' fits alive.
        self.fits, self.row, self.missed, self.unfitted = self.fit, 0, self.missed + 1, self.unfitted + 1

    def report(self) -> tuple[Fits, int]:
        """The fit to report, and its row. Filtering could only blur an exact fit."""
        return self.fits, self.row


def reported(tracks: Sequence[Track]) -> tuple[list[Track], Fits]:
    """Tracks and their reports, in a new order that keeps those together that share their fits."""
    groups: dict[Fits, dict[int, Track]] = {}
    for track in tracks:
        fits, row = track.report()
        groups.setdefault(fits, {})[row] = track
    parts = [fits if len(rows) == len(fits) else fits[np.sort(list(rows))] for fits, rows in groups.items()]
    return [rows[row] for rows in groups.values() for row in sorted(rows)], joined(parts)
