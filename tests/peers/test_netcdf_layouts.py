"""Every stage reads a NetCDF file as netCDF4 and xarray do, or refuses it and names the cause."""

import os
import resource
import shutil
import subprocess
import zipfile
from datetime import datetime

import netCDF4
import numpy as np
import pytest
import xarray as xr
from netcdf_layouts import LATITUDES, LONGITUDES, PACKINGS, TIMES, read_layout, write_layout
from product import BIN, Study, box, stamp

REGION = box(4, 1, -2, 2, 0.25)
DAY = np.timedelta64(24, "h")
MONTHS = np.array(["2021-03-01", "2021-04-01"], "M8[s]")
SEEDS = range(len(PACKINGS))


def plain(times=TIMES, name="tbb", **attributes):
    values = np.random.default_rng(0).uniform(200, 300, (len(times), len(LATITUDES), len(LONGITUDES)))
    coordinates = {"time": np.array(times, "M8[ns]"), "latitude": LATITUDES, "longitude": LONGITUDES}
    return xr.DataArray(values.astype("f4"), coordinates, name=name, attrs={"units": "K"} | attributes)


def with_bounds(field, before_h, after_h):
    dataset = field.to_dataset()
    dataset["time_bnds"] = (
        ("time", "nv"),
        field.time.values[:, None] + np.array([-before_h, after_h], "m8[h]"),
    )
    dataset.time.attrs["bounds"] = "time_bnds"
    dataset.time.encoding["units"] = "hours since 2000-01-01"
    return dataset


def run_stage(study, stage, times, status, **settings):
    study.configure(times, **{"region": REGION} | settings).run("catalog")
    return study.run(stage, status=status)


def images(study, stage="himawari", times=TIMES, status=0, **settings):
    """The scenes that come of in.nc, or the log of a refusal."""
    section = "observations" if stage == "observe" else stage
    log = run_stage(study, stage, times, status, **{section: {"path": "in.nc"}}, **settings)
    if status:
        return log
    return xr.concat([xr.load_dataset(study.work / section / f"{stamp(time)}.nc") for time in times], "time")


def predictor(study, name="t500", status=0, **era5):
    log = run_stage(
        study, "era5", TIMES, status, era5={"path": "in.nc", "variables": [name], "margin": 0} | era5
    )
    return log if status else xr.load_dataset(study.work / "era5/2021-03.nc")[name]


def verify(study, forecast, observed, *arguments, status=0):
    """The pooled scores, or the log of a refusal. None leaves a file as it is."""
    for name, content in (("f.nc", forecast), ("o.nc", observed)):
        if content is not None:
            content.to_netcdf(study.folder / name)
    files = ["--forecast", "f.nc", "--observed", "o.nc", "--out", "work"]
    log = study.run("verify", *files, "--metrics", "rmse,crps", *arguments, status=status)
    if status:
        return log
    rows = study.table("scores.csv")
    return {
        row["metric"]: float(row["value"])
        for row in rows
        if (row["cohort"], row["aggregate"]) == ("all", "pooled")
    }


def fair_crps(members, observed):
    count = members.sizes["member"]
    gaps = abs(members - members.rename(member="other")).sum(("member", "other"), skipna=False)
    return float(
        (abs(members - observed).mean("member", skipna=False) - gaps / (2 * count * (count - 1))).mean()
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_predictors_in_any_layout_agree_with_xarray(study, seed):
    layout = write_layout(study.folder / "in.nc", seed, "t", levels=2, members=seed % 2)
    theirs = read_layout(study.folder / "in.nc", layout).isel(member=1, missing_dims="ignore")
    np.testing.assert_allclose(predictor(study, member=1), theirs, atol=1e-3)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("stage", "first_seed"), [("himawari", 100), ("observe", 200)])
def test_images_in_any_layout_agree_with_xarray(study, stage, first_seed, seed):
    theirs = read_layout(
        study.folder / "in.nc", write_layout(study.folder / "in.nc", first_seed + seed, "tbb")
    )
    assert theirs.isnull().any()
    np.testing.assert_allclose(images(study, stage).tbb, theirs, atol=1e-3)


