"""What a reader chose for the user, where the file left it open."""

import logging
from functools import lru_cache


# A batch reads the same camera for each frame.
@lru_cache(maxsize=256)
def notice(text: str) -> None:
    """Log a warning, once. It reaches stderr unless the program has set up logging."""
    logging.getLogger("edgel").warning("%s", text)
