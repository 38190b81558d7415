"""What an evaluation reports."""

from dataclasses import dataclass

from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Scores:
    """Figures by name, where None is undefined; and the curve of precision against recall.

    Attributes:
        default: The recall and precision at the default threshold, or None if nothing was found.
    """

    figures: dict[str, float | None]
    recall: ArrayLike
    precision: ArrayLike
    default: tuple[float, float] | None
