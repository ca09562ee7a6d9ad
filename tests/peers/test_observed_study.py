"""A study of observations from its files to its samples: the mask, static fields and the clock."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from product import box, stamp

TIMES = pd.date_range("2020-01-30", periods=24, freq="6h")
LAT, LON = np.linspace(41, 40, 11), np.linspace(1, 2.5, 16)
NODES = {"lat": np.arange(43.0, 37.9, -1), "lon": np.arange(-1.0, 5.1, 1)}


def field(coordinates, low, high, units):
    shape = [len(axis) for axis in coordinates.values()]
    values = np.random.default_rng(sum(shape)).uniform(low, high, shape).astype("f4")
    return xr.DataArray(values, coordinates, attrs={"units": units})


@pytest.fixture
def rainy(study):
    (study.folder / "fields").mkdir()
    weather = {"t850": field({"time": TIMES} | NODES, 270, 290, "K")}
    weather["z500"] = field({"time": TIMES} | NODES, 5e4, 6e4, "m**2 s**-2")
    xr.Dataset(weather).to_netcdf(study.folder / "fields/weather.nc")
    rain = field({"time": TIMES, "lat": LAT, "lon": LON}, 0, 30, "mm")
    rain[:, :, :10] = np.nan  # the sea
    rain[1] = np.nan
    rain[2, :3] = np.nan
    rain[3, 0, -1] = np.nan
    rain.to_dataset(name="rain").to_netcdf(study.folder / "rain.nc")
    return study.configure(
        TIMES,
        region=box(41, 40, 1, 2.5, 0.1),
        era5={"source": "files", "path": "fields", "variables": ["t850", "z500"], "margin": 2},
        observations={"path": "rain.nc"},
    )


def with_inputs(study, *inputs):
    return study.change(
        era5={"source": "files", "path": "fields", "variables": ["t850", "z500", *inputs], "margin": 2}
    )


def sample(study, kind, name, time=TIMES[0]):
    channels = json.loads((study.work / "samples/grids.json").read_text())["channels"]
    return np.load(study.work / f"samples/{stamp(time)}_{kind}.npy")[channels.index(name)]


def test_the_sea_is_a_mask_and_excludes_no_scene(rainy):
    rainy.run("run", "regrid")
    excluded = {row["timestamp"]: row["reason"] for row in rainy.table("manifest/excluded.csv")}
    assert list(excluded) == [TIMES[1].isoformat(), TIMES[2].isoformat()]
    assert "27.3% are missing and observations.max_missing" in excluded[TIMES[2].isoformat()]
    shares = [float(row["missing_fraction"]) for row in rainy.table("manifest/manifest.csv")]
    assert shares[:3] == pytest.approx([0, 1 / 66, 0])
    assert json.loads((rainy.work / "samples/grids.json").read_text())["quantity"]["units"] == "mm"

    rainy.run("run", "observe", "--set", "workdir=images")
    rainy.run("regrid", "--images", "--set", "workdir=images")
    assert len(list(rainy.folder.glob("images/samples/*_target.npy"))) == len(TIMES) - 2


def test_scenes_of_an_earlier_run_are_not_mixed_in(rainy):
    rainy.run("run", "manifest")
    rate = xr.load_dataset(rainy.folder / "rain.nc")
    rate.rain.attrs["units"] = "mm/h"
    rate.to_netcdf(rainy.folder / "rain.nc")
    rainy.run("observe", "--shard", "0/2")
    assert "differ in their quantity" in rainy.run("manifest", status=2)
    rainy.run("run", "manifest")


def test_a_study_has_one_stage_for_its_scenes(rainy):
    rainy.run("run", "fetch")
    states = {row["target"]: row["state"] for row in json.loads(rainy.run("run", "status", "--json"))}
    assert states["observe"] == "current" and "himawari" not in states
    assert "dart-run observe" in rainy.run("run", "himawari", status=2)


def test_hour_and_season_come_from_the_time(rainy):
    with_inputs(rainy, "hour", "season").run("run", "regrid")
    time = TIMES[11]
    hour, season = 2 * np.pi * time.hour / 24, 2 * np.pi * (time.dayofyear - 1 + time.hour / 24) / 366
    for name, angle in (("hour", hour), ("season", season)):
        for kind in ("coarse", "predictor"):
            np.testing.assert_allclose(sample(rainy, kind, f"{name}_sin", time), np.sin(angle), atol=1e-6)
            np.testing.assert_allclose(sample(rainy, kind, f"{name}_cos", time), np.cos(angle), atol=1e-6)


@pytest.mark.parametrize("times", [[], ["1979-01-01"]], ids=["no time", "one time"])
def test_surface_geopotential_is_orography(rainy, times):
    z = field(NODES, 0, 2e4, "m**2 s**-2")
    invariants = xr.Dataset({"z": z, "sftlf": field(NODES, 0, 100, "%")})
    invariants = invariants.expand_dims(time=pd.to_datetime(times)) if times else invariants
    invariants.to_netcdf(rainy.folder / "fields/invariants.nc")
    with_inputs(rainy, "orography", "land_mask").run("run", "regrid")
    np.testing.assert_allclose(sample(rainy, "coarse", "orography"), z / 9.80665, rtol=1e-5)
    theirs = [z / 9.80665, invariants.sftlf.squeeze() / 100]
    theirs = [part.interp(lat=LAT, lon=LON) for part in theirs]
    np.testing.assert_allclose(np.load(rainy.work / "samples/static.npy"), theirs, rtol=1e-4)


def test_a_fine_static_field_keeps_its_detail_and_leaves_the_coarse_grid_alone(rainy):
    dem = field({"lat": 41.025 - 0.05 * np.arange(22), "lon": 0.975 + 0.05 * np.arange(32)}, 0, 900, "m")
    slope = field({"lat": LAT, "lon": LON}, 0, 1, "1")
    dem.to_dataset(name="elevation").to_netcdf(rainy.folder / "fields/dem.nc")
    slope.to_dataset(name="slope").to_netcdf(rainy.folder / "fields/slope.nc")
    with_inputs(rainy, "slope", "orography").run("run", "regrid")
    grids = json.loads((rainy.work / "samples/grids.json").read_text())
    assert grids["static_channels"] == ["slope", "orography"]
    assert grids["coarse"]["latitudes"] == list(NODES["lat"])
    np.testing.assert_array_equal(sample(rainy, "predictor", "slope"), slope)
    np.testing.assert_allclose(
        sample(rainy, "predictor", "orography"), dem.coarsen(lat=2, lon=2).mean(), atol=0.5
    )
    coarse = sample(rainy, "coarse", "orography")
    assert np.isnan(coarse[0]).all()
    assert coarse[2, 3] == pytest.approx(
        float(dem.sel(lat=slice(42, 40.5), lon=slice(1.5, 2.5)).mean()), abs=0.5
    )

    with_inputs(rainy).run("run", "regrid")
    assert not (rainy.work / "era5/static.nc").exists() and not (rainy.work / "samples/static.npy").exists()


def test_a_lacking_static_field_is_named(rainy):
    assert "no static field for 'orography'" in with_inputs(rainy, "orography").run("run", "era5", status=2)


def test_invariants_are_fetched_once_from_the_cds(rainy):
    nodes = {"latitude": np.arange(43, 37.9, -0.25), "longitude": np.arange(-1, 4.6, 0.25)}
    z = field({"valid_time": TIMES[:1]} | nodes, 0, 2e4, "m**2 s**-2")
    reply = bytes(
        xr.Dataset({"z": z, "lsm": (z / 2e4).assign_attrs(units="(0 - 1)")}).to_netcdf(engine="scipy")
    )
    asked = []

    class Cds(BaseHTTPRequestHandler):
        def do_GET(self):
            asset = {"value": {"href": "/reply.nc", "file:size": len(reply)}}
            job = json.dumps({"jobID": "1", "status": "successful", "asset": asset}).encode()
            self.send_response(200)
            self.end_headers()
            self.wfile.write(reply if self.path == "/reply.nc" else job)

        def do_POST(self):
            asked.append((self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
            self.do_GET()

    with HTTPServer(("127.0.0.1", 0), Cds) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        (rainy.folder / ".cdsapirc").write_text(
            f"url: http://127.0.0.1:{server.server_port}/api\nkey: test\n"
        )
        with_inputs(rainy, "orography", "lsm")
        for goal in ("era5", "regrid"):
            rainy.run("run", goal, "--set", "era5.source=[files, cds]")
        server.shutdown()
    ((path, request),) = asked
    assert "single-levels" in path and request["inputs"]["variable"] == ["land_sea_mask", "geopotential"]
    np.testing.assert_allclose(sample(rainy, "coarse", "orography"), z[0] / 9.80665, rtol=1e-5)
    np.testing.assert_allclose(sample(rainy, "coarse", "lsm"), z[0] / 2e4, rtol=1e-5)


def test_a_forecast_takes_static_fields_from_its_model(rainy):
    dem = field({"lat": LAT, "lon": LON}, 0, 900, "m")
    dem.to_dataset(name="orog").to_netcdf(rainy.folder / "fields/dem.nc")
    rainy.change(
        split={"val": 0.2, "test": 0.2, "gap_hours": 0},
        models={"net": {"grid": "coarse", "width": 4, "epochs": 1, "inputs": ["t850", "orography", "hour"]}},
        forecast={"source": "files", "path": "fields/weather.nc", "hours": 6, "gate": False},
    ).run("run", "calibrate")
    (rainy.folder / "fields/dem.nc").unlink()
    rainy.run("run", "nwp.predict")
    (run,) = rainy.work.glob("forecasts/2020*")
    fields = xr.open_dataset(run / f"fields/{stamp(TIMES[1])}.nc")
    np.testing.assert_array_equal(fields.orography[0], sample(rainy, "coarse", "orography"))
    assert (fields.hour_sin == 1).all()


def test_a_daily_study_forecasts_daily(rainy):
    rainy.configure(
        region=box(41, 40, 1, 2.5, 0.1),
        period={"start": "2020-01-30", "end": "2020-02-04", "every_hours": 24},
        observations={"path": "rain.nc"},
    ).run("catalog")
    (stored,) = rainy.work.glob("records/studies/*.json")
    assert json.loads(stored.read_text())["forecast"]["every_hours"] == 24
