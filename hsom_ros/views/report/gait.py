"""The crawler before and after learning: an animation, and a plot of its pulses and joints."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.common.text import printable
from hsom_ros.envs.crawler_config import Joints
from hsom_ros.storage.atomic_files import replacing

_FILMED_STEPS, _FRAMES_A_STEP = 80, 2
_PLOTTED_STEPS = 50
_COLOURS = 32


class GaitSteps(NamedTuple):
    """Consecutive steps, one row each. `gained` is in metres if `simulated`, or else in reward."""

    title: str
    rate: float
    sensed: Array
    pulses: Array
    targets: Array
    poses: Array  # Each ends with the joints' positions.
    gained: Array
    simulated: bool

    @property
    def speed(self) -> float:
        return float(self.gained[-1]) * self.rate / len(self.gained)


def write_animation(path: Path, *stretches: GaitSteps) -> None:
    """Write a GIF of the first seconds of each stretch, one above the other, in real time."""
    from PIL import Image

    from hsom_ros.envs.crawler_drawing import HEIGHT, WIDTH, draw_crawler

    moments = np.arange(_FILMED_STEPS * _FRAMES_A_STEP) / _FRAMES_A_STEP
    films = [
        np.transpose([np.interp(moments, np.arange(len(entry)), entry) for entry in each.poses.T])
        for each in stretches
    ]
    frames: list[Image.Image] = []
    for poses in zip(*films, strict=True):
        frame = Image.new("RGB", (WIDTH, HEIGHT * len(stretches)))
        for row, (stretch, pose) in enumerate(zip(stretches, poses, strict=True)):
            caption = f"{stretch.title}: {100 * stretch.speed:.1f} cm/s"
            # A still camera keeps the file small. It turns to follow a robot near the edge.
            centre = min(max(0.25, pose[0] - 0.2), pose[0] + 0.32)
            frame.paste(draw_crawler(pose, centre, caption), (0, row * HEIGHT))
        frames.append(frame)
    # One palette for all frames lets each store only what changed.
    samples = np.concatenate([np.asarray(frame) for frame in frames[::37]])
    palette = Image.fromarray(samples).quantize(_COLOURS, Image.Quantize.FASTOCTREE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    duration = 1000 / (stretches[0].rate * _FRAMES_A_STEP)
    with replacing(path) as file:
        first.save(file, "GIF", save_all=True, append_images=rest, duration=duration, loop=0)


def write_plot(path: Path, joints: Joints, *stretches: GaitSteps) -> None:
    """Write a PNG with a column for each stretch: its last pulses and positions, and its gain."""
    from matplotlib.figure import Figure

    count, simulated = len(joints.names), stretches[0].simulated
    names = [printable(name).replace("$", r"\$") for name in joints.names]
    figure = Figure(figsize=(10, 5.4 + 0.4 * count), dpi=90)
    spacing = {"left": 0.15, "right": 0.98, "top": 0.94, "bottom": 0.08, "hspace": 0.42}
    columns = figure.subplots(
        3, len(stretches), sharey="row", gridspec_kw={**spacing, "wspace": 0.06}
    ).T
    for stretch, (pulses, positions, gain) in zip(stretches, columns, strict=True):
        time = np.arange(len(stretch.gained)) / stretch.rate
        shown = slice(-_PLOTTED_STEPS, None)
        for joint, name in enumerate(names):
            colour = f"C{joint}"
            for row, train in ((joint, stretch.sensed), (count + joint, stretch.pulses)):
                at = time[shown][train[shown, joint] > 0]
                pulses.vlines(at, row - 0.35, row + 0.35, colour)
            position = stretch.poses[shown, joint - count]
            # The simulated robot is measured after its move, and another one before it.
            positions.plot(time[shown] + simulated / stretch.rate, position, colour, label=name)
            positions.step(time[shown], stretch.targets[shown, joint], colour, where="post", lw=0.6)
        pulses.sharex(positions)
        pulses.set_title(stretch.title)
        gain.plot(time, stretch.gained, "#333333")
        gain.set_xlabel("Time (s)")
    pulses, positions, gain = columns[0]
    rows = [f"{name} {part}" for part in ("sensor", "motor") for name in names]
    pulses.set_yticks(range(2 * count), rows)
    pulses.set_ylim(2 * count - 0.5, -0.5)
    positions.set_ylabel(("Angle (rad)" if simulated else "Position") + "\nand target (steps)")
    positions.legend(loc="lower left", bbox_to_anchor=(0, 0.97), ncols=5, frameon=False)
    gain.set_ylabel("Distance (m)" if simulated else "Reward so far")
    with replacing(path) as file:
        figure.savefig(file, format="png")
