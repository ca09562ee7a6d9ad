"""One name is one quantity, whichever weather model gives it."""

import json
import shutil
import subprocess

import cfgrib
import numpy as np
import pytest
import xarray as xr
import yaml
from grib_files import LATITUDES, LONGITUDES, RUN, SHAPE, message, over, parameter
from open_data import Mirror, field
from product import Study, box, stamp

HOUR = np.timedelta64(1, "h")
GRID = {"latitude": LATITUDES, "longitude": LONGITUDES}
PATTERN = np.random.default_rng(0).uniform(0.5, 1.5, SHAPE)
LAND = np.broadcast_to(LONGITUDES < 90.6, SHAPE)
RAIN_MM = np.random.default_rng(1).exponential(1, (12, *SHAPE))  # in each hour of a run
APCP, PRATE = parameter(1, 8), parameter(1, 7)


def predictors(study, names, hours=(6,), status=0, **era5):
    era5 = {"path": "in", "variables": names} | era5
    study.configure(RUN + HOUR * np.array(hours), region=box(23, 22, 90, 91.5, 0.25), era5=era5).run(
        "catalog"
    )
    log = study.run("era5", status=status)
    return xr.load_dataset(study.work / "era5/2023-09.nc") if status == 0 else log


def put(study, *messages, name="in/run.grib"):
    (study.folder / name).parent.mkdir(exist_ok=True)
    (study.folder / name).write_bytes(b"".join(messages))


def fallen(first, last):
    return RAIN_MM[first:last].sum(0)


def test_gfs_gives_era5s_quantities(study):
    coriolis = 2 * 7.292115e-5 * np.sin(np.radians(LATITUDES))[:, None]
    given = [
        (5850 + PATTERN, parameter(3, 5, 100, 50000)),
        (16000, parameter(3, 5, 7)),  # the tropopause's height
        (1e-5 * PATTERN + coriolis, parameter(2, 10, 100, 50000)),
        (40 * PATTERN, parameter(6, 1, 100, 50000)),
        (60 * PATTERN, parameter(6, 1, 10)),
        (10, parameter(6, 1, 214)),  # low cloud
        (300 + PATTERN, parameter(0, 0)),
        (7 * PATTERN, parameter(2, 2, 103, 100)),
        (6, parameter(2, 2, 103, 80)),
        *(
            (value * PATTERN, parameter(7, 6, *layer))
            for value, layer in [(9, ()), (17, (108, 25500)), (12, (108, 18000))]
        ),
        (-50 * PATTERN, parameter(7, 7)),
    ]
    put(study, *(message(values, **keys, step=6) for values, keys in given))
    expected = {
        "z500": 9.80665 * (5850 + PATTERN),
        "gh500": 5850 + PATTERN,
        "vo500": 1e-5 * PATTERN,
        "cc500": 0.4 * PATTERN,
        "tcc": 0.6 * PATTERN,
        "skt": 300 + PATTERN,
        "u100": 7 * PATTERN,
        "cape": 17 * PATTERN,
        "cin": 50 * PATTERN,
    }
    ours = predictors(study, list(expected))
    for name, values in expected.items():
        np.testing.assert_allclose(ours[name][0], values, rtol=2e-4, err_msg=name)
    assert "lowest 255 hPa" in ours.cape.long_name

    put(study, message(900, **parameter(7, 6), step=6))
    assert "surface parcel" in predictors(study, ["cape"]).cape.long_name
    put(study, message(900, **parameter(7, 6, 108, 9000), step=6))
    assert "pressureFromGroundLayer 9000, which is of another layer" in predictors(study, ["cape"], status=2)


