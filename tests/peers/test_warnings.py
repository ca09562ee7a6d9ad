"""A warning lies under its cloud, and nothing that was not assessed passes for safe."""

import json
import shutil

import numpy as np
import pytest
import rasterio
import shapely
import xarray as xr
from satpy.modifiers.parallax import get_parallax_corrected_lonlats
from storm_fixtures import TIMES, StormStudy


def ground_under(satellite, x, y):
    return get_parallax_corrected_lonlats(satellite, 0, 35_785_863, x, y, 80 / 6.5 * 1000)


def copy_of(study, folder):
    return StormStudy(shutil.copytree(study.folder, folder / "copy", symlinks=True), study.west, study.south)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Over Colombia, from a list of times and files that say nothing of themselves."""
    return StormStudy(tmp_path_factory.mktemp("colombia"), -75, 4).train()


@pytest.fixture
def colombia(trained, tmp_path):
    return copy_of(trained, tmp_path)


def test_without_a_satellite_or_rivers_warnings_lie_on_the_cold_pixels(colombia):
    colombia.forecast()
    x, y = colombia.cold_places()
    assert shapely.contains_xy(colombia.area("warning"), x, y).all()
    assert colombia.area("warning").area == pytest.approx(len(x) * 0.05**2)
    assert len(x) > 0
    assert colombia.area("not assessed").is_empty
    assert "Contains" not in colombia.page()


def test_the_position_comes_from_the_imagery_and_goes_with_the_model(colombia, tmp_path):
    colombia.train({"satellite_longitude": -137.2})
    bare = StormStudy(tmp_path / "bare", -75, 4)
    for folder in ("models", "calibration"):
        shutil.copytree(colombia.work / folder, bare.work / folder)
    bare.write_sources().write_run()
    for satellite, arguments in ((-137.2, []), (-20, ["--set", "forecast.satellite_longitude=-20"])):
        bare.forecast(*arguments)
        centre = bare.area("warning").centroid
        expected = np.mean(ground_under(satellite, *bare.cold_places()), 1)
        assert (centre.x, centre.y) == pytest.approx(expected, abs=0.03)
        assert abs(centre.x + 74.5) > 0.15


@pytest.mark.parametrize(
    ("values", "units", "expected"),
    [([-137.2, -137.1], "degrees_east", -137.2), ([75.2], "degrees_west", -75.2), ([-75, -137], "", None)],
)
def test_joined_files_give_the_position_for_each_scene(colombia, values, units, expected):
    imagery = xr.load_dataset(colombia.folder / "imagery.nc")
    imagery["nominal_satellite_subpoint_lon"] = ("time", np.resize(values, len(TIMES)), {"units": units})
    imagery.to_netcdf(colombia.folder / "imagery.nc")
    colombia.run("run", "calibrate")
    span = json.loads((colombia.work / "calibration/mos/span.json").read_text())
    assert span["attribution"].get("satellite_longitude") == expected


def test_imagery_of_two_satellites_moves_no_warning(colombia):
    imagery = xr.load_dataset(colombia.folder / "imagery.nc")
    for name, part, longitude in (("east", slice(20), -75.2), ("west", slice(20, None), -137.2)):
        imagery.isel(time=part).assign_attrs(satellite_longitude=longitude).to_netcdf(
            colombia.folder / f"{name}.nc"
        )
    assert "will not be moved" in colombia.run(
        "run", "calibrate", "--set", "himawari.path=[east.nc, west.nc]"
    )
    colombia.forecast()
    assert shapely.contains_xy(colombia.area("warning"), *colombia.cold_places()).all()
    assert colombia.area("not assessed").is_empty


def test_a_forecast_that_assesses_nothing_is_an_error(colombia):
    log = colombia.forecast("--set", "forecast.satellite_longitude=140.7", status=2)
    assert "nothing could be assessed: a satellite at longitude 140.7" in log
    assert not list(colombia.work.glob("forecasts/*/products/mos/*.*"))


def test_no_warning_is_said_only_of_what_was_assessed(colombia):
    colombia.write_run(storm=None)
    colombia.forecast()
    assert "220 K in the region." in colombia.page()
    # From the west the eastern strip is out of view, and this storm stands outside the region.
    colombia.write_run(storm=(0, 0.5))
    shapes = {"Middle": shapely.box(-74.7, 4.2, -74.5, 4.4), "East": shapely.box(-74.6, 4.2, -74, 4.4)}
    colombia.write_shapes("d.geojson", shapes)
    rows = colombia.districts("d.geojson", "--set", "forecast.satellite_longitude=-140")
    assert [row["status"] for row in rows.values()] == ["no warning", "partly assessed"]
    share = 1 - colombia.area("not assessed").area / 1.05**2
    assert f"which is {int(100 * share)}% of the region. The rest is not assessed." in colombia.page()
    assert "only partly assessed: East." in colombia.page()
    assert "over ground just outside" in colombia.page()


def test_a_threshold_beyond_the_calibration_is_not_assessed_under_a_storm(colombia):
    shapes = {"Storm": shapely.box(-74.51, 4.49, -74.49, 4.51), "Calm": shapely.box(-75, 4, -74.9, 4.1)}
    colombia.write_shapes("d.geojson", shapes)
    colombia.districts("d.geojson", "--set", "verify={thresholds: [220, 170], headline: 170}")
    rows = colombia.table(colombia.products / "districts.csv")
    assert [row["status"] for row in rows] == ["warning", "not assessed", "no warning", "no warning"]
    coldest = colombia.stack("samples/{}_target.npy", "val").min()
    x, y = colombia.cold_places(coldest)
    assert colombia.area("not assessed", 170).area == pytest.approx(len(x) * 0.05**2)
    assert "cannot warn of 170 K" in colombia.page()
    assert "170 K in the region." not in colombia.page()


def test_a_storm_of_one_pixel_is_never_lost_on_its_way_to_the_ground(colombia):
    colombia.write_run(peak=1.3)
    colombia.forecast()
    assert len(colombia.cold_places()[0]) == 1
    columns = set()
    # The view is stretched, so as the ground under it passes from one pixel to the next, neither is nearest.
    for satellite in np.arange(-139.9, -139.73, 0.02):
        colombia.run("export", "--set", f"forecast.satellite_longitude={satellite:.2f}")
        assert colombia.area("warning").area == pytest.approx(0.05**2)
        columns.add(round(colombia.area("warning").centroid.x, 2))
    assert len(columns) == 2


def test_every_shape_of_a_vector_region_is_assessed(tmp_path):
    study = StormStudy(tmp_path, 80, 30)
    study.write_shapes("area.geojson", {"All": shapely.box(80.21, 30.21, 80.79, 30.79)})
    study.train({"satellite_longitude": 140.7}, region={"path": "area.geojson", "step": 0.05})
    for satellite in (140.7, 80, 20):
        row = study.districts("area.geojson", "--set", f"forecast.satellite_longitude={satellite}")["All"]
        assert row["assessed_share"] == "1"
    rain = ["--set", "workdir=rain", "--set", "himawari=", "--set", "observations={path: r, quantity: rain}"]
    study.run("catalog", *rain)
    assert json.loads((tmp_path / "rain/events/region.json").read_text())["west"] == 80.2


def test_the_gate_is_for_a_model_of_rivers_alone(colombia):
    tags = xr.DataArray(np.ones((len(TIMES), 13, 13), "i1"), {"time": TIMES, **colombia.coarse})
    tags.rename("ar_binary_tag").to_netcdf(colombia.folder / "tags.nc")
    models = {"mos": {"arch": "mos"}, "river": {"arch": "mos"}}
    colombia.write_sources(times=None, catalog={"path": "tags.nc"}, models=models)
    colombia.run("run", "calibrate", "--model", "river")
    run = xr.load_dataset(colombia.folder / "run.nc")
    wide = {"time": run.time, "latitude": np.arange(40.0, -32, -1), "longitude": np.arange(-111.0, -38)}
    xr.DataArray(np.zeros((1, 72, 73)), wide, name="ivt").to_netcdf(colombia.folder / "calm.nc")
    colombia.run("run", "forecast", "--set", "forecast.path=[run.nc, calm.nc]")
    (products,) = colombia.work.glob("forecasts/*/products")
    assert "Not assessed: no atmospheric river" in (products / "river/index.html").read_text()
    assert "Warning for" in (products / "mos/index.html").read_text()


def test_two_weather_models_never_share_a_folder(colombia):
    def folder_of(name, *arguments, **run):
        colombia.write_run(name, **run)
        colombia.forecast("--set", f"forecast.path={name}", *arguments)
        return colombia.run_folder.name

    assert folder_of("gfs_2024010100.nc", institution="NCEP") == "20240101_0000_files"
    first, page = colombia.products, colombia.page()
    other = folder_of("icon.nc", storm=None)
    assert other != first.parents[1].name
    assert (first / "index.html").read_text() == page != colombia.page()
    assert folder_of("icon.nc") == other
    assert folder_of("gfs_2024010106.nc", institution="NCEP") == "20240101_0000_files"
    assert folder_of("wrf_20240101_12km.nc") != folder_of("wrf_20240101_25km.nc")
    assert folder_of("icon.nc", "--set", "forecast.label=era5") == "20240101_0000_era5"
    colombia.forecast("--set", "forecast.source=era5", "--run", "2023-08-01")
    assert colombia.run_folder.name.startswith("20230801_0000_era5-")

    colombia.write_run("gfs_2024010100.nc", institution="DWD")
    log = colombia.forecast("--set", "forecast.path=gfs_2024010100.nc", status=2)
    assert "holds a run of 'NCEP', and the files are now from 'DWD'" in log


def test_a_hindcast_takes_one_weather_model(colombia):
    run = xr.load_dataset(colombia.folder / "run.nc")
    later = run.assign_coords(time=run.time + np.timedelta64(1, "D"))
    imagery = xr.load_dataset(colombia.folder / "imagery.nc").isel(time=[0, 1])
    imagery.assign_coords(time=[run.time.values[0], later.time.values[0]]).to_netcdf(
        colombia.folder / "later.nc"
    )
    (colombia.folder / "runs").mkdir()
    run.assign_attrs(institution="NCEP").to_netcdf(colombia.folder / "runs/one.nc")
    later.assign_attrs(institution="DWD").to_netcdf(colombia.folder / "runs/two.nc")
    arguments = ["--set", "forecast.path=runs", "--set", "himawari.path=later.nc"]
    log = colombia.run("run", "hindcast", "--run", "2024-01-01..2024-01-02", *arguments, status=2)
    assert "from DWD" in log and "from NCEP" in log
    assert not list(colombia.work.glob("hindcasts/scores/**/*.csv"))


def test_a_lead_calibration_serves_its_own_weather_model(hindcasted, study):
    shutil.copytree(hindcasted.folder, study.folder, symlinks=True, dirs_exist_ok=True)
    study.model = "noise"
    start = (study.work / "hindcasts/runs_warm.txt").read_text().split()[0]
    shutil.rmtree(study.work / "forecasts")
    arguments = ["--set", "forecast.source=era5", "--set", "era5.path=later/era5"]
    study.forecast("--run", start, *arguments)
    assert study.run_folder.name.endswith("_warm")
    assert "hindcast scenes" not in (study.products / "index.html").read_text()


def test_products_and_reports_credit_the_sources_that_were_used(colombia):
    colombia.train(
        {"institution": "EUMETSAT"}, {"institution": "European Centre for Medium-Range Weather Forecasts"}
    )
    colombia.write_run(institution="US National Weather Service - NCEP")
    colombia.write_shapes("d.geojson", {"A": shapely.box(-75, 4, -74, 5)})
    row = colombia.districts("d.geojson")["A"]
    with rasterio.open(next(colombia.products.glob("geotiff/*.tif"))) as tiff:
        credits = [tiff.tags()["TIFFTAG_COPYRIGHT"], row["notes"], colombia.page()]
    credits.append(xr.load_dataset(colombia.products / "forecast.nc", decode_timedelta=False).acknowledgement)
    credits.append(json.loads((colombia.products / "warnings.geojson").read_text())["attribution"])
    colombia.run("run")
    credits.append((colombia.work / "report/index.html").read_text())
    names = ("Copernicus Climate", "from EUMETSAT", "from NOAA", "Japan Meteorological", "data of ECMWF")
    found = [[name in text for name in names] for text in credits]
    assert found == [[True, True, True, False, False]] * 5 + [[True, True, False, False, False]]


def test_open_data_are_credited_with_their_licence(forecasted):
    page = (forecasted.products / "index.html").read_text()
    assert "modified data of ECMWF (ecmwf.int), under CC BY 4.0" in page
    assert "Japan Meteorological Agency" in page


def test_overviews_stay_in_range(tmp_path):
    study = StormStudy(tmp_path, 80, 30)
    study.write_sources(
        region={"north": 30.52, "south": 30.48, "west": 79.5, "east": 81.5, "step": 0.002},
        models={"mos": {"arch": "mos"}},
    ).run("run", "calibrate")
    study.write_run()
    study.forecast()
    (path,) = study.products.glob("geotiff/*.tif")
    with rasterio.open(path) as whole, rasterio.open(path, overview_level=0) as half:
        assert whole.read().min() <= half.read().min() <= half.read().max() <= whole.read().max()
