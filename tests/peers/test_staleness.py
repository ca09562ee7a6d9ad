"""Changes each setting in turn, and holds the rerun against a fresh run."""

import json
import os
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import shapely
import xarray as xr
from product import box

START = "2019-11-09T00:00"
DATA = [[stage] for stage in ("catalog", "era5", "himawari", "manifest", "regrid", "normalize")]
FORECAST = [[stage, "--run", START] for stage in ("nwp", "regrid", "predict", "export")]
WHOLE = DATA + [[stage] for stage in ("baseline", "predict", "calibrate", "verify", "report")] + FORECAST
OBSERVED = [["observe"] if stage == ["himawari"] else stage for stage in WHOLE]

# Each builds on those before it, and must change some output.
IMAGERY_TRIALS = [
    "note=derived",
    "region.north=24.5",
    "region.south=21.5",
    "region.west=88.5",
    "region.east=91.5",
    "region.step=0.5",
    "period.start=2019-11-01T06:00",
    "period.end=2019-11-07",
    "era5.path=other-weather.nc",
    "era5.variables=[t2m, msl]",
    "era5.margin=2",
    "era5.member=1",
    "himawari.band=13",
    "himawari.variable=tbb_08",
    "himawari.path=other-imagery.nc",
    "himawari.max_missing=0.9",
    "split.val=0.3",
    "split.test=0.3",
    "split.gap_hours=6",
    "verify.thresholds=[p30, 240, 230]",
    "verify.headline=240",
    "verify.scales=[1, 3]",
    "verify.object_pixels=1",
    "verify.episode_hours=12",
    "verify.episode_gap_hours=0",
    "verify.draws=20",
    "report.cases=2019-11-07T12:00",
    "models={mos: {arch: ridge}}",
    "period.every_hours=12",
    "catalog.times=steps.txt",
    "catalog.times=",
    "catalog.detect=flux.nc",
    "river.ivt=350",
    "river.length_km=3000",
    "river.aspect=6",
    "catalog.path=rivers/catalog.nc",
]
FORECAST_TRIALS = [
    "forecast.path=[other-forecast.nc, flux.nc]",
    "forecast.label=gfs",
    "forecast.hours=18",
    "forecast.members=2",
    "forecast.warning_margin_k=5",
    "forecast.satellite_longitude=128",
    "forecast.districts=districts.geojson",
    "forecast.district_field=code",
    "forecast.gate=true",
    "river.ivt=350",
    "forecast.gate=false",
    "forecast.label=",
    "forecast.source=era5",
    "forecast.every_hours=12",
    "region={path: districts.geojson, step: 0.25, margin: 0.5}",
    "region.margin=0.25",
    "region.path=west.geojson",
]
OBSERVATION_TRIALS = [
    "era5.run=2019-10-31T12:00",
    "observations.path=other-imagery.nc",
    "observations.variable=tbb_13",
    "observations.max_missing=0.9",
    "observations.quantity.name=cloud",
    "observations.quantity.units=degC",
    "observations.quantity.event=above",
    "observations.quantity.least=-60",
    "observations.quantity.most=10",
    "observations.quantity.transform=sqrt",
]
# These say how to get the data or what to keep, and shape no output, so they can be tried together.
INERT = [
    "era5.url={url}",
    "era5.parallel_requests=1",
    "himawari.url={url}",
    "himawari.parallel_requests=1",
    "himawari.cache=raw",
    "observations.source=files",
    "network.tries=1",
    "network.first_wait_s=0.01",
    "network.timeout_s=1",
    "device=cpu",
    "forecast.url={url}",
    "forecast.parallel_requests=1",
    "forecast.keep=5",
    "forecast.hindcast_every_hours=6",
]
# The files hold everything, so nothing is asked of the services.
SOURCE_TRIALS = ["himawari.source=[files, noaa]", "era5.source=[files, cds]"]

