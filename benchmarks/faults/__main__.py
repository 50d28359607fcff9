"""Score fault detectors, and print Markdown rows. Each figure is a mean, with its range.

python -m benchmarks.faults fitted --robot arm base --detector hsom ridge --kinds

fitted  Learn half an hour of a simulated robot; judge three healthy hours and each fault.
real    The same on the real sets in $HSOM_DATA/labelled/faults.
cold    The simulated robots again, for a new model that is never fitted and always learns.
late    As cold, from the moment that a third of the channels join a model of the others.
"""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks.faults import cold, fitted, late, real
from benchmarks.faults.detectors import DETECTORS
from benchmarks.faults.sets import HELD_OUT, REAL, ROBOTS, TRAINING_SETS, Simulated


def new_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.faults",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    names = {"nargs": "+", "action": "extend", "metavar": "NAME"}
    parser.add_argument("section", choices=["fitted", "real", "cold", "late"])
    parser.add_argument(
        "--robot",
        **names,
        help=f"of: {', '.join(ROBOTS)}; only if named: {', '.join(HELD_OUT)}; "
        f"for real: {', '.join(REAL)}",
    )
    parser.add_argument(
        "--detector", **names, choices=list(DETECTORS), help=f"of: {', '.join(DETECTORS)}"
    )
    parser.add_argument(
        "--sets",
        type=Path,
        default=Path(tempfile.gettempdir(), "hsom_fault_sets"),
        metavar="FOLDER",
        help="keeps the simulated runs; empty it after changing a robot (default: %(default)s)",
    )
    parser.add_argument(
        "--first-seed",
        type=int,
        default=10_000,
        metavar="N",
        help=f"the days take seeds from N to N + {1000 * TRAINING_SETS} (default: %(default)s)",
    )
    parser.add_argument(
        "--training-sets",
        type=int,
        choices=range(1, TRAINING_SETS + 1),
        default=TRAINING_SETS,
        help="use fewer simulated sets, to save time",
    )
    parser.add_argument("--kinds", action="store_true", help="also give each fault's catches")
    return parser


def main() -> None:
    parser = new_parser()
    args = parser.parse_args()
    usual, known = (REAL, REAL) if args.section == "real" else (ROBOTS, ROBOTS + HELD_OUT)
    names, detectors = args.robot or usual, args.detector or list(DETECTORS)
    if unknown := [name for name in names if name not in known]:
        parser.error(f"{args.section} has no {', '.join(unknown)}; it has {', '.join(known)}")
    if args.first_seed < 0:
        parser.error("--first-seed cannot be negative")
    if args.section == "real":
        if "HSOM_DATA" not in os.environ:
            parser.error("set HSOM_DATA to the folder that holds labelled/faults")
        real.report(names, detectors, args.kinds)
        return
    robots = [Simulated(name, args.sets, args.first_seed) for name in names]
    if args.section == "fitted":
        fitted.report(robots, detectors, args.training_sets, args.kinds)
    elif args.detector in (None, ["hsom"]):
        {"cold": cold, "late": late}[args.section].report(robots, args.training_sets, args.kinds)
    else:
        parser.error(f"{args.section} measures hsom only")


if __name__ == "__main__":
    main()
