"""The detector's prior weights, for the two families of sensor.

fitting/jump_priors.py fits them to ray-cast rooms under several sensors and to real frames together. They
weigh explanations against each other and are not normalised: the screen has chosen the pairs that they see.
"""

from dataclasses import dataclass

from edgel.depth.noise.model import Noise
from edgel.depth.noise.readings import Readings


@dataclass(frozen=True)
class Priors:
    """One family's weights.

    Attributes:
        jump: Of a jump at a pair of neighbours, with no contour through it.
        bend: Of a crease at an end of the transition.
        crease: Per pixel, of one inside it.
        beside: Per pixel, of another jump in an outer link.
        width: In pixels. A wider transition is less and less likely to be a jump.
        face: In pixels. A wider transition is probably the side of something thin, unless it is sheer.
        sideways: In pixels, how far a reading may be displaced across the image.
        joined, alone: What a contour's next cut multiplies the odds by, if it is a jump and if it is not.
        redundancy: What each pixel of correlation adds to the length of contour that is one observation.
        hole: Of a jump across a hole, which is often its shadow.
        soft: The width that a transition may have for each pixel of its own shoulders.
        roughness: How far real surfaces stray from planes, in pixel footprints.
        bar: In σ, the least step that is looked at.
    """

    jump: float
    bend: float
    crease: float
    beside: float
    width: float
    face: float
    sideways: float
    joined: float
    alone: float
    redundancy: float
    hole: float
    soft: float
    roughness: float
    bar: float


# Each pixel is measured on its own, and noise that levels off at once shows that the surfaces are flat.
INDEPENDENT = Priors(
    jump=0.005,
    bend=0.243,
    crease=0.25,
    beside=0.02,
    width=1.5,
    face=1.45,
    sideways=0.12,
    joined=700,
    alone=0.74,
    redundancy=0.19,
    hole=0.4,
    soft=0.7,
    roughness=0.25,
    bar=3.2,
)
# Pixels share a matching window or a filter. Errors come in bumps and terraces, which pass for steep faces.
SMOOTHED = Priors(
    jump=0.005,
    bend=0.8,
    crease=0.0012,
    beside=0.05,
    width=1.65,
    face=3.0,
    sideways=0.7,
    joined=1240,
    alone=0.52,
    redundancy=0.19,
    hole=0.8,
    soft=0.7,
    roughness=1.9,
    bar=2.75,
)


def priors_for(noise: Noise, readings: Readings) -> Priors:
    """The priors for a frame. Sparse readings were rounded to pixels, which makes terraces too."""
    return SMOOTHED if noise.correlation or readings.sparse else INDEPENDENT
