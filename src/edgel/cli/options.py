"""Options that several commands share, and the parsing of their text."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from edgel.errors import EdgelError

if TYPE_CHECKING:
    from edgel.batch.inputs import Reader
    from edgel.depth.noise.model import Noise as NoiseModel

DepthFrames = Annotated[
    list[Path], Argument(metavar="FRAMES...", help="Depth files, folders, quoted patterns or recordings.")
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file from 'edgel learn'.")]

Depth = Annotated[bool, Option("--depth", help="The images are depth frames, not photographs.")]
Unit = Annotated[
    str | None, Option(help="What a stored value is worth: mm, cm, m, or metres such as 0.0001 or 1/5000.")
]
Camera = Annotated[str | None, Option(help="A calibration file, or fx,fy,cx,cy.")]
Kind = Annotated[
    str | None,
    Option(help="What is stored: depth (the default), range, disparity, or relative (a network's output)."),
]
Topic = Annotated[str | None, Option(help="Which depth topic of a recording, if it has several.")]
Noise = Annotated[
    str | None,
    Option(
        help="A file from 'edgel noise', a standard deviation, or kinect1, kinect2, azure_kinect or d435. "
        "By default it is estimated from each frame."
    ),
]

Scales = Annotated[
    str | None, Option(metavar="LOW,HIGH", help="The scales to search; 1 is the size of the examples.")
]
Angles = Annotated[
    str | None, Option(metavar="LOW,HIGH", help="The angles to search, degrees anticlockwise.")
]
MinScore = Annotated[
    float | None,
    Option(min=0, max=1, help="By default, what the model believes is there. 0 lists the ranked candidates."),
]
Region = Annotated[str | None, Option(metavar="X,Y,W,H", help="Where the shape's centre may lie.")]
Polarity = Annotated[
    Literal["keep", "reverse", "ignore"],
    Option(help="keep: edges are light on the example's side. reverse: or all opposite. ignore: either way."),
]
Category = Annotated[str | None, Option(help="Which category of the labels, if they have several.")]
Images = Annotated[Path | None, Option(help="The folder of the labels' images, if it is not beside them.")]

Json = Annotated[bool, Option("--json", help="Print one JSON object a line.")]
Threads = Annotated[int | None, Option(min=1, help="By default, the CPUs that this process may use.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")]


def reader(
    depth: bool, unit: str | None, camera: str | None, kind: str | None, topic: str | None
) -> "Reader":
    """The checked settings for reading. Giving any of depth's own options says that the images are depth."""
    from edgel.batch.inputs import Reader
    from edgel.depth.image import KINDS, parse_unit
    from edgel.io.cameras import check_camera

    if camera is not None:
        # Each frame reads it again, for its own record. A file that no frame could use is refused here, once.
        check_camera(camera)
    if kind is not None and kind not in KINDS:
        raise EdgelError(f"--kind must be one of {', '.join(KINDS)}, not {kind!r}")
    return Reader(depth or any((unit, camera, kind, topic)), parse_unit(unit), camera, kind, topic)


def noise_model(text: str | None) -> "NoiseModel | str | float | None":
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


def search(
    scales: str | None, angles: str | None, region: str | None, polarity: str, **others: Any
) -> dict[str, Any]:
    """The keyword arguments of a search."""
    return {
        "scales": numbers("--scales", scales, "LOW,HIGH"),
        "angles": numbers("--angles", angles, "LOW,HIGH"),
        "region": numbers("--region", region, "X,Y,W,H"),
        "polarity": polarity,
        **others,
    }
