"""Video files, through PyAV."""

from collections.abc import Generator
from contextlib import ExitStack, closing, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgel.atomic import PathLike, atomic_path
from edgel.errors import EdgelError
from edgel.extras import require
from edgel.io.formats.containers import (
    USUAL_RATE,
    decoded,
    displayed,
    frame_count,
    frame_rate,
    open_container,
    pixel_aspect,
)
from edgel.io.guard import naming, reading
from edgel.io.notices import notice
from edgel.limits import check_pixels

VIDEO_SUFFIXES = (
    ".mp4",
    ".m4v",
    ".mov",
    ".mkv",
    ".webm",
    ".avi",
    ".mpg",
    ".mpeg",
    ".ts",
    ".mts",
    ".wmv",
    ".flv",
)
_H264 = ("libx264", {"crf": "20", "preset": "veryfast"})
_ENCODERS = {
    **dict.fromkeys((".mp4", ".m4v", ".mov", ".mkv", ".avi"), _H264),
    ".webm": ("libvpx-vp9", {"crf": "30", "b": "0", "deadline": "realtime"}),
}


class Video:
    """An iterator of upright (H, W, 3) uint8 RGB frames, which holds one frame at a time.

    Attributes:
        count: The number of frames by the file's header or duration, or 0 if it has neither.
        rate: Frames a second.
    """

    def __init__(self, path: PathLike) -> None:
        self._path = path
        with reading(path, "a video") as file, open_container(file) as container:
            stream = _picture_stream(container)
            self.count, self.rate = frame_count(container, stream), frame_rate(stream)
            if (aspect := pixel_aspect(stream)) != 1:
                notice(f"{path}: frames are made {aspect:.4g} times as wide, for square pixels.")
        self._frames = _upright_frames(file)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> NDArray[np.uint8]:
        with naming(self._path, "truncated or damaged"):
            frame = next(self._frames, None)
        if frame is None:
            raise StopIteration
        return frame

    def close(self) -> None:
        """Close the file before the last frame."""
        self._frames.close()


def read_video(path: PathLike) -> Video:
    """The frames of a local video file, with their ``count`` and ``rate``."""
    return Video(path)


class VideoWriter:
    """A context manager that writes frames to a video, which appears when the block ends.

    After Ctrl-C, the frames so far make a playable file; after an error, there is no file. An odd width or
    height gains a repeated column or row, since players need even ones. ``software`` is saved as the comment.
    """

    def __init__(self, path: PathLike, rate: float = USUAL_RATE, software: str | None = None) -> None:
        self._path, self._rate, self._software = path, rate, software
        self._shape: tuple[int, ...] | None = None
        if Path(path).suffix.lower() not in _ENCODERS:
            raise EdgelError(f"{path}: a video is saved as {', '.join(_ENCODERS)}")
        if not 0.001 <= rate <= 10_000:
            raise EdgelError(f"{path}: the frame rate must be from 0.001 to 10000, not {rate}")
        self._av = require("av", "video")

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            scratch = stack.enter_context(atomic_path(self._path))
            scratch.touch()
            self._container = stack.enter_context(self._av.open(f"file:{scratch}", "w"))
            if self._software:
                self._container.metadata["comment"] = self._software
            self._closing = stack.pop_all()
        return self

    def write(self, frame: ArrayLike) -> None:
        """Add an (H, W, 3) RGB or (H, W) grey uint8 frame. All frames have one size."""
        array = np.asarray(frame)
        with naming(self._path, "cannot write"):
            if array.dtype != np.uint8 or array.ndim < 2 or array.shape[2:] not in ((), (3,)):
                raise EdgelError(
                    f"a frame is uint8 of shape (H, W) or (H, W, 3), not {array.dtype} {array.shape}"
                )
            height, width = array.shape[:2]
            if self._shape is None:
                self._start(width, height)
            elif self._shape != (height, width):
                raise EdgelError(
                    f"the video is {self._shape[1]}x{self._shape[0]}, and a frame {width}x{height}"
                )
            even = np.pad(np.atleast_3d(array), ((0, height % 2), (0, width % 2), (0, 0)), mode="edge")
            rgb = np.ascontiguousarray(np.broadcast_to(even, (*even.shape[:2], 3)))
            self._container.mux(self._stream.encode(self._av.VideoFrame.from_ndarray(rgb, "rgb24")))

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, trace: Any) -> None:
        if isinstance(error, Exception) or (error is not None and self._shape is None):
            with suppress(Exception):  # The block's own error is the one to report.
                self._closing.__exit__(kind, error, trace)
            return
        with naming(self._path, "cannot write"), self._closing:
            if self._shape is None:
                raise EdgelError("there were no frames to write")
            self._container.mux(self._stream.encode())

    def _start(self, width: int, height: int) -> None:
        check_pixels(width, height)
        codec, options = _ENCODERS[Path(self._path).suffix.lower()]
        self._stream = self._container.add_stream(
            codec, Fraction(self._rate).limit_denominator(1001), options
        )
        self._stream.width, self._stream.height = width + width % 2, height + height % 2
        self._stream.pix_fmt = "yuv420p"
        self._shape = (height, width)


def _picture_stream(container: Any) -> Any:
    stream = container.streams.best("video")
    if stream is None or stream.codec_context is None:
        raise EdgelError("the file has no video in a known codec")
    check_pixels(stream.width, stream.height)
    return stream


def _upright_frames(path: Path) -> Generator[NDArray[np.uint8], None, None]:
    with closing(open_container(path)) as container:
        stream = _picture_stream(container)
        aspect = pixel_aspect(stream)
        for frame in decoded(container, stream):
            yield displayed(frame, aspect)
