"""Predictors from files that xarray, CDO and ecCodes wrote."""

import random
import subprocess
import zipfile

import eccodes
import numpy as np
import pytest
import xarray as xr
from product import ROOT, box

TIMES = np.array(["2021-03-31T12", "2021-03-31T18"], "datetime64[ns]")
LEVELS = [850.0, 700.0, 500.0]
REGION = box(3, 1, -1, 2, 0.1)
PARAMETERS = {"t": 130, "r": 157, "w": 135, "viwve": 162071, "viwvn": 162072}


def fields():
    """Today's CDS layout, across the Greenwich meridian."""
    generator = np.random.default_rng(0)
    coordinates = {
        "valid_time": TIMES,
        "pressure_level": ("pressure_level", LEVELS, {"units": "hPa"}),
        "latitude": np.arange(5, -1.1, -0.25),
        "longitude": np.arange(-3, 4.1, 0.25),
    }
    dataset = xr.Dataset(coords=coordinates)
    for name, units, low, high in [
        ("t", "K", 250, 290),
        ("r", "%", 5, 100),
        ("w", "Pa s**-1", -2, 1),
        ("viwve", "kg m**-1 s**-1", -500, 500),
        ("viwvn", "kg m**-1 s**-1", -500, 500),
    ]:
        dims = [dim for dim in coordinates if dim != "pressure_level" or len(name) == 1]
        dataset[name] = (
            dims,
            generator.uniform(low, high, [dataset.sizes[dim] for dim in dims]).astype("f4"),
            {"units": units},
        )
    return dataset.assign_coords(expver=("valid_time", ["0001"] * 2), number=0)


def month(study, *, status=0, **era5):
    study.configure(TIMES, region=REGION, era5={"path": "in", **era5})
    log = study.run("run", "era5", status=status)
    return xr.load_dataset(study.work / "era5/2021-03.nc") if status == 0 else log


def check(ours):
    source = fields().sel(latitude=slice(4, 0), longitude=slice(-2, 3))
    np.testing.assert_array_equal(ours.time, TIMES)
    np.testing.assert_array_equal(ours.longitude, source.longitude)
    np.testing.assert_allclose(ours.ivt, np.hypot(source.viwve, source.viwvn), atol=0.03)
    for name, quantity, level in [
        ("t500", "t", 500),
        ("t850", "t", 850),
        ("rh700", "r", 700),
        ("w500", "w", 500),
    ]:
        np.testing.assert_allclose(ours[name], source[quantity].sel(pressure_level=level), atol=2e-3)


@pytest.fixture
def folder(study):
    (study.folder / "in").mkdir()
    return study.folder / "in"


def todays_cds(dataset, folder):
    dataset.to_netcdf(
        folder / "data.nc", encoding={name: {"zlib": True, "shuffle": True} for name in PARAMETERS}
    )


def old_cds(dataset, folder):
    dataset = dataset.drop_vars(["expver", "number"]).sortby("pressure_level")
    dataset = dataset.rename(valid_time="time", pressure_level="level", viwve="p71.162", viwvn="p72.162")
    dataset.level.attrs["units"] = "millibars"
    encoding = {"time": {"units": "hours since 1900-01-01 00:00:00.0", "dtype": "i4"}}
    for name, values in dataset.items():
        low, high = float(values.min()), float(values.max())
        encoding[name] = {
            "dtype": "i2",
            "scale_factor": (high - low) / 65000,
            "add_offset": (high + low) / 2,
            "_FillValue": -32767,
        }
    dataset.to_netcdf(folder / "data.nc", encoding=encoding, format="NETCDF3_64BIT")


def rearranged(dataset, folder):
    dataset = dataset.rename(latitude="y", longitude="x", pressure_level="plev", t="air_temperature")
    dataset = dataset.assign_coords(
        x=("x", dataset.x.values % 360, {"units": "degrees_east"}),
        plev=("plev", np.multiply(LEVELS, 100), {"units": "Pa"}),
    )
    dataset.y.attrs["standard_name"] = "latitude"
    dataset.sortby(["x", "y"]).transpose("x", "plev", "y", "valid_time").to_netcdf(folder / "data.nc")


