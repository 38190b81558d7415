"""Video containers, opened and decoded by FFmpeg through PyAV."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgel.errors import EdgelError
from edgel.extras import require
from edgel.limits import MAX_PIXELS, check_pixels

USUAL_RATE = 25.0
# Only containers that hold their own frames: a playlist can name other files and addresses.
_LOCAL_ONLY = {
    "protocol_whitelist": "file",
    "format_whitelist": "mov,matroska,avi,mpeg,mpegts,mpegvideo,asf,flv,gif",
}
# Headers may overstate the length a little, through rounding or a longer sound track.
_LEAST_SHARE = 0.9
# Resizing to an even size leaves a pixel aspect this near 1, which is not worth the blur of resampling.
_NEARLY_SQUARE = 0.005


def open_container(path: Path) -> Any:
    """A local file opened by FFmpeg, whatever its name or its contents say."""
    av = require("av", "video")
    options = {"max_pixels": str(MAX_PIXELS)}
    try:
        return av.open(
            f"file:{path.absolute()}",
            options=options,
            container_options=_LOCAL_ONLY,
            metadata_errors="replace",
        )
    except av.FFmpegError as error:
        raise EdgelError("truncated, damaged or not a video") from error


def frame_rate(stream: Any) -> float:
    """Frames a second."""
    return float(stream.average_rate or stream.guessed_rate or USUAL_RATE)


def frame_count(container: Any, stream: Any) -> int:
    """From the header, without reading the frames."""
    if not stream.frames:
        return round(_length(container) * frame_rate(stream))
    # An edit list, which a cut without recoding leaves, hides frames that the header still counts.
    if "mov" in container.format.name:
        shown = sum(not entry.is_discard for entry in stream.index_entries)
        if 0 < shown < len(stream.index_entries):
            return shown
    return int(stream.frames)


def decoded(container: Any, stream: Any) -> Iterator[Any]:
    """The stream's frames, then an error if they stopped well short of what the header promised."""
    check_pixels(stream.width, stream.height)
    stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
    promised, start = frame_count(container, stream), (container.start_time or 0) / 1e6
    reached, count = 0.0, 0
    for packet in container.demux():
        if packet.pts is not None:
            reached = max(reached, float((packet.pts + (packet.duration or 0)) * packet.time_base) - start)
        if packet.stream.index == stream.index:
            for frame in packet.decode():
                count += 1
                yield frame
    if count == 0 or max(count, reached * frame_rate(stream)) < _LEAST_SHARE * promised - 1:
        raise EdgelError(f"truncated: it ends after {count} of {promised} frames")


def pixel_aspect(stream: Any) -> float:
    """A stored pixel's width over its height."""
    aspect = float(stream.sample_aspect_ratio or 1)
    return aspect if abs(aspect - 1) > _NEARLY_SQUARE else 1.0


def displayed(frame: Any, aspect: float) -> NDArray[np.uint8]:
    """(H, W, 3) RGB with square pixels, turned and mirrored by the display matrix in quarter turns."""
    width = round(frame.width * aspect)
    check_pixels(width, frame.height)
    pixels = frame.to_ndarray(format="rgb24", width=width, interpolation=None if aspect == 1 else "BICUBIC")
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return pixels
    # A stored pixel (x, y) is shown at (ax + cy, bx + dy).
    (a, b, _), (c, d, _), _ = np.frombuffer(bytes(matrix), np.int32).reshape(3, 3).tolist()
    across, down = (a, d) if abs(a) >= abs(b) else (c, b)
    pixels = pixels if abs(a) >= abs(b) else pixels.swapaxes(0, 1)
    return np.ascontiguousarray(pixels[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1])


def _length(container: Any) -> float:
    """Seconds. FFmpeg's Matroska duration is the time of the end, wherever the start may be."""
    length, start = (container.duration or 0) / 1e6, (container.start_time or 0) / 1e6
    is_end = container.format.name.startswith("matroska") and 0 < start < length
    return float(length - start if is_end else length)
