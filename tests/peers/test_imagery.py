import numpy as np
import pytest
import satpy_reader
import xarray as xr
from product import box, stamp

TIME = "2020-06-01T06:00"


def scene_of(study, time):
    return xr.open_dataset(study.work / f"himawari/{stamp(time)}.nc").tbb


def agreement(ours, files, band):
    image = satpy_reader.load(files, band)
    theirs = satpy_reader.sample(image, *satpy_reader.pixels(image, ours.latitude, ours.longitude))
    assert np.isfinite(theirs).mean() > 0.3
    return np.isclose(ours, theirs, rtol=0, atol=0.01, equal_nan=True).mean()


@pytest.mark.parametrize(
    ("time", "band", "region"),
    [("2015-01-25T02:30", 8, box(40, 20, 118, 150)), ("2016-07-06T08:00", 13, box(26, 14, 121, 134))],
)
def test_whole_real_scenes_agree_with_satpy(study, data, time, band, region):
    files = list((data / "himawari").glob(f"*{stamp(time)}*"))
    study.configure([time], region=region, himawari={"path": str(files[0]), "band": band})
    study.run("run", "himawari")
    assert agreement(scene_of(study, time), files, band) >= 0.999


@pytest.mark.parametrize(("index", "count"), [(0, 1), (-1, 2)], ids=["whole disk", "segments"])
def test_satpy_reads_what_synth_writes(finished, index, count):
    time = finished.table("manifest/manifest.csv")[index]["timestamp"]
    files = list(finished.folder.glob(f"himawari/**/*{stamp(time)}*"))
    assert len(files) == count
    assert agreement(scene_of(finished, time), files, 8) >= 0.999


def image(step, north=24.013, west=87.007, rows=90, columns=80):
    values = np.random.default_rng(1).uniform(190, 290, (rows, columns)).round(2).astype("f4")
    values[30:33] = np.nan
    return xr.DataArray(
        values,
        {"lat": north - step * np.arange(rows), "lon": west + step * np.arange(columns)},
        attrs={"units": "K"},
    )


def as_hisd2netcdf(kelvin):
    dataset = kelvin.rename(lat="latitude", lon="longitude").to_dataset(name="tbb")
    dataset["tbb"][30] = -1e10
    dataset["start_time"] = ((), 59001.25 + 170 / 86400, {"units": "days since 1858-11-17 0:0:0"})
    return dataset, {"tbb": {"_FillValue": -1}}


def as_p_tree(kelvin):
    kelvin = kelvin.rename(lat="latitude", lon="longitude")
    dataset = xr.Dataset({"tbb_08": kelvin, "tbb_13": kelvin + 9})
    dataset["start_time"] = ("time", [59001.25 + 20 / 86400], {"units": "days since 1858-11-17 0:0:0"})
    return dataset, {
        "tbb_08": {"dtype": "i2", "scale_factor": 0.01, "add_offset": 273.15, "_FillValue": -32768}
    }


def as_merged_ir(kelvin):
    days = xr.Variable("time", [18414.25 + 1.3e-10, 18414.2708333], {"units": "days since 1970-01-01"})
    dataset = (
        xr.concat([kelvin, kelvin + 9], "time").assign_coords(time=days).sortby("lat").to_dataset(name="Tb")
    )
    return dataset, {"Tb": {"_FillValue": -9999.0, "zlib": True}}


def as_gridsat(kelvin):
    dataset = xr.Dataset({"irwvp": kelvin, "irwin_cdr": kelvin + 9}).expand_dims(
        time=[np.datetime64(TIME, "ns")]
    )
    dataset["irwvp"].attrs["units"] = "Kelvin"
    return dataset, {
        "irwvp": {"dtype": "i2", "scale_factor": 0.01, "add_offset": 200.0, "_FillValue": -31999}
    }


@pytest.mark.parametrize(
    ("layout", "step"),
    [(as_hisd2netcdf, 0.05), (as_p_tree, 0.05), (as_merged_ir, 0.0364), (as_gridsat, 0.07)],
)
def test_gridded_imagery_agrees_with_xarrays_nearest(study, layout, step):
    dataset, encoding = layout(image(step))
    dataset.to_netcdf(study.folder / "image.nc", encoding=encoding)
    study.configure([TIME], region=box(23, 21.5, 88, 89.5), himawari={"path": "image.nc"})
    study.run("run", "himawari")
    ours = scene_of(study, TIME)
    # Nudged, so that rounding does not settle xarray's ties.
    theirs = image(step).sel(lat=ours.latitude + 1e-9, lon=ours.longitude + 1e-9, method="nearest")
    np.testing.assert_allclose(ours, theirs, atol=1e-3)
    assert "reaches outside" in study.run("run", "himawari", "--set", "region.east=95", status=2)


def test_imagery_in_celsius_is_refused(study):
    dataset, _ = as_merged_ir((image(0.05) - 273.15).assign_attrs(units="K"))
    dataset.to_netcdf(study.folder / "image.nc")
    study.configure([TIME], region=box(23, 21.5, 88, 89.5), himawari={"path": "image.nc"})
    assert "not in kelvin" in study.run("run", "himawari", status=2)