def other_units(dataset, folder):
    dataset["t"] = (dataset.t - 273.15).assign_attrs(units="degC")
    dataset["r"] = (dataset.r / 100).assign_attrs(units="1")
    dataset["w"] = (dataset.w / 100).assign_attrs(units="hPa/s")
    dataset.to_netcdf(folder / "data.nc")


def file_per_map(dataset, folder):
    for name, values in dataset.items():
        for step in range(2):
            for level in range(values.sizes.get("pressure_level", 1)):
                one = values.isel(valid_time=step, pressure_level=level, missing_dims="ignore")
                one.to_netcdf(folder / f"{name}{step}{level}.nc")
    (folder / "plot.ncl").write_text("; Scripts lie beside data.")


def both_layouts_zipped(dataset, folder):
    old_cds(dataset, folder)
    with zipfile.ZipFile(folder / "download.nc", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(folder / "data.nc", "../data.nc")
    todays_cds(dataset, folder)


def grib_messages(dataset, sample, packing):
    messages = {}
    for name, parameter in [*PARAMETERS.items(), ("tp", 228)]:
        for time in TIMES:
            for level in LEVELS if len(name) == 1 else [0]:
                values = dataset.get(name, dataset.viwve * 0).sel(valid_time=time)
                # GRIB 2 has no common code for the fluxes, so ECMWF mixes editions too.
                handle = eccodes.codes_grib_new_from_samples(sample if level else "regular_ll_sfc_grib1")
                moment = time.astype("datetime64[s]").item()
                keys = {
                    "paramId": parameter,
                    "dataDate": int(f"{moment:%Y%m%d}"),
                    "dataTime": 100 * moment.hour,
                    "level": int(level),
                    "Ni": values.sizes["longitude"],
                    "Nj": values.sizes["latitude"],
                    "latitudeOfFirstGridPointInDegrees": 5,
                    "latitudeOfLastGridPointInDegrees": -1,
                    "longitudeOfFirstGridPointInDegrees": 357,
                    "longitudeOfLastGridPointInDegrees": 4,
                    "iDirectionIncrementInDegrees": 0.25,
                    "jDirectionIncrementInDegrees": 0.25,
                    "bitsPerValue": 24,
                }
                for key, value in keys.items():
                    eccodes.codes_set(handle, key, value)
                eccodes.codes_set_values(
                    handle,
                    (values.sel(pressure_level=level) if level else values).values.ravel().astype(float),
                )
                eccodes.codes_set(handle, "packingType", packing if level else "grid_simple")
                messages[name, level, time] = eccodes.codes_get_message(handle)
                eccodes.codes_release(handle)
    return messages


def through_cdo(dataset, folder):
    messages = grib_messages(dataset, "regular_ll_pl_grib1", "grid_simple")
    grib = folder.parent / "source.grib"
    grib.write_bytes(b"".join(messages[key] for key in sorted(messages, key=lambda key: key[2])))
    subprocess.run(["cdo", "-s", "-f", "nc4", "copy", grib, folder / "data.nc"], check=True)


@pytest.mark.parametrize(
    "layout", [todays_cds, old_cds, rearranged, other_units, file_per_map, both_layouts_zipped, through_cdo]
)
def test_field_case_7_every_layout_gives_the_same_predictors(study, folder, layout):
    layout(fields(), folder)
    check(month(study))


@pytest.mark.parametrize(
    ("sample", "packing"), [("regular_ll_pl_grib1", "grid_simple"), ("regular_ll_pl_grib2", "grid_ccsds")]
)
def test_field_case_8_a_mixed_grib_file_is_read_whole(study, folder, sample, packing):
    messages = grib_messages(fields(), sample, packing)
    order = random.Random(0).sample(list(messages), len(messages))
    whole = b"".join(messages[key] for key in order)
    (folder / "mixed.grib").write_bytes(whole)
    check(month(study))
    everything = ["viwve", "viwvn"] + [f"{name}{level:.0f}" for name in "trw" for level in LEVELS]
    assert set(month(study, variables=everything)) == set(everything)

    (folder / "mixed.grib").write_bytes(
        b"".join(messages[key] for key in order if key != ("r", 700, TIMES[1]))
    )
    assert "lacks r at 700 hPa at 2021-03-31T18:00" in month(study, status=2)
    (folder / "mixed.grib").write_bytes(whole[:-100])
    assert "cut short" in month(study, status=2)
    second = len(messages[order[0]])
    (folder / "mixed.grib").write_bytes(whole[:second] + bytes(600) + whole[second + 600 :])
    assert "belong to no message" in month(study, status=2)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda d: d.drop_sel(pressure_level=700), "no r at 700 hPa"),
        (lambda d: d.sel(longitude=slice(0, 4)), "reaches outside"),
        (lambda d: d.assign(w=d.w.assign_attrs(units="m s**-1")), "cannot be converted"),
        (lambda d: d.assign(t=(d.t - 273.15).assign_attrs(units="K")), "units"),
        (lambda d: d.assign(r=(d.r / 100).assign_attrs(units="%")), "fraction"),
        (lambda d: d.assign_coords(valid_time=TIMES + np.timedelta64(1, "h")), "none of the 2 events"),
    ],
)
def test_bad_fields_are_refused_and_lose_nothing(study, folder, spoil, words):
    todays_cds(fields(), folder)
    month(study)
    spoil(fields()).to_netcdf(folder / "data.nc")
    assert words in month(study, status=2)
    check(xr.load_dataset(study.work / "era5/2021-03.nc"))


