"""dart-verify on rain and on users' own quantities. All fields are synthetic."""

import numpy as np
import pytest
import xarray as xr
from scipy import ndimage, stats
from scores import probability
from scores.categorical import BinaryContingencyManager
from scores.spatial import fss_2d
from skimage.metrics import structural_similarity
from sklearn.metrics import roc_auc_score
from test_scores import METHODS

FILES = ("--forecast", "f.nc", "--observed", "o.nc", "--out", "work")
FEW_DRAWS = ("--set", "verify.draws=20")


def rain_of(latent):
    """Mostly dry, with a heavy tail."""
    return np.maximum(np.expm1(1.3 * latent - 0.4), 0)


@pytest.fixture
def rain():
    """Members and observations in tenths of a millimetre, as gauges report them, so that thresholds tie."""
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(12, 9, 40, 33)), (0, 0, 2, 2))
    noise /= noise.std()
    draws = rain_of(0.8 * noise[:, :1] + 0.6 * noise[:, 1:]).round(1).astype("f4")
    return 1.2 * draws[:, 1:] // np.float32(0.1) / np.float32(10), draws[:, 0]


def rows_of(study, path):
    """With the threshold's column under one name."""
    return [
        {"threshold" if key.startswith("threshold") else key: value for key, value in row.items()}
        for row in study.table(path)
    ]


def pooled(study, path="scores.csv"):
    return {
        (row["metric"], float(row["threshold"])) if row["threshold"] else row["metric"]: float(
            row["value"] or "nan"
        )
        for row in rows_of(study, path)
        if (row["cohort"], row["aggregate"]) == ("all", "pooled")
    }


def curve(study, metric, threshold=""):
    rows = [r for r in rows_of(study, "curves.csv") if (r["metric"], r["threshold"]) == (metric, threshold)]
    return np.array([[float(row[key]) for row in rows] for key in ("x", "value")])


def verify(study, forecast, observed, quantity, thresholds=None, status=0):
    np.save(study.folder / "f.npy", forecast)
    np.save(study.folder / "o.npy", observed)
    options = ["--quantity", quantity] if quantity else []
    options += ["--set", f"verify.thresholds={thresholds}"] if thresholds else []
    files = [word.replace(".nc", ".npy") for word in FILES]
    log = study.run("verify", *files, *FEW_DRAWS, *options, status=status)
    return log if status else pooled(study)


def test_rain_agrees_with_scores_scikit_learn_and_scipy(study, rain):
    forecast, observed = rain[0].mean(1), rain[1]
    forecast[::2] = rain[0][::2, 0]
    ours = verify(study, forecast, observed, "rain", [0.1, 1, 10])
    assert "threshold_mm" in study.table("scores.csv")[0]
    f, o = (xr.DataArray(a, dims=("scene", "y", "x")) for a in (forecast, observed))
    for threshold in (0.1, 1, 10):
        limit = np.float32(threshold)
        assert (forecast == limit).any() and (observed == limit).any()
        table = BinaryContingencyManager(1.0 * (f >= limit), 1.0 * (o >= limit))
        for metric, method in METHODS.items():
            assert ours[metric, threshold] == pytest.approx(float(getattr(table, method)()))
        fss = fss_2d(
            f,
            o,
            event_threshold=limit,
            window_size=(5, 5),
            spatial_dims=("y", "x"),
            threshold_operator=np.greater_equal,
        )
        assert ours["fss_5", threshold] == pytest.approx(float(fss))
        events = observed.ravel() >= limit
        assert ours["auc", threshold] == pytest.approx(roc_auc_score(events, forecast.ravel()), abs=2e-4)
        sweep, pod = curve(study, "roc_pod", f"{threshold:g}")
        assert {0, 0.25, 1, 10} <= set(sweep)
        np.testing.assert_allclose(pod, (forecast.ravel()[events, None] >= sweep).mean(0), atol=2e-3)
    assert ours["mean_error"] == pytest.approx((forecast - observed).mean(dtype=float))
    always = pooled(study, "references.csv")
    assert always["csi", 1] == pytest.approx((observed >= 1).mean())
    assert {row["reference"] for row in study.table("references.csv")} == {"every_pixel_event"}
    assert {row["threshold_mm"] for row in study.table("scenes.csv")} == {"0.1", "1", "10"}


