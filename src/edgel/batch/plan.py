"""Which frames a command reads, and which files it writes for each."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

from edgel.atomic import remove_abandoned
from edgel.batch.colors import ColorFolder
from edgel.batch.inputs import FRAME_SUFFIXES, InputFrame, Reader, Source
from edgel.batch.jobs import Job, Task
from edgel.batch.journal import FOLDER, Journal, check_replaceable, file_stamp, has_record
from edgel.batch.names import output_names
from edgel.batch.outputs import Output, check_distinct, check_outputs
from edgel.errors import EdgelError

_FILE_SUFFIXES = FRAME_SUFFIXES | {".ply"}


class Plan:
    """A command's jobs. Building it checks the outputs, so that a refusal comes before any work.

    Args:
        outputs: By role, the outputs of each frame.
        results: The files that gather what all the frames gave.
        also_read: The command's other inputs, which no output may replace.
        color: The picture that goes with the frame, or a folder of them.
        overwrite: Whether outputs may replace files that are not edgel's own.

    Attributes:
        skipped: How many of the files that ``names`` stand for are outputs of an earlier run.
    """

    def __init__(
        self,
        names: Sequence[Path],
        reader: Reader,
        outputs: Mapping[str, Output],
        *,
        results: Sequence[Output] = (),
        also_read: Sequence[Path | str | None] = (),
        color: Path | None = None,
        overwrite: bool = False,
    ) -> None:
        self._reader, self._outputs, self._color, self._overwrite = reader, outputs, color, overwrite
        self._paths = {role: output.path for role, output in outputs.items() if output.path is not None}
        self._results = [output.path for output in results if output.path is not None]
        found = reader.sources(names)
        self.sources = _without_earlier_outputs(found, list(self._paths.values())) or found
        self.skipped = len(found) - len(self.sources)
        if len(self.sources) == 1 and self.sources[0].error is not None:
            raise EdgelError(self.sources[0].error)
        self.count = sum(source.count for source in self.sources)
        self.single = len(self.sources) == 1 and self.count == 1
        self._names = output_names([source.path for source in self.sources])
        self._camera = Path(reader.camera) if reader.camera and Path(reader.camera).is_file() else None
        self._color_folders = self._find_colors()
        self._folders = {role: path for role, path in self._paths.items() if self._is_folder(path, names)}
        self._check(results, also_read)

    def jobs(self) -> Iterator[Job]:
        """Each frame's job, made only when it is asked for."""
        for source, name in zip(self.sources, self._names, strict=True):
            suffixes = self._suffixes(source)
            for frame in self._reader.frames(source):
                try:
                    yield self._job(frame, self._frame_name(name, frame.index), suffixes)
                except (EdgelError, OSError) as error:
                    yield Job(frame.label, {}, {}, error=str(error))

    def journal(self, task: Task) -> Journal:
        """The records of running ``task`` on these frames."""
        kinds = {role: self._outputs[role].kind for role in self._folders}
        home = self._results[0].parent if self._results and not self.single else None
        return Journal(task, kinds, home, self._overwrite)

    def _job(self, frame: InputFrame, name: str, suffixes: Mapping[str, str]) -> Job:
        if frame.error is not None:
            raise EdgelError(frame.error)
        path = frame.source.path
        others = {} if self._camera is None else {"camera": self._camera}
        if self._color_folders:
            stem = path.stem if frame.index is None else Path(name).name
            others["color"] = self._color_folders[Path(name).parent].of(stem)
        elif self._color is not None:
            others["color"] = self._color
        files = [*(sorted(path.iterdir()) if path.is_dir() else [path]), *others.values()]
        stamp = file_stamp(file for file in files if file.exists())
        return Job(frame.label, {"frame": frame.content, **others}, self._files(name, suffixes), stamp)

    def _find_colors(self) -> dict[Path, ColorFolder]:
        """Frames of one name in several folders have their pictures in subfolders, named as outputs are."""
        if self._color is None:
            return {}
        if not self._color.exists():
            raise EdgelError(f"{self._color}: no such file or folder")
        frames = {source.path.resolve() for source in self.sources}
        if self._color.resolve() in frames:
            raise EdgelError(f"{self._color}: --color names the depth frame itself")
        if not self._color.is_dir():
            if self.single:
                return {}
            raise EdgelError(f"{self._color}: there are {self.count} frames, so give --color a folder")
        inner = {Path(name).parent for name in self._first_names()}
        folders = {place: ColorFolder(self._color / place, frames) for place in inner}
        if not any(folder.files for folder in folders.values()):
            raise EdgelError(f"{self._color / min(inner)}: there are no pictures here for --color")
        return folders

    def _is_folder(self, target: Path, names: Sequence[Path]) -> bool:
        if str(target) == "-":
            return False
        if target.is_dir() or not target.suffix:
            return True
        named_outright = self.single and self.sources[0].path in names
        if not named_outright and target.suffix.lower() not in _FILE_SUFFIXES:
            return True
        if not self.single:
            raise EdgelError(f"{target}: there are {self.count} frames, so give a folder for the output")
        return False

    def _check(self, results: Sequence[Output], also_read: Sequence[Path | str | None]) -> None:
        colors = (file for folder in self._color_folders.values() for file in folder.files)
        frames = [*(source.path for source in self.sources), *colors]
        inputs = [*frames, self._color, self._camera, *also_read]
        places = self._check_folders(frames)
        first_files = (path for files in self._planned(first_only=True) for path in files.values())
        check_distinct(chain(self._results, first_files), inputs)
        named = [output for role, output in self._outputs.items() if role not in self._folders]
        check_outputs([*named, *results], inputs, self._overwrite)
        if not self._overwrite and any(place.exists() for place in places):
            for files in self._planned(first_only=False):
                for role in self._folders:
                    check_replaceable(files[role], self._outputs[role].kind)
        for place in places:
            remove_abandoned(place)
        for place in {*places, *(path.parent for path in self._results)}:
            remove_abandoned(place / FOLDER)

    def _check_folders(self, inputs: Sequence[Path]) -> list[Path]:
        """All the folders that get outputs. Beside the inputs, those would be mistaken for frames."""
        homes = {parent.resolve() for parent in {path.parent for path in inputs}}
        mirrored = {Path(name).parent for name in self._first_names()}
        for folder in self._folders.values():
            nearest = next(place for place in (folder, *folder.parents) if os.path.lexists(place))
            if not nearest.is_dir():
                raise EdgelError(f"{nearest}: cannot write: it is not a folder")
        places = [folder / inner for folder in self._folders.values() for inner in mirrored]
        for place in places:
            if place.resolve() in homes:
                raise EdgelError(f"{place}: outputs could overwrite the inputs here: choose another folder")
        return places

    def _first_names(self) -> Iterator[str]:
        for source, name in zip(self.sources, self._names, strict=True):
            yield self._frame_name(name, None if source.form == "file" else 0)

    def _planned(self, first_only: bool) -> Iterator[dict[str, Path]]:
        """The outputs of each frame that the sources' headers promise, or of each source's first."""
        for source, name in zip(self.sources, self._names, strict=True):
            suffixes = self._suffixes(source)
            for index in [None] if source.form == "file" else range(1 if first_only else source.count):
                yield self._files(self._frame_name(name, index), suffixes)

    def _frame_name(self, name: str, index: int | None) -> str:
        if index is None:
            return name
        return f"{index:06d}" if len(self.sources) == 1 else f"{name}/{index:06d}"

    def _files(self, name: str, suffixes: Mapping[str, str]) -> dict[str, Path]:
        return {
            role: path / f"{name}{suffixes[role]}" if role in self._folders else path
            for role, path in self._paths.items()
        }

    def _suffixes(self, source: Source) -> dict[str, str]:
        return {role: self._outputs[role].suffix or self._own_suffix(source) for role in self._folders}

    def _own_suffix(self, source: Source) -> str:
        """The input's suffix. A recording's frames are saved in a format that holds their values exactly."""
        if source.form == "file":
            return source.path.suffix
        with suppress(EdgelError, StopIteration):
            z = next(self._reader.images([source.path]))
            if z.unit != 1 and z.unit is not None:
                return ".png"
        return ".tiff"


def _without_earlier_outputs(sources: list[Source], folders: list[Path]) -> list[Source]:
    """A pattern such as ``data/**/*`` also matches what the same command wrote to ``data/cleaned``."""
    roots = {Path(os.path.realpath(folder)) for folder in folders}
    parents = {parent: parent.resolve() for parent in {source.path.parent for source in sources}}
    inside = {parent for parent, real in parents.items() if roots & {real, *real.parents}}
    return [s for s in sources if s.path.parent not in inside or not has_record(s.path)]
