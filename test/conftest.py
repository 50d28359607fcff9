import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings and labelled sets, which the project does not ship."""
    if "HSOM_DATA" not in os.environ:
        pytest.skip("HSOM_DATA does not name the folder of real data")
    return Path(os.environ["HSOM_DATA"])