def test_a_real_gfs_file_gives_cfgribs_fields_as_era5_has_them(study, data):
    path = data / "forecasts/gfs-20110110-12z-f120.grib2"
    layer = {"typeOfLevel": "pressureFromGroundLayer"}
    chosen = {
        "tp": ({"shortName": "tp"}, 1 / 6000),
        "cp": ({"shortName": "acpcp"}, 1 / 6000),
        "cin": ({"shortName": "cin"} | layer, -1),
        "tcc": ({"shortName": "tcc", "typeOfLevel": "atmosphereSingleLayer"}, 0.01),
    }
    study.configure(
        ["2011-01-15T12"],
        region=box(10, -10, 90, 120, 0.5),
        era5={"path": str(path), "variables": list(chosen)},
    ).run("run", "era5")
    ours = xr.load_dataset(study.work / "era5/2011-01.nc").isel(time=0)
    for name, (keys, factor) in chosen.items():
        [theirs] = xr.load_dataset(path, engine="cfgrib", indexpath="", filter_by_keys=keys).values()
        theirs = abs(factor * theirs.sel(latitude=ours.latitude, longitude=ours.longitude))
        np.testing.assert_allclose(ours[name], theirs, rtol=1e-5, err_msg=name)


def since_the_start(last):
    return [message(fallen(0, last) / 1000, **over(0, last), paramId=228)]


def in_millimetres(last):
    return [message(fallen(0, last), **over(0, last), paramId=228228)]


def in_buckets(last):
    first = (last - 1) // 6 * 6
    return [message(fallen(first, last), **APCP, **over(first, last))]


def both_ways_with_a_rate(last):
    return [
        *in_buckets(last),
        message(fallen(0, last), **APCP, **over(0, last)),
        message(1e-3, **PRATE, step=last),
    ]


def as_mean_rates(last):
    first = (last - 1) // 6 * 6
    return [message(fallen(first, last) / (last - first) / 3600, **PRATE, **over(first, last, process=0))]


def in_edition_1(last):
    return [message(fallen(0, last) / 1000, 1, paramId=228, step=last)]


@pytest.mark.parametrize(
    "step", [since_the_start, in_millimetres, in_buckets, both_ways_with_a_rate, as_mean_rates, in_edition_1]
)
def test_rain_is_the_mean_hour_since_the_step_before(study, step):
    for last in (3, 6, 9, 12):
        put(study, *step(last), name=f"in/{last}.grib")
    ours = predictors(study, ["tp"], hours=(3, 12))
    np.testing.assert_allclose(ours.tp, [fallen(0, 3) / 3000, fallen(9, 12) / 3000], atol=2e-7)
    assert "9.grib" in (study.work / "records/era5/2023-09.json").read_text()


def steps_file(study, rain_mm, leads, run=RUN):
    """As cfgrib leaves a forecast, with no bounds."""
    leads = HOUR * np.array(leads)
    coordinates = {"step": leads, **GRID, "time": run, "valid_time": ("step", run + leads)}
    rain = xr.DataArray(np.divide(rain_mm, 1000), coordinates, ["step", *GRID], "tp")
    (study.folder / "in").mkdir(exist_ok=True)
    rain.assign_attrs(units="m", GRIB_stepType="accum").to_netcdf(study.folder / "in/rain.nc")
    return rain


def test_totals_without_bounds_are_told_by_their_values_or_refused(study):
    rain = steps_file(study, [fallen(0, last) for last in (0, 3, 6, 9, 12)], (0, 3, 6, 9, 12))
    np.testing.assert_allclose(predictors(study, ["tp"], [9]).tp[0], fallen(6, 9) / 3000, atol=1e-8)
    rain.swap_dims(step="valid_time").drop_vars(["step", "time"]).to_netcdf(study.folder / "in/rain.nc")
    assert "an accumulation with no start" in predictors(study, ["tp"], [9], status=2)
    steps_file(study, RAIN_MM, range(1, 13), RUN + 6 * HOUR)  # ERA5's hours
    np.testing.assert_allclose(predictors(study, ["tp"], [9]).tp[0], RAIN_MM[2] / 1000, atol=1e-8)
    steps_file(study, [fallen(last - 3, last) for last in (3, 6, 9, 12)], (3, 6, 9, 12))
    assert "an accumulation with no time bounds" in predictors(study, ["tp"], [9], status=2)


def test_a_morning_of_era5s_sunshine_is_not_taken_for_a_total_since_the_start(study):
    hours = steps_file(study, [last * PATTERN for last in range(1, 7)], range(1, 7), RUN + 6 * HOUR)
    hours.rename("ssrd").assign_attrs(GRIB_stepType="accum").to_netcdf(study.folder / "in/rain.nc")
    assert "an accumulation with no time bounds" in predictors(study, ["ssrd"], [9], status=2)