@pytest.mark.parametrize("seed", SEEDS)
def test_forecasts_in_any_layout_are_scored_as_xarray_reads_them(study, seed):
    layout = write_layout(study.folder / "f.nc", 300 + seed, "tbb", levels=1, members=seed % 2)
    forecast = read_layout(study.folder / "f.nc", layout)
    observed = plain([*TIMES - DAY, *TIMES])
    theirs = fair_crps(forecast, observed) if layout.member else float(abs(forecast - observed).mean())
    assert verify(study, None, observed)["crps"] == pytest.approx(theirs, rel=1e-4)


@pytest.mark.parametrize("seed", SEEDS)
def test_catalogs_in_any_layout_agree_with_xarray(study, seed):
    tags = read_layout(study.folder / "in.nc", write_layout(study.folder / "in.nc", 400 + seed, "shapemap"))
    # Only one node lies in the region, and a missing value there is no river.
    node = next(one for one in tags.stack(node=["latitude", "longitude"]).T if one.count() == 2)
    north, east = float(node.latitude), float(node.longitude)
    study.configure(
        region=box(north + 0.1, north - 0.1, east - 0.1, east + 0.1, 0.01),
        period={"start": "2021-03-30", "end": "2021-03-31"},
        catalog={"path": "in.nc"},
    ).run("catalog")
    assert (study.work / "events/events.txt").read_text().split() == list(TIMES[node.notnull()].astype(str))


def write_packed(study, **attributes):
    """Hundredths of a kelvin from 250 K, with a line of 130 K. Gives that field."""
    counts = ((plain() - 250) * 100).round().astype("i2")
    counts[:, 5] = -12000
    counts.to_netcdf(study.folder / "in.nc")
    with netCDF4.Dataset(study.folder / "in.nc", "a") as file:
        file["tbb"].setncatts({"scale_factor": 0.01, "add_offset": 250.0} | attributes)
    return 250 + counts / 100


@pytest.mark.parametrize(
    "attributes",
    [
        {"scale_factor": "0.01f", "add_offset": " 250.", "missing_value": "-12000"},
        {"valid_range": "-6000, 6000"},
        {"valid_range": np.float32([140, 375])},
        {"valid_range": [-11000.0, 7000.0]},
        {"valid_min": 140.0},
    ],
    ids=["text", "range as text", "physical range", "stored range as floats", "physical least"],
)
def test_packing_is_read_as_it_was_meant(study, attributes):
    field = write_packed(study, **attributes)
    np.testing.assert_allclose(images(study).tbb, field.where(field > 140), atol=1e-3)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("scale_factor", "1/100"),
        ("add_offset", [1.0, 2.0]),
        ("missing_value", "none"),
        ("valid_range", np.int16([9, 1])),
    ],
)
def test_packing_that_makes_no_sense_is_refused(study, name, value):
    write_packed(study, **{name: value})
    assert name in images(study, status=2)


def test_times_in_float32_are_the_round_ones_that_were_meant(study):
    slots = TIMES[0] + np.arange(12) * np.timedelta64(10, "m")

    def write(times, epoch, unit, units):
        counts = ((times - np.datetime64(epoch)) / np.timedelta64(1, unit)).astype("f4")
        plain(slots).assign_coords(time=("time", counts, {"units": f"{units} since {epoch}"})).to_netcdf(
            study.folder / "in.nc"
        )

    for clock in (("1970-01-01", "s", "seconds"), ("1900-01-01", "h", "hours"), ("1858-11-17", "D", "days")):
        write(slots, *clock)
        np.testing.assert_array_equal(images(study, times=slots).tbb, plain(slots))
    write(slots, "1700-01-01", "h", "hours")
    assert "float32" in images(study, times=slots, status=2)


