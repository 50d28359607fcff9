"""The maze and its agent as stages."""

from hsom_ros.graphs.start import Start
from hsom_ros.graphs.tiger.config import TigerConfig
from hsom_ros.graphs.tiger.event_stages import event_stages
from hsom_ros.graphs.tiger.thesis_stages import thesis_stages
from hsom_ros.models.thesis_agent.config import RULES
from hsom_ros.runtime.stage import Stage


def build_stages(config: TigerConfig, start: Start | None) -> list[Stage]:
    return (thesis_stages if config.agent in RULES else event_stages)(config, start)
