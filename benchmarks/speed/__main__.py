"""Run speed benchmarks, and rewrite their rows of the table in docs/performance.md.

python -m benchmarks.speed [NAME...]
"""

import argparse
import os
import platform
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from multiprocessing import get_context
from pathlib import Path

from llvmlite.binding import get_host_cpu_name

from benchmarks.speed.row import measure

FOLDER = Path(__file__).parent
PAGE = FOLDER.parents[1] / "docs" / "performance.md"
HEAD = "| Benchmark | Job | Interface | Size | Measured | Beside | Ratio |\n" + "|---" * 7 + "|\n"
TABLE = re.compile(re.escape(HEAD) + r"((?:\|.*\n)*)")


def benchmarks() -> list[str]:
    """The modules that define `rows`. The others are their helpers."""
    sources = {path.stem: path.read_text() for path in FOLDER.glob("*.py")}
    return sorted(name for name, text in sources.items() if re.search(r"^def rows\(", text, re.M))


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return (
        f"Hardware: {named[1] if named else platform.machine()} ({get_host_cpu_name()}), "
        f"{os.cpu_count()} cores; Python {platform.python_version()}, NumPy {version('numpy')}, "
        f"numba {version('numba')}."
    )


def rewrite(name: str, lines: list[str]) -> None:
    def owner(line: str) -> str:
        return line.split("|")[1].strip()

    def table(found: re.Match[str]) -> str:
        others = set(benchmarks()) - {name}
        kept = [line for line in found[1].splitlines(keepends=True) if owner(line) in others]
        return HEAD + "".join(sorted(kept + lines, key=owner))

    page = TABLE.sub(table, PAGE.read_text(encoding="utf-8"))
    PAGE.write_text(re.sub(r"^Hardware: .*", hardware(), page, flags=re.M), encoding="utf-8")


def main() -> int:
    known = benchmarks()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of: {', '.join(known)}")
    names = parser.parse_args().names or known
    if unknown := set(names) - set(known):
        parser.error(f"there is no benchmark {', '.join(unknown)}; there are {', '.join(known)}")
    failed = False
    for name in names:
        # A fresh process, so that no benchmark inherits another's imports, threads or memory.
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            try:
                rewrite(name, process.submit(measure, name).result())
            except Exception as error:
                print(
                    f"{name} failed, and keeps its old rows:",
                    error.__cause__ or error,
                    file=sys.stderr,
                )
                failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
