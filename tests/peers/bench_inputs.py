"""Synthetic inputs of the paper's size, for timing only."""

import netCDF4
import numpy as np
import xarray as xr
from product import box

LATITUDES, LONGITUDES = np.linspace(27, 20, 351), np.linspace(88, 93, 251)


def six_hourly(count):
    return np.datetime64("2016-01-01T00", "s") + np.timedelta64(6, "h") * np.arange(count)


def axes_of(region, step, margin):
    return {
        "latitude": np.arange(region["north"] + margin, region["south"] - margin - step / 2, -step).round(6),
        "longitude": np.arange(region["west"] - margin, region["east"] + margin + step / 2, step).round(6),
    }


def write_catalog(path, steps):
    """Guan and Waliser's version 4: 0.25 degrees, one deflated global map to a chunk."""
    latitudes, longitudes = np.linspace(90, -90, 721), np.arange(0, 360, 0.25)
    rivers = np.full((721, 1440), -9999, "i2")
    for river in range(12):
        centre = 50 * np.sin(1.7 * river) + 0.4 * (longitudes - 30 * river)
        rivers[(abs(latitudes[:, None] - centre) < 3) & (abs(longitudes - 30 * river) < 25)] = river + 1
    axes = {"ens": [1], "time": 6 * np.arange(steps), "lev": [1], "lat": latitudes, "lon": longitudes}
    with netCDF4.Dataset(path, "w") as file:
        for name, values in axes.items():
            file.createDimension(name, len(values))
            file.createVariable(name, "f8", name)[:] = values
        file["time"].units = "hours since 2016-01-01"
        maps = file.createVariable(
            "shapemap", "i2", tuple(axes), zlib=True, fill_value=-9999, chunksizes=(1, 1, 1, 721, 1440)
        )
        for step in range(steps):
            maps[0, step, 0] = np.roll(rivers, 37 * step, 1)


def write_sources(study, scenes, signal=False, degrees=(7, 5), west=88):
    """Monthly CDS files and gridded imagery, with a pipeline.yaml that reads them."""
    random = np.random.default_rng(0)
    times = six_hourly(scenes)
    region = box(20 + degrees[0], 20, west, west + degrees[1])
    near, wide = axes_of(region, 0.02, 0), axes_of(region, 0.25, 1)
    for folder in ("era5", "imagery"):
        (study.folder / folder).mkdir()
    for month in np.unique(times.astype("datetime64[M]")):
        inside = times[times.astype("datetime64[M]") == month].astype("datetime64[ns]")
        axes = {
            "valid_time": inside,
            "pressure_level": [850.0, 700, 500],
            **wide,
        }
        fields = xr.Dataset(coords=axes)
        for name, mean in {"t": 270, "r": 60, "w": 0, "viwve": 200, "viwvn": 100}.items():
            dims = [dim for dim in axes if dim != "pressure_level" or len(name) == 1]
            fields[name] = dims, random.normal(mean, 2, [fields.sizes[dim] for dim in dims]).astype("f4")
        fields.to_netcdf(
            study.folder / f"era5/{month}.nc", encoding={name: {"zlib": True} for name in fields}
        )
        kelvin = 200 + random.integers(0, 60, (len(inside), *map(len, near.values())), "u1").astype("f4")
        if signal:  # so that trees grow as deep as on real data
            kelvin += 3 * fields.w.sel(pressure_level=500).interp(**near).values
        imagery = xr.DataArray(kelvin, {"time": inside, **near}, name="tbb")
        imagery.to_netcdf(study.folder / f"imagery/{month}.nc")
    models = {"coarse": {"grid": "coarse", "epochs": 1}}
    study.configure(
        times, region=region, era5={"path": "era5"}, himawari={"path": "imagery"}, device="cpu", models=models
    )
