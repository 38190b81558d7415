"""Pascal VOC's XML, one file an image."""

from pathlib import Path
from xml.etree import ElementTree

from edgel.errors import EdgelError
from edgel.io.guard import reading
from edgel.io.labels.locate import Pictures
from edgel.io.labels.objects import LabelledImage, LabelledObject, placed, turned_bounds


def read(path: Path, pictures: Pictures) -> LabelledImage:
    """One image's objects."""
    with reading(path, "a Pascal VOC file"):
        root = ElementTree.fromstring(path.read_bytes().lstrip(b" \t\r\n"))
        for element in root.iter():
            element.tag = element.tag.lower()
        if root.tag != "annotation":
            raise EdgelError(f"not a Pascal VOC file: it holds <{root.tag}>, not <annotation>")
        # Files are renamed in pairs, and the name inside goes stale.
        image = pictures.get(path.stem) or pictures.find(_text(root, "filename"), path.stem)
        objects = [_object(element) for element in root.iterfind("object")]
        return LabelledImage(
            image,
            placed(image, objects, _text(root, "size/width"), _text(root, "size/height")),
            format="Pascal VOC",
        )


def _text(element: ElementTree.Element, name: str) -> str:
    return element.findtext(name, "").strip()


def _object(element: ElementTree.Element) -> LabelledObject:
    sides = [_text(element, f"bndbox/{side}") for side in ("xmin", "ymin", "xmax", "ymax")]
    if not all(sides):
        raise EdgelError("an <object> has no <bndbox> with xmin, ymin, xmax and ymax")
    left, top, right, bottom = map(float, sides)
    # VOC counts pixels from 1 and includes both ends. Some tools write 0 for the first pixel.
    left, top = max(left - 1, 0), max(top - 1, 0)
    difficult = _text(element, "difficult").lower() in ("1", "true")
    turns = [_text(a, "value") for a in element.iterfind("attributes/*") if _text(a, "name") == "rotation"]
    turns += filter(None, (_text(element, "rotation"), _text(element, "bndbox/rotation")))
    box = (left, top, right - left, bottom - top)
    return LabelledObject(
        turned_bounds(box, float(turns[0])) if turns else box, _text(element, "name"), difficult
    )
