"""The settings of `hsom reproduce`."""

from dataclasses import dataclass

from hsom_ros.common.settings import Settings, setting


@dataclass(frozen=True)
class ReproduceConfig(Settings):
    quick: bool = setting(False, "Fewer seeds, coarser sweeps and a few thousand digits.")
    seeds: int | None = setting(
        None, "Seeds for each figure. Unset, 20, or 3 for the digits.", low=1, high=10_000
    )
    jobs: int | None = setting(
        None,
        "Processes that share the seeds. Unset, one a core. No result depends on it.",
        low=1,
        high=1024,
    )
    out: str = setting("reproduced", "The folder for the figures and the table.")
    mnist: str = setting(
        "",
        "A folder with MNIST's four idx files. Unset, it is $HSOM_DATA/mnist if that exists; "
        "otherwise scikit-learn downloads the digits.",
    )
    json: bool = setting(False, "Print the findings as one JSON object.")