NETWORK = {"grid": "coarse", "width": 2, "epochs": 2, "batch_size": 4}
CELLS = NETWORK | {"cell_features": 2}
STRUCTURAL = NETWORK | {"loss": "structural"}
FOREST = {"arch": "forest", "forest": {"trees": 2, "pixels": 200}}
SVR = {"arch": "svr", "svr": {"pixels": 30, "c": 1, "epsilon": 0.1, "gamma": 0}}
SPW = {"from": "base", "sigma": 0.1, "group": "all", "members": 2}
NOISE = {"from": "base", "ensemble": "noise", "members": 2}
# Each has a model of its own, so that one run tries them all.
MODEL_TRIALS = {
    "arch": ({"arch": "mos"}, "ridge"),
    "inputs": ({"arch": "mos"}, "[msl]"),
    "seed": (SPW, 1),
    "sweep": ({"arch": "ridge", "sweep": {"seed": [0]}}, "{seed: [0, 1]}"),
    "borrow": ({"borrow": "lent/base"}, "lent/other"),
    "grid": (NETWORK | {"levels": 1}, "target"),
    "width": (NETWORK, 4),
    "levels": (NETWORK | {"levels": 1}, 2),
    "cell_features": (CELLS, 3),
    "whole_map": (CELLS, 1),
    "dropout": (CELLS, 0.1),
    "loss": (NETWORK, "mse"),
    "tiers_k": (NETWORK | {"tiers_k": [240], "tier_weights": [5]}, 250),
    "tier_weights": (NETWORK | {"tiers_k": [240], "tier_weights": [5]}, 2),
    "sampler": (NETWORK, "uniform"),
    "sampler_k": (NETWORK, 250),
    "sampler_floor": (NETWORK, 5),
    "learning_rate": (NETWORK, 0.01),
    "halve_rate_every": (NETWORK, 1),
    "weight_decay": (NETWORK, 1),
    "average_epochs": (NETWORK, 0),
    "mirror": (NETWORK | {"mirror": True}, "false"),
    "clip_norm": (NETWORK, 0.001),
    "batch_size": (NETWORK, 8),
    "epochs": (NETWORK, 3),
    "patience": (NETWORK, 1),
    "min_gain": (NETWORK, 100),
    "precision": (NETWORK, "bfloat16"),
    "beta": (NETWORK, 2),
    "background_weight": (NETWORK, 2),
    "sum_weight": (NETWORK, 2),
    "background_k": (NETWORK, 250),
    "ssim_weight": (STRUCTURAL, 0.4),
    "gradient_weight": (STRUCTURAL, 0.4),
    "forest.trees": (FOREST, 3),
    "forest.depth": (FOREST, 1),
    "forest.least_leaf": (FOREST, 50),
    "forest.pixels": (FOREST, 100),
    "ridge.penalties": ({"arch": "ridge"}, 100),
    "svr.pixels": (SVR, 40),
    "svr.c": (SVR, 10),
    "svr.epsilon": (SVR, 0.5),
    "svr.gamma": (SVR, 2),
    "ensemble": ({"from": "base", "ensemble": "noise", "members": 2, "tune_scenes": 1}, "spw"),
    "members": ({"from": "base", "group": "all", "members": 2, "tune_scenes": 1}, 3),
    "input_noise": (NOISE, 0.5),
    "from": (NOISE, "other"),
    "tune_scenes": (NOISE, 2),
    "sigma": (SPW, 0.2),
    "group": (SPW, "encoder"),
    "tensors": (SPW, "kernels"),
    "refresh_every": (SPW, 1),
}


