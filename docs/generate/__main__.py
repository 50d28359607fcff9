from pathlib import Path

from docs.generate import commands, settings
from hsom_ros.ros.processes import require_ros

FOLDER = Path(__file__).parents[1]

(FOLDER / "commands.md").write_text(commands.page(), "utf-8")
(FOLDER / "settings.md").write_text(settings.page(), "utf-8")
require_ros()

from docs.generate import topics  # noqa: E402

(FOLDER / "topics.md").write_text(topics.page(), "utf-8")
