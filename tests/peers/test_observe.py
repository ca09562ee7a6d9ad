"""dart-observe against xarray, rasterio, pyproj and ecCodes, on real files and on files made here."""

import gzip
import json

import eccodes
import netCDF4
import numpy as np
import pyproj
import pytest
import rasterio
import xarray as xr
from product import box, stamp
from rasterio.warp import Resampling, reproject

DAY = "2020-06-01T00:00"
REGION = box(41, 40, 1, 2.5, 0.1)
BALEARIC = box(40.15, 38.6, 1.15, 4.4, 0.05)


def observe(study, path, times=(DAY,), region=REGION, status=0, **settings):
    study.configure(times, region=region, observations={"path": str(path), "quantity": "rain"} | settings)
    return study.run("run", "observe", status=status)


def scene_of(study, time=DAY):
    (scene,) = xr.load_dataset(study.work / f"observations/{stamp(time)}.nc").data_vars.values()
    return scene


def nearest(source, scene):
    return source.sel(lat=scene.latitude, lon=scene.longitude, method="nearest").transpose(*scene.dims)


def rain(times=(DAY,), step=0.1, units="mm", name="rain"):
    lat, lon = np.arange(39.513, 41.6, step), np.arange(0.507, 3, step)
    values = np.random.default_rng(1).gamma(0.5, 8, (len(times), len(lat), len(lon))).astype("f4")
    coordinates = {"time": np.array(times, "M8[ns]"), "lat": lat, "lon": lon}
    return xr.DataArray(values, coordinates, name=name, attrs={"units": units} if units else {})


def with_bounds(source, before_h, after_h):
    dataset = source.to_dataset()
    ends = source.time.values[:, None] + np.array([-before_h, after_h], "m8[h]")
    dataset["time_bnds"] = (("time", "nv"), ends)
    dataset.time.attrs["bounds"] = "time_bnds"
    dataset.time.encoding["units"] = "hours since 2000-01-01"
    return dataset


def write_tiff(path, values, transform, crs, **options):
    count, height, width = values.shape
    profile = {"count": count, "height": height, "width": width, "dtype": values.dtype}
    with rasterio.open(path, "w", "GTiff", transform=transform, crs=crs, **profile, **options) as file:
        file.write(values)


@pytest.mark.parametrize(
    ("pattern", "time", "place", "step", "value", "units"),
    [
        ("merg_*", "2019-12-29T21:00", (3, -74), 0.04, 258, "K"),
        ("merg_*", "2019-12-29T21:30", (3, -74), 0.04, 241, "K"),
        ("*V06B*", "2019-12-29T21:00", (-7.55, -70.45), 0.1, 33.182, "mm/h"),
        ("*V07A*", "2000-06-01T00:00", (-89.45, -179.55), 0.1, 0, "mm/h"),
        ("chirps*", "2018-09-09T00:00", (-0.125, 9.425), 0.05, 174.047, "mm"),
        ("PrecipRate*", "2019-06-10T00:00", (33.085, -86.285), 0.01, 148.8, "mm/h"),
    ],
)
def test_real_files_give_their_values(study, data, pattern, time, place, step, value, units):
    (file,) = (data / "observations").glob(pattern)
    lat, lon = place
    region = box(lat + 4 * step, lat - 4 * step, lon - 4 * step, lon + 4 * step, step)
    observe(study, file, [time], region, quantity="tbb" if units == "K" else "rain")
    scene = scene_of(study, time)
    assert (scene.name, scene.units) == ("tbb" if units == "K" else "rain", units)
    assert scene.values[4, 4] == pytest.approx(value, abs=1e-3)


def test_real_radar_agrees_with_eccodes_and_has_gaps(study, data):
    (file,) = (data / "observations").glob("PrecipRate*")
    (study.folder / "radar.grib2.gz").write_bytes(gzip.compress(file.read_bytes(), 1))
    observe(study, "radar.grib2.gz", ["2019-06-10"], box(34.995, 22.005, -90.995, -85.005, 0.01))
    with open(file, "rb") as stream:
        theirs = eccodes.codes_get_values(eccodes.codes_grib_new_from_file(stream)).reshape(3500, 7000)
    theirs = theirs[2000:3300, 3900:4500]
    assert (theirs == -3).any() and (theirs > 100).any()
    np.testing.assert_allclose(scene_of(study, "2019-06-10"), np.where(theirs < 0, np.nan, theirs), atol=1e-4)


