"""Which program a picture or a video says that it was made by."""

from contextlib import suppress
from pathlib import Path

from PIL import ExifTags

from edgel.atomic import PathLike
from edgel.errors import EdgelError
from edgel.io.formats import containers, raster
from edgel.io.guard import reading
from edgel.io.video import VIDEO_SUFFIXES


def read_software(path: PathLike) -> str:
    """What ``write_image`` or ``VideoWriter`` recorded as ``software``. Empty if the header has nothing."""
    suffix = Path(path).suffix.lower()
    with suppress(EdgelError), reading(path, "a picture") as file:
        if suffix in VIDEO_SUFFIXES:
            with containers.open_container(file) as container:
                return str({key.lower(): text for key, text in container.metadata.items()}.get("comment", ""))
        if suffix in (".tif", ".tiff"):
            from edgel.io.formats import tiff

            return tiff.software(file)
        with raster.open_image(file) as image:
            return str(image.info.get("Software") or raster.exif_tag(image, ExifTags.Base.Software) or "")
    return ""