@pytest.mark.parametrize("layout", [todays_cds, old_cds])
def test_a_cut_off_file_is_refused(study, folder, layout):
    layout(fields(), folder)
    whole = (folder / "data.nc").read_bytes()
    (folder / "data.nc").write_bytes(whole[: len(whole) * 9 // 10])
    assert "data.nc" in month(study, status=2)


def test_a_derived_flux_needs_the_same_levels_throughout(study, folder):
    wind = xr.ones_like(fields().t).drop_attrs(deep=False)
    moist = xr.Dataset({"q": wind / 100, "u": wind, "v": wind})
    moist.to_netcdf(folder / "three.nc")
    lowest = moist.isel(valid_time=[0], pressure_level=[0]).assign_coords(pressure_level=[1000.0])
    lowest.to_netcdf(folder / "one.nc")
    assert "lacks q at 1000 hPa at 2021-03-31T18:00" in month(study, status=2, variables=["ivt"])


def test_copies_must_agree_unless_one_is_preliminary(study, folder):
    todays_cds(fields(), folder)
    warmer = fields().assign(t=lambda d: (d.t + 0.5).assign_attrs(units="K"))
    warmer.to_netcdf(folder / "another.nc")
    assert "disagree about t at 500 hPa" in month(study, status=2)
    warmer.assign_coords(expver=("valid_time", ["0005"] * 2)).to_netcdf(folder / "another.nc")
    check(month(study))


def test_humidity_and_flux_are_derived_from_a_real_file(study, data, folder):
    path = data / "forecasts/gfs-20110110-12z-f120.grib2"
    wanted = {"typeOfLevel": "isobaricInhPa"}
    gfs = {
        name: xr.load_dataset(
            path, engine="cfgrib", indexpath="", filter_by_keys=wanted | {"shortName": name}
        )[name]
        for name in "tr"
    }
    level = {"isobaricInhPa": [850, 700, 500]}
    kelvin, humidity = gfs["t"].sel(level), gfs["r"].sel(level)
    vapour = humidity / 100 * 611.2 * np.exp(17.67 * (kelvin - 273.15) / (kelvin - 29.65))  # Bolton, 1980
    q = (0.622 * vapour / (100 * kelvin.isobaricInhPa - 0.378 * vapour)).assign_attrs(units="kg/kg")
    wind = xr.ones_like(q).assign_attrs(units="m/s")
    xr.Dataset(
        {"t": kelvin, "q": q.drop_attrs().assign_attrs(units="kg/kg"), "u": 3 * wind, "v": 4 * wind}
    ).to_netcdf(folder / "data.nc")
    study.configure(
        ["2011-01-15T12"], region=box(10, 0, 90, 100), era5={"path": "in", "variables": ["rh700", "ivt"]}
    )
    study.run("run", "era5")
    ours = xr.load_dataset(study.work / "era5/2011-01.nc").isel(time=0)
    place = {"latitude": ours.latitude, "longitude": ours.longitude}
    np.testing.assert_allclose(ours.rh700, humidity.sel(isobaricInhPa=700, **place), rtol=2e-3)
    np.testing.assert_allclose(
        ours.ivt, -5 * 100 * q.sel(place).integrate("isobaricInhPa") / 9.80665, rtol=1e-5
    )
    assert "derived from q and t" in (study.work / "records/era5/2011-01.json").read_text()

    # Back from that relative humidity, the flux is the same.
    moist = xr.Dataset({"t": kelvin, "r": humidity, "u": 3 * wind, "v": 4 * wind})
    moist.to_netcdf(folder / "data.nc")
    study.run("run", "era5")
    np.testing.assert_allclose(xr.load_dataset(study.work / "era5/2011-01.nc").ivt[0], ours.ivt, rtol=0.02)


@pytest.mark.parametrize(
    ("file", "variable", "theirs"),
    [
        ("era5/xarray-cf-names.nc", "t300", lambda d: d.air_temperature.sel(level=300)),
        ("era5/xarray-cf-names.nc", "w300", lambda d: d.lagrangian_tendency_of_air_pressure.sel(level=300)),
        ("era5/cds-zip-named.nc", "t2m", lambda d: d.t2m.rename(valid_time="time")),
        (
            "forecasts/aifs-single-t500.grib2",
            "t500",
            lambda d: d.t.drop_vars("time").rename(valid_time="time").expand_dims("time"),
        ),
        (
            "forecasts/ifs-members.grib",
            "z850",
            lambda d: d.z.sel(number=50).drop_vars("time").rename(valid_time="time").expand_dims("time"),
        ),
    ],
)
def test_real_files_agree_with_xarray(study, data, file, variable, theirs):
    path, options = data / file, {}
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            path = archive.extract(archive.namelist()[0], study.folder)
    if "grib" in file:
        options = {"engine": "cfgrib", "indexpath": ""}
    if "members" in file:
        options["filter_by_keys"] = {"dataType": "pf"}
    field = theirs(xr.load_dataset(path, **options)).isel(time=0).sortby(["latitude", "longitude"])[:5, :5]
    north, south, west, east = (
        float(edge)
        for edge in (field.latitude[-1], field.latitude[0], field.longitude[0], field.longitude[-1])
    )
    era5 = {
        "path": str(data / file),
        "variables": [variable],
        "margin": 0,
        "member": 50 if "members" in file else -1,
    }
    study.configure([field.time.values], region=box(north, south, west, east, 0.25), era5=era5)
    study.run("run", "era5")
    ours = xr.load_dataset(next(study.work.glob("era5/*.nc")))[variable][0]
    np.testing.assert_allclose(ours[::-1], field.transpose("latitude", "longitude"), rtol=1e-6, atol=1e-6)


def test_the_real_cdsapi_client_accepts_our_test_server(tmp_path, monkeypatch):
    import cdsapi

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("HOME", str(tmp_path))
    with subprocess.Popen(
        [ROOT / "build/tests/dart-test-cds"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as server:
        client = cdsapi.Client(url=server.stdout.readline().strip(), key="0123-secret-token", retry_max=1)
        request = {
            "product_type": "reanalysis",
            "variable": "temperature",
            "pressure_level": ["500", "850"],
            "year": "2020",
            "month": "02",
            "day": ["28", "29", "30"],
            "time": "06:00",
            "area": [27, 88, 20, 93],
            "data_format": "netcdf",
        }
        client.retrieve("reanalysis-era5-pressure-levels", request, str(tmp_path / "reply.nc"))
    assert xr.load_dataset(tmp_path / "reply.nc").t.shape == (2, 2, 29, 21)
