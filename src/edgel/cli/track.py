"""The command that follows objects through a video."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edgel.cli import options
from edgel.cli.command import command
from edgel.cli.console import Failures, counted, progress, say
from edgel.cli.find import describe_search, searchable_model
from edgel.errors import EdgelError

if TYPE_CHECKING:
    from edgel.batch.inputs import Reader, Source
    from edgel.shape.matches import Matches

_JSON_SUFFIXES = (".jsonl", ".json", ".ndjson")


@command()
@options.model
@options.files("frames")
@options.output("MOTChallenge .csv or .txt, or .jsonl. By default, rows go to stdout.")
@options.path("--video", help="Also save the frames with the tracks drawn on them.")
@options.search
@options.exact
@options.plane
@options.image_reader
@options.json
@options.overwrite
@options.threads
def track(
    model: Path,
    frames: Sequence[Path],
    output: Path | None,
    video: Path | None,
    search: dict[str, Any],
    exact: bool,
    plane: Path | None,
    reader: "Reader",
    json: bool,
    overwrite: bool,
    threads: int | None,
) -> None:
    """Follow objects of a learned shape through a video.

    MODEL is a file from 'edgel learn'. FRAMES are a video, a recording, or a folder or pattern of frames.

    To follow one object from a box, learn it first: edgel learn VIDEO --box X,Y,W,H -o MODEL
    """
    from edgel.batch.outputs import Output, check_outputs
    from edgel.draw.overlays import matches_picture
    from edgel.io.video import VIDEO_SUFFIXES, VideoWriter
    from edgel.signature import SOFTWARE
    from edgel.tracking.tracker import Tracker

    if output is not None and video is None and output.suffix.lower() in VIDEO_SUFFIXES:
        output, video = None, output
    search = search | {"exact": exact, "plane": options.world_plane(plane)}
    shape = searchable_model(model, search)
    tracker = Tracker(shape, threads=threads, **search)
    sources = reader.sources(frames)
    inputs = [model, plane, reader.camera, *(source.path for source in sources)]
    check_outputs([Output(output, "results", ".csv"), Output(video, "video")], inputs, overwrite)
    failures = Failures()
    images = _readable(reader, sources, failures)
    # An earlier output is not touched until there is a frame to put in its place.
    if (first := next(images, None)) is None:
        sys.exit(1)
    say(f"{model}: {describe_search(shape, first[1].shape[1::-1], search)}")
    if doubt := reader.doubt(first[1]):
        say(f"{sources[0].path}: {doubt}")
    newest = done = 0
    with ExitStack() as stack:
        # The bar is closed last: with the terminal gone that fails, which must not cost the video.
        update = stack.enter_context(progress("Frames", sum(source.count for source in sources)))
        film = None
        if video is not None:
            film = stack.enter_context(VideoWriter(video, **_rate(sources[0]), software=SOFTWARE))
        write = _row_writer(stack, output, json, model)
        for index, image in chain([first], images):
            matches = tracker.update(image)
            write(index, image, matches)
            if film is not None:
                film.write(matches_picture(image, matches))
            newest, done = max([newest, *matches.track_id.tolist()]), done + 1
            update(index + 1)
    say(f"{counted(done, 'frame')} done; {failures.count:,} failed; {counted(newest, 'track')}.")
    if failures.count:
        sys.exit(1)


def _readable(reader: "Reader", sources: list["Source"], failures: Failures) -> Iterator[tuple[int, Any]]:
    """Numbered frames of the first one's size. A bad one is reported, and keeps its number."""
    size = None
    for index, frame in enumerate(chain.from_iterable(map(reader.frames, sources))):
        try:
            if frame.error is not None:
                raise EdgelError(frame.error)
            image = reader.load(frame.content)
            size = size or image.shape[1::-1]
            if image.shape[1::-1] != size:
                raise EdgelError(f"{frame.label}: not {size[0]}x{size[1]}, as the frames before it are")
        except EdgelError as error:
            failures.add(frame.label, str(error))
        else:
            failures.end_run()
            yield index, image
    failures.end_run()


def _rate(source: "Source") -> dict[str, Any]:
    from edgel.io.video import read_video

    if source.form != "video":
        return {}
    with closing(read_video(source.path)) as video:
        return {"rate": video.rate}


def _row_writer(
    stack: ExitStack, output: Path | None, json: bool, model: Path
) -> Callable[[int, Any, "Matches"], None]:
    from edgel.batch.find import record, time_stamp
    from edgel.io.results import JsonLinesWriter, MotWriter, json_line, mot_line

    json = json or (output is not None and output.suffix.lower() in _JSON_SUFFIXES)
    file: Any = (
        None if output is None else stack.enter_context((JsonLinesWriter if json else MotWriter)(output))
    )

    def write(index: int, image: Any, matches: "Matches") -> None:
        # Frames count from 1 in both formats, as MOTChallenge has it.
        frame = {"frame": index + 1, **time_stamp(image)}
        rows: list[Any] = [
            {**frame, **record(m), "model_file": model} if json else (m.track_id, m.box, m.score, m.world)
            for m in matches
        ]
        if file is None:
            for row in rows:
                print(json_line(row) if json else mot_line(index, *row), flush=True)
        elif json:
            file.write(rows)
        else:
            file.write(index, rows)

    return write
