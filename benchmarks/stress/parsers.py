"""Fuzz the readers of config files and model files.

    python -m benchmarks.stress.parsers [SECONDS]

Whatever the bytes, each must give its result or a one-line InputError, and quickly. A model file
that still opens must hold what was saved.
"""

import io
import random
import sys
import tempfile
import time
import warnings
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np

from hsom_ros import Hierarchy, InputError, LayerConfig
from hsom_ros.common.config_file import read_config
from hsom_ros.graphs.attach.config import AttachConfig
from hsom_ros.graphs.tiger.config import TigerConfig
from hsom_ros.storage.model_file import read_model

CONFIGS = [path.read_bytes() for path in sorted(Path(__file__).parents[2].glob("config/*.yaml"))]
YAML_WORDS = (
    *b"&a *a <<: ? - : , [ ] { } ' \" | > # --- ... ~ = !".split(),
    *b"!!int !!set !!omap !!pairs !!binary".split(),
    *b"!!map !!seq !!str !!null !!python/tuple %YAML %TAG \\U \\x \\ud800 1e999 .nan -0 0x".split(),
    *(b"\n", b"\n  ", b"\t", b" ", b": ", b"\xff\xfe", b"\xef\xbb\xbf", b"\0", b"\xc2\x85"),
    b"9" * 5000,
)
ARRAY_WORDS = (*b"( ) , ' O V0 S0 -1 99999999999 [ ] True".split(), b"\xff" * 4, b"\0" * 4)


def mutate(content, words, rng):
    content = bytearray(content)
    for _ in range(rng.choice((1, 1, 2, 4, 12))):
        at, other = rng.randrange(len(content) + 1), rng.randrange(len(content) + 1)
        word = rng.choice((rng.randbytes(1), content[other:][:40], b"", *rng.choices(words, k=3)))
        content[at : at + rng.choice((0, len(word), len(word), rng.randrange(30)))] = word
    return bytes(content)


def configs(path, rng):
    path.write_bytes(mutate(rng.choice(CONFIGS), YAML_WORDS, rng))
    read_config(rng.choice((TigerConfig, TigerConfig, AttachConfig)), path)


def model_files(path):
    Hierarchy(1, [LayerConfig(1, 1, length=1)]).save(path)
    whole, expected = path.read_bytes(), read_model(path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}

    def repacked(rng):
        """Damage within one member, under a true CRC, which then reaches the inner parsers."""
        chosen, packed = rng.choice(["header.npy", *members]), io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for name, content in members.items():
                archive.writestr(
                    name, mutate(content, ARRAY_WORDS, rng) if name == chosen else content
                )
        return packed.getvalue()

    def trial(path, rng):
        path.write_bytes(repacked(rng) if rng.random() < 0.5 else mutate(whole, ARRAY_WORDS, rng))
        found = read_model(path)
        assert found[:2] == expected[:2]
        np.testing.assert_equal(found.arrays, expected.arrays)

    return trial


def fuzz(trial, path, seconds):
    verdicts, slowest, end = Counter(), 0.0, time.process_time() + seconds
    while (started := time.process_time()) < end:
        seed = verdicts.total()
        try:
            trial(path, random.Random(seed))
            verdict = "read"
        except InputError as error:
            verdict = "refused" if str(error).isprintable() else "fault: not one plain line"
        except Exception as error:
            verdict = f"fault: {error!r:.100}"
        if verdict.startswith("fault") and verdict not in verdicts:
            print(f"  seed {seed}: {verdict}")
        verdicts[verdict] += 1
        slowest = max(slowest, time.process_time() - started)
    print(f"{dict(verdicts)}; the slowest took {slowest * 1000:.0f} ms")
    return set(verdicts) <= {"read", "refused"}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        path, seconds = Path(folder, "file"), float(*sys.argv[1:2] or [60])
        sys.exit(not fuzz(configs, path, seconds) & fuzz(model_files(path), path, seconds))
