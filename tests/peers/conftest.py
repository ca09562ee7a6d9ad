import os
import shutil
from pathlib import Path

import pytest
import yaml
from forecast_fixtures import detected, forecasted, hindcasted  # noqa: F401
from product import Study
from quantity_fixtures import rained, risen  # noqa: F401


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


@pytest.fixture(scope="session")
def small_original(tmp_path_factory):
    """A whole run and a forecast that take a few seconds. It reads local files only."""
    study = Study(tmp_path_factory.mktemp("small"))
    region = "region={north: 23, south: 22, west: 89, east: 90, step: 0.1}"
    study.run("synth", "--out", ".", "--scenes", 24, "--set", region)
    study.change(
        split={"val": 0.2, "test": 0.2, "gap_hours": 0},
        models={"mos": {"arch": "mos"}, "noisy": {"from": "mos", "ensemble": "noise", "members": 3}},
        forecast={"path": "nwp", "gate": False, "hours": 6},
    )
    study.run("run")
    study.run("run", "forecast")
    return study


@pytest.fixture
def small(small_original, tmp_path):
    """A copy of it, to change."""
    return Study(shutil.copytree(small_original.folder, tmp_path / "study", symlinks=True))


@pytest.fixture(scope="session")
def ensembles(tmp_path_factory):
    """Every kind of ensemble, on a small region."""
    study = Study(tmp_path_factory.mktemp("ensembles"))
    study.run(
        "synth",
        "--out",
        ".",
        "--scenes",
        150,
        "--start",
        "2020-01-01",
        "--set",
        "region={north: 23, south: 21.5, west: 89, east: 90.5, step: 0.05}",
    )
    small = {"grid": "coarse", "width": 4, "epochs": 4, "learning_rate": 0.01}
    fixed = {"from": "net-seed0", "sigma": 0.1, "group": "encoder", "members": 3}
    settings = yaml.safe_load((study.folder / "pipeline.yaml").read_text())
    settings["split"] = {"val": 0.2, "test": 0.2}
    settings["models"] = {
        "net": small | {"sweep": {"seed": [0, 1, 2]}},
        "spw": {"from": "net-seed0", "ensemble": "spw"},
        "fixed": fixed,
        "fixed-inputs": fixed | {"input_noise": 0.2},
        "noise": {"from": "net-seed0", "ensemble": "noise"},
        "seeds": {"from": "net", "ensemble": "seeds"},
        "crps": small | {"ensemble": "crps"},
    }
    study.configure(**settings).run("run")
    return study
