"""Files, folders, patterns, recordings and videos, as one stream of frames."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from edgel.batch.jobs import Inputs
from edgel.errors import EdgelError
from edgel.io.depth import DEPTH_SUFFIXES, read_depth
from edgel.io.folders import expand
from edgel.io.guard import naming
from edgel.io.photos import IMAGE_SUFFIXES, read_image
from edgel.io.recordings import RECORDING_SUFFIXES, is_recording, read_recording
from edgel.io.video import VIDEO_SUFFIXES, read_video

FRAME_SUFFIXES = frozenset((*DEPTH_SUFFIXES, *RECORDING_SUFFIXES, *IMAGE_SUFFIXES, *VIDEO_SUFFIXES))
DEPTH_ONLY_SUFFIXES = (".pfm", ".exr", ".dpt", ".pcd", ".npz")


@dataclass(frozen=True, slots=True)
class Source:
    """A file of ``count`` frames. ``form`` is ``file``, ``recording`` or ``video``."""

    path: Path
    form: str = "file"
    count: int = 1
    error: str | None = None


@dataclass(frozen=True)
class InputFrame:
    """One frame of a source, not yet decoded where that can wait. :meth:`Reader.load` takes ``content``."""

    source: Source
    index: int | None
    content: Any = None
    error: str | None = None

    @property
    def label(self) -> str:
        """What messages call it."""
        return str(self.source.path) if self.index is None else f"{self.source.path}: frame {self.index}"


@dataclass(frozen=True)
class Reader:
    """How a command's inputs are read: as depth or as photographs, and with ``read_depth``'s settings."""

    depth: bool = True
    unit: float | None = None
    camera: str | None = None
    kind: str | None = None
    topic: str | None = None

    def sources(self, names: Sequence[Path]) -> list[Source]:
        """What the names stand for, each once. One that cannot be opened is a source with an error."""
        found: dict[Path, Source] = {}
        for name in names:
            try:
                paths = self._paths(name)
            except EdgelError as error:
                found[name] = Source(name, error=str(error))
                continue
            found |= {path: self._source(path) for path in paths}
        return list(found.values())

    def frames(self, source: Source) -> Iterator[InputFrame]:
        """A source's frames. If it breaks off, the last one holds the error."""
        if source.form == "file":
            yield InputFrame(source, None, source.path, source.error)
            return
        index = -1
        try:
            with closing(self._open(source.path, source.form)) as stream:
                for index, content in enumerate(stream if source.form == "video" else stream.deferred()):
                    yield InputFrame(source, index, content)
        except EdgelError as error:
            yield InputFrame(source, None, error=f"{error} (after {index + 1} frames)")

    def images(self, names: Sequence[Path]) -> Iterator[Any]:
        """Every frame, decoded, for work that needs all of them: the first error ends it."""
        for source in self.sources(names):
            for frame in self.frames(source):
                if frame.error is not None:
                    raise EdgelError(frame.error)
                yield self.load(frame.content)

    def load(self, content: Any) -> Any:
        """A frame's content as a ``DepthImage`` or a photograph."""
        if not isinstance(content, Path):
            return content() if callable(content) else content
        if self.depth or content.suffix.lower() in DEPTH_ONLY_SUFFIXES:
            return read_depth(content, self.unit, self.camera, self.kind)
        return read_image(content)

    def frame_of(self, inputs: Inputs) -> Any:
        """A job's frame. On a cluster, the camera file is the copy that came with it."""
        reader = replace(self, camera=str(inputs["camera"])) if "camera" in inputs else self
        return reader.load(inputs["frame"])

    def doubt(self, image: Any) -> str | None:
        """What to tell the user of a frame that was read as a photograph, if that may be a surprise."""
        if not isinstance(image, np.ndarray):
            return None
        # Depth read as a photograph gives poor results and no error.
        advice = ["If it is depth, give --depth."] * (image.ndim == 2 and image.dtype != np.uint8)
        if self.camera is not None:
            advice.append("--camera is used for depth only: to correct a lens, see 'edgel plane'.")
        return " ".join(["read as a photograph.", *advice]) if advice else None

    def check_points(self, sources: Sequence[Source]) -> None:
        """Refuse frames that give no points in metres, judging by the first that can be read."""
        for frame in chain.from_iterable(map(self.frames, sources)):
            try:
                depth = None if frame.error else self.load(frame.content)
            except EdgelError:
                continue
            if depth is not None:
                with naming(frame.label):
                    depth.points()
                return

    def _paths(self, name: Path) -> list[Path]:
        if is_recording(name) and name.exists():
            return [name]
        if not self.depth:
            try:
                return expand(name, (*IMAGE_SUFFIXES, *VIDEO_SUFFIXES))
            except EdgelError:
                # With no photographs there, files that can only be depth need no --depth.
                with suppress(EdgelError):
                    return expand(name, (*DEPTH_ONLY_SUFFIXES, *RECORDING_SUFFIXES))
                raise
        return expand(name, (*DEPTH_SUFFIXES, *RECORDING_SUFFIXES))

    def _source(self, path: Path) -> Source:
        is_video = not self.depth and path.suffix.lower() in VIDEO_SUFFIXES
        if not is_video and not is_recording(path):
            return Source(path)
        form = "video" if is_video else "recording"
        try:
            with closing(self._open(path, form)) as stream:
                return Source(path, form, stream.count)
        except EdgelError as error:
            return Source(path, error=str(error))

    def _open(self, path: Path, form: str) -> Any:
        if form == "video":
            return read_video(path)
        return read_recording(path, self.topic, self.unit, self.camera, self.kind)