@pytest.mark.parametrize(
    ("factor", "offset", "skewed"),
    [(1e-9, 0, True), (1e-5, 0, True), (1e5, 0, True), (1e11, 0, True), (300, 101325, False), (8, 5, False)],
)
def test_no_score_depends_on_the_size_of_the_units(study, factor, offset, skewed):
    noise = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=(2, 10, 40, 33)), (0, 0, 2, 2))
    noise /= noise.std()
    bend = rain_of if skewed else np.positive
    forecast, observed = (
        (offset + factor * bend(latent)).astype("f4")
        for latent in (0.7 * noise[0] + 0.4 * noise[1], noise[0])
    )
    ours = verify(study, forecast, observed, "{name: own, event: above}")
    f, o = forecast.astype(float), observed.astype(float)
    thresholds = [key[1] for key in ours if key[0] == "auc"]
    np.testing.assert_allclose(thresholds, np.percentile(o, [90, 95, 99]), rtol=1e-3)
    for threshold in thresholds:
        theirs = roc_auc_score(observed.ravel() >= np.float32(threshold), f.ravel())
        assert ours["auc", threshold] == pytest.approx(theirs, abs=3e-4)
    assert ours["rmse"] / np.sqrt(((f - o) ** 2).mean()) == pytest.approx(1)
    assert ours["correlation"] == pytest.approx(np.corrcoef(f.ravel(), o.ravel())[0, 1])
    distance = stats.wasserstein_distance(f.ravel(), o.ravel()) / o.std()
    assert ours["wasserstein"] == pytest.approx(distance, rel=2e-3)
    ssim = [
        structural_similarity(*pair, data_range=np.ptp(o), gaussian_weights=True, sigma=1.5)
        for pair in zip(f, o, strict=True)
    ]
    assert ours["ssim"] == pytest.approx(np.mean(ssim), rel=1e-4)
    assert ours["lsd"] == pytest.approx(np.sqrt(np.mean(np.log10(curve(study, "power_ratio")[1]) ** 2)), 1e-3)
    assert ours["out_of_range"] == 0
    np.testing.assert_allclose(
        np.load(study.work / "maps/raw_rmse.npy"), np.sqrt(((f - o) ** 2).mean(0)), atol=1e-3 * o.std()
    )


@pytest.mark.parametrize("factor", [1, 2.0**-20])
def test_an_ensemble_of_masked_rain(study, rain, factor):
    members, observed = (np.float32(factor) * a for a in rain)
    sea = np.ones(observed.shape[1:], bool)
    sea[8:18, 5:15] = sea[30:33, 20:28] = False
    members[..., sea] = observed[..., sea] = np.nan
    threshold = float(f"{factor:.17g}")
    ours = verify(study, members, observed, "rain", [threshold])
    f = xr.DataArray(members[..., ~sea].astype(float) / factor, dims=("scene", "member", "pixel"))
    o = xr.DataArray(observed[..., ~sea].astype(float) / factor, dims=("scene", "pixel"))
    named = {key if isinstance(key, str) else key[0]: value for key, value in ours.items()}
    crps = probability.crps_for_ensemble(f, o, "member", method="fair")
    assert named["crps"] / factor == pytest.approx(float(crps), rel=1e-5)
    tail = probability.tail_tw_crps_for_ensemble(f, o, "member", 1, tail="upper", method="fair")
    assert named["twcrps"] / factor == pytest.approx(float(tail), rel=1e-5)
    chance = (f >= 1).mean("member")
    assert named["brier"] == pytest.approx(float(probability.brier_score(chance, 1.0 * (o >= 1))), rel=1e-5)
    assert named["auc"] == pytest.approx(roc_auc_score(o.values.ravel() >= 1, chance.values.ravel()))
    x, y = f.values, o.values
    gaps = np.sqrt(abs(y[..., None] - y[:, None])) - np.sqrt(abs(x[..., None] - x[:, :, None])).mean(1)
    assert named["variogram"] / factor == pytest.approx((gaps**2).mean(), rel=0.03)
    spread = np.sort(8 / 7 * x.var(1, ddof=1), None)
    tenths = np.sqrt(np.repeat(spread, 10).reshape(10, -1).mean(1))
    np.testing.assert_allclose(curve(study, "binned_spread")[1] / factor, tenths, rtol=0.02, atol=1e-3)
    # A tie shares its observation among the ranks that it could have.
    below, ties = (x < y[:, None]).sum(1)[..., None], (x == y[:, None]).sum(1)[..., None]
    ranks = ((np.arange(8) >= below) & (np.arange(8) <= below + ties)) / (ties + 1)
    np.testing.assert_allclose(curve(study, "rank_histogram")[1], ranks.mean((0, 1)), atol=0.02)
    assert named["coverage"] == 1 and not (study.work / "notes.txt").exists()
    assert np.isnan([named["lsd"], named["ssim"]]).all()


def test_a_dry_ensemble_has_its_observations_in_the_top_rank(study):
    verify(study, np.zeros((2, 3, 4, 4), "f4"), np.ones((2, 4, 4), "f4"), "rain")
    assert list(curve(study, "rank_histogram")[1]) == [0, 0, 0, 1]


