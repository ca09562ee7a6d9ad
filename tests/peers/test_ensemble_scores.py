"""An ensemble's scores, on anyone's files."""

import itertools

import numpy as np
import pytest
import xarray as xr
from scipy import stats
from scores import probability


def test_hand_worked_values(study):
    ours = study.score(220 + np.array([1.0, 2, 4]).reshape(1, 3, 1, 1), np.full((1, 1, 1), 223.0))
    assert [ours["crps"], ours["energy"]] == pytest.approx([1 / 3, 1 / 3], rel=1e-6)
    assert ours["ssr"] == pytest.approx(np.sqrt(7), rel=1e-4)
    assert ours["ssr_mean"] == pytest.approx(np.sqrt(7), rel=1e-4)
    assert list(study.curve("rank_histogram")[1]) == [0, 0, 1, 0]


@pytest.fixture
def fields():
    random = np.random.default_rng(0)
    signal = random.normal(228, 8, (8, 1, 16, 32))
    forecast = (signal + random.normal(1, 4, (8, 7, 16, 32))).astype("f4")
    return forecast, (signal[:, 0] + random.normal(0, 6, (8, 16, 32))).astype("f4")


def test_scores_agree_with_the_scores_package(study, fields):
    fields[1][0, :3] = np.nan
    ours = study.score(*fields)
    forecast = xr.DataArray(fields[0].astype(float), dims=("scene", "member", "y", "x"))
    observed = xr.DataArray(fields[1].astype(float), dims=("scene", "y", "x"))
    for metric, method in [("crps", "fair"), ("crps_empirical", "ecdf")]:
        assert ours[metric] == pytest.approx(
            float(probability.crps_for_ensemble(forecast, observed, "member", method=method)), rel=1e-5
        )
    tail = probability.tail_tw_crps_for_ensemble(
        forecast, observed, "member", 220, tail="lower", method="fair"
    )
    assert ours["twcrps", 220] == pytest.approx(float(tail), rel=1e-5)
    events = (observed <= 220).where(observed.notnull())
    brier = float(probability.brier_score((forecast <= 220).mean("member"), events))
    assert ours["brier", 220] == pytest.approx(brier, rel=1e-5)
    assert ours["brier_skill", 220] == pytest.approx(1 - brier / float(events.var()), rel=1e-5)
    pooled = forecast.where(observed.notnull()).values
    distance = stats.wasserstein_distance(pooled[~np.isnan(pooled)], fields[1][~np.isnan(fields[1])])
    assert ours["wasserstein"] == pytest.approx(distance / float(observed.std()), rel=5e-3)

    # Scenes with no times come in blocks of two here, and the other blocks are a scene's climatology.
    def climatology(scene):
        others = observed.drop_isel(scene=[scene, scene ^ 1]).rename(scene="member")
        return probability.crps_for_ensemble(
            others, observed[scene], "member", method="fair", preserve_dims="all"
        )

    assert ours["crpss"] == pytest.approx(
        1 - ours["crps"] / np.nanmean([climatology(scene) for scene in range(8)]), rel=1e-5
    )

    coordinates = {
        "scene": xr.date_range("2020-01-01", periods=8),
        "y": np.arange(16.0),
        "x": np.arange(32.0),
    }
    for name, values in {
        "f.nc": forecast.transpose("member", ...).assign_coords(member=range(7)),
        "o.nc": observed,
    }.items():
        values.assign_coords(coordinates).rename(scene="time", y="lat", x="lon").rename("tbb").to_netcdf(
            study.folder / name
        )
    study.run("verify", "--forecast", "f.nc", "--observed", "o.nc", "--out", "work", "--metrics", "crps")
    assert study.scores("scores.csv") == {"crps": pytest.approx(ours["crps"])}


def solve_signature(increments):
    a = np.kron(increments, np.ones((2, 2))) / 4
    k = np.ones(np.add(a.shape, 1))
    for i, j in np.ndindex(a.shape):
        k[i + 1, j + 1] = (k[i + 1, j] + k[i, j + 1]) * (1 + a[i, j] / 2 + a[i, j] ** 2 / 12) - k[i, j] * (
            1 - a[i, j] ** 2 / 12
        )
    return k[-1, -1]


def signature_kernel(one, other):
    u, v = (np.stack([np.r_[0, (path - 250) / 25], np.linspace(0, 1, 5)], 1) for path in (one, other))
    return solve_signature(np.diff(np.diff(np.exp(-((u[:, None] - v) ** 2).sum(2) / 2), axis=0), axis=1))


def test_multivariate_scores_follow_their_definitions(study, fields):
    ours = study.score(*fields)
    forecast, observed = (a.astype(float) for a in fields)
    errors = (forecast - observed[:, None]).reshape(8, 7, 16, 2, 16).transpose(0, 3, 1, 2, 4).reshape(
        16, 7, 256
    ) / 16
    apart = np.linalg.norm(errors[:, :, None] - errors[:, None], axis=3).sum((1, 2)) / (2 * 7 * 6)
    assert ours["energy"] == pytest.approx((np.linalg.norm(errors, axis=2).mean(1) - apart).mean(), rel=1e-5)
    x, y = forecast.reshape(8, 7, -1), observed.reshape(8, -1)
    gaps = np.sqrt(abs(y[..., None] - y[:, None])) - np.sqrt(abs(x[..., None] - x[:, :, None])).mean(1)
    assert ours["variogram"] == pytest.approx((gaps**2).mean(), rel=0.03)  # ours draws 5,000 pairs

    assert solve_signature(np.ones((1, 1))) == pytest.approx(2.28041, abs=1e-5)
    members, truth = np.random.default_rng(1).normal(240, 20, (2, 64, 3))
    ours = study.score(members[..., None, None], truth[:, :1, None])
    scores = []
    for paths, actual in zip(members.reshape(16, 4, 3), truth[:, 0].reshape(16, 4), strict=True):
        between = np.mean([signature_kernel(*pair) for pair in itertools.combinations(paths.T, 2)])
        scores.append(between - 2 * np.mean([signature_kernel(path, actual) for path in paths.T]))
    assert ours["signature"] == pytest.approx(np.mean(scores), rel=1e-4)


def test_a_perfect_ensemble_is_calibrated_by_every_measure(study):
    random = np.random.default_rng(0)
    shape = (1500, 11, 10, 10)
    draws = random.uniform(2, 8, (1500, 1, 10, 10)) * random.normal(0, 1, shape) + random.normal(
        0, 2, (1500, 11, 1, 1)
    )
    draws = (random.normal(225, 6, (1500, 1, 10, 10)) + draws).round().astype("f4")  # with ties
    ours = study.score(draws[:, 1:], draws[:, 0])
    assert ours["ssr"] == pytest.approx(1, abs=0.01)
    assert ours["ssr_mean"] == pytest.approx(1, abs=0.05)
    assert ours["out_of_range"] == 0
    np.testing.assert_allclose(study.curve("rank_histogram")[1], 1 / 11, rtol=0.06)
    spread = np.sqrt(1.1 * draws[:, 1:].var(1, ddof=1)).ravel()
    errors = (draws[:, 1:].mean(1) - draws[:, 0]).ravel()[np.argsort(spread)].reshape(10, -1)
    np.testing.assert_allclose(study.curve("binned_rmse")[1], np.sqrt((errors**2).mean(1)), rtol=0.02)
