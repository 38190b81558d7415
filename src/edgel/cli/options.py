"""Options that several commands share, and the parsing of their text."""

import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click import IntRange, option

from edgel.cli.command import Decorator, group, together
from edgel.errors import EdgelError

if TYPE_CHECKING:
    from edgel.batch.inputs import Reader
    from edgel.depth.noise.model import Noise
    from edgel.shape.perspective.plane import WorldPlane

# The readers check that a file can be read, and word it as they word every other fault.
PATH = click.Path(path_type=Path, readable=False)


def path(*names: str, help: str, **settings: Any) -> Decorator:
    """An option that names a file or a folder."""
    return option(*names, type=PATH, help=help, **settings)


def flag(name: str, help: str) -> Decorator:
    """An option that is on or off."""
    return option(name, is_flag=True, help=help)


def output(help: str, **settings: Any) -> Decorator:
    """``-o``, the command's own product."""
    return path("--output", "-o", help=help, **settings)


def files(name: str) -> Decorator:
    """An argument of one or more files, folders or patterns."""
    return click.argument(name, nargs=-1, required=True, type=PATH)


def numbers(option: str, text: str | None, form: str) -> Any:
    """The numbers of an option such as ``--box X,Y,W,H``, or None if it was not given."""
    if text is None:
        return None
    try:
        values = tuple(map(float, re.split(r"[\s,:]+", text.strip(" ()[]"))))
    except ValueError:
        values = ()
    if len(values) == 1 and form == "LOW,HIGH":
        return values * 2
    if len(values) != len(form.split(",")):
        raise EdgelError(f"{option} takes the numbers {form}, not {text!r}")
    return values


def number_list(name: str, form: str, help: str) -> Decorator:
    """An option of several numbers, which reaches the command as a tuple or None."""
    return option(name, metavar=form, help=help, callback=lambda _, __, text: numbers(name, text, form))


model = click.argument("model", type=PATH)
json = flag("--json", "Print one JSON object a line.")
overwrite = flag("--overwrite", "Let outputs replace files that edgel did not write.")
threads = option("--threads", type=IntRange(1), help="By default, the CPUs that this process may use.")
category = option("--category", help="Which category of the labels, if they have several.")
images = path("--images", help="The folder of the labels' images, if it is not beside them.")


# How frames are read: ``reader``.


def _reader(
    unit: str | None, camera: str | None, kind: str | None, topic: str | None, depth: bool = True
) -> "Reader":
    from edgel.batch.inputs import Reader
    from edgel.depth.image import KINDS, parse_unit
    from edgel.io.cameras import check_camera

    if camera is not None:
        # Each frame reads it again, for its own record. A file that no frame could use is refused here, once.
        check_camera(camera)
    if kind is not None and kind not in KINDS:
        raise EdgelError(f"--kind must be one of {', '.join(KINDS)}, not {kind!r}")
    # Only depth has a unit, a kind or a topic. A photograph has a camera too, so that says nothing.
    return Reader(depth or any((unit, kind, topic)), parse_unit(unit), camera, kind, topic)


_depth_format = together(
    option("--unit", help="What a stored value is worth: mm, cm, m, or metres such as 0.0001 or 1/5000."),
    option("--camera", help="The depth camera: a calibration file, or fx,fy,cx,cy."),
    option(
        "--kind",
        help="What is stored: depth (the default), range, disparity, or relative (a network's output).",
    ),
    option("--topic", help="Which depth topic of a recording, if it has several."),
)
depth_reader = group("reader", _reader, _depth_format)
_image_format = together(flag("--depth", "The images are depth frames, not photographs."), _depth_format)
image_reader = group("reader", _reader, _image_format)
# A function that gives the reader, for a command in which ``--unit`` may be a drawing's instead.
deferred_reader = group(
    "make_reader",
    lambda unit, camera, kind, topic, depth: partial(_reader, unit, camera, kind, topic, depth),
    _image_format,
)


# What is searched for: ``search``, the keyword arguments of ``Model.find``.


def _search(
    scales: object, angles: object, polarity: str, min_score: object = None, region: object = None
) -> dict[str, Any]:
    search = {"scales": scales, "angles": angles, "min_score": min_score, "region": region}
    return {key: value for key, value in search.items() if value is not None} | {"polarity": polarity}


_poses = together(
    number_list("--scales", "LOW,HIGH", "1 is the size of the examples. For a drawing, pixels a millimetre."),
    number_list("--angles", "LOW,HIGH", "The angles to search, degrees anticlockwise."),
    option(
        "--polarity",
        type=click.Choice(["keep", "reverse", "ignore"]),
        default="ignore",
        show_default=True,
        help="keep: edges are light on the example's side. reverse: or all opposite. ignore: either way.",
    ),
)
_filters = together(
    option(
        "--min-score",
        type=click.FloatRange(0, 1),
        help="By default, what the model believes is there. 0 lists the ranked candidates.",
    ),
    number_list("--region", "X,Y,W,H", "Where the shape's centre may lie."),
)
search = group("search", _search, _poses, _filters)
unfiltered_search = group("search", _search, _poses)
exact = flag("--exact", "The part is never covered: reject whatever differs from it.")
tilt = option(
    "--tilt",
    type=float,
    default=0.0,
    metavar="DEGREES",
    help="The largest slant at which a flat part is seen.",
)
plane = path("--plane", help="A file from 'edgel plane': work on that plane, in millimetres.")


def world_plane(file: Path | None) -> "WorldPlane | None":
    """What ``--plane`` names."""
    from edgel.shape.perspective.plane import load_plane

    return None if file is None else load_plane(file)


def noise_model(text: str | None) -> "Noise | str | float | None":
    """What ``--noise`` names."""
    from edgel.depth.noise.model import PRESETS
    from edgel.io.noise import load_noise

    if text is None or text in PRESETS:
        return text
    if Path(text).exists():
        return load_noise(text)
    try:
        return float(text)
    except ValueError:
        raise EdgelError(f"{text}: --noise takes a file, a number or one of {', '.join(PRESETS)}") from None
