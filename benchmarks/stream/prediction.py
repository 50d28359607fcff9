"""Prediction error beside ReservoirPy and two baselines."""

import peers
import recordings
from jobs import SEEDS, nrmse, print_row, readings, spread
from signals import gait, mackey_glass

SIGNALS = {
    "Mackey-Glass": lambda seed: mackey_glass(20_000, seed),
    "gait": lambda seed: gait(20_000, 1000 + seed),
    "Husky odometry and IMU": lambda _: recordings.bag("ros1_husky_imu_odom.bag")[0],
    "drill wrench": lambda _: recordings.bag("ros1_drill_wrench.bag")[0],
    "WidowX joints": lambda _: recordings.bag("ros1_wx200_joint_states.bag")[0][:10_000],
    "MoCap 86_08": lambda _: recordings.segmented("mocap_86_08")[0],
    "sonar": lambda _: recordings.segmented("wall_following_sonar")[0],
}


def main():
    print_row("signal", "ahead", "StreamModel", "100 units", "300 units", "linear", "last sample")
    for index, (name, signal) in enumerate(SIGNALS.items()):
        raw = [signal(seed) for seed in SEEDS]
        scaled = [peers.standardised(rows) for rows in raw]
        for ahead in 1, 10:
            ours = [
                nrmse(raw[s], readings(raw[s], s, horizon=ahead).prediction, ahead) for s in SEEDS
            ]
            small = [
                nrmse(scaled[s], peers.reservoir(scaled[s], ahead, 100, s), ahead) for s in SEEDS
            ]
            # The slow and the seedless peers run on the first seed's signal only.
            rows, large = scaled[0], ""
            if index < 2:
                large = f"{nrmse(rows, peers.reservoir(rows, ahead, 300, 0), ahead):.3g}"
                large += f" against {ours[0]:.3g}"
            plain = [nrmse(rows, guess, ahead) for guess in (peers.linear(rows, ahead), rows)]
            print_row(name, ahead, spread(ours), spread(small), large, *(f"{e:.3g}" for e in plain))


if __name__ == "__main__":
    main()