@pytest.mark.parametrize(
    "epoch",
    ["2021-03-01 00:00:00.0 0:00", "2021-03-01 UTC", "2021-2-28 18:00:00.001 -6:00", "2021-03-01T09:00+0900"],
)
def test_the_first_of_march_may_be_written_in_any_zone(study, epoch):
    counts = (TIMES - np.datetime64("2021-03-01")) / np.timedelta64(1, "h")
    plain().assign_coords(time=("time", counts, {"units": f"hours since {epoch}"})).to_netcdf(
        study.folder / "in.nc"
    )
    np.testing.assert_array_equal(images(study).tbb, plain())


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("direction", [1, -1])
def test_a_node_midway_between_pixels_takes_the_north_eastern(study, dtype, direction):
    counted = np.arange(60, dtype=dtype)
    axes = {"lat": 0.02 * counted - 4.01, "lon": 0.02 * counted + 277.99}
    field = xr.DataArray(200 + np.add.outer(counted, counted / 64), axes, name="tbb").expand_dims(
        time=TIMES[:1]
    )
    field[:, ::direction, ::direction].to_netcdf(study.folder / "in.nc")
    ours = images(study, times=TIMES[:1], region=box(-3, -4, -82, -81, 0.02)).tbb
    np.testing.assert_array_equal(ours, field[:, 51:0:-1, 1:52])


def hours(value, **attributes):
    return xr.DataArray(value, attrs={"units": "hours"} | attributes)


def marked(field, name, **attributes):
    return field.assign_coords({name: field[name].assign_attrs(attributes)})


@pytest.mark.parametrize(
    "layout",
    [
        lambda f: f.assign_coords(time=f.time - DAY, forecast_hour=24),
        lambda f: f.rename(time="valid_time").assign_coords(lead_time=DAY),
        lambda f: marked(f, "time", standard_name="time").assign_coords(
            fp=hours(24, standard_name="forecast_period")
        ),
        lambda f: f.assign_coords(lead_time=f.time - TIMES[0] + DAY),
        lambda f: f.assign_coords(init_time=TIMES[0] - DAY, step=("time", [4, 5, 6])),
        lambda f: f.assign_coords(datetime=f.time, time=f.time - TIMES[0] + DAY),
        lambda f: f.assign_coords(time=TIMES.astype(str)),
        lambda f: f.assign_coords(time=f.time - DAY, lead_days=1),
        lambda f: f.rename(time="init_time").assign_coords(step=0),
        lambda f: marked(f, "time", long_name="Valid time").assign_coords(lead_time=DAY),
    ],
    ids=[
        "hours by name",
        "valid_time",
        "iris",
        "one run",
        "steps counted",
        "GraphCast",
        "text",
        "days by name",
        "at the start",
        "long_name",
    ],
)
def test_a_perfect_forecast_is_scored_at_its_valid_time(study, layout):
    observed = plain([*TIMES - DAY, *TIMES])
    assert verify(study, layout(observed[3:]), observed)["rmse"] == 0


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (
            lambda f: marked(f, "time", standard_name="time").assign_coords(lead_time=DAY),
            "beside 'lead_time'",
        ),
        (lambda f: f.assign_coords(ahead=DAY), "beside 'ahead'"),
        (lambda f: f.assign_coords(step=4), "'step'"),
        (lambda f: f.assign_coords(horizon=24), "'horizon'"),
        (lambda f: f.rename(time="init_time"), "has no lead time"),
        (lambda f: f.assign_coords(datetime=f.time + DAY), "'time' and 'datetime' disagree"),
        (lambda f: f.assign_coords(valid_time=("time", [1, 2, 3])), "units '' of 'valid_time'"),
        (lambda f: f.assign_attrs(valid_range=np.float32([-90, 60])), "outside its valid_range"),
        (lambda f: f.expand_dims(lead_time=np.array([0, 6], "m8[h]")), "one value of 'lead_time'"),
        (lambda f: f.expand_dims(level=[500, 850]), "several levels"),
        (lambda f: f.expand_dims(expver=[1, 5]), "'expver'"),
        (lambda f: f.expand_dims(quantile=[0.1, 0.9], axis=1), "'quantile'"),
        (
            lambda f: f.assign_coords(
                time=("time", [0, 1, 2], {"units": "days since 2021-3-30", "calendar": "360_day"})
            ),
            "360_day",
        ),
        (
            lambda f: f.assign_coords(latitude=LATITUDES + np.sin(np.linspace(0, np.pi, 13)) / 10),
            "different grids",
        ),
        (lambda f: f.isel(longitude=[0, 1, 2, 3, 15, 16]), "have a gap"),
        (lambda f: with_bounds(f.assign_attrs(cell_methods="time: mean"), 24, 0), "a mean over 24 h"),
        (
            lambda f: f.assign_attrs(GRIB_stepType="accum").assign_coords(init_time=TIMES[0] - DAY),
            "does not say from when",
        ),
    ],
)
def test_a_forecast_that_is_in_doubt_is_not_scored(study, spoil, words):
    assert words in verify(study, spoil(plain()), plain(), status=2)