def write_sources(folder):
    random = np.random.default_rng(0)
    times = xr.date_range("2019-11-01", "2019-11-10", freq="6h")
    place = {"latitude": np.arange(27.0, 18.9, -0.25), "longitude": np.arange(86, 94.1, 0.25)}
    coarse = {name: nodes[::4] for name, nodes in place.items()}

    def weather(times, members):
        coordinates = {"number": range(members), "time": times} | coarse
        noise = xr.DataArray(random.normal(size=(members, len(times), 9, 9)), coordinates)
        pressure = 1e5 + 100 * noise.copy(data=random.normal(size=noise.shape))
        return xr.Dataset(
            {"t2m": (285 + noise).assign_attrs(units="K"), "msl": pressure.assign_attrs(units="Pa")}
        )

    (folder / "runs").mkdir()
    for prefix, start in (("", "2019-10-31T00"), ("other-", "2019-10-31T12")):
        fields = weather(times, 2)
        fields.to_netcdf(folder / f"{prefix}weather.nc")
        run = xr.Variable((), np.datetime64(start, "ns"), {"standard_name": "forecast_reference_time"})
        fields.assign_coords(forecast_reference_time=run).to_netcdf(folder / f"runs/{prefix}run.nc")
        weather(times[-5:], 3).to_netcdf(folder / f"{prefix}forecast.nc")
        cloud = (245 + 20 * (fields.t2m.isel(number=0, drop=True) - 285).interp(place)).clip(190, 300)
        cloud[9, :18] = np.nan
        bands = {"tbb_08": cloud, "tbb_13": cloud[:, :, ::-1].assign_coords(longitude=cloud.longitude)}
        xr.Dataset({name: band.assign_attrs(units="K") for name, band in bands.items()}).to_netcdf(
            folder / f"{prefix}imagery.nc"
        )

    # A river at every step, but some are weak, short or wide.
    wide = {"time": times, "latitude": np.arange(50.0, -5, -1), "longitude": np.arange(60.0, 121)}
    flux = xr.DataArray(np.zeros((len(times), 55, 61)), wide, attrs={"units": "kg m-1 s-1"})
    for step in range(len(times)):
        strength, half_length, half_width = {
            3: (300, 20, 1),
            5: (500, 12, 1),
            7: (500, 20, 5),
            33: (300, 20, 1),
        }.get(step, (500, 20, 1))
        flux[step, 27 - half_width : 28 + half_width, 30 - half_length : 31 + half_length] = strength
    xr.Dataset({"viwve": flux, "viwvn": flux.copy(data=0 * flux.values)}).to_netcdf(folder / "flux.nc")

    for name, east in (("districts", 91), ("west", 90.5)):
        shape = shapely.box(89, 22, east, 24).__geo_interface__
        feature = {"type": "Feature", "properties": {"name": "Coast", "code": "C1"}, "geometry": shape}
        (folder / f"{name}.geojson").write_text(
            json.dumps({"type": "FeatureCollection", "features": [feature]})
        )
    (folder / "steps.txt").write_text("".join(f"{time}\n" for time in times[1:28:2]))


@pytest.fixture
def tried(study):
    write_sources(study.folder)
    # A port of our own that answers nothing.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        study.url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        yield study.configure(
            region=box(24, 22, 89, 91, 0.25),
            period={"start": "2019-11-01", "end": "2019-11-08"},
            era5={"path": "weather.nc", "variables": ["t2m"], "member": 0, "url": study.url},
            himawari={"path": "imagery.nc", "url": study.url},
            split={"val": 0.2, "test": 0.2, "gap_hours": 0},
            verify={"draws": 10, "scales": [1]},
            models={"mos": {"arch": "mos"}},
            forecast={"path": "forecast.nc", "gate": False, "hours": 12, "url": study.url},
        )


def outputs(study, workdir, stages, settings):
    """The bytes of every output, once the stages have run with these settings."""
    options = [word for setting in [*settings, f"workdir={workdir}"] for word in ("--set", setting)]
    for stage in stages:
        study.run(*stage, "--threads", 1, *options)
    root = study.folder / workdir
    return {
        str(path.relative_to(root)): path.read_bytes()
        for path in root.rglob("*")
        if path.is_file() and not {"records", "cache", "checkpoints"} & set(path.relative_to(root).parts)
    }


def differences(fresh, other):
    return sorted(name for name in fresh if fresh[name] != other.get(name))


def check_trials(study, stages, context, trials, shaping=True):
    steps = [context + trials[:count] for count in range(len(trials) + 1)]
    with ThreadPoolExecutor(max(1, len(os.sched_getaffinity(0)) - 1)) as pool:
        fresh = [pool.submit(outputs, study, f"fresh-{n}", stages, steps[n]) for n in range(1, len(steps))]
        before = outputs(study, "work", stages, context)
        faults = {}
        for number, (trial, future) in enumerate(zip(trials, fresh, strict=True), 1):
            rerun, expected = outputs(study, "work", stages, steps[number]), future.result()
            if stale := differences(expected, rerun):
                faults[trial] = stale[:5]
                shutil.rmtree(study.work)
                (study.folder / f"fresh-{number}").rename(study.work)
            elif shaping and not differences(expected, before):
                faults[trial] = "it changes nothing, so it proves nothing"
            before = expected
    assert not faults, json.dumps(faults, indent=1)


