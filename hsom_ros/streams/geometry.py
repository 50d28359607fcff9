"""Orientations, ranges, scans and images as a few well-behaved numbers."""

import io
import math
import re
import warnings
from typing import Any

import numpy as np

from hsom_ros.streams.fields import Values
from hsom_ros.streams.limits import MOST_BEAMS, MOST_PIXELS, TooLarge

NOTHING = (math.nan,) * 3
FAR = 100.0  # Metres, for "no return" from a sensor that states no maximum.
FULL_CIRCLE = 6.1  # Radians. A wider scan goes all the way round, but for a few beams.
SAMPLES_A_CELL = 8  # Each way. A thumbnail of a large image needs no more pixels than these.
DEPTH_HEADER = 12  # Bytes that compressedDepth puts before its PNG.
NAMED_ENCODING = re.compile(r"(mono|rgba?|bgra?|bayer_[rgb]{4})(8|16)")
TYPED_ENCODING = re.compile(r"(8|16|32|64)([USF])C(\d*)")
LUMA_OFFSETS = {"yuv422": 1, "uyvy": 1, "yuv422_yuy2": 0, "yuyv": 0}


def up(x: float, y: float, z: float, w: float) -> Values:
    """Return the world's vertical in the body's frame: tilt without heading, equal for q and -q."""
    norm = x * x + y * y + z * z + w * w
    if not norm > 1e-12:
        return NOTHING
    scale = 2 / norm
    return (x * z - w * y) * scale, (y * z + w * x) * scale, 1 - (x * x + y * y) * scale


def forward_and_up(x: float, y: float, z: float, w: float) -> Values:
    """Return the body's x axis in the world, then `up`. These never jump as the body turns."""
    norm = x * x + y * y + z * z + w * w
    if not norm > 1e-12:
        return NOTHING * 2
    scale = 2 / norm
    forward = 1 - (y * y + z * z) * scale, (x * y + w * z) * scale, (x * z - w * y) * scale
    return *forward, *up(x, y, z, w)


def distance(reading: float, nearest: float, farthest: float) -> Values:
    """Return a Range's reading: +inf is its maximum, -inf its minimum, and 0 is missing."""
    if reading == math.inf:
        return (farthest if 0 < farthest < math.inf else FAR,)
    if reading == -math.inf:
        return (nearest if nearest < farthest else 0.0,)  # Equal limits mark a switch.
    return (reading if reading > 0 and nearest <= reading <= (farthest or math.inf) else math.nan,)


class Sectors:
    """The nearest return in each of `count` equal sectors of the first scan's field of view."""

    def __init__(self, count: int) -> None:
        from hsom_ros.streams.beams import nearest_returns  # Only scans need numba here.

        self._reduce = nearest_returns
        self._count, self._closest = count, np.zeros(count)
        self._view: tuple[float, float] | None = None
        self._geometry: tuple[int, float, float] | None = None

    def __call__(
        self, ranges: Any, first: float, step: float, nearest: float, farthest: float
    ) -> Values:
        if not len(ranges) or not math.isfinite(first + step):
            return [math.nan] * self._count
        if self._geometry != (len(ranges), first, step):
            if len(ranges) > MOST_BEAMS:
                raise TooLarge(f"a scan has {len(ranges):,} beams, and the limit is {MOST_BEAMS:,}")
            self._geometry = (len(ranges), first, step)
            self._assign(len(ranges), first, step or math.tau / len(ranges))
        farthest = farthest if nearest < farthest < math.inf else FAR
        beams = np.array(ranges, np.float32)
        self._reduce(beams, self._sectors, float(nearest), float(farthest), self._closest)
        return self._closest.tolist()

    def _assign(self, beams: int, first: float, step: float) -> None:
        """Find the sector of each beam, for scans of this geometry."""
        angles = first + step * np.arange(beams)
        if self._view is None:
            width = abs(step) * beams
            # A full circle is cut at fixed angles, wherever the driver begins each scan.
            self._view = (-math.pi, math.tau) if width > FULL_CIRCLE else (angles.min(), width)
        start, width = self._view
        # The nudge keeps a beam on a border in one sector, however its angle was rounded.
        turned = (angles - start + 1e-5) % math.tau
        before_start = turned > (width + math.tau) / 2
        sector = np.where(before_start, 0, turned / width * self._count).astype(int)
        self._sectors = np.clip(sector, 0, self._count - 1)


def thumbnail(
    size: int, data: Any, height: int, width: int, step: int, encoding: str, big_endian: bool
) -> Values:
    """Return an Image's mean grey in each of `size` by `size` cells, row by row."""
    height, width, step = int(height), int(width), int(step)
    kind, planes, used = _pixel_format(encoding.lower())
    dtype = np.dtype(kind).newbyteorder(">" if big_endian else "<")
    row = width * planes * dtype.itemsize
    rows = np.frombuffer(data, np.uint8, height * (step or row)).reshape(height, step or row)
    pixels = rows[:, :row].view(dtype).reshape(height, width, planes)
    grey = pixels[_spaced(height, size)[:, None], _spaced(width, size), used].mean(2, dtype=float)
    return _cell_means(grey, size, encoding.lower() in ("16uc1", "32fc1"))


def compressed_thumbnail(size: int, data: Any, description: str) -> Values:
    """Return `thumbnail` of a JPEG, PNG or TIFF picture, or of a `compressedDepth` one."""
    from PIL import Image

    content, is_depth = bytes(data), "compresseddepth" in description.lower()
    if is_depth and not content.startswith(b"\x89PNG"):
        content = content[DEPTH_HEADER:]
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
    return _cell_means(np.asarray(grey, float), size, is_depth)


def _cell_means(grey: np.ndarray, size: int, is_depth: bool) -> Values:
    valid = np.isfinite(grey)
    if is_depth:
        valid &= grey != 0  # Zero is no return.
    cells = (size, SAMPLES_A_CELL, size, SAMPLES_A_CELL)
    sums = np.where(valid, grey, 0).reshape(cells).sum((1, 3))
    counts = valid.reshape(cells).sum((1, 3))
    return np.where(counts, sums / np.maximum(counts, 1), np.nan).ravel().tolist()


def _spaced(length: int, size: int) -> np.ndarray:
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