def test_a_monthly_mean_does_not_verify_the_first_of_its_month(study):
    means = plain(MONTHS, cell_methods="time: mean")
    assert "a mean over 744 h" in verify(study, plain(MONTHS[:1]), means, status=2)
    assert verify(study, plain(MONTHS), None)["rmse"] == 0


def test_latitudes_in_radians_are_converted(study):
    radians = {
        name: (name, np.radians(plain()[name].values), {"standard_name": name, "units": "radians"})
        for name in ("latitude", "longitude")
    }
    assert verify(study, plain().assign_coords(radians), plain())["rmse"] == 0


def test_totals_are_matched_by_their_periods(study):
    rain = (plain() - 200).rename("rain").assign_attrs(units="mm")
    by_start = with_bounds(rain.assign_coords(time=TIMES - np.timedelta64(6, "h")), 0, 6)
    assert verify(study, with_bounds(rain, 6, 0), by_start)["rmse"] == 0
    assert "no period in common" in verify(study, with_bounds(rain, 3, 0), by_start, status=2)


def projected(degrees):
    field = plain().rename(latitude="y", longitude="x")
    field = field.assign_coords(
        y=("y", 1e5 * LATITUDES, {"units": "m"}), x=("x", 1e5 * LONGITUDES, {"units": "m"})
    )
    if degrees:
        y, x = field.y.drop_attrs() / 1e5, field.x.drop_attrs() / 1e5
        return field.assign_coords(lat=y + x / 9, lon=x - y / 9).drop_vars(["y", "x"])
    return field.assign_coords(
        crs=((), 0, {"grid_mapping_name": "mercator", "longitude_of_projection_origin": 3.0})
    )


@pytest.mark.parametrize("degrees", [False, True], ids=["x and y", "latitudes of cells"])
def test_projected_grids_are_matched_by_place(study, degrees):
    observed = projected(degrees)
    for turned in (observed[:, ::-1], observed[:, :, ::-1].transpose("x", "time", "y")):
        assert verify(study, turned, observed)["rmse"] == 0
    moved = (
        observed.assign_coords(lon=observed.lon + 1)
        if degrees
        else observed.assign_coords(x=observed.x + 1e5)
    )
    assert "different grids" in verify(study, moved, observed, status=2)


def test_the_same_x_and_y_in_another_projection_are_another_place(study):
    observed = projected(False)
    assert "grid mappings" in verify(
        study, marked(observed, "crs", longitude_of_projection_origin=9.0), observed, status=2
    )


def test_a_name_that_two_groups_have_must_be_chosen(study):
    groups = {"analysis": (plain() + 2).to_dataset(), "forecast": (plain() + 1).to_dataset()}
    assert "analysis/tbb, forecast/tbb" in verify(study, xr.DataTree.from_dict(groups), plain(), status=2)
    assert verify(study, None, None, "--variable", "forecast/tbb")["rmse"] == pytest.approx(1, abs=1e-4)


def test_our_own_ensemble_is_scored_as_an_ensemble(study, forecasted):
    shutil.copy(forecasted.products / "forecast.nc", study.folder / "f.nc")
    forecast = xr.load_dataset(study.folder / "f.nc").reset_coords(drop=True)
    observed = (forecast.tbb + 3).assign_attrs(units="K").drop_encoding()
    theirs = fair_crps(forecast.tbb_members, observed)
    assert verify(study, None, observed)["crps"] == pytest.approx(theirs, rel=1e-4)
    assert verify(study, None, None, "--variable", "tbb")["crps"] == pytest.approx(3, rel=1e-4)


