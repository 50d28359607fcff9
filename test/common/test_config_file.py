import pytest

from hsom_ros.common.config_file import read_config
from hsom_ros.graphs.tiger.config import TigerConfig

CLEAN = "stem: 10\njson: true\nthesis:\n  temperature: 0.001\n  frames:\n    rows: 5\n"


def read(tmp_path, content, **overrides):
    path = tmp_path / "config.yaml"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_config(TigerConfig, path, overrides)


def aliases(form, count):
    """Lines that each repeat the one before, in `form`."""
    lines = (f"k{n}: &k{n} {form.format(f'*k{n - 1}')}" for n in range(1, count))
    return "\n".join(["k0: &k0 {a: b}", *lines])


def test_an_alias_shares_settings_between_sections(tmp_path):
    content = "thesis:\n  frames: &map {rows: 5, columns: 7}\n  sequences: {<<: *map, rows: 8}\n"
    sequences = read(tmp_path, content).thesis.sequences
    assert (sequences.rows, sequences.columns) == (8, 7)


def test_a_section_keeps_the_defaults_that_it_does_not_name(tmp_path):
    config = read(tmp_path, CLEAN, arm="3")
    frames = config.thesis.frames
    assert (config.stem, config.arm, config.json) == (10, 3, True)
    assert (frames.rows, frames.columns, frames.memory) == (5, 6, "none")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "  \n\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.upper(),
        CLEAN.replace("  ", "\t"),
        CLEAN.replace(": ", ":\xa0"),
        CLEAN.replace("10", "010"),
        CLEAN.replace("10", "10.0"),
        CLEAN.replace("10", "'10'"),
        CLEAN.replace("0.001", "1e-3"),
        CLEAN.replace("true", "Yes"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, content):
    assert read(tmp_path, content) == read(tmp_path, CLEAN)


def test_an_empty_file_gives_the_defaults(tmp_path):
    assert read(tmp_path, "# Nothing yet.\n") == TigerConfig()


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("stme: 2", "no setting 'stme'. Did you mean 'stem'"),
        ("thesis: {frames: {colums: 2}}", "In thesis: In frames: .*Did you mean 'columns'"),
        ("thesis: {look_ahead: 9}", "look_ahead is 9, but the tape has 4 slots"),
        ("stem: 2\nstem: 3", "Line 2 .* 'stem' is set twice"),
        ("rate: 0,5", "rate must be a finite number, not '0,5'"),
        ("thesis:\n\tdoubt: 1\n  discount: 1", r"Line 2 .*'\\t'"),
        ("stem:", "stem has no value"),
        ("rate: .inf", "rate must be a finite number"),
        ("stem: [1, 2", "Line 1 is not valid YAML"),
        ("- stem", "Expected lines of 'setting: value'"),
        ("stem: !!python/name:os.getcwd", "not valid YAML"),
        pytest.param("stem: " + "[" * 5000, "nested too deeply", id="deep"),
        pytest.param("stem: &a [*a]", "nested too deeply", id="inside itself"),
        pytest.param(aliases("[{0}]", 40), "nested too deeply", id="deep by aliases"),
        pytest.param(aliases("[{0}, {0}, {0}]", 25), "over 100000 values", id="wide by aliases"),
        pytest.param(aliases("{{<<: [{0}, {0}, {0}]}}", 14), "over 100000 values", id="merges"),
        (r'trace: "\UFFFFFFFF"', "not valid YAML"),
        pytest.param("#" * 200_000, "at most 100000 bytes", id="large"),
    ],
)
def test_a_bad_file_gives_one_line_that_names_it(tmp_path, content, named):
    with pytest.raises(ValueError, match=rf"^\S+config\.yaml: .*{named}") as caught:
        read(tmp_path, content)
    assert "\n" not in str(caught.value)
