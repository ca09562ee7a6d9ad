"""A forecast's products, in the tools that forecasters open them with."""

import json
import shutil
import subprocess

import bench_inputs
import browser
import numpy as np
import pytest
import rasterio
import shapely
import xarray as xr
from forecast_fixtures import DISTRICTS
from product import ROOT, Study
from satpy.modifiers.parallax import get_parallax_corrected_lonlats


def output_of(*command):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True).stdout


@pytest.fixture
def product(forecasted):
    return xr.load_dataset(forecasted.products / "forecast.nc", decode_timedelta=False)


def test_a_known_pixel_lies_in_the_same_place_for_every_tool(forecasted, product):
    knots = np.loadtxt(forecasted.work / "calibration/net-seed0/quantile_map.csv", delimiter=",", skiprows=1)
    raw = np.load(forecasted.run_folder / "predictions/net-seed0/forecast/20260701_0600.npy")
    # The map steps between observed values, and a forecast on a step may go either way.
    low, high = (np.interp(raw.astype(float) + side, *knots.T) for side in (-1e-4, 1e-4))
    members = product.tbb_members[:, 0].values
    np.testing.assert_allclose(members, members.clip(low, high), atol=1e-3)
    np.testing.assert_allclose(product.probability_220[0], (product.tbb_members[:, 0] <= 220).mean("member"))
    assert list(product.lead_time.values) == [0, 6, 12, 18]
    assert product.run == np.datetime64("2026-07-01T06:00")
    assert product.tbb[1].isnull().all()

    known = float(product.tbb_members[0, 0, 13, 5])
    assert known == product.tbb[0].sel(latitude=22.35, longitude=89.25)
    tiff, netcdf, tools = (
        forecasted.products / "geotiff/tbb_20260701_0600.tif",
        forecasted.products / "forecast.nc",
        ROOT / ".envs/build/bin",
    )
    assert float(
        output_of(tools / "gdallocationinfo", "-valonly", "-geoloc", tiff, 89.26, 22.34)
    ) == pytest.approx(known)
    described = json.loads(output_of(tools / "gdalinfo", "-json", tiff))
    assert described["metadata"]["IMAGE_STRUCTURE"]["LAYOUT"] == "COG"
    assert described["cornerCoordinates"]["upperLeft"] == pytest.approx([88.975, 23.025])
    with rasterio.open(forecasted.products / "geotiff/probability_20260701_0600.tif") as file:
        assert file.crs.to_epsg() == 4326
        np.testing.assert_array_equal(file.read(2), product.probability_220[0])
    table = output_of(
        "cdo",
        "-s",
        "outputtab,value,nohead",
        "-remapnn,lon=89.25_lat=22.35",
        "-seltimestep,1",
        "-selname,tbb",
        netcdf,
    )
    assert float(table.split()[0]) == pytest.approx(known, abs=1e-2)
    assert "All tests passed" in output_of("compliance-checker", "--test=cf:1.8", netcdf)


def areas(study, status, lead, threshold=220):
    features = json.loads((study.products / "warnings.geojson").read_text())["features"]
    chosen = [
        f
        for f in features
        if [f["properties"][key] for key in ("status", "lead_hours", "threshold_k")]
        == [status, lead, threshold]
    ]
    return shapely.union_all([shapely.geometry.shape(feature["geometry"]) for feature in chosen])


def test_warnings_and_districts_are_on_the_ground(forecasted, product):
    y, x = np.meshgrid(product.latitude, product.longitude, indexing="ij")
    cold = product.probability_220[0].values > 0.5
    under = get_parallax_corrected_lonlats(140.7, 0, 35_785_863, x[cold], y[cold], 80 / 6.5 * 1000)
    warned = areas(forecasted, "warning", 0)
    assert (warned.centroid.x, warned.centroid.y) == pytest.approx(np.mean(under, 1), abs=0.03)
    assert np.mean(under[0]) - x[cold].mean() > 0.15
    assert areas(forecasted, "not assessed", 6).bounds == pytest.approx((88.975, 21.475, 90.525, 23.025))
    assert areas(forecasted, "warning", 6).is_empty

    rows = {
        (row["district"], row["lead_hours"]): row
        for row in forecasted.table(forecasted.products / "districts.csv")
        if row["threshold_k"] == "220"
    }
    west, *others = DISTRICTS
    shape = shapely.box(*DISTRICTS[west])
    assert float(rows["'" + west, "0"]["warned_share"]) == pytest.approx(
        warned.intersection(shape).area / shape.area, abs=0.08
    )
    assert [rows[name, "0"]["status"] for name in others] == ["no warning", "partly assessed", "not assessed"]
    assert {row["status"] for (_, lead), row in rows.items() if lead == "6"} == {"not assessed"}
    assert "synthetic" in rows["East", "0"]["notes"]


