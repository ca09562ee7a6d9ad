"""A month of each kind of observations, as synthetic files in their makers' layouts, and its peers."""

import gzip
from functools import cache, partial

import eccodes
import numpy as np
import pandas as pd
import pyproj
import rasterio
import rioxarray
import xarray as xr
from bench_timing import compare
from product import Study, box, stamp
from scipy.ndimage import gaussian_filter, zoom


def month(every):
    return pd.date_range("2020-01-01", "2020-01-31 23:59", freq=every)


def showers(rows, columns):
    noise = gaussian_filter(np.random.default_rng(1).normal(size=(rows // 5, columns // 5)), 2)
    return np.maximum(60 * zoom(noise, 5, order=1) - 10, 0).round(1).astype("f4")


def nodes(study):
    grid = study.region
    rows = round((grid["north"] - grid["south"]) / grid["step"]) + 1
    columns = round((grid["east"] - grid["west"]) / grid["step"]) + 1
    return np.linspace(grid["north"], grid["south"], rows), np.linspace(grid["west"], grid["east"], columns)


def save(out, time, scene):
    scene.to_dataset(name="observed").to_netcdf(out / f"{stamp(time)}.nc", engine="scipy")


def write_imerg(folder):
    rain = showers(600, 600)
    axes = {"lon": 60.05 + 0.1 * np.arange(600), "lat": 0.05 + 0.1 * np.arange(600)}
    for step, time in enumerate(month("30min")):
        field = xr.DataArray(np.roll(rain, step, 0)[None], {"time": [time]} | axes, attrs={"units": "mm/hr"})
        packing = {"zlib": True, "complevel": 1, "shuffle": False, "chunksizes": (1, 145, 600)}
        field.to_dataset(name="precipitation").to_netcdf(
            folder / f"{stamp(time)}.HDF5", group="Grid", encoding={"precipitation": packing}
        )
    return month("30min"), box(27, 20, 88, 93, 0.1), "rain"


def write_merged_ir(folder):
    kelvin = (290 - 3 * showers(825, 825)).round()
    axes = {"lat": -10 + 0.03638 * np.arange(825), "lon": -90 + 0.03638 * np.arange(825)}
    for step, time in enumerate(month("1h")):
        times = {"time": [time, time + pd.Timedelta("30min")]}
        field = xr.DataArray([np.roll(kelvin, step, 1)] * 2, times | axes, attrs={"units": "K"})
        packing = {"zlib": True, "complevel": 1, "shuffle": False, "chunksizes": (2, 825, 825)}
        field.to_dataset(name="Tb").to_netcdf(folder / f"{stamp(time)}.nc4", encoding={"Tb": packing})
    return month("30min"), box(8, 1, -77, -72, 0.04), "tbb"


def read_netcdf(out, lat, lon, group, path):
    with xr.open_dataset(path, engine="netcdf4", group=group) as file:
        (field,) = file.data_vars.values()
        near = field.sel(
            lat=slice(lat[-1] - 0.2, lat[0] + 0.2), lon=slice(lon[0] - 0.2, lon[-1] + 0.2)
        ).load()
    for scene in near.sel(lat=lat, lon=lon, method="nearest").transpose("time", "lat", "lon"):
        save(out, scene.time.values, scene)


def write_chirps(folder):
    # With all its digits, so that a file packs to about the 1 MB of a real one.
    rain = showers(1600, 1500) * np.random.default_rng(2).uniform(0.9, 1.1, (1600, 1500)).astype("f4")
    rain[:, :300] = -9999
    profile = {"count": 1, "height": 1600, "width": 1500, "dtype": "f4", "crs": "EPSG:4326"}
    for step, time in enumerate(month("1D")):
        with rasterio.MemoryFile() as memory:
            with memory.open(
                "GTiff", transform=rasterio.Affine(0.05, 0, -20, 0, -0.05, 40), **profile
            ) as file:
                file.write(np.roll(rain, 9 * step, 0), 1)
            (folder / f"chirps-v2.0.{time:%Y.%m.%d}.tif.gz").write_bytes(gzip.compress(memory.read(), 6))
    return month("1D"), box(4.975, -4.975, 5.025, 14.975, 0.05), "rain"


def read_chirps(out, lat, lon, path):
    with rioxarray.open_rasterio(f"/vsigzip/{path}") as field:
        near = field[0].sel(y=slice(lat[0] + 0.1, lat[-1] - 0.1), x=slice(lon[0] - 0.1, lon[-1] + 0.1)).load()
    scene = near.sel(y=lat, x=lon, method="nearest").drop_vars(["band", "spatial_ref"])
    save(out, path.name[12:22].replace(".", "-"), scene.where(scene >= 0))


def write_radar(folder):
    message = eccodes.codes_grib_new_from_samples("GRIB2")
    keys = {"Ni": 7000, "Nj": 3500, "discipline": 209, "parameterCategory": 6, "parameterNumber": 1}
    keys |= {"latitudeOfFirstGridPointInDegrees": 54.995, "latitudeOfLastGridPointInDegrees": 20.005}
    keys |= {"longitudeOfFirstGridPointInDegrees": 230.005, "longitudeOfLastGridPointInDegrees": 299.995}
    keys |= {"iDirectionIncrementInDegrees": 0.01, "jDirectionIncrementInDegrees": 0.01}
    for key, value in (keys | {"bitsPerValue": 16, "dataTime": 0}).items():
        eccodes.codes_set(message, key, value)
    rate = np.maximum(showers(3500, 7000) - 6, 0)
    rate[:, :1000] = -3
    eccodes.codes_set_values(message, rate.ravel())
    eccodes.codes_set(message, "packingType", "grid_png")
    for time in month("1D"):
        eccodes.codes_set(message, "dataDate", int(f"{time:%Y%m%d}"))
        (folder / f"PrecipRate_{stamp(time)}.grib2").write_bytes(eccodes.codes_get_message(message))
    return month("1D"), box(35.995, 31.005, -88.995, -84.005, 0.01), "rain"


def read_radar(out, lat, lon, path):
    with xr.open_dataset(path, engine="cfgrib", indexpath="") as file:
        scene = file.unknown.sel(latitude=lat, longitude=lon + 360, method="nearest").load()
    save(out, scene.time.values, scene.where(scene >= 0).reset_coords(drop=True).drop_attrs())


def write_utm(folder):
    rain = showers(200, 200)
    axes = {"time": month("1h"), "y": 4.8e6 - 4000.0 * np.arange(200), "x": 1e5 + 4000.0 * np.arange(200)}
    field = xr.DataArray([np.roll(rain, step, 1) for step in range(744)], axes, attrs={"units": "mm"})
    field.rio.write_crs(32630).to_dataset(name="rain").to_netcdf(
        folder / "rain.nc", encoding={"rain": {"zlib": True, "chunksizes": (1, 200, 200)}}
    )
    return month("1h"), box(42, 37, -6, 0, 0.05), "rain"


@cache
def utm_cells(path, lat, lon):
    field = xr.open_dataset(path, decode_coords="all").rain
    x, y = pyproj.Transformer.from_crs(4326, 32630, always_xy=True).transform(*np.meshgrid(lon, lat))
    nearest = [field.indexes[name].get_indexer(at.ravel(), "nearest") for name, at in (("y", y), ("x", x))]
    return field, *(index.reshape(x.shape) for index in nearest)


def read_utm(out, lat, lon, path, steps):
    field, rows, columns = utm_cells(path, tuple(lat), tuple(lon))
    for scene in field[steps].load():
        save(out, scene.time.values, xr.DataArray(scene.values[rows, columns], {"lat": lat, "lon": lon}))


def each_file(read, *arguments):
    def rival(study, pool, out):
        pool.map(partial(read, out, *nodes(study), *arguments), sorted((study.folder / "files").iterdir()))

    return rival


def each_day(study, pool, out):
    read = partial(read_utm, out, *nodes(study), study.folder / "files/rain.nc")
    pool.map(read, [slice(hour, hour + 24) for hour in range(0, 744, 24)])


KINDS = {
    "HDF5 like IMERG": (write_imerg, "xarray", each_file(read_netcdf, "Grid")),
    "NetCDF like merged IR": (write_merged_ir, "xarray", each_file(read_netcdf, None)),
    "gzipped GeoTIFF like CHIRPS": (write_chirps, "rioxarray", each_file(read_chirps)),
    "GRIB2 like MRMS": (write_radar, "xarray, cfgrib", each_file(read_radar)),
    "one NetCDF file in UTM": (write_utm, "xarray, pyproj", each_day),
}


def prepare(folder, write):
    study = Study(folder)
    (folder / "files").mkdir()
    times, study.region, quantity = write(folder / "files")
    study.configure(times, region=study.region, observations={"path": "files", "quantity": quantity})
    study.run("catalog")
    return study, len(times)


def observe(pool, folder):
    for kind, (write, peer, rival) in KINDS.items():
        study, scenes = prepare(folder / write.__name__, write)
        compare(pool, study, f"`dart-observe`, a month of {kind}, {scenes} scenes", peer, rival, "observe")
