import io
import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from specimens import grown

from hsom_ros import Hierarchy, InputError, load
from hsom_ros.storage import model_file
from hsom_ros.storage.model_file import read_model, write_model


@pytest.fixture
def saved(tmp_path):
    grown("hierarchy").save(tmp_path / "net.npz")
    return tmp_path / "net.npz"


def edit(path, header=(), save=np.savez, **changes):
    """Change a file with NumPy, which leaves its checksum as it was."""
    with np.load(path, allow_pickle=False) as archive:
        arrays = dict(archive)
    facts = json.loads(arrays["header"].item()) | dict(header)
    save(path, **arrays | changes | {"header": np.array(json.dumps(facts).encode())})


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


def test_a_damaged_file_is_refused_or_unharmed(saved):
    rng, whole, refused = np.random.default_rng(0), saved.read_bytes(), 0
    expected = read_model(saved)
    # Most bytes are weights, so two thirds of the damage goes to the header and the directory.
    ranges = (0, 2000), (0, len(whole)), (len(whole) - 2000, len(whole))
    for trial, place in enumerate(np.ravel([rng.integers(*each, 80) for each in ranges])):
        content = bytearray(whole)
        content[place] ^= 1 << rng.integers(8)
        saved.write_bytes(content[:place] if trial % 8 == 0 else content)
        try:
            found = read_model(saved)
        except InputError as error:
            refused += 1
            assert str(error).startswith(f"{saved} ") and "\n" not in str(error)
        else:  # Such as a date in the archive.
            assert found[:2] == expected[:2]
            np.testing.assert_equal(found.arrays, expected.arrays)
    assert refused > 160


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"header": {"format": 99}}, "format 99.*Upgrade"),
        ({"header": {"format": "one"}}, "not a model file"),
        ({"header": {"kind": "Agent"}}, "do not match its checksum"),
        ({"layer_1.map.updates": np.zeros(9, np.int64)}, "do not match its checksum"),
        ({"layer_1.map.weights": np.array([{}])}, "not a model file"),
        ({"save": np.savez_compressed}, "is compressed"),
    ],
)
def test_an_edited_file_is_refused_with_the_cause(saved, changes, named):
    edit(saved, **changes)
    with pytest.raises(InputError, match=named):
        load(saved)


@pytest.mark.parametrize(
    ("name", "array", "field", "value"),
    [
        ("hierarchy", "layer_1.map.counters", "used", 10),
        ("hierarchy", "layer_1.map.counters", "updates", -1),
        ("hierarchy", "layer_1.tape.fired", ..., 9),
        ("hierarchy", "layer_3.tape.spikes", ..., -2),
        ("stream_model", "layer_2.map.counters", "used", 10**9),
        ("phase_map", "senses.counters", "pace", np.nan),
        ("three_maps", "three_maps.delay.boxes", ..., 31),
        ("three_maps", "three_maps.counters", "x", np.inf),
        ("phase_agent", "policy.last", "action", 3),
        ("thesis_agent", "policy.counters", "previous", 100),
        ("classifier", "encoder.views", "stride", 0),
        ("classifier", "encoder.channels", ..., -1),
        ("classifier", "early.lengths", ..., 10**9),
    ],
)
def test_an_index_out_of_range_is_named_even_under_a_true_checksum(
    name, array, field, value, tmp_path
):
    grown(name).save(path := tmp_path / "model")
    saved = read_model(path)
    changed = saved.arrays[array].copy()
    changed[field] = value
    write_model(path, saved._replace(arrays={**saved.arrays, array: changed}))
    with pytest.raises(InputError, match=rf"{array}\S* holds {value}, but may hold only"):
        load(path)


def test_a_file_of_another_kind_or_shape_is_named(saved):
    whole = read_model(saved)
    for changes, named in [
        ({"kind": "Unheard"}, "'Unheard', which this hsom_ros does not know"),
        ({"description": {"layers": 3}}, "does not hold a whole Hierarchy"),
        ({"arrays": {}}, "is absent"),
        ({"arrays": {**whole.arrays, "layer_1.map.weights": np.zeros(3)}}, "map.weights.*shape"),
    ]:
        write_model(saved, whole._replace(**changes))
        with pytest.raises(InputError, match=named):
            load(saved)


def test_a_small_file_cannot_ask_for_much_memory(saved):
    whole = read_model(saved)
    whole.description["layers"][0] |= {"rows": 100, "columns": 100, "length": 5000}
    write_model(saved, whole)
    with pytest.raises(InputError, match="far more memory than its arrays"):
        load(saved)

    claim = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        claim, {"descr": "<f8", "fortran_order": False, "shape": (10**11,)}
    )
    with zipfile.ZipFile(saved, "a") as archive:
        archive.writestr("huge.npy", claim.getvalue())
    with pytest.raises(InputError, match="cannot reshape array of"):
        load(saved)


def test_the_limits_on_a_file_and_its_header(saved, monkeypatch):
    net = load(saved)
    monkeypatch.setattr(model_file, "MAX_HEADER_BYTES", 10)
    with pytest.raises(InputError, match="header of more than"):
        load(saved)
    with pytest.raises(InputError, match="Cannot save"):
        net.save(saved)
    monkeypatch.setattr(model_file, "MAX_FILE_BYTES", 1000)
    with pytest.raises(InputError, match="the limit for a model file"):
        load(saved)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"absent\.npz: No such file"):
        load(tmp_path / "absent.npz")
