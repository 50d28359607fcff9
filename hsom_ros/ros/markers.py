"""Pictures as stock marker messages."""

from collections.abc import Iterable
from typing import Any

from geometry_msgs.msg import Point
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from hsom_ros.views.shapes import DISCS, LINES, SQUARES, TEXT, Colour, MarkerShape

FRAME = "hsom"
"""Also RViz's fixed frame, and a frame needs no transform into itself."""

LIFETIME_SECONDS = 3  # So a viewer that stays open keeps nothing of an earlier run.
_TYPES = {
    SQUARES: Marker.CUBE_LIST,
    DISCS: Marker.SPHERE_LIST,
    LINES: Marker.LINE_LIST,
    TEXT: Marker.TEXT_VIEW_FACING,
}
_LEVEL_HEIGHT = 0.1


class MarkerEncoder:
    """Each message holds a whole picture. Only the shapes that changed are built again."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, str], tuple[MarkerShape, Any]] = {}

    def encode(self, shapes: Iterable[MarkerShape]) -> Any:
        markers = []
        for shape in shapes:
            before, marker = self._known.get((shape.group, shape.name), (None, None))
            if shape != before:
                marker = _marker(shape, marker.id if marker else len(self._known))
                self._known[shape.group, shape.name] = shape, marker
            markers.append(marker)
        return MarkerArray(markers=markers)


def _marker(shape: MarkerShape, number: int) -> Any:
    # The stamp stays zero, which asks for no particular time. So clocks need not agree.
    marker = Marker(ns=shape.group, id=number, type=_TYPES[shape.kind], color=_rgba(shape.colour))
    marker.header.frame_id, marker.lifetime.sec = FRAME, LIFETIME_SECONDS
    marker.action = Marker.ADD if shape.points else Marker.DELETE
    position, scale = marker.pose.position, marker.scale
    position.z, marker.pose.orientation.w = _LEVEL_HEIGHT * shape.level, 1.0
    scale.x = scale.y = scale.z = shape.size
    if shape.kind == SQUARES:
        scale.z = _LEVEL_HEIGHT
    if shape.kind != TEXT:
        marker.points = [Point(x=point.real, y=point.imag) for point in shape.points]
        marker.colors = [_rgba(colour) for colour in shape.colours]
    elif shape.points:
        position.x, position.y = shape.points[0].real, shape.points[0].imag
        marker.text, scale.x = shape.text, 0.6 * shape.size  # RViz takes x as the width of a space.
    return marker


def _rgba(colour: Colour) -> Any:
    return ColorRGBA(r=colour[0], g=colour[1], b=colour[2], a=1.0)