def test_a_run_that_is_stored_by_its_start_forecasts_its_valid_time(study, ensembles):
    first = ensembles.stamps("test")[0]
    valid = np.datetime64(datetime.strptime(first, "%Y%m%d_%H%M"), "ns")
    months = (xr.load_dataset(path).reset_coords(drop=True) for path in (ensembles.folder / "era5").iterdir())
    fields = xr.merge(one.sel(valid_time=valid, drop=True) for one in months if valid in one.valid_time)
    fields.expand_dims(time=[valid - DAY], prediction_timedelta=[DAY]).to_netcdf(study.folder / "run.nc")
    study.operate(ensembles, "net-seed0", path="run.nc", hours=24).forecast()
    assert study.run_folder.name.startswith(stamp(valid - DAY))
    ours = np.load(study.run_folder / f"predictions/net-seed0/forecast/{first}.npy")
    np.testing.assert_allclose(
        ours, np.load(ensembles.work / f"predictions/net-seed0/test/{first}.npy"), atol=1e-3
    )


ROTATED = ((), 0, {"grid_mapping_name": "rotated_latitude_longitude", "grid_north_pole_latitude": 40.0})


def at_500(**attributes):
    return plain(name="t", **attributes).assign_coords(plev=xr.DataArray(500, attrs={"units": "hPa"}))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (at_500().assign_coords(pressure=xr.DataArray(700, attrs={"units": "hPa"})), "'plev' and 'pressure'"),
        (
            marked(at_500(), "plev", standard_name="atmosphere_hybrid_sigma_pressure_coordinate"),
            "no t at 500",
        ),
        (at_500(GRIB_typeOfLevel="heightAboveGround"), "no t at 500"),
        (at_500(GRIB_dataType="es"), "t_ensemble_spread"),
        (
            marked(at_500(grid_mapping="pole"), "latitude", units="degrees_north").assign_coords(
                pole=ROTATED
            ),
            "rotated pole",
        ),
        (
            marked(at_500(), "latitude", long_name="latitude in rotated pole grid"),
            "no latitude and longitude",
        ),
        (marked(at_500(), "latitude", standard_name="grid_latitude"), "no latitude and longitude"),
        (marked(at_500(), "latitude", units="km"), "no latitude and longitude"),
        (
            at_500(GRIB_stepType="avgua")
            .rename(time="date")
            .assign_coords(date=[20210101, 20210201, 20210301]),
            "monthly means",
        ),
    ],
)
def test_what_is_not_the_predictor_does_not_serve_as_it(study, content, words):
    content.to_netcdf(study.folder / "in.nc")
    assert words in predictor(study, status=2)


def test_a_reference_pressure_is_no_level(study):
    xr.Dataset({"p0": ((), 1e5, {"units": "Pa"}), "t": at_500()}).set_coords("p0").to_netcdf(
        study.folder / "in.nc"
    )
    np.testing.assert_array_equal(predictor(study), plain())


@pytest.mark.parametrize(
    ("stage", "axis", "words"), [("himawari", "ens", "members"), ("observe", "level", "pressure levels")]
)
def test_an_observation_has_one_member_and_one_level(study, stage, axis, words):
    plain().expand_dims({axis: [500, 700]}).to_netcdf(study.folder / "in.nc")
    assert f"has several {words}" in images(study, stage, status=2)


@pytest.mark.parametrize("stage", ["himawari", "observe"])
def test_a_monthly_mean_is_no_image(study, stage):
    march = MONTHS[:1]
    for means in (
        with_bounds(plain(march, cell_methods="area: time: mean"), 0, 744),
        plain(march, GRIB_stepType="avgua"),
        plain(MONTHS, cell_methods="time: mean"),
    ):
        means.to_netcdf(study.folder / "in.nc")
        assert "a mean over 744 h" in images(study, stage, march, status=2)