def test_static_fields_serve_beside_the_single_level_of_their_file(study):
    maps = {"t": 260 + PATTERN, "orography": 100 * PATTERN, "lsm": LAND.astype(float)}
    fields = xr.Dataset({name: (list(GRID), values) for name, values in maps.items()}, GRID)
    fields["t"] = fields.t.expand_dims(time=[RUN + 6 * HOUR])
    (study.folder / "in").mkdir()
    fields.assign_coords(level=500).to_netcdf(study.folder / "in/fields.nc")
    ours = predictors(study, ["t500", "orography", "lsm"])
    np.testing.assert_allclose(ours.orography.squeeze(), maps["orography"], rtol=1e-5)
    np.testing.assert_allclose(ours.lsm.squeeze(), maps["lsm"], atol=1e-5)


def rain_file(study, rain_mm, hours, name="tp", path="in/rain.nc"):
    """As the CDS gives rain, with neither bounds nor a run."""
    coordinates = {"time": RUN + HOUR * np.array(hours), **GRID}
    attributes = {"units": "m", "GRIB_stepType": "accum"}
    (study.folder / "in").mkdir(exist_ok=True)
    xr.DataArray(np.divide(rain_mm, 1000), coordinates, name=name, attrs=attributes).to_netcdf(
        study.folder / path
    )


def test_totals_that_start_again_each_day_or_fill_buckets_are_no_hours(study):
    rain_file(study, [fallen(0, last) for last in (3, 6, 9, 12)] * 2, range(6, 49, 6))
    assert "starts again every 24 h" in predictors(study, ["tp"], [12], status=2)
    rain_file(study, [fallen(0, last) for last in range(1, 7)] * 2, range(1, 13), "apcp")
    assert "starts again every 6 h" in predictors(study, ["tp"], [12], status=2)
    rain_file(study, [fallen(0, 6), fallen(6, 12)], (6, 12), "apcp")
    assert "over an unknown time" in predictors(study, ["tp"], [12], status=2)
    for name, hours in (("tp", range(6, 73, 6)), ("apcp", range(5, 17))):
        rain_file(study, RAIN_MM, hours, name)
        hour = RAIN_MM[hours.index(12)]
        np.testing.assert_allclose(predictors(study, ["tp"], [12]).tp[0], hour / 1000, atol=1e-8)


@pytest.mark.parametrize("operator", ["timselsum,6", "timselmean,6"])
def test_cdos_sums_and_means_of_rain_give_the_mean_hour(study, operator):
    rain_file(study, RAIN_MM, range(1, 13), path="hours.nc")
    command = ["cdo", "-s", "--timestat_date", "last", operator, "hours.nc", "in/rain.nc"]
    subprocess.run(command, cwd=study.folder, check=True)
    np.testing.assert_allclose(predictors(study, ["tp"], [12]).tp[0], fallen(6, 12) / 6000, atol=1e-8)


def test_cfgribs_files_of_several_heights_and_layers_read_as_the_grib_does(study):
    given = [
        *((0, 0, 103, height) for height in (2, 80, 100)),
        *((2, 2, 103, height) for height in (10, 50, 80, 100)),
        *((0, 0, 100, pascals) for pascals in (50000, 85000)),
        *((7, 6, 108, pascals) for pascals in (9000, 18000, 25500)),
    ]
    values = {keys: 250 + at if keys[0] == 0 else 10 + at for at, keys in enumerate(given)}
    put(study, *(message(values[keys], **parameter(*keys), step=6) for keys in given), name="run.grib")
    (study.folder / "in").mkdir()
    for at, dataset in enumerate(cfgrib.open_datasets(study.folder / "run.grib")):
        dataset.to_netcdf(study.folder / f"in/{at}.nc")
    meant = {"t2m": (0, 0, 103, 2), "u10": (2, 2, 103, 10), "u100": (2, 2, 103, 100)}
    meant |= {"t500": (0, 0, 100, 50000), "cape": (7, 6, 108, 25500)}
    ours = predictors(study, list(meant))
    for name, keys in meant.items():
        np.testing.assert_allclose(ours[name], values[keys], err_msg=name)


