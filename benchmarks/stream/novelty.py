"""Alarms and onsets on NAB, SKAB, injected faults and real bags."""

from functools import partial

import jobs
import numpy as np
import peers
import recordings
from jobs import SEEDS, print_row, readings, spread

from hsom_ros import StreamConfig, StreamModel

SHARDS = {"all": slice(None), "tuned on": slice(0, None, 2), "held out": slice(1, None, 2)}
# The last two would end during the default warm-up, or just after it.
BAGS = {
    "ros1_wx200_joint_states.bag": None,
    "ros1_husky_imu_odom.bag": None,
    "ros1_people_scan.bag": None,
    "ros2_db3_rov_imu": None,
    "ros2_mcap_drone_arm": 15,
    "ros1_drill_wrench.bag": 4,
}


def alarms(seed, rows):
    return readings(rows, seed).alarm


def tree_alarms(rows, learned, calibrated):
    """Alarm above the 99.9th percentile of the healthy rows from `calibrated` to `learned`."""
    scores = peers.half_space_trees(rows, 0, learned)
    return scores > np.quantile(scores[calibrated:learned], 0.999)


def nab():
    print_row("NAB", *SHARDS)
    ours = [
        recordings.nab_scores(lambda x, s=seed: readings(x[:, None], s).onset, SHARDS.values())
        for seed in SEEDS
    ]
    print_row("StreamModel", *(spread(scores, ".1f") for scores in zip(*ours, strict=True)))
    trees = recordings.nab_scores(lambda x: peers.half_space_trees(x[:, None], 0), SHARDS.values())
    print_row("HalfSpaceTrees", *(f"{score:.1f}" for score in trees))


def skab():
    print_row("SKAB", "F1", "false alarms, %")
    for name, part in SHARDS.items():
        scores = [jobs.skab_score(partial(jobs.skab_alarms, seed=seed), part) for seed in SEEDS]
        f1, false = zip(*scores, strict=True)
        print_row(f"StreamModel, {name}", spread(f1), spread(false))
    others = {
        "HalfSpaceTrees": lambda rows: tree_alarms(rows, 400, 250)[400:],
        "always": lambda rows: np.ones(len(rows) - 400, bool),
    }
    for name, alarms_of in others.items():
        print_row(name, *(f"{figure:.3g}" for figure in jobs.skab_score(alarms_of)))


def injected():
    def cases(seed, count):
        return range(1000 + count * seed, 1000 + count * (seed + 1))

    trees = partial(tree_alarms, learned=jobs.FAULT_START, calibrated=1000)
    print_row("gait fault, % caught", "StreamModel", "HalfSpaceTrees")
    for fault, size in [*jobs.GAIT_FAULTS, ("lagging", 0.05), ("cadence", 1.15)]:
        ours = [jobs.gait_score(partial(alarms, s), fault, size, cases(s, 20)) for s in SEEDS]
        theirs = jobs.gait_score(trees, fault, size, cases(0, 10))
        print_row(f"{fault} {size or ''}", spread(ours), f"{theirs:.3g}")
    healthy = [jobs.healthy_gait_score(partial(alarms, s), cases(s, 20)) for s in SEEDS]
    print_row("none: % of steps", spread(healthy), f"{jobs.healthy_gait_score(trees, [1000]):.3g}")
    scores = [jobs.order_score(partial(alarms, seed), cases(seed, 4)) for seed in SEEDS]
    print_row("wrong order: % caught, % of healthy steps", *map(spread, zip(*scores, strict=True)))


def bags():
    for name, warm_up in BAGS.items():
        rows, layout = recordings.bag(name)
        config, rate = StreamConfig(warm_up=warm_up), layout.rate
        model = StreamModel(rows.shape[1], rate=rate, channels=layout.names, config=config)
        share = model.run(rows).alarm.mean()
        print(f"{name}: {len(rows) / rate:.0f} s, {rows.shape[1]} channels, {share:.1%} in alarm")
        for start, end, peak, channels, cause in model.alarms:
            span = f"{start / rate:.1f}-{(end or len(rows)) / rate:.1f} s"
            print(f"  {span}, {cause}, peak {peak:.3g}: {', '.join(channels[:4])}")


if __name__ == "__main__":
    for job in bags, injected, skab, nab:
        job()
        print()
