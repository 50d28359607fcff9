import json
import subprocess
import sys

import numpy as np
import pytest

from hsom_ros import Hierarchy, LayerConfig, load

LAYERS = [
    LayerConfig(),
    LayerConfig(memory="wave", length=8),
    LayerConfig(recruit_distance=0.5, reuse_after=3, schedule="mean"),
]
SIGNAL = np.sin(np.arange(2000)[:, None] * [0.1, 0.23])


@pytest.fixture
def saved(tmp_path):
    net = Hierarchy(2, LAYERS, seed=3)
    net.run(SIGNAL[:1001])
    net.save(tmp_path / "net.npz")
    return tmp_path / "net.npz"


def rewrite(path, **changes):
    with np.load(path, allow_pickle=False) as archive:
        arrays = dict(archive)
    header = json.loads(arrays["header"].item()) | changes.pop("header", {})
    np.savez(path, **arrays | changes | {"header": np.array(json.dumps(header).encode())})


def test_a_resumed_run_equals_an_unbroken_one(saved):
    unbroken, resumed = Hierarchy(2, LAYERS, seed=3), load(saved)
    assert np.array_equal(unbroken.run(SIGNAL)[1001:], resumed.run(SIGNAL[1001:]))
    for name, array in unbroken.arrays().items():
        assert np.array_equal(array, resumed.arrays()[name]), name


def test_a_frozen_model_loads_frozen_from_exactly_the_path_given(tmp_path):
    net = Hierarchy.preset("reference")
    net.learning = False
    net.save(tmp_path / "no suffix")
    assert not load(tmp_path / "no suffix").learning
    assert [path.name for path in tmp_path.iterdir()] == ["no suffix"]


def test_a_save_that_runs_out_of_room_leaves_the_old_file_whole(saved):
    before = saved.read_bytes()
    script = (
        "import resource, sys; from hsom_ros import Hierarchy\n"
        "net = Hierarchy.preset('reference')\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)); net.save(sys.argv[1])"
    )
    result = subprocess.run([sys.executable, "-c", script, saved], capture_output=True, text=True)
    assert f"File too large: '{saved}'" in result.stderr
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.parametrize("seed", range(20))
def test_a_damaged_file_is_refused_or_unharmed(saved, seed):
    rng = np.random.default_rng(seed)
    expected, content = load(saved).run(SIGNAL), bytearray(saved.read_bytes())
    place = rng.integers(len(content))
    content[place] ^= 0xFF
    saved.write_bytes(content[:place] if seed % 4 == 0 else content)
    try:
        model = load(saved)
    except ValueError as error:
        assert str(saved) in str(error)
    else:
        assert np.array_equal(model.run(SIGNAL), expected)


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"header": {"format": 99}}, "format 99.*Upgrade"),
        ({"header": {"kind": "Unheard"}}, "'Unheard', which this hsom_ros does not know"),
        ({"layer_1.map.weights": np.zeros(3)}, "layer_1.map.weights"),
        ({"layer_1.map.weights": np.array([{}])}, "not a model file"),
    ],
)
def test_a_file_that_does_not_fit_is_refused_with_the_cause(saved, changes, named):
    rewrite(saved, **changes)
    with pytest.raises(ValueError, match=named):
        load(saved)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"absent\.npz: No such file"):
        load(tmp_path / "absent.npz")
