"""From several examples to a model of their kind."""

from collections.abc import Sequence

from edgel.errors import EdgelError
from edgel.shape.examples import Example, Progress
from edgel.shape.model import Model


def learn_kind(
    examples: Sequence[Example],
    mirror: bool,
    prototypes: int | str,
    latent: int,
    progress: Progress,
    threads: int,
) -> Model:
    """Align the examples, and fit their mixtures and scoring weights."""
    raise EdgelError("learning from several examples is not written yet")
