"""The depth topic of a ROS 1 bag, a ROS 2 bag or an MCAP file, with its camera and unit."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from edgel.depth.camera import Camera
from edgel.errors import EdgelError
from edgel.extras import require
from edgel.io.formats import messages
from edgel.io.formats.stored import Decoder, Stored


class _UriSafePath(type(Path())):  # type: ignore[misc]
    """rosbags formats a database's path into a URI, where ``#``, ``?`` and ``%`` mean other things."""

    def __format__(self, _: str) -> str:
        return str(self).replace("%", "%25").replace("#", "%23").replace("?", "%3F")


@dataclass(frozen=True)
class _Bag:
    reader: Any
    cdr: bool

    def connections(self, topic: str) -> list[Any]:
        return [c for c in self.reader.connections if c.topic == topic and c.msgcount]

    def first(self, topic: str) -> bytes | None:
        if not self.connections(topic):
            return None
        with closing(self.reader.messages(self.connections(topic))) as stream:
            return next((bytes(data) for _, _, data in stream), None)


def survey(path: Path, topic: str | None) -> tuple[str, int]:
    """The depth topic's full name, and its number of frames by the bag's index."""
    with _opened(path) as bag:
        name = _choose(bag, topic)
        return name, sum(connection.msgcount for connection in bag.connections(name))


def decoders(path: Path, topic: str) -> Generator[Decoder, None, None]:
    """For each message of the topic, in time order, a function that decodes it."""
    with _opened(path) as bag:
        connections = bag.connections(topic)
        camera, unit = _camera(bag, topic), _realsense_unit(bag, topic)
        for connection, _, data in bag.reader.messages(connections):
            yield partial(_decode, bytes(data), bag.cdr, connection.msgtype, camera, unit)


def _decode(data: bytes, cdr: bool, message_type: str, camera: Camera | None, unit: float | None) -> Stored:
    stored = messages.depth(data, cdr, message_type)
    return replace(stored, camera=camera, unit=unit or stored.unit)


@contextmanager
def _opened(path: Path) -> Iterator[_Bag]:
    storage = "dir" if path.is_dir() else path.suffix.lower()
    if storage == ".bag":
        reader = require("rosbags.rosbag1", "ros").Reader(path)
    else:
        reader = require("rosbags.rosbag2", "ros").Reader.STORAGE_PLUGINS[storage](_UriSafePath(path))
    reader.open()
    with closing(reader):
        yield _Bag(reader, cdr=storage != ".bag")


def _choose(bag: _Bag, wanted: str | None) -> str:
    images = {
        c.topic: c.msgtype
        for c in bag.reader.connections
        if c.msgtype in (messages.IMAGE, messages.COMPRESSED_IMAGE) and c.msgcount
    }
    encodings = {t: messages.encoding(bag.first(t) or b"", bag.cdr, images[t]) for t in sorted(images)}
    topics = [topic for topic, name in encodings.items() if name in messages.DEPTH_ENCODINGS]
    listing = ", ".join(f"{topic} ({name})" for topic, name in encodings.items()) or "none"
    if wanted is not None:
        topics = [topic for topic in topics if topic.strip("/") == wanted.strip("/")]
        if not topics:
            raise EdgelError(f"{wanted} is not a depth topic here. The image topics are: {listing}")
        return topics[0]
    # Infrared and confidence images share depth's encodings; mono16 is brightness unless named otherwise.
    named = [topic for topic in topics if "depth" in topic.lower()]
    topics = named or [topic for topic in topics if encodings[topic] != "mono16"]
    topics = [topic for topic in topics if topic == _raw_topic(topic) or _raw_topic(topic) not in topics]
    if not topics:
        raise EdgelError(f"it has no depth topic. The image topics are: {listing}")
    if len(topics) > 1:
        raise EdgelError(f"it has {len(topics)} depth topics, so choose a topic: {', '.join(topics)}")
    return topics[0]


def _raw_topic(topic: str) -> str:
    return topic.removesuffix("/compressedDepth")


def _camera(bag: _Bag, topic: str) -> Camera | None:
    """From the first camera_info in the image's own namespace. Another camera's would be silently wrong."""
    image = _raw_topic(topic)
    namespace, _, leaf = image.rpartition("/")
    realsense = f"{image.removesuffix('/image/data')}/info/camera_info"
    for name in (realsense, f"{image}/camera_info", f"{image}_camera_info", f"{namespace}/camera_info"):
        for spelling in (name, name.lstrip("/")):
            data = bag.first(spelling)
            if data is not None and bag.connections(spelling)[0].msgtype == messages.CAMERA_INFO:
                return messages.camera(data, bag.cdr, rectified="_rect" in f"_{leaf}")
    return None


def _realsense_unit(bag: _Bag, topic: str) -> float | None:
    sensor = topic.partition("/Depth_")[0]
    data = bag.first(f"{sensor}/option/Depth Units/value") or bag.first(f"{sensor}/option/Depth_Units/value")
    return messages.float32(data, bag.cdr) if data else None
