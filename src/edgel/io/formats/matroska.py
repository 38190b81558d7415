"""The 16-bit depth track of a Matroska file, such as the Azure Kinect's recorder writes."""

import json
from collections.abc import Generator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from edgel.errors import EdgelError
from edgel.io.formats import containers, kinect
from edgel.io.formats.stored import Decoder, Stored

# A duration is good to a frame or so, which decides whether a short recording is one frame or a batch.
_COUNTED_FRAMES = 10


def survey(path: Path, track: str | None) -> tuple[str, int]:
    """The depth track's title, and its number of frames: counted if they are few, else from the duration."""
    with containers.open_container(path) as container:
        stream = _choose(container, track)
        count = containers.frame_count(container, stream)
        if count < _COUNTED_FRAMES:
            packets = (packet for packet in container.demux(stream) if packet.size)
            count = sum(1 for _ in islice(packets, _COUNTED_FRAMES))
        return _title(stream), count


def decoders(path: Path, track: str, wants_camera: bool) -> Generator[Decoder, None, None]:
    """For each frame of the track, a function that gives it."""
    with containers.open_container(path) as container:
        stream = _choose(container, track)
        unit = kinect.UNIT if "K4A_DEPTH_MODE" in stream.metadata else None
        camera = None
        for attachment in container.streams.attachments:
            if unit and wants_camera and attachment.name == "calibration.json":
                document = json.loads(attachment.data.rstrip(b"\0"))
                camera = kinect.calibration(document, (stream.width, stream.height)).camera
        for frame in containers.decoded(container, stream):
            yield partial(Stored, frame.to_ndarray(), unit=unit, camera=camera, time=frame.time)


def _title(stream: Any) -> str:
    return str(stream.metadata.get("title", stream.index))


def _choose(container: Any, wanted: str | None) -> Any:
    grey = [s for s in container.streams.video if s.format is not None and s.format.name.startswith("gray16")]
    if not any(stream.format for stream in container.streams.video):
        raise EdgelError("truncated or damaged: it has no frames")
    if not grey:
        raise EdgelError("this is an ordinary video, with no 16-bit depth track")
    named = [stream for stream in grey if _title(stream).lower() == (wanted or "depth").lower()]
    if named or (wanted is None and len(grey) == 1 and _title(grey[0]) != "IR"):
        return (named or grey)[0]
    raise EdgelError(
        f"choose the depth track as the topic. The 16-bit tracks are: {', '.join(map(_title, grey))}"
    )