def test_real_chirps_agrees_with_rasterio_and_has_no_sea(study, data):
    (file,) = (data / "observations").glob("chirps*")
    observe(study, file, ["2018-09-09"], box(4.975, -4.975, 5.025, 14.975, 0.05))
    theirs = rasterio.open(f"/vsigzip/{file}").read(1)[700:900, 500:700]
    assert (theirs == -9999).any()
    np.testing.assert_array_equal(scene_of(study, "2018-09-09"), np.where(theirs < 0, np.nan, theirs))


def test_real_rain_in_utm_gives_the_same_as_in_degrees(study, data):
    theirs = xr.open_dataset(data / "balearic-rain/rain.nc").rain.sortby("lat", ascending=False)
    days = theirs.time[theirs.mean(("lat", "lon")) > 25].values
    assert len(days) > 10
    for name in ("rain.nc", "rain-utm.nc"):
        observe(study, data / "balearic-rain" / name, days, BALEARIC)
        np.testing.assert_allclose([scene_of(study, day) for day in days], theirs.sel(time=days), atol=1e-4)


def test_a_visible_band_is_no_brightness_temperature(study, data):
    (file,) = (data / "observations").glob("*CMIP*")
    assert "cannot be converted" in observe(study, file, quantity="tbb", variable="CMI", status=2)


@pytest.mark.parametrize(
    "layout",
    [
        lambda source: source,
        lambda source: source.transpose("lon", "time", "lat"),
        lambda source: source.assign_coords(lon=source.lon + 360).sortby("lat", ascending=False),
        lambda source: source.rename("Band1"),
        lambda source: xr.Dataset({"precipitationCal": source, "randomError": source + 1}),
    ],
    ids=["plain", "transposed", "past 360", "sole variable", "usual name"],
)
@pytest.mark.parametrize("group", [None, "Grid/Inner"])
def test_layouts_agree_with_xarrays_nearest(study, layout, group):
    layout(rain(step=0.07)).to_netcdf(study.folder / "rain.nc", group=group)
    observe(study, "rain.nc")
    scene = scene_of(study)
    np.testing.assert_array_equal(scene, nearest(rain(step=0.07)[0], scene))
    assert json.loads(scene.quantity)["event"] == "above"


def test_a_finer_source_gives_area_means_of_what_is_valid(study):
    source = rain(step=0.025)[:, :44, :64]
    source = source.assign_coords(lat=39.9625 + 0.025 * np.arange(44), lon=0.9625 + 0.025 * np.arange(64))
    source[0, :7, :5] = -9999
    source[0, 20:23] = np.nan
    source.to_netcdf(study.folder / "rain.nc")
    observe(study, "rain.nc")
    valid = source[0].where(source[0] >= 0)
    weights = np.cos(np.radians(valid.lat)) * valid.notnull()
    total = [part.coarsen(lat=4, lon=4).sum() for part in (valid * weights, weights, valid.notnull())]
    theirs = (total[0] / total[1]).where(total[2] >= 8)
    assert theirs.isnull().any()
    np.testing.assert_allclose(scene_of(study), theirs[::-1], rtol=1e-5)


ROTATED = {
    "grid_mapping_name": "rotated_latitude_longitude",
    "grid_north_pole_latitude": 39.25,
    "grid_north_pole_longitude": -162.0,
}
LAMBERT = {
    "grid_mapping_name": "lambert_conformal_conic",
    "standard_parallel": [35.0, 45.0],
    "longitude_of_central_meridian": 10.0,
    "latitude_of_projection_origin": 42.0,
    "earth_radius": 6371229.0,
}
GEOSTATIONARY = {
    "grid_mapping_name": "geostationary",
    "perspective_point_height": 35785831.0,
    "longitude_of_projection_origin": 9.5,
    "latitude_of_projection_origin": 0.0,
    "sweep_angle_axis": "x",
    "semi_major_axis": 6378169.0,
    "semi_minor_axis": 6356583.8,
}


def projected_nodes(crs):
    lon, lat = np.meshgrid(np.linspace(1, 2.5, 16), np.linspace(41, 40, 11))
    return pyproj.Transformer.from_crs("OGC:CRS84", crs, always_xy=True).transform(lon, lat)