def test_a_total_that_is_too_long_or_that_falls_is_refused(study):
    put(study, message(0.01, **over(0, 120), paramId=228))
    assert "accumulation over the 120 h" in predictors(study, ["tp"], [120], status=2)
    put(study, message(0.01, **over(0, 6), paramId=228), message(0.002, **over(0, 12), paramId=228))
    assert "but falls" in predictors(study, ["tp"], [12], status=2)


def test_units_that_look_alike_are_told_apart(study):
    def write(**fields):
        (study.folder / "in").mkdir(exist_ok=True)
        variables = {
            name: (list(GRID), value * np.ones(SHAPE), {"units": units})
            for name, (value, units) in fields.items()
        }
        xr.Dataset(variables, GRID).expand_dims(time=[RUN + 6 * HOUR]).to_netcdf(
            study.folder / "in/fields.nc"
        )

    write(z500=(585, "gpdm"), kx=(25, "degC"), pwat=(50, "mm"), tp=(24, "mm/day"))
    ours = predictors(study, ["z500", "kx", "tcwv", "tp"]).mean()
    assert [ours.z500, ours.kx, ours.tcwv, ours.tp] == pytest.approx([57368.9, 25, 50, 0.001], rel=1e-5)
    write(z500=(5850, "m**2 s**-2"), cin=(9999, "J/kg"))
    assert "give a height the units 'm'" in predictors(study, ["z500"], status=2)
    assert "fill value" in predictors(study, ["cin"], status=2)


def cloud_file(path, value, units, time):
    path.parent.mkdir(exist_ok=True)
    cloud = xr.DataArray(value * PATTERN, GRID, name="lcc", attrs={"units": units})
    cloud.expand_dims(time=[time]).to_netcdf(path)


def test_a_variable_outside_the_table_has_the_same_units_in_every_month(study):
    cloud_file(study.folder / "in/august.nc", 0.5, "(0 - 1)", RUN - 6 * HOUR)
    cloud_file(study.folder / "in/september.nc", 40, "%", RUN + 6 * HOUR)
    np.testing.assert_allclose(predictors(study, ["lcc"], (-6, 6)).lcc[0], 0.4 * PATTERN, rtol=1e-6)
    cloud_file(study.folder / "in/september.nc", 3, "oktas", RUN + 6 * HOUR)
    assert "'lcc' is in 'oktas'" in predictors(study, ["lcc"], (-6, 6), status=2)


