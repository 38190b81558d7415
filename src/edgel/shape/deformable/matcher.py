"""The scoring weights of a kind of object."""

from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class DeformableMatcher:
    """Finds shapes that vary."""
