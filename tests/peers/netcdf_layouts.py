"""One field in a layout that is drawn from a seed, and that file as netCDF4 and xarray read it."""

import warnings
from dataclasses import dataclass

import netCDF4
import numpy as np
import xarray as xr

TIMES = np.datetime64("2021-03-30T18", "s") + np.arange(3) * np.timedelta64(6, "h")
LATITUDES = np.arange(4, 0.9, -0.25)
LONGITUDES = np.arange(-2, 2.1, 0.25)

# The stored type, its attributes, and stored values that stand for no value.
PACKINGS = [
    ("f4", {}, [netCDF4.default_fillvals["f4"], np.nan]),
    ("f8", {"_FillValue": -1.0, "missing_value": [222.0, 333.0]}, [-1, 222, 333]),
    ("f4", {"valid_min": np.float32(199), "valid_max": np.float32(301)}, [150, 340]),
    ("f4", {"scale_factor": 10.0, "valid_range": np.float32([19, 31])}, [15, 34]),
    ("i2", {"scale_factor": 0.01, "add_offset": 250.0, "missing_value": np.int16(7000)}, [7000, -32767]),
    (
        "i2",
        {"scale_factor": -0.01, "add_offset": 250.0, "valid_range": np.int16([-6000, 6000])},
        [-7000, 6001],
    ),
    (
        "i2",
        {"scale_factor": 0.005, "_Unsigned": "true", "_FillValue": -1, "valid_range": np.int16([0, -900])},
        [65535, 65000],
    ),
    ("i1", {"scale_factor": 0.5, "add_offset": 190.0, "_Unsigned": "True", "_FillValue": -1}, [255]),
    ("i4", {"scale_factor": 1e-7, "_Unsigned": "true", "_FillValue": -2}, [2**32 - 2]),
    ("u2", {"scale_factor": 0.005}, [65535]),
    ("u1", {"add_offset": 100.0, "_FillValue": 0, "valid_max": np.uint8(210)}, [0, 230]),
]
CLOCKS = [
    ("hours since 1900-01-01 00:00:00.0", "1900-01-01", "h", "i4"),
    ("seconds since 1970-01-01T00:00:00Z", "1970-01-01", "s", "f8"),
    ("days since 2021-03-01 06:00:00 +06:00", "2021-03-01", "D", "f8"),
    ("minutes since 2021-01-01 00:00:00-03:30", "2021-01-01T03:30", "m", "i4"),
    ("days since 1970-1-1", "1970-01-01", "D", "f4"),
]
# The names of the start and of the lead time, each with its standard name.
FORECASTS = [
    (("time", "forecast_reference_time"), ("step", "forecast_period")),
    (("time", None), ("prediction_timedelta", None)),
    (("init_time", None), ("lead_time", None)),
    (("reftime", "forecast_reference_time"), ("ahead", "forecast_period")),
]


@dataclass
class Layout:
    """What is needed to find the field again."""

    variable: str
    group: str | None
    latitude: str
    longitude: str
    time: str
    lead: str | None = None
    level: str | None = None
    member: str | None = None


class Writer:
    def __init__(self, group):
        self.group, self.dimensions, self.listed = group, [], []

    def coordinate(self, name, values, dtype="f8", **attributes):
        """A dimension if there are values along one, and otherwise a scalar."""
        dimensions = (name,) * np.ndim(values)
        if dimensions:
            self.group.createDimension(name, len(values))
        (self.dimensions if dimensions else self.listed).append(name)
        variable = self.group.createVariable(name, dtype, dimensions)
        variable.setncatts({key: value for key, value in attributes.items() if value})
        variable[...] = values


def pick(random, choices):
    return choices[random.integers(len(choices))]


def write_grid(random, writer):
    north, east, marks = pick(
        random,
        [
            ("lat", "lon", {}),
            ("latitude", "longitude", {}),
            ("y", "x", {"north": "degrees_north", "east": "degree_E"}),
        ],
    )
    longitudes = pick(random, [LONGITUDES, LONGITUDES[::-1], np.sort(LONGITUDES % 360)])
    dtype = pick(random, ["f4", "f8"])
    writer.coordinate(north, pick(random, [LATITUDES, LATITUDES[::-1]]), dtype, units=marks.get("north"))
    writer.coordinate(east, longitudes, dtype, units=marks.get("east"))
    return north, east


