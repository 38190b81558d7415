"""Sizes past which edgel refuses at once, before it allocates."""

from edgel.errors import EdgelError

# Above the 151 megapixels of the largest area-scan cameras.
MAX_PIXELS = 160_000_000
# Of a model's box, in pixels.
MAX_SIDE = 100_000
# Unpacked. A model of a 1,000 px part takes under 1 MB.
MAX_MODEL_BYTES = 256 * 2**20
# The largest scale of one search over its smallest.
MAX_SCALE_RATIO = 1000.0


def check_pixels(width: int, height: int) -> None:
    """Refuse an image that is empty or too large. Readers call this on the header's word."""
    if width < 1 or height < 1:
        raise EdgelError(f"an image of {width}x{height} has no pixels")
    if int(width) * int(height) > MAX_PIXELS:
        raise EdgelError(f"{width}x{height} is over the limit of {MAX_PIXELS // 10**6} megapixels")
