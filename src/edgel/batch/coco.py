"""The ids under which matches are saved as COCO results."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from edgel.batch.inputs import Source
from edgel.batch.names import output_names
from edgel.errors import EdgelError
from edgel.io.folders import folded
from edgel.io.guard import reading


class CocoIds:
    """Image and category ids, from COCO labels if there are any. Building it checks that all can be had.

    Without labels, an image's id is its number or its name, and the models count from 1.

    Args:
        categories: Each model's category, by name or id. By default, the one that its file is named after.
    """

    def __init__(
        self,
        sources: Sequence[Source],
        models: Sequence[Path],
        labels: Path | None,
        categories: Sequence[str],
    ) -> None:
        files = [source.path for source in sources if source.form == "file" and source.error is None]
        if labels is None:
            if categories:
                raise EdgelError("--category chooses from the labels of --ids: give that too")
            self._images, self._categories = _own_ids(files), list(range(1, len(models) + 1))
            return
        names, known = _read_ids(labels)
        self._categories = _category_ids(labels, names, models, categories)
        for source in sources:
            if source.error is None and source.path.resolve() not in known:
                raise EdgelError(f"{source.path}: this image has no id in {labels}")
        self._images = {str(file): known[file.resolve()] for file in files}

    def result(self, match: Mapping[str, Any]) -> dict[str, Any]:
        """A row of ``find``'s JSON as a COCO result. A video's frame has its label for an id."""
        return {
            "image_id": self._images.get(match["image"], match["image"]),
            "category_id": self._categories[match["model"]],
            "bbox": match["box"],
            "score": match["score"],
        }


def _own_ids(files: list[Path]) -> dict[str, Any]:
    """Numbers where the names are numbers, unless two would be the same, as for 7.png and 007.png."""
    names = output_names(files)
    ids: Sequence[object] = [int(name) if name.isdecimal() else name for name in names]
    return dict(zip(map(str, files), ids if len(set(ids)) == len(ids) else names, strict=True))


def _read_ids(labels: Path) -> tuple[dict[int, str], dict[Path, Any]]:
    """The categories' names by id, and the images' ids. Test sets have no annotations, so none are read."""
    from edgel.io.labels import coco

    with reading(labels, "COCO labels") as file:
        document = json.loads(file.read_bytes())
        names = {one["id"]: str(one["name"]) for one in document["categories"]}
        images = coco.read(document | {"annotations": []}, file, None)
        return names, {image.path.resolve(): image.id for image in images}


def _category_ids(
    labels: Path, names: dict[int, str], models: Sequence[Path], chosen: Sequence[str]
) -> list[int]:
    ids = {str(key): key for key in names} | {folded(name): key for key, name in names.items()}
    listing = ", ".join(names.values())
    if chosen:
        if len(chosen) != len(models):
            raise EdgelError(f"give --category once for each model, in their order: {labels} has {listing}")
        if unknown := [name for name in chosen if folded(name) not in ids]:
            raise EdgelError(f"{labels}: there is no category {unknown[0]!r}: choose from {listing}")
        return [ids[folded(name)] for name in chosen]
    if len(names) == 1:
        return list(names) * len(models)
    named = [ids.get(folded(model.stem)) for model in models]
    others = [key for key in names if key not in named]
    if None in named and named.count(None) != len(others):
        raise EdgelError(f"{labels}: give --category for each model, in their order: choose from {listing}")
    return [others.pop(0) if key is None else key for key in named]
