"""The largest map beside MiniSom and somoclu. More samples would take them too long."""

from benchmarks.speed.map_race import race


def rows():
    yield from race(64, 1000, 600)