def test_the_vapour_flux_reaches_the_ground(study):
    ground_hpa = 960 + 50 * PATTERN
    levels = [
        message(value, shortName=name, typeOfLevel="isobaricInhPa", level=level, step=6)
        for name, value in {"q": 0.01, "u": 3, "v": 4}.items()
        for level in (1000, 850, 500)
    ]
    put(study, *levels, message(100 * ground_hpa, shortName="sp", step=6))
    np.testing.assert_allclose(
        predictors(study, ["ivt"]).ivt[0], 0.05 * 100 * (ground_hpa - 500) / 9.80665, rtol=1e-4
    )


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Models of fields with gaps, of those that the open data give their own way, and of an unknown one."""
    study = Study(tmp_path_factory.mktemp("trained"))
    random, times = np.random.default_rng(0), RUN - 6 * HOUR * np.arange(40, 0, -1)
    means = {
        "cin": 200,
        "sst": 300,
        "t850": 290,
        "t500": 265,
        "tp": 1e-3,
        "z500": 57400,
        "u100": 5,
        "cape": 900,
        "lcc": 0.5,
    }
    fields = xr.Dataset(
        {
            name: (["time", *GRID], random.normal(mean, mean / 100, (40, *SHAPE)))
            for name, mean in means.items()
        },
        {"time": times, **GRID},
    )
    fields["cin"] = fields.cin.where(random.random(fields.cin.shape) < 0.8)
    fields["cin"][-1] = np.nan
    fields.lcc.attrs["units"] = "(0 - 1)"
    for name in ("sst", "t850"):
        fields[name] = fields[name].where(~LAND)
    fields.to_netcdf(study.folder / "fields.nc")
    (fields.t500 * 8 - 1880).rename("tbb").to_netcdf(study.folder / "images.nc")
    study.configure(
        times,
        region=box(23, 22, 90, 91.5, 0.25),
        era5={"path": "fields.nc", "variables": list(means)},
        himawari={"path": "images.nc"},
        split={"val": 0.2, "test": 0.2, "gap_hours": 6},
        models={
            "gappy": {"arch": "mos", "inputs": ["cin", "sst", "t850", "t500"]},
            "rainy": {"arch": "mos", "inputs": ["tp", "z500", "u100", "cape"]},
            "cloudy": {"arch": "mos", "inputs": ["lcc"]},
        },
    )
    study.log = study.run("run", "calibrate", "--quiet")
    return study


def forecaster(study, trained, model, **forecast):
    (trained.work / "ensembles").mkdir(exist_ok=True)
    return study.operate(trained, model, **forecast)


def test_what_the_source_lacks_is_said_before_training(study, trained):
    assert "the forecast source ifs has no cin, sst, so" in trained.log
    assert "has no" not in trained.run("run", "calibrate")
    for name in ("fields.nc", "images.nc", "times.txt", "pipeline.yaml"):
        shutil.copy(trained.folder / name, study.folder)
    assert "aifs has no cape, cin, sst," in study.run("run", "--dry-run", "--set", "forecast.source=aifs")
    put(study, message(5850, **parameter(3, 5, 100, 50000)), message(1, **APCP, **over(0, 6)))
    assert "has no cape, u100," in study.run(
        "nwp", "--check", "--model", "rainy", "--set", "forecast.path=in"
    )


def test_gaps_are_taken_in_the_inputs_that_had_them_in_training(study, trained):
    fields = xr.load_dataset(trained.folder / "fields.nc").isel(time=slice(-2, None))
    fields.to_netcdf(study.folder / "run.nc")
    forecaster(study, trained, "gappy", path="run.nc", hours=6).forecast()
    product = xr.load_dataset(study.products / "forecast.nc", decode_timedelta=False)
    assert np.isfinite(product.tbb).all() and product.flagged.values.tolist() == [0, 0]
    fields.assign(t500=fields.t500.where(~LAND)).to_netcdf(study.folder / "run.nc")
    assert "t500 has gaps" in study.forecast(status=2)


def test_a_forecast_is_converted_to_the_units_of_the_training(study, trained):
    cloud_file(study.folder / "in/run.nc", 40, "%", RUN)
    forecaster(study, trained, "cloudy", path="in", hours=0).run("nwp", "--model", "cloudy")
    [fields] = study.work.glob("forecasts/*/fields/*.nc")
    np.testing.assert_allclose(xr.load_dataset(fields).lcc[0], 0.4 * PATTERN, rtol=1e-6)


@pytest.mark.parametrize("source", ["ifs", "ifs-ens"])
def test_the_open_data_give_era5s_quantities(study, trained, source):
    with Mirror(fields=[("gh", 500), ("tp", 0), ("mucape", 0), ("u", -100)]) as mirror:
        forecaster(study, trained, "rainy", source=source, url=mirror.url, hours=12)
        study.run("nwp", "--model", "rainy", "--run", "2026-07-01")
    [folder] = study.work.glob("forecasts/2026*")
    for lead, hourly_mm in [(0, 0.6), (6, 0.6), (12, 1.8)]:
        ours = xr.load_dataset(folder / f"fields/{stamp(np.datetime64('2026-07-01T00') + lead * HOUR)}.nc")
        ours = ours.sel(latitude=22, longitude=90.5).squeeze()
        z, u, cape = (
            field(name, level, lead, 0, [22], [90.5]).item()
            for name, level in [("gh", 500), ("u", -100), ("mucape", 0)]
        )
        assert [ours.tp, ours.z500, ours.u100, ours.cape] == pytest.approx(
            [hourly_mm / 1000, 9.80665 * z, u, cape], rel=1e-3
        )
    assert any("mucape" in note for note in json.loads((folder / "run.json").read_text())["notes"])


def test_the_start_of_a_run_takes_the_rain_of_its_first_step(study, trained):
    for last in (0, 6):
        others = [(5850, parameter(3, 5, 100, 50000)), (5, parameter(2, 2, 103, 100)), (900, parameter(7, 6))]
        rain = in_buckets(last) if last else []
        step = {"step": last, "generatingProcessIdentifier": 96 if last else 81}
        put(study, *(message(value, **keys | step) for value, keys in others), *rain, name=f"in/f{last}")
    forecaster(study, trained, "rainy", path="in", hours=6).run("nwp", "--model", "rainy")
    [folder] = study.work.glob("forecasts/2023*")
    np.testing.assert_allclose(
        xr.load_dataset(folder / "fields/20230901_0000.nc").tp[0], fallen(0, 6) / 6000, atol=1e-7
    )
    assert "NCEP" in json.loads((folder / "run.json").read_text())["producer"]
    put(study, message(1e-3, **over(0, 12), paramId=228), name="in/ifs")
    assert "keep weather models apart" in study.run(
        "nwp", "--model", "rainy", "--set", "forecast.hours=12", status=2
    )


def test_a_run_at_06_utc_ends_at_144_hours(study, trained):
    with Mirror(fields=[("gh", 500), ("tp", 0), ("mucape", 0), ("u", -100)]) as mirror:
        forecaster(study, trained, "rainy", source="ifs", url=mirror.url, every_hours=144, hours=300)
        assert "ends at +144 h, short of +300 h" in study.run(
            "nwp", "--model", "rainy", "--run", "2026-07-01T06:00"
        )


def test_a_refusal_is_not_taken_for_absence(study, trained):
    arguments = ("nwp", "--model", "rainy", "--run", "2026-07-01")
    with Mirror(fields=[("gh", 500), ("tp", 0), ("mucape", 0), ("u", -100)]) as mirror:
        forecaster(study, trained, "rainy", source="ifs", url=mirror.url, hours=0)
        for answer, status in [(403, 2), (401, 75)]:
            mirror.fault = lambda _, answer=answer: answer
            log = study.run(*arguments, status=status)
            assert f"HTTP {answer}" in log and "not published" not in log
        mirror.fault = lambda number: 401 if number % 2 else None
        study.run(*arguments)


def test_the_cds_s_hours_of_rain_stay_hours_even_if_they_only_grow(study, trained):
    forecaster(study, trained, "rainy", source="era5", hours=18)
    month = xr.load_dataset(trained.work / "era5/2023-08.nc").isel(time=slice(-6, None))
    month["tp"] = month.tp.copy(data=np.cumsum(RAIN_MM[:6], 0) / 1000)
    (study.work / "era5").mkdir()
    month.to_netcdf(study.work / "era5/2023-08.nc")
    with Mirror() as unused:
        era5 = {"source": "cds", "url": unused.url, "variables": ["tp", "z500", "u100", "cape", "cin", "sst"]}
        study.change(era5=era5).run("nwp", "--model", "rainy")
    last = max(study.work.glob("forecasts/*/fields/*.nc"))
    np.testing.assert_allclose(xr.load_dataset(last).tp[0], fallen(0, 4) / 1000, rtol=1e-6)


def test_a_model_of_days_takes_the_latest_run_at_its_hour(study, trained):
    for hour in (0, 12):
        keys = {"paramId": 186, "dataTime": 100 * hour}
        put(study, *(message(0.5, 1, **keys, step=step) for step in (0, 24)), name=f"in/{hour}.grib")
    forecaster(study, trained, "cloudy", path="in", hours=24, every_hours=24)
    assert "run of 2023-09-01T12" in study.run("nwp", "--model", "cloudy")
    card = study.work / "models/cloudy/model.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | {"last_train_time": "2023-08-28T00:00:00"}))
    settings = yaml.safe_load((study.folder / "pipeline.yaml").read_text())
    del settings["himawari"]
    study.configure(**settings, observations={"path": "images.nc"}, period={"every_hours": 24})
    assert "run of 2023-09-01T00" in study.run("nwp", "--model", "cloudy")
