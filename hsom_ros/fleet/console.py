"""What a ranking and a sweep print."""

import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from hsom_ros.common.text import aligned, counted, printable_lines
from hsom_ros.fleet.ranking import MOSTLY_UNJUDGED, RANKING, Ranking, Row
from hsom_ros.replay.folder import MODEL, REPORT

if TYPE_CHECKING:
    from hsom_ros.fleet.sweep import Point, Sweep

MOST_ROWS = 25


def describe_ranking(ranking: Ranking) -> str:
    folder, rows = ranking
    scored, failed = [row for row in rows if row.rank], [row for row in rows if not row.rank]
    alarming = sum(bool(row.alarms) for row in scored)
    unjudged = sum((row.unjudged_share or 0) > MOSTLY_UNJUDGED for row in scored)
    verdict = f"{alarming} with alarms" + f", {unjudged} mostly not judged" * bool(unjudged)
    head = ("rank", "bag", "severity", "in alarm", "not judged", "alarms", "peak", "highest alarm")
    lines = [
        f"Scored {counted(len(scored), 'bag')} against one frozen model: {verdict}.",
        *aligned([head, *map(_bag_cells, scored[:MOST_ROWS])]),
        *_more(scored),
    ]
    if failed:
        lines.append(f"{counted(len(failed), 'bag')} could not be scored:")
        lines += [*(f"  {row.bag}: {row.problem}" for row in failed[:MOST_ROWS]), *_more(failed)]
    for row in scored:
        if row.learned_from:
            lines.append(
                f"The model, {folder / MODEL}, learned {row.bag}, the most typical of those tried. "
                "To say yourself what is normal, give a --model from hsom learn."
            )
    report = folder / scored[0].results / REPORT
    return printable_lines([*lines, f"The ranking is in {folder / RANKING}. Open {report}"])


def describe_sweep(sweep: "Sweep", command: Sequence[str]) -> str:
    """`command` is the one that takes the best config."""
    from hsom_ros.fleet.sweep import BEST, TABLE

    folder, measure, points = sweep
    head = (*points[0].values, "mean", "spread", "")
    seeds = counted(len(points[0].scores), "seed")
    return printable_lines(
        [
            f"Tried {counted(len(points), 'setting')}, each with {seeds}. The measure is {measure}",
            *aligned([head, *map(_point_cells, points[:MOST_ROWS])]),
            *_more(points),
            _verdict(points),
            f"The table is in {folder / TABLE}. To use the best:",
            f"  {shlex.join([*command, '--config', str(folder / BEST)])}",
        ]
    )


def _bag_cells(row: Row) -> list[str]:
    channel = row.channels.partition(", ")[0]
    highest = f"{row.cause} at {row.worst_at:,.1f}: {channel}" if row.alarms else ""
    shares = f"{row.alarm_share:.1%}", f"{row.unjudged_share:.1%}"
    figures = f"{row.severity:.3g}", *shares, f"{row.alarms:,}"
    return [str(row.rank), row.bag, *figures, f"{row.peak_novelty:.3g}", highest]


def _point_cells(point: "Point") -> list[str]:
    values = ["unset" if value is None else str(value) for value in point.values.values()]
    mean = "" if point.mean is None else f"{point.mean:.4g}"
    spread = "" if point.spread is None else f"{point.spread:.2g}"
    return [*values, mean, spread, f"{'(base) ' * point.is_base}{point.problem}"]


def _verdict(points: list["Point"]) -> str:
    best, base = points[0], next(point for point in points if point.is_base)
    if len(points) > 1 and all(point.scores == best.scores for point in points):
        return "These settings make no difference to this measure, so the base is kept."
    if best is base:
        return "No setting did better than the base."
    if base.mean is None or best.mean is None:
        return "The base could not be judged."
    gain = f"The best scores {best.mean:.4g}, and the base {base.mean:.4g}."
    if best.spread is None or base.spread is None:
        return f"{gain} With one seed, that may be luck."
    unsure = abs(best.mean - base.mean) < best.spread + base.spread
    return f"{gain} That is within the spread of the seeds." if unsure else gain


def _more(rows: Sequence[Any]) -> list[str]:
    return [f"  and {len(rows) - MOST_ROWS:,} more."] if len(rows) > MOST_ROWS else []