def test_every_setting_has_a_trial(study):
    def keys(section, prefix=""):
        for name, setting in section["properties"].items():
            yield from keys(setting, f"{prefix}{name}.") if "properties" in setting else [prefix + name]

    schema = json.loads(study.run("run", "schema"))
    trials = IMAGERY_TRIALS + FORECAST_TRIALS + OBSERVATION_TRIALS + INERT + SOURCE_TRIALS
    assert set(keys(schema)) - {trial.split("=")[0] for trial in trials} == {"workdir"}
    assert set(keys(schema["properties"]["models"]["additionalProperties"])) == set(MODEL_TRIALS)


def test_a_change_to_a_study_of_imagery_leaves_nothing_stale(tried):
    region = "region={north: 24, south: 22, west: 89, east: 91, step: 0.25}"
    tried.run("synth", "--out", "rivers", "--scenes", 20, "--set", region)
    check_trials(tried, WHOLE, [], IMAGERY_TRIALS)


def test_a_change_to_a_forecast_leaves_nothing_stale(tried):
    context = ["forecast.path=[forecast.nc, flux.nc]", "forecast.label=icon"]
    check_trials(tried, WHOLE, context, FORECAST_TRIALS)


def test_a_change_to_a_study_of_observations_leaves_nothing_stale(tried):
    observations = "observations={path: imagery.nc, variable: tbb_08, quantity: {name: top, event: below}}"
    context = ["himawari=", observations, "era5.path=runs", "era5.run=2019-10-31T00:00"]
    check_trials(tried, OBSERVED, context, OBSERVATION_TRIALS)


def test_the_settings_of_services_leave_nothing_stale(tried):
    inert = [setting.format(url=tried.url + "/other") for setting in INERT if "observations" not in setting]
    assert outputs(tried, "first", WHOLE, inert) == outputs(tried, "second", WHOLE, [])
    check_trials(tried, WHOLE, [], SOURCE_TRIALS, shaping=False)


def test_a_change_to_a_model_leaves_nothing_stale(tried):
    stages = DATA + [[stage] for stage in ("train", "baseline", "tune", "predict", "calibrate")]
    context = ["era5.variables=[t2m, msl]", "era5.margin=3", "period.end=2019-11-04"]
    lenders = {"base": NETWORK, "other": NETWORK | {"seed": 1}}
    outputs(tried.change(models=lenders), "work", [*DATA, ["train"]], context)
    shutil.copytree(tried.work / "models", tried.folder / "lent")
    names = {key: key.replace(".", "-") for key in MODEL_TRIALS}
    tried.change(models=lenders | {names[key]: model for key, (model, _) in MODEL_TRIALS.items()})
    changed = context + [f"models.{names[key]}.{key}={value}" for key, (_, value) in MODEL_TRIALS.items()]

    with ThreadPoolExecutor(1) as pool:
        fresh = pool.submit(outputs, tried, "fresh", stages, changed)
        before = outputs(tried, "work", stages, context)
        assert differences(fresh.result(), outputs(tried, "work", stages, changed)) == []
    moved = {name.split("/")[1].removesuffix("-seed1") for name in differences(fresh.result(), before)}
    assert moved == set(names.values())


def test_a_new_note_reaches_a_trained_network_without_training_it_again(tried):
    tried.change(models={"net": NETWORK}).run("run", "train", "--set", "era5.margin=3")
    tried.run("run", "prune", "--set", "era5.margin=3")
    assert not list(tried.work.glob("checkpoints/*"))
    tried.run("run", "train", "--set", "era5.margin=3", "--set", "note=derived")
    assert json.loads((tried.work / "models/net/model.json").read_text())["notes"] == ["derived"]
    assert not list(tried.work.glob("checkpoints/*"))
    assert "no faults" in tried.run("audit")
