import subprocess
import sys

HEAD = "from hsom_ros.core.compiling import kernel\n"
CALLER = HEAD + "from toy.callee import inner\n@kernel\ndef outer(): return inner()\n"
REPORT = "from toy.caller import outer; print(outer(), len(outer.stats.cache_hits))"


def test_a_cached_kernel_is_reused_until_its_callee_changes_or_the_cache_is_damaged(tmp_path):
    def run(value):
        callee = f"{HEAD}@kernel(inline=True)\ndef inner(): return {value}\n"
        (tmp_path / "toy/callee.py").write_text(callee)
        return subprocess.check_output([sys.executable, "-c", REPORT], cwd=tmp_path).split()

    (tmp_path / "toy").mkdir()
    (tmp_path / "toy/__init__.py").touch()
    (tmp_path / "toy/caller.py").write_text(CALLER)
    assert [run(1), run(1), run(22)] == [[b"1", b"0"], [b"1", b"1"], [b"22", b"0"]]

    for index in tmp_path.rglob("*.nbi"):
        index.write_bytes(index.read_bytes()[:-20])
    assert [run(22), run(22)] == [[b"22", b"0"], [b"22", b"1"]]
