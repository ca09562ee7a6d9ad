"""A GRIB file means what its keys say."""

import eccodes
import numpy as np
import pytest
import xarray as xr
from grib_files import EAST, NORTH, RUN, SHAPE, SOUTH, WEST, message, over, sections
from product import box

T500 = {"shortName": "t", "typeOfLevel": "isobaricInhPa", "level": 500}
WARM = np.random.default_rng(0).uniform(260, 280, SHAPE)


def month(study, content, times=(RUN,), variables=("t500",), status=0, **era5):
    """Lists the events only when they change, since a test may try many files."""
    (study.folder / "in.grib").write_bytes(content)
    if getattr(study, "listed", None) != (listed := (list(times), variables, era5)):
        era5 = {"path": "in.grib", "variables": list(variables)} | era5
        study.configure(times, region=box(23, 22, 90, 91.5, 0.25), era5=era5).run("catalog")
        study.listed = listed
    log = study.run("era5", status=status)
    return xr.load_dataset(study.work / "era5/2023-09.nc") if status == 0 else log


def drawn_message(random, day):
    """The keys that place a value in space, time and the ensemble, drawn at random."""
    edition = random.choice([1, 2, 2])
    flip_x, flip_y, by_column = (int(flag) for flag in random.random(3) < 0.4)
    turn = -360 if edition == 1 and random.random() < 0.5 else 0
    west, east = (np.array([WEST, EAST]) + turn)[:: -1 if flip_x else 1]
    north, south = [NORTH, SOUTH][:: -1 if flip_y else 1]
    unit, most = [(0, 200), (1, 20), (2, 1), (10, 6), (11, 3), (12, 1)][random.integers(edition == 1, 6)]
    keys = {"shortName": "t", "typeOfLevel": "isobaricInhPa", "level": 500}
    if edition == 2 and random.random() < 0.5:
        keys |= {"scaleFactorOfFirstFixedSurface": -2, "scaledValueOfFirstFixedSurface": 500}
    if edition == 2 and random.random() < 0.5:
        keys = {"productDefinitionTemplateNumber": 1, "number": 3} | keys
    keys |= {
        "dataDate": 20230900 + day,
        "dataTime": int(random.choice([0, 30, 1200])),
        "indicatorOfUnitOfTimeRange": unit,
        "forecastTime" if edition == 2 else "P1": int(random.integers(most + 1)),
        "iScansNegatively": flip_x,
        "jScansPositively": flip_y,
        "jPointsAreConsecutive": by_column,
        "longitudeOfFirstGridPointInDegrees": west,
        "longitudeOfLastGridPointInDegrees": east,
        "latitudeOfFirstGridPointInDegrees": north,
        "latitudeOfLastGridPointInDegrees": south,
        "decimalScaleFactor": int(random.integers(3)),
        "bitsPerValue": int(random.choice([8, 12, 16, 24])),
    }
    if edition == 2 and not by_column and random.random() < 0.3:
        keys["alternativeRowScanning"] = 1
    values = random.uniform(250, 280, SHAPE)
    if random.random() < 0.4:
        values[random.random(SHAPE) < 0.2] = np.nan
    packings = [
        "grid_ccsds",
        "grid_complex",
        "grid_complex_spatial_differencing",
        "grid_ieee",
        "grid_jpeg",
    ]
    return message(values, edition, random.choice([None, *packings]) if edition == 2 else None, **keys)


def as_cfgrib_reads(whole, path):
    """At ecCodes's places: cfgrib's own are wrong for a scan that goes westwards, or by columns."""
    path.write_bytes(whole)
    field = xr.load_dataset(path, engine="cfgrib", indexpath="").t
    handle = eccodes.codes_new_from_message(whole)
    places = {name: ("point", eccodes.codes_get_array(handle, name + "s") % 360) for name in field.dims}
    points = xr.DataArray(field.values.ravel(), places | {"time": field.valid_time.values}, "point")
    return points.set_index(point=list(places)).unstack()


@pytest.mark.parametrize("seed", range(4))
def test_any_layout_gives_cfgribs_values_places_and_times(study, seed):
    random = np.random.default_rng(seed)
    drawn = [drawn_message(random, day) for day in range(1, 29, 2)]
    theirs = [as_cfgrib_reads(whole, study.folder / "one.grib") for whole in drawn]
    ours = month(study, b"".join(drawn), [field.time.values for field in theirs])
    for field in theirs:
        mine = ours.t500.sel(time=field.time)
        np.testing.assert_allclose(
            mine, field.sel(latitude=mine.latitude, longitude=mine.longitude), rtol=1e-6
        )


def test_steps_in_minutes_are_read_in_edition_1(study):
    content = message(WARM, 1, **T500, indicatorOfUnitOfTimeRange=0, P1=30)
    np.testing.assert_allclose(
        month(study, content, [RUN + np.timedelta64(30, "m")]).t500[0], WARM, atol=1e-3
    )


