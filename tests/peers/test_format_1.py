"""A study as the first release left it must open whole."""

import json
import shutil
import tarfile

import numpy as np
import pytest
import rasterio
import shapely
import xarray as xr
from product import Study

RUN = "forecasts/20191116_0000_files"


@pytest.fixture
def old(data, tmp_path):
    with tarfile.open(data / "format-1-study.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    return Study(tmp_path / "study")


def test_it_passes_the_audit(old):
    assert "no faults" in old.run("audit")
    assert "no faults" in old.run("audit", "--workdir", old.work / RUN)


def test_its_data_and_its_models_are_current(old):
    def made():
        stages = ("catalog", "era5", "himawari", "manifest", "regrid", "train", "baseline")
        records = [path for stage in stages for path in old.work.glob(f"records/{stage}/**/*.json")]
        records.append(old.work / "records/normalize/statistics.json")
        # A job that is redone has a new time. The sources' paths change with the folder.
        return {path: [json.loads(path.read_text())[key] for key in ("run", "outputs")] for path in records}

    before = made()
    old.run("run")
    assert made() == before
    assert "no faults" in old.run("audit")


@pytest.mark.parametrize("model", ["dart-coarse", "dart-ensemble", "mos"])
def test_its_models_predict_as_they_did(old, tmp_path, model):
    stored = (old.work / "predictions" / model).rename(tmp_path / "stored")
    old.run("predict", "--model", model)
    files = list(stored.rglob("*.npy"))
    assert len(files) > 5
    for path in files:
        again = np.load(old.work / "predictions" / model / path.relative_to(stored))
        np.testing.assert_allclose(again, np.load(path), rtol=0, atol=0.01)


@pytest.mark.parametrize("model", ["dart-coarse", "dart-ensemble"])
def test_its_models_give_their_old_products(old, tmp_path, model):
    stored = (old.work / RUN).rename(tmp_path / "stored") / "products" / model
    for folder in ("samples", "dataset"):
        shutil.rmtree(old.work / folder)
    old.model = model
    old.forecast("--run", "2019-11-16T00:00")

    then, now = (
        xr.load_dataset(one / "forecast.nc", decode_timedelta=False) for one in (stored, old.products)
    )
    xr.testing.assert_allclose(now, then, rtol=0, atol=0.01)
    assert {name: now[name].attrs for name in now} == {name: then[name].attrs for name in then}
    for path in stored.glob("geotiff/*.tif"):
        with rasterio.open(path) as one, rasterio.open(old.products / "geotiff" / path.name) as other:
            np.testing.assert_allclose(other.read(), one.read(), rtol=0, atol=0.01)
            assert other.descriptions == one.descriptions
            assert other.tags().items() >= one.tags().items()
    then, now = (json.loads((one / "warnings.geojson").read_text()) for one in (stored, old.products))
    assert now.items() >= then.items()


def test_its_region_is_not_padded_unasked(old):
    region = json.loads((old.work / "events/region.json").read_text())
    area = shapely.box(*(region[side] for side in ("west", "south", "east", "north")))
    (old.folder / "area.geojson").write_text(shapely.to_geojson(area))
    before = (old.work / "events/region.json").read_bytes()
    old.change(region={"path": "area.geojson", "step": region["step"]})
    for _ in range(2):
        old.run("catalog", "--force")
        assert (old.work / "events/region.json").read_bytes() == before
    old.run("catalog", "--set", "region.margin=0.5")
    assert json.loads((old.work / "events/region.json").read_text())["north"] >= region["north"] + 0.5


def test_its_models_keep_their_satellite_and_gate_in_a_folder_of_their_own(old, tmp_path):
    bare = Study(tmp_path / "bare").operate(old, "dart-coarse", path=str(old.folder / "nwp"), hours=12)
    bare.forecast("--run", "2019-11-16T00:00")
    folders = (old.work / RUN / "products/dart-coarse", bare.products)
    then, now = (json.loads((one / "warnings.geojson").read_text())["features"] for one in folders)
    assert now == then
    assert "the gate is off" in (bare.products / "index.html").read_text()
