"""Small synthetic studies of a rain rate, and of a quantity of one's own, with the sea masked."""

import json
from dataclasses import dataclass

import numpy as np
import pytest
import shapely
import xarray as xr
from product import Study, box

START = "2020-05-01T00:00"
SEA = np.s_[..., :3]
DISTRICTS = {"Sea": (9.96, 40, 10.24, 41), "Coast": (10.1, 40, 10.5, 41), "Inland": (10.56, 40.2, 11, 40.8)}


@dataclass
class Case:
    quantity: dict
    column: str
    probabilities: dict  # the variable of each threshold, the mildest first
    headline: float

    @property
    def name(self):
        return self.quantity["name"]

    def reaches(self, values, threshold):
        threshold = np.float32(threshold)
        return values >= threshold if self.name == "rain" else values <= threshold


RAIN = Case(
    {"name": "rain", "units": "mm/h"},
    "threshold_mm_h",
    {0.5: "probability_0_5", 2: "probability_2", 5: "probability_5"},
    2,
)
ASCENT = Case(
    {"name": "omega", "units": "Pa s-1", "event": "below", "least": -0.0002},
    "threshold_pa_s_1",
    {0.00001: "probability_0_00001", -0.00005: "probability_minus_0_00005"},
    -0.00005,
)


def write_sources(folder, case):
    random = np.random.default_rng(0)
    times = xr.date_range("2020-01-01", periods=130, freq="D")
    coarse = {"time": times, "latitude": np.arange(42.0, 38.9, -0.5), "longitude": np.arange(9, 12.1, 0.5)}
    weather = random.normal(size=(130, 1, 1)) + random.normal(size=(130, 7, 7))
    # The forecast's two days: a front, and then nothing.
    weather[121], weather[122] = 3 * (coarse["latitude"][:, None] - 40.3), -3
    weather = xr.DataArray(weather, coarse)
    (285 + 3 * weather).assign_attrs(units="K").to_dataset(name="t2m").to_netcdf(folder / "weather.nc")
    fine = weather.interp(latitude=np.linspace(41, 40, 11), longitude=np.linspace(10, 11, 11))
    fine = fine + 0.3 * random.normal(size=fine.shape)
    observed = np.expm1(fine).clip(0, 200) if case is RAIN else (-5e-5 * fine).clip(-0.00019)
    observed[SEA] = np.nan
    height = 100 * abs(weather[0].drop_vars("time"))
    height.assign_attrs(units="m").to_dataset(name="orography").to_netcdf(folder / "height.nc")
    observed.assign_attrs(units=case.quantity["units"]).to_dataset(name="seen").to_netcdf(folder / "seen.nc")
    features = [
        {"type": "Feature", "properties": {"name": name}, "geometry": shapely.box(*bounds).__geo_interface__}
        for name, bounds in DISTRICTS.items()
    ]
    (folder / "districts.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return times


def learn(case, folder):
    study = Study(folder)
    study.case, study.model = case, "noise"
    study.configure(
        times=write_sources(study.folder, case).values,
        region=box(41, 40, 10, 11, 0.1),
        period={"start": "2020-01-01", "end": "2020-05-09"},
        observations={"path": "seen.nc", "quantity": case.quantity},
        era5={
            "source": "files",
            "path": ["weather.nc", "height.nc"],
            "variables": ["t2m", "orography"],
            "margin": 1,
        },
        split={"val": 0.3, "test": 0.2},
        verify={"thresholds": sorted(case.probabilities), "headline": case.headline, "draws": 100},
        models={
            "ridge": {"arch": "ridge"},
            "dart": {"grid": "coarse", "width": 4, "epochs": 6, "learning_rate": 0.01},
            "noise": {"from": "dart", "ensemble": "noise", "members": 5},
        },
        forecast={
            "source": "era5",
            "gate": False,
            "hours": 24,
            "every_hours": 24,
            "districts": "districts.geojson",
        },
    )
    study.run("run")
    study.forecast("--run", START)
    return study


@pytest.fixture(scope="session")
def rained(tmp_path_factory):
    return learn(RAIN, tmp_path_factory.mktemp("rained"))


@pytest.fixture(scope="session")
def risen(tmp_path_factory):
    return learn(ASCENT, tmp_path_factory.mktemp("risen"))
