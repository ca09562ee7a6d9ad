"""The scores beyond the contingency table."""

import numpy as np
import pytest
import xarray as xr
from scipy import ndimage, signal, stats
from scipy.spatial.distance import cdist
from scores import continuous
from scores.spatial import fss_2d
from skimage.metrics import structural_similarity
from sklearn.metrics import r2_score, roc_auc_score


@pytest.fixture
def fields():
    random = np.random.default_rng(0)
    smooth = ndimage.gaussian_filter(random.normal(0, 1, (2, 12, 70, 53)), (0, 0, 3, 3))
    observed = 235 + 150 * smooth[0] + random.normal(0, 1, smooth[0].shape)
    return (237 + 100 * smooth[0] + 80 * smooth[1]).astype("f4"), observed.astype("f4")


def test_similarity_agrees_with_scores_and_scikit_image(study, fields):
    ours = study.score(*fields)
    forecast, observed = (xr.DataArray(a.astype(float)) for a in fields)
    assert ours["mae"] == ours["crps"] == pytest.approx(float(continuous.mae(forecast, observed)))
    assert ours["mean_error"] == pytest.approx(float(continuous.additive_bias(forecast, observed)))
    assert ours["correlation"] == pytest.approx(float(continuous.correlation.pearsonr(forecast, observed)))
    assert ours["r2"] == pytest.approx(r2_score(observed.values.ravel(), forecast.values.ravel()))
    ssim = [
        structural_similarity(f, o, data_range=np.ptp(observed.values), gaussian_weights=True, sigma=1.5)
        for f, o in zip(forecast.values, observed.values, strict=True)
    ]
    assert ours["ssim"] == pytest.approx(np.mean(ssim), rel=1e-5)
    distance = stats.wasserstein_distance(forecast.values.ravel(), observed.values.ravel())
    assert ours["wasserstein"] == pytest.approx(distance / observed.values.std(), rel=2e-3)
    np.testing.assert_allclose(
        np.load(study.work / "maps/raw_rmse.npy"),
        continuous.rmse(forecast, observed, reduce_dims="dim_0"),
        rtol=1e-4,
    )


def test_fss_and_roc_agree_with_scores_and_scikit_learn(study, fields):
    ours = study.score(*fields)
    forecast, observed = (xr.DataArray(a, dims=("scene", "y", "x")) for a in fields)
    for threshold in (230, 210):
        for side in (1, 5, 25, 51):
            theirs = fss_2d(
                forecast,
                observed,
                event_threshold=threshold,
                window_size=(side, side),
                spatial_dims=("y", "x"),
                threshold_operator=np.less_equal,
            )
            assert ours[f"fss_{side}", threshold] == pytest.approx(float(theirs))
        events = fields[1].ravel() <= threshold
        assert ours["auc", threshold] == pytest.approx(roc_auc_score(events, -fields[0].ravel()), abs=1e-4)
        sweep, pod = study.curve("roc_pod", threshold)
        assert list(sweep) == list(range(180, 281))
        np.testing.assert_allclose(pod, (fields[0].ravel()[events, None] <= sweep).mean(0))
    assert np.isnan(ours["fss_101", 220])


def test_field_case_9_pooled_and_mean_fss_differ_and_empty_scenes_earn_nothing(study):
    forecast, observed = np.full((2, 4, 20, 20), 250, "f4")
    forecast[0, :10, :10] = observed[0, :10, :10] = forecast[1, 0, 0] = observed[1, 9, 9] = 200
    observed[3] = np.nan
    assert study.score(forecast, observed)["fss_1", 220] == pytest.approx(0.990099, abs=1e-6)
    assert study.scores("scores.csv", aggregate="scene_mean")["fss_1", 220] == 0.5
    assert all(np.isnan(value) for value in study.score(forecast[3:], observed[3:]).values())


def test_spectra_agree_with_scipy(study, fields):
    forecast, observed = fields
    observed[0, 5, 7] = np.nan
    ours = study.score(forecast, observed)
    whole = ~np.isnan(observed).any(2)
    power = [
        signal.periodogram(a[whole].astype(float), 1, np.hanning(53), 64, "linear", False)[1].mean(0)[1:33]
        for a in fields
    ]
    wavelength, observed_power = study.curve("power_observed")
    np.testing.assert_allclose(wavelength, 64 / np.arange(1, 33), rtol=1e-5)
    np.testing.assert_allclose(observed_power, power[1], rtol=1e-3)
    assert ours["lsd"] == pytest.approx(np.sqrt(np.mean(np.log10(power[0] / power[1]) ** 2)), rel=1e-3)


def objects(kelvin):
    labels, count = ndimage.label(kelvin <= 220, np.ones((3, 3)))
    numbers = [number for number in range(1, count + 1) if (labels == number).sum() >= 4]
    return [(labels == number).sum() for number in numbers], ndimage.center_of_mass(
        labels > 0, labels, numbers
    )


def test_objects_agree_with_scipy(study, fields):
    ours = study.score(*fields, "--set", "verify.object_pixels=4")
    forecast, observed = ([objects(scene) for scene in stack] for stack in fields)
    for suffix, found in [("", forecast), ("_observed", observed)]:
        areas = np.concatenate([areas for areas, _ in found])
        assert ours["object_count" + suffix, 220] == pytest.approx(len(areas) / 12)
        assert ours["object_area" + suffix, 220] == pytest.approx(areas.mean())
    distances = [cdist(o[1], f[1]).min(1) for f, o in zip(forecast, observed, strict=True) if f[1] and o[1]]
    assert ours["object_displacement", 220] == pytest.approx(np.concatenate(distances).mean())


def test_strata_and_intervals_follow_the_weather_episodes(study):
    """Forty episodes of four identical scenes must give the interval of forty scenes, not of 160."""
    random = np.random.default_rng(0)
    errors = np.repeat(random.normal(2, 3, 40), 4)
    times = np.datetime64("2020-01-01") + np.timedelta64(6, "h") * (
        np.arange(160) + 12 * (np.arange(160) // 4)
    )
    observed = xr.DataArray(np.full((160, 4, 4), 215.0), {"time": times}, ("time", "y", "x"), "tbb")
    observed.to_netcdf(study.folder / "o.nc")
    (observed + errors[:, None, None]).to_netcdf(study.folder / "f.nc")
    study.run("verify", "--forecast", "f.nc", "--observed", "o.nc", "--out", "work")
    row = next(row for row in study.table("scores.csv") if row["metric"] == "mean_error")
    expected = stats.ttest_1samp(errors[::4], 0).confidence_interval()
    assert (float(row["ci_low"]), float(row["ci_high"])) == pytest.approx(expected, abs=0.15)
    by_month = {
        int(r["group"]): float(r["value"])
        for r in study.table("strata.csv")
        if (r["stratum"], r["metric"]) == ("month", "mean_error")
    }
    months = observed.time.dt.month.values
    assert by_month == pytest.approx(
        {month: errors[months == month].mean() for month in set(months)}, abs=1e-4
    )


def test_a_forecast_that_skips_the_storms_is_said_to(study, fields):
    forecast, observed = fields
    assert study.score(np.where(observed <= 220, np.nan, forecast), observed)["coverage"] == pytest.approx(
        (observed > 220).mean()
    )
    assert "no value at" in (study.work / "notes.txt").read_text()
