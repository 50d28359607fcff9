"""A picture of the crawler on a ruled floor."""

import cmath
import math

from PIL import Image, ImageDraw, ImageFont

from hsom_ros.common.arrays import Array
from hsom_ros.envs.crawler_physics import HALF_HEIGHT, HALF_LENGTH, arm_points

WIDTH, HEIGHT = 640, 150
_FLOOR = 120
_PIXELS_A_METRE = 700
# Pillow does not smooth edges, so the picture is drawn larger and then reduced.
_ZOOM = 2
_INK, _GROUND, _BODY, _ARM, _GRIP = "#333333", "#e4e0d8", "#2f6fb0", "#555555", "#e8742c"
_FONT = ImageFont.load_default(13 * _ZOOM)


def draw_crawler(pose: Array, centre: float, caption: str = "") -> Image.Image:
    """Draw a pose, with the floor's x = `centre` in the middle. The tip is orange when it grips."""
    image = Image.new("RGB", (WIDTH * _ZOOM, HEIGHT * _ZOOM), "white")
    pen = ImageDraw.Draw(image)

    def pixel(point: complex) -> tuple[float, float]:
        x = WIDTH / 2 + (point.real - centre) * _PIXELS_A_METRE
        return _ZOOM * x, _ZOOM * (_FLOOR - point.imag * _PIXELS_A_METRE)

    def dot(point: complex, radius: float, colour: str) -> None:
        (x, y), r = pixel(point), radius * _ZOOM
        pen.ellipse((x - r, y - r, x + r, y + r), colour)

    pen.rectangle((0, _FLOOR * _ZOOM, *image.size), _GROUND)
    reach = WIDTH / 2 / _PIXELS_A_METRE
    for mark in range(math.floor(10 * (centre - reach)), math.ceil(10 * (centre + reach)) + 1):
        pen.line([pixel(mark / 10), pixel(mark / 10 - 0.01j)], _INK, _ZOOM)
        pen.text(pixel(mark / 10 - 0.014j), f"{10 * mark} cm", _INK, _FONT, anchor="mt")
    pen.text((8 * _ZOOM, 6 * _ZOOM), caption, _INK, _FONT)

    x, z, pitch = pose[:3].tolist()
    corners = [
        complex(x, z) + cmath.rect(1, pitch) * complex(ahead * HALF_LENGTH, above * HALF_HEIGHT)
        for ahead, above in ((1, 1), (1, -1), (-1, -1), (-1, 1))
    ]
    arm = arm_points(pose.tolist())
    pen.polygon([pixel(corner) for corner in corners], _BODY)
    pen.line([pixel(point) for point in arm], _ARM, 5 * _ZOOM)
    for point in arm[:2]:
        dot(point, 5, _INK)
    dot(arm[2], 4, _GRIP if arm[2].imag < 0 else _INK)
    return image.reduce(_ZOOM)
