"""The command that searches images."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from edgel.cli import options
from edgel.cli.console import counted, printable, say, say_read_as_photograph
from edgel.errors import EdgelError

if TYPE_CHECKING:
    from edgel.shape.model import Model

_COLUMNS = ("x", "y", "angle", "scale", "score", "coverage")


def find(
    model: options.ModelFile,
    images: Annotated[
        list[Path],
        Argument(metavar="IMAGES...", help="Files, folders, quoted patterns, videos or recordings."),
    ],
    json: options.Json = False,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            help="Also save the matches as JSON Lines. A picture's name is taken as --overlay.",
        ),
    ] = None,
    overlay: Annotated[
        Path | None, Option(help="Draw each match's outline on the image. For several images, a folder.")
    ] = None,
    coco: Annotated[Path | None, Option(help="Also save the matches as COCO results.")] = None,
    ids: Annotated[
        Path | None, Option(help="COCO labels that give --coco its image and category ids.")
    ] = None,
    category: options.Category = None,
    outline: Annotated[bool, Option("--outline", help="Put each match's outline in the JSON.")] = False,
    also: Annotated[
        list[Path] | None, Option(metavar="MODEL", help="Another model to search for in the same pass.")
    ] = None,
    scales: options.Scales = None,
    angles: options.Angles = None,
    min_score: options.MinScore = None,
    limit: Annotated[int | None, Option(min=1, help="The most matches in each image.")] = None,
    region: options.Region = None,
    polarity: options.Polarity = "ignore",
    depth: options.Depth = False,
    unit: options.Unit = None,
    camera: options.Camera = None,
    kind: options.Kind = None,
    topic: options.Topic = None,
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Find a learned shape: its position, angle, scale and score."""
    from edgel.atomic import atomic_path
    from edgel.batch.names import check_not_a_frame
    from edgel.batch.plan import Plan, Target
    from edgel.batch.tasks import FindTask
    from edgel.cli.batches import Run
    from edgel.io.photos import IMAGE_SUFFIXES
    from edgel.io.results import JsonLinesWriter, json_line, write_coco_results
    from edgel.shape.model import load_model

    if output is not None and overlay is None and output.suffix.lower() in IMAGE_SUFFIXES:
        output, overlay = None, output
    for data in (output, coco):
        check_not_a_frame(data, "name it such as matches.jsonl, or draw with --overlay")
    if output is not None and output.suffix.lower() == ".csv":
        raise EdgelError(f"{output}: matches are saved as JSON Lines: name it .jsonl")
    files = [model, *(also or ())]
    models = tuple(map(load_model, files))
    search = options.search(scales, angles, region, polarity, min_score=min_score, limit=limit)
    # Wrong options are refused once, here, and not for every image.
    models[0].plan((1, 1), **search)
    reader = options.reader(depth, unit, camera, kind, topic)
    plan = Plan(images, reader, {"overlay": Target(overlay)}, [*files, ids], [output, coco])
    numbering = _CocoIds(ids, category)
    run = Run(plan, FindTask(reader, models, search, outline), threads, scheduler, output or coco)

    def matches(rows: JsonLinesWriter | None) -> Iterator[dict[str, Any]]:
        total = 0
        for index, (label, result) in enumerate(run):
            if index == 0:
                for file, each in zip(files, models, strict=True):
                    say(f"{file}: {describe_search(each, (result['width'], result['height']), search)}")
                if result["may_be_depth"]:
                    say_read_as_photograph(label)
            found = [{"image": label, **match} for match in result["matches"]]
            if rows is not None:
                rows.write(found)
            for match in found:
                print(json_line(match) if json else _row(match, files, header=total == 0), flush=True)
                total += 1
                yield match
        advice = (
            "" if total or min_score is not None else " --min-score 0 --limit 5 lists the best candidates."
        )
        say(f"{counted(total, 'match', 'matches')}.{advice}")

    with ExitStack() as stack:
        scratch = None if output is None else stack.enter_context(atomic_path(output))
        stream = matches(None if scratch is None else stack.enter_context(JsonLinesWriter(scratch)))
        if coco is not None:
            write_coco_results(coco, map(numbering.result, stream))
        for _ in stream:
            pass
    run.finish()


def describe_search(model: "Model", size: tuple[int, int], search: dict[str, Any]) -> str:
    """The ranges that are searched, defaults included."""
    plan = model.plan(size, **search)
    (small, large), (low, high) = plan.scales, plan.angles
    angles = "every angle" if high - low >= 360 else f"angles {low:.4g} to {high:.4g}"
    mirrored = ", mirrored too" if model.mirror else ""
    scales = f"scales {small:.3g} to {large:.3g}"
    return f"searching {scales} and {angles}{mirrored}, scores from {plan.min_score:.2f}."


def _row(match: dict[str, Any], models: list[Path], header: bool) -> str:
    notes = [match["image"]]
    notes += [str(models[match["model"]])] if len(models) > 1 else []
    notes += ["mirrored"] if match["mirrored"] else []
    row = " ".join(f"{match[name]:9.3f}" for name in _COLUMNS) + "  " + printable("  ".join(notes))
    return " ".join(f"{name:>9}" for name in _COLUMNS) + f"  image\n{row}" if header else row


class _CocoIds:
    """Image and category ids from COCO labels. Without them, an image's id is its name."""

    def __init__(self, labels: Path | None, category: str | None) -> None:
        from edgel.io.labels import read_labels

        labelled = [] if labels is None else read_labels(labels, category=category)
        self._labels = labels
        self._images = {image.path.resolve(): image.id for image in labelled}
        ids = (one.category_id for image in labelled for one in image.objects if one.category_id is not None)
        self._category = next(ids, 1)

    def result(self, match: dict[str, Any]) -> dict[str, Any]:
        path = Path(match["image"])
        name = path.stem if path.is_file() else match["image"]
        image: Any = int(name) if name.isdecimal() else name
        if self._labels is not None and (image := self._images.get(path.resolve())) is None:
            raise EdgelError(f"{path}: this image has no id in {self._labels}")
        category = self._category + match["model"]
        return {"image_id": image, "category_id": category, "bbox": match["box"], "score": match["score"]}
