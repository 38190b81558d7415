"""The command that follows objects through a video."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from edgel.cli import options
from edgel.cli.console import Failures, counted, progress, say, say_read_as_photograph
from edgel.cli.find import describe_search
from edgel.cli.kernels import prepare_kernels
from edgel.errors import EdgelError

if TYPE_CHECKING:
    from edgel.batch.inputs import Reader, Source
    from edgel.shape.matches import Matches

_JSON_SUFFIXES = (".jsonl", ".json", ".ndjson")


def track(
    model: options.ModelFile,
    frames: Annotated[
        list[Path],
        Argument(metavar="FRAMES...", help="A video, a recording, or a folder or pattern of frames."),
    ],
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="MOTChallenge .csv or .txt, or .jsonl. By default, rows go to stdout."),
    ] = None,
    json: options.Json = False,
    video: Annotated[Path | None, Option(help="Also save the frames with the tracks drawn on them.")] = None,
    scales: options.Scales = None,
    angles: options.Angles = None,
    min_score: options.MinScore = None,
    region: options.Region = None,
    polarity: options.Polarity = "ignore",
    depth: options.Depth = False,
    unit: options.Unit = None,
    camera: options.Camera = None,
    kind: options.Kind = None,
    topic: options.Topic = None,
    threads: options.Threads = None,
) -> None:
    """Follow objects of a learned shape through a video.

    To follow one object from a box, learn it first: edgel learn VIDEO --box X,Y,W,H -o MODEL
    """
    from edgel.batch.names import check_not_a_frame, check_outputs
    from edgel.batch.tasks import may_be_depth
    from edgel.draw.overlays import matches_picture
    from edgel.io.video import VIDEO_SUFFIXES, VideoWriter
    from edgel.shape.model import load_model
    from edgel.tracking.tracker import Tracker

    if output is not None and video is None and output.suffix.lower() in VIDEO_SUFFIXES:
        output, video = None, output
    check_not_a_frame(output, "name it such as tracks.csv, or draw with --video")
    prepare_kernels()
    shape, reader = load_model(model), options.reader(depth, unit, camera, kind, topic)
    search = options.search(scales, angles, region, polarity, min_score=min_score)
    tracker = Tracker(shape, threads=threads, **search)
    sources = reader.sources(frames)
    check_outputs([output, video], [model, camera, *(source.path for source in sources)])
    failures = Failures()
    images = _readable(reader, sources, failures)
    # An earlier output is not touched until there is a frame to put in its place.
    if (first := next(images, None)) is None:
        raise typer.Exit(1)
    say(f"{model}: {describe_search(shape, first[1].shape[1::-1], search)}")
    if may_be_depth(first[1]):
        say_read_as_photograph(sources[0].path)
    newest = done = 0
    with ExitStack() as stack:
        film = None if video is None else stack.enter_context(VideoWriter(video, *_rate(sources[0])))
        write = _row_writer(stack, output, json)
        update = stack.enter_context(progress("Frames", sum(source.count for source in sources)))
        for index, image in chain([first], images):
            matches = tracker.update(image)
            write(index, matches)
            if film is not None:
                film.write(matches_picture(image, matches))
            newest, done = max([newest, *matches.track_id.tolist()]), done + 1
            update(index + 1)
    say(f"{counted(done, 'frame')} done; {failures.count:,} failed; {counted(newest, 'track')}.")
    if failures.count:
        raise typer.Exit(1)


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


def _rate(source: "Source") -> tuple[float, ...]:
    from edgel.io.video import read_video

    if source.form != "video":
        return ()
    with closing(read_video(source.path)) as video:
        return (video.rate,)


def _row_writer(stack: ExitStack, output: Path | None, json: bool) -> Callable[[int, "Matches"], None]:
    from edgel.batch.tasks import record
    from edgel.io.results import JsonLinesWriter, MotWriter, json_line, mot_line

    json = json or (output is not None and output.suffix.lower() in _JSON_SUFFIXES)
    file: Any = (
        None if output is None else stack.enter_context((JsonLinesWriter if json else MotWriter)(output))
    )

    def write(index: int, matches: "Matches") -> None:
        # Frames count from 1 in both formats, as MOTChallenge has it.
        rows: list[Any] = [
            {"frame": index + 1, **record(m)} if json else (m.track_id, m.box, m.score) for m in matches
        ]
        if file is None:
            for row in rows:
                print(json_line(row) if json else mot_line(index, *row), flush=True)
        elif json:
            file.write(rows)
        else:
            file.write(index, rows)

    return write