@pytest.mark.parametrize(
    ("mapping", "units", "unit", "step"),
    [(ROTATED, "degrees", 1, 0.11), (LAMBERT, "km", 1000, 12), (GEOSTATIONARY, "rad", 35785831, 2e-4)],
    ids=["rotated", "lambert", "geostationary"],
)
def test_grid_mappings_agree_with_pyproj(study, mapping, units, unit, step):
    x, y = (np.array(axis) / unit for axis in projected_nodes(pyproj.CRS.from_cf(mapping)))
    axes = {
        name: (name, np.arange(nodes.min() - 3.3 * step, nodes.max() + 3 * step, step), {"units": units})
        for name, nodes in (("y", y), ("x", x))
    }
    values = np.random.default_rng(2).uniform(0, 50, [len(axis[1]) for axis in axes.values()]).astype("f4")
    source = xr.DataArray(values, axes, ("y", "x"), attrs={"units": "mm", "grid_mapping": "crs"})
    xr.Dataset({"rain": source, "crs": ((), 0, mapping)}).to_netcdf(study.folder / "rain_20200601.nc")
    observe(study, "rain_20200601.nc")
    theirs = source.sel(x=xr.DataArray(x), y=xr.DataArray(y), method="nearest")
    np.testing.assert_array_equal(scene_of(study), theirs)


FIRST_POINT = {"latitudeOfFirstGridPointInDegrees": 38.5, "longitudeOfFirstGridPointInDegrees": 358.5}
CELLS = {"Nx": 60, "Ny": 60, "DxInMetres": 9000, "DyInMetres": 9000} | FIRST_POINT
GRIB_GRIDS = {
    "lambert": CELLS | {"LoVInDegrees": 5, "LaDInDegrees": 40, "Latin1InDegrees": 40, "Latin2InDegrees": 40},
    "polar_stereographic": CELLS | {"orientationOfTheGridInDegrees": 355, "LaDInDegrees": 60},
    "rotated_ll": {
        "Ni": 60,
        "Nj": 60,
        "latitudeOfSouthernPoleInDegrees": -48,
        "longitudeOfSouthernPoleInDegrees": 3,
        "latitudeOfFirstGridPointInDegrees": -4,
        "longitudeOfFirstGridPointInDegrees": 356,
        "latitudeOfLastGridPointInDegrees": 1.9,
        "longitudeOfLastGridPointInDegrees": 1.9,
        "iDirectionIncrementInDegrees": 0.1,
        "jDirectionIncrementInDegrees": 0.1,
    },
}


def write_grib(path, grid, hours=6, packing="grid_simple"):
    """A total that ends at DAY. Gives the places and values as ecCodes reads them."""
    message = eccodes.codes_grib_new_from_samples("GRIB2")
    start = np.datetime64(DAY) - np.timedelta64(hours, "h")
    keys = {"gridType": grid, "shapeOfTheEarth": 6, "jScansPositively": 1} | GRIB_GRIDS[grid]
    keys |= {"dataDate": int(stamp(start)[:8]), "dataTime": int(stamp(start)[9:]), "paramId": 228228}
    for key, value in (keys | {"stepRange": f"0-{hours}", "bitsPerValue": 16}).items():
        eccodes.codes_set(message, key, value)
    eccodes.codes_set_values(message, np.random.default_rng(3).integers(0, 17, 3600) * 4.0)
    eccodes.codes_set(message, "packingType", packing)
    path.write_bytes(eccodes.codes_get_message(message))
    return [eccodes.codes_get_array(message, key) for key in ("longitudes", "latitudes", "values")]


@pytest.mark.parametrize("grid", GRIB_GRIDS)
@pytest.mark.parametrize("packing", ["grid_simple", "grid_png"])
def test_projected_grib_agrees_with_eccodes_own_places(study, grid, packing):
    lon, lat, values = write_grib(study.folder / "rain.grib2", grid, packing=packing)
    observe(study, "rain.grib2")
    scene = scene_of(study)
    nodes = np.meshgrid(scene.longitude, scene.latitude)
    pairs = np.broadcast_arrays(nodes[0][..., None], nodes[1][..., None], lon, lat)
    theirs = values[pyproj.Geod(ellps="sphere").inv(*pairs)[2].argmin(-1)]
    assert np.isclose(scene, theirs, atol=1e-4).mean() > 0.99


