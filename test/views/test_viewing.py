"""What viewers are given, apart from ROS: pictures, the pace and PlotJuggler's layout."""

from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest

from hsom_ros.common.errors import InputError
from hsom_ros.core.config import LayerConfig
from hsom_ros.envs.maze_layout import drawn_layout, t_layout
from hsom_ros.graphs.crawler.config import CrawlerConfig
from hsom_ros.views.activity import Activity
from hsom_ros.views.maze_window import MazeState, maze_window, page
from hsom_ros.views.pace import Pace
from hsom_ros.views.plotjuggler import LAYOUT, write_layout
from hsom_ros.views.scenes import crawler_shapes, map_shapes, maze_shapes
from hsom_ros.views.shapes import GREEN, ORANGE

FIELD = ["S" + "." * 99, *["." * 100] * 98, "W" + "." * 98 + "E"]


def named(shapes):
    return {(shape.group, shape.name): shape for shape in shapes}


def test_a_page_holds_the_place_and_keeps_its_size():
    for length in range(1, 40):
        whole = range(-3, length - 3)
        for size in range(1, 12):
            for at in whole:
                shown = page(whole, at, size)
                assert at in shown
                assert len(shown) == min(size, length)


def test_a_small_maze_is_shown_whole():
    maze = MazeState(drawn_layout(["#S.C", "#.##", "W..E"]), robot=(1, 1), goal=(3, 2))
    assert maze_window(maze, 9, 9) == ["#..C", "#R##", "X..G"]


@pytest.mark.parametrize("layout", [t_layout(10**6, 1), t_layout(1, 5000), drawn_layout(FIELD)])
def test_a_huge_maze_is_a_small_picture_with_the_robot_on_its_floor(layout):
    for robot in (layout.start, *layout.ends):
        shapes = named(maze_shapes(MazeState(layout, robot, layout.ends[0])))
        points = [point for shape in shapes.values() for point in shape.points]
        assert len(points) < 400
        assert all(abs(point.real) <= 8 and -1 < point.imag <= 7 for point in points)
        floor = shapes["maze", "floor"]
        underfoot = floor.colours[floor.points.index(*shapes["robot", "body"].points)]
        assert (underfoot == GREEN) == (robot == layout.ends[0])
        assert shapes["robot", "in sketch"].points


def test_the_crawler_s_tip_grips_only_on_the_floor_and_the_ruler_follows():
    raised = named(crawler_shapes([12.34, 0.03, 0, 0.5, -0.5]))
    lowered = named(crawler_shapes([12.34, 0.03, 0, -0.3, -1.0]))
    assert ORANGE not in raised["robot", "joints"].colours
    assert lowered["robot", "joints"].colours[2] == ORANGE
    assert raised["floor", "mark 3"].text == "1230 cm"


@pytest.mark.parametrize(("rows", "columns"), [(2, 5), (1, 200), (256, 256), (1024, 1)])
def test_a_map_of_any_size_marks_its_firing_node(rows, columns):
    layer = SimpleNamespace(config=LayerConfig(rows=rows, columns=columns))
    activity = Activity([layer])
    for spike in [*np.random.default_rng(0).integers(rows * columns, size=2000).tolist(), 7, 7]:
        activity.note([spike])
    shapes = named(map_shapes(activity))
    assert sum(len(shape.points) for shape in shapes.values()) < 400
    assert shapes["layer_1", "title"].text == "layer_1: node 7"
    assert len(shapes["layer_1", "firing"].points) == 1
    activity.note([-1])
    assert not named(map_shapes(activity))["layer_1", "firing"].points


@pytest.mark.parametrize("fastest", [100, 20_000])
def test_a_watched_run_begins_and_ends_slowly_and_takes_minutes_at_most(fastest):
    pace, now, slow = Pace(5, 20_000), 0.0, []
    for tick in range(20_000):
        slow.append(pace.is_slow(tick, now))
        now += 1 / (5 if slow[-1] else fastest)
    assert all(slow[:25] + slow[-25:])
    assert all(any(slow[start : start + 2100]) for start in range(0, 20_000, 500))
    assert now < 60 + 1.5 * 20_000 / fastest


def test_rviz_is_refused_for_another_simulator():
    with pytest.raises(InputError, match="built-in crawler only"):
        CrawlerConfig(simulate=False, rviz=True)


@pytest.mark.parametrize(("namespace", "prefix"), [("/", "/"), ("/arm/hsom", "/arm/hsom/")])
def test_the_layout_follows_the_namespace_and_names_stay_text(tmp_path, namespace, prefix):
    for _ in range(2):
        write_layout(tmp_path / "layout.xml", namespace, ['/a.<b & "c">', "/hsom/x\x00"])
    root = ElementTree.parse(tmp_path / "layout.xml")
    curves = ["novelty/data", "alarm/data", "state/data"]
    curves += ['prediction//a.<b & "c">/position', "prediction//hsom/x\\x00/position"]
    assert [curve.get("name") for curve in root.iter("curve")] == [prefix + c for c in curves]
    topics = root.find(".//selected_topics").get("value").split(";")
    assert topics == [prefix + name for name in ("novelty", "alarm", "state", "prediction")]


def test_a_layout_of_the_user_s_own_is_kept(tmp_path):
    (tmp_path / "mine.xml").write_bytes(LAYOUT.read_bytes())
    with pytest.raises(InputError, match="is kept"):
        write_layout(tmp_path / "mine.xml", "/arm", ["a"])
    assert (tmp_path / "mine.xml").read_bytes() == LAYOUT.read_bytes()
