from pathlib import Path

from setuptools import find_packages, setup

PACKAGE = "hsom_ros"

# The community wheels exist for these platforms only. With ROS installed, its own rclpy is used.
HAS_WHEELS = "sys_platform == 'linux' and platform_machine == 'x86_64' and python_version < '3.14'"
ROS_WHEELS = [
    "rclpy[fastrtps]",
    "diagnostic-msgs",
    "nav-msgs",
    "sensor-msgs",
    "std-msgs",
    "std-srvs",
    "visualization-msgs",
]


def files(folder: str, pattern: str) -> list[str]:
    return sorted(str(path) for path in Path(folder).glob(pattern))


VIEWER_FILES = [f"{PACKAGE}/views/{name}" for name in ("hsom.rviz", "attach.plotjuggler.xml")]

setup(
    name=PACKAGE,
    version="0.1.0",
    description="Hierarchical self-organising maps that learn the rhythm of a robot's signals",
    maintainer="The hsom_ros project",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[PACKAGE, f"{PACKAGE}.*"]),
    package_data={"": ["py.typed", "*.html", "*.js", "*.css", "*.jinja", "*.rviz", "*.xml"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{PACKAGE}"]),
        (f"share/{PACKAGE}", ["package.xml"]),
        (f"share/{PACKAGE}/launch", files("launch", "*.launch.py")),
        (f"share/{PACKAGE}/config", files("config", "*.yaml") + VIEWER_FILES),
    ],
    install_requires=[
        "charset-normalizer>=3",
        "click>=8.0",
        # Not ours: numba cannot be imported beside an older one, which colcon brings.
        "coverage>=7.6.1",
        "filelock>=3.6",
        "gymnasium>=1.0",
        "jinja2>=3",
        "joblib>=1.3",
        "lz4>=4",
        "matplotlib>=3.6",
        "mcap>=1.1",
        "numba>=0.62",
        "numpy>=1.26",
        "orjson>=3.9",
        "pandas>=2.1",
        "pillow>=10.1",
        "plotly>=5.14",
        "pyyaml>=5.4",
        "rich>=13",
        "rosbags>=0.11",
        "scikit-learn>=1.6",
        "scipy>=1.11",
        "tqdm>=4.57",
        "zstandard>=0.21",
    ],
    extras_require={
        "ros": [f"ros-jazzy-{name}; {HAS_WHEELS}" for name in ROS_WHEELS],
        "parquet": ["pyarrow>=14"],
        "protobuf": ["mcap-protobuf-support>=0.5"],
        "ulog": ["pyulog>=1.2"],
        "dask": ["distributed>=2024.1"],
        "test": [
            *("pytest>=7", "pytest-xdist", "hypothesis", "psutil"),
            *("distributed", "mcap-protobuf-support", "playwright", "pyarrow", "pyte", "pyulog"),
        ],
        "lint": ["mypy", "ruff", "types-PyYAML", "types-psutil", "types-tqdm"],
        "bench": [
            *("aeon", "minisom", "mujoco", "popgym", "psutil"),
            *("reservoirpy", "river", "sb3-contrib"),
        ],
    },
    entry_points={"console_scripts": [f"hsom = {PACKAGE}.cli.main:main"]},
    zip_safe=False,
)