@pytest.mark.parametrize("ensemble", [False, True])
def test_a_mirror_image_has_the_same_scores(study, rain, ensemble):
    forecast, observed = (np.tile(a, (6,) + (1,) * (a.ndim - 1))[..., :16, :16] for a in rain)
    forecast = forecast if ensemble else forecast[:, 0]
    ours = verify(study, forecast, observed, "rain", [0.1, 1, 10])
    mirror = verify(study, -forecast, -observed, "{name: drought, event: below}", [-0.1, -1, -10])
    mirror = {key if isinstance(key, str) else (key[0], -key[1]): value for key, value in mirror.items()}
    mirror["mean_error"] *= -1
    np.testing.assert_equal(mirror, ours)
    assert np.isfinite(ours["signature" if ensemble else "ssim"])


def test_rain_may_stray_below_zero_in_a_forecast_but_fill_values_are_refused(study, rain):
    forecast, observed = rain[0][:, 0] - 0.5, rain[1]
    assert verify(study, forecast, observed, "rain")["out_of_range"] == pytest.approx((forecast < 0).mean())
    assert verify(study, forecast, 0 * observed, "rain")["mae"] == pytest.approx(abs(forecast).mean())
    assert "--quantity" in verify(study, forecast, observed, None, status=2)
    for fill in (-99, -1, 9999, np.inf):
        holed = np.where(observed == 0, np.float32(fill), observed)
        assert f"o.npy has the value {fill}," in verify(study, forecast, holed, "rain", status=2)
        if fill != -1:
            assert f"f.npy has the value {fill}," in verify(study, holed, observed, "rain", status=2)
    holed = np.where(observed == 0, np.float32(1e20), observed)
    assert "1e+20" in verify(study, holed, observed, "{name: own, event: above}", status=2)


def test_the_files_units_name_the_quantity(study, rain):
    def run(forecast_units, observed_units, *options, offset=0, status=0):
        for name, values, units in [("f", rain[0][:, 0], forecast_units), ("o", rain[1], observed_units)]:
            field = xr.DataArray(values + offset, dims=("scene", "y", "x"), name=name, attrs={"units": units})
            field.to_netcdf(study.folder / f"{name}.nc")
        log = study.run("verify", *FILES, *FEW_DRAWS, "--metrics", "csi", *options, status=status)
        return log if status else (list(study.table("scores.csv")[0])[3], [key[1] for key in pooled(study)])

    assert run("kg m**-2", "mm") == ("threshold_mm", [1, 10, 20])
    assert run("mm hr-1", "mm/h") == ("threshold_mm_h", [1, 5, 10])
    assert run("", "mm/h") == ("threshold_mm_h", [1, 5, 10])
    assert "f.nc is in 'mm/h' and" in run("mm/h", "mm", status=2)
    assert "rain in mm/h" in run("mm", "mm", "--quantity", "{name: rain, units: mm/h}", status=2)
    assert "is tbb" in run("mm", "mm", "--quantity", "tbb", status=2)
    assert "is rain" in run("K", "K", "--quantity", "rain", status=2)
    assert "--quantity" in run("m s-1", "m s-1", status=2)

    heat = ("--set", "verify.thresholds=[300]")
    assert run("K", "K", "--quantity", "{name: t2m, event: above}", *heat, offset=295) == (
        "threshold_k",
        [300],
    )
    hot = [a + 295 >= 300 for a in (rain[0][:, 0], rain[1])]
    assert pooled(study)["csi", 300] == pytest.approx((hot[0] & hot[1]).sum() / (hot[0] | hot[1]).sum())

    study.configure(observations={"quantity": {"name": "gust", "event": "above"}}, verify={"thresholds": 5})
    assert run("m s-1", "m s-1", "--config", "pipeline.yaml") == ("threshold_m_s_1", [5])
    study.configure(himawari={"band": 13})
    assert run("mm", "mm", "--config", "pipeline.yaml", "--quantity", "rain")[0] == "threshold_mm"


def test_a_file_that_states_its_quantity_needs_no_option(study):
    """As dart-observe and dart-export write it. By its units alone, this would be cold cloud."""
    heat = '{"name": "heat", "units": "K", "event": "above", "transform": "none", "scale": 1}'
    values = xr.DataArray(
        290 + np.arange(20.0).reshape(1, 4, 5), dims=("scene", "y", "x"), attrs={"units": "K"}
    )
    xr.Dataset({"other": values, "heat": values.assign_attrs(quantity=heat)}).to_netcdf(study.folder / "o.nc")
    (values + 2).assign_attrs(quantity="a remark").to_dataset(name="f").to_netcdf(study.folder / "f.nc")
    study.run("verify", *FILES, "--set", "verify.thresholds=305")
    assert pooled(study)["csi", 305] == pytest.approx(5 / 7)
