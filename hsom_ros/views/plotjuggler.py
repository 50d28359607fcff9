"""The PlotJuggler layout, for one namespace and one set of channels."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from xml.etree import ElementTree

from hsom_ros.common.errors import InputError
from hsom_ros.common.text import printable
from hsom_ros.storage.atomic_files import replacing

LAYOUT = Path(__file__).with_name("attach.plotjuggler.xml")
"""For the namespace /hsom, and with no channels."""

MOST_CURVES = 8
_OURS = b"<!-- Written by hsom_ros. -->\n"  # PlotJuggler drops it when it saves the file.
_COLOURS = ("#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#e377c2", "#17becf")


def write_layout(path: Path, namespace: str, channels: Sequence[str]) -> None:
    """Raises InputError if `path` holds anything but a layout as we wrote it."""
    if path.exists():
        with path.open("rb") as file:
            if file.read(len(_OURS)) != _OURS:
                raise InputError(f"{path} is kept, since it is not a layout as hsom_ros wrote it.")
    prefix = f"{namespace.rstrip('/')}/"
    root = ElementTree.fromstring(LAYOUT.read_text("utf-8").replace("/hsom/", prefix))
    plot = root.find(".//DockArea[@name='prediction']/plot")
    assert plot is not None
    for channel, colour in zip(channels[:MOST_CURVES], cycle(_COLOURS)):
        name = f"{prefix}prediction/{printable(channel)}/position"
        ElementTree.SubElement(plot, "curve", name=name, color=colour)
    ElementTree.indent(root)
    with replacing(path) as file:
        file.write(_OURS + ElementTree.tostring(root, "utf-8") + b"\n")
