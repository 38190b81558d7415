"""A rigid part from one example."""

from edgel.shape.examples import Example
from edgel.shape.model import Model


def learn_part(example: Example, mirror: bool) -> Model:
    raise NotImplementedError
