import numpy as np
import pytest
import xarray as xr
from scores.categorical import BinaryContingencyManager
from scores.continuous import rmse

METHODS = {
    "csi": "critical_success_index",
    "ets": "equitable_threat_score",
    "hss": "heidke_skill_score",
    "pod": "probability_of_detection",
    "far": "false_alarm_ratio",
    "bias": "frequency_bias",
}


def peer_score(row, forecast, observed):
    forecast, observed = (
        xr.DataArray(a.astype(float), dims=("scene", "y", "x")) for a in (forecast, observed)
    )
    if row["cohort"] == "paper":
        top = max(observed.sizes["y"] - 256, 0) // 2
        forecast, observed = forecast[:, top : top + 256], observed[:, top : top + 256]
        kept = (observed <= 220).sum(("y", "x")) >= 0.01 * observed.count(("y", "x"))
        kept &= observed.count(("y", "x")) > 0
        forecast, observed = forecast[kept], observed[kept]
    dims = {"preserve_dims": ["scene"]} if row["aggregate"] == "scene_mean" else {}
    if row["metric"] == "rmse":
        return float(rmse(forecast, observed, **dims).mean())
    events = [(a <= float(row["threshold_k"])).where(a.notnull()) for a in (forecast, observed)]
    values = getattr(BinaryContingencyManager(*events).transform(**dims), METHODS[row["metric"]])()
    values = values.where(np.isfinite(values))
    return float((values.fillna(0) if dims and row["cohort"] == "paper" else values).mean())


def check(rows, forecast, observed):
    rows = [row for row in rows if row["metric"] in (*METHODS, "rmse")]
    assert rows
    for row in rows:
        expected = peer_score(row, forecast, observed)
        assert float(row["value"] or "nan") == pytest.approx(expected, rel=1e-6, abs=1e-9, nan_ok=True), row


def test_raw_scores_and_references_agree_with_scores(finished):
    observed = finished.stack("samples/{}_target.npy", "test")
    rows = [row for row in finished.table("scores/dart-coarse/scores.csv") if row["variant"] == "raw"]
    check(rows, finished.stack("predictions/dart-coarse/test/{}.npy", "test"), observed)

    rows = finished.table("scores/dart-coarse/references.csv")
    rows = [row for row in rows if row["variant"] == "raw" and row["threshold_k"] == "230"]
    climatology = np.broadcast_to(
        finished.stack("samples/{}_target.npy", "train").mean(0, float), observed.shape
    )
    check([row for row in rows if row["reference"] == "climatology"], climatology, observed)
    check([row for row in rows if row["reference"] == "every_pixel_cold"], np.zeros_like(observed), observed)


def test_calibration_is_numpys_quantile_map_of_the_validation_split(finished):
    fitted = [
        np.sort(finished.stack(files, "val"), None)
        for files in ("predictions/dart-coarse/val/{}.npy", "samples/{}_target.npy")
    ]
    calibrated = np.interp(finished.stack("predictions/dart-coarse/test/{}.npy", "test"), *fitted)
    observed = finished.stack("samples/{}_target.npy", "test")
    rows = finished.table("scores/dart-coarse/scores.csv")
    rows = [r for r in rows if (r["variant"], r["cohort"], r["aggregate"]) == ("calibrated", "all", "pooled")]
    rows = [row for row in rows if row["metric"] in (*METHODS, "rmse")]
    assert len(rows) == 19
    for row in rows:
        assert float(row["value"]) == pytest.approx(
            peer_score(row, calibrated, observed), rel=2e-3, abs=1e-3
        ), row


def test_anyones_files_are_scored_by_time_and_place(study):
    random = np.random.default_rng(0)
    observed = random.normal(235, 12, (5, 30, 20)).astype("f4")
    forecast = (observed + random.normal(0, 8, observed.shape)).astype("f4")
    observed[0, :9], forecast[1, 4:], observed[2], observed[3] = np.nan, np.nan, np.nan, 260
    np.save(study.folder / "f.npy", forecast)
    np.save(study.folder / "o.npy", observed.astype(float))
    study.run("verify", "--forecast", "f.npy", "--observed", "o.npy", "--out", "work")
    by_position = study.table("scores.csv")
    check(by_position, forecast, observed)

    coordinates = {
        "time": xr.date_range("2020-01-01", periods=5),
        "lat": np.arange(30.0),
        "lon": np.arange(170.0, 190),
    }
    xr.DataArray(observed, coordinates, name="Tb").to_netcdf(study.folder / "o.nc")
    xr.DataArray(forecast, coordinates, name="bt")[::-1, ::-1].transpose().to_netcdf(study.folder / "f.nc")
    study.run("verify", "--forecast", "f.nc", "--observed", "o.nc", "--out", "work", "--metrics", "csi,bias")
    expected = [row["value"] for row in by_position if row["metric"] in ("csi", "bias")]
    assert [row["value"] for row in study.table("scores.csv")] == expected

    np.save(study.folder / "f.npy", forecast - 273.15)
    assert "kelvin" in study.run(
        "verify", "--forecast", "f.npy", "--observed", "o.npy", "--out", "work", status=2
    )


def test_axes_are_never_taken_on_trust(study):
    values = np.random.default_rng(0).normal(225, 10, (4, 6, 6))
    timed = xr.DataArray(values, {"time": xr.date_range("2020-01-01", periods=4)}, ("time", "y", "x"), "tbb")
    timed[1:].to_netcdf(study.folder / "f.nc")
    timed[:3].to_netcdf(study.folder / "o.nc")
    command = ["verify", "--forecast", "f.nc", "--observed", "o.nc", "--out", "work"]
    study.run(*command)
    assert study.table("scores.csv")[0]["value"] == "1"
    assert "neither file" in study.run(*command, "--variable", "other", status=2)
    timed.transpose("time", "x", "y").to_netcdf(study.folder / "f.nc")
    assert "swapped axes" in study.run(*command, status=2)


def test_the_papers_protocol_sees_only_the_central_crop(study):
    observed = np.full((2, 351, 251), 240, "f4")
    observed[0, :47], observed[1, :50] = 200, 200
    study.score(observed, observed)
    assert [row["paper_cohort"] for row in study.table("scenes.csv") if row["threshold_k"] == "220"] == [
        "0",
        "1",
    ]


def test_holes_in_a_forecast_are_noted_whatever_the_metrics(study):
    observed = np.full((3, 20, 20), 215, "f4")
    forecast = observed.copy()
    forecast[:, :5] = np.nan
    observed[:, -4:] = np.nan
    study.score(forecast, observed, "--metrics", "csi")
    assert f"no value at {100 * 5 / 16:.3g}%" in (study.work / "notes.txt").read_text()
