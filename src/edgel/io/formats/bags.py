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
from edgel.io.formats.intrinsics import find, is_rectified
from edgel.io.formats.stored import Decoder, Stored
from edgel.io.notices import notice

# The endings that image_transport gives to the compressed copies of a topic, best first.
_TRANSPORTS = ("/compressedDepth", "/compressed")
# No CDR message starts so.
_ZSTD_START = b"\x28\xb5\x2f\xfd"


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

    def type_of(self, topic: str) -> str:
        return next((str(connection.msgtype) for connection in self.connections(topic)), "")

    def messages(self, topic: str) -> Generator[tuple[float, bytes], None, None]:
        """When each message was recorded, in seconds, and its bytes."""
        if self.connections(topic):
            with closing(self.reader.messages(self.connections(topic))) as stream:
                for _, nanoseconds, data in stream:
                    yield nanoseconds / 1e9, _unpacked(bytes(data)) if self.cdr else bytes(data)

    def first(self, topic: str) -> bytes | None:
        with closing(self.messages(topic)) as stream:
            return next((data for _, data in stream), None)


def survey(path: Path, topic: str | None) -> tuple[str, int]:
    """The depth topic's full name, and its number of frames by the bag's index."""
    with _opened(path) as bag:
        name = _choose(bag, topic)
        return name, sum(connection.msgcount for connection in bag.connections(name))


def decoders(path: Path, topic: str, wants_camera: bool) -> Generator[Decoder, None, None]:
    """For each message of the topic, in time order, a function that decodes it."""
    with _opened(path) as bag:
        message_type, unit = bag.type_of(topic), _realsense_unit(bag, topic)
        camera = _camera(bag, topic, path) if wants_camera and message_type != messages.POINT_CLOUD else None
        for recorded, data in bag.messages(topic):
            yield partial(_decode, data, bag.cdr, message_type, camera, unit, recorded, str(path))


def _decode(
    data: bytes,
    cdr: bool,
    message_type: str,
    camera: Camera | None,
    unit: float | None,
    time: float,
    bag: str,
) -> Stored:
    stored = messages.depth(data, cdr, message_type)
    if camera is not None:
        try:
            camera.check_size(*stored.values.shape[::-1])
        except EdgelError as error:
            notice(f"{bag}: read without its camera, as {error}. Edges need none.")
            camera = None
    # Some drivers leave the stamp at 0.
    time = messages.stamp(data, cdr) or time
    return replace(stored, camera=camera or stored.camera, unit=unit or stored.unit, time=time)


def _unpacked(data: bytes) -> bytes:
    """A storage file that is read without its folder's metadata may hold compressed messages."""
    if not data.startswith(_ZSTD_START):
        return data
    from imagecodecs import zstd_decode

    return bytes(zstd_decode(data))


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
    types = {c.topic: c.msgtype for c in bag.reader.connections if c.msgtype in messages.DEPTH_TYPES}
    firsts = {topic: bag.first(topic) for topic in sorted(types)}
    encodings = {t: messages.encoding(data, bag.cdr, types[t]) for t, data in firsts.items() if data}
    clouds = [topic for topic, name in encodings.items() if name == messages.ORGANISED]
    topics = [topic for topic, name in encodings.items() if name in messages.DEPTH_ENCODINGS]
    listing = ", ".join(f"{topic} ({name})" for topic, name in encodings.items()) or "none"
    if wanted is not None:
        topics = [topic for topic in (*topics, *clouds) if topic.strip("/") == wanted.strip("/")]
        if not topics:
            raise EdgelError(f"{wanted} is not a depth topic here. The images and clouds are: {listing}")
        return topics[0]
    # Infrared and confidence images share depth's encodings; mono16 is brightness unless named otherwise.
    # A cloud is most often made from a depth image, so it comes second.
    named = [topic for topic in topics if "depth" in topic.lower()]
    topics = named or [topic for topic in topics if encodings[topic] != "mono16"] or clouds
    best = min((_transport(topic) for topic in topics), default=0)
    raw = {_raw_topic(topic) for topic in topics if _transport(topic) == best}
    topics = [topic for topic in topics if _transport(topic) == best or _raw_topic(topic) not in raw]
    if not topics:
        raise EdgelError(f"it has no depth topic. The images and clouds are: {listing}")
    if len(topics) > 1:
        raise EdgelError(f"it has {len(topics)} depth topics, so choose a topic: {', '.join(topics)}")
    return topics[0]


def _transport(topic: str) -> int:
    return next((rank for rank, suffix in enumerate(_TRANSPORTS, 1) if topic.endswith(suffix)), 0)


def _raw_topic(topic: str) -> str:
    return topic.rpartition("/")[0] if _transport(topic) else topic


def _camera(bag: _Bag, topic: str, path: Path) -> Camera | None:
    """From the first camera_info in the image's own namespace. Another camera's would be silently wrong."""
    image = _raw_topic(topic)
    namespace, _, leaf = image.rpartition("/")
    realsense = f"{image.removesuffix('/data').removesuffix('/image')}/info/camera_info"
    for name in (realsense, f"{image}/camera_info", f"{image}_camera_info", f"{namespace}/camera_info"):
        for spelling in (name, name.lstrip("/")):
            if bag.type_of(spelling) == messages.CAMERA_INFO:
                keys, rectified = (
                    messages.camera_info(bag.first(spelling) or b"", bag.cdr),
                    is_rectified(leaf),
                )
                try:
                    found = find(keys, rectified=rectified)
                except EdgelError as error:
                    notice(f"{path}: read without its camera, as {error}. Edges need none.")
                    return None
                return (rectified and found.rectified) or found.camera
    return None


def _realsense_unit(bag: _Bag, topic: str) -> float | None:
    sensor = topic.partition("/Depth_")[0]
    for name in (f"{sensor}/option/Depth Units/value", f"{sensor}/option/Depth_Units/value"):
        if data := bag.first(name):
            return messages.number(data, bag.cdr, bag.type_of(name))
    return None