def write_times(random, writer, is_forecast):
    units, epoch, unit, dtype = pick(random, CLOCKS)
    times, time, standard_name, lead = (
        random.permutation(TIMES),
        pick(random, ["time", "valid_time"]),
        "time",
        None,
    )
    if is_forecast:
        (time, standard_name), (lead, lead_standard_name) = pick(random, FORECASTS)
        day = np.timedelta64(24, "h")
        one_run = pick(random, [TIMES[0] - day, TIMES[:1] - day])
        times, leads = pick(
            random, [(times - day, day), (times - day, np.array([day])), (one_run, times - TIMES[0] + day)]
        )
        lead_units, lead_unit = pick(random, [("hours", "h"), ("days", "D"), ("seconds", "s")])
        writer.coordinate(
            lead, leads / np.timedelta64(1, lead_unit), units=lead_units, standard_name=lead_standard_name
        )
    counts = (times - np.datetime64(epoch)) / np.timedelta64(1, unit)
    writer.coordinate(time, counts, dtype, units=units, standard_name=standard_name)
    return time, lead


def write_level(random, writer, several):
    """At 500 hPa, beside the level of another variable."""
    other = Writer(writer.group)
    other.coordinate("pressure", 700, units="hPa")
    writer.group.createVariable("other", "f4", writer.dimensions[:2]).coordinates = "pressure"
    units, unit = pick(random, [("hPa", 1), ("Pa", 100), ("millibars", 1)])
    levels = pick(random, [500, [500], [850, 500]][: 3 if several else 2])
    name = pick(random, ["plev", "pressure_0", "isobaricInhPa"])
    writer.coordinate(name, np.multiply(levels, unit), units=units)
    return name


def write_members(random, writer):
    name, standard_name = pick(
        random, [("number", None), ("realization", None), ("ens", None), ("m", "realization")]
    )
    if standard_name or random.random() < 0.5:
        writer.coordinate(name, [0, 1, 2], "i4", standard_name=standard_name)
    else:
        writer.group.createDimension(name, 3)
        writer.dimensions.append(name)
    return name


def write_layout(path, seed, variable, *, levels=0, members=False):
    """Kelvin from 200 to 300, with a few gaps. `levels` is the most that it may have."""
    random = np.random.default_rng(seed)
    dtype, attributes, gaps = PACKINGS[seed % len(PACKINGS)]
    is_classic = dtype[0] != "u" and random.random() < 0.3
    group = None if is_classic else pick(random, [None, "data", "data/inner"])
    with netCDF4.Dataset(path, "w", format="NETCDF3_64BIT_OFFSET" if is_classic else "NETCDF4") as file:
        writer = Writer(file.createGroup(group) if group else file)
        layout = Layout(variable, group, *write_grid(random, writer), *write_times(random, writer, seed % 3))
        layout.level = write_level(random, writer, levels > 1) if levels else None
        layout.member = write_members(random, writer) if members else None
        attributes = dict(attributes)
        data = writer.group.createVariable(
            variable,
            dtype,
            [str(name) for name in random.permutation(writer.dimensions)],
            zlib=random.random() < 0.5,
            fill_value=attributes.pop("_FillValue", None),
        )
        data.set_auto_maskandscale(False)
        data.setncatts(attributes | {"units": "K", "coordinates": " ".join(writer.listed)})
        stored = (random.uniform(200, 300, data.shape) - attributes.get("add_offset", 0)) / attributes.get(
            "scale_factor", 1
        )
        stored = np.where(random.random(data.shape) < 0.05, random.choice(gaps, data.shape), stored)
        data[...] = stored if dtype[0] == "f" else stored.round().astype("i8").astype(dtype)
    return layout


def read_layout(path, layout):
    """As (time, [member], latitude, longitude), at 500 hPa."""
    # xarray knows no valid ranges, so netCDF4 gives the values.
    with netCDF4.Dataset(path) as file, warnings.catch_warnings(action="ignore"):
        values = (
            (file[layout.group] if layout.group else file)[layout.variable][...].astype("f8").filled(np.nan)
        )
        with xr.open_dataset(path, group=layout.group, decode_timedelta=True) as dataset:
            field = dataset[layout.variable].load().copy(data=values)
    if layout.level in field.dims:
        field = field.isel({layout.level: -1})
    moments = [name for name in (layout.time, layout.lead) if name]
    field = field.expand_dims([name for name in moments if name not in field.dims]).stack(moment=moments)
    valid = field[layout.time].values + (field[layout.lead].values if layout.lead else np.timedelta64(0, "s"))
    order = ["moment", *([layout.member] if layout.member else []), layout.latitude, layout.longitude]
    coordinates = {
        "time": valid,
        "latitude": field[layout.latitude].values.astype("f8"),
        "longitude": (field[layout.longitude].values.astype("f8") + 180) % 360 - 180,
    }
    names = ["time", *(["member"] if layout.member else []), "latitude", "longitude"]
    plain = xr.DataArray(field.transpose(*order).values, coordinates, names, attrs={"units": "K"})
    return plain.sortby(["time", "longitude"]).sortby("latitude", ascending=False)
