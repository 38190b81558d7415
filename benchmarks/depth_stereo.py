"""Jumps, their probabilities and cleaning on real stereo matchers, against structured-light truth."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from benchmarks.depth_data import CHOSEN_ON, HELD_OUT, MATCHERS, Labelled, square, stereo
from benchmarks.harness import table
from edgel import Jumps, find_jumps
from edgel.depth.scoring import Score

_PARTS = {"held out": HELD_OUT, "chosen on": CHOSEN_ON}
# In pixels of disparity.
_STEPS = (0.5, 0.75, 1, 1.5, 2, 3)
# A reading is beside a jump within this many pixels, and wrong if off by more than this disparity.
_BESIDE, _WRONG = 3, 1


def stereo_tables() -> str:
    """The three tables, as Markdown."""
    edges, chances, cleaning = [], [], []
    for part, scenes in _PARTS.items():
        for matcher in MATCHERS:
            frames = stereo(matcher, scenes)
            runs = [
                [find_jumps(f.depth, color=f.color if given else None) for f in frames] for given in (0, 1)
            ]
            plain, coloured = (_pooled(frames, [jumps.mask for jumps in run]) for run in runs)
            edges.append(
                [part, matcher, plain.f, coloured.precision, coloured.recall, coloured.f, _rule(frames)]
            )
            chances.append([part, matcher, *(cell for run in runs for cell in _honesty(frames, run))])
            cleaning.append([part, matcher, *(cell for run in runs for cell in _cleaning(frames, run))])
    removed = ["wrong", "right", "all right"]
    return "\n\n".join(
        [
            "### Jumps in real stereo",
            "OpenCV's matchers on six Middlebury scenes, against the structured-light truth, within 2 px. "
            f"The constants were chosen on {', '.join(CHOSEN_ON)}. The rule fills the holes and marks steps "
            "over the threshold that is best on these very frames.",
            table(["scenes", "matcher", "F", "with colour: precision", "recall", "F", "tuned rule"], edges),
            "The marks' mean probability, and the share of them that is right:",
            table(
                ["scenes", "matcher", "probability", "right", "with colour: probability", "right"], chances
            ),
            f"What cleaning removes: of the readings within {_BESIDE} px of a true jump that are over "
            f"{_WRONG} px of disparity wrong, of the right ones there, and of the right ones anywhere.",
            table(["scenes", "matcher", *removed, "with colour: wrong", *removed[1:]], cleaning),
        ]
    )


def _pooled(frames: Sequence[Labelled], masks: Sequence[NDArray]) -> Score:
    return sum((frame.truth.score(mask) for frame, mask in zip(frames, masks, strict=True)), Score())


def _rule(frames: Sequence[Labelled]) -> float:
    falls = []
    for frame in frames:
        nearest = ndimage.distance_transform_edt(np.isnan(frame.depth.z), return_indices=True)[1]
        filled = frame.depth.z[tuple(nearest)]
        falls.append(
            filled - ndimage.minimum_filter(filled, footprint=ndimage.generate_binary_structure(2, 1))
        )
    return max(_pooled(frames, [fall > step for fall in falls]).f for step in _STEPS)


def _honesty(frames: Sequence[Labelled], run: Sequence[Jumps]) -> list[str]:
    given, right = [], []
    for frame, jumps in zip(frames, run, strict=True):
        counted = jumps.mask & (frame.truth.right | frame.truth.wrong)
        given.append(jumps.probability[counted])
        right.append(frame.truth.right[counted])
    return [f"{np.concatenate(values).mean():.2f}" for values in (given, right)]


def _cleaning(frames: Sequence[Labelled], run: Sequence[Jumps]) -> list[str]:
    counts = np.zeros((3, 2))
    for frame, jumps in zip(frames, run, strict=True):
        error, beside = np.abs(frame.depth.z - frame.truth.disparity), square(frame.truth.jumps, _BESIDE)
        kinds = (beside & (error > _WRONG), beside & (error <= _WRONG), error <= _WRONG)
        counts += [(np.sum(jumps.flying & kind), kind.sum()) for kind in kinds]
    return [f"{removed / total:.1%}" for removed, total in counts]
