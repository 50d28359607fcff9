"""The matching kernel beside this machine's limits, on arithmetic and on reading its weights."""

import re
from functools import partial

import numba
import numpy as np

from benchmarks.speed.row import Row, cpu_seconds
from hsom_ros._jit.compiling import kernel
from hsom_ros._jit.simd import LANES, load, multiply_add, padded, sum_of
from hsom_ros.common.arrays import aligned_zeros
from hsom_ros.core.query import new_query
from hsom_ros.core.som import match, new_map, write_weights

SIZES = ((5, 3), (5, 1000), (10, 16), (16, 64), (32, 256), (64, 3), (64, 1000))
WORK = 5 * 10**8
CHAINS = 6


@kernel
def multiply_adds(values, rounds):
    """Six chains that never leave the registers, which is enough to fill the multipliers."""
    a, b, c = load(values, 0), load(values, 1), load(values, 2)
    d, e, f, x = load(values, 3), load(values, 4), load(values, 5), values[6]
    for _ in range(rounds):
        a, b, c = multiply_add(a, x, x), multiply_add(b, x, x), multiply_add(c, x, x)
        d, e, f = multiply_add(d, x, x), multiply_add(e, x, x), multiply_add(f, x, x)
    return sum_of(a + b + c + d + e + f)


@kernel
def reads(values, rounds):
    a = b = c = d = load(values, 0)
    for _ in range(rounds):
        for at in range(0, values.size, 4 * LANES):
            a, b = a + load(values, at), b + load(values, at + LANES)
            c, d = c + load(values, at + 2 * LANES), d + load(values, at + 3 * LANES)
    return sum_of(a + b + c + d)


@kernel
def matches(som, query, rounds):
    total = 0
    for _ in range(rounds):
        total += match(som, query, query.values.size)
    return total


def per_second(work, size):
    rounds = WORK // (size + 300)
    work(1)
    return size * rounds / cpu_seconds(lambda: work(rounds))


def vector_share(som, query):
    """Count the fused multiply-adds in the machine code: on whole registers, and all."""
    fresh = numba.njit(matches.py_func, error_model="numpy")  # Cached code cannot be listed.
    fresh(som, query, 1)
    fused = re.findall(r"^\s*v?fm(?:add|la).*", fresh.inspect_asm(fresh.signatures[0]), re.M)
    return sum(bool(re.search(r"ps\s.*[yz]mm|\.4s", line)) for line in fused), len(fused)


def rows():
    rng = np.random.default_rng(0)
    arithmetic = per_second(partial(multiply_adds, np.full(32, 0.5, np.float32)), CHAINS * LANES)
    yield Row("Multiply and add", "the machine", "float32", f"{arithmetic / 1e9:.1f} G/s")
    for side, inputs in SIZES:
        som, query = new_map(side, side, inputs, np.float32), new_query(inputs, np.float32)
        write_weights(som, rng.random((side**2, inputs)))
        query.entries[:], query.values[:] = range(inputs), rng.random(inputs)
        block = aligned_zeros((-(-padded(side**2) * inputs // 64) * 64,), np.float32)
        block[:] = 1
        memory = per_second(partial(reads, block), block.size)
        speed = per_second(partial(matches, som, query), side**2 * inputs)
        yield Row(
            "Find the nearest node",
            "`match`",
            f"{side}x{side}, {inputs:,} inputs",
            f"{speed / 1e9:.1f} G weights/s",
            f"only reading {block.nbytes / 1000:,.1f} kB: {memory / 1e9:.1f} G/s",
            f"{speed / min(memory, arithmetic):.0%} of the lower limit",
        )
    wide, fused = vector_share(som, query)
    yield Row("Vectorised multiply-adds", "`match`", "its machine code", f"{wide} of {fused}")