@pytest.mark.parametrize(("cell_m", "method"), [(7000, Resampling.nearest), (1000, Resampling.average)])
def test_a_projected_geotiff_agrees_with_gdals_warp(study, cell_m, method):
    rows, columns = np.indices((200_000 // cell_m,) * 2) * cell_m / 9000
    packed = (1000 + 900 * np.sin(rows) * np.cos(columns)).astype("i2")
    packed[:, : 45_000 // cell_m] = -1
    transform = rasterio.Affine(cell_m, 0, 300_000, 0, -cell_m, 4_580_000)
    write_tiff(study.folder / "gauge-2020-06-01.tif", packed[None], transform, "EPSG:32631", nodata=-1)
    with rasterio.open(study.folder / "gauge-2020-06-01.tif", "r+") as file:
        file.scales, file.units = [0.01], ["mm"]
    observe(study, "gauge-2020-06-01.tif")
    theirs = np.full((11, 16), np.nan)
    onto = {"dst_transform": rasterio.Affine(0.1, 0, 0.95, 0, -0.1, 41.05), "dst_crs": "EPSG:4326"}
    onto |= {"src_transform": transform, "src_crs": "EPSG:32631", "tolerance": 0}
    reproject(packed.astype("f8"), theirs, src_nodata=-1, dst_nodata=np.nan, resampling=method, **onto)
    ours = scene_of(study)
    assert ours[:, 0].isnull().all()
    np.testing.assert_allclose(ours[:, 4:], theirs[:, 4:] / 100, atol=1e-5 if cell_m > 1000 else 0.2)


@pytest.mark.parametrize(
    ("name", "time"),
    [
        ("v2.0.2020.06.01.nc", DAY),
        ("rain_20200601_24h.nc", DAY),
        ("rain_2020-06-01T06.nc", "2020-06-01T06:00"),
        ("Rate_00.00_20200601-063000.nc", "2020-06-01T06:30"),
        ("3IMERG.20200601-S063000-E065959.0390.V07B.nc", "2020-06-01T06:30"),
        ("merg_2020060106_4km.nc", "2020-06-01T06:00"),
    ],
)
def test_times_come_from_names(study, name, time):
    rain()[0].drop_vars("time").to_netcdf(study.folder / name)
    observe(study, name, [time, "2020-06-02T03:00"])
    assert scene_of(study, time).notnull().all()
    assert "has none for this time" in study.table("observations/20200602_0300.absent.csv")[0]["reason"]


@pytest.mark.parametrize(
    ("clock", "bounds"), [("12:00", None), ("12:00", (12, 12)), ("06:00", (0, 24)), ("00:00", None)]
)
@pytest.mark.parametrize("events_at", ["00:00", "12:00"])
def test_a_daily_total_serves_the_event_of_its_day(study, clock, bounds, events_at):
    source = rain([f"2020-06-0{day}T{clock}" for day in (1, 2, 3)])
    (with_bounds(source, *bounds) if bounds else source).to_netcdf(study.folder / "rain.nc")
    observe(study, "rain.nc", [f"2020-06-0{day}T{events_at}" for day in (1, 2, 3)])
    scene = scene_of(study, f"2020-06-02T{events_at}")
    np.testing.assert_array_equal(scene, nearest(source[1], scene))


def test_a_rate_at_noon_serves_no_event_at_midnight(study):
    rain(["2020-06-01T12:00", "2020-06-02T12:00"], units="mm/h").to_netcdf(study.folder / "rain.nc")
    assert "The files hold 2 times: 2020-06-01T12:00" in observe(study, "rain.nc", status=2)


def test_units_of_one_kind_are_converted(study):
    rain(units="mm/hr").to_netcdf(study.folder / "a.nc")
    flux = (rain(["2020-06-02"]) / 3600).assign_attrs(units="kg m-2 s-1")
    flux[0, 5:8] = -3
    flux.to_netcdf(study.folder / "b.nc")
    observe(study, "?.nc", [DAY, "2020-06-02"])
    first, second = scene_of(study), scene_of(study, "2020-06-02")
    assert second.units == "mm/h" and second[-3:].isnull().all()
    np.testing.assert_allclose(second[:-3], first[:-3], rtol=1e-5)
    observe(study, "a.nc", quantity={"name": "rain", "units": "mm/day"})
    np.testing.assert_allclose(scene_of(study), 24 * first, rtol=1e-5)


def test_packing_leaves_dry_pixels_dry(study):
    source = rain().where(rain() > 10, 0)
    packing = {"dtype": "i2", "scale_factor": 0.003, "add_offset": 50.0, "_FillValue": -32768}
    source.to_netcdf(study.folder / "rain.nc", encoding={"rain": packing})
    assert netCDF4.Dataset(study.folder / "rain.nc")["rain"][:].min() < 0
    observe(study, "rain.nc")
    scene = scene_of(study)
    np.testing.assert_array_equal(scene == 0, nearest(source[0], scene) == 0)


def test_tiles_fill_each_others_gaps(study):
    rain()[..., :12].to_netcdf(study.folder / "a.nc")
    rain()[..., 10:18].to_netcdf(study.folder / "b.nc")
    observe(study, "?.nc")
    scene = scene_of(study)
    np.testing.assert_array_equal(scene, nearest(rain()[0], scene).where(scene.longitude < 2.25))


def test_ones_own_quantity_keeps_its_name_and_range(study):
    source = rain(name="density", units="km-2")
    source.to_netcdf(study.folder / "flashes.nc")
    observe(study, "flashes.nc", quantity={"name": "flashes", "event": "above", "least": 0, "most": 20})
    scene = scene_of(study)
    assert (scene.name, scene.units) == ("flashes", "km-2")
    np.testing.assert_array_equal(scene, nearest(source[0].where(source[0] <= 20), scene))


LATER = ["2020-06-02"]


@pytest.mark.parametrize(
    ("files", "settings", "words"),
    [
        ([rain(), rain(LATER, units="mm/h")], {}, "A rate and a total cannot be mixed"),
        ([rain()], {"quantity": {"name": "rain", "units": "mm/h"}}, "A rate and a total cannot be mixed"),
        ([with_bounds(rain(), 24, 0), with_bounds(rain(LATER), 1, 0)], {}, "different periods"),
        ([rain(), rain() + 1], {}, "disagree about 2020-06-01"),
        ([rain(units="")], {}, "observations.quantity.units"),
        ([rain(units="dBZ")], {}, "no total or rate of rain"),
        ([rain(units="K")], {"quantity": "tbb"}, "not in kelvin"),
        ([xr.Dataset({"a": rain(), "b": rain()})], {}, "observations.variable: a, b"),
        ([xr.Dataset({"pr": rain(), "tp": rain()})], {}, "(pr, tp)"),
        ([rain()], {"variable": "snow"}, "no variable 'snow'"),
        ([rain()[0].drop_vars("time")], {}, "has no time coordinate"),
        ([rain().assign_coords(lon=rain().lon + 50)], {}, "is outside"),
    ],
)
def test_refusals_say_what_to_do(study, files, settings, words):
    for number, content in enumerate(files):
        content.to_netcdf(study.folder / f"{number}.nc")
    assert words in observe(study, "?.nc", status=2, **settings)


def write_series(study, odd=lambda source: source):
    """Hourly files of two half hours each. Their listing opens only the first and the last."""
    hours = np.datetime64(DAY) + np.arange(20) * np.timedelta64(1, "h")
    for number, hour in enumerate(hours):
        source = rain([hour, hour + 30], units="mm/h") + number
        source.attrs["units"] = "mm/h"
        (odd(source) if number == 7 else source).to_netcdf(study.folder / f"rate_{stamp(hour)}.nc")
    return np.sort([*hours, *(hours + 30)])


def test_a_long_series_is_listed_by_its_names(study):
    times = write_series(study, lambda source: source[:1])
    observe(study, "rate_*", times)
    scene = scene_of(study, times[19])
    np.testing.assert_array_equal(scene, nearest(rain(times[:2])[1] + 9, scene))
    assert [path.name for path in study.work.glob("observations/*.csv")] == ["20200601_0730.absent.csv"]


@pytest.mark.parametrize(
    ("odd", "words"),
    [
        (lambda source: source.assign_attrs(units="mm"), "cannot be mixed"),
        (
            lambda source: source.assign_coords(time=source.time + np.timedelta64(1, "h")),
            "does not fit its name",
        ),
        (lambda source: source.rename("error"), "lacks the variable"),
    ],
)
def test_an_odd_file_in_a_series_is_refused(study, odd, words):
    assert words in observe(study, "rate_*", write_series(study, odd), status=2)


def test_a_gzip_of_several_members_is_read_whole(study):
    plain = bytes(rain(step=0.01).to_netcdf(engine="scipy"))
    (study.folder / "rain.nc.gz").write_bytes(gzip.compress(plain[:-999]) + gzip.compress(plain[-999:]))
    (study.folder / "rain.nc").write_bytes(plain)
    observe(study, "rain.nc")
    theirs = scene_of(study)
    observe(study, "rain.nc.gz")
    np.testing.assert_array_equal(scene_of(study), theirs)


def test_grib_totals_of_different_periods_are_refused(study):
    for hours in (1, 6):
        write_grib(study.folder / f"{hours}.grib2", "lambert", hours)
    assert "covers 6 h" in observe(study, "?.grib2", status=2)


@pytest.mark.parametrize("pattern", ["chirps*", "PrecipRate*", "*V07A*"])
def test_a_download_that_broke_off_is_refused(study, data, pattern):
    (file,) = (data / "observations").glob(pattern)
    (study.folder / file.name).write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    assert "corrupt" in observe(study, file.name, status=2)
