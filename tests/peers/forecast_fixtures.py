import json

import numpy as np
import open_data
import pytest
import xarray as xr
from product import Study, box

DISTRICTS = {
    "=West, <b>Sundarban</b>": (89.2, 21.8, 89.7, 22.5),
    "East": (90.3, 21.55, 90.5, 21.7),
    "Astride": (88, 22.6, 89.6, 22.9),
    "Abroad": (10, 10, 11, 11),
}


def write_districts(path):
    def feature(number, name, w, s, e, n):
        ring = [[w, s], [e, s], [e, n], [w, n], [w, s]]
        return {
            "type": "Feature",
            "properties": {"code": number, "NAME_0": "Bangladesh", "NAME_2": name},
            "geometry": {"type": "Polygon", "coordinates": [ring]},
        }

    features = [feature(number, name, *bounds) for number, (name, bounds) in enumerate(DISTRICTS.items())]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))


@pytest.fixture(scope="session")
def forecasted(tmp_path_factory, ensembles):
    """An ensemble run with a gate, from one mirror that is down and one that fails every third request."""
    study = Study(tmp_path_factory.mktemp("forecasted"))
    write_districts(study.folder / "districts.geojson")
    faults = ["busy", "cut", "garbled", "whole"]
    with (
        open_data.Mirror(fault=lambda _: "busy") as down,
        open_data.Mirror(fault=lambda n: faults[n // 3 % 4] if n % 3 == 0 else None) as flaky,
    ):
        study.operate(
            ensembles,
            "net-seed0",
            source="ifs-ens",
            url=[down.url, flaky.url],
            hours=18,
            gate=True,
            districts="districts.geojson",
        )
        study.forecast("--run", "2026-07-01T06:00")
        study.requests = flaky.requests
    return study


@pytest.fixture(scope="session")
def hindcasted(tmp_path_factory, ensembles):
    """Forecasts that are perfect but for a temperature that is 3 K too high."""
    study = Study(tmp_path_factory.mktemp("hindcasted"))
    study.run(
        "synth",
        "--out",
        "later",
        "--scenes",
        60,
        "--start",
        "2021-01-01",
        "--set",
        "region={north: 23, south: 21.5, west: 89, east: 90.5, step: 0.05}",
    )
    fields = xr.open_mfdataset(study.folder.glob("later/era5/*levels.nc")).load()
    fields["t"] += 3
    fields.drop_vars("expver").to_netcdf(study.folder / "warm.nc")
    study.operate(ensembles, "noise", path="warm.nc", label="warm", hours=48, hindcast_every_hours=12)
    starts = fields.valid_time.values[[0, -12]].astype("datetime64[m]")
    study.arguments = ["--set", "himawari.path=later/himawari"]
    study.run("run", "hindcast", "--model", "noise", "--run", f"{starts[0]}..{starts[1]}", *study.arguments)
    return study


@pytest.fixture(scope="session")
def detected(tmp_path_factory):
    """A river, then one too short, round, weak or far. The catalog has the first and the last."""
    study = Study(tmp_path_factory.mktemp("detected"))
    axes = {
        "time": xr.date_range("2020-01-01", periods=5, freq="6h"),
        "lat": np.arange(60.0, -20, -0.5),
        "lon": np.arange(50.0, 130, 0.5),
    }
    y, x = np.meshgrid(axes["lat"] - 23, axes["lon"] - 90, indexing="ij")
    slanted = abs(y - x) < 2
    shapes = [
        slanted & (abs(x) < 7.5),
        slanted & (abs(x) < 5),
        np.hypot(x, y) < 12,
        0.9 * slanted,
        abs(y - 9) < 2,
    ]
    xr.DataArray(260.0 * np.array(shapes), axes, name="ivt").to_netcdf(study.folder / "wide.nc")
    tags = xr.DataArray(np.zeros((5, *y.shape), "i1"), axes, name="ar_binary_tag")
    tags[[0, 4]] = 1
    tags.to_netcdf(study.folder / "tags.nc")
    study.configure(
        region=box(27, 20, 88, 93),
        period={"start": "2020-01-01", "end": "2020-01-03"},
        catalog={"detect": "wide.nc", "path": "tags.nc"},
    )
    study.run("catalog")
    return study
