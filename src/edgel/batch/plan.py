"""Which frames a command reads, and which files it writes for each."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from edgel.atomic import PARTIAL_PREFIX
from edgel.batch.inputs import FRAME_SUFFIXES, Frame, Reader, Source
from edgel.batch.jobs import Job
from edgel.batch.journal import file_stamp
from edgel.batch.names import check_outputs, output_names
from edgel.errors import EdgelError
from edgel.io.companions import Companions

_FILE_SUFFIXES = FRAME_SUFFIXES | {".ply"}


@dataclass(frozen=True)
class Target:
    """Where one sort of output goes: a file, or a folder of files with ``suffix`` (None: the input's own)."""

    path: Path | None
    suffix: str | None = ".png"


class Plan:
    """A command's jobs. Building it checks the outputs, so that a refusal comes before any work.

    Args:
        targets: By role, the outputs of each frame.
        also_read, also_written: The command's other files, which must not clash with these.
        colors: Pictures that go with the frames.
    """

    def __init__(
        self,
        names: Sequence[Path],
        reader: Reader,
        targets: Mapping[str, Target],
        also_read: Sequence[Path | str | None] = (),
        also_written: Sequence[Path | None] = (),
        colors: Path | None = None,
    ) -> None:
        self._reader, self._sources = reader, reader.sources(names)
        if len(self._sources) == 1 and self._sources[0].error is not None:
            raise EdgelError(self._sources[0].error)
        self.count = sum(source.count for source in self._sources)
        self.single = len(self._sources) == 1 and self.count == 1
        self._names = output_names([source.path for source in self._sources])
        self._colors = None if colors is None else Companions(colors)
        self._camera = Path(reader.camera) if reader.camera and Path(reader.camera).is_file() else None
        self._targets = {role: (t.path, t.suffix) for role, t in targets.items() if t.path is not None}
        self.folders = [path for path, _ in self._targets.values() if self._is_folder(path, names)]
        inputs = [*(source.path for source in self._sources), *(self._colors.files if self._colors else ())]
        self._check_folders(inputs)
        check_outputs(chain(also_written, self._first_outputs()), [*inputs, self._camera, *also_read])
        self._leftovers = [file for folder in self.folders for file in folder.rglob(f"{PARTIAL_PREFIX}*")]

    def jobs(self) -> Iterator[Job]:
        """Each frame's job, made only when it is asked for."""
        for source, name in zip(self._sources, self._names, strict=True):
            suffixes = self._suffixes(source)
            for frame in self._reader.frames(source):
                try:
                    yield self._job(frame, self._outputs(name, frame.index, suffixes))
                except (EdgelError, OSError) as error:
                    yield Job(frame.label, {}, {}, error=str(error))

    def tidy(self) -> None:
        """Delete the half-written files that a killed run left, and that no live run has since finished."""
        for file in self._leftovers:
            with suppress(OSError):
                file.unlink()

    def _job(self, frame: Frame, outputs: dict[str, Path]) -> Job:
        if frame.error is not None:
            raise EdgelError(frame.error)
        path = frame.source.path
        others = {} if self._camera is None else {"camera": self._camera}
        if self._colors is not None:
            others["colors"] = self._colors.of(path.stem if frame.index is None else f"{frame.index:06d}")
        files = [*(sorted(path.iterdir()) if path.is_dir() else [path]), *others.values()]
        stamp = file_stamp(file for file in files if file.exists())
        return Job(frame.label, {"frame": frame.content, **others}, outputs, stamp)

    def _is_folder(self, target: Path, names: Sequence[Path]) -> bool:
        if str(target) == "-":
            return False
        if target.is_dir() or not target.suffix:
            return True
        named_outright = self.single and self._sources[0].path in names
        if not named_outright and target.suffix.lower() not in _FILE_SUFFIXES:
            return True
        if not self.single:
            raise EdgelError(f"{target}: there are {self.count} frames, so give a folder for the output")
        return False

    def _check_folders(self, inputs: Sequence[Path]) -> None:
        """Outputs take their inputs' names, so beside them they could replace a frame's colour picture."""
        homes = {parent.resolve() for parent in {path.parent for path in inputs}}
        mirrored = {Path(name).parent for name in self._names}
        for folder in self.folders:
            nearest = next(place for place in (folder, *folder.parents) if place.exists())
            if not nearest.is_dir():
                raise EdgelError(f"{nearest}: cannot write: it is not a folder")
            for place in (folder / inner for inner in mirrored):
                if place.resolve() in homes:
                    raise EdgelError(
                        f"{place}: outputs could overwrite the inputs here: choose another folder"
                    )

    def _first_outputs(self) -> Iterator[Path]:
        for source, name in zip(self._sources, self._names, strict=True):
            index = None if source.form == "file" else 0
            yield from self._outputs(name, index, self._suffixes(source)).values()

    def _outputs(self, name: str, index: int | None, suffixes: Mapping[str, str]) -> dict[str, Path]:
        if index is not None:
            name = f"{index:06d}" if len(self._sources) == 1 else f"{name}/{index:06d}"
        return {
            role: path / f"{name}{suffixes[role]}" if path in self.folders else path
            for role, (path, _) in self._targets.items()
        }

    def _suffixes(self, source: Source) -> dict[str, str]:
        return {role: suffix or self._own_suffix(source) for role, (_, suffix) in self._targets.items()}

    def _own_suffix(self, source: Source) -> str:
        """The input's suffix. A recording's frames are saved in a format that holds their values exactly."""
        if source.form == "file":
            return source.path.suffix
        with suppress(EdgelError, StopIteration):
            z = next(self._reader.images([source.path]))
            if z.unit != 1 and z.unit is not None:
                return ".png"
        return ".tiff"
