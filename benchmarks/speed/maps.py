"""Map training beside MiniSom and somoclu."""

from benchmarks.speed.map_race import race

SIZES = ((5, 3, 20_000), (5, 1000, 3000), (10, 16, 20_000), (32, 256, 3000), (64, 3, 8000))


def rows():
    for size in SIZES:
        yield from race(*size)
