import gzip
import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from matplotlib.image import imread
from sklearn import datasets

from hsom_ros import Layer, LayerConfig
from hsom_ros.cli.main import main
from hsom_ros.common.config_file import read_config
from hsom_ros.core.flags import QUIET, RESET
from hsom_ros.experiments import experiment_6
from hsom_ros.experiments.long_line import final_positions
from hsom_ros.experiments.mnist import load_mnist
from hsom_ros.experiments.signals import delta_sigma
from hsom_ros.graphs.tiger.config import TigerConfig


def reproduce(folder, *arguments):
    words = ["reproduce", "--jobs", "1", *map(str, arguments), "--out", str(folder)]
    return CliRunner().invoke(main, words, catch_exceptions=False)


def verdicts(findings):
    return {finding["claim"]: finding["holds"] for finding in findings}


def write_digits(folder, count, name="{}-{}-idx{}-ubyte.gz"):
    """Two kinds of digit: a 0 is a bar high up, and a 1 is a bar low down."""
    labels = np.arange(count, dtype=np.uint8) % 2
    images = np.zeros((count, 28, 28), np.uint8)
    images[::2, 4:9, 5:20] = images[1::2, 18:23, 5:20] = 255
    for part in ("train", "t10k"):
        for kind, array in (("images", images), ("labels", labels)):
            content = np.array([2048 + array.ndim, *array.shape], ">u4").tobytes() + array.tobytes()
            path = folder / name.format(part, kind, array.ndim)
            path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return images, labels


def test_a_quick_run_draws_its_figures_and_tells_true_claims_from_false(tmp_path):
    results = json.loads(reproduce(tmp_path, 1, 2, 3, 4, "--quick", "--seeds", 2, "--json").stdout)
    assert verdicts(results["1"])["(Ours) The phase table predicts them"]
    assert verdicts(results["1"])["One top node stands for period 13"] is False
    assert [*verdicts(results["2"]).values()][:2] == [True, False]
    assert verdicts(results["3"])["All three layers lock to a cycle of 50"]
    assert verdicts(results["4"])["Trained on clean input, layer 3 picks out period 50"]
    for name, findings in results.items():
        page = (tmp_path / f"{name}_findings.md").read_text()
        assert all(finding["control"] and finding["ours"] in page for finding in findings)
        assert all(
            path.name in page and imread(path).std() > 0.05
            for path in tmp_path.glob(f"{name}_*.png")
        )
    assert len(list(tmp_path.glob("*.png"))) == 10


def test_the_number_of_processes_changes_no_finding_or_figure(tmp_path):
    alone, shared = (
        reproduce(tmp_path / jobs, 4, "--seeds", 3, "--json", "--jobs", jobs) for jobs in "12"
    )
    assert json.loads(alone.stdout) == json.loads(shared.stdout)
    assert (tmp_path / "1/4_flips.png").read_bytes() == (tmp_path / "2/4_flips.png").read_bytes()


def test_the_digits_experiment_runs_on_a_folder_that_the_user_names(tmp_path):
    write_digits(tmp_path, 60)
    result = reproduce(tmp_path / "out", 5, "--quick", "--mnist", tmp_path, "--json")
    *thesis, _, rows, _, pixels = json.loads(result.stdout)["5"]
    assert all("accuracy 1.000" in finding["ours"] for finding in (*thesis, rows, pixels))
    assert rows["holds"] is None


def test_the_maze_experiment_uses_the_shipped_4x4_agent(tmp_path, monkeypatch):
    shipped = read_config(TigerConfig, Path(__file__).parents[2] / "config/thesis_4x4.yaml")
    assert shipped.thesis == experiment_6.THESIS_4X4
    monkeypatch.setattr(experiment_6, "_STEPS", 2000)
    result = reproduce(tmp_path, 6, "--seeds", 1)
    assert "Feed-Up solves 1+1" in result.stdout
    assert sorted(path.stem for path in tmp_path.glob("*.png")) == ["6_delays", "6_mazes"]


def test_missing_digits_do_not_cost_the_other_experiments(tmp_path):
    result = reproduce(tmp_path, 5, 2, "--seeds", 1, "--mnist", tmp_path / "nowhere")
    assert result.exit_code == 1
    assert "holds no train-images-idx3-ubyte" in result.stderr
    assert "log2 N" in result.stdout


def test_an_unknown_experiment_is_refused_before_any_runs(tmp_path):
    assert "no experiment '9'" in reproduce(tmp_path / "out", 1, 9).stderr
    assert not (tmp_path / "out").exists()


def test_digits_are_read_unpacked_and_a_cut_file_is_named(tmp_path):
    images, _ = write_digits(tmp_path, 4, "{}-{}.idx{}-ubyte")
    assert np.array_equal(load_mnist(str(tmp_path))[1].images, images)
    cut = tmp_path / "t10k-images.idx3-ubyte"
    cut.write_bytes(cut.read_bytes()[:-5])
    with pytest.raises(ValueError, match=r"t10k-images\.idx3-ubyte is cut short"):
        load_mnist(str(tmp_path))


def test_with_no_folder_the_digits_are_fetched_and_a_failure_says_what_to_do(monkeypatch):
    def offline(*arguments, **options):
        raise OSError("no network")

    monkeypatch.delenv("HSOM_DATA", raising=False)
    fetched = np.full((3, 784), 255.0), np.array(["5", "0", "4"], object)
    monkeypatch.setattr(datasets, "fetch_openml", lambda *arguments, **options: fetched)
    assert load_mnist()[0].labels.tolist() == [5, 0, 4]
    monkeypatch.setattr(datasets, "fetch_openml", offline)
    with pytest.raises(ValueError, match="--mnist DIR"):
        load_mnist()


def test_the_sine_s_code_is_the_thesis_s():
    assert (
        "".join(map(str, delta_sigma(50))) == "10111101111111111111010101000100000000000001000101"
    )


def test_packed_long_lines_hold_what_a_layer_s_memory_would():
    rng = np.random.default_rng(0)
    spikes = np.where(rng.random((5, 784)) < 0.1, rng.integers(9, size=(5, 784)), -1)
    spikes[0, :500] = spikes[1] = -1
    layer = Layer(9, LayerConfig(memory="wave", length=392, retention=2), spiking=True)
    for sequence, positions in zip(spikes, final_positions(spikes, 9, 392, 2), strict=True):
        layer.run(sequence, np.where(np.arange(784) == 0, RESET | QUIET, QUIET))
        assert np.allclose(positions, layer.memory, atol=1e-4)
