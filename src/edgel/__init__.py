"""Depth edges with honest probabilities, and shapes found from oriented edge points.

Names are imported on first use, so that ``edgel --help`` does not wait for NumPy and Numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edgel.depth.camera import Camera as Camera
    from edgel.depth.find import Jumps as Jumps
    from edgel.depth.find import find_jumps as find_jumps
    from edgel.depth.image import DepthImage as DepthImage
    from edgel.depth.noise.estimate import estimate_noise as estimate_noise
    from edgel.depth.noise.model import Noise as Noise
    from edgel.depth.objects.table import Object as Object
    from edgel.depth.objects.table import Objects as Objects
    from edgel.depth.surfaces.contours import Contour as Contour
    from edgel.depth.surfaces.plane_fit import Plane as Plane
    from edgel.edgels import Edgels as Edgels
    from edgel.errors import EdgelError as EdgelError
    from edgel.io.cameras import read_camera as read_camera
    from edgel.io.depth import read_depth as read_depth
    from edgel.io.drawings import learn_drawing as learn_drawing
    from edgel.io.noise import load_noise as load_noise
    from edgel.io.noise import save_noise as save_noise
    from edgel.io.photos import read_image as read_image
    from edgel.shape.learn import learn as learn
    from edgel.shape.learn import learn_polygon as learn_polygon
    from edgel.shape.matches import Match as Match
    from edgel.shape.matches import Matches as Matches
    from edgel.shape.model import Model as Model
    from edgel.shape.model import find_all as find_all
    from edgel.shape.model import load_model as load_model
    from edgel.shape.perspective.plane import WorldPlane as WorldPlane
    from edgel.shape.perspective.plane import load_plane as load_plane
    from edgel.tracking.tracker import Tracker as Tracker

__version__ = "0.2.0"

_HOMES = {
    "Camera": "depth.camera",
    "Contour": "depth.surfaces.contours",
    "DepthImage": "depth.image",
    "EdgelError": "errors",
    "Edgels": "edgels",
    "Jumps": "depth.find",
    "Match": "shape.matches",
    "Matches": "shape.matches",
    "Model": "shape.model",
    "Noise": "depth.noise.model",
    "Object": "depth.objects.table",
    "Objects": "depth.objects.table",
    "Plane": "depth.surfaces.plane_fit",
    "Tracker": "tracking.tracker",
    "WorldPlane": "shape.perspective.plane",
    "estimate_noise": "depth.noise.estimate",
    "find_all": "shape.model",
    "find_jumps": "depth.find",
    "learn": "shape.learn",
    "learn_drawing": "io.drawings",
    "learn_polygon": "shape.learn",
    "load_model": "shape.model",
    "load_noise": "io.noise",
    "load_plane": "shape.perspective.plane",
    "read_camera": "io.cameras",
    "read_depth": "io.depth",
    "read_image": "io.photos",
    "save_noise": "io.noise",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'edgel' has no attribute {name!r}")
    return getattr(import_module(f"edgel.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
