"""A sensor's noise model as JSON, to reuse on later frames."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING

from edgel.atomic import PathLike
from edgel.errors import EdgelError
from edgel.io.guard import reading, writing

if TYPE_CHECKING:
    from edgel.depth.noise.model import Noise

_FORMAT = "edgel-noise"
# Version 1 had no "ringing", whose default is right for it.
_VERSION = 2


def save_noise(path: PathLike, noise: "Noise") -> None:
    """Save a noise model, such as ``find_jumps(frame).noise``."""
    from edgel.depth.noise.model import Noise

    with writing(path) as stream:
        if not isinstance(noise, Noise):
            raise EdgelError(f"only an edgel.Noise can be saved, not {type(noise).__name__}")
        document = {"format": _FORMAT, "version": _VERSION, **asdict(noise)}
        stream.write(json.dumps(document, indent=2).encode() + b"\n")


def load_noise(path: PathLike) -> "Noise":
    """A noise model that :func:`save_noise` wrote."""
    from edgel.depth.noise.model import Noise

    with reading(path, "a noise file") as file:
        document = json.loads(file.read_bytes())
        if not isinstance(document, dict) or document.pop("format", None) != _FORMAT:
            raise EdgelError("not a noise file: 'edgel noise' makes one")
        version = document.pop("version")
        if version not in range(1, _VERSION + 1):
            raise EdgelError(
                f"the file is of version {version}, and this edgel reads up to {_VERSION}: upgrade edgel"
            )
        return Noise(**document)
