"""The mark in edgel's pictures and videos, which tells them from a user's when they are to be replaced."""

from edgel import __version__

SOFTWARE = f"edgel {__version__}"
