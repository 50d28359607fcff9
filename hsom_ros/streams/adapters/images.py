"""Images as grey thumbnails."""

import io
import re
import struct
import warnings

import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.streams.config import SamplerConfig
from hsom_ros.streams.fields import Field, Inspector, Part
from hsom_ros.streams.limits import MOST_PIXELS, TooLarge
from hsom_ros.streams.samples import Ragged

SAMPLES_A_CELL = 8  # Each way. A thumbnail of a large image needs no more pixels than these.
DEPTH_HEADER = struct.Struct("<4xff")  # Of compressedDepth: the A and B of depth = A / (x - B).
NAMED_ENCODING = re.compile(r"(mono|rgba?|bgra?|bayer_[rgb]{4})(8|16)")
TYPED_ENCODING = re.compile(r"(8|16|32|64)([USF])C(\d*)")
LUMA_OFFSETS = {"yuv422": 1, "uyvy": 1, "yuv422_yuy2": 0, "yuyv": 0}


def image(message: Inspector, config: SamplerConfig) -> list[Part]:
    def convert(data: Ragged, encoding: str, *sizes: Array) -> Array:
        each = zip(data.astype("u1").arrays(), *sizes, strict=True)
        return np.transpose([_thumbnail(config.thumbnail, encoding, *one) for one in each])

    paths = ("data", "encoding", "height", "width", "step", "is_bigendian")
    return [Part(paths, _pixels(config), convert)]


def compressed_image(message: Inspector, config: SamplerConfig) -> list[Part]:
    def convert(data: Ragged, description: str) -> Array:
        each = (content.tobytes() for content in data.astype("u1").arrays())
        return np.transpose([_decoded(config.thumbnail, one, description.lower()) for one in each])

    return [Part(("data", "format"), _pixels(config), convert)]


def _pixels(config: SamplerConfig) -> tuple[Field, ...]:
    cells = range(config.thumbnail)
    return tuple(Field(f"grey[{row}][{column}]") for row in cells for column in cells)


def _thumbnail(size: int, encoding: str, data: Array, *shape: float) -> Array:
    """Return an Image's mean grey in each of `size` by `size` cells, row by row."""
    height, width, step, big_endian = map(int, shape)
    kind, planes, used = _pixel_format(encoding.lower())
    dtype = np.dtype(kind).newbyteorder(">" if big_endian else "<")
    row = width * planes * dtype.itemsize
    rows = np.frombuffer(data, np.uint8, height * (step or row)).reshape(height, step or row)
    pixels = rows[:, :row].view(dtype).reshape(height, width, planes)
    grey = pixels[_spaced(height, size)[:, None], _spaced(width, size), used].mean(2, dtype=float)
    return _cell_means(grey, size, encoding.lower() in ("16uc1", "32fc1"))


def _decoded(size: int, content: bytes, description: str) -> Array:
    """Return the thumbnail of a JPEG, PNG or TIFF picture, or of a `compressedDepth` one."""
    from PIL import Image

    is_depth, header = "compresseddepth" in description, b""
    if is_depth and "rvl" in description:
        raise ValueError("RVL is not read; have the depth published as PNG, or raw")
    if is_depth and not content.startswith(b"\x89PNG"):
        header, content = content[: DEPTH_HEADER.size], content[DEPTH_HEADER.size :]
    too_large = TooLarge(f"a picture has more than {MOST_PIXELS:,} pixels, which is the limit")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Of large pictures and of odd metadata.
            with Image.open(io.BytesIO(content), formats=("JPEG", "PNG", "TIFF")) as picture:
                if picture.width * picture.height > MOST_PIXELS:
                    raise too_large
                side = size * SAMPLES_A_CELL
                picture.draft("L", (side, side))
                grey = picture.resize((side, side), Image.Resampling.NEAREST).convert("F")
    except Image.DecompressionBombError:
        raise too_large from None
    except (SyntaxError, OSError):
        raise ValueError("they are not whole JPEG, PNG or TIFF pictures") from None
    pixels = np.asarray(grey, float)
    if header and "32fc1" in description:
        a, b = DEPTH_HEADER.unpack(header)
        with np.errstate(all="ignore"):
            pixels = np.where(pixels, a / (pixels - b), 0)
    return _cell_means(pixels, size, is_depth)


def _cell_means(grey: Array, size: int, is_depth: bool) -> Array:
    valid = np.isfinite(grey)
    if is_depth:
        valid &= grey != 0  # Zero is no return.
    cells = (size, SAMPLES_A_CELL, size, SAMPLES_A_CELL)
    sums = np.where(valid, grey, 0).reshape(cells).sum((1, 3))
    counts = valid.reshape(cells).sum((1, 3))
    return np.where(counts, sums / np.maximum(counts, 1), np.nan).ravel()


def _spaced(length: int, size: int) -> Array:
    count = size * SAMPLES_A_CELL
    return (2 * np.arange(count) + 1) * length // (2 * count)


def _pixel_format(encoding: str) -> tuple[str, int, slice]:
    """Return the type of one value, the values in a pixel, and those that make its grey."""
    if named := NAMED_ENCODING.fullmatch(encoding):
        planes = len(named[1]) if named[1][:3] in ("rgb", "bgr") else 1
        return f"u{int(named[2]) // 8}", planes, slice(3)
    if typed := TYPED_ENCODING.fullmatch(encoding.upper()):
        kind = {"U": "u", "S": "i", "F": "f"}[typed[2]]
        return f"{kind}{int(typed[1]) // 8}", int(typed[3] or 1), slice(3)
    if encoding in LUMA_OFFSETS:
        return "u1", 2, slice(LUMA_OFFSETS[encoding], LUMA_OFFSETS[encoding] + 1)
    if encoding in ("nv12", "nv21", "nv24"):
        return "u1", 1, slice(1)  # The grey plane comes first.
    raise ValueError(f"the image encoding {encoding!r:.40} is not known")
