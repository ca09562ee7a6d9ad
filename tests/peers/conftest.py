import os
import shutil
from pathlib import Path

import pytest
from product import Study


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("DART_TEST_DATA"):
        pytest.skip("DART_TEST_DATA is not set")
    return Path(os.environ["DART_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A whole run on the paper's box, with one image missing."""
    study = Study(tmp_path_factory.mktemp("finished"))
    study.run("synth", "--out", ".", "--scenes", 41, "--start", "2019-12-05")
    shutil.rmtree(study.folder / "himawari/noaa-himawari8/AHI-L1b-FLDK/2019/12/05/0600")
    study.run(
        "run", "--set", "split={val: 0.15, test: 0.2, gap_hours: 6}", "--set", "models.dart-coarse.epochs=4"
    )
    return study
