"""Which of several kinds an object is: a model's evidence, weighed by how like its examples the detail is."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import EdgelSource
from edgel.shape.deformable.descriptor import Descriptors
from edgel.shape.deformable.placements import ASPECT, Placements
from edgel.shape.deformable.refine import batches, fit, fit_again, scene_round, weigh
from edgel.shape.deformable.templates import Templates
from edgel.shape.matches import Matches
from edgel.shape.search import Poses, linear_maps

# Well past this evidence an outline is surely there, and more counts only by this power: one kind's outline
# stands out from backgrounds more than another's, whichever of them the object is.
SURE, POWER = 10.0, 0.3
# What the logarithm gains for each unit of evidence from size and cues, and loses for the square of the
# stretch in standard deviations.
CUE_GAIN, STRETCH_COST = 0.1, 0.04


def likeness(
    templates: Templates, subspaces: Sequence[Descriptors], source: EdgelSource, found: Matches
) -> NDArray[np.float64]:
    """(N,) positive, and higher for a better fit. ``subspaces`` are those of each prototype's examples."""
    # A match's box is in the image's pixels, whatever origin and unit of scale the model reports.
    sides = (
        np.abs(linear_maps(found.angle, np.ones(len(found)), found.mirrored, found.aspect))
        @ templates.warp.size
    )
    scale = np.linalg.norm(found.box[:, 2:], axis=1) / np.linalg.norm(sides, axis=1)
    x, y = (found.box[:, :2] + (found.box[:, 2:] - 1) / 2).T
    poses, merits = (
        Poses(x, y, found.angle, scale, found.mirrored, found.prototype, found.score),
        [np.empty(0)],
    )
    for rows in batches(len(poses)):
        # Matches do not keep their bends, so they are fitted afresh.
        start, prototype = Placements.of(poses[rows]), poses.prototype[rows]
        scene = scene_round(templates, source, start)
        at, _ = fit_again(templates, scene, fit(templates, scene, start, start, prototype)[0], prototype)
        shape, evidence = weigh(templates, scene, at, prototype)
        descriptors = Descriptors.read(scene, templates.warp, at)
        detail = [descriptors.likeness(row, subspaces[index]) for row, index in enumerate(prototype)]
        outline = np.maximum(shape, 1e-3) / (1 + (shape / SURE) ** 4) ** ((1 - POWER) / 4)
        stretch = templates.precision[ASPECT] * at.state[:, ASPECT] ** 2
        merits.append(outline * detail * np.exp(CUE_GAIN * (evidence - shape) - STRETCH_COST * stretch))
    return np.concatenate(merits)
