"""Small GRIB messages, written by ecCodes."""

import eccodes
import numpy as np

NORTH, SOUTH, WEST, EAST, STEP = 24.0, 21.0, 89.0, 92.5, 0.25
LATITUDES, LONGITUDES = np.arange(NORTH, SOUTH - 0.1, -STEP), np.arange(WEST, EAST + 0.1, STEP)
SHAPE = (len(LATITUDES), len(LONGITUDES))
RUN = np.datetime64("2023-09-01T00", "s")
NCEP = {"centre": 7, "generatingProcessIdentifier": 96}


def message(values, edition=2, packing=None, **keys):
    """One field of the run, with NaN as missing. The keys are set in order."""
    field = eccodes.codes_grib_new_from_samples(f"regular_ll_sfc_grib{edition}")
    degrees = {
        "iDirectionIncrement": STEP,
        "jDirectionIncrement": STEP,
        "latitudeOfFirstGridPoint": NORTH,
        "latitudeOfLastGridPoint": SOUTH,
        "longitudeOfFirstGridPoint": WEST,
        "longitudeOfLastGridPoint": EAST,
    }
    layout = {"Nj": SHAPE[0], "Ni": SHAPE[1], "dataDate": 20230901, "dataTime": 0, "bitsPerValue": 16}
    for key, value in (layout | {f"{name}InDegrees": at for name, at in degrees.items()} | keys).items():
        eccodes.codes_set(field, key, value)
    values = np.broadcast_to(values, SHAPE).astype(float).ravel()
    if np.isnan(values).any():
        eccodes.codes_set(field, "bitmapPresent", 1)
        eccodes.codes_set(field, "missingValue", 1e20)
    eccodes.codes_set_values(field, np.nan_to_num(values, nan=1e20))
    if packing:
        eccodes.codes_set(field, "packingType", packing)
    whole = eccodes.codes_get_message(field)
    eccodes.codes_release(field)
    return whole


def parameter(category, number, surface=1, level=None):
    """The keys of one of NCEP's parameters, by the WMO's codes."""
    keys = NCEP | {
        "parameterCategory": category,
        "parameterNumber": number,
        "typeOfFirstFixedSurface": surface,
    }
    if level is not None:
        keys |= {"scaleFactorOfFirstFixedSurface": 0, "scaledValueOfFirstFixedSurface": level}
    if surface == 108:
        keys |= {
            "typeOfSecondFixedSurface": 108,
            "scaleFactorOfSecondFixedSurface": 0,
            "scaledValueOfSecondFixedSurface": 0,
        }
    return keys


def over(first, last, process=1):
    """The keys of a total over these steps, or with another process of a mean (0) or a maximum (2)."""
    return {
        "productDefinitionTemplateNumber": 8,
        "typeOfStatisticalProcessing": process,
        "stepRange": f"{first}-{last}",
    }


def sections(whole):
    """The start of each section's length, and its width in bytes."""
    if whole[7] == 1:
        starts, at = [(4, 3)], 8
        while at < len(whole) - 4:
            starts.append((at, 3))
            at += int.from_bytes(whole[at : at + 3])
        return starts
    starts, at = [(8, 8)], 16
    while at < len(whole) - 4:
        starts.append((at, 4))
        at += int.from_bytes(whole[at : at + 4])
    return starts