def test_a_margin_trades_misses_for_false_alarms(forecasted, tmp_path):
    study = Study(shutil.copytree(forecasted.folder, tmp_path / "copy"))
    study.run(
        "export", "--model", "net-seed0", "--run", "2026-07-01T06:00", "--set", "forecast.warning_margin_k=8"
    )
    study.products = study.folder / forecasted.products.relative_to(forecasted.folder)
    assert areas(study, "warning", 0).contains(areas(forecasted, "warning", 0))
    assert areas(study, "warning", 0).area > 1.1 * areas(forecasted, "warning", 0).area


SLIDE = """const seen = [0, 1].map((step) => {
  document.querySelector("input").value = step;
  document.querySelector("input").dispatchEvent(new Event("input"));
  const shown = all("section").filter((section) => section.offsetHeight > 0);
  return {count: shown.length, text: shown[0].innerText, maps: shown[0].querySelectorAll(".coast").length};
});
const overflow = document.documentElement.scrollWidth - window.innerWidth;
return {seen, overflow, bold: all("b").length, note: document.querySelector(".note").innerText};"""


@pytest.mark.parametrize("width", [360, 1400])
def test_the_page_slides_in_chromium(forecasted, tmp_path, width):
    page = browser.evaluate(forecasted.products / "index.html", width, SLIDE, tmp_path)
    river, none = page["seen"]
    assert (page["overflow"] <= 0, page["bold"], river["count"], river["maps"], none["maps"]) == (
        True,
        0,
        1,
        3,
        0,
    )
    assert "<b>Sundarban</b>" in river["text"]
    assert "Not assessed" in none["text"]
    assert "Calibrated on reanalysis only" in page["note"]


def test_warnings_are_valid_geojson_across_the_date_line(study):
    bench_inputs.write_sources(study, 80, degrees=(1, 2), west=179)
    study.change(models={"mos": {"arch": "mos"}}, forecast={"source": "era5", "gate": False, "hours": 6})
    study.model = "mos"
    study.run("run", "calibrate")
    study.forecast("--run", "2016-01-01")
    features = json.loads((study.products / "warnings.geojson").read_text())["features"]
    parts = shapely.get_parts([shapely.geometry.shape(feature["geometry"]) for feature in features])
    assert all(part.exterior.is_ccw and not any(hole.is_ccw for hole in part.interiors) for part in parts)
    west, _, east, _ = shapely.bounds(parts).T
    assert (west.min(), east.max()) == (-180, 180)
    assert (east - west).max() < 1.1
    # Parallax moves a strip off the region.
    cold = (xr.load_dataset(study.products / "forecast.nc", decode_timedelta=False).tbb[0] <= 230).mean()
    assessed = 51 * 101 * 0.02**2 - areas(study, "not assessed", 0, 230).area
    assert areas(study, "warning", 0, 230).area / assessed == pytest.approx(float(cold), abs=0.03)


def test_a_district_with_a_broken_shape_does_not_drop_out(study, forecasted):
    districts = json.loads((forecasted.folder / "districts.geojson").read_text())
    districts["features"][1]["geometry"]["coordinates"][0][0][0] = None
    (study.folder / "broken.geojson").write_text(json.dumps(districts))
    arguments = [
        "--model",
        "net-seed0",
        "--run",
        "2026-07-01T06:00",
        "--set",
        f"forecast.districts={study.folder}/broken.geojson",
    ]
    assert "feature 2 of" in forecasted.run("export", *arguments, status=2)
