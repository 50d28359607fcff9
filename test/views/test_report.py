"""report.html: what it holds, and how it behaves in a real browser with no network."""

import base64
import shutil
from contextlib import closing

import numpy as np
import pytest
from replay_helpers import gait, hsom, page_data, replay, write_csv
from rosbags.highlevel import AnyReader

import hsom_ros
from hsom_ros.views.report.digest import make_digest
from hsom_ros.views.report.page import write_page
from hsom_ros.views.report.tick_cache import TickCache

NAMES = ("</script><img src=x onerror='alert(1)'>\u202e$^$", "<a href='#'>knee</a>")
LABELS = ("<b>walking</b>", "=limping")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A run with a fault and a classifier, in which every name is awkward."""
    folder = tmp_path_factory.mktemp("report")
    source = write_csv(folder / "<i>in.csv", gait(2400, stuck_from=1600), NAMES)
    (folder / "spans.csv").write_text(f"start,end,label\n0,159,{LABELS[0]}\n161,239,{LABELS[1]}")
    taught = hsom("teach", source, folder / "spans.csv", "--out", folder / "gaits.npz")
    assert taught.exit_code == 0, taught.output
    table, summary = replay(source, folder / "out", "--classifier", folder / "gaits.npz", "--bag")
    return folder / "out", table, summary


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def open_report(browser, run):
    complaints = []

    def open_at(width, **device):
        viewport = {"width": width, "height": 800}
        page = browser.new_page(offline=True, viewport=viewport, **device)
        for event in ("console", "pageerror", "dialog", "requestfailed"):
            page.on(event, lambda what: complaints.append(str(what)))
        page.goto((run[0] / "report.html").as_uri())
        page.wait_for_selector("body[data-drawn]")
        return page

    yield open_at
    assert not complaints


def wait_for_view(page, condition):
    page.wait_for_function(f"([start, end] = [...plot.layout.xaxis.range], {condition})")


def unpacked(text, dtype):
    return np.frombuffer(base64.b64decode(text), dtype)


def test_each_node_has_its_count_and_a_piece_of_the_signal_on_which_it_fired(run):
    out, table, summary = run
    data, _ = page_data(out)
    for number, layer in enumerate(data["maps"], 1):
        winners, times = table[f"layer_{number}"], unpacked(layer["times"], "f8")
        fired = np.bincount(winners[winners >= 0], minlength=len(times))
        assert fired.any() and layer["spikes"] == fired.tolist()
        assert all(winners[round(10 * times[node])] == node for node in np.flatnonzero(fired))
    assert summary["layers"][3] == "context" and len(data["maps"]) == 4
    shapes = data["maps"][0]
    node, hip = np.argmax(shapes["spikes"]), summary["channels"].index(NAMES[0])
    snippets = unpacked(shapes["snippets"], "u1").reshape(-1, 2, shapes["points"])
    end = round(10 * unpacked(shapes["times"], "f8")[node]) + 1
    signal = table.filter(like="input:").iloc[end - shapes["span"] : end, hip]
    assert np.corrcoef(snippets[node, data["snippetChannels"].index(hip)], signal)[0, 1] > 0.999


def test_the_labels_are_in_the_output_bag(run):
    with AnyReader([run[0] / "outputs"]) as reader:
        topic = reader.topics["/hsom/label"]
        raw = [raw for *_, raw in reader.messages(topic.connections)]
        labels = [reader.deserialize(each, topic.msgtype).data for each in raw]
    assert labels == run[1]["label"].dropna().str.lstrip("'").tolist()
    assert set(LABELS) <= set(labels)


def test_it_zooms_and_shows_names_as_text_on_a_laptop(open_report):
    page = open_report(1366)
    assert page.locator("img, i, a, #key b").count() == 0 and "\u202e" not in page.inner_text(
        "body"
    )
    assert NAMES[1] in page.locator(".annotation").all_text_contents()
    assert set(LABELS) <= set(page.locator("#key span").all_text_contents())

    box = page.locator(".nsewdrag").first.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 4, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 50, steps=3)
    page.mouse.up()
    wait_for_view(page, "Math.abs(start - 60) < 2 && Math.abs(end - 120) < 2")
    page.click("#alarms button")
    wait_for_view(page, "start > 130 && start < 160 && end > 160")
    page.click(".map button")
    wait_for_view(page, "end - start < 20")
    page.click("text='All'")
    wait_for_view(page, "start === 0 && end > 239")


def test_it_fits_a_phone_and_zooms_by_touch(open_report):
    page = open_report(360, has_touch=True, is_mobile=True)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.tap("text='Zoom in'")
    wait_for_view(page, "start > 60 && end < 180")


def test_it_stays_under_10_mb_with_many_channels_or_alarms(tmp_path):
    model = hsom_ros.StreamModel(600, rate=10)
    rows = np.random.default_rng(0).normal(size=(40, 600))
    readings, times = model.run(rows), np.arange(40) / 10
    summary = replay(write_csv(tmp_path / "in.csv", gait(9)), tmp_path)[1]
    summary |= {"channels": model.channels, "units": model.units}
    alarm = {
        "end": 9.0,
        "peak": 2.0,
        "channels": model.channels,
        "cause": "jolt",
        "standing": False,
    }
    with closing(TickCache(tmp_path, 600, len(model.layers))) as trace:
        for lap in range(25):
            trace.add(times + 4 * lap, rows, readings, None)
        for count in (0, 100_000):
            summary["alarms"] = [alarm | {"start": start} for start in range(count)]
            digest = make_digest(trace, 1, 32, count, [599])
            write_page(tmp_path / "report.html", summary, digest, trace, model)
            data, page = page_data(tmp_path)
            assert len(page.encode()) < 10e6 and "599" in data["signals"]
            assert len(unpacked(data["alarms"], "f8")) == 2 * count
