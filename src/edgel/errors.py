"""The error that edgel raises when its input is at fault."""


class EdgelError(ValueError):
    """Bad input. The message is one line that names the cause and, where there is one, the cure."""