def test_png_packing_keeps_its_bitmap(study):
    holed = np.where(WARM > 275, np.nan, WARM // 10 * 10)  # ecCodes cannot pack noise on so small a grid
    np.testing.assert_allclose(
        month(study, message(holed, packing="grid_png", **T500)).t500[0], holed, atol=1e-3
    )


def test_fields_that_share_a_message_share_its_bitmap(study):
    holed = np.where(WARM > 275, np.nan, WARM)
    first, second = message(holed, **T500), message(holed + 5, **T500 | {"level": 850})
    product, _, bitmap, data = (start for start, _ in sections(second)[-4:])
    both = first[16:-4] + second[product:bitmap] + bytes([0, 0, 0, 6, 6, 254]) + second[data:]
    ours = month(study, first[:8] + (16 + len(both)).to_bytes(8) + both, variables=("t500", "t850"))
    np.testing.assert_allclose([ours.t500[0], ours.t850[0] - 5], [holed] * 2, atol=1e-3)


@pytest.mark.parametrize(
    ("edition", "keys", "words"),
    [
        (2, over(0, 6, process=0), "mean"),
        (2, over(0, 6, process=2), "'max_t', which is a statistic over time"),
        (1, {"timeRangeIndicator": 3, "P2": 6}, "a mean over 6 h (stepType 'avg')"),
        (1, {"P1": 6, "timeRangeIndicator": 123}, "a mean over 720 h"),
        (1, {"step": 6, "stream": "moda"}, "the monthly stream 'moda'"),
        (1, {"step": 6, "type": "es"}, "t_ensemble_spread"),
        (2, {"productDefinitionTemplateNumber": 2, "derivedForecast": 4, "step": 6}, "t_ensemble_spread"),
        (2, {"productDefinitionTemplateNumber": 5, "step": 6}, "t_probability"),
        (2, {"productDefinitionTemplateNumber": 6, "step": 6}, "t_percentile"),
        (2, {"typeOfGeneratingProcess": 7, "step": 6}, "t_error"),
        (2, {"typeOfLevel": "hybrid", "step": 6}, "no t at 500 hPa"),
        (2, {"scanningMode": 8, "step": 6}, "scanningMode 8"),
        (2, {"jScansPositively": 1, "step": 6}, "jScansPositively"),
        (2, {"gridType": "rotated_ll", "step": 6}, "rotated_ll"),
    ],
)
def test_what_is_not_the_field_of_one_time_is_refused_by_name(study, edition, keys, words):
    assert words in month(
        study, message(WARM, edition, **T500 | keys), [RUN + np.timedelta64(6, "h")], status=2
    )


@pytest.mark.parametrize(
    ("edition", "keys"),
    [
        (1, {"localDefinitionNumber": 30, "stream": "enfh", "type": "pf", "referenceDate": 20250901}),
        (2, {"productDefinitionTemplateNumber": 60, "modelVersionDate": 20250901}),
    ],
)
def test_a_reforecast_is_of_its_own_year_and_a_member_must_be_chosen(study, edition, keys):
    content = b"".join(
        message(WARM + number, edition, **T500, **keys, number=number, step=24) for number in (1, 2)
    )
    valid = [RUN + np.timedelta64(24, "h")]
    np.testing.assert_allclose(month(study, content, valid, member=2).t500[0], WARM + 2, atol=1e-3)
    assert "era5.member" in month(study, content, valid, status=2)


@pytest.mark.parametrize(
    ("edition", "mean", "control"),
    [
        (1, {"type": "em"}, {"type": "cf"}),
        (
            2,
            {"productDefinitionTemplateNumber": 2, "derivedForecast": 0},
            {"productDefinitionTemplateNumber": 1},
        ),
    ],
)
def test_an_ensembles_mean_is_no_member(study, edition, mean, control):
    content = message(270, edition, **T500, **mean) + message(WARM, edition, **T500, **control, number=0)
    np.testing.assert_allclose(month(study, content, member=0).t500[0], WARM, atol=1e-3)
    assert "such as its mean" in month(study, content, status=2)


def test_a_spread_or_a_mean_beside_the_field_is_left_aside(study):
    spread = message(1, **T500, productDefinitionTemplateNumber=2, derivedForecast=4, step=6)
    content = spread + message(270, **T500, **over(5, 6, process=0)) + message(WARM, **T500, step=6)
    np.testing.assert_allclose(month(study, content, [RUN + np.timedelta64(6, "h")]).t500[0], WARM, atol=1e-3)


@pytest.mark.parametrize("edition", [1, 2])
def test_a_wrong_length_of_any_section_is_refused(study, edition):
    sound = message(WARM, edition, **T500 | {"level": 850})
    whole = message(np.where(WARM > 275, np.nan, WARM), edition, **T500)
    for start, width in sections(whole):
        length = int.from_bytes(whole[start : start + width])
        for wrong in (0, length - 1, length + len(sound), 0x7F0000 + length):
            spoilt = whole[:start] + wrong.to_bytes(width) + whole[start + width :]
            assert "in.grib is cut short or corrupt" in month(study, spoilt + sound, status=2)


@pytest.mark.parametrize("packing", ["grid_simple", "grid_ccsds", "grid_complex"])
def test_data_that_end_early_are_refused_although_the_lengths_add_up(study, packing):
    whole = message(np.where(WARM > 275, np.nan, WARM), packing=packing, **T500)
    start, _ = sections(whole)[-1]
    short = whole[16:start] + (100).to_bytes(4) + whole[start + 4 : start + 100] + b"7777"
    assert "in.grib" in month(study, whole[:8] + (16 + len(short)).to_bytes(8) + short, status=2)