@pytest.mark.parametrize(
    ("content", "longitude"),
    [
        (plain().assign_coords(nominal_satellite_subpoint_lon=np.float32(-75.2)), -75.2),
        (plain().to_dataset().assign_attrs(satellite_longitude="284.8"), -75.2),
        (plain(orbital_parameters='{"projection_longitude": 9.5}'), 9.5),
        (plain().assign_coords(crs=((), 0, {"proj4": "+proj=geos +lon_0=-137 +h=35786023"})), -137),
        (plain(platform_name="Himawari-9"), 140.7),
        (plain().to_dataset().assign_attrs(source="Himawari-8 satellite observation"), 140.7),
        (plain(platform="Himawari-8, GOES-16"), None),
    ],
)
def test_a_scene_keeps_the_position_of_its_satellite(study, content, longitude):
    content.to_netcdf(study.folder / "in.nc")
    for stage in ("himawari", "observe"):
        scene = images(study, stage, TIMES[:1])
        assert scene.attrs.get("satellite_longitude") == pytest.approx(longitude)


def test_a_zip_of_catalogs_is_read(study):
    with zipfile.ZipFile(study.folder / "tags.zip", "w") as archive:
        archive.writestr("README.txt", "Rivers.")
        for step, tag in enumerate([1, 0, 1]):
            tags = xr.full_like(plain(name="ar_binary_tag")[[step]], tag, "i1")
            archive.writestr(f"{step}.nc", bytes(tags.to_netcdf(engine="scipy")))
    period = {"start": "2021-03-30", "end": "2021-03-31"}
    study.configure(region=REGION, period=period, catalog={"path": "tags.zip"}).run("catalog")
    assert (study.work / "events/events.txt").read_text().split() == [str(TIMES[0]), str(TIMES[2])]


@pytest.mark.parametrize("folder", ["a\\b", "[mode=zarr] #1?"])
def test_any_folder_can_hold_netcdf(tmp_path, folder):
    study = Study(tmp_path / folder)
    plain().to_netcdf(tmp_path / "in.nc", encoding={"tbb": {"zlib": True}})
    shutil.move(tmp_path / "in.nc", study.folder)
    run_stage(study, "himawari", TIMES, 0, himawari={"path": "in.nc"})
    shutil.copy(study.work / f"himawari/{stamp(TIMES[1])}.nc", tmp_path / "scene.nc")
    np.testing.assert_array_equal(xr.load_dataset(tmp_path / "scene.nc").tbb, plain()[1])


def test_a_write_that_fails_names_the_file_and_the_cause(tmp_path):
    (scratch := tmp_path / "a\\b").mkdir()
    region = "region={north: 23, south: 22, west: 89, east: 90, step: 0.1}"

    def synth(folder, most_bytes):
        return subprocess.run(
            [BIN / "dart-synth", "--out", tmp_path / folder, "--scenes", "8", "--set", region],
            env={"PATH": os.environ["PATH"], "TMPDIR": str(scratch)},
            cwd=tmp_path,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes)),
            restore_signals=False,
            capture_output=True,
            text=True,
        )

    assert synth("roomy", 10**9).returncode == 0
    failed = synth("tight", 4096)
    assert failed.returncode == 1 and "new.nc: File too large" in failed.stderr


def test_mets_valid_time_attribute_dates_its_map(study):
    field = plain()
    met = field[1].drop_vars("time").assign_attrs(init_time="20210330_180000", valid_time="20210331_000000")
    met.to_netcdf(study.folder / "in.nc")
    np.testing.assert_allclose(images(study, "observe", TIMES[1:2]).tbb[0], met)
    assert verify(study, met, field)["rmse"] == 0
    assert "no time in common" in verify(study, met, met.assign_attrs(valid_time="20210331_060000"), status=2)


def test_an_observation_at_several_heights_is_refused(study):
    field = plain().expand_dims(height=[2, 10], axis=1)
    field.height.attrs = {"standard_name": "height", "units": "m"}
    field.to_netcdf(study.folder / "in.nc")
    assert "several heights" in images(study, "observe", status=2)


@pytest.mark.parametrize("days", [1, 2])
def test_cdos_daily_sum_of_hours_covers_a_whole_day(study, days):
    hours = MONTHS[0] + np.arange(24 * days) * np.timedelta64(1, "h")
    (plain(hours, "rain") / 300).assign_attrs(units="mm").to_netcdf(study.folder / "hours.nc")
    subprocess.run(["cdo", "-s", "daysum", "hours.nc", "in.nc"], cwd=study.folder, check=True)
    assert images(study, "observe", hours[::24]).period_minutes == 1440
