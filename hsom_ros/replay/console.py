"""What `hsom replay` and `hsom learn` print."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hsom_ros.common.text import aligned, counted, listed, printable_lines
from hsom_ros.replay.folder import REPORT

if TYPE_CHECKING:
    from hsom_ros.streams.recording_base import Recording

MOST_ALARMS = 8
_UNJUDGED = {"unfamiliar": "Unfamiliar (too new to judge)", "blind": "Blind (no input to judge)"}


def describe_input(recording: "Recording") -> list[str]:
    """Return lines on the channels that are used, and on the topics that are not."""
    lines = [f"{recording.path} ({recording.format})", *recording.layout.describe()]
    by_reason: dict[str, list[str]] = {}
    for name, reason in recording.left_out.items():
        by_reason.setdefault(reason, []).append(name)
    lines += [f"Left out ({why}): {listed(names, 40)}" for why, names in by_reason.items()]
    if by_reason.keys() & {"not a sensor type", "not a signal"}:
        lines.append("To choose for yourself, give --topic once for each.")
    return lines


def describe_result(folder: Path, summary: dict[str, Any]) -> str:
    unit, alarms = summary["time_unit"], summary["alarms"]
    span = f" over {summary['duration'] - summary['resumed_at']:,.1f} s" if unit == "s" else ""
    if summary["ended_in_warm_up"]:
        verdict = "all in warm-up"
    else:
        verdict = counted(len(alarms), "alarm") if alarms else "no alarm"
        if summary["warm_up_end"]:
            verdict += f" after the warm-up of {summary['warm_up_end']:,.0f} {unit}"
        if (unjudged := summary["unjudged_share"]) >= 0.01:
            verdict += f", but {unjudged:.0%} of the time was not judged"
    states = counted(len(summary["states"]), "state")
    lines = [f"{counted(summary['ticks'], 'tick')}{span}: {states}, {verdict}."]
    worst = sorted(alarms, key=lambda alarm: -alarm["peak"])[:MOST_ALARMS]
    for alarm in sorted(worst, key=lambda alarm: alarm["start"]):
        end = "the end" if alarm["standing"] else f"{alarm['end']:,.2f} {unit}"
        lines.append(
            f"  {alarm['start']:,.2f} {unit} to {end}, {alarm['cause']}, "
            f"peak {alarm['peak']:.3g}: {listed(alarm['channels'], 3)}"
        )
    if len(alarms) > len(worst):
        lines.append(f"  and {len(alarms) - len(worst):,} with lower peaks.")
    for key, words in _UNJUDGED.items():
        if spans := summary[key]:
            length = sum(span["end"] - span["start"] for span in spans)
            starts = listed([f"{span['start']:,.1f} {unit}" for span in spans], 3)
            lines.append(f"{words} for {length:,.1f} {unit} in all, starting at {starts}.")
    if "labels" in summary:
        shares = [f"{name} {share:.0%}" for name, share in summary["labels"]["shares"].items()]
        lines.append(f"Labels: {listed(shares, 12) or 'none, as no window was filled'}.")
    return printable_lines([*lines, f"The results are in {folder}. Open {folder / REPORT}"])


def describe_learning(folder: Path, summary: dict[str, Any]) -> str:
    recordings, unit = summary["recordings"], summary["time_unit"]
    rows = [(each["input"], f"{each['duration']:,.0f} {unit}") for each in recordings]
    model = shlex.quote(str(folder))
    return printable_lines(
        [
            f"Taken for healthy, with {counted(len(summary['channels']), 'channel')}:",
            *aligned(rows),
            f"Commands: {listed(summary['commands'], 6) or 'none'}.",
            *summary["findings"],
            f"The model is in {folder}. Next: hsom replay INPUT --model {model} --frozen",
        ]
    )
